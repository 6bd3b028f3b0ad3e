#include "data/block.h"

#include "base/io/file.h"
#include "base/memory/map.h"

enum { FORMAT_VERSION = 1, READ_AHEAD = 2 * VK_BLOCK_TARGET };

static const uint8_t magic[3] = {'V', 'K', 'B'};

void vk_block_header(vk_bytes records, uint8_t header[VK_BLOCK_HEADER])
{
    VK_ASSERT(records.size <= UINT32_MAX);
    uint32_t size = (uint32_t)records.size;
    uint64_t checksum = vk_hash_bytes(records);
    memcpy(header, magic, sizeof magic);
    header[3] = FORMAT_VERSION;
    memcpy(header + 4, &size, sizeof size);
    memcpy(header + 8, &checksum, sizeof checksum);
}

size_t vk_block_begin(vk_buf *out)
{
    vk_buf_reserve(out, VK_BLOCK_HEADER);
    out->size += VK_BLOCK_HEADER;
    return out->size - VK_BLOCK_HEADER;
}

void vk_block_seal(vk_buf *out, size_t start)
{
    vk_bytes records = {out->data + start + VK_BLOCK_HEADER, out->size - start - VK_BLOCK_HEADER};
    if (records.size)
        vk_block_header(records, out->data + start);
    else
        out->size = start;
}

/* Reads until `size` bytes wait in `blocks`, or the source ends. Storage grows only as bytes
 * arrive, so a damaged size cannot take much memory. */
static bool read_ahead(vk_block_reader *reader, size_t size, vk_error *err)
{
    if (!reader->source || reader->blocks.left >= size) return true;
    vk_buf *storage = &reader->storage;
    vk_buf_drop_front(storage, storage->size - reader->blocks.left);
    ssize_t got = 1;
    while (storage->size < size && got > 0) {
        got = reader->source->read(reader->source, vk_buf_reserve(storage, READ_AHEAD), READ_AHEAD,
                                   err);
        if (got > 0) storage->size += (size_t)got;
    }
    reader->blocks = vk_cursor_over(vk_buf_bytes(storage));
    return got >= 0;
}

static bool read_block(vk_block_reader *reader, vk_error *err)
{
    vk_cursor header = reader->blocks;
    vk_bytes found = vk_read_raw(&header, sizeof magic);
    uint8_t version = vk_read_u8(&header);
    uint32_t size = vk_read_u32(&header);
    uint64_t checksum = vk_read_u64(&header);
    if (header.failed || memcmp(found.data, magic, sizeof magic) != 0 || size == 0)
        return vk_fail(err, VK_CORRUPT, "a block's header is damaged");
    if (version != FORMAT_VERSION)
        return vk_fail(err, VK_CORRUPT, "a block has format %u, and this Vonk reads format %d",
                       version, FORMAT_VERSION);

    if (!read_ahead(reader, VK_BLOCK_HEADER + (size_t)size, err)) return false;
    vk_read_raw(&reader->blocks, VK_BLOCK_HEADER);
    vk_bytes records = vk_read_raw(&reader->blocks, size);
    if (reader->blocks.failed) return vk_fail(err, VK_CORRUPT, "a block is cut short");
    if (vk_hash_bytes(records) != checksum)
        return vk_fail(err, VK_CORRUPT, "a block does not match its checksum");
    reader->records = vk_cursor_over(records);
    return true;
}

int vk_block_reader_refill(vk_block_reader *reader, vk_error *err)
{
    if (!read_ahead(reader, VK_BLOCK_HEADER, err)) return -1;
    if (reader->blocks.left == 0) return 0;
    return read_block(reader, err) ? 1 : -1;
}

void vk_block_reader_free(vk_block_reader *reader)
{
    vk_buf_free(&reader->storage);
}

typedef struct extent_source {
    vk_source source;
    int fd;
    const char *name;
    const vk_extent *next, *end;
    vk_extent current;
} extent_source;

static ssize_t extent_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    extent_source *self = (extent_source *)source;
    while (self->current.size == 0) {
        if (self->next == self->end) return 0;
        self->current = *self->next++;
    }
    size = VK_MIN(size, (size_t)self->current.size);
    if (!vk_fd_read_at(self->fd, into, size, self->current.offset, self->name, err)) return -1;
    self->current.offset += (int64_t)size;
    self->current.size -= (int64_t)size;
    return (ssize_t)size;
}

static void extent_close(vk_source *source)
{
    free(source);
}

vk_source *vk_extent_source(int fd, const char *name, const vk_extent *extents, size_t count)
{
    extent_source *self = vk_alloc(sizeof *self);
    *self = (extent_source){{extent_read, extent_close}, fd, name, extents, extents + count};
    return &self->source;
}
