/* Broadcasts: files in the driver's folder, which executors read in place or fetch.
 *
 * An executor asks here where to fetch one. Every executor that has a copy serves it in turn, and
 * each source serves two readers at a time, so the copies triple in each round and the driver sends
 * only a few. Spark: TorrentBroadcast, which spreads pieces where this spreads whole files. */
#pragma once

#include "driver/executors/peers.h"

typedef struct vk_broadcast_tracker {
    _Atomic uint64_t next_id; /* Any thread. */
    vk_map by_id;             /* Those that are large, and that an executor has asked for. */
} vk_broadcast_tracker;

/* Answers with VK_MSG_BROADCAST_SOURCE, at once or when a source is free. */
void vk_broadcast_tracker_find(vk_peer *peer, uint64_t id);
void vk_broadcast_tracker_take_fetched(vk_peer *peer, const vk_broadcast_fetch *fetch);
void vk_broadcast_tracker_forget(vk_peer *peer); /* Its connection has closed. */
/* Serves those who have waited too long, as behind a frozen reader. Call it now and then. */
void vk_broadcast_tracker_review(vk_driver *driver);
void vk_broadcast_tracker_free(vk_broadcast_tracker *tracker);
