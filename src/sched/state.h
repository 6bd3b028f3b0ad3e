/* The scheduler's state, shared by the files of this folder and by nobody else.
 *
 * Jobs, stages, task sets and tasks are retired rather than freed: their memory lasts until the
 * action queue has been drained, so a handler may go on looking at what it has just ended.
 * Places, executors, pools and profiles last as long as the scheduler. */
#pragma once

#include "base/memory/list.h"
#include "base/rng.h"
#include "sched/sched.h"

#define VK_NO_INDEX UINT32_MAX

typedef VK_VEC(uint32_t) vk_id_list;
typedef VK_VEC(struct executor *) vk_executor_list;
typedef VK_VEC(struct place *) vk_place_list;
typedef VK_VEC(struct rank *) vk_rank_list;
typedef VK_VEC(const vk_dataset *) vk_dataset_list;
typedef VK_VEC(int64_t) vk_time_list;

/* Something that a task can prefer: an executor's name, a host or a rack. */
struct place {
    uint32_t id;                /* From 1. */
    uint32_t cursor;            /* Scratch space for counting; 0 between uses. */
    vk_locality level;          /* Of a task that runs there. */
    struct place *rack;         /* Of a host; may be NULL. */
    vk_executor_list executors; /* Those there that take tasks. */
    vk_executor_list residents; /* All that a host or a name has ever had. */
    bool excluded;
    struct place *same_hash;
    char name[];
};

/* A GPU or the like, with the share of each address that is left. */
struct resource {
    char *name;
    vk_strings addresses;
    int64_t *left;
};

typedef VK_VEC(struct resource) vk_resource_list;

/* Where an executor keeps a running task. Unlike a linked list, this touches no other task. */
struct seat {
    struct task *task;
    uint32_t next_vacant; /* While it is empty. */
};

struct executor {
    int32_t free_cores; /* Negative while tasks are queued ahead. */
    uint32_t free_at;   /* Its index in vk_sched.free, or VK_NO_INDEX. */
    bool alive;
    bool working;     /* Alive, and neither disconnected, dismissed nor decommissioned. */
    bool takes_tasks; /* Working, and neither it nor its host is excluded. */
    bool excluded, dismissed, decommissioned;
    uint32_t running, vacant_seat;
    VK_VEC(struct seat) seats;
    vk_list queued;
    int64_t idle_since_ms;
    uint32_t place_ids[VK_RACK_LOCAL + 1]; /* By level; 0 for none. */
    vk_executor_info info;

    /* The members above are all that launching and ending a task touch. */
    struct place *self, *host;

    vk_resource_list resources;
    vk_link link;        /* In vk_sched.executors while alive. */
    vk_link queue_link;  /* In vk_sched.queueing while it has a queue. */
    int64_t advanced_ms; /* When that queue last moved. */
    int64_t heard_ms, decommissioned_ms;
    int64_t failed_epoch, files_lost_epoch; /* FAIL-9; -1 for none. */
    vk_list holdings;
    vk_map blocks;         /* The (dataset, partition) pairs that it caches. */
    vk_time_list failures; /* EXC-3 */
    uint64_t visit;        /* Keeps it from being a candidate twice. */
};

struct profile {
    vk_profile spec;           /* With the default's amounts filled in. */
    uint32_t executor_profile; /* The profile of the executors that run its tasks. */
    uint64_t full_round;       /* The last round that had no room left for its tasks. */
    uint32_t working;          /* Executors. */
    uint32_t target, step;     /* DYN-3 */
    bool requested;
};

/* The map outputs of one shuffle that one executor holds. */
struct holding {
    struct shuffle *shuffle;
    struct executor *executor;
    vk_link link;
    uint32_t count;
    vk_id_list maps;         /* Includes some that have since left. */
    uint64_t *reducer_bytes; /* For LOC-5, or NULL. */
};

struct waiter {
    uint32_t stage;
    uint32_t serial;
};

struct shuffle {
    vk_shuffle_info info;
    uint32_t reducers;
    vk_map_output *outputs;
    uint64_t *checksums; /* Kept when an output is lost, to compare its successor with. */
    uint8_t *marks;
    vk_map holdings;         /* By executor id. */
    uint64_t *reducer_bytes; /* Over the `sized` maps that reported theirs. */
    uint32_t sized;
    struct stage *stage; /* While an active job reaches it. */
    VK_VEC(struct waiter) waiters;
    bool read;           /* A stage has run on it since it last changed. */
    uint64_t changed_at; /* In vk_sched.changes: when a rerun last gave other contents, */
    uint64_t basis;      /* and when its oldest output was begun. */
};

struct job {
    vk_job_info info;
    vk_link link;
    uint32_t references;
    const vk_dataset *dataset;
    bool map_stage, started, interrupt;
    VK_VEC(struct stage *) stages;
    struct stage *final;
    uint32_t *partitions; /* By position; NULL if each is its own position. */
    uint32_t positions, delivered;
    bool *is_delivered;
    vk_link slot_link; /* In vk_sched.oversized while it waits for a larger cluster (BAR-2). */
    uint32_t slots_needed, slot_checks;
    int64_t slot_check_ms;
};

enum stage_state { STAGE_IDLE, STAGE_WAITING, STAGE_RUNNING, STAGE_RETRYING, STAGE_FORGOTTEN };

struct stage {
    vk_stage_info info;
    uint32_t references;
    enum stage_state state;
    int64_t state_ms;
    struct shuffle *output; /* NULL in a result stage. */
    struct profile *profile;
    vk_dataset_list datasets;
    vk_id_list inputs; /* The shuffles that it reads. */
    vk_id_list parent_ids;
    VK_VEC(struct job *) jobs; /* By rising id. */
    vk_list sets;
    struct task_set *live;    /* While it is running. */
    uint32_t failures;        /* Attempts failed since it last succeeded. */
    uint32_t first_valid;     /* The results of earlier attempts are ignored. */
    uint32_t awaited, serial; /* Missing parents, and which wait this is. */
    uint64_t losses_seen;     /* vk_sched.losses when that wait began. */
    uint64_t visit;
    bool stale_caches;
};

/* A pool's or a task set's standing among its siblings. The order is by `ranked_running`, which
 * catches up with `running` only between rounds (TSK-4). */
struct rank {
    uint32_t running, ranked_running;
    uint32_t min_share, weight;
    bool hungry; /* It has something to launch. */
    bool listed, stale;
    struct pool *parent;
    uint64_t age;      /* Job id, then stage id. */
    uint64_t initials; /* Eight bytes of the name that order siblings as it does. */
    const char *name;
};

struct pool {
    struct rank rank;
    vk_pool_mode mode;
    vk_rank_list order; /* Its hungry children, first served first. */
    uint32_t task_sets;
};

/* One task of a set, across its attempts. */
struct slot {
    struct task *copies;
    uint32_t
        position; /* The map, or the place in the job's partition list. Rises with the index. */
    uint32_t attempts, failures;
    bool done;
    bool done_here; /* By a task of this set, rather than of an earlier attempt. */
    uint8_t levels; /* A bit for each level at which it has a preference. */
};

struct backlog_node {
    uint32_t index, next;
};

struct place_list {
    uint32_t place; /* 0 if the entry is unused. */
    uint32_t head;
};

/* Tasks that wait for a slot, listed by where they would like to run. A task that leaves clears
 * its bit, and its nodes go when a search next meets them. Links count nodes from 1. */
struct backlog {
    uint32_t count;
    uint32_t anywhere, indifferent, spare;
    uint32_t places, capacity;
    struct place_list *lists; /* A hash table. */
    uint64_t *bits;
    VK_VEC(struct backlog_node) nodes;
};

/* Where a set stands in delay scheduling. */
struct delay {
    vk_locality level;
    vk_locality swept; /* Every free executor has been refused at this level, if `settled`. */
    uint8_t valid;     /* A bit for each valid level. */
    bool settled, declined;
    int64_t since_ms;
    uint64_t topology;
    uint32_t pending_at[VK_LOCALITY_COUNT];
};

struct past_attempt {
    struct executor *executor;
    int64_t ended_ms;
    bool counted;
};

typedef VK_VEC(struct past_attempt) vk_past_attempts;

/* What speculation learns from a set's finished tasks. */
struct pace {
    vk_time_list lower, upper; /* Heaps of durations, split at the median; `lower` is negated. */
    int64_t records, run_ns;
    vk_list running; /* In order of launch. */
};

struct barrier_sync {
    vk_link link; /* In vk_sched.syncs while someone waits. */
    int64_t deadline_ms;
    bool gather;
    uint32_t arrived;
    vk_bytes *messages;
};

struct task_set {
    struct rank rank;
    struct profile *profile;
    struct delay delay;
    struct backlog pending, copies;
    struct slot *slots;
    uint32_t *preference_starts; /* NULL if no task has a preference. */
    vk_place_list preferences;
    vk_attempt_info info;
    struct stage *stage;
    struct job *job;

    bool answered, zombie, failed, killed, unschedulable;
    uint32_t attempts_out; /* Running or queued. */
    uint32_t results, slot_checks;
    int64_t result_bytes;
    int64_t waiting_since_ms, unschedulable_until_ms;
    int64_t typical_ns; /* Of its latest tasks; 0 until one has finished. */
    uint64_t launched_round;
    uint64_t replaced_for; /* The task attempt for which EXC-6 last replaced an executor. */

    /* The members above are all that launching and ending a task usually touch. */
    vk_link link, stage_link;
    uint64_t basis;   /* vk_sched.changes when it was made. */
    vk_map history;   /* Index to vk_past_attempts, for tasks with failed attempts. */
    vk_map failed_at; /* Place id to failed tasks (a name) or barred executors (a host). */
    vk_strmap errors; /* FAIL-4 */
    struct pace pace;
    const vk_executor_info **peers;
    struct barrier_sync sync;
    char name[32];
};

enum task_state { TASK_QUEUED, TASK_LAUNCHING, TASK_RUNNING, TASK_FETCHING };

struct task {
    vk_task_info info;
    struct task *next; /* In its bucket of vk_sched.tasks, or among the spare ones. */
    struct task *sibling;
    struct task_set *set;
    struct executor *executor;
    vk_link link; /* In its executor's queue. */
    uint32_t seat;
    enum task_state state;
    bool revoked, beaten, at_barrier;
    vk_link pace_link;
    double records_per_ns;
};

/* The tasks whose ids are equal modulo the number of buckets. The other pointers are hints about
 * the first task: on a large cluster its end misses the cache on each of them, and with these the
 * misses overlap. */
struct bucket {
    struct task *first;
    const void *executor, *set, *slot;
};

struct exclusion {
    struct executor *executor; /* NULL if it is the host that is excluded. */
    struct place *host;
    int64_t until_ms;
};

struct garbage {
    void *item;
    void (*dispose)(void *item);
};

struct search_frame {
    vk_partition_ref at;
    uint32_t next_input;
    bool joined;
};

enum timer {
    TIMER_SILENCE,
    TIMER_RETRY,
    TIMER_OVERSIZED,
    TIMER_SHRUNK,
    TIMER_SYNC,
    TIMER_UNSCHEDULABLE,
    TIMER_QUEUES,
    TIMER_SPECULATION,
    TIMER_ALLOCATION,
    TIMER_STARVATION,
    TIMER_REVIVE,
    TIMER_COUNT
};

struct vk_sched {
    const vk_sched_config *config;
    int64_t now_ms, born_ms;
    int64_t due_ms[TIMER_COUNT];
    vk_rng rng;
    bool stopped;

    VK_VEC(vk_action) actions;
    size_t actions_polled;
    VK_VEC(struct garbage) garbage;

    vk_list jobs, oversized;
    vk_map jobs_by_id, stages;
    vk_strmap cancelled_groups;
    uint32_t next_stage_id;
    uint64_t visit;
    vk_id_list to_submit; /* A stack of stage ids. */
    vk_id_list to_retry, to_abort;

    vk_map shuffles, caches;
    uint64_t epoch;
    uint64_t losses;  /* Counts removals of map outputs. */
    uint64_t changes; /* Counts reruns that changed a shuffle's contents. */
    VK_VEC(struct search_frame) search;

    vk_list sets, syncs;
    vk_map sets_by_id;
    struct pool root;
    vk_strmap pools_by_name;
    VK_VEC(struct pool *) pools;
    vk_rank_list stale_ranks;
    uint32_t hungry_sets, hungry_barriers, unschedulable_sets;

    struct bucket *tasks; /* Buckets by id; consecutive ids are neighbours. */
    size_t task_buckets, task_count;
    vk_task_id next_task_id;
    VK_VEC(struct task *) ended_tasks;
    struct task *spare_tasks;
    vk_arena task_memory;

    vk_list executors, queueing;
    vk_map executors_by_id;
    /* By level. Every preference is looked up, so places are packed together with their names. */
    vk_map places_by_hash[VK_LOCALITY_COUNT];
    vk_arena place_memory[VK_LOCALITY_COUNT];
    vk_place_list places;
    uint32_t cores, working_hosts, decommissioning;
    uint64_t topology; /* Rises when the places that can run tasks change. */
    VK_VEC(struct exclusion) exclusions;
    VK_VEC(struct profile *) profiles;
    uint32_t fewest_task_cpus;

    vk_executor_list free; /* Those with a core to offer, in no order. */
    vk_executor_list candidates, takers;
    VK_VEC(struct task *) placed; /* A barrier stage's tasks, until all have a slot. */
    struct executor *offer_one;
    bool offer_all;
    uint64_t round, launched_round;

    bool allocating;
    int64_t add_executors_ms;
};
