/* What the parts of Python's language table share. Everything needs the GIL. */
#pragma once

#include "python.h"

#include "compiled/datums.h"
#include "ops/lang.h"

/* Live forms. Numbers that the engine makes or adds up need no object. */
#define LIVE_OBJECT VK_LIVE
#define LIVE_INT (VK_LIVE + 1)
#define LIVE_FLOAT (VK_LIVE + 2)
#define LIVE_DATUM (VK_LIVE + 3) /* The address of any other vk_datum but an object. */

/* An encoded value is a tag and what it says here. Checkpoints store these: only ever add. */
typedef enum tag {
    TAG_NONE,
    TAG_FALSE,
    TAG_TRUE,
    TAG_INT,   /* A signed varint. */
    TAG_FLOAT, /* Eight bytes. */
    TAG_STR,   /* From here to TAG_PICKLE: a size, and that many bytes. UTF-8. */
    TAG_BYTES,
    TAG_BIG,    /* An int as hex() spells it, with a terminator. */
    TAG_PICKLE, /* What vonk._codec.dumps gave. */
    TAG_TUPLE,  /* A count, and the items. */
    TAG_LIST,
    TAG_DICT,   /* A count, and each key and value. */
    TAG_GROUP,  /* A count, a size, and the values as a pile holds them. */
    TAG_PACKED, /* See packing.h. */
    TAG_SHARED, /* A size, and in that many bytes an 8-byte id and one value. See sharing.h. */
} tag;

/* Deeper values, and so cycles, are pickled. Joins of joins can nest further when encoded. */
enum { ENCODE_DEPTH_LIMIT = 64, DECODE_DEPTH_LIMIT = 1000 };

static inline vk_value live(PyObject *object)
{
    return (vk_value){.object = object, .size = LIVE_OBJECT};
}

static inline vk_datum py_datum(vk_value value)
{
    vk_datum datum;
    vk_move(&datum, value.object);
    return datum;
}

/* The value may borrow `*datum`. */
static inline vk_value py_value_of(const vk_datum *datum)
{
    if (datum->kind == VK_KIND_INT) return (vk_value){.integer = datum->integer, .size = LIVE_INT};
    if (datum->kind == VK_KIND_FLOAT) return (vk_value){.real = datum->real, .size = LIVE_FLOAT};
    if (datum->kind == VK_KIND_OBJECT) return live(datum->object);
    return (vk_value){.object = (void *)datum, .size = LIVE_DATUM};
}

/* Changes whenever Python code may have run, which can change what a compiled function reads. */
extern uint64_t py_epoch;
/* The task that last loaded functions. */
extern vk_task *py_task;
/* A new list of the functions that its operators hold. */
PyObject *py_loaded_functions(void);

/* For an exception that is set; always false. */
bool py_fail(vk_task *task);

/* Takes `object`, which may be NULL after an exception, into `*holder`. */
static inline bool py_keep(vk_task *task, void **holder, PyObject *object, vk_value *out)
{
    PyObject *previous = *holder;
    *holder = object;
    *out = live(object);
    Py_XDECREF(previous);
    return object || py_fail(task);
}

/* Calls a function of the package; a new reference. */
typedef enum py_hook {
    HOOK_DUMPS,
    HOOK_LOADS,
    HOOK_LOAD_FUNCTIONS,
    HOOK_PACKER,
    HOOK_NAME,
    HOOK_NAMED,
    HOOK_COMPILE,
    HOOK_CLASSIFY,
    HOOK_RESTATE_PATTERN,
    HOOK_LOOK_AROUND,
    HOOK_IS_FROM_SIGNAL,
} py_hook;
PyObject *py_call_hook(py_hook hook, PyObject *argument);
PyObject *py_call_hook_on_bytes(py_hook hook, vk_bytes bytes);

/* packing.c remembers the answers of vonk._packing for each thread. A class's token holds only for
 * one task or one shipment, so they are forgotten between those. */
void py_forget_packers(void);

/* encode.c */
bool py_encode_object(PyObject *object, vk_buf *out);
/* Only None, bool, int, float but NaN, str, bytes and tuples of them, and lists too if `lists`.
 * False for anything else, with no exception. It runs no Python code. */
bool py_encode_key(PyObject *object, bool lists, vk_buf *out);
/* The same for a live value of any form. */
bool py_encode_plain(vk_value value, py_allowance allowed, vk_buf *out);
bool py_encode(vk_task *task, vk_value value, vk_buf *out);

/* The size of what is written next goes where the first leaves a byte for it. */
size_t py_leave_room_for_size(vk_buf *out);
void py_put_size_at(vk_buf *out, size_t start);

static inline void py_put_head(vk_buf *out, tag kind, uint64_t number)
{
    uint8_t *at = vk_buf_reserve(out, 1 + VK_VARINT_MAX);
    *at = (uint8_t)kind;
    out->size = (size_t)(vk_store_varint(at + 1, number) - out->data);
}

static inline void py_put_int(vk_buf *out, int64_t number)
{
    py_put_head(out, TAG_INT, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}

static inline void py_put_float(vk_buf *out, double number)
{
    uint8_t *at = vk_buf_reserve(out, 1 + sizeof number);
    *at = TAG_FLOAT;
    memcpy(at + 1, &number, sizeof number);
    out->size += 1 + sizeof number;
}

static inline void py_put_sized(vk_buf *out, tag kind, const void *data, size_t size)
{
    uint8_t *at = vk_buf_reserve(out, 1 + VK_VARINT_MAX + size);
    *at++ = (uint8_t)kind;
    out->size = (size_t)(vk_copy(vk_store_varint(at, size), data, size) - out->data);
}

/* decode.c. These give new references. */
PyObject *py_decode(vk_bytes bytes);
PyObject *py_text(vk_bytes utf8);
PyObject *py_pair(vk_value key, vk_value value);
void py_skip(vk_cursor *in);
vk_part_finder py_find_parts;

static inline PyObject *py_object(vk_value value)
{
    if (VK_LIKELY(value.size == LIVE_OBJECT)) return Py_NewRef((PyObject *)value.object);
    if (value.size == LIVE_INT) return PyLong_FromLongLong(value.integer);
    if (value.size == LIVE_FLOAT) return PyFloat_FromDouble(value.real);
    if (value.size == LIVE_DATUM) return py_export(py_datum(value));
    return py_decode(vk_value_bytes(value));
}

static inline PyObject *py_record(const vk_record *record)
{
    return record->paired ? py_pair(record->key, record->value) : py_object(record->value);
}

/* The value as LIVE_INT or LIVE_FLOAT if it is exactly such a number, or else as it was. */
static inline vk_value py_as_number(vk_value value)
{
    if (value.size == LIVE_OBJECT) {
        PyObject *object = value.object;
        int overflow = 0;
        if (PyFloat_CheckExact(object))
            return (vk_value){.real = PyFloat_AsDouble(object), .size = LIVE_FLOAT};
        if (!PyLong_CheckExact(object)) return value;
        int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
        return overflow ? value : (vk_value){.integer = number, .size = LIVE_INT};
    }
    if (vk_value_is_live(value)) return value;
    vk_cursor in = vk_cursor_over(vk_value_bytes(value));
    uint8_t kind = vk_read_u8(&in);
    if (kind == TAG_INT) return (vk_value){.integer = vk_read_signed(&in), .size = LIVE_INT};
    if (kind == TAG_FLOAT) return (vk_value){.real = vk_read_double(&in), .size = LIVE_FLOAT};
    return value;
}

/* table.c */
bool py_is_slight(vk_bytes encoded);

/* calls.c. The first gives NULL for None, and holds the tuple `siblings`. */
vk_function *py_function_of(PyObject *siblings, size_t index, uint32_t partition);
bool py_load(vk_task *task, vk_bytes blob, uint32_t partition, vk_function **functions,
             size_t count);
void py_unload(vk_function *function);
bool py_map(vk_task *task, vk_function *function, vk_record *record);
int py_test(vk_task *task, vk_function *function, vk_record *record);
bool py_place(vk_task *task, vk_function *function, vk_value key, uint32_t partitions,
              uint32_t *out);
bool py_expand(vk_task *task, vk_function *function, const vk_record *record);
bool py_enter(vk_task *task, vk_function *function, vk_stream *records, bool indexed);
int py_next(vk_task *task, vk_function *function, vk_record *out);
bool py_seed(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
             vk_value *total);
bool py_fold(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
             vk_value *total);

/* shapes.c */
bool py_split(vk_task *task, vk_record *record, vk_need need, vk_slot *slot);
bool py_whole(vk_task *task, vk_record *record, vk_slot *slot);
bool py_tuple(vk_task *task, const vk_value *items, size_t count, vk_slot *slot, vk_value *out);
bool py_group(vk_task *task, const vk_pile *values, vk_slot *slot, vk_value *out);

/* keys.c */
bool py_portable_hash(PyObject *key, int64_t *out);
bool py_keyed(vk_task *task, vk_record *record, vk_slot *slot);
int py_keyed_quickly(vk_task *task, vk_record *record, vk_slot *slot);
int py_equal(vk_task *task, vk_value a, vk_value b);
int py_less(vk_task *task, vk_value a, vk_value b);
int py_normalise(vk_task *task, vk_value key, vk_slot *slot, vk_bytes *out, uint64_t *kind);

/* foreign.c */
bool py_from_bytes(vk_task *task, vk_bytes bytes, vk_content content, vk_slot *slot, vk_value *out);
bool py_from_writable(vk_task *task, const vk_writable *writable, vk_slot *slot, vk_value *out);
bool py_to_line(vk_task *task, const vk_record *record, vk_slot *slot, vk_bytes *out);
bool py_to_writable(vk_task *task, vk_value value, vk_arena *arena, vk_writable *out);

/* iterators.c */
bool py_iterators_init(void);
/* What a per-partition function is given. Detach it before the stream closes. */
PyObject *py_records_iterator(vk_stream *records);
void py_records_detach(PyObject *iterator);
/* The next record of any iterator, as a stream gives it; but -1 leaves an exception set. Only a
 * partition's iterator spares making an object. `*holder` starts NULL, and is the caller's. */
int py_pull(PyObject *iterator, vk_record *out, PyObject **holder);
PyTypeObject *py_make_type(const char *name, size_t size, PyType_Slot *slots);
void py_free_object(PyObject *self);
/* A sized iterable that reads a copy of the pile each time. */
PyObject *py_stored_values(const vk_pile *values);
bool py_are_stored_values(PyObject *object);

/* reductions.c */
bool py_add_reductions(PyObject *module);

/* result_iterable.c */
typedef struct result_iterable {
    PyObject_HEAD PyObject *data;
} result_iterable;

extern PyTypeObject *py_result_iterable_type;
bool py_result_iterable_init(PyObject *module);
PyObject *py_result_iterable(PyObject *data); /* Takes `data`, which may be NULL. */
