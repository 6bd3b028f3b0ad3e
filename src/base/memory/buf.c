#include "base/memory/buf.h"

#include <stdio.h>

void vk_buf_grow(vk_buf *buf, size_t extra)
{
    VK_ASSERT(extra < SIZE_MAX / 2 - buf->size);
    size_t doubled = VK_MAX(buf->capacity * 2, (size_t)64);
    buf->capacity = VK_MAX(doubled, buf->size + extra + 1);
    buf->data = vk_resize(buf->data, buf->capacity, 1);
}

void vk_buf_free(vk_buf *buf)
{
    free(buf->data);
    *buf = (vk_buf){0};
}

void vk_buf_printf(vk_buf *buf, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;
        va_start(arguments, format);
        int size = vsnprintf((char *)vk_buf_reserve(buf, room), room, format, arguments);
        va_end(arguments);
        VK_ASSERT(size >= 0);
        if ((size_t)size < room) {
            buf->size += (size_t)size;
            return;
        }
        room = (size_t)size + 1;
    }
}

void vk_buf_drop_front(vk_buf *buf, size_t size)
{
    VK_ASSERT(size <= buf->size);
    buf->size -= size;
    if (size && buf->size) memmove(buf->data, buf->data + size, buf->size);
}

const char *vk_buf_text(vk_buf *buf)
{
    *vk_buf_reserve(buf, 0) = '\0';
    return (const char *)buf->data;
}

char *vk_buf_take_text(vk_buf *buf)
{
    vk_buf_text(buf);
    char *text = (char *)buf->data;
    *buf = (vk_buf){0};
    return text;
}

uint64_t vk_read_at_most(vk_cursor *in, uint64_t limit)
{
    uint64_t value = vk_read_varint(in);
    if (value <= limit) return value;
    vk_cursor_fail(in);
    return 0;
}

size_t vk_read_count(vk_cursor *in)
{
    uint64_t count = vk_read_varint(in);
    if (count <= in->left) return count;
    vk_cursor_fail(in);
    return 0;
}

const char *vk_read_optional_string(vk_cursor *in)
{
    vk_bytes bytes = vk_read_bytes(in);
    if (bytes.size == 0) return NULL;
    if (bytes.data[bytes.size - 1] == '\0') return (const char *)bytes.data;
    vk_cursor_fail(in);
    return NULL;
}

const char *vk_read_string(vk_cursor *in)
{
    const char *text = vk_read_optional_string(in);
    return text ? text : "";
}
