/* Writing blocks in their smaller formats: a large part that several records have is stored once
 * for each block, and a block may be compressed. Readers get the records back as they were. */
#pragma once

#include "base/memory/map.h"
#include "data/block.h"

/* The least that a part of a value must take to be stored once. */
enum { VK_LARGE_PART = 1024 };

typedef VK_VEC(vk_bytes) vk_parts;

/* Appends, in order, the large parts of some encoded values that other records may have too. */
typedef void vk_part_finder(vk_bytes values, vk_parts *out);

/* Tells most large parts apart, at a cost that does not grow with them. */
uint64_t vk_part_fingerprint(vk_bytes part);

/* What the blocks of one output share. Set the first two; the rest starts zeroed. */
typedef struct vk_block_writer {
    vk_part_finder *find_parts; /* Optional. */
    bool compress;

    vk_map known;    /* The parts that have been seen, and where each open block has them. */
    uint64_t serial; /* The last that a block took. */
    uint32_t misses; /* Large records in a row that had nothing that was seen before. */
    uint32_t pause, next_pause; /* Blocks to leave alone, since one did not compress well. */
    vk_parts parts;
    vk_buf packed;
} vk_block_writer;

/* A block that is being written at the end of `out`. */
typedef struct vk_open_block {
    vk_buf *out;
    size_t start;
    size_t recurring; /* The bytes of its parts that are likely to be repeated. */
    uint64_t serial;  /* 0 until it has a large part. */
    vk_buf repeats;
    size_t last_repeat; /* Where in its records that one was left out. */
} vk_open_block;

static inline vk_open_block vk_block_open(vk_buf *out)
{
    return (vk_open_block){out, vk_block_begin(out)};
}

void vk_block_drop_repeats(vk_block_writer *writer, vk_open_block *block, size_t size);

/* Call after each vk_record_put, with the size of the record's key and value. */
static inline void vk_block_added(vk_block_writer *writer, vk_open_block *block, size_t size)
{
    if (VK_UNLIKELY(size >= VK_LARGE_PART)) vk_block_drop_repeats(writer, block, size);
}

static inline bool vk_block_is_full(const vk_open_block *block)
{
    return block->out->size - block->start >= VK_BLOCK_TARGET + block->recurring;
}

/* Every open block must be closed. One that got no records is taken back. */
void vk_block_close(vk_block_writer *writer, vk_open_block *block);
void vk_block_writer_free(vk_block_writer *writer);
