/* Cores, memory and custom resources: what a worker has, or what a process needs.
 * A plain value; zeroed is nothing. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

enum { VK_CUSTOM_LIMIT = 8, VK_CUSTOM_NAME_SIZE = 32 };

typedef struct vk_custom_amount {
    char name[VK_CUSTOM_NAME_SIZE];
    int64_t count;
} vk_custom_amount;

typedef struct vk_amounts {
    int64_t cores;
    int64_t memory_mib;
    size_t custom_count;
    vk_custom_amount custom[VK_CUSTOM_LIMIT];
} vk_amounts;

bool vk_amounts_set(vk_amounts *amounts, const char *name, int64_t count, vk_error *err);

bool vk_amounts_cover(const vk_amounts *have, const vk_amounts *need);
/* Adds `times` of `change`, leaving out custom resources that `amounts` does not name. */
void vk_amounts_add(vk_amounts *amounts, const vk_amounts *change, int64_t times);
/* Such as "2 cores, 1 GiB, 1 gpu". */
void vk_amounts_describe(const vk_amounts *amounts, vk_buf *out);

void vk_amounts_encode(const vk_amounts *amounts, vk_buf *out);
void vk_amounts_decode(vk_amounts *amounts, vk_cursor *in);
