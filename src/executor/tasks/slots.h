/* Slots: which task runs in which runner. It owns the executor's stages and tasks, takes runners
 * from the pool, and reports each task's start and end to the driver.
 * Spark: Executor's launchTask, killTask and runningTasks.
 *
 * A launched task starts at once. A queued one starts when cores are free, and is meanwhile handed
 * to a busy runner if it can be, so that the runner need not wait between two short tasks. Such a
 * task is taken back by its ticket when the driver revokes it or another runner falls idle. */
#pragma once

#include "executor/tasks/pool.h"

typedef struct vk_executor_stage {
    uint32_t references;
    vk_stage_code code; /* Borrows from `payload`. */
    size_t size;
    uint8_t payload[];
} vk_executor_stage;

typedef struct vk_executor_task {
    vk_link link; /* Among the waiting tasks, or else in its runner's queue. */
    vk_executor_stage *stage;
    vk_runner *runner;
    char *kill_reason; /* Not NULL once it is cancelled. */
    uint64_t kill_at_ms, started_ms;
    vk_message message; /* The order, which borrows from `payload`. */
    uint8_t payload[];
} vk_executor_task;

typedef struct vk_slots {
    vk_map stages, tasks; /* By key and by id. */
    vk_list waiting;      /* Tasks that no runner has. */
    uint32_t busy_cpus;
    uint32_t handed_ahead; /* Tasks queued behind another in a runner. */
    uv_timer_t collector;  /* Empties the outboxes while there are such tasks. */
    vk_buf task_end;       /* The message last taken from an outbox. */
} vk_slots;

/* The driver's orders. Payloads are those of messages that have decoded, and are copied. */
void vk_slots_add_stage(vk_executor *self, vk_bytes payload);
void vk_slots_drop_stage(vk_executor *self, uint64_t key);
void vk_slots_add_task(vk_executor *self, vk_bytes payload);
void vk_slots_revoke(vk_executor *self, uint64_t task_id);
void vk_slots_kill(vk_executor *self, int64_t task_id, bool interrupt, const char *reason);

/* Starts every waiting task that can start. Call it after anything that may have freed cores. */
void vk_slots_dispatch(vk_executor *self);
/* Takes the ends in the runner's outbox, and `sent` too if that is not NULL. */
void vk_slots_collect(vk_runner *runner, const vk_bytes *sent);
/* Its tasks go elsewhere, except the one that was running, which ends with `outcome` and `why`. */
void vk_slots_runner_lost(vk_runner *runner, vk_task_outcome outcome, const char *why);
/* Leaves the runner only its first task. False if it has already gone on to another. */
bool vk_slots_reclaim_queued(vk_runner *runner);
void vk_slots_report_progress(vk_executor *self); /* The running tasks' metrics, to the driver. */
void vk_slots_free(vk_executor *self);
