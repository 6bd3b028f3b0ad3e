/* However a stream is cut into reads, the reader must find the frames that a plain scan finds. */
#include "net/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_cursor input = vk_cursor_over((vk_bytes){data, size});
    size_t step = 1 + (size_t)vk_read_u8(&input);
    size_t limit = (size_t)vk_read_u8(&input) * 16;
    vk_cursor scan = {input.at, input.left};

    vk_frame_reader reader = {0};
    vk_frame_result result = VK_FRAME_INCOMPLETE;
    while (input.left && result != VK_FRAME_REFUSED) {
        size_t room;
        uint8_t *into = vk_frame_reader_room(&reader, &room);
        size_t count = VK_MIN(VK_MIN(step, room), input.left);
        vk_read_into(&input, into, count);
        reader.bytes.size += count;

        vk_frame frame;
        vk_error err;
        while ((result = vk_frame_reader_next(&reader, limit, &frame, &err)) == VK_FRAME_READY) {
            uint32_t payload_size = vk_read_u32(&scan);
            VK_ASSERT(payload_size <= limit && frame.type == vk_read_u8(&scan));
            VK_ASSERT(vk_bytes_equal(frame.payload, vk_read_raw(&scan, payload_size)));
        }
    }
    VK_ASSERT(!scan.failed && reader.bytes.capacity <= 2 * size + 64 * 1024);
    size_t left = scan.left, next_size = vk_read_u32(&scan);
    if (result == VK_FRAME_REFUSED)
        VK_ASSERT(next_size > limit);
    else
        VK_ASSERT(left < VK_FRAME_HEADER + next_size);
    vk_buf_free(&reader.bytes);
    return 0;
}
