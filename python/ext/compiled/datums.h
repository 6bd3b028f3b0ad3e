/* The machine's values (src/eval) to and from Python's objects and their encoding.
 * Everything needs the GIL. */
#pragma once

#include "lang/python.h"

#include "eval/regex.h"

/* A longer str or bytes stays the object that it is: copying it in would cost more than it saves.
 */
enum { PY_LONGEST_IMPORTED = 4096 };

/* The bits in the `size` of an object's datum. */
enum {
    PY_CAPTURED = 1, /* One of the function's constants. */
    PY_INERT = 2,    /* Opaque, but nothing that a builtin does with it has an effect. */
};

/* objects.c. The datum borrows `object`; with `pin`, the machine holds that until its next run. */
vk_datum py_import(vk_vm *vm, PyObject *object, bool pin);
/* The same for an object that the machine takes; NULL, after an exception, gives a doubt. */
vk_datum py_import_result(vk_vm *vm, PyObject *object);
/* Whether an exception is set, and is not a signal's, which would not come twice. */
bool py_has_ordinary_error(void);
/* A new reference. A box becomes an object only once, and that is its twin from then on. */
PyObject *py_export(vk_datum value);
/* For a class of plain named tuples; otherwise NULL. It lives as long as the process. */
const vk_tuple_class *py_tuple_class(PyTypeObject *type);

/* How many boxes have twins. While there are none, no record needs to be searched for one. */
extern size_t py_twin_count;
void py_release_pin(void *pin);

/* patterns.c. A new reference, and the same object each time. */
PyObject *py_export_match(vk_match *match);

/* codec.c. A doubt for what only an object can stand for. The datum borrows the bytes. */
vk_datum py_decode_datum(vk_vm *vm, vk_bytes encoded);

typedef enum py_allowance {
    PY_IMMUTABLE, /* Scalars and plain tuples. */
    PY_SORTABLE,  /* And lists. */
    PY_ANY,
} py_allowance;

/* Appends what encoding the object would. False, perhaps with some bytes written, if the value
 * holds more than is allowed, or has parts whose identity the encoder of objects has to see. */
bool py_encode_datum(vk_datum value, py_allowance allowed, vk_buf *out);
