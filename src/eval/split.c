/* Cutting a str into fields, with which most programs begin. The fields borrow its bytes. */
#include "data/record.h"
#include "eval/builtins.h"
#include "eval/regex.h"
#include "eval/text.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { STRIDE = 16, USUAL_FIELDS = 2 * STRIDE, ANY_SPACE = -1 };

/* A bit for each byte that is `wanted`; for ANY_SPACE, for each that could begin a space. */
VK_HOT_INLINE uint32_t mark_stride(const uint8_t *text, int wanted)
{
#ifdef __SSE2__
    __m128i bytes = _mm_loadu_si128((const void *)text);
    return (uint32_t)_mm_movemask_epi8(wanted == ANY_SPACE
                                           ? _mm_cmplt_epi8(bytes, _mm_set1_epi8(' ' + 1))
                                           : _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)wanted)));
#else
    uint32_t marks = 0;
    for (int i = 0; i < STRIDE; i++)
        marks |= (uint32_t)(wanted == ANY_SPACE ? (int8_t)text[i] <= ' ' : text[i] == wanted) << i;
    return marks;
#endif
}

/* The marks of the stride from `at`, without reading past the text. */
VK_HOT_INLINE uint32_t mark_from(vk_datum text, size_t at, int wanted)
{
    if (text.size >= STRIDE) {
        size_t start = VK_MIN(at, text.size - STRIDE);
        return mark_stride(text.data + start, wanted) >> (at - start);
    }
    uint8_t padded[STRIDE] = {0};
    vk_copy(padded, text.data, text.size);
    return mark_stride(padded, wanted) & ((1U << text.size) - 1);
}

/* Splitting at white space gives no empty fields. */
VK_HOT_INLINE bool split_at_byte(vk_box *fields, vk_datum text, int wanted)
{
    size_t start = 0;
    for (size_t at = 0; at < text.size; at += STRIDE) {
        if (fields->capacity - fields->count < STRIDE && !vk_box_grow(fields)) return false;
        vk_datum *field = fields->items + fields->count;
        for (uint32_t marks = mark_from(text, at, wanted); marks; marks &= marks - 1) {
            size_t end = at + (size_t)__builtin_ctz(marks);
            bool is_usual = wanted != ANY_SPACE || text.data[end] == ' ';
            size_t width = is_usual ? 1 : vk_space_size(text.data + end);
            if (!width) continue;
            *field = vk_substring(text, start, end);
            field += wanted != ANY_SPACE || end > start;
            start = end + width;
        }
        fields->count = (uint32_t)(field - fields->items);
    }
    return (wanted == ANY_SPACE && start == text.size) ||
           vk_box_push(fields, vk_substring(text, start, text.size));
}

static bool split_at_text(vk_box *fields, vk_datum text, vk_datum separator, uint64_t most)
{
    size_t start = 0;
    for (size_t end; most-- && (end = vk_search(text, separator, start)) != SIZE_MAX;) {
        if (!vk_box_push(fields, vk_substring(text, start, end))) return false;
        start = end + separator.size;
    }
    return vk_box_push(fields, vk_substring(text, start, text.size));
}

VK_DEFINE_BUILTIN(split)
{
    vk_datum text = call->items[0], separator = vk_argument(call, 1, vk_none());
    vk_datum most = vk_argument(call, 2, vk_int(-1));
    if (text.kind == VK_KIND_OBJECT && call->count == 2)
        return vk_split_at_pattern(vm, call->items[0], call->items[1]);
    if (text.kind != VK_KIND_STR || most.kind != VK_KIND_INT) return vk_doubt();
    vk_datum fields = vk_new_box(vm, VK_KIND_LIST, USUAL_FIELDS);
    bool done = false;
    fields.box->is_flat = true;
    if (separator.kind == VK_KIND_NONE)
        done = most.integer < 0 && split_at_byte(fields.box, text, ANY_SPACE);
    else if (separator.kind == VK_KIND_STR && separator.size == 1 && most.integer < 0)
        done = split_at_byte(fields.box, text, separator.data[0]);
    else if (separator.kind == VK_KIND_STR && separator.size)
        done = split_at_text(fields.box, text, separator, (uint64_t)most.integer);
    return done ? fields : vk_doubt();
}

VK_DEFINE_BUILTIN(partition)
{
    vk_datum text = call->items[0], separator = call->items[1];
    if (text.kind != VK_KIND_STR || separator.kind != VK_KIND_STR || !separator.size)
        return vk_doubt();
    size_t at = vk_search(text, separator, 0);
    size_t from = VK_MIN(at, text.size), to = at == SIZE_MAX ? text.size : at + separator.size;
    vk_datum parts[] = {vk_substring(text, 0, from), vk_substring(text, from, to),
                        vk_substring(text, to, text.size)};
    return vk_tuple(vk_new_copy(vm, parts, sizeof parts), VK_COUNT(parts));
}
