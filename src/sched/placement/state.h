/* The data of placement.h. */
#pragma once

#include "base/rng.h"
#include "sched/executors/state.h"

struct exclusion {
    struct executor *executor; /* NULL if it is the host that is excluded. */
    struct location *host;
    int64_t until_ms;
};

struct placement {
    vk_rng rng;
    uint64_t round;
    uint64_t launched_round;                 /* The last in which any set launched a task. */
    VK_VEC(struct exclusion) exclusions;     /* For the whole application, oldest first. */
    VK_VEC(struct task_set *) partly_placed; /* Barrier sets that must be aborted (BAR-3). */

    /* Scratch space of a sweep. */
    vk_executor_list candidates, accepted;
    VK_VEC(struct task *) assigned; /* A barrier stage's tasks, until all have a slot. */
    uint64_t visit;
};
