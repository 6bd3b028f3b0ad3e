/* The hash table of the operators that bring equal keys together. It keeps the first spelling of
 * each key, and the order in which keys came. */
#pragma once

#include "ops/operators.h"

/* The operator's payload lies right after this, and an encoded key after that: a lookup that hits
 * touches one slot and one entry. */
typedef struct vk_entry {
    uint64_t hash;
    vk_value key;
} vk_entry;

/* Set the first three; the rest starts zeroed. */
typedef struct vk_table {
    vk_task *task;
    size_t payload_size; /* A multiple of 8. */
    bool quick_hashes;   /* Its hashes are those of `keyed_quickly`, until another key comes. */

    uint64_t *slots; /* Each has an entry's address, below some bits of its hash; or 0. */
    unsigned shift;  /* A hash's slot is its top 64 - shift bits. */
    size_t mask;
    VK_VEC(vk_entry *) entries;
    vk_arena arena;
    bool has_live_keys;
} vk_table;

enum { VK_TABLE_TAG_SHIFT = 48 };

static inline void *vk_entry_payload(vk_entry *entry)
{
    return entry + 1;
}

/* Languages' hashes are often plain integers, and a reducer's all agree modulo the partitions. */
static inline uint64_t vk_table_spread(uint64_t hash)
{
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
}

static inline uint64_t vk_table_tag(uint64_t spread)
{
    return spread >> 16 & 0xffff;
}

static inline vk_entry *vk_table_entry_in(uint64_t slot)
{
    return (vk_entry *)(uintptr_t)(slot & (((uint64_t)1 << VK_TABLE_TAG_SHIFT) - 1));
}

/* Returns 1, 0 or -1. */
VK_HOT_INLINE int vk_keys_equal(vk_task *task, vk_value a, vk_value b)
{
    if (a.size == b.size && !vk_value_is_live(a) && vk_same(a.data, b.data, a.size)) return 1;
    return task->lang->equal ? task->lang->equal(task, a, b) : 0;
}

vk_entry *vk_table_insert(vk_table *table, const vk_record *keyed);

/* The entry of a hashed record's key. If `*added`, its payload is zeroed. NULL on failure. */
static inline vk_entry *vk_table_find(vk_table *table, const vk_record *keyed, bool *added)
{
    uint64_t spread = vk_table_spread(keyed->hash), tag = vk_table_tag(spread);
    *added = false;
    for (size_t at = spread >> table->shift; table->slots && table->slots[at];
         at = (at + 1) & table->mask) {
        if (table->slots[at] >> VK_TABLE_TAG_SHIFT != tag) continue;
        vk_entry *entry = vk_table_entry_in(table->slots[at]);
        int equal =
            entry->hash == keyed->hash ? vk_keys_equal(table->task, entry->key, keyed->key) : 0;
        if (equal) return equal > 0 ? entry : NULL;
    }
    *added = true;
    return vk_table_insert(table, keyed);
}

enum { VK_BATCH_RECORDS = 32, VK_BATCH_RECORD_BYTES = 256 };

/* Hashed pairs on their way into a table. A large table's lookups wait on memory, and taking a few
 * records at a time lets those waits overlap. Zeroed is ready. */
typedef struct vk_batch {
    bool encode_values;
    vk_record *end;
    vk_record records[VK_BATCH_RECORDS];
    uint8_t bytes[VK_BATCH_RECORDS * VK_BATCH_RECORD_BYTES];
    vk_slot slot;
    vk_buf value;
} vk_batch;

/* Replaces the batch's records with at most `most`, which are borrowed until the next call.
 * Returns 1, 0 if the stream has ended (the batch may still hold its last records), or -1. */
int vk_batch_pull(vk_batch *batch, vk_stream *pairs, vk_table *table, uint64_t most);
void vk_batch_free(vk_task *task, vk_batch *batch);

static inline size_t vk_batch_size(const vk_batch *batch)
{
    return (size_t)(batch->end - batch->records);
}

/* With room for the copy that growing or spilling makes. */
static inline size_t vk_table_bytes(const vk_table *table)
{
    return table->arena.held + table->mask * sizeof *table->slots + table->entries.count * 40;
}

/* Puts `entries` in the order of their hashes, for a spill. */
void vk_table_sort(vk_table *table);
/* Leaves it empty and ready for use. The payloads are the operator's to release first. */
void vk_table_clear(vk_table *table);
