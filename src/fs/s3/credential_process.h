/* The keys that a profile's credential_process prints. Any thread. */
#pragma once

#include "fs/s3/keys.h"

/* Runs `command`, without a shell, unless the keys that it gave before are still good. */
bool vk_aws_process_keys(const char *command, vk_aws_keys *out, vk_error *err);
