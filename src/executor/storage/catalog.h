/* Catalogs: the indexes of a shuffle's map outputs in one folder, turned round so that a reducer's
 * share is found at once, however many maps there are. One thread at a time.
 *
 * Where many maps each leave a few bytes for each reducer, opening a file for every pair would cost
 * far more than the records do. A catalog then also holds those bytes, for a window of
 * neighbouring reducers at a time. */
#pragma once

#include "base/memory/list.h"
#include "base/memory/map.h"
#include "data/block.h"

/* Keeps the catalogs used last. Zeroed is empty. */
typedef struct vk_catalogs {
    vk_map by_key;
    vk_list by_use;
    size_t bytes;
} vk_catalogs;

typedef struct vk_share {
    uint32_t map;
    int64_t writer;
    vk_extent extent;
    const uint8_t *data; /* Its bytes if they are held, until the next call here; or NULL. */
} vk_share;

typedef VK_VEC(vk_share) vk_shares;

typedef struct vk_output_set {
    const char *folder;
    uint32_t shuffle_id;
    vk_bytes maps; /* Of vk_output_id. */
} vk_output_set;

/* Appends the reducer's extents in the order of the maps. After a failure `*bad_map` is the map
 * whose output could not be read. */
bool vk_catalogs_find(vk_catalogs *catalogs, const vk_output_set *outputs, uint32_t reducer,
                      vk_shares *out, uint32_t *bad_map, vk_error *err);
void vk_catalogs_forget(vk_catalogs *catalogs, uint32_t shuffle_id);
void vk_catalogs_free(vk_catalogs *catalogs);
