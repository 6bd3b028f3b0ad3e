/* The tasks of each stage attempt: which one suits an offer, and what becomes of it.
 *
 * Owns:  task sets and task attempts, delay scheduling, retries, speculation, exclusion within a
 *        set, and barrier calls.
 * Calls: pools, executors. A set that must be aborted returns the reason.
 * Spark: TaskSetManager, TaskSetExcludelist, BarrierCoordinator. */
#pragma once

#include "sched/state.h"

/* task_sets.c */

/* Adds a set to its pool (TSK-1), and takes `entries`. Nothing is pending until it is opened. */
struct task_set *vk_task_set_new(vk_sched *sched, const vk_attempt_info *attempt,
                                 struct task_entry *entries, struct profile *profile);
/* Takes the STAGE_ENCODED event. Returns why the tasks cannot be sent, or NULL. */
const char *vk_task_set_open(vk_sched *sched, struct task_set *set, const vk_event *encoded);
/* NULL once it has been released. */
struct task_set *vk_task_set_find(const vk_sched *sched, uint32_t stage, uint32_t attempt);
/* The set that would get the next free slot, or NULL. */
struct task_set *vk_task_set_first_in_line(vk_sched *sched);
/* Call this after its pending or speculatable tasks change, to keep its pool's order true. */
void vk_task_set_update_pending(vk_sched *sched, struct task_set *set);
/* Makes a task pending again, unless it is done or a copy of it is still out. */
void vk_task_set_requeue(vk_sched *sched, struct task_set *set, uint32_t index);
/* Its partition needs no more attempts, whichever set it was that computed it. */
void vk_task_set_mark_done(vk_sched *sched, struct task_set *set, uint32_t index);
/* A live set runs a finished map again. */
void vk_task_set_output_lost(vk_sched *sched, struct task_set *set, uint32_t map, vk_task_id writer,
                             struct executor *executor);
/* Kills its attempts, and any queued one that starts later. */
void vk_task_set_kill(vk_sched *sched, struct task_set *set, bool interrupt, const char *reason);
void vk_task_set_make_zombie(vk_sched *sched, struct task_set *set);
/* Emits STAGE_RELEASED for an encoded zombie with no attempt out. */
void vk_task_set_release_if_over(vk_sched *sched, struct task_set *set);
/* VK_NO_INDEX if the set has no task for that position. */
uint32_t vk_task_set_index_of(const struct task_set *set, uint32_t position);
uint32_t vk_task_set_partition_of(const struct task_set *set, uint32_t index);
void vk_task_set_free(void *item);

/* pending.c. `pending` is the set's `pending` or its `speculatable`. */

struct choice {
    uint32_t index;
    vk_locality locality;
    bool speculative;
};

/* The nearest task that may run on `executor` within `max_locality` (DLY-1, TSK-6). It stays
 * pending until it is assigned. Spark: dequeueTask. */
bool vk_pending_choose(const vk_sched *sched, struct task_set *set, struct pending_tasks *pending,
                       const struct executor *executor, vk_locality max_locality,
                       struct choice *out);
/* The first pending task of a list, or VK_NO_INDEX. */
uint32_t vk_pending_first(struct task_set *set, uint32_t *head);
void vk_pending_fill(struct task_set *set); /* With every task that is not done. */
void vk_pending_add(struct task_set *set, struct pending_tasks *pending, uint32_t index);
void vk_pending_remove(struct task_set *set, struct pending_tasks *pending, uint32_t index);
void vk_pending_free(struct pending_tasks *pending);

static inline bool vk_pending_holds(const struct pending_tasks *pending, uint32_t index)
{
    return pending->count && pending->bits[index / 64] >> index % 64 & 1;
}

/* delay_scheduling.c */

/* Starts the wait at the nearest valid level. */
void vk_delay_start(vk_sched *sched, struct task_set *set);
/* Call this when executors.topology has changed (DLY-7). Spark: recomputeLocality. */
void vk_delay_recompute(vk_sched *sched, struct task_set *set);
/* Moves out past the levels that are empty or waited out. Spark: getAllowedLocalityLevel. */
vk_locality vk_delay_allowed_level(vk_sched *sched, struct task_set *set);
/* Starts the wait again after a launch at `level`. Spark: resetDelayScheduleTimer. */
void vk_delay_restart(vk_sched *sched, struct task_set *set, vk_locality level);

/* attempts.c. An attempt is assigned, then launched or queued, then removed. */

void vk_tasks_init(vk_sched *sched);
/* NULL unless it is running or queued. */
struct task *vk_task_find(const vk_sched *sched, vk_task_id id);
/* Starts loading what the task's end will touch. */
void vk_task_prefetch(const vk_sched *sched, vk_task_id id);
/* A bare record, with no id and no cores. */
struct task *vk_task_new(vk_sched *sched, struct task_set *set, uint32_t index,
                         struct executor *executor);
/* Books cores for the task, which nobody has heard of until it is launched or queued. */
struct task *vk_task_assign(vk_sched *sched, struct task_set *set, struct executor *executor,
                            struct choice choice);
void vk_task_unassign(vk_sched *sched, struct task *task);
/* Both give it an id and send it (TSK-7). */
void vk_task_launch(vk_sched *sched, struct task *task);
void vk_task_queue(vk_sched *sched, struct task *task);
/* Its executor has started it. Any report implies that. */
void vk_task_running(vk_sched *sched, struct task *task);
/* Only asks: the task's end still follows. */
void vk_task_kill(vk_sched *sched, struct task *task, bool interrupt, const char *reason);
/* Its executor has the cores back, and will be offered. */
void vk_task_free_cores(vk_sched *sched, struct task *task);
/* It has ended. Its record can be read until the actions have been polled. */
void vk_task_remove(vk_sched *sched, struct task *task);
/* A queued task that will not run there is pending again. */
void vk_task_take_back(vk_sched *sched, struct task *task);
void vk_tasks_recycle(vk_sched *sched); /* The removed ones. */
void vk_tasks_free(vk_sched *sched);

/* outcomes.c. All but the last are for a task that has been removed. */

/* The first success marks the task done and kills its other copies. Spark: handleSuccessfulTask. */
void vk_task_succeeded(vk_sched *sched, const struct task *task, const vk_task_metrics *metrics);
/* Counts a failure in a live set, and makes the task pending again. Returns why the set must be
 * aborted instead, or NULL. Spark: handleFailedTask. */
const char *vk_task_retry(vk_sched *sched, const struct task *task, const vk_action *ended);
/* Tells of an end that is not held against the task. */
void vk_task_log_uncounted(vk_sched *sched, const struct task *task, const char *message);
/* "Lost task 1.0 in stage 2.0 ...", which lasts as long as the actions. */
const char *vk_task_describe_failure(vk_sched *sched, const struct task *task, const char *message);
/* Adds up its result's size. Returns why the set must be aborted, or NULL. */
const char *vk_task_count_result(vk_sched *sched, const struct task *task,
                                 const vk_task_metrics *metrics);

/* revoking.c. These ask for queued tasks back; each stays queued until its executor answers. */

void vk_task_revoke(vk_sched *sched, struct task *task);
void vk_tasks_revoke_from_executor(vk_sched *sched, struct executor *executor);
void vk_tasks_revoke_set(vk_sched *sched, const struct task_set *set);
/* Those of other sets that `set` might be served before. */
void vk_tasks_revoke_for(vk_sched *sched, const struct task_set *set);

/* exclusion.c */

/* Remembers where an attempt failed. Only `counted` failures exclude. */
void vk_exclusion_note_failure(vk_sched *sched, const struct task *task, bool counted);
/* Whether failures keep the whole set, or one of its tasks, off this executor or its host. */
bool vk_exclusion_bars_set(const vk_sched *sched, const struct task_set *set,
                           const struct executor *executor);
bool vk_exclusion_bars_task(const vk_sched *sched, const struct task_set *set, uint32_t index,
                            const struct executor *executor);
/* Stops the set's timer of EXC-6, if it runs. */
void vk_exclusion_clear_unschedulable(vk_sched *sched, struct task_set *set);

/* speculation.c */

/* The timer: makes stragglers speculatable. Spark: checkSpeculatableTasks. */
void vk_speculation_check(vk_sched *sched);
void vk_speculation_note_progress(struct task *task, const vk_task_metrics *metrics);
void vk_speculation_note_success(vk_sched *sched, const struct task *task,
                                 const vk_task_metrics *metrics);
/* Whether a copy must stay off this executor, because the task has run near it (SPEC-5). */
bool vk_speculation_bars_copy(const vk_sched *sched, const struct task_set *set, uint32_t index,
                              const struct executor *executor);

/* barrier_sync.c */

void vk_barrier_called(vk_sched *sched, const vk_event *event);
/* Ends a sync that has begun if all have arrived, or if one never will. */
void vk_barrier_check_sync(vk_sched *sched, struct task_set *set);
/* Answers the tasks that wait. `failure` is NULL if they may go on. */
void vk_barrier_end_sync(vk_sched *sched, struct task_set *set, const char *failure);
void vk_barrier_expire_syncs(vk_sched *sched); /* The timer. */
