/* Blocks: the one container of stored records, for shuffles, caches, spills, checkpoints,
 * parallelized data and results. A block is a 16-byte header (magic, format version, size, XXH3 of
 * the rest) and whole records. Blocks laid end to end are read as one sequence. */
#pragma once

#include "base/io/stream.h"
#include "base/memory/vec.h"
#include "data/record.h"

enum { VK_BLOCK_HEADER = 16, VK_BLOCK_TARGET = 128 << 10 };

/* Whole blocks within a file. */
typedef struct vk_extent {
    int64_t offset;
    int64_t size;
} vk_extent;

/* Starts a block at the end of `out`; after its records, seal it with what this returned.
 * A block that got no records is taken back. */
size_t vk_block_begin(vk_buf *out);
void vk_block_seal(vk_buf *out, size_t start);

/* For writers of many blocks into one buffer: seals the block at `start` if it is full, and
 * returns where the open one starts. */
static inline size_t vk_block_roll(vk_buf *out, size_t start)
{
    if (VK_LIKELY(out->size - start < VK_BLOCK_TARGET)) return start;
    vk_block_seal(out, start);
    return vk_block_begin(out);
}

/* The header that belongs in front of `records`. */
void vk_block_header(vk_bytes records, uint8_t header[VK_BLOCK_HEADER]);

/* A source of the given extents of a file, in order. It borrows all of its arguments. */
vk_source *vk_extent_source(int fd, const char *name, const vk_extent *extents, size_t count);

/* Reads the records of blocks that are in memory (`blocks`), or else come from `source`.
 * Set one of the two; the reader owns neither. */
typedef struct vk_block_reader {
    vk_cursor blocks;
    vk_source *source;
    vk_cursor records;
    vk_buf storage;
} vk_block_reader;

/* Verifies the next block and points `records` at its contents. Returns 1, 0 at the end, or -1. */
int vk_block_reader_refill(vk_block_reader *reader, vk_error *err);
void vk_block_reader_free(vk_block_reader *reader);

/* Returns 1, 0 at the end, or -1. The record is borrowed until the next call. */
static inline int vk_block_reader_next(vk_block_reader *reader, vk_record *out, vk_error *err)
{
    if (VK_UNLIKELY(reader->records.left == 0)) {
        int more = vk_block_reader_refill(reader, err);
        if (more <= 0) return more;
    }
    if (VK_LIKELY(vk_record_read(&reader->records, out))) return 1;
    vk_fail(err, VK_CORRUPT, "a block holds a malformed record");
    return -1;
}
