/* Reads a bzip2 file, also from its middle. Blocks are independent and each opens with a 48-bit
 * mark, but at any bit. So we find the marks, and give libbz2 each as a stream of its own. */
#include "fs/input/reader.h"

#include "base/memory/big_endian.h"

#define BLOCK_MARK 0x314159265359U
#define END_MARK 0x177245385090U

enum {
    MARK_BITS = 48,
    CRC_BITS = 32,
    HEADER_BITS = 32,
    MAX_PACKED_BLOCK = 4 << 20, /* A block of 900 kB cannot grow this much. */
};

/* Positions are in bits from the start of the file. */
typedef struct mark {
    int64_t at; /* Negative at the end of the file. */
    bool opens_block;
} mark;

typedef struct split_source {
    vk_source source;
    vk_window in;
    int64_t view_at; /* Where the window's view begins, in bytes. */
    vk_file_split split;
    int64_t *end, given;
    bool started;
    mark next;
    vk_buf stream;
    vk_source *block;
} split_source;

static bool corrupt(const char *detail, vk_error *err)
{
    return vk_fail(err, VK_CORRUPT, "the bzip2 data is %s", detail);
}

static void advance_to(split_source *self, int64_t bit)
{
    self->in.used += (size_t)(bit / 8 - self->view_at);
    self->view_at = bit / 8;
}

/* The first mark that starts at or after `from`, which is negative if the file ends first. What
 * lies before it stays in view. 1, or 0 if a block's worth of bytes has none, or -1. */
static int seek_mark(split_source *self, int64_t from, mark *found, vk_error *err)
{
    uint64_t bits = 0;
    for (size_t at = (size_t)(from / 8 - self->view_at); at < MAX_PACKED_BLOCK;) {
        int more = vk_window_need(&self->in, at + 1, err);
        *found = (mark){.at = -1};
        if (more <= 0) return more < 0 ? -1 : 1;
        for (vk_bytes view = vk_window_view(&self->in); at < view.size; at++) {
            bits = bits << 8 | view.data[at];
            for (int shift = 7; shift >= 0; shift--) {
                uint64_t candidate = bits >> shift & (((uint64_t)1 << MARK_BITS) - 1);
                if (VK_LIKELY(candidate != BLOCK_MARK && candidate != END_MARK)) continue;
                found->at = (self->view_at + (int64_t)at + 1) * 8 - shift - MARK_BITS;
                found->opens_block = candidate == BLOCK_MARK;
                if (found->at >= from) return 1;
            }
        }
    }
    return 0;
}

static bool find_mark(split_source *self, int64_t from, mark *found, vk_error *err)
{
    int outcome = seek_mark(self, from, found, err);
    return outcome ? outcome > 0 : corrupt("corrupt (no block is to be found)", err);
}

/* A split may begin in padding of any length. Whether it is sound is for an earlier split to say.
 */
static bool enter_split(split_source *self, vk_error *err)
{
    while (self->view_at < self->split.end) {
        int outcome = seek_mark(self, self->view_at * 8, &self->next, err);
        if (outcome) return outcome > 0;
        advance_to(self, (self->view_at + MAX_PACKED_BLOCK) * 8 - MARK_BITS);
    }
    self->next.at = -1;
    return true;
}

/* The mark after the header of a stream that begins at `bit`, unless the file ends there. Tapes
 * and some archivers put zeros after a stream. */
static bool enter_stream(split_source *self, int64_t bit, vk_error *err)
{
    size_t offset = (size_t)(bit / 8 - self->view_at);
    int more;
    while ((more = vk_window_need(&self->in, offset + 1, err)) > 0 && bit > 0 &&
           vk_window_view(&self->in).data[offset] == 0) {
        bit += 8;
        advance_to(self, bit);
        offset = 0;
    }
    if (more < 0) return false;
    size_t held = vk_window_view(&self->in).size;
    self->next.at = -1;
    if (held <= offset) return held == offset || corrupt("cut short", err);
    if (!find_mark(self, bit, &self->next, err)) return false;
    return self->next.at == bit + HEADER_BITS || corrupt("corrupt (incorrect header)", err);
}

/* Appends bits to a buffer that holds `*used` of them. */
static void put_bits(vk_buf *out, size_t *used, uint64_t value, int count)
{
    for (int bit = count - 1; bit >= 0; bit--, ++*used) {
        if (*used / 8 == out->size) vk_buf_put_u8(out, 0);
        out->data[*used / 8] |= (uint8_t)((value >> bit & 1) << (7 - *used % 8));
    }
}

/* The block lies at the front of the view, and is followed there by the next mark. */
static void wrap_block(split_source *self, int64_t from, int64_t to)
{
    const uint8_t *packed = vk_window_view(&self->in).data;
    size_t whole = (size_t)(to - from) / 8;
    int shift = (int)(from % 8), spare = (int)((to - from) % 8);
    vk_buf *out = &self->stream;
    out->size = 0;
    vk_buf_puts(out, "BZh9");
    uint8_t *block = vk_buf_reserve(out, whole + 1);
    for (size_t i = 0; i <= whole; i++)
        block[i] = (uint8_t)((packed[i] << 8 | packed[i + 1]) >> (8 - shift));
    out->size += whole;
    uint64_t crc = vk_load_be(block + MARK_BITS / 8, CRC_BITS / 8); /* One block: the same CRC. */
    size_t used = out->size * 8;
    put_bits(out, &used, block[whole] >> (8 - spare), spare);
    put_bits(out, &used, END_MARK, MARK_BITS);
    put_bits(out, &used, crc, CRC_BITS);
}

/* Leaves `block` NULL at the end of the file. */
static bool open_block(split_source *self, vk_error *err)
{
    if (!self->started) {
        self->started = true;
        if (!(self->split.start ? enter_split(self, err) : enter_stream(self, 0, err)))
            return false;
    }
    while (self->next.at >= 0 && !self->next.opens_block) {
        advance_to(self, self->next.at);
        if (!enter_stream(self, (self->next.at + MARK_BITS + CRC_BITS + 7) / 8 * 8, err))
            return false;
    }
    int64_t from = self->next.at;
    if (from < 0) return true;
    if (from / 8 >= self->split.end) {
        *self->end = VK_MIN(*self->end, self->split.start + self->given);
        if (self->split.start > 0 && self->given == 0) return true; /* Nothing here is ours. */
    }
    advance_to(self, from);
    if (!find_mark(self, from + MARK_BITS + CRC_BITS, &self->next, err)) return false;
    if (self->next.at < 0) return corrupt("cut short", err);
    wrap_block(self, from, self->next.at);
    self->block = vk_codec_source(VK_CODEC_BZIP2, vk_source_over(vk_buf_bytes(&self->stream)));
    return true;
}

static ssize_t split_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    split_source *self = (split_source *)source;
    for (;;) {
        if (!self->block && !open_block(self, err)) return -1;
        if (!self->block) return 0;
        ssize_t got = self->block->read(self->block, into, size, err);
        if (got > 0) self->given += got;
        if (got != 0) return got;
        vk_source_close(self->block);
        self->block = NULL;
    }
}

static void split_close(vk_source *source)
{
    split_source *self = (split_source *)source;
    vk_source_close(self->block);
    vk_source_close(self->in.source);
    vk_buf_free(&self->in.held);
    vk_buf_free(&self->stream);
    free(self);
}

vk_source *vk_bzip2_split_source(vk_source *packed, const vk_file_split *split, int64_t *end)
{
    split_source *self = VK_NEW(split_source);
    self->source = (vk_source){split_read, split_close};
    self->in.source = packed;
    self->view_at = split->start;
    self->split = *split;
    self->end = end;
    return &self->source;
}
