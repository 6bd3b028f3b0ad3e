/* Objects to datums, and back. Scalars are copied in; containers stay where they are. */
#include "datums.h"

#include "lang/internal.h"

#include <math.h>

/* A program can make a class for every record. */
enum { MOST_CLASSES = 1024 };
/* A container's place for an item, and a small object. */
enum { ITEM_BYTES = 64 };
/* Marks a pin that is a box's twin. */
#define TWIN_BIT ((uintptr_t)1)

size_t py_twin_count;

typedef struct known_class {
    vk_object_class object_class;
    vk_tuple_class named; /* If it has fields. */
    bool is_inert;
} known_class;

static vk_datum import_names(vk_arena *arena, PyObject *names)
{
    size_t count = (size_t)Py_SIZE(names);
    vk_datum *items = vk_arena_alloc(arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        Py_ssize_t size = 0;
        const char *name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(names, (Py_ssize_t)i), &size);
        items[i] = (vk_datum){VK_KIND_STR, 0, (uint32_t)size,
                              .object = vk_arena_text(arena, name, (size_t)size)};
    }
    return vk_tuple(items, count);
}

/* Asks vonk._compiler once for each class, and holds the class for good. */
static const known_class *classify(PyTypeObject *type)
{
    static const known_class opaque;
    static vk_map classes;
    static vk_arena arena;
    known_class *known = vk_map_get(&classes, (uintptr_t)type);
    if (known || classes.count == MOST_CLASSES) return known ? known : &opaque;

    int object_class = VK_OBJECT_OPAQUE, is_inert = 0;
    PyObject *fields = Py_None, *reply = py_call_hook(HOOK_CLASSIFY, (PyObject *)type);
    if (reply) PyArg_ParseTuple(reply, "iOp", &object_class, &fields, &is_inert);
    known = vk_arena_alloc(&arena, sizeof *known);
    *known = (known_class){(vk_object_class)object_class, {Py_NewRef((PyObject *)type)}, is_inert};
    if (PyTuple_Check(fields)) known->named.fields = import_names(&arena, fields);
    Py_XDECREF(reply);
    PyErr_Clear();
    vk_map_put(&classes, (uintptr_t)type, known);
    return known;
}

const vk_tuple_class *py_tuple_class(PyTypeObject *type)
{
    const known_class *known = classify(type);
    return known->named.fields.size ? &known->named : NULL;
}

static inline vk_datum as_object(PyObject *object, vk_object_class object_class)
{
    return (vk_datum){VK_KIND_OBJECT, object_class, .object = object};
}

static vk_datum import_text(vk_vm *vm, PyObject *text)
{
    Py_ssize_t length = PyUnicode_GetLength(text), size = 0;
    const char *utf8 = length <= PY_LONGEST_IMPORTED ? PyUnicode_AsUTF8AndSize(text, &size) : NULL;
    if (!utf8) {
        PyErr_Clear(); /* A lone surrogate has no UTF-8. */
        return as_object(text, VK_OBJECT_OPAQUE);
    }
    PyObject **twin = vk_arena_alloc(&vm->arena, sizeof text + (size_t)size);
    *twin = text;
    vk_copy((uint8_t *)(twin + 1), (const uint8_t *)utf8, (size_t)size);
    uint16_t flags = VK_HAS_TWIN | (size == length ? VK_ASCII : 0);
    return (vk_datum){VK_KIND_STR, flags, (uint32_t)size, .object = twin + 1};
}

static vk_datum import_other(vk_vm *vm, PyObject *object, int depth);

static inline vk_datum import(vk_vm *vm, PyObject *object, int depth)
{
    PyTypeObject *type = Py_TYPE(object);
    if (type == &PyUnicode_Type) return import_text(vm, object);
    if (type == &PyTuple_Type) return as_object(object, VK_OBJECT_TUPLE);
    if (type == &PyList_Type) return as_object(object, VK_OBJECT_LIST);
    if (type == &PyDict_Type) return as_object(object, VK_OBJECT_DICT);
    vk_value number = py_as_number(live(object));
    if (number.size == LIVE_INT) return vk_int(number.integer);
    if (number.size == LIVE_FLOAT && !isnan(number.real)) return vk_float(number.real);
    return import_other(vm, object, depth);
}

static vk_datum import_other(vk_vm *vm, PyObject *object, int depth)
{
    if (object == Py_None) return vk_none();
    if (PyBool_Check(object)) return vk_bool(object == Py_True);
    if (PyBytes_CheckExact(object) && Py_SIZE(object) <= PY_LONGEST_IMPORTED)
        return (vk_datum){VK_KIND_BYTES, 0, (uint32_t)Py_SIZE(object),
                          .object = PyBytes_AsString(object)};
    const known_class *known = classify(Py_TYPE(object));
    if (known->is_inert) return (vk_datum){VK_KIND_OBJECT, .size = PY_INERT, .object = object};
    size_t count = known->named.fields.size;
    if (!count || (size_t)Py_SIZE(object) != count || depth == 2)
        return as_object(object, known->object_class);
    vk_datum *items = vk_new_items(vm, 1 + count);
    *items++ = (vk_datum){VK_KIND_CLASS, .object = (void *)&known->named};
    for (size_t i = 0; i < count; i++)
        items[i] = import(vm, PyTuple_GetItem(object, (Py_ssize_t)i), depth + 1);
    return (vk_datum){VK_KIND_TUPLE, VK_NAMED, (uint32_t)count, .items = items};
}

vk_datum py_import(vk_vm *vm, PyObject *object, bool pin)
{
    vk_datum value = import(vm, object, 0);
    if (pin && value.kind >= VK_KIND_STR) VK_PUSH(&vm->pins, Py_NewRef(object));
    return value;
}

static size_t rough_size(vk_datum value)
{
    if (value.kind != VK_KIND_OBJECT || value.flags == VK_OBJECT_PATTERN) return 0;
    PyObject *object = value.object;
    if (value.flags != VK_OBJECT_OPAQUE) return ITEM_BYTES * (size_t)PyObject_Size(object);
    bool is_text = PyUnicode_CheckExact(object) || PyBytes_CheckExact(object);
    return is_text ? (size_t)PyObject_Size(object) : 0;
}

bool py_has_ordinary_error(void)
{
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return false;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *verdict = traceback ? py_call_hook(HOOK_IS_FROM_SIGNAL, traceback) : NULL;
    bool is_ordinary = verdict != Py_True;
    Py_XDECREF(verdict);
    PyErr_Restore(type, value, traceback);
    return is_ordinary;
}

vk_datum py_import_result(vk_vm *vm, PyObject *object)
{
    if (!object) {
        if (py_has_ordinary_error()) PyErr_Clear(); /* The interpreter will raise it again. */
        return vk_doubt();
    }
    vk_datum value = py_import(vm, object, true);
    Py_DECREF(object);
    vm->pinned_bytes += rough_size(value);
    return vk_has_room(vm, vm->pinned_bytes) ? value : vk_doubt();
}

void py_release_pin(void *pin)
{
    py_twin_count -= (uintptr_t)pin & TWIN_BIT;
    Py_DECREF((PyObject *)((uintptr_t)pin & ~TWIN_BIT));
}

static PyObject *export_sequence(vk_datum contents, bool as_tuple)
{
    PyObject *sequence = as_tuple ? PyTuple_New(contents.size) : PyList_New(contents.size);
    for (uint32_t i = 0; sequence && i < contents.size; i++) {
        PyObject *item = py_export(contents.items[i]);
        if (!item || (as_tuple ? PyTuple_SetItem : PyList_SetItem)(sequence, i, item) < 0)
            Py_CLEAR(sequence);
    }
    return sequence;
}

static PyObject *export_dict(vk_datum contents)
{
    PyObject *dict = PyDict_New();
    for (uint32_t i = 0; dict && i < contents.size; i += 2) {
        PyObject *key = py_export(contents.items[i]);
        PyObject *value = key ? py_export(contents.items[i + 1]) : NULL;
        if (!value || PyDict_SetItem(dict, key, value) < 0) Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return dict;
}

static PyObject *export_box(vk_datum value)
{
    vk_box *box = value.box;
    if (!box->twin) {
        vk_datum contents = vk_contents(value);
        box->twin =
            value.kind == VK_KIND_DICT ? export_dict(contents) : export_sequence(contents, false);
        if (value.kind == VK_KIND_GROUP) box->twin = py_result_iterable(box->twin);
        if (!box->twin) return NULL;
        VK_PUSH(&box->home->pins, (void *)((uintptr_t)box->twin | TWIN_BIT));
        py_twin_count++;
    }
    return Py_NewRef((PyObject *)box->twin);
}

static PyObject *export_tuple(vk_datum value)
{
    PyObject *tuple = export_sequence(value, true);
    if (!tuple || !(value.flags & VK_NAMED)) return tuple;
    newfunc make = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *arguments = Py_BuildValue("(N)", tuple);
    tuple = arguments ? make(vk_class_of(value)->object, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    return tuple;
}

PyObject *py_export(vk_datum value)
{
    switch (value.kind) {
    case VK_KIND_NONE: return Py_NewRef(Py_None);
    case VK_KIND_BOOL: return PyBool_FromLong((long)value.integer);
    case VK_KIND_INT: return PyLong_FromLongLong(value.integer);
    case VK_KIND_FLOAT: return PyFloat_FromDouble(value.real);
    case VK_KIND_STR:
        if (value.flags & VK_HAS_TWIN) return Py_NewRef(((PyObject *const *)value.object)[-1]);
        return py_text(vk_datum_bytes(value));
    case VK_KIND_BYTES: return PyBytes_FromStringAndSize(value.object, value.size);
    case VK_KIND_MATCH: return py_export_match(value.object);
    case VK_KIND_OBJECT: return Py_NewRef((PyObject *)value.object);
    case VK_KIND_TUPLE: return export_tuple(value);
    default: VK_ASSERT(vk_has_box(value)); return export_box(value);
    }
}
