/* The key that a record is sorted or ranged by. */
#pragma once

#include "ops/operators.h"

/* Set `task` and, if keys are to be mapped, `function`, which it takes. */
typedef struct vk_ordering {
    vk_task *task;
    vk_function *function;
    vk_slot pair, normal;
} vk_ordering;

/* The result is borrowed from the record, or from the ordering until its next use. */
static inline bool vk_ordering_key(vk_ordering *ordering, const vk_record *record, vk_value *out)
{
    vk_task *task = ordering->task;
    vk_record part = *record;
    if (!vk_as_pair(task, &part, VK_NEED_KEY, &ordering->pair)) return false;
    part = (vk_record){.value = part.key};
    if (ordering->function && !task->lang->map(task, ordering->function, &part)) return false;
    *out = part.value;
    return true;
}

static inline int vk_ordering_normalise(vk_ordering *ordering, vk_value key, vk_bytes *out,
                                        uint64_t *kind)
{
    return ordering->task->lang->normalise(ordering->task, key, &ordering->normal, out, kind);
}

static inline void vk_ordering_free(vk_ordering *ordering)
{
    vk_unload(ordering->task, &ordering->function, 1);
    vk_slot_free(ordering->task, &ordering->pair);
    vk_slot_free(ordering->task, &ordering->normal);
}
