/* Python's language table, and its encoding of records for the driver's side. Every function
 * needs the GIL, and one that fails leaves a Python exception set, as does a task that ends in
 * VK_USER. Whoever runs a task clears any exception afterwards, whatever the code.
 *
 * The table calls back into the module vonk._codec, which it imports at first need:
 *
 *     dumps(value) -> bytes, loads(bytes)   values that have no direct encoding
 *     load_functions(bytes) -> tuple        a node's functions, None where one is absent
 *
 * and likewise into vonk._packing, for objects that can be encoded as plain values, and into
 * vonk._compiler. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/memory/buf.h"

extern const struct vk_lang vk_python_lang;

/* Once, from the module's start. Adds the type ResultIterable and the function portable_hash. */
bool vk_python_lang_init(PyObject *module);

/* Appends how the functions since the last call fared with the compiler, as a task reports it. */
void vk_python_take_function_notes(vk_buf *out);

/* Appends items `start` to `stop` - 1 of a list to `out`, as blocks of records. */
bool vk_python_encode_records(PyObject *list, Py_ssize_t start, Py_ssize_t stop, vk_buf *out);
/* Appends the records in `blocks` to a list. */
bool vk_python_decode_records(vk_bytes blocks, PyObject *list);
