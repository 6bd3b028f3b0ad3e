/* Hash maps from integers or strings to non-NULL pointers, which they do not own.
 * Zeroed is empty. The order of iteration depends only on the operations made. */
#pragma once

#include "base/memory/buf.h"

typedef struct vk_map_slot {
    uint64_t key;
    void *value;
} vk_map_slot;

typedef struct vk_map {
    vk_map_slot *slots;
    size_t capacity;
    size_t count;
} vk_map;

void *vk_map_get(const vk_map *map, uint64_t key);
void *vk_map_put(vk_map *map, uint64_t key, void *value); /* Returns the value replaced. */
void *vk_map_remove(vk_map *map, uint64_t key);           /* Returns the value removed. */
void vk_map_free(vk_map *map);

/* One key from two 32-bit ids. */
static inline uint64_t vk_map_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* `slot->key` and `slot->value` of each entry. The map must not change meanwhile. */
#define VK_MAP_EACH(slot, map)                                                                    \
    for (vk_map_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->capacity; slot++) \
        if (slot->value)

/* Copies its keys, and iterates in insertion order. */
typedef struct vk_strmap_entry {
    struct vk_strmap_entry *previous, *next, *same_hash;
    void *value;
    char key[];
} vk_strmap_entry;

typedef struct vk_strmap {
    vk_map by_hash;
    vk_strmap_entry *first, *last;
    size_t count;
} vk_strmap;

void *vk_strmap_get(const vk_strmap *map, const char *key);
void *vk_strmap_put(vk_strmap *map, const char *key, void *value);
void *vk_strmap_remove(vk_strmap *map, const char *key);
void vk_strmap_free(vk_strmap *map);

#define VK_STRMAP_EACH(entry, map) \
    for (vk_strmap_entry *entry = (map)->first; entry; entry = entry->next)

/* Spreads the bits of a number; a bijection. */
static inline uint64_t vk_mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

/* XXH3: the same on every machine, so it may be stored. */
uint64_t vk_hash_bytes(vk_bytes bytes);
