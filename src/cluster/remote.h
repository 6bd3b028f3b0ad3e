/* What the managers share in starting an executor or a driver on another machine. Any thread. */
#pragma once

#include "base/text.h"
#include "cluster/backend.h"

/* Twelve random characters that are fit for any kind of name. */
vk_label vk_remote_token(void);

/* The vonk command on the cluster's machines: the user's choice, or else `usual`. */
const char *vk_remote_command(const vk_conf *conf, const char *usual);

/* The MiB to book for a process that is given `bytes`. `overhead` is the setting that names the
 * margin; without it the margin is `factor` of the whole, and at least 384 MiB. */
int64_t vk_remote_memory_mib(const vk_conf *conf, int64_t bytes, vk_setting_id overhead,
                             double factor);

/* For managers that cannot restart a driver: refuses --supervise. */
bool vk_remote_check_unsupervised(const vk_submission *submission, vk_error *err);

/* The settings for a driver in cluster mode, which `vonk submit` starts there in client mode. */
void vk_remote_driver_conf(const vk_submission *submission, vk_conf *conf);

/* Appends the command that starts that driver: `settings` is the path of its properties file, and
 * `program` the program's path there. NULL for `vonk_path` means the running command. */
void vk_remote_driver_command(const vk_submission *submission, const char *vonk_path,
                              const char *settings, const char *program, vk_strings *out);

/* Appends a POSIX shell script that runs its arguments with `conf` readable at VK_SCRIPT_SETTINGS.
 * The script holds the settings, so it is as secret as they are. */
#define VK_SCRIPT_SETTINGS "/dev/fd/3"
void vk_remote_driver_script(const vk_conf *conf, vk_buf *out);
