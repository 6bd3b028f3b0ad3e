/* A small process that runs a clean-up command when this one has ended, even by SIGKILL.
 * It waits on a pipe, so a forked copy of this process delays it. Any thread. */
#pragma once

#include "base/os/process.h"

/* Zeroed is none. */
typedef struct vk_exit_hook {
    pid_t pid;
    int pipe; /* Close-on-exec. */
} vk_exit_hook;

/* Reads `argv`, `env` and `passed_fd` from `command`. Its output is discarded. */
bool vk_exit_hook_start(vk_exit_hook *hook, const vk_process_options *command, vk_error *err);
/* Ends it without running the command. */
void vk_exit_hook_cancel(vk_exit_hook *hook);
