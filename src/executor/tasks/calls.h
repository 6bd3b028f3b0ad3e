/* Calls: what a runner asks of its executor while a task runs. They go to the modules of storage/,
 * or to the driver. A runner has one call open at a time, and a process that its task forked brings
 * a socket for each of its own. Every call is answered once. Spark has no counterpart, since its
 * tasks call the BlockManager in their own process. */
#pragma once

#include "executor/tasks/pool.h"

/* Counted, since a fetch or the driver's answer may outlast the runner's wait. */
typedef struct vk_open_call {
    vk_link link; /* Among its runner's calls. */
    uint32_t references;
    vk_executor *executor;
    vk_runner *runner;       /* NULL once it is answered or the runner is gone. */
    vk_channel *own_channel; /* A forked process's; NULL for the runner itself. */
    bool asked_driver;
    vk_message_type type;
    vk_call request; /* Without its data. */
} vk_open_call;

void vk_calls_take(vk_runner *runner, const vk_message *message);
void vk_calls_accept(vk_runner *runner, int fd); /* Takes the socket of a forked process. */
void vk_calls_take_answer(vk_executor *self, const vk_answer *answer); /* The driver's. */
void vk_calls_cancel(vk_runner *runner, int64_t task_id, const char *reason);
void vk_calls_abandon(vk_runner *runner); /* It is gone. */

vk_open_call *vk_call_hold(vk_open_call *call);
void vk_call_release(vk_open_call *call);
/* `failure` may be NULL. Does nothing if the runner no longer waits. */
void vk_call_answer(vk_open_call *call, const vk_error *failure, vk_bytes data);
char *vk_call_fetch_path(vk_open_call *call); /* A new name in the runner's folder, to be freed. */
