/* The data of executors.h. */
#pragma once

#include "sched/common.h"

typedef VK_VEC(struct executor *) vk_executor_list;
typedef VK_VEC(struct location *) vk_location_list;

/* Something that a task can prefer: an executor's name, a host or a rack. Spark: TaskLocation. */
struct location {
    uint32_t id;                /* From 1. */
    uint32_t cursor;            /* Scratch space for counting; 0 between uses. */
    vk_locality level;          /* Of a task that runs there. */
    struct location *rack;      /* Of a host; may be NULL. */
    vk_executor_list executors; /* The active ones there. */
    vk_executor_list members;   /* All that a host or a name has ever had. */
    bool excluded;
    struct location *same_hash;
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
struct slot {
    struct task *task;
    uint32_t next_vacant; /* While it is empty. */
};

struct executor {
    int32_t free_cores; /* Negative while tasks are queued ahead. */
    uint32_t free_at;   /* Its index in executors.free, or VK_NO_INDEX. */
    bool alive;
    bool active;      /* Alive, and neither disconnected, dismissed nor decommissioned. */
    bool takes_tasks; /* Active, and neither it nor its host is excluded. */
    bool excluded, dismissed, decommissioned;
    uint32_t running, vacant_slot;
    VK_VEC(struct slot) slots;
    vk_list queued;
    int64_t idle_since_ms;
    uint32_t location_ids[VK_RACK_LOCAL + 1]; /* By level; 0 for none. */
    vk_executor_info info;

    /* The members above are all that launching and ending a task touch. */
    struct location *self, *host;
    vk_resource_list resources;
    vk_link link; /* In executors.alive. */

    /* What higher modules note of it. */
    vk_list output_groups; /* outputs: the map outputs that it holds, */
    vk_map blocks;         /* and the (dataset, partition) pairs that it caches. */
    vk_link queue_link;    /* tasks: in tasks.queueing while it has a queue, */
    int64_t advanced_ms;   /* and when that queue last moved. */
    vk_time_list failures; /* placement: when tasks failed on it (EXC-3), */
    uint64_t visit;        /* a mark that keeps it from being a candidate twice, */
    int64_t decommissioned_ms;
    int64_t failed_epoch, files_lost_epoch; /* dag: FAIL-9; -1 for none. */
    int64_t heard_ms;                       /* backend: its last heartbeat. */
};

struct profile {
    vk_profile spec;           /* With the default's amounts filled in. */
    uint32_t executor_profile; /* The profile of the executors that run its tasks. */
    uint32_t active;           /* Executors. */

    /* What higher modules note of it. */
    uint64_t full_round;   /* placement: the last round that had no room left for its tasks. */
    bool used;             /* dag: a stage has been submitted with it. */
    bool requested;        /* backend: the cluster manager has been told a target, */
    uint32_t target, step; /* which rises by `step` (DYN-3). */
};

struct executors {
    vk_list alive;
    vk_map by_id;          /* Lost ones too. */
    vk_executor_list free; /* Those with a core to offer, in no order. */
    uint32_t cores, active_hosts, decommissioning;
    uint64_t topology; /* Rises when the locations that can run tasks change. */

    vk_location_list locations; /* By id - 1. */
    /* By level. Every preference is looked up, so locations are packed with their names. */
    vk_map locations_by_hash[VK_LOCALITY_COUNT];
    vk_arena location_memory[VK_LOCALITY_COUNT];

    VK_VEC(struct profile *) profiles; /* The default comes first. */
    uint32_t fewest_task_cpus;         /* That any of them needs. */
};
