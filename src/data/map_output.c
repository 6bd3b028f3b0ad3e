/* After the blocks comes one more whose content is the index, a varint count and then reducer,
 * offset and size for each extent, and last the 8-byte offset of that block. */
#include "data/map_output.h"

#include "base/io/file.h"
#include "base/memory/map.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE_BATCH = 64 << 10 };

typedef struct placed_extent {
    uint32_t reducer;
    vk_extent extent;
} placed_extent;

typedef struct reducer_block {
    vk_buf bytes; /* Empty while no block is open. */
    vk_open_block open;
    uint32_t reducer;
} reducer_block;

struct vk_map_writer {
    int fd;
    char *draft;
    vk_block_writer blocks;
    reducer_block **by_reducer; /* NULL until it gets a record, since most may get none. */
    VK_VEC(reducer_block *) used;
    vk_arena arena;
    int64_t buffered, memory;
    vk_buf batch; /* Small blocks, gathered into one write. */
    int64_t size; /* Of the file, with the batch. */
    VK_VEC(placed_extent) extents;
    uint64_t checksum;
    bool finished;
};

vk_map_writer *vk_map_writer_open(const char *draft, uint32_t reducers, int64_t memory,
                                  vk_block_writer blocks, vk_error *err)
{
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0) {
        vk_fail_errno(err, "cannot create %s", draft);
        return NULL;
    }
    vk_map_writer *writer = vk_alloc(sizeof *writer);
    *writer = (vk_map_writer){.fd = fd,
                              .draft = vk_strdup(draft),
                              .blocks = blocks,
                              .by_reducer = VK_NEW_ARRAY(reducer_block *, reducers),
                              .memory = memory};
    return writer;
}

static bool write_batch(vk_map_writer *writer, vk_error *err)
{
    vk_bytes bytes = vk_buf_bytes(&writer->batch);
    writer->batch.size = 0;
    return vk_fd_write(writer->fd, bytes, writer->draft, err);
}

static bool write_block(vk_map_writer *writer, reducer_block *block, vk_error *err)
{
    if (block->bytes.size == 0) return true;
    vk_block_close(&writer->blocks, &block->open);
    vk_bytes bytes = vk_buf_bytes(&block->bytes);
    VK_PUSH(&writer->extents, (placed_extent){block->reducer, {writer->size, (int64_t)bytes.size}});
    writer->size += (int64_t)bytes.size;
    block->bytes.size = 0;

    if (bytes.size >= WRITE_BATCH)
        return write_batch(writer, err) && vk_fd_write(writer->fd, bytes, writer->draft, err);
    vk_buf_put(&writer->batch, bytes.data, bytes.size);
    return writer->batch.size < WRITE_BATCH || write_batch(writer, err);
}

static int by_reducer(const void *left, const void *right)
{
    reducer_block *const *a = left, *const *b = right;
    return (*a)->reducer < (*b)->reducer ? -1 : 1;
}

static bool write_all_blocks(vk_map_writer *writer, vk_error *err)
{
    VK_SORT(&writer->used, by_reducer);
    VK_EACH (block, &writer->used) {
        if (!write_block(writer, *block, err)) return false;
        vk_buf_free(&(*block)->bytes);
    }
    writer->buffered = 0;
    return true;
}

static reducer_block *add_reducer(vk_map_writer *writer, uint32_t reducer)
{
    reducer_block *block = vk_arena_alloc(&writer->arena, sizeof *block);
    *block = (reducer_block){.reducer = reducer};
    VK_PUSH(&writer->used, block);
    return writer->by_reducer[reducer] = block;
}

bool vk_map_writer_add(vk_map_writer *writer, uint32_t reducer, const vk_record *encoded,
                       vk_error *err)
{
    reducer_block *block = writer->by_reducer[reducer];
    if (VK_UNLIKELY(!block)) block = add_reducer(writer, reducer);
    vk_buf *bytes = &block->bytes;
    size_t capacity = bytes->capacity;
    if (bytes->size == 0) block->open = vk_block_open(bytes);
    vk_record_put(bytes, encoded);
    /* Only the key and the value: whether a record carries its hash depends on its way here. */
    size_t size = vk_record_content_size(encoded);
    uint64_t hash = vk_hash_bytes((vk_bytes){bytes->data + bytes->size - size, size});
    writer->checksum += hash * (2 * (uint64_t)reducer + 1);
    vk_block_added(&writer->blocks, &block->open, size);

    writer->buffered += (int64_t)(bytes->capacity - capacity);
    if (VK_UNLIKELY(writer->buffered > writer->memory)) return write_all_blocks(writer, err);
    return !vk_block_is_full(&block->open) || write_block(writer, block, err);
}

static int by_reducer_and_offset(const void *left, const void *right)
{
    const placed_extent *a = left, *b = right;
    if (a->reducer != b->reducer) return a->reducer < b->reducer ? -1 : 1;
    return a->extent.offset < b->extent.offset ? -1 : 1;
}

bool vk_map_writer_finish(vk_map_writer *writer, const char *path, vk_map_summary *summary,
                          vk_error *err)
{
    if (!write_all_blocks(writer, err)) return false;
    VK_SORT(&writer->extents, by_reducer_and_offset);

    vk_buf *out = &writer->batch;
    size_t start = vk_block_begin(out);
    vk_buf_put_varint(out, writer->extents.count);
    summary->sizes.count = 0;
    VK_EACH (placed, &writer->extents) {
        vk_buf_put_varint(out, placed->reducer);
        vk_buf_put_varint(out, (uint64_t)placed->extent.offset);
        vk_buf_put_varint(out, (uint64_t)placed->extent.size);
        if (!summary->sizes.count || VK_LAST(&summary->sizes).reducer != placed->reducer)
            VK_PUSH(&summary->sizes, (vk_reducer_bytes){placed->reducer, 0});
        VK_LAST(&summary->sizes).bytes += placed->extent.size;
    }
    vk_block_seal(out, start);
    vk_buf_put_u64(out, (uint64_t)writer->size);
    summary->checksum = writer->checksum;

    if (!write_batch(writer, err)) return false;
    writer->finished = rename(writer->draft, path) == 0;
    return writer->finished || vk_fail_errno(err, "cannot publish %s", path);
}

void vk_map_writer_close(vk_map_writer *writer)
{
    if (!writer) return;
    close(writer->fd);
    if (!writer->finished) unlink(writer->draft);
    VK_EACH (block, &writer->used) {
        vk_buf_free(&(*block)->bytes);
        vk_buf_free(&(*block)->open.repeats);
    }
    VK_VEC_FREE(&writer->used);
    vk_arena_free(&writer->arena);
    free(writer->by_reducer);
    vk_block_writer_free(&writer->blocks);
    vk_buf_free(&writer->batch);
    VK_VEC_FREE(&writer->extents);
    free(writer->draft);
    free(writer);
}

static bool decode_index(vk_cursor *in, uint64_t data_size, vk_map_index *out, vk_error *err)
{
    out->count = (uint32_t)vk_read_count(in);
    out->reducers = VK_NEW_ARRAY(uint32_t, out->count);
    out->extents = VK_NEW_ARRAY(vk_extent, out->count);
    for (uint32_t i = 0; i < out->count; i++) {
        out->reducers[i] = (uint32_t)vk_read_at_most(in, UINT32_MAX);
        uint64_t offset = vk_read_at_most(in, data_size);
        out->extents[i] =
            (vk_extent){(int64_t)offset, (int64_t)vk_read_at_most(in, data_size - offset)};
    }
    return !in->failed || vk_fail(err, VK_CORRUPT, "it is malformed");
}

bool vk_map_index_load(int fd, const char *name, vk_map_index *out, vk_error *err)
{
    *out = (vk_map_index){0};
    struct stat status;
    uint64_t start = 0;
    if (fstat(fd, &status) != 0) return vk_fail_errno(err, "cannot read %s", name);
    int64_t end = status.st_size - (int64_t)sizeof start;
    if (end > 0 && !vk_fd_read_at(fd, &start, sizeof start, end, name, err)) return false;
    if (end <= 0 || start >= (uint64_t)end)
        return vk_fail(err, VK_CORRUPT, "the index of %s is missing", name);

    vk_extent extent = {(int64_t)start, end - (int64_t)start};
    vk_block_reader reader = {.source = vk_extent_source(fd, name, &extent, 1)};
    bool ok = vk_block_reader_refill(&reader, err) > 0;
    /* A damaged offset could point at a block of records, which has a good checksum too. */
    if (ok && (int64_t)reader.records.left + VK_BLOCK_HEADER != extent.size)
        ok = vk_fail(err, VK_CORRUPT, "it is misplaced");
    ok = ok && decode_index(&reader.records, start, out, err);
    reader.source->close(reader.source);
    vk_block_reader_free(&reader);
    if (ok) return true;
    vk_map_index_free(out);
    return vk_error_wrap(err, "the index of %s", name);
}

void vk_map_index_free(vk_map_index *index)
{
    free(index->reducers);
    free(index->extents);
    *index = (vk_map_index){0};
}
