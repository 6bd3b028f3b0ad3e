/* Small types and helpers that all of the scheduler's modules use. */
#pragma once

#include "base/memory/list.h"
#include "sched/sched.h"

#define VK_NO_INDEX UINT32_MAX

typedef VK_VEC(uint32_t) vk_id_list;
typedef VK_VEC(int64_t) vk_time_list;
typedef VK_VEC(const vk_dataset *) vk_dataset_list;

/* Something to be freed later, and how. */
struct garbage {
    void *item;
    void (*dispose)(void *item);
};

static inline int64_t vk_time_after(int64_t from_ms, int64_t delay_ms)
{
    int64_t due_ms;
    return __builtin_add_overflow(from_ms, delay_ms, &due_ms) || delay_ms == VK_NEVER ? VK_NEVER
                                                                                      : due_ms;
}

/* Numbers as the values of a vk_map, where absent reads as 0. */
static inline uint64_t vk_map_number(const vk_map *map, uint64_t key)
{
    return (uintptr_t)vk_map_get(map, key);
}

static inline void vk_map_set_number(vk_map *map, uint64_t key, uint64_t number)
{
    if (number)
        vk_map_put(map, key, (void *)(uintptr_t)number);
    else
        vk_map_remove(map, key);
}
