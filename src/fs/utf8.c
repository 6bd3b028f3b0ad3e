#include "fs/utf8.h"

#include "base/log.h"
#include "fs/magic.h"

size_t vk_ascii_prefix(vk_bytes text)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        word &= 0x8080808080808080U;
        if (word) return at + (size_t)__builtin_ctzll(word) / 8;
    }
    while (at < text.size && text.data[at] < 0x80) at++;
    return at;
}

/* The length of the sequence that begins with a byte above ASCII; negative if it is invalid.
 * Java differs from Unicode's advice in one thing: an encoded surrogate is one error, not three. */
static inline int measure(const uint8_t *at, size_t left)
{
    uint8_t lead = at[0];
    if (lead < 0xc2 || lead > 0xf4 || left < 2) return -1;
    uint8_t lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    if (at[1] < lowest || at[1] > (lead == 0xf4 ? 0x8f : 0xbf)) return -1;
    if (lead < 0xe0) return 2;
    if (left < 3 || (at[2] & 0xc0) != 0x80) return -2;
    if (lead < 0xf0) return lead == 0xed && at[1] >= 0xa0 ? -3 : 3;
    return left < 4 || (at[3] & 0xc0) != 0x80 ? -3 : 4;
}

static size_t valid_prefix(const uint8_t *data, size_t size)
{
    size_t at = 0;
    while (at < size) {
        if (data[at] < 0x80) {
            at += vk_ascii_prefix((vk_bytes){data + at, size - at});
            continue;
        }
        int length = measure(data + at, size - at);
        if (length < 0) break;
        at += (size_t)length;
    }
    return at;
}

vk_bytes vk_utf8_repaired(vk_bytes text, vk_buf *room)
{
    size_t valid = valid_prefix(text.data, text.size);
    if (VK_LIKELY(valid == text.size)) return text;
    room->size = 0;
    for (vk_cursor rest = vk_cursor_over(text);; valid = valid_prefix(rest.at, rest.left)) {
        vk_buf_put(room, vk_read_raw(&rest, valid).data, valid);
        if (!rest.left) return vk_buf_bytes(room);
        vk_read_raw(&rest, (size_t)-measure(rest.at, rest.left));
        vk_buf_puts(room, "\xef\xbf\xbd");
    }
}

static const char *wide_encoding(vk_bytes start)
{
    enum { SAMPLE = 16 };
    const uint8_t *at = start.data;
    if (start.size >= 4 &&
        (memcmp(at, "\xff\xfe\0\0", 4) == 0 || memcmp(at, "\0\0\xfe\xff", 4) == 0))
        return "UTF-32";
    if (start.size >= 2 && (memcmp(at, "\xff\xfe", 2) == 0 || memcmp(at, "\xfe\xff", 2) == 0))
        return "UTF-16";
    if (start.size < 4) return NULL;
    /* Without a byte order mark, Latin text shows by a zero in every second byte. */
    for (size_t i = 1; i < VK_MIN(start.size, SAMPLE); i++)
        if (!at[i] == !at[i - 1]) return NULL;
    return "UTF-16";
}

void vk_warn_unless_text(vk_bytes start, const char *path)
{
    vk_magic magic = vk_magic_of(start);
    const char *encoding = wide_encoding(start);
    if (magic.codec)
        vk_log(VK_LOG_WARN,
               "%s looks like %s data, so it will be garbled: input is unpacked only if its name "
               "ends in %s",
               path, magic.name, vk_codec_extension(magic.codec));
    else if (magic.name)
        vk_log(VK_LOG_WARN, "%s looks like %s data, not text, so it will be garbled", path,
               magic.name);
    else if (encoding)
        vk_log(VK_LOG_WARN,
               "%s looks like %s text, but text input is read as UTF-8, so it will be garbled: "
               "convert it with `iconv -f %s -t UTF-8`, or read it with binaryFiles",
               path, encoding, encoding);
}

vk_bytes vk_utf8_of_file(vk_bytes text, const char *path, vk_buf *room)
{
    bool warned = room->size != 0;
    vk_bytes valid = vk_utf8_repaired(text, room);
    if (valid.data != text.data && !warned)
        vk_log(VK_LOG_WARN,
               "%s has bytes that are not UTF-8, which are read as U+FFFD: if it is in another "
               "encoding, convert it with iconv, or read it with binaryFiles",
               path);
    return valid;
}
