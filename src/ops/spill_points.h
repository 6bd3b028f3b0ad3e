/* Where in its input an operator spills. Memory decides that, and no two runs have the same; yet
 * partial totals, the rounding of floats and the order of keys all follow from it. So each task
 * reports its spill points, and one that computes the same partition again repeats them. */
#pragma once

#include "ops/task.h"

/* One operator's, for one partition. A run is the records between two spills. */
typedef struct vk_spill_points {
    vk_task *task;
    uint64_t key;
    bool started;
    bool repeating;
    uint64_t taken;    /* Records in this run so far. */
    uint64_t due;      /* If `repeating`, records in this run the first time. */
    vk_cursor earlier; /* The lengths that the later runs had then. */
    vk_buf lengths;    /* Of the runs that have ended, as varints. */
} vk_spill_points;

static inline vk_spill_points vk_spill_points_of(vk_task *task, const vk_node *node,
                                                 uint32_t partition)
{
    return (vk_spill_points){task, vk_map_key(node->shape.id, partition)};
}

/* The most records that the operator may take before it asks vk_spill_is_due; at least 1. */
uint64_t vk_spill_points_room(vk_spill_points *self);
/* The operator has taken `count` more records. True if it must spill now. */
bool vk_spill_is_due(vk_spill_points *self, size_t count, bool over_budget);
/* The input has ended, so the points go into the task's report. */
void vk_spill_points_end(vk_spill_points *self);
void vk_spill_points_free(vk_spill_points *self);
