/* Cached partitions, their copies, and freeing what no node refers to any more.
 * Spark: BlockManagerMasterEndpoint and ContextCleaner. */
#pragma once

#include "driver/executors/peers.h"

typedef struct vk_blocks {
    vk_map persisted; /* A set of datasets. */
    size_t next_copy_target;
} vk_blocks;

void vk_blocks_on_free(vk_graph *graph, const vk_node *node); /* Any thread. */
void vk_blocks_set_level(vk_driver *driver, vk_node *node, vk_storage_level level);
void vk_blocks_take_block(vk_peer *peer, const vk_block_state *block);
void vk_blocks_locate(vk_peer *reader, const vk_call *call);
void vk_blocks_take_damage(vk_peer *reader, const vk_block_state *block);
void vk_blocks_take_offer(vk_peer *source, const vk_block_transfer *copy);
void vk_blocks_take_copied(vk_peer *target, const vk_block_transfer *copy);
void vk_blocks_free(vk_blocks *blocks);
