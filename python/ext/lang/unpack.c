/* Making an object from a recipe and a plain value, as unpickling it would. */
#include "packing.h"

enum { ARGUMENTS, STATE, LIST_ITEMS, DICT_ITEMS, PART_COUNT };

/* `base.__new__(cls, *arguments)`. Takes `arguments`, which may be NULL after an exception. */
static PyObject *new_by_base(PyTypeObject *base, PyObject *cls, PyObject *arguments)
{
    if (!arguments) return NULL;
    newfunc make = (newfunc)PyType_GetSlot(base, Py_tp_new);
    PyObject *object = PyType_Check(cls) && PyType_IsSubtype((PyTypeObject *)cls, base)
                           ? make((PyTypeObject *)cls, arguments, NULL)
                           : py_malformed();
    Py_DECREF(arguments);
    return object;
}

/* `cls.__new__(cls)`. The reader's class may not be the plain one that the writer had. */
static PyObject *new_instance(PyObject *cls)
{
    if (!PyType_Check(cls) || !PyType_GetSlot((PyTypeObject *)cls, Py_tp_new))
        return py_malformed();
    return new_by_base((PyTypeObject *)cls, cls, PyTuple_New(0));
}

static struct {
    PyObject *append, *extend, *set_state, *dict;
} names;

static bool know_names(void)
{
    if (!names.append) names.append = PyUnicode_InternFromString("append");
    if (!names.extend) names.extend = PyUnicode_InternFromString("extend");
    if (!names.set_state) names.set_state = PyUnicode_InternFromString("__setstate__");
    if (!names.dict) names.dict = PyUnicode_InternFromString("__dict__");
    return names.append && names.extend && names.set_state && names.dict;
}

static bool has_own_lookup(PyObject *object)
{
    return (getattrofunc)PyType_GetSlot(Py_TYPE(object), Py_tp_getattro) != PyObject_GenericGetAttr;
}

/* 1, 0, or -1 if the class's own way of looking has failed. */
static int has_attribute(PyObject *object, PyObject *name)
{
    if (!has_own_lookup(object)) return PyObject_HasAttr(object, name);
    PyObject *found = PyObject_GetAttr(object, name);
    Py_XDECREF(found);
    if (found) return 1;
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) return -1;
    PyErr_Clear();
    return 0;
}

/* A class with slots has a __dict__ in their place once it has travelled by value, so what a task
 * kept in a dict may belong in the driver's slots. */
static bool store_in_dict(PyObject *instance, PyObject *name, PyObject *value)
{
    PyObject *attributes = !has_own_lookup(instance) ? PyObject_GenericGetDict(instance, NULL)
                           : know_names()            ? PyObject_GetAttr(instance, names.dict)
                                                     : NULL;
    if (!attributes && PyErr_ExceptionMatches(PyExc_AttributeError)) {
        PyErr_Clear();
        return PyObject_GenericSetAttr(instance, name, value) == 0;
    }
    bool ok = attributes && PyObject_SetItem(attributes, name, value) == 0;
    Py_XDECREF(attributes);
    return ok;
}

/* Setting attributes spares the instance a dict. Every class has descriptors with names such as
 * __class__, so a name that starts like those is never set. */
static PyObject *read_instance(vk_cursor *in, const py_answer *cls, int depth)
{
    if (vk_read_u8(in) != TAG_DICT) return py_malformed();
    PyObject *instance = new_instance(cls->object);
    for (size_t left = vk_read_count(in); instance && left; left--) {
        bool settable = cls->flag && in->left > 3 && in->at[0] == TAG_STR && in->at[1] < 0x80 &&
                        memcmp(in->at + 2, "__", 2) != 0;
        PyObject *name = py_read_name(in, depth);
        PyObject *value = name ? py_read_value(in, depth) : NULL;
        if (!value || (settable ? PyObject_GenericSetAttr(instance, name, value) != 0
                                : !store_in_dict(instance, name, value)))
            Py_CLEAR(instance);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return instance;
}

static PyObject *read_array(vk_cursor *in, PyObject *cls, int depth)
{
    if (vk_read_u8(in) != TAG_TUPLE || vk_read_varint(in) != 3) return py_malformed();
    PyObject *shape = py_read_value(in, depth), *buffer = NULL;
    PyObject *type = shape ? py_read_name(in, depth) : NULL;
    if (type && vk_read_u8(in) != TAG_BYTES) {
        py_malformed();
    } else if (type) {
        vk_bytes items = vk_read_bytes(in);
        buffer = PyByteArray_FromStringAndSize((const char *)items.data, (Py_ssize_t)items.size);
    }
    PyObject *array = buffer ? PyObject_CallFunctionObjArgs(cls, shape, type, buffer, NULL) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(type);
    Py_XDECREF(buffer);
    return array;
}

static bool call_method(PyObject *object, PyObject *name, PyObject *argument)
{
    PyObject *result = PyObject_CallMethodObjArgs(object, name, argument, NULL);
    Py_XDECREF(result);
    return result != NULL;
}

static bool add_list_items(PyObject *object, PyObject *items)
{
    if (!PyList_Check(items) || Py_SIZE(items) == 0) return true;
    int extends = has_attribute(object, names.extend);
    if (extends) return extends > 0 && call_method(object, names.extend, items);
    for (Py_ssize_t i = 0; i < Py_SIZE(items); i++)
        if (!call_method(object, names.append, PyList_GetItem(items, i))) return false;
    return true;
}

static bool add_dict_items(PyObject *object, PyObject *items)
{
    for (Py_ssize_t i = 0; PyList_Check(items) && i + 1 < Py_SIZE(items); i += 2)
        if (PyObject_SetItem(object, PyList_GetItem(items, i), PyList_GetItem(items, i + 1)) != 0)
            return false;
    return true;
}

static bool set_each(PyObject *object, PyObject *attributes, bool as_slots)
{
    if (attributes == Py_None) return true;
    if (!PyDict_Check(attributes)) {
        PyErr_Format(PyExc_TypeError, "the state of a %R is not a dict, and it has no __setstate__",
                     Py_TYPE(object));
        return false;
    }
    PyObject *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(attributes, &position, &name, &value);)
        if (as_slots ? PyObject_SetAttr(object, name, value) != 0
                     : !store_in_dict(object, name, value))
            return false;
    return true;
}

static bool set_state(PyObject *object, PyObject *state)
{
    if (state == Py_None) return true;
    int sets = has_attribute(object, names.set_state);
    if (sets) return sets > 0 && call_method(object, names.set_state, state);
    if (!PyTuple_Check(state) || Py_SIZE(state) != 2) return set_each(object, state, false);
    return set_each(object, PyTuple_GetItem(state, 0), false) &&
           set_each(object, PyTuple_GetItem(state, 1), true);
}

static PyObject *rebuild(PyObject *callable, PyObject *reduced)
{
    PyObject *parts[PART_COUNT] = {Py_None, Py_None, Py_None, Py_None};
    for (Py_ssize_t i = 0; PyTuple_Check(reduced) && i < VK_MIN(Py_SIZE(reduced), PART_COUNT); i++)
        parts[i] = PyTuple_GetItem(reduced, i);
    if (!PyTuple_Check(parts[ARGUMENTS])) return py_malformed();
    PyObject *object = know_names() ? PyObject_Call(callable, parts[ARGUMENTS], NULL) : NULL;
    if (object && !(add_list_items(object, parts[LIST_ITEMS]) &&
                    add_dict_items(object, parts[DICT_ITEMS]) && set_state(object, parts[STATE])))
        Py_CLEAR(object);
    return object;
}

static PyObject *unpack(packing kind, PyObject *named, PyObject *plain)
{
    if (kind == PACKING_CALL) return PyObject_CallFunctionObjArgs(named, plain, NULL);
    if (kind == PACKING_GLOBAL) return Py_NewRef(named);
    if (kind == PACKING_REDUCED) return rebuild(named, plain);
    if (kind != PACKING_NAMED_TUPLE) return py_malformed();
    return new_by_base(&PyTuple_Type, named, PyTuple_Pack(1, plain));
}

PyObject *py_read_packed(vk_cursor *in, int depth)
{
    vk_bytes recipe = vk_read_bytes(in);
    py_answer named;
    if (recipe.size == 0) return py_malformed();
    if (!py_ask_named((vk_bytes){recipe.data + 1, recipe.size - 1}, &named)) return NULL;

    packing kind = (packing)recipe.data[0];
    PyObject *object;
    if (kind == PACKING_INSTANCE) {
        object = read_instance(in, &named, depth + 1);
    } else if (kind == PACKING_ARRAY) {
        object = read_array(in, named.object, depth + 1);
    } else {
        PyObject *plain = py_read_value(in, depth + 1);
        object = plain ? unpack(kind, named.object, plain) : NULL;
        Py_XDECREF(plain);
    }
    Py_DECREF(named.reply);
    return object;
}
