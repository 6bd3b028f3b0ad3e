/* Cached partitions. Each is a file in the executor's folder, which runners read through the page
 * cache. "In memory" is an account kept against the storage limit: past it, the blocks used longest
 * ago are deleted, or counted as on disk if their level allows that. Every change is reported to
 * the driver. It calls the fetcher and answers calls.
 * Spark: BlockManager with its MemoryStore and DiskStore. */
#pragma once

#include "executor/tasks/calls.h"

typedef struct vk_block_cache {
    vk_map datasets;
    vk_list memory_by_use; /* Least recently used first. */
    int64_t used_bytes;
} vk_block_cache;

void vk_cache_put(vk_executor *self, const vk_block_state *given); /* Takes the file. */
bool vk_cache_find(vk_open_call *call); /* False if the driver must be asked. */
void vk_cache_find_at(vk_open_call *call, vk_bytes holders); /* Goes on with the driver's answer. */
void vk_cache_drop_block(vk_executor *self, uint32_t dataset, uint32_t partition);
void vk_cache_drop_dataset(vk_executor *self, uint32_t id);

/* Replication and decommission: one executor offers its blocks, and the driver has others copy. */
void vk_cache_offer_all(vk_executor *self);
void vk_cache_copy(vk_executor *self, const vk_block_transfer *copy);
void vk_cache_free(vk_executor *self);
