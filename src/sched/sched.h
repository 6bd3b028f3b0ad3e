/* The scheduler: a state machine with no I/O, clock, thread or global. Equal events give equal
 * actions. One thread at a time may use it.
 *
 *     vk_sched_step(sched, &event);
 *     for (vk_action action; vk_sched_poll(sched, &action);) carry_out(&action);
 *     wake_up_at(vk_sched_next_timer(sched));
 *
 * Steps may also be made inside that loop, or several before it; their actions join the queue. */
#pragma once

#include "sched/actions.h"
#include "sched/events.h"

typedef struct vk_sched vk_sched;

/* Borrows `config`, which must outlive the scheduler and stay as it is. */
vk_sched *vk_sched_new(const vk_sched_config *config, int64_t now_ms);
void vk_sched_free(vk_sched *sched);

/* The lowest level of VK_ACTION_LOG to emit; VK_SCHED_WARN at first. It changes no decision. */
void vk_sched_set_log_level(vk_sched *sched, vk_sched_log_level level);

void vk_sched_step(vk_sched *sched, const vk_event *event);
bool vk_sched_poll(vk_sched *sched, vk_action *action);
int64_t vk_sched_next_timer(const vk_sched *sched); /* VK_NEVER if nothing is due. */

/* Asserts every invariant. It reads the whole state, so it is for tests, between steps. */
void vk_sched_check(const vk_sched *sched);

/* Look-ups give NULL for what is unknown. Results last until the next step. */
const vk_shuffle_info *vk_sched_shuffle(const vk_sched *sched, uint32_t shuffle_id);
const vk_task_info *vk_sched_task(const vk_sched *sched, vk_task_id id);
/* Also knows a lost executor whose outputs a shuffle service still serves. */
const vk_executor_info *vk_sched_executor(const vk_sched *sched, uint32_t id);
/* The executors that cache a partition, and how many they are. */
uint32_t vk_sched_block_holders(const vk_sched *sched, uint32_t dataset, uint32_t partition,
                                const uint32_t **executors);

typedef struct vk_wanted_host {
    const char *name;
    uint32_t tasks;
} vk_wanted_host;

typedef VK_VEC(vk_wanted_host) vk_wanted_hosts;

/* Appends the hosts that a profile's pending tasks prefer, but no excluded one. It looks at every
 * task of the stages that have preferences, so ask only before requesting executors. */
void vk_sched_wanted_hosts(vk_sched *sched, uint32_t profile, vk_wanted_hosts *out);

typedef struct vk_sched_totals {
    uint32_t jobs, stages, task_sets, tasks; /* Not yet forgotten; queued tasks included. */
    uint32_t shuffles;
    uint32_t executors, cores;
    uint32_t slots; /* Tasks of the default profile that can run at once. */
    bool ready;     /* Start-up need wait no longer for executors (REG-4). */
} vk_sched_totals;

vk_sched_totals vk_sched_count(const vk_sched *sched);

/* The stage attempts that are submitted and not completed, oldest first: pass NULL to begin. */
const vk_attempt_info *vk_sched_next_attempt(const vk_sched *sched, const vk_attempt_info *after);

typedef struct vk_pool_info {
    const char *name;
    vk_pool_mode mode;
    uint32_t min_share, weight, running, task_sets;
} vk_pool_info;

/* The FAIR pools in order of creation; false past the last. */
bool vk_sched_pool(const vk_sched *sched, size_t index, vk_pool_info *out);

typedef enum vk_wait_cause {
    VK_WAIT_EXECUTORS, /* No executor could run its tasks, even if idle. */
    VK_WAIT_SLOTS,     /* Its own tasks, or others that it now outranks, fill the slots. */
    VK_WAIT_RANK,      /* Other task sets come first, by job order or pool share. */
    VK_WAIT_LOCALITY,
    VK_WAIT_EXCLUSION,
    VK_WAIT_BARRIER, /* Fewer slots are free than it has tasks. */
    VK_WAIT_PARENT,
    VK_WAIT_RETRY, /* It failed and is about to be submitted again. */
} vk_wait_cause;

const char *vk_wait_cause_name(vk_wait_cause cause); /* "executors", "slots" and so on. */

/* Why a stage has tasks that are not running. */
typedef struct vk_wait {
    uint32_t job;
    uint32_t stage; /* UINT32_MAX for a barrier job that has no stages yet (BAR-2). */
    vk_wait_cause cause;
    int64_t since_ms; /* When it began to wait or last launched a task. */
    uint32_t pending, running, free_slots;
    char text[240]; /* A clause for people: "4 tasks need a slot; 0 of 8 are free; ...". */
} vk_wait;

typedef VK_VEC(vk_wait) vk_waits;

/* Replaces the contents of `out`: task sets first, then stages behind them. It looks at every
 * stage and executor, so ask a few times a second at most. */
void vk_sched_waits(vk_sched *sched, int64_t now_ms, vk_waits *out);
