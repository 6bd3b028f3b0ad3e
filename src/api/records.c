/* Lists of records in the driver: those that a program builds, and those that actions bring. */
#include "api/handles.h"

#include "data/block.h"

vonk_records *vonk_records_create(void)
{
    return VK_NEW(vonk_records);
}

static vonk_bytes keep(vonk_records *records, vonk_bytes bytes)
{
    return vonk_slice(vk_arena_text(&records->bytes, bytes.size ? bytes.data : "", bytes.size),
                      bytes.size);
}

void vonk_records_add(vonk_records *records, vonk_bytes key, vonk_bytes value)
{
    vk_error err;
    if (!records || records->error) return;
    if (vk_check_bytes(key, value, "it", &err)) {
        VK_PUSH(&records->records, (vonk_record){keep(records, key), keep(records, value)});
    } else {
        vk_error_wrap(&err, "record %zu", records->records.count);
        records->error = vk_error_export(__func__, &err);
    }
}

bool vk_records_append(vonk_records *records, vk_bytes blocks, vk_error *err)
{
    vk_block_reader reader = {vk_cursor_over(blocks)};
    vk_record record;
    int more;
    while ((more = vk_block_reader_next(&reader, &record, err)) > 0)
        VK_PUSH(&records->records, (vonk_record){vk_bytes_to(vk_value_bytes(record.key)),
                                                 vk_bytes_to(vk_value_bytes(record.value))});
    return more == 0;
}

size_t vonk_records_count(const vonk_records *records)
{
    return records ? records->records.count : 0;
}

vonk_record vonk_records_at(const vonk_records *records, size_t index)
{
    return index < vonk_records_count(records) ? records->records.items[index] : (vonk_record){0};
}

void vonk_records_free(vonk_records *records)
{
    if (!records) return;
    vk_arena_free(&records->bytes);
    VK_VEC_FREE(&records->records);
    vonk_error_free(records->error);
    free(records);
}
