/* Functions by name, and the blobs that name them in a plan. The registry is filled before main
 * and only read afterwards, so any thread may use it. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"
#include "base/memory/vec.h"

#include <vonk/vonk.h>

typedef enum vk_fn_kind {
    VK_FN_MAP,
    VK_FN_FILTER,
    VK_FN_PARTITION,
    VK_FN_REDUCE,
    VK_FN_GROUP,
    VK_FN_PLACE
} vk_fn_kind;

typedef struct vk_registered {
    const char *name;
    vk_fn_kind kind;
    union {
        vonk_any_fn *any;
        vonk_map_fn *map;
        vonk_filter_fn *filter;
        vonk_partition_fn *partition;
        vonk_reduce_fn *reduce;
        vonk_group_fn *group;
        vonk_place_fn *place;
    };
} vk_registered;

typedef VK_VEC(vk_registered) vk_functions;
extern vk_functions vk_registry; /* The user's. */

/* The functions that the API itself is made of, ending in {0}. */
extern const vk_registered vk_builtins[];
#define VK_BUILTIN(name) vonk_fn_named("vonk." name, VONK_EMPTY)

const vk_registered *vk_registry_find(const char *name, vk_fn_kind kind, vk_error *err);

/* One function of a blob. */
typedef struct vk_closure {
    vonk_fn function; /* Its name is NULL if it is absent. */
    vk_fn_kind kind;
    bool keeps_key;
    vonk_bytes zero; /* What a seed starts from. */
} vk_closure;

/* Checks the closure and appends it. An absent function is an error unless `optional`. */
bool vk_closure_put(vk_buf *blob, const vk_closure *closure, bool optional, vk_error *err);
vk_closure vk_closure_read(vk_cursor *blob); /* It borrows the blob. */

/* What "vonk.sample" and "vonk.reservoir" capture. */
typedef struct vk_sampling {
    uint64_t seed;
    double amount; /* The fraction, or how many keys to keep. */
    uint32_t with_replacement;
    uint32_t started;
} vk_sampling;

static inline vk_bytes vk_bytes_from(vonk_bytes bytes)
{
    return (vk_bytes){(const uint8_t *)bytes.data, bytes.size};
}

static inline vonk_bytes vk_bytes_to(vk_bytes bytes)
{
    return vonk_slice(bytes.data, bytes.size);
}

/* False if the bytes are NULL but not empty, or over the limit. */
bool vk_check_bytes(vonk_bytes first, vonk_bytes second, const char *what, vk_error *err);
