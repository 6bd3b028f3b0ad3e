/* Frames, the unit of every Vonk connection: a 32-bit payload size, a type byte, the payload.
 * What the types mean, and their version, is up to the protocol on top. No I/O in here. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

enum { VK_FRAME_HEADER = 5 };
#define VK_FRAME_LIMIT ((size_t)INT32_MAX) /* The largest payload that any connection takes. */

typedef struct vk_frame {
    uint8_t type;
    vk_bytes payload;
} vk_frame;

/* Appends a header and returns the mark that vk_frame_end takes once the payload follows it. */
static inline size_t vk_frame_begin(vk_buf *out, uint8_t type)
{
    size_t mark = out->size;
    vk_buf_reserve(out, VK_FRAME_HEADER)[4] = type;
    out->size += VK_FRAME_HEADER;
    return mark;
}

static inline void vk_frame_end(vk_buf *out, size_t mark)
{
    size_t size = out->size - mark - VK_FRAME_HEADER;
    VK_ASSERT(size <= VK_FRAME_LIMIT);
    memcpy(out->data + mark, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
}

/* Cuts a stream into frames. Memory follows the bytes received, never a size that was only
 * announced. Zeroed is empty. */
typedef struct vk_frame_reader {
    vk_buf bytes;
    size_t taken;
} vk_frame_reader;

typedef enum vk_frame_result {
    VK_FRAME_READY,
    VK_FRAME_INCOMPLETE,
    VK_FRAME_REFUSED, /* Its payload is larger than the limit. */
} vk_frame_result;

/* Where the next bytes go, and how many fit; the caller then adds to `bytes.size`.
 * Frames taken earlier become invalid. */
uint8_t *vk_frame_reader_room(vk_frame_reader *reader, size_t *room);
vk_frame_result vk_frame_reader_next(vk_frame_reader *reader, size_t limit, vk_frame *frame,
                                     vk_error *err);

static inline size_t vk_frame_reader_unread(const vk_frame_reader *reader)
{
    return reader->bytes.size - reader->taken;
}
