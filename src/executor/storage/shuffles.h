/* Map outputs: those that this executor keeps, and where a reducer's input is to be found. It calls
 * the catalogs and the fetcher, and answers calls.
 * Spark: MapOutputTrackerWorker, IndexShuffleBlockResolver and ShuffleBlockFetcherIterator. */
#pragma once

#include "executor/storage/catalog.h"
#include "executor/tasks/calls.h"

typedef struct vk_shuffles {
    vk_map by_id;
    vk_catalogs catalogs;
} vk_shuffles;

/* Outputs are kept only of a shuffle that is expected and has not been dropped since. */
void vk_shuffles_expect(vk_executor *self, uint32_t shuffle_id);
void vk_shuffles_keep(vk_executor *self, uint32_t shuffle_id, uint32_t map, int64_t writer,
                      int64_t size);
void vk_shuffles_drop(vk_executor *self, uint32_t shuffle_id);

/* The driver's table of who holds each map's output. False if it is malformed. */
bool vk_shuffles_set_table(vk_executor *self, uint32_t shuffle_id, vk_bytes holders,
                           vk_bytes outputs);
void vk_shuffles_gather(vk_open_call *call); /* Answers with all of one reducer's input. */

/* Decommission: one executor offers its outputs, and the driver has others copy them. */
void vk_shuffles_offer_all(vk_executor *self);
void vk_shuffles_copy(vk_executor *self, const vk_block_transfer *copy);
void vk_shuffles_free(vk_executor *self);
