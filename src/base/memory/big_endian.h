/* Numbers as Java's formats hold them: big-endian, 1 to 8 bytes wide. */
#pragma once

#include "base/memory/buf.h"

static inline uint64_t vk_load_be(const uint8_t *at, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++) value = value << 8 | at[i];
    return value;
}

static inline void vk_store_be(uint8_t *at, uint64_t value, size_t width)
{
    for (size_t i = width; i > 0; i--, value >>= 8) at[i - 1] = (uint8_t)value;
}

static inline void vk_buf_put_be(vk_buf *buf, uint64_t value, size_t width)
{
    vk_store_be(vk_buf_reserve(buf, width), value, width);
    buf->size += width;
}

static inline uint64_t vk_read_be(vk_cursor *in, size_t width)
{
    vk_bytes bytes = vk_read_raw(in, width);
    return vk_load_be(bytes.data, bytes.size);
}
