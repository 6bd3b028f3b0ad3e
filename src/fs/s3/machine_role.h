/* The role of the EC2 instance or the container that we run in, from its metadata service.
 * Any thread. */
#pragma once

#include "fs/s3/keys.h"

bool vk_aws_machine_role(vk_aws_keys *out, vk_error *err);
