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

struct vk_map_writer {
    int fd;
    char *draft;
    uint32_t reducers;
    vk_buf *blocks; /* The open block of each reducer. */
    int64_t buffered, memory;
    vk_buf batch; /* Small blocks, gathered into one write. */
    int64_t size; /* Of the file, with the batch. */
    VK_VEC(placed_extent) extents;
    uint64_t checksum;
    bool finished;
};

vk_map_writer *vk_map_writer_open(const char *draft, uint32_t reducers, int64_t memory,
                                  vk_error *err)
{
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0) {
        vk_fail_errno(err, "cannot create %s", draft);
        return NULL;
    }
    vk_map_writer *writer = vk_alloc(sizeof *writer);
    *writer = (vk_map_writer){.fd = fd,
                              .draft = vk_strdup(draft),
                              .reducers = reducers,
                              .blocks = VK_NEW_ARRAY(vk_buf, reducers),
                              .memory = memory};
    return writer;
}

static bool write_batch(vk_map_writer *writer, vk_error *err)
{
    vk_bytes bytes = vk_buf_bytes(&writer->batch);
    writer->batch.size = 0;
    return vk_fd_write(writer->fd, bytes, writer->draft, err);
}

static bool write_block(vk_map_writer *writer, uint32_t reducer, vk_error *err)
{
    vk_buf *block = &writer->blocks[reducer];
    if (block->size == 0) return true;
    vk_block_seal(block, 0);
    vk_bytes bytes = vk_buf_bytes(block);
    VK_PUSH(&writer->extents, (placed_extent){reducer, {writer->size, (int64_t)bytes.size}});
    writer->size += (int64_t)bytes.size;
    block->size = 0;

    if (bytes.size >= WRITE_BATCH)
        return write_batch(writer, err) && vk_fd_write(writer->fd, bytes, writer->draft, err);
    vk_buf_put(&writer->batch, bytes.data, bytes.size);
    return writer->batch.size < WRITE_BATCH || write_batch(writer, err);
}

static bool write_all_blocks(vk_map_writer *writer, vk_error *err)
{
    for (uint32_t reducer = 0; reducer < writer->reducers; reducer++) {
        if (!writer->blocks[reducer].data) continue;
        if (!write_block(writer, reducer, err)) return false;
        vk_buf_free(&writer->blocks[reducer]);
    }
    writer->buffered = 0;
    return true;
}

bool vk_map_writer_add(vk_map_writer *writer, uint32_t reducer, const vk_record *encoded,
                       vk_error *err)
{
    vk_buf *block = &writer->blocks[reducer];
    size_t capacity = block->capacity;
    if (block->size == 0) vk_block_begin(block);
    vk_record_put(block, encoded);
    /* Only the key and the value: whether a record carries its hash depends on its way here. */
    size_t size = (encoded->paired ? encoded->key.size : 0) + encoded->value.size;
    uint64_t hash = vk_hash_bytes((vk_bytes){block->data + block->size - size, size});
    writer->checksum += hash * (2 * (uint64_t)reducer + 1);

    writer->buffered += (int64_t)(block->capacity - capacity);
    if (VK_UNLIKELY(writer->buffered > writer->memory)) return write_all_blocks(writer, err);
    return block->size < VK_BLOCK_TARGET || write_block(writer, reducer, err);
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
    for (uint32_t reducer = 0; reducer < writer->reducers; reducer++)
        free(writer->blocks[reducer].data);
    free(writer->blocks);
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
