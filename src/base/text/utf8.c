#include "base/text/utf8.h"

#include <pthread.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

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

size_t vk_utf8_length(vk_bytes text)
{
    if (!text.size || text.data[0] < 0x80) return text.size > 0;
    int length = measure(text.data, text.size);
    return length < 0 ? 0 : (size_t)length;
}

bool vk_is_alphabetic_utf8(vk_bytes text, bool *ascii)
{
#ifdef __SSE2__
    if (text.size < sizeof(__m128i)) return *ascii = vk_ascii_prefix(text) == text.size;
    uint32_t any = 0, wrong = 0, awaited = 0;
    for (size_t at = 0; at < text.size; at += sizeof(__m128i)) {
        size_t start = VK_MIN(at, text.size - sizeof(__m128i)), seen = at - start;
        __m128i bytes = _mm_loadu_si128((const void *)(text.data + start));
#define BELOW(byte) \
    ((uint32_t)_mm_movemask_epi8(_mm_cmplt_epi8(bytes, _mm_set1_epi8((char)(byte)))) >> seen)
        uint32_t high = BELOW(0), continuing = BELOW(0xc0), leading = BELOW(0xe0) & ~BELOW(0xc2);
#undef BELOW
        awaited |= leading << 1;
        wrong |= (high ^ (leading | continuing)) | ((awaited & 0xffff) ^ continuing);
        awaited >>= 16;
        any |= high;
    }
    *ascii = !any;
    return !wrong && !awaited;
#else
    return *ascii = vk_ascii_prefix(text) == text.size;
#endif
}

size_t vk_utf8_prefix(vk_bytes text)
{
    const uint8_t *data = text.data;
    size_t at = 0, size = text.size;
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
    size_t valid = vk_utf8_prefix(text);
    if (VK_LIKELY(valid == text.size)) return text;
    room->size = 0;
    for (vk_cursor rest = vk_cursor_over(text);;
         valid = vk_utf8_prefix((vk_bytes){rest.at, rest.left})) {
        vk_buf_put(room, vk_read_raw(&rest, valid).data, valid);
        if (!rest.left) return vk_buf_bytes(room);
        vk_read_raw(&rest, (size_t)-measure(rest.at, rest.left));
        vk_buf_puts(room, VK_UTF8_REPLACEMENT);
    }
}

static locale_t utf8_locale;

static void load_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", 0);
}

locale_t vk_utf8_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    return utf8_locale;
}
