/* What the managers share in starting an executor or a driver on another machine. Any thread. */
#pragma once

#include "base/conf/overhead.h"
#include "base/os/process.h"
#include "base/text/text.h"
#include "cluster/backend.h"
#include "net/http_client.h"

/* Twelve random characters that are fit for any kind of name. */
vk_label vk_remote_token(void);

/* The vonk command on the cluster's machines: the user's choice, or else `usual`. */
const char *vk_remote_command(const vk_conf *conf, const char *usual);

/* The cores of a driver in cluster mode. */
vk_executor_demand vk_remote_driver_shape(const vk_conf *conf);

/* Shells, srun and container runtimes report a signal as an exit code. */
enum { VK_SHELL_SIGNAL_BASE = 128 };
vk_exit vk_remote_exit(int code);

/* Appends the last few lines of a log, if it has any. */
void vk_remote_log_tail(int fd, vk_buf *out);

/* The body of a refusal, also if the reply was opened as a stream. It ends with the reply. */
const char *vk_remote_refusal(vk_http_reply *reply);

/* Where the arguments and settings travel as Unicode, other bytes would not arrive as they are. */
bool vk_remote_check_unicode(const vk_submission *submission, vk_error *err);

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
