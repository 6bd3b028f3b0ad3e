/* Bytes to Python values. */
#include "sharing.h"

enum { LONGEST_RECURRING = 55 }; /* With its size and its object, a cache line. */
enum { PATIENCE = 64, SAMPLING = 31 };

PyObject *py_malformed(void)
{
    PyErr_SetString(PyExc_ValueError, "a stored value is malformed, or nested too deeply");
    return NULL;
}

/* A group's items have their sizes in front. */
static PyObject *read_items(vk_cursor *in, tag kind, int depth)
{
    Py_ssize_t count = (Py_ssize_t)vk_read_count(in);
    if (kind == TAG_GROUP) vk_read_varint(in);
    PyObject *items = kind == TAG_TUPLE ? PyTuple_New(count) : PyList_New(count);
    for (Py_ssize_t i = 0; items && i < count; i++) {
        if (kind == TAG_GROUP) vk_read_varint(in);
        PyObject *item = py_read_value(in, depth + 1);
        if (!item || (kind == TAG_TUPLE ? PyTuple_SetItem(items, i, item)
                                        : PyList_SetItem(items, i, item)) < 0)
            Py_CLEAR(items);
    }
    return items;
}

/* Most dicts and instances have the keys of the one before. Sharing those saves making, hashing
 * and storing them. The GIL guards the cache. */
PyObject *py_read_name(vk_cursor *in, int depth)
{
    static struct recent_name {
        PyObject *text;
        uint8_t encoded[24];
    } recent[256];
    size_t size = in->left >= 2 && in->at[0] == TAG_STR ? 2U + in->at[1] : SIZE_MAX;
    if (size > VK_MIN(in->left, sizeof recent->encoded)) return py_read_value(in, depth);

    const uint8_t *encoded = in->at;
    uint32_t mark = 0;
    for (size_t i = 1; i < size; i++) mark = mark * 31 + encoded[i];
    struct recent_name *name = &recent[mark * 0x9e3779b1U >> 24];
    if (name->text && vk_same(name->encoded, encoded, size)) {
        vk_read_raw(in, size);
        return Py_NewRef(name->text);
    }
    PyObject *text = py_read_value(in, depth);
    if (!text) return NULL;
    Py_XDECREF(name->text);
    name->text = Py_NewRef(text);
    vk_copy(name->encoded, encoded, size);
    return text;
}

static PyObject *read_dict(vk_cursor *in, int depth)
{
    PyObject *dict = PyDict_New();
    for (size_t left = vk_read_count(in); dict && left; left--) {
        PyObject *key = py_read_name(in, depth + 1);
        PyObject *value = key ? py_read_value(in, depth + 1) : NULL;
        if (!value || PyDict_SetItem(dict, key, value) < 0) Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return dict;
}

static inline PyObject *decode_text(vk_bytes bytes)
{
    return PyUnicode_DecodeUTF8((const char *)bytes.data, (Py_ssize_t)bytes.size, NULL);
}

/* Python is several times slower to decode text that is not ASCII, and short ones mostly recur:
 * words, names, categories. The GIL guards the cache. */
static __attribute__((noinline)) PyObject *decode_recurring(vk_bytes bytes)
{
    static struct recent_text {
        PyObject *text;
        uint8_t size, utf8[LONGEST_RECURRING];
    } recent[1024];
    static uint32_t misses; /* In a row. After many, only a sample of the texts is looked up. */
    if (++misses > PATIENCE && misses % SAMPLING != 0) return decode_text(bytes);
    struct recent_text *entry = &recent[vk_hash_bytes(bytes) % VK_COUNT(recent)];
    if (entry->size == bytes.size && vk_same(entry->utf8, bytes.data, bytes.size)) {
        misses = 0;
        return Py_NewRef(entry->text);
    }
    PyObject *text = decode_text(bytes);
    if (!text) return NULL;
    Py_XDECREF(entry->text);
    entry->text = Py_NewRef(text);
    entry->size = (uint8_t)bytes.size;
    vk_copy(entry->utf8, bytes.data, bytes.size);
    return text;
}

/* It looks at three bytes only, so that ASCII pays next to nothing. */
static inline bool is_short_and_foreign(vk_bytes text)
{
    return text.size > 0 && text.size <= LONGEST_RECURRING &&
           (text.data[0] | text.data[text.size / 2] | text.data[text.size - 1]) >= 0x80;
}

PyObject *py_text(vk_bytes utf8)
{
    return is_short_and_foreign(utf8) ? decode_recurring(utf8) : decode_text(utf8);
}

static PyObject *read_sized(vk_cursor *in, tag kind)
{
    vk_bytes bytes = vk_read_bytes(in);
    const char *data = (const char *)bytes.data;
    if (VK_UNLIKELY(bytes.size >= VK_LARGE_PART && kind != TAG_PICKLE))
        return py_read_large(kind, bytes);
    if (kind == TAG_STR) return py_text(bytes);
    if (kind == TAG_BYTES) return PyBytes_FromStringAndSize(data, (Py_ssize_t)bytes.size);
    return py_call_hook_on_bytes(HOOK_LOADS, bytes);
}

PyObject *py_read_value(vk_cursor *in, int depth)
{
    if (VK_UNLIKELY(in->left == 0 || depth > DECODE_DEPTH_LIMIT)) return py_malformed();
    tag kind = (tag)vk_read_u8(in);
    switch (kind) {
    case TAG_NONE: return Py_NewRef(Py_None);
    case TAG_FALSE: return Py_NewRef(Py_False);
    case TAG_TRUE: return Py_NewRef(Py_True);
    case TAG_INT: return PyLong_FromLongLong(vk_read_signed(in));
    case TAG_FLOAT: return PyFloat_FromDouble(vk_read_double(in));
    case TAG_BIG: return PyLong_FromString(vk_read_string(in), NULL, 16);
    case TAG_STR:
    case TAG_BYTES:
    case TAG_PICKLE: return read_sized(in, kind);
    case TAG_TUPLE:
    case TAG_LIST: return read_items(in, kind, depth);
    case TAG_DICT: return read_dict(in, depth);
    case TAG_PACKED: return py_read_packed(in, depth);
    case TAG_SHARED: return py_read_shared(in, depth);
    case TAG_GROUP: return py_result_iterable(read_items(in, kind, depth));
    }
    return py_malformed();
}

PyObject *py_decode(vk_bytes bytes)
{
    vk_cursor in = vk_cursor_over(bytes);
    PyObject *value = py_read_value(&in, 0);
    if (VK_LIKELY(!value || (!in.failed && in.left == 0))) return value;
    Py_DECREF(value);
    return py_malformed();
}

PyObject *py_pair(vk_value key, vk_value value)
{
    PyObject *first = py_object(key);
    PyObject *second = first ? py_object(value) : NULL;
    PyObject *pair = second ? PyTuple_Pack(2, first, second) : NULL;
    Py_XDECREF(first);
    Py_XDECREF(second);
    return pair;
}

void py_skip(vk_cursor *in)
{
    for (size_t left = 1; left && !in->failed; left--) {
        switch ((tag)vk_read_u8(in)) {
        case TAG_NONE:
        case TAG_FALSE:
        case TAG_TRUE: break;
        case TAG_INT: vk_read_varint(in); break;
        case TAG_FLOAT: vk_read_double(in); break;
        case TAG_GROUP:
            vk_read_varint(in);
            vk_read_bytes(in);
            break;
        case TAG_STR:
        case TAG_BYTES:
        case TAG_BIG:
        case TAG_SHARED:
        case TAG_PICKLE: vk_read_bytes(in); break;
        case TAG_TUPLE:
        case TAG_LIST: left += vk_read_count(in); break;
        case TAG_PACKED:
            vk_read_bytes(in);
            left++;
            break;
        case TAG_DICT: left += 2 * vk_read_count(in); break;
        }
    }
}

static void find_parts(vk_bytes values, vk_parts *out, int depth)
{
    if (values.size < VK_LARGE_PART || depth > DECODE_DEPTH_LIMIT) return;
    for (vk_cursor in = vk_cursor_over(values); in.left >= VK_LARGE_PART;) {
        vk_cursor whole = in;
        tag kind = (tag)vk_read_u8(&in);
        if (kind == TAG_TUPLE || kind == TAG_LIST || kind == TAG_DICT) {
            vk_read_varint(&in);
        } else if (kind == TAG_GROUP) {
            vk_read_varint(&in);
            for (vk_cursor items = vk_cursor_over(vk_read_bytes(&in)); items.left;)
                find_parts(vk_read_bytes(&items), out, depth + 1);
        } else if (kind == TAG_PACKED) {
            vk_bytes recipe = vk_read_bytes(&in);
            if (recipe.size >= VK_LARGE_PART) VK_PUSH(out, recipe);
        } else {
            in = whole;
            py_skip(&in);
            size_t size = whole.left - in.left;
            if (size >= VK_LARGE_PART && !in.failed) VK_PUSH(out, (vk_bytes){whole.at, size});
        }
    }
}

void py_find_parts(vk_bytes values, vk_parts *out)
{
    find_parts(values, out, 0);
}

bool vk_python_decode_records(vk_bytes blocks, PyObject *list)
{
    vk_block_reader reader = {vk_cursor_over(blocks)};
    vk_record record;
    vk_error err;
    int more;
    py_begin_sharing(0, false);
    while ((more = vk_block_reader_next(&reader, &record, &err)) > 0) {
        PyObject *item = py_record(&record);
        int status = item ? PyList_Append(list, item) : -1;
        Py_XDECREF(item);
        if (status < 0) break;
    }
    vk_block_reader_free(&reader);
    py_end_sharing();
    py_forget_packers();
    if (more < 0) PyErr_Format(PyExc_RuntimeError, "a task's result is damaged: %s", err.message);
    return more == 0;
}
