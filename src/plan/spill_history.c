#include "plan/spill_history.h"

#include "base/memory/map.h"

#include <stdatomic.h>

struct vk_spill_history {
    _Atomic uint32_t references;
    vk_map reports; /* Each is a vk_bytes with its data right behind. */
};

vk_spill_history *vk_spill_history_create(void)
{
    return vk_spill_history_hold(VK_NEW(vk_spill_history));
}

vk_spill_history *vk_spill_history_hold(vk_spill_history *history)
{
    history->references++;
    return history;
}

void vk_spill_history_release(vk_spill_history *history)
{
    if (!history || --history->references) return;
    VK_MAP_EACH (slot, &history->reports) free(slot->value);
    vk_map_free(&history->reports);
    free(history);
}

void vk_spill_history_add(vk_spill_history *history, uint32_t partition, vk_bytes report)
{
    if (!history || !report.size || vk_map_get(&history->reports, partition)) return;
    vk_bytes *kept = vk_alloc(sizeof *kept + report.size);
    *kept = (vk_bytes){memcpy(kept + 1, report.data, report.size), report.size};
    vk_map_put(&history->reports, partition, kept);
}

vk_bytes vk_spill_history_get(const vk_spill_history *history, uint32_t partition)
{
    const vk_bytes *report = history ? vk_map_get(&history->reports, partition) : NULL;
    return report ? *report : (vk_bytes){0};
}
