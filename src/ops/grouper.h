/* Gathers the values of each key from one or more sides, in the order that they came, within the
 * task's budget: also when a single key's values do not fit. */
#pragma once

#include "ops/operators.h"

typedef struct vk_grouper vk_grouper;

typedef struct vk_group {
    vk_record record; /* The key, with its hash if that holds; the value is not set. */
    const vk_pile *sides;
} vk_group;

/* It has a side for each of the node's parents. */
vk_grouper *vk_grouper_create(vk_task *task, const vk_node *node, uint32_t partition);
/* Reads a side's pairs to their end. */
bool vk_grouper_add(vk_grouper *self, uint32_t side, vk_stream *pairs);
bool vk_grouper_finish(vk_grouper *self);
/* Returns 1, 0 at the end, or -1. The group is borrowed until the next call. */
int vk_grouper_next(vk_grouper *self, vk_group *out);
void vk_grouper_free(vk_grouper *self);
