/* Keys: PySpark's hash, Python's equality, and Python's order as bytes. */
#include "internal.h"

#include "base/memory/map.h"
#include "base/text/utf8.h"

#include <endian.h>
#include <math.h>

/* hash(int) is the remainder by this prime, with the sign kept. */
#define INT_HASH_MODULUS ((INT64_C(1) << 61) - 1)

static int64_t hash_int(int64_t number)
{
    if (VK_UNLIKELY(number >= INT_HASH_MODULUS || number <= -INT_HASH_MODULUS))
        number %= INT_HASH_MODULUS;
    return number == -1 ? -2 : number;
}

enum { TUPLE_HASH_START = 0x345678 };

static inline uint64_t add_to_tuple_hash(uint64_t hash, int64_t item)
{
    return (hash ^ (uint64_t)item) * 1000003 & INT64_MAX;
}

static bool hash_tuple(PyObject *tuple, int64_t *out)
{
    if (Py_EnterRecursiveCall(" while hashing a key")) return false;
    uint64_t hash = TUPLE_HASH_START;
    int64_t item = 0;
    bool ok = true;
    for (Py_ssize_t i = 0; ok && i < Py_SIZE(tuple); i++) {
        ok = py_portable_hash(PyTuple_GetItem(tuple, i), &item);
        hash = add_to_tuple_hash(hash, item);
    }
    Py_LeaveRecursiveCall();
    *out = (int64_t)hash ^ Py_SIZE(tuple);
    return ok;
}

/* hash(), but the same in every process for None and for tuples that hold it. */
bool py_portable_hash(PyObject *key, int64_t *out)
{
    if (!PyUnicode_CheckExact(key) && !PyLong_CheckExact(key) && PyTuple_Check(key))
        return hash_tuple(key, out);
    *out = key == Py_None ? 0 : PyObject_Hash(key);
    return *out != -1;
}

static bool hash_live_key(vk_task *task, vk_record *record, vk_slot *slot)
{
    PyObject *key = record->key.object;
    if (!py_portable_hash(key, (int64_t *)&record->hash)) return py_fail(task);
    slot->bytes.size = 0;
    if (py_encode_key(key, false, &slot->bytes))
        record->key = vk_value_of(vk_buf_bytes(&slot->bytes));
    return true;
}

/* Python's own hash of bytes, which is also that of ASCII text. It is outside the stable ABI, so it
 * is used only if it is there and agrees with hash(). */
typedef struct hash_definition {
    Py_hash_t (*hash)(const void *data, Py_ssize_t size);
} hash_definition;
extern hash_definition *PyHash_GetFuncDef(void) __attribute__((weak, visibility("default")));

static bool can_hash_bytes(void)
{
    static int verdict = -1;
    if (VK_LIKELY(verdict >= 0)) return verdict;
    PyObject *sample = PyUnicode_FromString("a");
    verdict =
        sample && PyHash_GetFuncDef && PyHash_GetFuncDef()->hash("a", 1) == PyObject_Hash(sample);
    Py_XDECREF(sample);
    return verdict;
}

/* The hash of the encoded value at `in`. False for one that is not a scalar or a tuple of them, is
 * a NaN, or cannot be decoded: only its object can say. */
static bool hash_encoded(vk_cursor *in, int64_t *out, int depth)
{
    vk_cursor start = *in;
    tag kind = (tag)vk_read_u8(in);
    if (kind == TAG_INT || kind <= TAG_TRUE) {
        *out = kind == TAG_INT ? hash_int(vk_read_signed(in)) : kind == TAG_TRUE;
        return !in->failed;
    }
    if (kind == TAG_TUPLE) {
        uint64_t hash = TUPLE_HASH_START, count = vk_read_count(in);
        for (uint64_t i = 0; i < count; i++) {
            if (depth == ENCODE_DEPTH_LIMIT || !hash_encoded(in, out, depth + 1)) return false;
            hash = add_to_tuple_hash(hash, *out);
        }
        *out = (int64_t)(hash ^ count);
        return !in->failed;
    }
    if (kind > TAG_BYTES || (kind == TAG_FLOAT && isnan(vk_read_double(in)))) return false;
    vk_bytes text = kind == TAG_FLOAT ? (vk_bytes){0} : vk_read_bytes(in);
    if (text.size && vk_ascii_prefix(text) == text.size && can_hash_bytes()) {
        *out = PyHash_GetFuncDef()->hash(text.data, (Py_ssize_t)text.size);
        if (*out != -1) return true;
    }
    PyObject *object = py_decode((vk_bytes){start.at, start.left - in->left});
    if (object) *out = PyObject_Hash(object);
    Py_XDECREF(object);
    PyErr_Clear();
    return object != NULL;
}

/* Encodes a live key into the slot, if that keeps its meaning. */
static inline bool as_encoded(vk_value *key, vk_slot *slot)
{
    if (!vk_value_is_live(*key)) return true;
    slot->bytes.size = 0;
    if (!py_encode_plain(*key, PY_IMMUTABLE, &slot->bytes)) return false;
    *key = vk_value_of(vk_buf_bytes(&slot->bytes));
    return true;
}

bool py_keyed(vk_task *task, vk_record *record, vk_slot *slot)
{
    if (!record->paired && !py_split(task, record, VK_NEED_EXACTLY, slot)) return false;
    record->hashed = true;
    vk_value key = record->key;
    if (key.size == LIVE_OBJECT) return hash_live_key(task, record, slot);
    if (as_encoded(&record->key, slot)) {
        vk_cursor in = vk_cursor_over(vk_value_bytes(record->key));
        if (key.size == LIVE_INT) record->hash = (uint64_t)hash_int(key.integer);
        if (key.size == LIVE_INT || hash_encoded(&in, (int64_t *)&record->hash, 0)) return true;
    }
    return py_keep(task, &slot->objects[0], py_object(key), &record->key) &&
           hash_live_key(task, record, slot);
}

/* Text, or a tuple of texts, ints and Nones. Among such keys, equal ones have equal bytes. */
static inline bool has_one_spelling(vk_bytes key)
{
    if (!key.size || key.data[0] != TAG_TUPLE) return key.size && key.data[0] == TAG_STR;
    for (vk_cursor in = vk_cursor_over(key); in.left;) {
        tag kind = (tag)vk_read_u8(&in);
        if (kind == TAG_STR)
            vk_read_bytes(&in);
        else if (kind == TAG_INT || kind == TAG_TUPLE)
            vk_read_varint(&in);
        else if (kind != TAG_NONE)
            return false;
    }
    return true;
}

int py_keyed_quickly(vk_task *task, vk_record *record, vk_slot *slot)
{
    if (!record->paired && !py_split(task, record, VK_NEED_EXACTLY, slot)) return -1;
    vk_value key = record->key;
    if (key.size == LIVE_DATUM && py_datum(key).kind == VK_KIND_STR) {
        /* It is hashed where it is: reading bytes that were just copied would stall. */
        vk_bytes text = vk_datum_bytes(py_datum(key));
        record->hash = vk_hash_bytes(text);
        slot->bytes.size = 0;
        py_put_sized(&slot->bytes, TAG_STR, text.data, text.size);
        record->key = vk_value_of(vk_buf_bytes(&slot->bytes));
        return 1;
    }
    if (!as_encoded(&key, slot) || !has_one_spelling(vk_value_bytes(key))) return 0;
    vk_cursor in = vk_cursor_over(vk_value_bytes(key));
    record->hash =
        vk_hash_bytes(vk_read_u8(&in) == TAG_STR ? vk_read_bytes(&in) : vk_value_bytes(key));
    record->key = key;
    return 1;
}

static int compare(vk_task *task, vk_value a, vk_value b, int operation)
{
    PyObject *first = py_object(a);
    PyObject *second = first ? py_object(b) : NULL;
    int verdict = second ? PyObject_RichCompareBool(first, second, operation) : -1;
    Py_XDECREF(first);
    Py_XDECREF(second);
    if (verdict < 0) py_fail(task);
    return verdict;
}

int py_equal(vk_task *task, vk_value a, vk_value b)
{
    return compare(task, a, b, Py_EQ);
}

int py_less(vk_task *task, vk_value a, vk_value b)
{
    return compare(task, a, b, Py_LT);
}

static void put_ordered(vk_buf *out, uint64_t bits)
{
    vk_buf_put_u64(out, htobe64(bits));
}

static void put_ordered_int(vk_buf *out, int64_t number)
{
    put_ordered(out, (uint64_t)number ^ UINT64_C(1) << 63);
}

static bool put_ordered_float(vk_buf *out, double number)
{
    uint64_t bits;
    number += 0.0; /* -0.0 equals 0.0. */
    memcpy(&bits, &number, sizeof bits);
    put_ordered(out, bits >> 63 ? ~bits : bits | UINT64_C(1) << 63);
    return !isnan(number);
}

/* Ends in two zeros, which sort before anything that could follow: a zero gets 0xff after it. */
static void put_terminated(vk_buf *out, vk_bytes text)
{
    uint8_t *at = vk_buf_reserve(out, 2 * text.size + 2);
    for (size_t i = 0; i < text.size; i++) {
        *at++ = text.data[i];
        if (text.data[i] == 0) *at++ = 0xff;
    }
    at[0] = at[1] = 0;
    out->size = (size_t)(at + 2 - out->data);
}

/* Two keys are of one kind if their types and lengths agree throughout; bools count as ints. */
static bool normalise_parts(vk_cursor *in, vk_buf *out, uint64_t *kind)
{
    for (size_t left = 1; left && !in->failed; left--) {
        tag part = (tag)vk_read_u8(in);
        size_t count = 0;
        if (part == TAG_INT || part == TAG_FALSE || part == TAG_TRUE) {
            put_ordered_int(out, part == TAG_INT ? vk_read_signed(in) : part == TAG_TRUE);
            part = TAG_INT;
        } else if (part == TAG_STR || part == TAG_BYTES) {
            put_terminated(out, vk_read_bytes(in));
        } else if (part == TAG_TUPLE || part == TAG_LIST) {
            left += count = vk_read_count(in);
        } else if (part != TAG_FLOAT || !put_ordered_float(out, vk_read_double(in))) {
            return false;
        }
        *kind = vk_mix(*kind + (count << 8 | part));
    }
    return !in->failed;
}

int py_normalise(vk_task *task, vk_value key, vk_slot *slot, vk_bytes *out, uint64_t *kind)
{
    (void)task;
    static vk_buf encoded; /* No Python code runs while it is in use, so the GIL guards it. */
    if (vk_value_is_live(key)) {
        encoded.size = 0;
        if (!py_encode_plain(key, PY_SORTABLE, &encoded)) return 0;
    }
    vk_cursor in =
        vk_cursor_over(vk_value_is_live(key) ? vk_buf_bytes(&encoded) : vk_value_bytes(key));
    slot->bytes.size = 0;
    *kind = 0;

    /* UTF-8 sorts by code point as it is, and alone it needs no terminator. */
    if (in.left && (in.at[0] == TAG_STR || in.at[0] == TAG_BYTES)) {
        *kind = vk_read_u8(&in);
        *out = vk_read_bytes(&in);
        if (!vk_value_is_live(key)) return 1;
        vk_buf_put(&slot->bytes, out->data, out->size);
    } else if (!normalise_parts(&in, &slot->bytes, kind)) {
        return 0;
    }
    *out = vk_buf_bytes(&slot->bytes);
    return 1;
}
