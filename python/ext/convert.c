#include "convert.h"

PyObject *vk_py_raise(const vk_error *err)
{
    return vk_py_raise_message(err->code, err->message);
}

static const char *name_of(vk_code code)
{
#define NAMED(name) \
    case VK_##name: return #name
    switch (code) {
        NAMED(OK);
        NAMED(INVALID);
        NAMED(NOT_FOUND);
        NAMED(EXISTS);
        NAMED(DENIED);
        NAMED(IO);
        NAMED(CORRUPT);
        NAMED(LIMIT);
        NAMED(TIMEOUT);
        NAMED(CANCELLED);
        NAMED(UNSUPPORTED);
        NAMED(USER);
        NAMED(FETCH);
        NAMED(JOB);
    }
#undef NAMED
    return NULL;
}

PyObject *vk_py_raise_message(vk_code code, const char *message)
{
    PyObject *errors = PyImport_ImportModule("vonk.errors");
    if (!errors) return NULL;
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "backslashreplace");
    PyObject *error = PyObject_CallMethod(errors, "_from_engine", "sN", name_of(code), text);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_DECREF(errors);
    return NULL;
}

PyObject *vk_py_text(const char *text)
{
    if (!text) Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

PyObject *vk_py_bytes(vk_bytes bytes)
{
    return PyBytes_FromStringAndSize((const char *)bytes.data, (Py_ssize_t)bytes.size);
}

bool vk_py_append(PyObject *list, PyObject *item)
{
    bool ok = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return ok;
}

PyObject *vk_py_text_list(const vk_strings *texts)
{
    PyObject *list = PyList_New(0);
    VK_EACH (text, texts)
        if (list && !vk_py_append(list, vk_py_text(*text))) Py_CLEAR(list);
    return list;
}

PyObject *vk_py_bytes_list(vk_bytes items)
{
    PyObject *list = PyList_New(0);
    for (vk_cursor in = vk_cursor_over(items); list && in.left;)
        if (!vk_py_append(list, vk_py_bytes(vk_read_bytes(&in)))) Py_CLEAR(list);
    return list;
}

PyObject *vk_py_conf_dict(const vk_conf *conf)
{
    PyObject *dict = PyDict_New();
    for (vk_strmap_entry *entry = conf->entries.first; dict && entry; entry = entry->next) {
        PyObject *key = vk_py_text(entry->key);
        PyObject *value = key ? vk_py_text(entry->value) : NULL;
        if (!value || PyDict_SetItem(dict, key, value) != 0) Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return dict;
}

static char *copy_text(PyObject *text)
{
    if (!PyUnicode_Check(text)) {
        PyErr_Format(PyExc_TypeError, "expected a str, not %R", (PyObject *)Py_TYPE(text));
        return NULL;
    }
    PyObject *encoded = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    char *bytes = NULL;
    bool ok = encoded && PyBytes_AsStringAndSize(encoded, &bytes, NULL) == 0; /* Refuses NULs. */
    char *copy = ok ? vk_strdup(bytes) : NULL;
    Py_XDECREF(encoded);
    return copy;
}

int vk_py_as_text(PyObject *text_or_none, void *owned_string)
{
    char **out = owned_string;
    return text_or_none == Py_None || (*out = copy_text(text_or_none)) != NULL;
}

int vk_py_as_texts(PyObject *list, void *strings)
{
    Py_ssize_t count = PyList_Size(list);
    for (Py_ssize_t i = 0; i < count; i++) {
        char *text = copy_text(PyList_GetItem(list, i));
        if (!text) return false;
        VK_PUSH((vk_strings *)strings, text);
    }
    return count >= 0;
}

int vk_py_as_conf(PyObject *dict, void *conf)
{
    bool ok = PyDict_Size(dict) >= 0;
    PyObject *key, *value;
    for (Py_ssize_t at = 0; ok && PyDict_Next(dict, &at, &key, &value);) {
        char *key_text = copy_text(key);
        char *value_text = key_text ? copy_text(value) : NULL;
        ok = value_text != NULL;
        if (ok) vk_conf_set(conf, key_text, value_text);
        free(key_text);
        free(value_text);
    }
    return ok;
}

int vk_py_as_bytes(PyObject *object, void *bytes)
{
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(object, &data, &size) != 0) return false;
    *(vk_bytes *)bytes = (vk_bytes){(const uint8_t *)data, (size_t)size};
    return true;
}

PyTypeObject *vk_py_add_type(PyObject *module, PyType_Spec *spec)
{
    spec->flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    if (type && PyModule_AddType(module, type) != 0) Py_CLEAR(type);
    return type;
}

void vk_py_free_object(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}
