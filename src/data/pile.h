/* Piles: sequences of items, records or values, that may outgrow memory and can be read any
 * number of times. One thread at a time. */
#pragma once

#include "data/block.h"

/* A scratch file that several piles share. It has no name, and ends with its last reference. */
typedef struct vk_spool vk_spool;

void vk_spool_release(vk_spool *spool);

/* Zeroed is empty. Append whole items to `tail`, and count them. */
typedef struct vk_pile {
    uint64_t count;
    vk_spool *spool;
    VK_VEC(vk_extent) extents; /* The items before the tail. */
    vk_buf tail;
} vk_pile;

/* Moves `items` to the end of what the pile has on disk. `*spool` is made in `folder` if NULL. */
bool vk_pile_store(vk_pile *pile, vk_bytes items, vk_spool **spool, const char *folder,
                   vk_error *err);
/* The same for its own tail. */
bool vk_pile_flush(vk_pile *pile, vk_spool **spool, const char *folder, vk_error *err);
vk_pile vk_pile_copy(const vk_pile *pile); /* Shares what is on disk. */
void vk_pile_clear(vk_pile *pile);         /* Keeps the tail's memory. */
void vk_pile_free(vk_pile *pile);

/* Borrows the pile, which must not change meanwhile. */
typedef struct vk_pile_reader {
    vk_block_reader blocks;
    vk_bytes tail; /* Still to come. */
} vk_pile_reader;

void vk_pile_reader_start(vk_pile_reader *reader, const vk_pile *pile);
void vk_pile_reader_free(vk_pile_reader *reader);
int vk_pile_reader_refill(vk_pile_reader *reader, vk_error *err);

/* These return 1, 0 at the end, or -1. The item is borrowed until the next call. */
static inline int vk_pile_next_record(vk_pile_reader *reader, vk_record *out, vk_error *err)
{
    int more = reader->blocks.records.left ? 1 : vk_pile_reader_refill(reader, err);
    return more > 0 ? vk_block_reader_next(&reader->blocks, out, err) : more;
}

/* A value is stored as vk_buf_put_bytes writes it. */
static inline int vk_pile_next_value(vk_pile_reader *reader, vk_value *out, vk_error *err)
{
    int more = reader->blocks.records.left ? 1 : vk_pile_reader_refill(reader, err);
    if (more > 0) *out = vk_value_of(vk_read_bytes(&reader->blocks.records));
    return more;
}
