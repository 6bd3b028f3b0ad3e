/* The runner pool: an executor's processes. It has the template fork and signal runners,
 * and passes their messages to the slots and to calls.c. A runner is freed only when the template
 * reports its end, so a pointer to one stays good for the rest of the loop's turn.
 * Spark: PythonWorkerFactory, with the template as pyspark.daemon. */
#pragma once

#include "base/memory/list.h"
#include "executor/executor.h"
#include "executor/runner/mailbox.h"
#include "proto/messages.h"

typedef struct vk_stack_request {
    bool wanted, signalled;
    int64_t task_id;
} vk_stack_request;

typedef struct vk_runner {
    vk_executor *executor;
    uint32_t number;
    vk_channel *tasks_channel, *calls_channel;
    vk_mailbox *mailbox;
    char *scratch;
    bool retiring;     /* It is being killed, and gets no more tasks. */
    char *kill_reason; /* Why it was killed, if its task is to be blamed. */

    /* Written by the slots. */
    vk_list tasks; /* Its queue. The first is running; the others were handed over ahead of time. */
    uint32_t free_ticket_count;
    uint16_t free_tickets[VK_TICKETS];
    vk_map known_stages;
    VK_VEC(uint64_t) stale_stages; /* It hears of these with its next task, not woken for them. */
    bool has_run;

    size_t files_told;      /* storage/files.c */
    vk_list calls;          /* calls.c */
    int64_t frozen_ms;      /* watchdog.c */
    vk_stack_request stack; /* stacks.c */
} vk_runner;

typedef struct vk_runner_pool {
    vk_process *template_process; /* These two are template_link.c's. */
    struct vk_template_link *template;
    VK_VEC(vk_runner *) runners;
    uint32_t next_number;
    int64_t descriptor_limit;
    bool warned_of_limit;
    bool reuse; /* A runner may run more than one task. */
} vk_runner_pool;

void vk_pool_init(vk_executor *self); /* Once the settings and the cores are known. */

/* False while the template is behind with its forks, or, unless the runner is `essential`, while
 * another would leave the process too few descriptors. The slots are dispatched when that ends. */
bool vk_pool_can_add(vk_executor *self, bool essential);
/* Tasks can be sent to it at once: they wait in its socket while the template starts and forks. */
vk_runner *vk_pool_add(vk_executor *self, vk_error *err);
void vk_pool_interrupt(vk_runner *runner);
void vk_pool_ask_for_stack(vk_runner *runner); /* It arrives in the mailbox. */
void vk_pool_retire(vk_runner *runner);        /* Has it killed. It may be repeated. */
void vk_pool_stop(vk_executor *self);

/* From the template: a note about a runner, whose descriptor this may take; and its own end. */
void vk_pool_take_note(vk_executor *self, const vk_note *note, vk_note_fds *fds);
void vk_pool_lose_runners(vk_executor *self, vk_task_outcome outcome, const char *why);
