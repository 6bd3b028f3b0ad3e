/* JSON: a parsed tree that lives in an arena, and a writer that appends to a buffer.
 * Nothing is shared, so any thread may use its own trees and writers. */
#pragma once

#include "base/error.h"
#include "base/text/utf8.h"

enum { VK_JSON_MAX_DEPTH = 1000 };
#define VK_JSON_MAX_BYTES (256 * VK_MIB)
#define VK_JSON_MAX_VALUES 8000000

typedef enum vk_json_type {
    VK_JSON_NULL,
    VK_JSON_BOOL,
    VK_JSON_INT,  /* A whole number that fits 64 bits. */
    VK_JSON_REAL, /* Any other number. */
    VK_JSON_TEXT,
    VK_JSON_ARRAY,
    VK_JSON_OBJECT,
} vk_json_type;

typedef struct vk_json vk_json;
struct vk_json {
    vk_json_type type;
    uint32_t size; /* Bytes of a text, or items of an array or object. */
    uint32_t key_size;
    const char *key;     /* Its name in an object, terminated; otherwise NULL. */
    const vk_json *next; /* The next item of its array or object. */
    union {
        bool boolean;
        int64_t whole;
        double real;
        const char *text; /* Terminated. It may be invalid UTF-8, as the input was. */
        const vk_json *first;
    };
};

/* One value, after an optional byte order mark. The tree borrows nothing from `text`, and ends
 * with `arena`. Errors are VK_INVALID, with the byte's position, or VK_LIMIT. */
const vk_json *vk_json_parse(vk_bytes text, vk_arena *arena, vk_error *err);

/* Every reader below accepts NULL and values of the wrong type, so lookups can be chained. */
static inline bool vk_json_is(const vk_json *value, vk_json_type type)
{
    return value && value->type == type;
}

static inline const vk_json *vk_json_first(const vk_json *value)
{
    return value && value->type >= VK_JSON_ARRAY ? value->first : NULL;
}

static inline size_t vk_json_count(const vk_json *value)
{
    return vk_json_first(value) ? value->size : 0;
}

/* Each item of an array, or each member of an object with its `item->key`. */
#define VK_JSON_EACH(item, value) \
    for (const vk_json *item = vk_json_first(value); item; item = item->next)

/* NULL if it is absent. Takes time in proportion to the object's size. */
static inline const vk_json *vk_json_get(const vk_json *object, const char *key)
{
    size_t size = strlen(key);
    if (!vk_json_is(object, VK_JSON_OBJECT)) return NULL;
    for (const vk_json *member = object->first; member; member = member->next)
        if (member->key_size == size && memcmp(member->key, key, size) == 0) return member;
    return NULL;
}

/* Follows keys separated by dots: "status.phase". */
const vk_json *vk_json_path(const vk_json *object, const char *path);

static inline int64_t vk_json_as_int(const vk_json *value, int64_t fallback)
{
    return vk_json_is(value, VK_JSON_INT) ? value->whole : fallback;
}

static inline double vk_json_as_real(const vk_json *value, double fallback)
{
    if (vk_json_is(value, VK_JSON_INT)) return (double)value->whole;
    return vk_json_is(value, VK_JSON_REAL) ? value->real : fallback;
}

static inline bool vk_json_as_bool(const vk_json *value, bool fallback)
{
    return vk_json_is(value, VK_JSON_BOOL) ? value->boolean : fallback;
}

static inline const char *vk_json_as_text(const vk_json *value, const char *fallback)
{
    return vk_json_is(value, VK_JSON_TEXT) ? value->text : fallback;
}

/* An object's member, or `fallback`. */
#define vk_json_int(object, key, fallback) vk_json_as_int(vk_json_get(object, key), fallback)
#define vk_json_real(object, key, fallback) vk_json_as_real(vk_json_get(object, key), fallback)
#define vk_json_bool(object, key, fallback) vk_json_as_bool(vk_json_get(object, key), fallback)
#define vk_json_text(object, key, fallback) vk_json_as_text(vk_json_get(object, key), fallback)

/* Writes compact JSON: `vk_json_writer json = {&buf};`. Each call takes the member's key, or NULL
 * in an array and at the top. Keys and texts are escaped, and bytes that are not UTF-8 become
 * U+FFFD, so the output is always valid. */
typedef struct vk_json_writer {
    vk_buf *out;
    bool after_value;
} vk_json_writer;

void vk_json_begin_object(vk_json_writer *json, const char *key);
void vk_json_end_object(vk_json_writer *json);
void vk_json_begin_array(vk_json_writer *json, const char *key);
void vk_json_end_array(vk_json_writer *json);

void vk_json_put_null(vk_json_writer *json, const char *key);
void vk_json_put_bool(vk_json_writer *json, const char *key, bool value);
void vk_json_put_int(vk_json_writer *json, const char *key, int64_t value);
void vk_json_put_real(vk_json_writer *json, const char *key, double value); /* NaN gives null. */
void vk_json_put_text(vk_json_writer *json, const char *key, const char *text); /* NULL too. */
void vk_json_put_bytes(vk_json_writer *json, const char *key, vk_bytes text);
void vk_json_put_format(vk_json_writer *json, const char *key, const char *format, ...)
    VK_PRINTF(3, 4);
/* Leaves the member out if `text` is NULL. */
void vk_json_put_optional(vk_json_writer *json, const char *key, const char *text);
void vk_json_put_tree(vk_json_writer *json, const char *key, const vk_json *value);
/* `valid` must be JSON already. */
void vk_json_put_raw(vk_json_writer *json, const char *key, vk_bytes valid);
