/* A map task's output: one file of checksummed blocks, each for one reducer, then an index.
 * Blocks are written as they fill, so a reducer's share is a list of extents. Any run of whole
 * extents, copied anywhere, can be read as records. */
#pragma once

#include "data/block_writer.h"

typedef struct vk_map_index {
    uint32_t count;     /* Of extents, ordered by reducer and then by position. */
    uint32_t *reducers; /* Each extent's. */
    vk_extent *extents;
} vk_map_index;

/* Reads and verifies the index; `name` is for the error message. */
bool vk_map_index_load(int fd, const char *name, vk_map_index *out, vk_error *err);
void vk_map_index_free(vk_map_index *index);

typedef struct vk_reducer_bytes {
    uint32_t reducer;
    int64_t bytes;
} vk_reducer_bytes;

typedef struct vk_map_summary {
    VK_VEC(vk_reducer_bytes) sizes; /* Only the reducers that got something, in order. */
    /* Of which records went to which reducer, whatever their order (FAIL-15). */
    uint64_t checksum;
} vk_map_summary;

typedef struct vk_map_writer vk_map_writer;

/* Writes at `draft`, and moves the file to `path` when it finishes. It buffers `memory` bytes, and
 * takes `blocks`. */
vk_map_writer *vk_map_writer_open(const char *draft, uint32_t reducers, int64_t memory,
                                  vk_block_writer blocks, vk_error *err);
bool vk_map_writer_add(vk_map_writer *writer, uint32_t reducer, const vk_record *encoded,
                       vk_error *err);
bool vk_map_writer_finish(vk_map_writer *writer, const char *path, vk_map_summary *summary,
                          vk_error *err);
void vk_map_writer_close(vk_map_writer *writer); /* Removes an unfinished file. */
