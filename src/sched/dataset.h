/* The shape of a dataset (an RDD): all that the scheduler knows of the graph.
 * The caller owns datasets, keeps them alive while a job that reaches them is active, and
 * changes them only between two steps of the scheduler. */
#pragma once

#include "base/memory/vec.h"

/* Which partitions of the parents a partition `p` reads. */
typedef enum vk_layout {
    VK_LAYOUT_SOURCE,  /* None: there are no parents. */
    VK_LAYOUT_ALIGNED, /* Partition p of every parent. */
    VK_LAYOUT_CONCAT,  /* One of the parent i with starts[i] <= p < starts[i + 1]. */
    VK_LAYOUT_GROUPED, /* starts[p] to starts[p + 1] - 1 of the only parent. */
    VK_LAYOUT_CROSS,   /* p / n of the first parent and p % n of the second, which has n. */
    VK_LAYOUT_SHUFFLE, /* A part of every partition of the only parent, across a stage boundary. */
} vk_layout;

/* What computing a partition a second time may change (FAIL-13). */
typedef enum vk_determinism {
    VK_DETERMINATE,
    VK_UNORDERED,
    VK_INDETERMINATE,
} vk_determinism;

#define VK_NO_SHUFFLE UINT32_MAX

typedef struct vk_dataset vk_dataset;
struct vk_dataset {
    uint32_t id;
    uint32_t partitions;
    vk_layout layout;
    uint32_t parent_count;
    vk_dataset **parents;
    uint32_t *starts;            /* CONCAT: parent_count + 1 of them. GROUPED: partitions + 1. */
    uint32_t shuffle_id;         /* SHUFFLE only. */
    vk_strings *locations;       /* NULL, or each partition's own preferences (LOC-4). */
    vk_determinism determinism;  /* Including what it inherits. */
    uint32_t depth;              /* The longest chain of ancestors. 0 never truncates (COST-7). */
    uint32_t profile;            /* A resource profile's id; 0 is the default (RES-4). */
    bool persisted;              /* Executors may hold its partitions. */
    bool barrier;                /* Its own tasks must all start together. */
    const uint32_t *stage_label; /* Of the stage that ends in it (records.h); usually NULL. */
};

typedef struct vk_partition_ref {
    const vk_dataset *dataset;
    uint32_t partition;
} vk_partition_ref;

/* The partitions that `partition` reads within its stage, in declared order: none for a source
 * or a shuffle. */
uint32_t vk_dataset_input_count(const vk_dataset *dataset, uint32_t partition);
vk_partition_ref vk_dataset_input(const vk_dataset *dataset, uint32_t partition, uint32_t index);
