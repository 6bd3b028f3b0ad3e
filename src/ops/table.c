#include "ops/table.h"

#include "data/sort.h"

enum { FIRST_BITS = 6, CACHE_LINE = 64 };

static void place(vk_table *table, vk_entry *entry)
{
    uint64_t spread = vk_table_spread(entry->hash);
    size_t at = spread >> table->shift;
    while (table->slots[at]) at = (at + 1) & table->mask;
    table->slots[at] = vk_table_tag(spread) << VK_TABLE_TAG_SHIFT | (uintptr_t)entry;
}

static void grow(vk_table *table)
{
    table->shift = table->slots ? table->shift - 1 : 64 - FIRST_BITS;
    table->mask = SIZE_MAX >> table->shift;
    free(table->slots);
    table->slots = VK_NEW_ARRAY(uint64_t, table->mask + 1);
    VK_EACH (entry, &table->entries) place(table, *entry);
}

vk_entry *vk_table_insert(vk_table *table, const vk_record *keyed)
{
    if (table->entries.count * 2 >= table->mask) grow(table);
    bool live = vk_value_is_live(keyed->key);
    size_t fixed = sizeof(vk_entry) + table->payload_size;
    vk_entry *entry = vk_arena_alloc(&table->arena, fixed + (live ? 0 : keyed->key.size));
    VK_ASSERT((uintptr_t)entry >> VK_TABLE_TAG_SHIFT == 0);
    *entry = (vk_entry){keyed->hash, keyed->key};
    memset(vk_entry_payload(entry), 0, table->payload_size);
    if (live) {
        table->task->lang->retain(entry->key);
        table->has_live_keys = true;
    } else {
        entry->key.data = (uint8_t *)entry + fixed;
        vk_copy((uint8_t *)entry + fixed, keyed->key.data, keyed->key.size);
    }
    VK_PUSH(&table->entries, entry);
    place(table, entry);
    return entry;
}

void vk_table_sort(vk_table *table)
{
    size_t count = table->entries.count;
    vk_entry **entries = table->entries.items;
    vk_sort_item *items = vk_resize(NULL, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = (vk_sort_item){entries[i]->hash, (uintptr_t)entries[i]};
    vk_sort_by_rank(items, count);
    for (size_t i = 0; i < count; i++) entries[i] = (vk_entry *)(uintptr_t)items[i].handle;
    free(items);
}

void vk_table_clear(vk_table *table)
{
    for (size_t i = 0; table->has_live_keys && i < table->entries.count; i++) {
        vk_value key = table->entries.items[i]->key;
        if (vk_value_is_live(key)) table->task->lang->release(key);
    }
    free(table->slots);
    VK_VEC_FREE(&table->entries);
    vk_arena_free(&table->arena);
    *table = (vk_table){table->task, table->payload_size, table->quick_hashes};
}

/* A record that cannot be copied ends its batch, since the next pull would overwrite it. */
static inline bool copy_into(const vk_lang *lang, vk_record *record, uint8_t **room)
{
    if (record->key.size > VK_BATCH_RECORD_BYTES) return false;
    size_t spare = VK_BATCH_RECORD_BYTES - record->key.size;
    if (vk_value_is_live(record->value)) {
        if (!lang->detach(&record->value, room, spare)) return false;
    } else {
        if (record->value.size > spare) return false;
        const uint8_t *value = record->value.data;
        record->value.data = *room;
        *room = vk_copy(*room, value, record->value.size);
    }
    const uint8_t *key = record->key.data;
    record->key.data = *room;
    *room = vk_copy(*room, key, record->key.size);
    return true;
}

static inline const uint64_t *first_slot(const vk_table *table, const vk_record *record)
{
    return &table->slots[vk_table_spread(record->hash) >> table->shift];
}

static bool rehash(vk_task *task, vk_value key, vk_slot *slot, uint64_t *hash)
{
    vk_record pair = {key, task->lang->nothing, .paired = true};
    bool ok = vk_keyed(task, &pair, slot);
    *hash = pair.hash;
    return ok;
}

/* Any other key may equal one of those with a quick hash, so from the first one on the language's
 * hash is used. */
static bool admit_any_key(vk_table *table, vk_record *waiting, const vk_record *end)
{
    vk_slot slot = {0};
    bool ok = true;
    table->quick_hashes = false;
    if (table->slots) memset(table->slots, 0, (table->mask + 1) * sizeof *table->slots);
    VK_EACH (entry, &table->entries) {
        ok = ok && rehash(table->task, (*entry)->key, &slot, &(*entry)->hash);
        place(table, *entry);
    }
    for (; ok && waiting < end; waiting++)
        ok = rehash(table->task, waiting->key, &slot, &waiting->hash);
    vk_slot_free(table->task, &slot);
    return ok;
}

static inline bool hash_for(vk_table *table, vk_batch *batch, vk_record *record)
{
    vk_task *task = table->task;
    if (table->quick_hashes) {
        int quick = record->hashed ? 0 : task->lang->keyed_quickly(task, record, &batch->slot);
        if (quick) return quick > 0;
        if (!admit_any_key(table, batch->records, record)) return false;
    }
    return vk_keyed(task, record, &batch->slot);
}

int vk_batch_pull(vk_batch *batch, vk_stream *pairs, vk_table *table, uint64_t most)
{
    vk_task *task = table->task;
    vk_record *record = batch->records;
    const vk_record *limit = record + VK_MIN(most, (uint64_t)VK_BATCH_RECORDS);
    uint8_t *room = batch->bytes;
    int more;
    while ((more = pairs->next(pairs, record)) > 0) {
        if (!hash_for(table, batch, record)) return -1;
        if (batch->encode_values && !vk_encode(task, &record->value, &batch->value)) return -1;
        if (table->slots) __builtin_prefetch(first_slot(table, record));
        if (!copy_into(task->lang, record++, &room) || record == limit) break;
    }
    batch->end = record;
    /* An entry is followed by its key and, as a rule, by a total of about a value's size. */
    size_t copied = (size_t)(room - batch->bytes) / VK_MAX((size_t)(record - batch->records), 1);
    size_t reach = sizeof(vk_entry) + table->payload_size + copied;
    for (record = batch->records; table->slots && record < batch->end; record++) {
        const uint8_t *entry = (const uint8_t *)vk_table_entry_in(*first_slot(table, record));
        if (!entry) continue;
        __builtin_prefetch(entry);
        __builtin_prefetch(entry + reach);
        if (reach > CACHE_LINE) __builtin_prefetch(entry + CACHE_LINE);
    }
    return more;
}

void vk_batch_free(vk_task *task, vk_batch *batch)
{
    vk_slot_free(task, &batch->slot);
    vk_buf_free(&batch->value);
}
