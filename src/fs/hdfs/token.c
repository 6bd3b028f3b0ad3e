/* Hadoop's credentials file: "HDTS", version 0, a count, and for each token an alias and then its
 * identifier, password, kind and service. WebHDFS takes those four in URL-safe base 64. */
#include "fs/hdfs/webhdfs.h"

#include "fs/writable.h"

static vk_bytes read_field(vk_cursor *in)
{
    return vk_read_raw(in, (size_t)vk_read_vint(in));
}

static bool holds(vk_bytes text, const char *part)
{
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

static void put_base64(vk_buf *out, vk_bytes bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (size_t bit = 0; bit < bytes.size * 8; bit += 6) {
        size_t at = bit / 8;
        unsigned pair =
            (unsigned)bytes.data[at] << 8 | (at + 1 < bytes.size ? bytes.data[at + 1] : 0);
        vk_buf_put_u8(out, (uint8_t)digits[pair >> (10 - bit % 8) & 63]);
    }
}

bool vk_webhdfs_find_token(vk_bytes credentials, const char *host, vk_buf *out)
{
    vk_cursor in = vk_cursor_over(credentials);
    if (!vk_bytes_equal(vk_read_raw(&in, 5), (vk_bytes){(const uint8_t *)"HDTS", 5})) return false;
    vk_bytes best = {0};
    for (int64_t left = vk_read_vint(&in); left > 0 && !in.failed; left--) {
        read_field(&in);
        const uint8_t *start = in.at;
        read_field(&in);
        read_field(&in);
        bool for_hdfs = holds(read_field(&in), "HDFS"), for_host = holds(read_field(&in), host);
        if (!in.failed && for_hdfs && (for_host || !best.size))
            best = (vk_bytes){start, (size_t)(in.at - start)};
    }
    put_base64(out, best);
    return best.size > 0;
}
