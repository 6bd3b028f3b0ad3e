/* What a running task's code is doing now: asks its executor, which has the runner write its stack.
 * Spark: SparkContext.getTaskThreadDump. */
#pragma once

#include "driver/executors/peers.h"

/* Any thread but the engine's; blocks for a few seconds at most. Appends a frame on each line, the
 * innermost first: the language's own, and then native ones. VK_NOT_FOUND unless it is running. */
bool vk_stacks_read(vk_driver *driver, int64_t task_id, vk_buf *out, vk_error *err);

void vk_stacks_take_answer(vk_driver *driver, const vk_answer *answer);
void vk_stacks_close(vk_driver *driver); /* No more answers will come. */
