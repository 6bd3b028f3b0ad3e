/* Taking records apart and putting them together, without decoding them where that can be done. */
#include "internal.h"

static bool split_encoded(vk_record *record, vk_need need)
{
    vk_cursor in = vk_cursor_over(vk_value_bytes(record->value));
    if (vk_read_u8(&in) != TAG_TUPLE) return false;
    uint64_t count = vk_read_varint(&in);
    if (count < 2 || (count > 2 && need == VK_NEED_EXACTLY)) return false;

    const uint8_t *key = in.at;
    py_skip(&in);
    vk_bytes value = {in.at, in.left};
    if (count > 2) {
        py_skip(&in);
        value.size -= in.left;
    }
    if (in.failed) return false;
    record->key = vk_value_of((vk_bytes){key, (size_t)(value.data - key)});
    record->value = vk_value_of(value);
    return true;
}

/* As `key, value = object` would. */
static bool unpack(vk_task *task, PyObject *object, vk_record *record, vk_slot *slot)
{
    PyObject *items = PyObject_GetIter(object);
    PyObject *key = items ? PyIter_Next(items) : NULL;
    PyObject *value = key ? PyIter_Next(items) : NULL;
    PyObject *extra = value ? PyIter_Next(items) : NULL;
    if ((!items && PyErr_ExceptionMatches(PyExc_TypeError)) ||
        (!PyErr_Occurred() && (!value || extra))) {
        PyErr_Clear();
        PyErr_Format(items ? PyExc_ValueError : PyExc_TypeError,
                     "this operation needs (key, value) pairs, but a record is %.200R", object);
    }
    if (PyErr_Occurred()) Py_CLEAR(value);
    Py_XDECREF(items);
    Py_XDECREF(extra);
    py_keep(task, &slot->objects[0], key, &record->key);
    return py_keep(task, &slot->objects[1], value, &record->value);
}

static PyObject *item_if(bool needed, PyObject *object, long position)
{
    if (!needed) return Py_NewRef(Py_None);
    PyObject *index = PyLong_FromLong(position);
    PyObject *item = index ? PyObject_GetItem(object, index) : NULL;
    Py_XDECREF(index);
    return item;
}

static bool split_object(vk_task *task, vk_record *record, vk_need need, vk_slot *slot)
{
    PyObject *object = py_object(record->value);
    if (!object) return py_fail(task);
    bool ok = need == VK_NEED_EXACTLY
                  ? unpack(task, object, record, slot)
                  : py_keep(task, &slot->objects[0], item_if(need & VK_NEED_KEY, object, 0),
                            &record->key) &&
                        py_keep(task, &slot->objects[1], item_if(need & VK_NEED_VALUE, object, 1),
                                &record->value);
    Py_DECREF(object);
    return ok;
}

static inline bool split_datum(vk_record *record, vk_need need)
{
    vk_datum value = py_datum(record->value), all = vk_contents(value);
    bool is_sequence =
        value.kind == VK_KIND_TUPLE || (value.kind == VK_KIND_LIST && !value.box->twin);
    if (!is_sequence || all.size < 2 || (all.size > 2 && need == VK_NEED_EXACTLY)) return false;
    record->key = py_value_of(&all.items[0]);
    record->value = py_value_of(&all.items[1]);
    return true;
}

bool py_split(vk_task *task, vk_record *record, vk_need need, vk_slot *slot)
{
    PyObject *object = record->value.object;
    record->paired = true;
    if (record->value.size == LIVE_DATUM && split_datum(record, need)) return true;
    if (record->value.size == LIVE_OBJECT && PyTuple_CheckExact(object) && Py_SIZE(object) == 2) {
        record->key = live(PyTuple_GetItem(object, 0));
        record->value = live(PyTuple_GetItem(object, 1));
        return true;
    }
    if (!vk_value_is_live(record->value) && split_encoded(record, need)) return true;
    return split_object(task, record, need, slot);
}

/* Encodes a part of a pair, if nobody could tell that from the object. */
static bool put_slight(vk_value part, vk_buf *out)
{
    if (vk_value_is_live(part))
        return part.size != LIVE_OBJECT && py_encode_plain(part, PY_IMMUTABLE, out);
    if (!py_is_slight(vk_value_bytes(part))) return false;
    vk_buf_put(out, part.data, part.size);
    return true;
}

/* Whoever is given the value must see what the others do to it, so a mutable one is decoded. */
bool py_whole(vk_task *task, vk_record *record, vk_slot *slot)
{
    vk_value value = record->value;
    if (!record->paired && (vk_value_is_live(value) || py_is_slight(vk_value_bytes(value))))
        return true;
    if (record->paired && record->key.size != LIVE_OBJECT && value.size != LIVE_OBJECT) {
        slot->bytes.size = 0;
        py_put_head(&slot->bytes, TAG_TUPLE, 2);
        if (put_slight(record->key, &slot->bytes) && put_slight(value, &slot->bytes)) {
            *record = (vk_record){.value = vk_value_of(vk_buf_bytes(&slot->bytes))};
            return true;
        }
    }
    PyObject *object = py_record(record);
    record->paired = record->hashed = false;
    return py_keep(task, &slot->objects[0], object, &record->value);
}

static PyObject *live_tuple(const vk_value *items, size_t count)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = py_object(items[i]);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

bool py_tuple(vk_task *task, const vk_value *items, size_t count, vk_slot *slot, vk_value *out)
{
    size_t size = 1 + VK_VARINT_MAX;
    for (size_t i = 0; i < count; i++) {
        if (vk_value_is_live(items[i]))
            return py_keep(task, &slot->objects[0], live_tuple(items, count), out);
        size += items[i].size;
    }
    uint8_t *start = vk_buf_reserve(&slot->bytes, size), *at = start;
    *at++ = TAG_TUPLE;
    at = vk_store_varint(at, count);
    for (size_t i = 0; i < count; i++) at = vk_copy(at, items[i].data, items[i].size);
    *out = vk_value_of((vk_bytes){start, (size_t)(at - start)});
    return true;
}

bool py_group(vk_task *task, const vk_pile *values, vk_slot *slot, vk_value *out)
{
    if (values->spool)
        return py_keep(task, &slot->objects[0], py_result_iterable(py_stored_values(values)), out);
    slot->bytes.size = 0;
    vk_buf_put_u8(&slot->bytes, TAG_GROUP);
    vk_buf_put_varint(&slot->bytes, values->count);
    vk_buf_put_bytes(&slot->bytes, vk_buf_bytes(&values->tail));
    *out = vk_value_of(vk_buf_bytes(&slot->bytes));
    return true;
}
