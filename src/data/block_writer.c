#include "data/block_writer.h"

#include <lz4.h>

enum {
    FINGERPRINT_SAMPLE = 64,
    MOST_KNOWN = 16 << 10,
    MOST_RECURRING_BYTES = 64 << 20,
    /* After this many misses, only a sample of the large records is searched. */
    PATIENCE = 256,
    SAMPLING = 17,
    SMALLEST_COMPRESSED = 512,
    LONGEST_PAUSE = 64,
};

uint64_t vk_part_fingerprint(vk_bytes part)
{
    uint64_t print = part.size;
    for (size_t i = 0; i < 3; i++) {
        const uint8_t *sample = part.data + i * (part.size - FINGERPRINT_SAMPLE) / 2;
        print = vk_mix(print + vk_hash_bytes((vk_bytes){sample, FINGERPRINT_SAMPLE}));
    }
    return print;
}

/* `part` belongs at `offset` in the block's records. True if it is left out as a repeat. */
static bool note_part(vk_block_writer *writer, vk_open_block *block, vk_bytes part, size_t offset)
{
    const uint8_t *records = block->out->data + block->start + VK_BLOCK_HEADER;
    uint64_t print = vk_part_fingerprint(part), in_block = print + vk_mix(block->serial);
    /* A part comes after its record's sizes, so its offset is never 0. */
    size_t first = (uintptr_t)vk_map_get(&writer->known, in_block);
    if (first && first + part.size <= offset && !memcmp(records + first, part.data, part.size)) {
        vk_buf_put_varint(&block->repeats, offset - block->last_repeat);
        vk_buf_put_varint(&block->repeats, first);
        vk_buf_put_varint(&block->repeats, part.size);
        block->last_repeat = offset;
        writer->misses = 0;
        return true;
    }
    if (writer->known.count >= MOST_KNOWN) vk_map_free(&writer->known);
    vk_map_put(&writer->known, in_block, (void *)offset);
    /* An earlier block had it. It must not fill this one before its repeats have come. */
    if (vk_map_put(&writer->known, print, writer) && !first) {
        if (block->recurring + part.size <= MOST_RECURRING_BYTES) block->recurring += part.size;
        writer->misses = 0;
    }
    return false;
}

void vk_block_drop_repeats(vk_block_writer *writer, vk_open_block *block, size_t size)
{
    if (!writer->find_parts || (++writer->misses > PATIENCE && writer->misses % SAMPLING)) return;
    vk_buf *out = block->out;
    const uint8_t *records = out->data + block->start + VK_BLOCK_HEADER;
    const uint8_t *end = out->data + out->size, *from = end - size;
    uint8_t *to = out->data + out->size - size;
    if (!block->serial) block->serial = ++writer->serial;

    writer->parts.count = 0;
    writer->find_parts((vk_bytes){from, size}, &writer->parts);
    VK_EACH (part, &writer->parts) {
        size_t before = (size_t)(part->data - from);
        if (to != from) memmove(to, from, before);
        to += before;
        from = part->data + part->size;
        if (note_part(writer, block, *part, (size_t)(to - records))) continue;
        if (to != part->data) memmove(to, part->data, part->size);
        to += part->size;
    }
    if (to == from) return;
    memmove(to, from, (size_t)(end - from));
    out->size -= (size_t)(from - to);
}

/* It pays if it halves the block. Less saves too little writing and reading to cover its cost. */
static bool compress(vk_block_writer *writer, const vk_open_block *block, vk_block_format format)
{
    vk_buf *out = block->out;
    size_t start = block->start + VK_BLOCK_HEADER, size = out->size - start;
    if (!writer->compress || size < SMALLEST_COMPRESSED || size > LZ4_MAX_INPUT_SIZE) return false;
    if (writer->pause) {
        writer->pause--;
        return false;
    }
    char *packed = (char *)vk_buf_reserve(&writer->packed, size / 2);
    int packed_size =
        LZ4_compress_default((const char *)out->data + start, packed, (int)size, (int)(size / 2));
    if (packed_size <= 0) {
        writer->pause = writer->next_pause = VK_MIN(4 * writer->next_pause + 4, LONGEST_PAUSE + 0U);
        return false;
    }
    writer->next_pause = 0;
    out->size = start;
    vk_buf_put_u8(out, (uint8_t)format);
    vk_buf_put_varint(out, size);
    vk_buf_put(out, packed, (size_t)packed_size);
    return true;
}

void vk_block_close(vk_block_writer *writer, vk_open_block *block)
{
    vk_block_format format = VK_BLOCK_PLAIN;
    if (block->repeats.size) {
        format = VK_BLOCK_WITH_REPEATS;
        vk_buf_put(block->out, block->repeats.data, block->repeats.size);
        vk_buf_put_u32(block->out, (uint32_t)block->repeats.size);
        vk_buf_free(&block->repeats);
    }
    if (compress(writer, block, format)) format = VK_BLOCK_COMPRESSED;
    vk_block_seal_as(block->out, block->start, format);
}

void vk_block_writer_free(vk_block_writer *writer)
{
    vk_map_free(&writer->known);
    VK_VEC_FREE(&writer->parts);
    vk_buf_free(&writer->packed);
}
