/* Which task set gets which free slot.
 *
 * Owns:  offer rounds, queueing ahead, and exclusion for the whole application.
 * Calls: tasks, pools, executors. A set that must be aborted is returned as a set_failure.
 * Spark: TaskSchedulerImpl, HealthTracker. */
#pragma once

#include "sched/state.h"

/* Spark: the TaskSetFailed event. */
struct set_failure {
    struct task_set *set;
    const char *reason;
};

/* offers.c */

/* Makes the round that `revive` asks for, and returns whether it was a full one.
 * Spark: resourceOffers. */
bool vk_placement_offer_round(vk_sched *sched);
/* After a full round: a set that can never be placed. Abort it before asking again. */
bool vk_placement_next_failure(vk_sched *sched, struct set_failure *out);
void vk_placement_free(vk_sched *sched);

/* queue_ahead.c */

/* Queues short tasks behind an executor's busy slots. */
void vk_placement_fill_queue(vk_sched *sched, struct executor *executor);
/* The timer: takes back the queues that have stopped moving. */
void vk_placement_revoke_stalled(vk_sched *sched);

/* departures.c. After each of these the executor gets no more tasks. Its running ones go on. */

void vk_placement_withdraw(vk_sched *sched, struct executor *executor);
void vk_placement_decommission(vk_sched *sched, struct executor *executor);
/* Emits DISMISS_EXECUTOR. With `replace`, the cluster manager is to start another. */
void vk_placement_ask_to_leave(vk_sched *sched, struct executor *executor, bool replace,
                               bool decommission, const char *reason);
/* The same, but only once, and never under a local master. */
void vk_placement_dismiss(vk_sched *sched, struct executor *executor, bool replace,
                          const char *reason);

/* health.c */

/* Counts the failures of a set that has succeeded against their executors (EXC-3). */
void vk_health_charge_failures(vk_sched *sched, const struct task_set *set);
/* This executor could not serve a map output (EXC-5). */
void vk_health_fetch_failed(vk_sched *sched, struct executor *executor);
/* Those that have timed out (EXC-4). */
void vk_health_lift_exclusions(vk_sched *sched);
/* Tries to make room for tasks that are barred everywhere, and finds one with no hope (EXC-6). */
bool vk_health_find_unschedulable(vk_sched *sched, struct set_failure *out);
