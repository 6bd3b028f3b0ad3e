/* Blocks: the one container of stored records, for shuffles, caches, spills, checkpoints,
 * parallelized data and results. A block is a 16-byte header (magic, format version, size, XXH3 of
 * the rest) and whole records. Blocks laid end to end are read as one sequence. */
#pragma once

#include "base/stream.h"
#include "base/vec.h"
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

/* Verifies the block at the cursor, passes it and gives its records. */
bool vk_block_read(vk_cursor *blocks, vk_cursor *records, vk_error *err);
/* The same from a stream, through `storage`. Returns 1, 0 at the end, or -1. */
int vk_block_pull(vk_source *source, vk_buf *storage, vk_cursor *records, vk_error *err);

/* Reads the records of blocks that are in memory (`blocks`), or else come from `source`.
 * Set one of the two; the reader owns neither. */
typedef struct vk_block_reader {
    vk_cursor blocks;
    vk_source *source;
    vk_cursor records;
    vk_buf storage;
} vk_block_reader;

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
