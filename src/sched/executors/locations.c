/* Executor names, hosts and racks, each interned once (LOC-4). */
#include "base/text/text.h"
#include "sched/executors/executors.h"

struct location *vk_location_named(vk_sched *sched, vk_locality level, const char *name)
{
    vk_bytes text = vk_bytes_of(name);
    uint64_t hash = vk_hash_bytes(text);
    struct location *first = vk_map_get(&sched->executors.locations_by_hash[level], hash),
                    *location = first;
    while (location && strcmp(location->name, name) != 0) location = location->same_hash;
    if (location) return location;
    location =
        vk_arena_alloc(&sched->executors.location_memory[level], sizeof *location + text.size + 1);
    *location = (struct location){(uint32_t)sched->executors.locations.count + 1, .level = level,
                                  .same_hash = first};
    memcpy(location->name, name, text.size + 1);
    VK_PUSH(&sched->executors.locations, location);
    vk_map_put(&sched->executors.locations_by_hash[level], hash, location);
    if (level == VK_NODE_LOCAL && sched->config->resolve_racks)
        VK_EMIT(sched, VK_ACTION_RESOLVE_RACK, location->name);
    return location;
}

void vk_locations_free(vk_sched *sched)
{
    VK_EACH (location, &sched->executors.locations) {
        VK_VEC_FREE(&(*location)->executors);
        VK_VEC_FREE(&(*location)->members);
    }
    VK_VEC_FREE(&sched->executors.locations);
    for (int level = 0; level < VK_LOCALITY_COUNT; level++) {
        vk_map_free(&sched->executors.locations_by_hash[level]);
        vk_arena_free(&sched->executors.location_memory[level]);
    }
}
