#include "data/sort.h"

#include "base/memory/vec.h"

#include <endian.h>

/* Below this, comparing is cheaper than counting. */
enum { RADIX_MINIMUM = 64, RANK_BYTES = sizeof(uint64_t) };

static bool merge(vk_sort_item *items, size_t half, size_t count, vk_sort_item *spare,
                  vk_sort_precedes *precedes, void *user)
{
    int overlap = precedes(user, &items[half], &items[half - 1]);
    if (overlap <= 0) return overlap == 0;

    memcpy(spare, items, half * sizeof *items);
    size_t left = 0, right = half;
    while (left < half && right < count) {
        int take_right = count == 2 ? 1 : precedes(user, &items[right], &spare[left]);
        if (take_right < 0) return false;
        size_t to = left + right - half;
        items[to] = take_right ? items[right++] : spare[left++];
    }
    memcpy(items + left + right - half, spare + left, (half - left) * sizeof *items);
    return true;
}

/* Depth first, so that small merges work within the cache. It nests log2(count) deep. */
static bool merge_sort(vk_sort_item *items, size_t count, vk_sort_item *spare,
                       vk_sort_precedes *precedes, void *user)
{
    size_t half = count / 2;
    return count < 2 || (merge_sort(items, half, spare, precedes, user) &&
                         merge_sort(items + half, count - half, spare, precedes, user) &&
                         merge(items, half, count, spare, precedes, user));
}

bool vk_sort_by_comparison(vk_sort_item *items, size_t count, vk_sort_precedes *precedes,
                           void *user)
{
    vk_sort_item *spare = vk_resize(NULL, count / 2, sizeof *spare);
    bool sorted = merge_sort(items, count, spare, precedes, user);
    free(spare);
    return sorted;
}

static void insertion_sort(vk_sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        vk_sort_item item = items[i];
        size_t at = i;
        for (; at && items[at - 1].rank > item.rank; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

/* By the highest eight bits that differ, and then each bucket in turn, which soon fits the cache.
 * It nests at most eight deep. */
static void radix_sort(vk_sort_item *items, size_t count, vk_sort_item *spare)
{
    if (count < RADIX_MINIMUM) {
        insertion_sort(items, count);
        return;
    }
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= items[i].rank ^ items[0].rank;
    if (!differing) return;
    int shift = VK_MAX(56 - __builtin_clzll(differing), 0);

    size_t next[256] = {0};
    for (size_t i = 0; i < count; i++) next[items[i].rank >> shift & 0xff]++;
    for (size_t digit = 0, start = 0; digit < 256; digit++) {
        size_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) spare[next[items[i].rank >> shift & 0xff]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
    for (size_t digit = 0, start = 0; shift && digit < 256; start = next[digit++])
        if (next[digit] - start > 1) radix_sort(items + start, next[digit] - start, spare);
}

void vk_sort_by_rank(vk_sort_item *items, size_t count)
{
    vk_sort_item *spare = vk_resize(NULL, count, sizeof *spare);
    radix_sort(items, count, spare);
    free(spare);
}

/* Items whose keys agree in their first `depth` bytes, counting zeros past a key's end. */
typedef struct tie {
    size_t start, count, depth;
} tie;

static vk_bytes key_of(const uint8_t *keys, const vk_sort_item *item)
{
    vk_cursor in = {keys + item->handle, SIZE_MAX, false};
    return vk_read_bytes(&in);
}

/* Ranks the items by their next bytes. False if every key had ended: then only the number of
 * zeros at their ends can differ, and the rank is the size. */
static bool rank_at(vk_sort_item *items, size_t count, const uint8_t *keys, size_t depth)
{
    bool any_left = false;
    for (size_t i = 0; i < count; i++) {
        vk_bytes key = key_of(keys, &items[i]);
        uint64_t word = 0;
        if (key.size >= depth + RANK_BYTES)
            memcpy(&word, key.data + depth, RANK_BYTES);
        else if (key.size > depth)
            memcpy(&word, key.data + depth, key.size - depth);
        any_left |= key.size > depth;
        items[i].rank = be64toh(word);
    }
    for (size_t i = 0; !any_left && i < count; i++) items[i].rank = key_of(keys, &items[i]).size;
    return any_left;
}

void vk_sort_by_bytes(vk_sort_item *items, size_t count, const uint8_t *keys)
{
    if (count < 2) return;
    vk_sort_item *spare = vk_resize(NULL, count, sizeof *spare);
    VK_VEC(tie) ties = {0};
    VK_PUSH(&ties, (tie){0, count, 0});
    while (ties.count) {
        tie tied = VK_POP(&ties);
        vk_sort_item *first = items + tied.start;
        bool deeper = rank_at(first, tied.count, keys, tied.depth);
        radix_sort(first, tied.count, spare);
        for (size_t at = 0, end; deeper && at < tied.count; at = end) {
            for (end = at + 1; end < tied.count && first[end].rank == first[at].rank;) end++;
            if (end - at > 1)
                VK_PUSH(&ties, (tie){tied.start + at, end - at, tied.depth + RANK_BYTES});
        }
    }
    VK_VEC_FREE(&ties);
    free(spare);
}
