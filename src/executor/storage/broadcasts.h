/* Broadcasts. Each is fetched when a task first asks for it, unless the driver's folder can be read
 * in place, and is kept until the driver drops it. The driver names the source, which is
 * another executor where it can be. It calls the fetcher and answers calls.
 * Spark: TorrentBroadcast. */
#pragma once

#include "executor/tasks/calls.h"

typedef struct vk_broadcasts {
    vk_map by_id;
} vk_broadcasts;

void vk_broadcasts_find(vk_open_call *call); /* Answers with the path of a local copy. */
void vk_broadcasts_fetch(vk_executor *self, const vk_broadcast_fetch *order); /* The driver's. */
void vk_broadcasts_drop(vk_executor *self, uint64_t id);
void vk_broadcasts_free(vk_executor *self);
