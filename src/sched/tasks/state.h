/* The data of tasks.h. */
#pragma once

#include "sched/executors/state.h"
#include "sched/pools/state.h"

/* One task of a set, across its attempts. Its number in the set is its index. */
struct task_entry {
    struct task *copies; /* The attempts that are out, linked by `sibling`. */
    uint32_t position;   /* In the maps, or in the job's partition list. Rises with the index. */
    uint32_t attempts, failures;
    bool done;
    bool done_here; /* By a task of this set, rather than of an earlier attempt. */
    uint8_t levels; /* A bit for each level at which it has a preference. */
};

struct pending_node {
    uint32_t index, next;
};

struct pending_list {
    uint32_t location; /* 0 if the entry is unused. */
    uint32_t head;
};

/* Tasks that wait for a slot, listed by where they would like to run. A task that leaves clears
 * its bit, and its nodes go when a search next meets them. Links count nodes from 1.
 * Spark: PendingTasksByLocality. */
struct pending_tasks {
    uint32_t count;
    uint32_t all, no_prefs, spare; /* Heads of lists. */
    uint32_t locations, capacity;
    struct pending_list *lists; /* A hash table, by location. */
    uint64_t *bits;             /* By index. */
    VK_VEC(struct pending_node) nodes;
};

/* Where a set stands in delay scheduling. */
struct delay {
    vk_locality level; /* The farthest that is allowed, as of the last offer. */
    vk_locality swept; /* Every free executor has been refused at this level, if `settled`. */
    uint8_t valid;     /* A bit for each valid level (DLY-2). */
    bool settled;
    bool declined;     /* It has left a usable offer since its timer restarted (DLY-5). */
    int64_t since_ms;  /* When the wait at `level` began. */
    uint64_t topology; /* executors.topology when `valid` was worked out. */
    uint32_t pending_at[VK_LOCALITY_COUNT];
};

struct past_attempt {
    struct executor *executor;
    int64_t ended_ms;
    bool counted;
};

typedef VK_VEC(struct past_attempt) vk_past_attempts;

/* What speculation learns from a set's finished tasks. */
struct durations {
    vk_time_list lower, upper; /* Heaps of durations, split at the median; `lower` is negated. */
    int64_t records, run_ns;
    vk_list running; /* In order of launch. */
};

struct barrier_sync {
    vk_link link; /* In tasks.syncs while someone waits. */
    int64_t deadline_ms;
    bool gather;
    uint32_t arrived;
    vk_bytes *messages;
};

/* The tasks of one stage attempt. Spark: TaskSet and TaskSetManager. */
struct task_set {
    struct schedulable schedulable;
    struct profile *profile;
    struct delay delay;
    struct pending_tasks pending, speculatable;
    struct task_entry *entries;   /* By index. */
    const uint32_t *partitions;   /* By position; NULL if each is its own position. */
    uint32_t *preference_starts;  /* By index, into `preferences`; NULL if no task has any. */
    vk_location_list preferences; /* An executor's name is always followed by its host. */
    vk_attempt_info info;
    struct stage *stage; /* Only dag follows these two. */
    struct job *job;

    bool encoded;   /* The driver has answered STAGE_SUBMITTED, so tasks may be sent. */
    bool zombie;    /* It launches no more, but still accounts for what runs (TSK-2). */
    bool interrupt; /* CAN-3 */
    bool failed, killed, unschedulable;
    uint32_t attempts_out; /* Running or queued. */
    uint32_t results, slot_checks;
    int64_t result_bytes;
    int64_t waiting_since_ms, unschedulable_until_ms;
    int64_t typical_ns; /* Of its latest tasks; 0 until one has finished. */
    uint64_t launched_round;
    uint64_t replaced_for; /* The task attempt for which EXC-6 last replaced an executor. */

    /* The members above are all that launching and ending a task usually touch. */
    vk_link link;
    struct garbage owner; /* Its hold on what `info` and `partitions` point at. */
    uint64_t as_of;       /* outputs.changes when it was made. */
    vk_map history;       /* Index to vk_past_attempts, for tasks with failed attempts. */
    vk_map failed_at;     /* Location id to failed tasks (a name) or barred executors (a host). */
    vk_strmap errors;     /* FAIL-4 */
    struct durations durations;
    const vk_executor_info **peers;
    struct barrier_sync sync;
    char name[32];
};

enum task_state { TASK_QUEUED, TASK_LAUNCHING, TASK_RUNNING, TASK_FETCHING };

/* One attempt of a task. Spark: TaskInfo. */
struct task {
    vk_task_info info;
    struct task *next; /* In its bucket, or among the spare ones. */
    struct task *sibling;
    struct task_set *set;
    struct executor *executor;
    vk_link link; /* In its executor's queue. */
    uint32_t slot;
    enum task_state state;
    bool revoked, at_barrier;
    bool superseded; /* Another copy has succeeded. */
    vk_link running_link;
    double records_per_ns;
};

/* The tasks whose ids are equal modulo the number of buckets. The other pointers are hints about
 * the first task: on a large cluster its end misses the cache on each of them, and with these the
 * misses overlap. */
struct bucket {
    struct task *first;
    const void *executor, *set, *entry;
};

struct tasks {
    vk_list sets;      /* Oldest first, zombies too. */
    vk_map sets_by_id; /* By (stage, attempt). */
    uint32_t pending_sets, pending_barriers, unschedulable_sets;
    vk_list syncs;    /* The sets with a task at a barrier. */
    vk_list queueing; /* The executors with queued tasks. */

    struct bucket *buckets; /* The attempts that are out; consecutive ids are neighbours. */
    size_t bucket_count, count;
    vk_task_id next_id;
    VK_VEC(struct task *) ended; /* They become spare once the actions have been polled. */
    struct task *spare;
    vk_arena memory;
};
