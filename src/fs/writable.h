/* The common Hadoop Writables: the keys and values of SequenceFiles. Any thread. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

typedef enum vk_writable_kind {
    VK_WRITABLE_NULL,
    VK_WRITABLE_BOOL, /* From here to VLONG the value is in `whole`. */
    VK_WRITABLE_BYTE,
    VK_WRITABLE_SHORT,
    VK_WRITABLE_INT,
    VK_WRITABLE_LONG,
    VK_WRITABLE_VINT,
    VK_WRITABLE_VLONG,
    VK_WRITABLE_FLOAT, /* In `real`. */
    VK_WRITABLE_DOUBLE,
    VK_WRITABLE_TEXT, /* In `bytes`, as valid UTF-8. */
    VK_WRITABLE_BYTES,
    VK_WRITABLE_MAP,
    VK_WRITABLE_KIND_COUNT
} vk_writable_kind;

enum { VK_WRITABLE_MAX_DEPTH = 32 };

/* Borrows all that it points to. */
typedef struct vk_writable {
    vk_writable_kind kind;
    union {
        int64_t whole;
        double real;
        vk_bytes bytes;
        struct {
            const struct vk_writable *items; /* Key, value, key, value... */
            size_t pairs;
        } map;
    };
} vk_writable;

const char *vk_writable_class(vk_writable_kind kind); /* "org.apache.hadoop.io.Text" */
/* Any other class is VK_UNSUPPORTED, with a message that says it needs Java. */
bool vk_writable_kind_of(const char *class_name, vk_writable_kind *kind, vk_error *err);

/* Makes `value` of the given kind if nothing is lost by it, such as an INT that is to be a LONG. */
bool vk_writable_convert(vk_writable *value, vk_writable_kind kind, vk_error *err);

void vk_writable_encode(const vk_writable *value, vk_buf *out);
/* The result borrows from `bytes` and `arena`. */
bool vk_writable_decode(vk_writable_kind kind, vk_bytes bytes, vk_arena *arena, vk_writable *out,
                        vk_error *err);

/* Appends what Java's toString gives, which is what TextOutputFormat writes. */
void vk_writable_print(const vk_writable *value, vk_buf *out);

/* Hadoop's variable-length integers. The first byte says how long one is. */
size_t vk_vint_width(uint8_t first);
int64_t vk_read_vint(vk_cursor *in);
void vk_buf_put_vint(vk_buf *out, int64_t value);
