/* Records, as they pass between operators, and the blocks that they are stored in.
 *
 * A value is either encoded, a slice of bytes that only its language can read, or live, in a form
 * that is private to the language. Records stay in whichever form they have until an operator or
 * a user's function needs the other. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

#define VK_RECORD_LIMIT ((size_t)2000 << 20)

/* Sizes from here up name a language's live forms. */
#define VK_LIVE (SIZE_MAX - 7)

typedef struct vk_value {
    union {
        const uint8_t *data;
        void *object;
        int64_t integer;
        double real;
    };
    size_t size;
} vk_value;

typedef struct vk_record {
    vk_value key; /* Only if `paired`; otherwise the value is the whole record. */
    vk_value value;
    uint64_t hash; /* Of the key, only if `hashed`. */
    bool paired;
    bool hashed;
} vk_record;

static inline bool vk_value_is_live(vk_value value)
{
    return value.size >= VK_LIVE;
}

static inline vk_value vk_value_of(vk_bytes bytes)
{
    return (vk_value){.data = bytes.data, .size = bytes.size};
}

static inline vk_bytes vk_value_bytes(vk_value value)
{
    return (vk_bytes){value.data, value.size};
}

/* memcpy, without the call for the short values that most records have. */
static inline uint8_t *vk_copy(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size > 16) {
        memcpy(to, from, size);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
    return to + size;
}

/* The same for memcmp() == 0. */
static inline bool vk_same(const uint8_t *a, const uint8_t *b, size_t size)
{
    if (size > 16) return memcmp(a, b, size) == 0;
    if (size >= 8) return !memcmp(a, b, 8) && !memcmp(a + size - 8, b + size - 8, 8);
    if (size >= 4) return !memcmp(a, b, 4) && !memcmp(a + size - 4, b + size - 4, 4);
    return !size || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

/* The stored form: varint (key size << 2 | hashed << 1 | paired), varint value size, the hash if
 * there is one, the key, the value. Both must be encoded. */
VK_HOT_INLINE void vk_record_put(vk_buf *out, const vk_record *record)
{
    size_t key_size = record->paired ? record->key.size : 0;
    size_t most = 2 * VK_VARINT_MAX + sizeof record->hash + key_size + record->value.size;
    uint8_t *at = vk_buf_reserve(out, most);
    at = vk_store_varint(at, key_size << 2 | (size_t)record->hashed << 1 | record->paired);
    at = vk_store_varint(at, record->value.size);
    if (record->hashed) at = vk_copy(at, (const uint8_t *)&record->hash, sizeof record->hash);
    at = vk_copy(at, record->key.data, key_size);
    at = vk_copy(at, record->value.data, record->value.size);
    out->size = (size_t)(at - out->data);
}

static inline size_t vk_record_content_size(const vk_record *encoded)
{
    return (encoded->paired ? encoded->key.size : 0) + encoded->value.size;
}

/* The size of the stored record that starts `in`, by what it says itself; 0 if that is malformed.
 */
static inline size_t vk_record_stored_size(vk_cursor in)
{
    const uint8_t *start = in.at;
    uint64_t head = vk_read_at_most(&in, VK_RECORD_LIMIT << 2 | 3);
    uint64_t value_size = vk_read_at_most(&in, VK_RECORD_LIMIT);
    size_t hash_size = head & 2 ? sizeof(uint64_t) : 0;
    return in.failed ? 0 : (size_t)(in.at - start) + hash_size + (head >> 2) + value_size;
}

/* The record borrows the input. False if it is malformed. */
VK_HOT_INLINE bool vk_record_read(vk_cursor *in, vk_record *out)
{
    uint64_t head = vk_read_varint(in), value_size = vk_read_varint(in);
    out->paired = head & 1;
    out->hashed = head & 2;
    if (out->hashed) out->hash = vk_read_u64(in);
    out->key = vk_value_of(vk_read_raw(in, head >> 2));
    out->value = vk_value_of(vk_read_raw(in, value_size));
    return !in->failed;
}
