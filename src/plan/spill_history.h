/* What tasks have reported of a node's spills (ops/spill_points.h), for each partition. The first
 * report stands. Any thread may release a history; only the scheduler's reads or changes it. */
#pragma once

#include "base/memory/buf.h"

typedef struct vk_spill_history vk_spill_history;

vk_spill_history *vk_spill_history_create(void);
vk_spill_history *vk_spill_history_hold(vk_spill_history *history);
void vk_spill_history_release(vk_spill_history *history);

/* These two take a NULL history for an empty one that stays so. */
void vk_spill_history_add(vk_spill_history *history, uint32_t partition, vk_bytes report);
vk_bytes vk_spill_history_get(const vk_spill_history *history, uint32_t partition);
