/* Keys: PySpark's hash, Python's equality, and Python's order as bytes. */
#include "internal.h"

#include "base/memory/map.h"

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

static bool hash_tuple(PyObject *tuple, int64_t *out)
{
    if (Py_EnterRecursiveCall(" while hashing a key")) return false;
    uint64_t hash = 0x345678;
    int64_t item = 0;
    bool ok = true;
    for (Py_ssize_t i = 0; ok && i < Py_SIZE(tuple); i++) {
        ok = py_portable_hash(PyTuple_GetItem(tuple, i), &item);
        hash = (hash ^ (uint64_t)item) * 1000003 & INT64_MAX;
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

static inline bool is_encoded_text(vk_value key)
{
    return !vk_value_is_live(key) && key.size && key.data[0] == TAG_STR;
}

static bool hash_encoded_text(vk_task *task, vk_record *record)
{
    PyObject *text = py_object(record->key);
    if (!text) return py_fail(task);
    record->hash = (uint64_t)PyObject_Hash(text);
    Py_DECREF(text);
    return true;
}

bool py_keyed(vk_task *task, vk_record *record, vk_slot *slot)
{
    if (!record->paired && !py_split(task, record, VK_NEED_EXACTLY, slot)) return false;
    record->hashed = true;
    if (record->key.size == LIVE_OBJECT) return hash_live_key(task, record, slot);

    vk_value number = py_as_number(record->key);
    if (number.size == LIVE_INT && !vk_value_is_live(record->key)) {
        record->hash = (uint64_t)hash_int(number.integer);
        return true;
    }
    if (is_encoded_text(record->key)) return hash_encoded_text(task, record);
    return py_keep(task, &slot->objects[0], py_object(record->key), &record->key) &&
           hash_live_key(task, record, slot);
}

int py_keyed_as_text(vk_task *task, vk_record *record, vk_slot *slot)
{
    if (!record->paired && !py_split(task, record, VK_NEED_EXACTLY, slot)) return -1;
    if (is_encoded_text(record->key)) {
        vk_cursor in = vk_cursor_over((vk_bytes){record->key.data + 1, record->key.size - 1});
        record->hash = vk_hash_bytes(vk_read_bytes(&in));
        return 1;
    }
    if (record->key.size != LIVE_OBJECT || !PyUnicode_CheckExact((PyObject *)record->key.object))
        return 0;
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(record->key.object, &size);
    if (!text) { /* It has a lone surrogate. */
        PyErr_Clear();
        return 0;
    }
    record->hash = vk_hash_bytes((vk_bytes){(const uint8_t *)text, (size_t)size});
    slot->bytes.size = 0;
    py_put_sized(&slot->bytes, TAG_STR, text, (size_t)size);
    record->key = vk_value_of(vk_buf_bytes(&slot->bytes));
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
    static vk_buf encoded; /* No Python code runs while it is in use, so the GIL guards it. */
    if (vk_value_is_live(key)) {
        encoded.size = 0;
        if (key.size != LIVE_OBJECT)
            py_encode(task, key, &encoded);
        else if (!py_encode_key(key.object, true, &encoded))
            return 0;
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
