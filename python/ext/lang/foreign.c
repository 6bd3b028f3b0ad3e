/* Python values to and from what files hold: lines, bytes and Hadoop's Writables. */
#include "internal.h"

#include "eval/format.h"

/* What is longer could not be worked on within a run's memory. */
enum { LONGEST_DATUM = VK_RUN_MEMORY_LIMIT / 16 };

bool py_from_bytes(vk_task *task, vk_bytes bytes, vk_content content, vk_slot *slot, vk_value *out)
{
    bool is_text = content != VK_CONTENT_BINARY;
    if (VK_LIKELY(bytes.size <= LONGEST_DATUM)) {
        vk_datum *datum = (vk_datum *)(void *)vk_buf_reserve(&slot->bytes, sizeof *datum);
        *datum = (vk_datum){is_text ? VK_KIND_STR : VK_KIND_BYTES,
                            content == VK_CONTENT_ASCII ? VK_ASCII : 0, (uint32_t)bytes.size,
                            .data = bytes.data};
        *out = py_value_of(datum);
        return true;
    }
    const char *data = (const char *)bytes.data;
    Py_ssize_t size = (Py_ssize_t)bytes.size;
    PyObject *object =
        is_text ? PyUnicode_DecodeUTF8(data, size, NULL) : PyBytes_FromStringAndSize(data, size);
    return py_keep(task, &slot->objects[0], object, out);
}

static PyObject *object_of(const vk_writable *writable);

static PyObject *dict_of(const vk_writable *items, size_t pairs)
{
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < pairs; i++) {
        const vk_writable *name = &items[2 * i];
        PyObject *key = name->kind != VK_WRITABLE_BYTES /* A bytearray cannot be a key. */
                            ? object_of(name)
                            : PyBytes_FromStringAndSize((const char *)name->bytes.data,
                                                        (Py_ssize_t)name->bytes.size);
        PyObject *value = key ? object_of(&items[2 * i + 1]) : NULL;
        if (!value || PyDict_SetItem(dict, key, value) < 0) Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return dict;
}

static PyObject *object_of(const vk_writable *writable)
{
    switch (writable->kind) {
    case VK_WRITABLE_BOOL: return PyBool_FromLong(writable->whole != 0);
    case VK_WRITABLE_BYTE:
    case VK_WRITABLE_SHORT:
    case VK_WRITABLE_INT:
    case VK_WRITABLE_LONG:
    case VK_WRITABLE_VINT:
    case VK_WRITABLE_VLONG: return PyLong_FromLongLong(writable->whole);
    case VK_WRITABLE_FLOAT:
    case VK_WRITABLE_DOUBLE: return PyFloat_FromDouble(writable->real);
    case VK_WRITABLE_TEXT:
        return PyUnicode_DecodeUTF8((const char *)writable->bytes.data,
                                    (Py_ssize_t)writable->bytes.size, "replace");
    case VK_WRITABLE_BYTES: /* PySpark gives a bytearray. */
        return PyByteArray_FromStringAndSize((const char *)writable->bytes.data,
                                             (Py_ssize_t)writable->bytes.size);
    case VK_WRITABLE_MAP: return dict_of(writable->map.items, writable->map.pairs);
    case VK_WRITABLE_NULL:
    case VK_WRITABLE_KIND_COUNT: break;
    }
    return Py_NewRef(Py_None);
}

bool py_from_writable(vk_task *task, const vk_writable *writable, vk_slot *slot, vk_value *out)
{
    return py_keep(task, &slot->objects[0], object_of(writable), out);
}

/* Borrows from a str, a bytes or a bytearray. */
static bool bytes_of(PyObject *object, vk_bytes *out)
{
    Py_ssize_t size = 0;
    const char *data;
    if (PyUnicode_Check(object)) {
        data = PyUnicode_AsUTF8AndSize(object, &size);
    } else {
        data = PyBytes_Check(object) ? PyBytes_AsString(object) : PyByteArray_AsString(object);
        size = Py_SIZE(object);
    }
    *out = (vk_bytes){(const uint8_t *)data, (size_t)size};
    return data != NULL;
}

bool py_to_line(vk_task *task, const vk_record *record, vk_slot *slot, vk_bytes *out)
{
    if (!record->paired && record->value.size == LIVE_DATUM) {
        vk_datum datum = py_datum(record->value);
        slot->bytes.size = 0;
        if (vk_is_text(datum) || vk_print_str(&slot->bytes, datum)) {
            *out = vk_is_text(datum) ? vk_datum_bytes(datum) : vk_buf_bytes(&slot->bytes);
            return true;
        }
    }
    PyObject *object = py_record(record);
    if (object && !PyUnicode_Check(object) && !PyBytes_Check(object)) {
        PyObject *text = PyObject_Str(object);
        Py_DECREF(object);
        object = text;
    }
    vk_value kept;
    return py_keep(task, &slot->objects[0], object, &kept) &&
           (bytes_of(object, out) || py_fail(task));
}

static bool writable_of(PyObject *object, vk_arena *arena, vk_writable *out, int depth);

static bool map_of(PyObject *dict, vk_arena *arena, vk_writable *out, int depth)
{
    size_t pairs = (size_t)PyDict_Size(dict);
    vk_writable *item = vk_arena_alloc(arena, 2 * pairs * sizeof *item);
    *out = (vk_writable){VK_WRITABLE_MAP, .map = {item, pairs}};
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value); item += 2)
        if (!writable_of(key, arena, item, depth + 1) ||
            !writable_of(value, arena, item + 1, depth + 1))
            return false;
    return true;
}

static bool writable_of(PyObject *object, vk_arena *arena, vk_writable *out, int depth)
{
    if (object == Py_None) {
        *out = (vk_writable){VK_WRITABLE_NULL};
    } else if (PyBool_Check(object)) {
        *out = (vk_writable){VK_WRITABLE_BOOL, .whole = object == Py_True};
    } else if (PyLong_Check(object)) {
        int64_t number = PyLong_AsLongLong(object);
        bool is_small = number >= INT32_MIN && number <= INT32_MAX;
        *out = (vk_writable){is_small ? VK_WRITABLE_INT : VK_WRITABLE_LONG, .whole = number};
    } else if (PyFloat_Check(object)) {
        *out = (vk_writable){VK_WRITABLE_DOUBLE, .real = PyFloat_AsDouble(object)};
    } else if (PyUnicode_Check(object) || PyBytes_Check(object) || PyByteArray_Check(object)) {
        out->kind = PyUnicode_Check(object) ? VK_WRITABLE_TEXT : VK_WRITABLE_BYTES;
        if (bytes_of(object, &out->bytes))
            out->bytes.data = (const uint8_t *)vk_arena_text(arena, (const char *)out->bytes.data,
                                                             out->bytes.size);
    } else if (PyDict_Check(object) && depth < VK_WRITABLE_MAX_DEPTH) {
        return map_of(object, arena, out, depth);
    } else {
        PyErr_Format(
            PyExc_TypeError,
            "%.200R has no Hadoop Writable: keys and values can be None, bool, int, float, "
            "str, bytes, or dicts of them",
            object);
    }
    return !PyErr_Occurred();
}

bool py_to_writable(vk_task *task, vk_value value, vk_arena *arena, vk_writable *out)
{
    PyObject *object = py_object(value);
    bool ok = object && writable_of(object, arena, out, 0);
    Py_XDECREF(object);
    return ok || py_fail(task);
}
