/* The profile in Amazon's files ~/.aws/config and ~/.aws/credentials. Any thread. */
#pragma once

#include "base/conf/conf.h"

const char *vk_aws_profile_name(const vk_conf *conf);

/* Adds the profile's values, under keys in lower case. Files that do not exist are passed over.
 * `*found` says whether one has the profile. */
bool vk_aws_profile_load(const char *name, vk_conf *values, bool *found, vk_error *err);

/* The same for the bytes of one file. Returns whether it has the profile. */
bool vk_aws_profile_parse(vk_bytes file, const char *name, vk_conf *values);
