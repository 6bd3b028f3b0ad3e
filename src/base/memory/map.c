#include "base/memory/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t vk_hash_bytes(vk_bytes bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

/* The slot that holds `key`, or the empty one where it belongs. */
static vk_map_slot *probe(const vk_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = vk_mix(key) & mask;
    while (map->slots[at].value && map->slots[at].key != key) at = (at + 1) & mask;
    return &map->slots[at];
}

static void rehash(vk_map *map, size_t capacity)
{
    vk_map old = *map;
    map->slots = VK_NEW_ARRAY(vk_map_slot, capacity);
    map->capacity = capacity;
    VK_MAP_EACH (slot, &old) *probe(map, slot->key) = *slot;
    free(old.slots);
}

void *vk_map_get(const vk_map *map, uint64_t key)
{
    return map->count ? probe(map, key)->value : NULL;
}

void *vk_map_put(vk_map *map, uint64_t key, void *value)
{
    VK_ASSERT(value);
    if (map->count * 2 >= map->capacity) rehash(map, map->capacity ? map->capacity * 2 : 8);
    vk_map_slot *slot = probe(map, key);
    void *replaced = slot->value;
    map->count += !replaced;
    *slot = (vk_map_slot){key, value};
    return replaced;
}

void *vk_map_remove(vk_map *map, uint64_t key)
{
    if (!map->count) return NULL;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->slots);
    void *removed = map->slots[hole].value;
    if (!removed) return NULL;

    /* Shifting later entries back leaves no tombstones. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        size_t home = vk_mix(map->slots[at].key) & mask;
        if (((at - home) & mask) < ((at - hole) & mask)) continue;
        map->slots[hole] = map->slots[at];
        hole = at;
    }
    map->slots[hole].value = NULL;
    map->count--;
    if (map->capacity > 64 && map->count * 16 < map->capacity) rehash(map, map->capacity / 4);
    return removed;
}

void vk_map_free(vk_map *map)
{
    free(map->slots);
    *map = (vk_map){0};
}

static vk_strmap_entry *find(const vk_strmap *map, const char *key, uint64_t hash)
{
    vk_strmap_entry *entry = vk_map_get(&map->by_hash, hash);
    while (entry && strcmp(entry->key, key) != 0) entry = entry->same_hash;
    return entry;
}

void *vk_strmap_get(const vk_strmap *map, const char *key)
{
    vk_strmap_entry *entry = find(map, key, vk_hash_bytes(vk_bytes_of(key)));
    return entry ? entry->value : NULL;
}

void *vk_strmap_put(vk_strmap *map, const char *key, void *value)
{
    VK_ASSERT(value);
    vk_bytes text = vk_bytes_of(key);
    uint64_t hash = vk_hash_bytes(text);
    vk_strmap_entry *entry = find(map, key, hash);
    if (!entry) {
        entry = vk_zalloc(1, sizeof *entry + text.size + 1);
        memcpy(entry->key, key, text.size);
        entry->same_hash = vk_map_put(&map->by_hash, hash, entry);
        entry->previous = map->last;
        *(map->last ? &map->last->next : &map->first) = entry;
        map->last = entry;
        map->count++;
    }
    void *replaced = entry->value;
    entry->value = value;
    return replaced;
}

void *vk_strmap_remove(vk_strmap *map, const char *key)
{
    uint64_t hash = vk_hash_bytes(vk_bytes_of(key));
    vk_strmap_entry *entry = find(map, key, hash);
    if (!entry) return NULL;

    vk_strmap_entry *chain = vk_map_remove(&map->by_hash, hash);
    vk_strmap_entry **link = &chain;
    while (*link != entry) link = &(*link)->same_hash;
    *link = entry->same_hash;
    if (chain) vk_map_put(&map->by_hash, hash, chain);

    *(entry->previous ? &entry->previous->next : &map->first) = entry->next;
    *(entry->next ? &entry->next->previous : &map->last) = entry->previous;
    map->count--;
    void *value = entry->value;
    free(entry);
    return value;
}

void vk_strmap_free(vk_strmap *map)
{
    for (vk_strmap_entry *entry = map->first, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    vk_map_free(&map->by_hash);
    *map = (vk_strmap){0};
}
