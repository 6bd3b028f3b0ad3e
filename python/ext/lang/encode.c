/* Python values to bytes. The built-in types are written directly, and most others are packed
 * into those. A value with any other type in it, or with a mutable or large part that it holds
 * twice, is pickled whole, which keeps its sharing.
 *
 * Packing runs Python code, during which it or another thread can change any container. So each is
 * held while it is written, and one that no longer has the items counted for it is pickled too. */
#include "sharing.h"

#include <math.h>

static bool put_text(vk_buf *out, tag kind, PyObject *text)
{
    Py_ssize_t size = 0;
    const char *data = text ? PyUnicode_AsUTF8AndSize(text, &size) : NULL;
    if (data)
        py_put_sized(out, kind, data, (size_t)size + (kind == TAG_BIG));
    else
        PyErr_Clear(); /* Lone surrogates, which pickle can write. */
    return data != NULL;
}

static bool put_any_int(vk_buf *out, PyObject *object)
{
    int overflow;
    int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (VK_LIKELY(!overflow)) {
        py_put_int(out, number);
        return true;
    }
    PyObject *hex = PyNumber_ToBase(object, 16);
    bool ok = put_text(out, TAG_BIG, hex);
    Py_XDECREF(hex);
    return ok;
}

bool py_is_first_visit(py_encoder *self, PyObject *object, int depth)
{
    if (depth == 0 || self->key || Py_REFCNT(object) == 1) return true;
    for (size_t i = 0; i < self->few_count; i++)
        if (self->few[i] == object) return false;
    if (self->few_count == VK_COUNT(self->few))
        return !vk_map_put(&self->shared, (uintptr_t)object, object);
    self->few[self->few_count++] = object;
    return true;
}

bool py_put_items(py_encoder *self, tag kind, PyObject *sequence, int depth)
{
    Py_ssize_t count = Py_SIZE(sequence);
    py_put_head(self->out, kind, (uint64_t)count);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item =
            kind == TAG_TUPLE ? PyTuple_GetItem(sequence, i) : PyList_GetItem(sequence, i);
        if (!item || !py_put_value(self, item, depth + 1)) return false;
    }
    return true;
}

static bool is_flat(PyObject *tuple)
{
    bool flat = true;
    for (Py_ssize_t i = 0; flat && i < Py_SIZE(tuple); i++)
        flat = py_is_scalar(PyTuple_GetItem(tuple, i));
    return flat;
}

/* A tuple that is held twice shares whatever is mutable in it, and unfolding tuples that hold one
 * another twice would take exponential time. Flat ones, the usual kind, are merely copied. */
static bool put_tuple(py_encoder *self, PyObject *tuple, int depth)
{
    if (depth && Py_REFCNT(tuple) > 1) {
        size_t start = self->out->size;
        if (is_flat(tuple))
            return py_put_items(self, TAG_TUPLE, tuple, depth) &&
                   py_is_cheap_copy(self, tuple, start, depth);
        if (!py_is_first_visit(self, tuple, depth)) return false;
    }
    Py_INCREF(tuple);
    bool ok = py_put_items(self, TAG_TUPLE, tuple, depth);
    Py_DECREF(tuple);
    return ok;
}

/* False, too, if packing the key has dropped the value from their dict. */
static bool put_key_of(py_encoder *self, PyObject *key, PyObject *value, int depth)
{
    Py_INCREF(value);
    bool ok = py_put_value(self, key, depth) && Py_REFCNT(value) > 1;
    Py_DECREF(value);
    return ok;
}

bool py_put_dict(py_encoder *self, PyObject *dict, int depth)
{
    Py_ssize_t left = PyDict_Size(dict);
    py_put_head(self->out, TAG_DICT, (uint64_t)left);
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value); left--)
        if (!left || !put_key_of(self, key, value, depth + 1) ||
            !py_put_value(self, value, depth + 1))
            return false;
    return left == 0;
}

size_t py_leave_room_for_size(vk_buf *out)
{
    vk_buf_put_u8(out, 0);
    return out->size - 1;
}

void py_put_size_at(vk_buf *out, size_t start)
{
    uint8_t digits[VK_VARINT_MAX];
    size_t size = out->size - start - 1, width = (size_t)(vk_store_varint(digits, size) - digits);
    if (width > 1) {
        vk_buf_reserve(out, width);
        memmove(out->data + start + width, out->data + start + 1, size);
        out->size += width - 1;
    }
    memcpy(out->data + start, digits, width);
}

static bool put_group(py_encoder *self, PyObject *list, int depth)
{
    vk_buf *out = self->out;
    Py_ssize_t count = Py_SIZE(list);
    py_put_head(out, TAG_GROUP, (uint64_t)count);
    size_t all = py_leave_room_for_size(out);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        size_t one = py_leave_room_for_size(out);
        if (!item || !py_put_value(self, item, depth + 1)) return false;
        py_put_size_at(out, one);
    }
    py_put_size_at(out, all);
    return true;
}

static bool put_mutable(py_encoder *self, PyObject *object, int depth)
{
    PyTypeObject *type = Py_TYPE(object);
    if (type == &PyList_Type) return py_put_items(self, TAG_LIST, object, depth);
    if (type == &PyDict_Type) return py_put_dict(self, object, depth);
    PyObject *list = ((result_iterable *)object)->data;
    if (!list || !py_is_first_visit(self, list, depth + 1)) return false;
    /* The bytes must not tell whether the task's budget had put the values on disk. */
    list = py_are_stored_values(list) ? PySequence_List(list) : Py_NewRef(list);
    bool ok = list && PyList_CheckExact(list) && put_group(self, list, depth);
    Py_XDECREF(list);
    return ok;
}

static bool put_container(py_encoder *self, PyObject *object, int depth)
{
    bool is_tuple = PyTuple_CheckExact(object);
    if (depth >= ENCODE_DEPTH_LIMIT) return false;
    if (!is_tuple && self->key && !(self->lists && PyList_CheckExact(object))) return false;
    if (is_tuple) return put_tuple(self, object, depth);
    if (!PyList_CheckExact(object) && !PyDict_CheckExact(object) &&
        Py_TYPE(object) != py_result_iterable_type)
        return py_put_packed(self, object, depth);
    if (!py_is_first_visit(self, object, depth)) return false;

    Py_INCREF(object);
    bool ok = put_mutable(self, object, depth);
    Py_DECREF(object);
    return ok;
}

/* For an object that has other references, and so may be in other records too. */
static bool put_perhaps_shared(py_encoder *self, PyObject *object, int depth)
{
    size_t start = self->out->size;
    Py_INCREF(object);
    bool ok = py_shared_count && py_put_shared(self, object, depth);
    if (ok) {
        ok = !PyTuple_CheckExact(object) || py_is_first_visit(self, object, depth);
    } else if (!py_shared_count || !PyErr_Occurred()) {
        ok = put_container(self, object, depth);
        if (VK_UNLIKELY(ok && self->out->size - start >= VK_LARGE_PART)) {
            py_note_large(self, object, start);
            ok = !PyErr_Occurred();
        }
    }
    Py_DECREF(object);
    return ok;
}

bool py_put_value(py_encoder *self, PyObject *object, int depth)
{
    PyTypeObject *type = Py_TYPE(object);
    size_t start = self->out->size;
    if (type == &PyUnicode_Type)
        return put_text(self->out, TAG_STR, object) && py_is_cheap_copy(self, object, start, depth);
    if (type == &PyLong_Type) return put_any_int(self->out, object);
    if (type == &PyFloat_Type) {
        double number = PyFloat_AsDouble(object);
        py_put_float(self->out, number);
        return !(self->key && isnan(number));
    }
    if (object == Py_None || type == &PyBool_Type)
        vk_buf_put_u8(self->out, object == Py_None   ? TAG_NONE
                                 : object == Py_True ? TAG_TRUE
                                                     : TAG_FALSE);
    else if (type == &PyBytes_Type)
        py_put_sized(self->out, TAG_BYTES, PyBytes_AsString(object), (size_t)Py_SIZE(object));
    else if (Py_REFCNT(object) > 1 && !self->key)
        return put_perhaps_shared(self, object, depth);
    else
        return put_container(self, object, depth);
    return py_is_cheap_copy(self, object, start, depth);
}

bool py_encode_key(PyObject *object, bool lists, vk_buf *out)
{
    if (PyUnicode_CheckExact(object)) return put_text(out, TAG_STR, object);
    if (PyLong_CheckExact(object)) return put_any_int(out, object);
    return py_put_value(&(py_encoder){out, true, lists}, object, 0);
}

bool py_encode_object(PyObject *object, vk_buf *out)
{
    size_t start = out->size;
    if (PyLong_CheckExact(object) && put_any_int(out, object)) return true;
    if (PyUnicode_CheckExact(object) && put_text(out, TAG_STR, object)) return true;
    py_encoder direct = {out, .lists = true};
    bool done = py_put_value(&direct, object, 0);
    if (direct.shared.slots) vk_map_free(&direct.shared);
    if (VK_LIKELY(done)) return true;

    /* Pickle gets its turn, and says what is wrong. An interrupt must not be lost to that. */
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return false;
    PyErr_Clear();
    out->size = start;
    PyObject *pickled = py_call_hook(HOOK_DUMPS, object);
    char *data;
    Py_ssize_t size;
    done = pickled && PyBytes_AsStringAndSize(pickled, &data, &size) == 0;
    if (done) py_put_sized(out, TAG_PICKLE, data, (size_t)size);
    Py_XDECREF(pickled);
    return done;
}

bool py_encode_plain(vk_value value, py_allowance allowed, vk_buf *out)
{
    if (value.size == LIVE_DATUM) return py_encode_datum(py_datum(value), allowed, out);
    if (value.size == LIVE_OBJECT) return py_encode_key(value.object, allowed == PY_SORTABLE, out);
    if (value.size == LIVE_INT)
        py_put_int(out, value.integer);
    else
        py_put_float(out, value.real);
    return value.size == LIVE_INT || !isnan(value.real);
}

bool py_encode(vk_task *task, vk_value value, vk_buf *out)
{
    if (value.size == LIVE_OBJECT) return py_encode_object(value.object, out) || py_fail(task);
    size_t start = out->size;
    if (VK_LIKELY(py_encode_plain(value, PY_ANY, out))) return true;
    out->size = start;
    PyObject *object = py_object(value);
    bool ok = object && py_encode_object(object, out);
    Py_XDECREF(object);
    return ok || py_fail(task);
}

bool vk_python_encode_records(PyObject *list, Py_ssize_t start, Py_ssize_t stop, vk_buf *out)
{
    vk_buf value = {0};
    vk_block_writer writer = {py_find_parts};
    vk_open_block block = vk_block_open(out);
    py_begin_sharing((uint64_t)start, true);
    bool ok = true;
    for (Py_ssize_t i = start; i < stop; i++) {
        PyObject *item = Py_XNewRef(PyList_GetItem(list, i));
        value.size = 0;
        ok = item && py_encode_object(item, &value);
        Py_XDECREF(item);
        if (ok && value.size > VK_RECORD_LIMIT) {
            PyErr_Format(PyExc_ValueError, "item %zd takes %zu bytes; the limit is %zu", i,
                         value.size, VK_RECORD_LIMIT);
            ok = false;
        }
        if (!ok) break;
        vk_record_put(out, &(vk_record){.value = vk_value_of(vk_buf_bytes(&value))});
        vk_block_added(&writer, &block, value.size);
        if (!vk_block_is_full(&block)) continue;
        vk_block_close(&writer, &block);
        block = vk_block_open(out);
    }
    vk_block_close(&writer, &block);
    vk_block_writer_free(&writer);
    py_end_sharing();
    vk_buf_free(&value);
    py_forget_packers();
    return ok;
}
