/* Writing an object as a recipe and a plain value. */
#include "packing.h"

/* The pickle protocol at which objects are asked to reduce themselves: the last without buffers. */
enum { REDUCE_PROTOCOL = 4 };
enum { CALLABLE, ARGUMENTS, STATE, LIST_ITEMS, DICT_ITEMS, STATE_SETTER };

static bool put_recipe(py_encoder *self, packing kind, PyObject *global)
{
    py_answer name;
    if (!py_ask_name(global, &name)) return false;
    bool has_name = name.object != Py_None;
    size_t start = self->out->size;
    if (has_name) {
        size_t size = (size_t)Py_SIZE(name.object);
        py_put_head(self->out, TAG_PACKED, size + 1);
        vk_buf_put_u8(self->out, (uint8_t)kind);
        vk_buf_put(self->out, PyBytes_AsString(name.object), size);
    }
    Py_DECREF(name.reply);
    /* A name can be the whole definition of a class. py_put_packed minds a global's copies. */
    return has_name && (kind == PACKING_GLOBAL || py_is_cheap_copy(self, global, start, 1));
}

bool py_put_tuple_class(vk_buf *out, PyObject *type)
{
    bool ok = put_recipe(&(py_encoder){out, .key = true}, PACKING_NAMED_TUPLE, type);
    PyErr_Clear();
    return ok;
}

static bool put_pairs_in_turn(py_encoder *self, PyObject *pairs, int depth)
{
    py_put_head(self->out, TAG_LIST, 2 * (uint64_t)Py_SIZE(pairs));
    for (Py_ssize_t i = 0; i < Py_SIZE(pairs); i++) {
        PyObject *pair = PyList_GetItem(pairs, i);
        if (!PyTuple_Check(pair) || Py_SIZE(pair) != 2 ||
            !py_put_value(self, PyTuple_GetItem(pair, 0), depth + 1) ||
            !py_put_value(self, PyTuple_GetItem(pair, 1), depth + 1))
            return false;
    }
    return true;
}

static bool put_part(py_encoder *self, PyObject *reduced, Py_ssize_t index, int depth)
{
    PyObject *part = PyTuple_GetItem(reduced, index);
    if (index == ARGUMENTS && !PyTuple_CheckExact(part)) return false;
    if (index <= STATE || part == Py_None) return py_put_value(self, part, depth);
    PyObject *items = PyIter_Check(part) ? PySequence_List(part) : NULL;
    bool ok = items && (index == LIST_ITEMS ? py_put_items(self, TAG_LIST, items, depth)
                                            : put_pairs_in_turn(self, items, depth));
    Py_XDECREF(items);
    return ok;
}

static PyObject *reduce(PyObject *object, PyObject *registered)
{
    static PyObject *method, *protocol;
    if (registered != Py_None) return PyObject_CallFunctionObjArgs(registered, object, NULL);
    if (!method) method = PyUnicode_InternFromString("__reduce_ex__");
    if (!protocol) protocol = PyLong_FromLong(REDUCE_PROTOCOL);
    return method && protocol ? PyObject_CallMethodObjArgs(object, method, protocol, NULL) : NULL;
}

static bool put_reduced(py_encoder *self, PyObject *object, PyObject *registered, int depth)
{
    PyObject *reduced = reduce(object, registered);
    Py_ssize_t count = reduced && PyTuple_Check(reduced) ? Py_SIZE(reduced) : 0;
    while (count > STATE && PyTuple_GetItem(reduced, count - 1) == Py_None) count--;
    bool ok = count > ARGUMENTS && count <= STATE_SETTER &&
              put_recipe(self, PACKING_REDUCED, PyTuple_GetItem(reduced, CALLABLE));
    if (ok) py_put_head(self->out, TAG_TUPLE, (uint64_t)(count - ARGUMENTS));
    for (Py_ssize_t i = ARGUMENTS; ok && i < count; i++) ok = put_part(self, reduced, i, depth + 1);
    Py_XDECREF(reduced);
    return ok;
}

/* A named tuple's class has a __dict__ if it was subclassed, or has travelled by value. */
static bool is_bare_tuple(PyObject *tuple, PyObject *has_dict)
{
    if (has_dict == Py_False) return true;
    PyObject *attributes = PyObject_GenericGetDict(tuple, NULL);
    bool bare = attributes && PyDict_Size(attributes) == 0;
    Py_XDECREF(attributes);
    return bare;
}

static bool put_instance(py_encoder *self, PyObject *object, int depth)
{
    PyObject *attributes = PyObject_GenericGetDict(object, NULL);
    /* A third reference, after the instance's and ours, may be another instance's. */
    bool ok = attributes && PyDict_CheckExact(attributes) &&
              (Py_REFCNT(attributes) <= 2 || py_is_first_visit(self, attributes, depth)) &&
              put_recipe(self, PACKING_INSTANCE, (PyObject *)Py_TYPE(object)) &&
              py_put_dict(self, attributes, depth);
    Py_XDECREF(attributes);
    return ok;
}

static bool put_converted(py_encoder *self, PyObject *object, const py_answer *packer, int depth)
{
    PyObject *plain = PyObject_CallFunctionObjArgs(packer->object, object, NULL);
    bool ok = plain && plain != Py_NotImplemented &&
              put_recipe(self, packer->kind, (PyObject *)Py_TYPE(object)) &&
              py_put_value(self, plain, depth);
    Py_XDECREF(plain);
    return ok;
}

static bool put_by(py_encoder *self, PyObject *object, const py_answer *packer, int depth)
{
    switch (packer->kind) {
    case PACKING_NONE: break;
    case PACKING_CALL:
    case PACKING_ARRAY: return put_converted(self, object, packer, depth);
    case PACKING_INSTANCE: return put_instance(self, object, depth);
    case PACKING_REDUCED: return put_reduced(self, object, packer->object, depth);
    case PACKING_GLOBAL:
        return put_recipe(self, PACKING_GLOBAL, object) && py_put_value(self, Py_None, depth);
    case PACKING_NAMED_TUPLE:
        if (!is_bare_tuple(object, packer->object))
            return !PyErr_Occurred() && put_reduced(self, object, Py_None, depth);
        return put_recipe(self, PACKING_NAMED_TUPLE, (PyObject *)Py_TYPE(object)) &&
               py_put_items(self, TAG_TUPLE, object, depth);
    }
    return false;
}

bool py_put_packed(py_encoder *self, PyObject *object, int depth)
{
    /* Packing runs Python code, during which another thread could drop this from its container.
     * Our own reference must not make it look shared. */
    bool may_recur = Py_REFCNT(object) > 1;
    size_t start = self->out->size;
    py_answer packer;
    Py_INCREF(object);
    bool ok = py_ask_packer(Py_TYPE(object), &packer) &&
              (!may_recur || packer.flag || py_is_first_visit(self, object, depth)) &&
              put_by(self, object, &packer, depth + 1) &&
              (!may_recur || !packer.flag || py_is_cheap_copy(self, object, start, depth));
    Py_XDECREF(packer.reply);
    Py_DECREF(object);
    return ok;
}
