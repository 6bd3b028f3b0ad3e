#include "base/text/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void vk_base64_encode(vk_bytes bytes, vk_buf *out)
{
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t size = VK_MIN(bytes.size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++) group = group << 8 | (i < size ? bytes.data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            vk_buf_put_u8(out, (uint8_t)(i <= size ? alphabet[group >> (18 - 6 * i) & 63] : '='));
    }
}

bool vk_base64_decode(const char *text, vk_buf *out)
{
    uint32_t held = 0, bits = 0;
    for (; *text && *text != '='; text++) {
        if (strchr(" \t\r\n", *text)) continue;
        const char *digit = strchr(alphabet, *text);
        if (!digit) return false;
        held = (held << 6 | (uint32_t)(digit - alphabet)) & 0xffff;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            vk_buf_put_u8(out, (uint8_t)(held >> bits));
        }
    }
    return bits < 6 && !text[strspn(text, "= \t\r\n")];
}
