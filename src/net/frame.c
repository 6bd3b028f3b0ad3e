#include "net/frame.h"

#include "base/text/text.h"

enum {
    LEAST_ROOM = 16 * 1024,
    MOST_KEPT = 4 * 1024 * 1024, /* One huge frame must not pin its memory for good. */
};

uint8_t *vk_frame_reader_room(vk_frame_reader *reader, size_t *room)
{
    vk_buf *bytes = &reader->bytes;
    if (reader->taken == bytes->size) {
        if (bytes->capacity > MOST_KEPT) vk_buf_free(bytes);
        bytes->size = 0;
    } else if (reader->taken) {
        vk_buf_drop_front(bytes, reader->taken);
    }
    reader->taken = 0;
    uint8_t *at = vk_buf_reserve(bytes, LEAST_ROOM);
    *room = bytes->capacity - bytes->size - 1;
    return at;
}

vk_frame_result vk_frame_reader_next(vk_frame_reader *reader, size_t limit, vk_frame *frame,
                                     vk_error *err)
{
    size_t unread = vk_frame_reader_unread(reader);
    if (unread < VK_FRAME_HEADER) return VK_FRAME_INCOMPLETE;

    const uint8_t *header = reader->bytes.data + reader->taken;
    uint32_t size;
    memcpy(&size, header, sizeof size);
    if (VK_UNLIKELY(size > limit)) {
        vk_fail(err, VK_LIMIT, "a frame of %s is over the limit of %s", vk_show_size(size).text,
                vk_show_size((int64_t)limit).text);
        return VK_FRAME_REFUSED;
    }
    if (unread - VK_FRAME_HEADER < size) return VK_FRAME_INCOMPLETE;

    *frame = (vk_frame){header[4], {header + VK_FRAME_HEADER, size}};
    reader->taken += VK_FRAME_HEADER + (size_t)size;
    return VK_FRAME_READY;
}
