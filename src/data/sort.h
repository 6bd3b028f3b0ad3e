/* Stable sorts of small handles to records. Any thread. */
#pragma once

#include "base/memory/buf.h"

typedef struct vk_sort_item {
    uint64_t rank;
    uint64_t handle;
} vk_sort_item;

/* By `rank`. */
void vk_sort_by_rank(vk_sort_item *items, size_t count);

/* In memcmp order of the keys. Each handle is the offset in `keys` of one that vk_buf_put_bytes
 * wrote. The ranks are overwritten. */
void vk_sort_by_bytes(vk_sort_item *items, size_t count, const uint8_t *keys);

/* Returns 1 if `a` comes strictly before `b`, 0 if not, or -1 to give up. */
typedef int vk_sort_precedes(void *user, const vk_sort_item *a, const vk_sort_item *b);

/* False if the comparison gave up, which leaves the items unusable. */
bool vk_sort_by_comparison(vk_sort_item *items, size_t count, vk_sort_precedes *precedes,
                           void *user);
