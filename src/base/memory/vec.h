/* Growing arrays of any type: `VK_VEC(int) ids = {0};`. The macros take a pointer to the vector
 * and evaluate it more than once. */
#pragma once

#include "base/memory/mem.h"

#include <string.h>

#define VK_VEC(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define VK_RESERVE(vec, extra)                                                                   \
    ((vec)->count + (extra) > (vec)->capacity                                                    \
         ? (void)((vec)->capacity = VK_MAX((vec)->count * 2 + 4, (vec)->count + (extra)),        \
                  (vec)->items = vk_resize((vec)->items, (vec)->capacity, sizeof *(vec)->items)) \
         : (void)0)

#define VK_PUSH(vec, ...) \
    (VK_RESERVE(vec, 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)
#define VK_POP(vec) ((vec)->items[--(vec)->count])
#define VK_LAST(vec) ((vec)->items[(vec)->count - 1])

/* Removes one item and keeps the order of the rest. */
#define VK_REMOVE(vec, index)                                                          \
    ((vec)->count--, (void)memmove((vec)->items + (index), (vec)->items + (index) + 1, \
                                   ((vec)->count - (index)) * sizeof *(vec)->items))

#define VK_SORT(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define VK_VEC_FREE(vec) \
    (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* `item` points at each element in turn. The vector must not grow meanwhile. */
#define VK_EACH(item, vec)                               \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         item && item < (vec)->items + (vec)->count; item++)

/* Owned strings. */
typedef VK_VEC(char *) vk_strings;

static inline void vk_strings_free(vk_strings *strings)
{
    VK_EACH (text, strings) free(*text);
    VK_VEC_FREE(strings);
}
