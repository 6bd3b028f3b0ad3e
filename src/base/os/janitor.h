/* A small process that runs a clean-up command when this one has ended, even by SIGKILL.
 * It waits on a pipe, so a forked copy of this process delays it. Any thread. */
#pragma once

#include "base/os/process.h"

/* Zeroed is none. */
typedef struct vk_janitor {
    pid_t pid;
    int pipe; /* Close-on-exec. */
} vk_janitor;

/* Reads `argv`, `env` and `passed_fd` from `command`. Its output is discarded. */
bool vk_janitor_start(vk_janitor *janitor, const vk_process_options *command, vk_error *err);
/* Ends it without running the command. */
void vk_janitor_dismiss(vk_janitor *janitor);
