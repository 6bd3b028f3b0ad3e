/* Python values to and from the engine's, for the bindings. Every function needs the GIL, and one
 * that fails leaves a Python exception set. */
#pragma once

#include "lang/python.h"

#include "base/conf/conf.h"
#include "base/memory/vec.h"

/* Runs a statement that may block, letting other Python threads run meanwhile. */
#define VK_PY_UNLOCKED(statement)                    \
    do {                                             \
        PyThreadState *state_ = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(state_);                \
    } while (0)

/* Both raise the matching class of vonk.errors, and return NULL. */
PyObject *vk_py_raise(const vk_error *err);
PyObject *vk_py_raise_message(vk_code code, const char *message);

/* Texts are UTF-8, and other bytes pass both ways as in os.fsdecode. NULL is None. */
PyObject *vk_py_text(const char *text);
PyObject *vk_py_bytes(vk_bytes bytes);
PyObject *vk_py_text_list(const vk_strings *texts);
PyObject *vk_py_conf_dict(const vk_conf *conf);
/* A list of bytes, from items written by vk_buf_put_bytes. */
PyObject *vk_py_bytes_list(vk_bytes items);
/* Takes `item`, which may be NULL after a failure. */
bool vk_py_append(PyObject *list, PyObject *item);

/* Converters for "O&". What they fill starts zeroed, and the caller frees it in any case. */
int vk_py_as_text(PyObject *text_or_none, void *owned_string);
int vk_py_as_texts(PyObject *list, void *strings);
int vk_py_as_conf(PyObject *dict, void *conf); /* Adds to what the vk_conf holds. */
/* Borrows from a bytes object. */
int vk_py_as_bytes(PyObject *object, void *bytes);

/* Makes a type and adds it to the module. */
PyTypeObject *vk_py_add_type(PyObject *module, PyType_Spec *spec);
/* The last step of the tp_dealloc of such a type. */
void vk_py_free_object(PyObject *object);
