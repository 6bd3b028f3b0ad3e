/* The one way that messages become bytes. A type is described once, by a function that names its
 * fields in order, and that same function writes it or reads it:
 *
 *     static void code_point(vk_coder *c, point *value) { VK_CODE(c, value->x); ... }
 *
 * Writing changes nothing in the value. Reading borrows texts and bytes from the input; after a
 * fault it gives zeros, so read a whole value and then check once. No I/O. Any thread. */
#pragma once

#include "base/memory/buf.h"

typedef struct vk_coder {
    vk_buf *out; /* NULL when reading. */
    vk_cursor in;
    vk_arena *arena; /* Only for reading a VK_CODE_ARRAY. */
} vk_coder;

static inline vk_coder vk_coder_reading(vk_bytes bytes, vk_arena *arena)
{
    return (vk_coder){NULL, vk_cursor_over(bytes), arena};
}

/* True if all of the input has been read, and was well formed. */
static inline bool vk_coder_is_done(const vk_coder *c)
{
    return !c->in.failed && !c->in.left;
}

/* Refuses input for which `condition` is false. */
static inline void vk_code_require(vk_coder *c, bool condition)
{
    if (!c->out && !condition) vk_cursor_fail(&c->in);
}

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be in parentheses.
#define VK_DEFINE_SCALAR(name, type, put, read)                 \
    static inline void vk_code_##name(vk_coder *c, type *value) \
    {                                                           \
        if (c->out)                                             \
            put(c->out, *value);                                \
        else                                                    \
            *value = read(&c->in);                              \
    }

VK_DEFINE_SCALAR(flag, bool, vk_buf_put_u8, vk_read_u8)
VK_DEFINE_SCALAR(u32, uint32_t, vk_buf_put_varint, vk_read_varint)
VK_DEFINE_SCALAR(u64, uint64_t, vk_buf_put_varint, vk_read_varint)
VK_DEFINE_SCALAR(i64, int64_t, vk_buf_put_signed, vk_read_signed)
VK_DEFINE_SCALAR(bytes, vk_bytes, vk_buf_put_bytes, vk_read_bytes)
VK_DEFINE_SCALAR(text, const char *, vk_buf_put_string, vk_read_string) /* NULL reads as "". */
VK_DEFINE_SCALAR(optional_text, const char *, vk_buf_put_string, vk_read_optional_string)
#undef VK_DEFINE_SCALAR
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
#define VK_CODE(c, field)                                                                \
    _Generic((field), bool: vk_code_flag, uint32_t: vk_code_u32, uint64_t: vk_code_u64, \
             int64_t: vk_code_i64, vk_bytes: vk_code_bytes, const char *: vk_code_text)(c, &(field))
// clang-format on

/* A count, size or enumeration of any integer type, from 0 to `limit`. */
#define VK_CODE_AT_MOST(c, field, limit)                       \
    ((c)->out ? vk_buf_put_varint((c)->out, (uint64_t)(field)) \
              : (void)((field) = (__typeof__(field))vk_read_at_most(&(c)->in, limit)))

/* Bytes of a fixed size, as they are. */
static inline void vk_code_raw(vk_coder *c, void *data, size_t size)
{
    if (c->out)
        vk_buf_put(c->out, data, size);
    else
        vk_read_into(&c->in, data, size);
}

enum { VK_CODED_ARRAY_LIMIT = 20000 };

/* Gives the items to go through, which when reading are new and zeroed. */
static inline void *vk_code_count(vk_coder *c, const void *items, size_t *count, size_t item_size)
{
    VK_CODE_AT_MOST(c, *count, VK_MIN(c->in.left, (size_t)VK_CODED_ARRAY_LIMIT));
    if (c->out) return (void *)items;
    size_t size = *count * item_size;
    return size ? memset(vk_arena_alloc(c->arena, size), 0, size) : NULL;
}

#define VK_CODE_ARRAY(c, items, count, code_item)                                                 \
    do {                                                                                          \
        char *array = vk_code_count(c, items, &(count), sizeof *(items));                         \
        if (!(c)->out) (items) = (void *)array;                                                   \
        for (size_t i = 0; i < (count); i++) code_item(c, (void *)(array + i * sizeof *(items))); \
    } while (0)

/* A long list travels as a vk_bytes field, and is made and read an item at a time. This defines
 *
 *     void TYPE_put(vk_buf *list, TYPE item);
 *     bool TYPE_next(vk_cursor *list, TYPE *item);    false at the end, or after a fault
 *
 * and begins the function that describes the item, which it calls `value`. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be in parentheses.
#define VK_DEFINE_ITEM(type)                                    \
    static inline void type##_code(vk_coder *c, type *value);   \
    static inline void type##_put(vk_buf *list, type item)      \
    {                                                           \
        type##_code(&(vk_coder){list}, &item);                  \
    }                                                           \
    static inline bool type##_next(vk_cursor *list, type *item) \
    {                                                           \
        if (!list->left) return false;                          \
        *item = (type){0};                                      \
        vk_coder c = {.in = *list};                             \
        type##_code(&c, item);                                  \
        *list = c.in;                                           \
        return !list->failed;                                   \
    }                                                           \
    static inline void type##_code(vk_coder *c, type *value)
// NOLINTEND(bugprone-macro-parentheses)
