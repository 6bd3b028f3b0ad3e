/* The first byte picks a codec. The rest unpacks or fails cleanly, and survives a round trip. */
#include "base/io/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_cursor in = vk_cursor_over((vk_bytes){data, size});
    vk_codec codec = vk_read_u8(&in) % VK_CODEC_COUNT;
    vk_bytes rest = vk_read_raw(&in, in.left);
    vk_buf packed = {0}, plain = {0};
    vk_error err;
    vk_codec_unpack(codec, rest, 1 << 20, &plain, &err);
    if (codec >= VK_CODEC_LZ4) { /* The framings that are our own code. */
        plain.size = 0;
        VK_ASSERT(vk_codec_pack(codec, rest, &packed, &err));
        VK_ASSERT(vk_codec_unpack(codec, vk_buf_bytes(&packed), size, &plain, &err));
        VK_ASSERT(vk_bytes_equal(vk_buf_bytes(&plain), rest));
    }
    vk_buf_free(&packed);
    vk_buf_free(&plain);
    return 0;
}
