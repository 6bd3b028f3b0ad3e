/* Bytes: borrowed slices, growing buffers, and a cursor that reads what a buffer wrote.
 * Fixed-width numbers are little-endian; varints are LEB128. */
#pragma once

#include "base/memory/mem.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "formats assume a little-endian host");

enum { VK_VARINT_MAX = 10 };

typedef struct vk_bytes {
    const uint8_t *data;
    size_t size;
} vk_bytes;

/* Zeroed is empty. */
typedef struct vk_buf {
    uint8_t *data;
    size_t size;
    size_t capacity;
} vk_buf;

static inline vk_bytes vk_bytes_of(const char *text)
{
    return (vk_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool vk_bytes_equal(vk_bytes a, vk_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline int vk_bytes_compare(vk_bytes a, vk_bytes b)
{
    size_t common = VK_MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

void vk_buf_grow(vk_buf *buf, size_t extra);
void vk_buf_free(vk_buf *buf);
void vk_buf_printf(vk_buf *buf, const char *format, ...) VK_PRINTF(2, 3);
void vk_buf_drop_front(vk_buf *buf, size_t size);
const char *vk_buf_text(vk_buf *buf); /* Terminated, and borrowed until the next change. */
char *vk_buf_take_text(vk_buf *buf);  /* The caller frees it; the buffer is left empty. */

static inline vk_bytes vk_buf_bytes(const vk_buf *buf)
{
    return (vk_bytes){buf->data, buf->size};
}

/* Makes room for `extra` bytes and returns where they go; the caller then adds to `size`. */
static inline uint8_t *vk_buf_reserve(vk_buf *buf, size_t extra)
{
    if (VK_UNLIKELY(extra >= buf->capacity - buf->size)) vk_buf_grow(buf, extra);
    return buf->data + buf->size;
}

static inline void vk_buf_put(vk_buf *buf, const void *data, size_t size)
{
    if (size) memcpy(vk_buf_reserve(buf, size), data, size);
    buf->size += size;
}

static inline void vk_buf_puts(vk_buf *buf, const char *text)
{
    vk_buf_put(buf, text, strlen(text));
}

static inline void vk_buf_put_u8(vk_buf *buf, uint8_t value)
{
    *vk_buf_reserve(buf, 1) = value;
    buf->size++;
}

static inline void vk_buf_put_u32(vk_buf *buf, uint32_t value)
{
    vk_buf_put(buf, &value, sizeof value);
}

static inline void vk_buf_put_u64(vk_buf *buf, uint64_t value)
{
    vk_buf_put(buf, &value, sizeof value);
}

static inline void vk_buf_put_double(vk_buf *buf, double value)
{
    vk_buf_put(buf, &value, sizeof value);
}

/* Needs VK_VARINT_MAX bytes at `at`; returns the first byte after the number. */
static inline uint8_t *vk_store_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void vk_buf_put_varint(vk_buf *buf, uint64_t value)
{
    uint8_t *end = vk_store_varint(vk_buf_reserve(buf, VK_VARINT_MAX), value);
    buf->size = (size_t)(end - buf->data);
}

static inline void vk_buf_put_signed(vk_buf *buf, int64_t value)
{
    vk_buf_put_varint(buf, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

static inline void vk_buf_put_bytes(vk_buf *buf, vk_bytes bytes)
{
    vk_buf_put_varint(buf, bytes.size);
    vk_buf_put(buf, bytes.data, bytes.size);
}

/* Keeps the terminator, so that a reader can borrow the string in place. NULL stays NULL. */
static inline void vk_buf_put_string(vk_buf *buf, const char *text)
{
    vk_buf_put_bytes(buf, (vk_bytes){(const uint8_t *)text, text ? strlen(text) + 1 : 0});
}

/* Reading past the end, or a malformed item, sets `failed` for good and yields zeros:
 * read a whole message, then check once. */
typedef struct vk_cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
} vk_cursor;

static inline vk_cursor vk_cursor_over(vk_bytes bytes)
{
    return (vk_cursor){bytes.data, bytes.size, false};
}

static inline void vk_cursor_fail(vk_cursor *in)
{
    in->failed = true;
    in->left = 0;
}

static inline vk_bytes vk_read_raw(vk_cursor *in, size_t size)
{
    if (VK_UNLIKELY(size > in->left)) {
        vk_cursor_fail(in);
        size = 0;
    }
    vk_bytes bytes = {in->at, size};
    if (size) in->at += size;
    in->left -= size;
    return bytes;
}

static inline void vk_read_into(vk_cursor *in, void *out, size_t size)
{
    vk_bytes bytes = vk_read_raw(in, size);
    if (VK_LIKELY(bytes.size))
        memcpy(out, bytes.data, size);
    else if (size)
        memset(out, 0, size);
}

static inline uint8_t vk_read_u8(vk_cursor *in)
{
    uint8_t value;
    vk_read_into(in, &value, sizeof value);
    return value;
}

static inline uint32_t vk_read_u32(vk_cursor *in)
{
    uint32_t value;
    vk_read_into(in, &value, sizeof value);
    return value;
}

static inline uint64_t vk_read_u64(vk_cursor *in)
{
    uint64_t value;
    vk_read_into(in, &value, sizeof value);
    return value;
}

static inline double vk_read_double(vk_cursor *in)
{
    double value;
    vk_read_into(in, &value, sizeof value);
    return value;
}

static inline uint64_t vk_read_varint(vk_cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; VK_LIKELY(in->left && shift < 64); shift += 7) {
        uint8_t byte = *in->at++;
        in->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (VK_LIKELY(byte < 0x80)) return value;
    }
    vk_cursor_fail(in);
    return 0;
}

static inline int64_t vk_read_signed(vk_cursor *in)
{
    uint64_t value = vk_read_varint(in);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

static inline vk_bytes vk_read_bytes(vk_cursor *in)
{
    return vk_read_raw(in, vk_read_varint(in));
}

/* A varint no larger than `limit`. */
uint64_t vk_read_at_most(vk_cursor *in, uint64_t limit);
/* The number of items that follow, each at least a byte long: safe to allocate by. */
size_t vk_read_count(vk_cursor *in);
/* What vk_buf_put_string wrote, borrowed from the input. The first gives "" for NULL. */
const char *vk_read_string(vk_cursor *in);
const char *vk_read_optional_string(vk_cursor *in);
