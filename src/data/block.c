#include "data/block.h"

#include "base/io/file.h"
#include "base/memory/map.h"

#include <lz4.h>

enum { READ_AHEAD = 2 * VK_BLOCK_TARGET, LZ4_BEST_RATIO = 255 };

static const uint8_t magic[3] = {'V', 'K', 'B'};

/* It covers the format too, which could otherwise be damaged into another. */
static uint64_t checksum_of(vk_bytes content, unsigned format)
{
    return vk_hash_bytes(content) + format - VK_BLOCK_PLAIN;
}

void vk_block_header(vk_bytes content, vk_block_format format, uint8_t header[VK_BLOCK_HEADER])
{
    VK_ASSERT(content.size <= UINT32_MAX);
    uint32_t size = (uint32_t)content.size;
    uint64_t checksum = checksum_of(content, format);
    memcpy(header, magic, sizeof magic);
    header[3] = (uint8_t)format;
    memcpy(header + 4, &size, sizeof size);
    memcpy(header + 8, &checksum, sizeof checksum);
}

size_t vk_block_begin(vk_buf *out)
{
    vk_buf_reserve(out, VK_BLOCK_HEADER);
    out->size += VK_BLOCK_HEADER;
    return out->size - VK_BLOCK_HEADER;
}

void vk_block_seal_as(vk_buf *out, size_t start, vk_block_format format)
{
    vk_bytes content = {out->data + start + VK_BLOCK_HEADER, out->size - start - VK_BLOCK_HEADER};
    if (content.size)
        vk_block_header(content, format, out->data + start);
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

static void read_repeat(vk_repeat_reader *self)
{
    self->next.size = 0;
    self->gap = self->unread.left;
    if (self->repeats.left == 0) return;
    self->gap = vk_read_at_most(&self->repeats, self->unread.left);
    size_t offset = vk_read_at_most(&self->repeats, self->kept.size);
    self->next = (vk_bytes){self->kept.data + offset,
                            vk_read_at_most(&self->repeats, self->kept.size - offset)};
}

static bool begin_repeats(vk_repeat_reader *self, vk_bytes content)
{
    uint32_t size;
    if (content.size < sizeof size) return false;
    content.size -= sizeof size;
    memcpy(&size, content.data + content.size, sizeof size);
    if (size >= content.size) return false;
    self->kept = (vk_bytes){content.data, content.size - size};
    self->unread = vk_cursor_over(self->kept);
    self->repeats = vk_cursor_over((vk_bytes){content.data + self->kept.size, size});
    read_repeat(self);
    return true;
}

/* One record at a time, since all of a block's could take gigabytes. */
static bool restore_record(vk_repeat_reader *self)
{
    size_t left = vk_record_stored_size(self->unread);
    self->record.size = 0;
    while (left && (self->gap || self->next.size)) {
        vk_bytes piece = self->next;
        if (self->gap) {
            piece = vk_read_raw(&self->unread, VK_MIN(left, self->gap));
            self->gap -= piece.size;
        } else {
            read_repeat(self);
        }
        if (piece.size > left) return false;
        vk_buf_put(&self->record, piece.data, piece.size);
        left -= piece.size;
    }
    return left == 0 && self->record.size && !self->repeats.failed;
}

static bool decompress(vk_buf *out, vk_bytes *content, uint8_t *format)
{
    vk_cursor in = vk_cursor_over(*content);
    *format = vk_read_u8(&in);
    size_t size = vk_read_at_most(&in, VK_MIN(in.left * LZ4_BEST_RATIO, (size_t)INT32_MAX));
    *content = (vk_bytes){vk_buf_reserve(out, size), size};
    return size && in.left <= INT32_MAX &&
           LZ4_decompress_safe((const char *)in.at, (char *)out->data, (int)in.left, (int)size) ==
               (int)size;
}

static bool open_content(vk_block_reader *reader, vk_bytes content, uint8_t format)
{
    if (format == VK_BLOCK_COMPRESSED && !decompress(&reader->decompressed, &content, &format))
        return false;
    if (format == VK_BLOCK_WITH_REPEATS) return begin_repeats(&reader->repeats, content);
    if (format != VK_BLOCK_PLAIN) return false;
    reader->records = vk_cursor_over(content);
    return true;
}

static bool read_block(vk_block_reader *reader, vk_error *err)
{
    vk_cursor header = reader->blocks;
    vk_bytes found = vk_read_raw(&header, sizeof magic);
    uint8_t format = vk_read_u8(&header);
    uint32_t size = vk_read_u32(&header);
    uint64_t checksum = vk_read_u64(&header);
    if (header.failed || memcmp(found.data, magic, sizeof magic) != 0 || size == 0)
        return vk_fail(err, VK_CORRUPT, "a block's header is damaged");
    if (format < VK_BLOCK_PLAIN || format > VK_BLOCK_COMPRESSED)
        return vk_fail(err, VK_CORRUPT, "a block has format %u, and this Vonk reads %d to %d",
                       format, VK_BLOCK_PLAIN, VK_BLOCK_COMPRESSED);

    if (!read_ahead(reader, VK_BLOCK_HEADER + (size_t)size, err)) return false;
    vk_read_raw(&reader->blocks, VK_BLOCK_HEADER);
    vk_bytes content = vk_read_raw(&reader->blocks, size);
    if (reader->blocks.failed) return vk_fail(err, VK_CORRUPT, "a block is cut short");
    if (checksum_of(content, format) != checksum)
        return vk_fail(err, VK_CORRUPT, "a block does not match its checksum");
    return open_content(reader, content, format) ||
           vk_fail(err, VK_CORRUPT, "a block is malformed");
}

int vk_block_reader_refill(vk_block_reader *reader, vk_error *err)
{
    vk_repeat_reader *repeats = &reader->repeats;
    if (!repeats->unread.left) {
        if (!read_ahead(reader, VK_BLOCK_HEADER, err)) return -1;
        if (reader->blocks.left == 0) return 0;
        if (!read_block(reader, err)) return -1;
        if (!repeats->unread.left) return 1;
    }
    if (!restore_record(repeats)) {
        vk_fail(err, VK_CORRUPT, "a block holds a malformed repeat");
        return -1;
    }
    reader->records = vk_cursor_over(vk_buf_bytes(&repeats->record));
    return 1;
}

void vk_block_reader_free(vk_block_reader *reader)
{
    vk_buf_free(&reader->storage);
    vk_buf_free(&reader->decompressed);
    vk_buf_free(&reader->repeats.record);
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
