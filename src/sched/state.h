/* The scheduler's state, and the means by which every module answers: actions and timers.
 * Private to this folder. docs/internals/life-of-a-job.md is the guided tour.
 *
 * Each module has a folder, with its data in state.h and its contract in the header of its own
 * name. A module calls only those below it, which `./dev lint layers` holds. What it has to tell a
 * higher one, it returns.
 *
 *     sched.c      the event loop                    DAGSchedulerEventProcessLoop, DriverEndpoint
 *     backend/     executors coming and going        SchedulerBackend, ExecutorAllocationManager
 *     dag/         jobs and stages                   DAGScheduler
 *     placement/   offers                            TaskSchedulerImpl, HealthTracker
 *     tasks/       the tasks of one stage attempt    TaskSetManager
 *     pools/       FIFO and FAIR order               Pool, SchedulableBuilder
 *     outputs/     map outputs and cached blocks     MapOutputTracker, BlockManagerMaster
 *     executors/   cores, hosts, racks, resources    ExecutorData, ResourceProfileManager
 *
 * Jobs, stages, task sets and tasks are freed only once the action queue has been drained, so a
 * handler may go on looking at what it has just ended. Locations, executors, pools and profiles
 * last as long as the scheduler. */
#pragma once

#include "sched/backend/state.h"
#include "sched/dag/state.h"
#include "sched/executors/state.h"
#include "sched/outputs/state.h"
#include "sched/placement/state.h"
#include "sched/pools/state.h"
#include "sched/tasks/state.h"

/* Timers that are due together fire in this order. */
enum timer {
    TIMER_HEARTBEATS,
    TIMER_RETRY,
    TIMER_BARRIER_JOBS,
    TIMER_BARRIER_FIT,
    TIMER_SYNC,
    TIMER_UNSCHEDULABLE,
    TIMER_QUEUES,
    TIMER_SPECULATION,
    TIMER_ALLOCATION,
    TIMER_STARVATION,
    TIMER_REVIVE,
    TIMER_COUNT
};

struct action_queue {
    VK_VEC(vk_action) actions;
    size_t polled;
    VK_VEC(struct garbage) garbage; /* What those actions may point at. */
};

/* The offer round with which this step will end (TSK-3). Spark: reviveOffers and makeOffers. */
struct revive {
    struct executor *one; /* It has new free cores. */
    bool all;
};

struct vk_sched {
    const vk_sched_config *config;
    vk_sched_log_level log_level;
    int64_t now_ms, born_ms;
    int64_t due_ms[TIMER_COUNT];
    int64_t next_due_ms; /* The least of those. */
    struct action_queue queue;
    struct revive revive;

    struct allocation allocation;
    struct dag dag;
    struct placement placement;
    struct tasks tasks;
    struct pools pools;
    struct outputs outputs;
    struct executors executors;
};

#define VK_EMIT(sched, ...) VK_PUSH(&(sched)->queue.actions, ((vk_action){__VA_ARGS__}))

/* Calls `dispose` once the actions have been polled. */
void vk_sched_free_later(vk_sched *sched, void *item, void (*dispose)(void *item));
/* Text that lasts as long as the actions do. */
const char *vk_sched_text(vk_sched *sched, const char *format, ...) VK_PRINTF(2, 3);

/* A timer that is already due sooner stays so. */
static inline void vk_sched_arm(vk_sched *sched, enum timer timer, int64_t delay_ms)
{
    sched->due_ms[timer] = VK_MIN(sched->due_ms[timer], vk_time_after(sched->now_ms, delay_ms));
    sched->next_due_ms = VK_MIN(sched->next_due_ms, sched->due_ms[timer]);
}
