/* Calls: what a runner asks of its executor while a task runs. They go to the modules of storage/,
 * or to the driver. A runner has one call open at a time, and each is answered once.
 * Spark has no counterpart, since its tasks call the BlockManager in their own process. */
#pragma once

#include "executor/tasks/pool.h"

/* Counted, since a fetch or the driver's answer may outlast the runner's wait. */
typedef struct vk_open_call {
    uint32_t references;
    vk_executor *executor;
    vk_runner *runner; /* NULL once it is answered or the runner is gone. */
    vk_message_type type;
    vk_call request; /* Without its data. */
} vk_open_call;

void vk_calls_take(vk_runner *runner, const vk_message *message);
void vk_calls_take_answer(vk_executor *self, const vk_answer *answer); /* The driver's. */

vk_open_call *vk_call_hold(vk_open_call *call);
void vk_call_release(vk_open_call *call);
/* `failure` may be NULL. Does nothing if the runner no longer waits. */
void vk_call_answer(vk_open_call *call, const vk_error *failure, vk_bytes data);
char *vk_call_fetch_path(vk_open_call *call); /* A new name in the runner's folder, to be freed. */
