/* A running task's stack, for the driver. The runner writes it to its mailbox from a signal
 * handler, so it comes even from a task that is stuck. Spark: Executor.getTaskThreadDump. */
#pragma once

#include "executor/tasks/pool.h"

/* Answers with VK_MSG_STACK, unless the runner never handles the signal. */
void vk_task_stack_ask(vk_executor *self, int64_t task_id);
/* Moves the runner's request along, if it has one. The watchdog calls this. */
void vk_task_stack_poll(vk_runner *runner);
void vk_task_stack_abandon(vk_runner *runner); /* It is gone. */
