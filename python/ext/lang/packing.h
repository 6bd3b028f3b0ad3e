/* Objects as plain values, which need no pickle. A packed object is TAG_PACKED, a sized recipe,
 * and one value. The recipe is a `packing` and then the name of a class or function.
 * vonk._packing chooses the packing of each class, and makes and resolves the names. */
#pragma once

#include "internal.h"

/* Checkpoints store these: only ever add. Each says what the value is. */
typedef enum packing {
    PACKING_NONE,
    PACKING_CALL = 'c',        /* The one argument of the class. */
    PACKING_NAMED_TUPLE = 't', /* A tuple. */
    PACKING_INSTANCE = 'i',    /* A dict of attributes. */
    PACKING_ARRAY = 'a',       /* (shape, type, bytes) */
    PACKING_GLOBAL = 'g',      /* None: the name stands for the object itself. */
    /* What __reduce__ gave after its callable: the arguments, then perhaps the state, a list of
     * items, and a list of keys and values in turn. */
    PACKING_REDUCED = 'r',
} packing;

/* What vonk._packing said of a class or a name. `reply` backs the rest; the receiver owns it. */
typedef struct py_answer {
    PyObject *reply;
    PyObject *object;
    packing kind;
    bool flag;
} py_answer;

/* `object` makes the value, or is None. `flag`: nothing could tell a copy from the original. */
bool py_ask_packer(PyTypeObject *type, py_answer *out);
/* `object` is the bytes that name a class or function, or None if it has to travel by value. */
bool py_ask_name(PyObject *global, py_answer *out);
/* `object` is what was named. `flag`: setting an instance's attribute only stores it. */
bool py_ask_named(vk_bytes name, py_answer *out);

typedef struct py_encoder {
    vk_buf *out;
    bool key;   /* Refuse what is mutable, or is not equal to itself. */
    bool lists; /* Take lists all the same. */
    /* Mutable or large parts that have other references, and so may turn up again. */
    PyObject *few[8];
    size_t few_count;
    vk_map shared;
} py_encoder;

/* These are false if the value has to be pickled, and may leave an exception set. */
bool py_put_value(py_encoder *encoder, PyObject *object, int depth);
bool py_put_items(py_encoder *encoder, tag kind, PyObject *sequence, int depth);
bool py_put_dict(py_encoder *encoder, PyObject *dict, int depth);
bool py_put_packed(py_encoder *encoder, PyObject *object, int depth);
/* What comes before a named tuple's items. It leaves no exception. */
bool py_put_tuple_class(vk_buf *out, PyObject *type);
bool py_is_first_visit(py_encoder *encoder, PyObject *object, int depth);

/* Whether an immutable part, written from `start`, is small or new. A large one that was copied
 * each time could make a megabyte of memory into gigabytes. */
static inline bool py_is_cheap_copy(py_encoder *encoder, PyObject *object, size_t start, int depth)
{
    return encoder->out->size - start < VK_LARGE_PART || py_is_first_visit(encoder, object, depth);
}

static inline bool py_is_scalar(PyObject *object)
{
    return PyUnicode_CheckExact(object) || PyLong_CheckExact(object) ||
           PyFloat_CheckExact(object) || PyBytes_CheckExact(object) || PyBool_Check(object) ||
           object == Py_None;
}

static inline vk_bytes py_written_since(const py_encoder *encoder, size_t start)
{
    return (vk_bytes){encoder->out->data + start, encoder->out->size - start};
}

/* These give new references. `py_read_packed` starts after the tag. */
PyObject *py_read_value(vk_cursor *in, int depth);
PyObject *py_read_name(vk_cursor *in, int depth); /* Any value; quickest for a recurring str. */
PyObject *py_read_packed(vk_cursor *in, int depth);
PyObject *py_malformed(void);
