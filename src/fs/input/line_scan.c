#include "fs/input/line_scan.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))

/* A bit for each byte of a stride. */
typedef struct masks {
    uint64_t ends, high;
} masks;

/* Always writes two marks, whether or not they are there: most strides hold no more, and a branch
 * on their number would be mispredicted at almost every line. */
INLINE size_t put_marks(uint16_t *marks, size_t base, uint64_t ends)
{
    const uint64_t last = (uint64_t)1 << 63;
    size_t count = (size_t)__builtin_popcountll(ends);
    marks[0] = (uint16_t)(base + (size_t)__builtin_ctzll(ends | last));
    ends &= ends - 1;
    marks[1] = (uint16_t)(base + (size_t)__builtin_ctzll(ends | last));
    ends &= ends - 1;
    for (marks += 2; ends; ends &= ends - 1)
        *marks++ = (uint16_t)(base + (size_t)__builtin_ctzll(ends));
    return count;
}

INLINE size_t scan_with(masks (*classify)(const uint8_t *), const uint8_t *text, size_t size,
                        uint16_t *marks, bool *ascii)
{
    size_t count = 0, at = 0;
    uint64_t high = 0;
    for (; at + VK_SCAN_STRIDE <= size; at += VK_SCAN_STRIDE) {
        masks found = classify(text + at);
        high |= found.high;
        count += put_marks(marks + count, at, found.ends);
    }
    if (at < size) {
        masks found = classify(text + at);
        uint64_t within = ((uint64_t)1 << (size - at)) - 1;
        high |= found.high & within;
        count += put_marks(marks + count, at, found.ends & within);
    }
    *ascii = !high;
    return count;
}

#define EVERY_BYTE(value) (0x0101010101010101U * (value))

/* The top bit of each byte, as eight bits. */
INLINE uint64_t top_bits(uint64_t word)
{
    return (word & EVERY_BYTE(0x80)) * 0x0002040810204081U >> 56;
}

/* Sets the top bit of each byte that is not zero. */
INLINE uint64_t nonzero(uint64_t word)
{
    return ((word & EVERY_BYTE(0x7f)) + EVERY_BYTE(0x7f)) | word;
}

INLINE masks classify_words(const uint8_t *text)
{
    masks found = {0};
    for (size_t at = 0; at < VK_SCAN_STRIDE; at += 8) {
        uint64_t word;
        memcpy(&word, text + at, sizeof word);
        uint64_t other = nonzero(word ^ EVERY_BYTE('\n')) & nonzero(word ^ EVERY_BYTE('\r'));
        found.ends |= top_bits(~other) << at;
        found.high |= top_bits(word) << at;
    }
    return found;
}

static size_t scan_words(const uint8_t *text, size_t size, uint16_t *marks, bool *ascii)
{
    return scan_with(classify_words, text, size, marks, ascii);
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi,popcnt")))

INLINE masks classify_sse2(const uint8_t *text)
{
    masks found = {0};
    for (size_t at = 0; at < VK_SCAN_STRIDE; at += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)(text + at));
        __m128i ends = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
                                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
        found.ends |= (uint64_t)_mm_movemask_epi8(ends) << at;
        found.high |= (uint64_t)_mm_movemask_epi8(bytes) << at;
    }
    return found;
}

static size_t scan_sse2(const uint8_t *text, size_t size, uint16_t *marks, bool *ascii)
{
    return scan_with(classify_sse2, text, size, marks, ascii);
}

AVX2 INLINE masks classify_avx2(const uint8_t *text)
{
    masks found = {0};
    for (size_t at = 0; at < VK_SCAN_STRIDE; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const void *)(text + at));
        __m256i ends = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\n')),
                                       _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\r')));
        found.ends |= (uint64_t)(uint32_t)_mm256_movemask_epi8(ends) << at;
        found.high |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << at;
    }
    return found;
}

AVX2 static size_t scan_avx2(const uint8_t *text, size_t size, uint16_t *marks, bool *ascii)
{
    return scan_with(classify_avx2, text, size, marks, ascii);
}
#endif

vk_line_scanner *vk_line_scanner_at(size_t rank)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && rank-- == 0)
        return scan_avx2;
    if (rank-- == 0) return scan_sse2;
#endif
    return rank == 0 ? scan_words : NULL;
}
