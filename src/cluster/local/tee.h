/* Copies a process's output both to our standard error and to a log file. It has a thread of its
 * own, so a stalled terminal holds up that process and never the loop. */
#pragma once

#include "base/error.h"

#include <uv.h>

typedef struct vk_tee vk_tee;

/* The log is `folder`/stderr. `*input_fd` is for the process, and the caller closes it. */
vk_tee *vk_tee_start(const char *folder, int *input_fd, vk_error *err);
/* Copies what is left and frees it. The loop keeps running until then. Accepts NULL. */
void vk_tee_finish(vk_tee *tee, uv_loop_t *loop);
