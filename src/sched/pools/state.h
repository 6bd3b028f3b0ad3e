/* The data of pools.h. */
#pragma once

#include "sched/common.h"

typedef VK_VEC(struct schedulable *) vk_schedulable_list;

/* A pool or a task set, as its parent orders it. The order is by `sorted_running`, which catches up
 * with `running` only between rounds (TSK-4). */
struct schedulable {
    uint32_t running, sorted_running;
    uint32_t min_share, weight;
    bool has_pending; /* It has something to launch. */
    bool listed;      /* In its parent's `order`. */
    bool stale;       /* In pools.changed. */
    struct pool *parent;
    uint64_t priority;    /* Job id, then stage id; the lower goes first. */
    uint64_t name_prefix; /* Eight bytes of the name that order siblings as it does. */
    const char *name;
};

struct pool {
    struct schedulable schedulable;
    vk_pool_mode mode;
    vk_schedulable_list order; /* The children that have pending tasks, first served first. */
    uint32_t task_sets;
};

struct pools {
    struct pool root; /* Its children are task sets under FIFO, and the named pools under FAIR. */
    VK_VEC(struct pool *) named;
    vk_strmap by_name;
    vk_schedulable_list changed; /* Since the last sort. */
};
