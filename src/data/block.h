/* Blocks: the one container of stored records, for shuffles, caches, spills, checkpoints,
 * parallelized data and results. A block is a 16-byte header (magic, format, size, XXH3 of the
 * rest) and whole records. Blocks laid end to end are read as one sequence. */
#pragma once

#include "base/io/stream.h"
#include "base/memory/vec.h"
#include "data/record.h"

enum { VK_BLOCK_HEADER = 16, VK_BLOCK_TARGET = 128 << 10 };

/* What follows the header. Checkpoints store these: only ever add. */
typedef enum vk_block_format {
    VK_BLOCK_PLAIN = 1, /* The records. */
    /* The records with their repeated parts left out, the repeats, and the repeats' size in four
     * bytes. A repeat is three varints: the bytes kept since the one before, and the offset and
     * size of the part among the bytes kept. */
    VK_BLOCK_WITH_REPEATS,
    VK_BLOCK_COMPRESSED, /* One of the formats above in a byte, its varint size, and it in LZ4. */
} vk_block_format;

/* Whole blocks within a file. */
typedef struct vk_extent {
    int64_t offset;
    int64_t size;
} vk_extent;

/* Starts a block at the end of `out`; after its records, seal it with what this returned.
 * A block that got no records is taken back. */
size_t vk_block_begin(vk_buf *out);
void vk_block_seal_as(vk_buf *out, size_t start, vk_block_format format);

static inline void vk_block_seal(vk_buf *out, size_t start)
{
    vk_block_seal_as(out, start, VK_BLOCK_PLAIN);
}

/* For writers of many blocks into one buffer: seals the block at `start` if it is full, and
 * returns where the open one starts. */
static inline size_t vk_block_roll(vk_buf *out, size_t start)
{
    if (VK_LIKELY(out->size - start < VK_BLOCK_TARGET)) return start;
    vk_block_seal(out, start);
    return vk_block_begin(out);
}

/* The header that belongs in front of `content`. */
void vk_block_header(vk_bytes content, vk_block_format format, uint8_t header[VK_BLOCK_HEADER]);

/* A source of the given extents of a file, in order. It borrows all of its arguments. */
vk_source *vk_extent_source(int fd, const char *name, const vk_extent *extents, size_t count);

/* How far a block with repeats has been read. */
typedef struct vk_repeat_reader {
    vk_bytes kept;
    vk_cursor unread, repeats;
    size_t gap;    /* The bytes of `unread` before `next`. */
    vk_bytes next; /* Empty after the last repeat. */
    vk_buf record;
} vk_repeat_reader;

/* Reads the records of blocks that are in memory (`blocks`), or else come from `source`.
 * Set one of the two; the reader owns neither. */
typedef struct vk_block_reader {
    vk_cursor blocks;
    vk_source *source;
    vk_cursor records;
    vk_buf storage, decompressed;
    vk_repeat_reader repeats;
} vk_block_reader;

/* Points `records` at more of them, from a block that it has verified. Returns 1, 0 at the end,
 * or -1. */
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
