/* Records and their bytes. Everything here may be used on any thread, in drivers and in tasks. */
#ifndef VONK_BYTES_H
#define VONK_BYTES_H

#include <vonk/detail.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VONK_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The most bytes in a record's key and value together. */
#define VONK_RECORD_LIMIT ((size_t)1 << 30)

/* A borrowed slice. It is neither terminated nor aligned. */
typedef struct vonk_bytes {
    const char *data;
    size_t size;
} vonk_bytes;

/* Where there is no key to speak of, it is empty. Keys are equal if their bytes are. */
typedef struct vonk_record {
    vonk_bytes key;
    vonk_bytes value;
} vonk_record;

static inline vonk_bytes vonk_slice(const void *data, size_t size)
{
    vonk_bytes bytes = {(const char *)data, size};
    return bytes;
}

/* Without the terminator. NULL is empty. */
static inline vonk_bytes vonk_str(const char *text)
{
    return vonk_slice(text, text ? strlen(text) : 0);
}

#define VONK_EMPTY vonk_slice(NULL, 0)
/* The bytes of a variable, such as a struct, that is no pointer; in C++, of a trivially copyable
 * type. Zero a key's padding first. */
#define VONK_BYTES_OF(variable)                                     \
    (VONK_DETAIL_PLAIN(variable), VONK_DETAIL_NO_POINTER(variable), \
     vonk_slice(&(variable), sizeof(variable)))

/* The eight bytes of a number. They last until the end of the statement, so pass them straight to
 * vonk_emit or vonk_records_add, and never store them. */
#ifdef __cplusplus
#define vonk_i64(number) vonk_slice(&static_cast<const int64_t &>(int64_t(number)), 8)
#define vonk_f64(number) vonk_slice(&static_cast<const double &>(double(number)), 8)
#else
#define vonk_i64(number) vonk_slice(&(int64_t){(int64_t)(number)}, 8)
#define vonk_f64(number) vonk_slice(&(double){(double)(number)}, 8)
#endif

/* For the functions below, when bytes are read as something of another size. */
VONK_API void vonk_size_mismatch(size_t found, size_t expected);
VONK_API void vonk_not_a_number(vonk_bytes bytes);

/* Copies bytes into a variable. If the sizes differ it is zeroed, the result is false, and a task
 * fails. */
static inline bool vonk_load(vonk_bytes bytes, void *into, size_t size)
{
    if (bytes.size == size) {
        memcpy(into, bytes.data, size);
        return true;
    }
    memset(into, 0, size);
    vonk_size_mismatch(bytes.size, size);
    return false;
}

#define VONK_LOAD(bytes, variable) \
    (VONK_DETAIL_PLAIN(variable), vonk_load(bytes, &(variable), sizeof(variable)))

/* These two, vonk_left, vonk_right and vonk_next_item cannot return an error. Given the wrong kind
 * of bytes they fail the task, or in a driver print why and exit with status 1. There an absent
 * record or side, whose `data` is NULL, is 0. */
static inline int64_t vonk_to_i64(vonk_bytes bytes)
{
    int64_t number = 0;
    if (bytes.size == sizeof number)
        memcpy(&number, bytes.data, sizeof number);
    else
        vonk_not_a_number(bytes);
    return number;
}

static inline double vonk_to_f64(vonk_bytes bytes)
{
    int64_t bits = vonk_to_i64(bytes);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* Takes the next word, between ASCII white space, off the front of `text`. False at the end. */
static inline bool vonk_next_word(vonk_bytes *text, vonk_bytes *word)
{
    const uint64_t spaces = UINT64_C(1) << ' ' | UINT64_C(0x1f) << '\t';
    const unsigned char *bytes = (const unsigned char *)text->data;
    size_t start = 0, end, size = text->size;
    while (start < size && bytes[start] <= ' ' && (spaces >> bytes[start] & 1)) start++;
    if (start == size) return false;
    for (end = start + 1; end < size && (bytes[end] > ' ' || !(spaces >> bytes[end] & 1));) end++;
    *word = vonk_slice(bytes + start, end - start);
    *text = vonk_slice(bytes + end, size - end);
    return true;
}

/* The sides of a join's value, borrowed from it. `data` is NULL for a side that had no match. */
VONK_API vonk_bytes vonk_left(vonk_bytes joined);
VONK_API vonk_bytes vonk_right(vonk_bytes joined);

/* Takes the next item, borrowed, off the front of a list that vonk_group_by_key or vonk_cogroup
 * made. False at the end. */
VONK_API bool vonk_next_item(vonk_bytes *list, vonk_bytes *item);

#ifdef __cplusplus
}
#endif

#endif
