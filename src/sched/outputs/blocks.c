/* Cached blocks: who holds each partition, and what each executor holds. */
#include "sched/outputs/outputs.h"

struct cache {
    vk_map holders; /* Partition to a vk_id_list of executors, which is never empty. */
    uint64_t as_of; /* outputs.changes when its oldest block was begun. */
};

void vk_outputs_add_block(vk_sched *sched, uint32_t dataset, uint32_t partition,
                          struct executor *executor, uint64_t as_of)
{
    VK_ASSERT(executor->alive);
    if (vk_map_put(&executor->blocks, vk_map_key(dataset, partition), executor)) return;
    struct cache *cache = vk_map_get(&sched->outputs.caches, dataset);
    if (!cache) {
        cache = VK_NEW(struct cache);
        cache->as_of = as_of;
        vk_map_put(&sched->outputs.caches, dataset, cache);
    }
    cache->as_of = VK_MIN(cache->as_of, as_of);
    vk_id_list *holders = vk_map_get(&cache->holders, partition);
    if (!holders) {
        holders = VK_NEW(vk_id_list);
        vk_map_put(&cache->holders, partition, holders);
    }
    VK_PUSH(holders, executor->info.id);
}

static void free_holders(vk_id_list *holders)
{
    VK_VEC_FREE(holders);
    free(holders);
}

static void free_cache(struct cache *cache)
{
    VK_MAP_EACH (pair, &cache->holders) free_holders(pair->value);
    vk_map_free(&cache->holders);
    free(cache);
}

static void remove_holder(vk_sched *sched, uint32_t dataset, uint32_t partition, uint32_t id)
{
    struct cache *cache = vk_map_get(&sched->outputs.caches, dataset);
    vk_id_list *holders = vk_map_get(&cache->holders, partition);
    size_t at = 0;
    while (holders->items[at] != id) at++;
    VK_REMOVE(holders, at);
    if (!holders->count) free_holders(vk_map_remove(&cache->holders, partition));
    if (!cache->holders.count) free_cache(vk_map_remove(&sched->outputs.caches, dataset));
}

void vk_outputs_remove_block(vk_sched *sched, uint32_t dataset, uint32_t partition, uint32_t id)
{
    struct executor *executor = vk_map_get(&sched->executors.by_id, id);
    if (executor && vk_map_remove(&executor->blocks, vk_map_key(dataset, partition)))
        remove_holder(sched, dataset, partition, id);
}

void vk_outputs_remove_blocks_of(vk_sched *sched, struct executor *executor)
{
    VK_MAP_EACH (pair, &executor->blocks)
        remove_holder(sched, (uint32_t)(pair->key >> 32), (uint32_t)pair->key, executor->info.id);
    vk_map_free(&executor->blocks);
}

void vk_outputs_drop_cache(vk_sched *sched, uint32_t dataset)
{
    struct cache *cache = vk_map_remove(&sched->outputs.caches, dataset);
    if (!cache) return;
    VK_MAP_EACH (pair, &cache->holders) {
        VK_EACH (id, (vk_id_list *)pair->value) {
            struct executor *executor = vk_map_get(&sched->executors.by_id, *id);
            vk_map_remove(&executor->blocks, vk_map_key(dataset, (uint32_t)pair->key));
        }
    }
    free_cache(cache);
}

void vk_outputs_free_caches(vk_sched *sched)
{
    VK_MAP_EACH (pair, &sched->outputs.caches) free_cache(pair->value);
    vk_map_free(&sched->outputs.caches);
}

uint32_t vk_sched_block_holders(const vk_sched *sched, uint32_t dataset, uint32_t partition,
                                const uint32_t **executors)
{
    const struct cache *cache = vk_map_get(&sched->outputs.caches, dataset);
    const vk_id_list *holders = cache ? vk_map_get(&cache->holders, partition) : NULL;
    *executors = holders ? holders->items : NULL;
    return holders ? (uint32_t)holders->count : 0;
}

uint32_t vk_outputs_cached_partitions(const vk_sched *sched, const vk_dataset *dataset)
{
    const struct cache *cache = vk_map_get(&sched->outputs.caches, dataset->id);
    return cache ? (uint32_t)cache->holders.count : 0;
}

bool vk_outputs_cached_before(const vk_sched *sched, uint32_t dataset, uint64_t change)
{
    const struct cache *cache = vk_map_get(&sched->outputs.caches, dataset);
    return cache && cache->as_of < change;
}
