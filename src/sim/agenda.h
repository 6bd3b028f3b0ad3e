/* Things that are due, earliest first, and in the order of addition among equals. Zeroed is empty.
 */
#pragma once

#include "base/memory/vec.h"

typedef struct vk_sim_due {
    int64_t at_ms;
    uint64_t order;
    uint32_t kind, subject; /* The caller's. */
} vk_sim_due;

typedef struct vk_sim_agenda {
    VK_VEC(vk_sim_due) heap;
    uint64_t added;
} vk_sim_agenda;

void vk_sim_agenda_add(vk_sim_agenda *agenda, int64_t at_ms, uint32_t kind, uint32_t subject);
vk_sim_due vk_sim_agenda_take(vk_sim_agenda *agenda); /* It must not be empty. */

/* INT64_MAX if it is empty. */
static inline int64_t vk_sim_agenda_next(const vk_sim_agenda *agenda)
{
    return agenda->heap.count ? agenda->heap.items[0].at_ms : INT64_MAX;
}
