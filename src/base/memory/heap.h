/* Binary heaps, kept in a VK_VEC with the first item at index 0. The functions are inline, so that
 * each user gets a copy made for its item size and order. */
#pragma once

#include "base/memory/vec.h"

/* 1 if `a` goes before `b`, 0 if not, and -1 if the comparison itself failed. */
typedef int vk_heap_order(const void *a, const void *b, void *user);

enum { VK_HEAP_ITEM_LIMIT = 32 }; /* In bytes. Keep pointers to anything larger. */

typedef struct vk_heap {
    char *items;
    size_t count, item_size;
    vk_heap_order *before;
    void *user;
} vk_heap;

/* A view of `vec`, good until that changes. */
#define VK_HEAP_OF(vec, before, user) \
    ((vk_heap){(char *)(vec)->items, (vec)->count, sizeof *(vec)->items, before, user})

#define VK_HEAP_INLINE static inline __attribute__((always_inline))

VK_HEAP_INLINE int vk_heap_compare(vk_heap heap, size_t a, size_t b)
{
    return heap.before(heap.items + a * heap.item_size, heap.items + b * heap.item_size, heap.user);
}

VK_HEAP_INLINE void vk_heap_swap(vk_heap heap, size_t a, size_t b)
{
    char held[VK_HEAP_ITEM_LIMIT];
    VK_ASSERT(heap.item_size <= sizeof held);
    memcpy(held, heap.items + a * heap.item_size, heap.item_size);
    memmove(heap.items + a * heap.item_size, heap.items + b * heap.item_size, heap.item_size);
    memcpy(heap.items + b * heap.item_size, held, heap.item_size);
}

/* These two put the item at `at` where it belongs. After a failed comparison they return false,
 * and the vector still has every item. */
VK_HEAP_INLINE bool vk_heap_sift_up(vk_heap heap, size_t at)
{
    for (; at; at = (at - 1) / 2) {
        int rises = vk_heap_compare(heap, at, (at - 1) / 2);
        if (rises <= 0) return rises == 0;
        vk_heap_swap(heap, at, (at - 1) / 2);
    }
    return true;
}

VK_HEAP_INLINE bool vk_heap_sift_down(vk_heap heap, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < heap.count; at = child) {
        int right = child + 1 < heap.count ? vk_heap_compare(heap, child + 1, child) : 0;
        if (right < 0) return false;
        child += (size_t)right;
        int rises = vk_heap_compare(heap, child, at);
        if (rises <= 0) return rises == 0;
        vk_heap_swap(heap, at, child);
    }
    return true;
}

/* For an order that cannot fail and needs no `user`. Popping gives the first item. */
#define VK_HEAP_PUSH(vec, before, ...) \
    (VK_PUSH(vec, __VA_ARGS__),        \
     (void)vk_heap_sift_up(VK_HEAP_OF(vec, before, NULL), (vec)->count - 1))
#define VK_HEAP_POP(vec, before)                                                   \
    ((vec)->count--, vk_heap_swap(VK_HEAP_OF(vec, before, NULL), 0, (vec)->count), \
     vk_heap_sift_down(VK_HEAP_OF(vec, before, NULL), 0), (vec)->items[(vec)->count])
