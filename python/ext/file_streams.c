/* Users' files as byte streams, for formats that Python code reads and writes: the types Source,
 * Output and Part of fs/fs.h and fs/output.h. One thread at a time may use each object. */
#include "core.h"

#include "fs/fs.h"
#include "fs/hadoop_conf.h"
#include "fs/output.h"

/* Of its streams, each type uses one. */
typedef struct stream_object {
    PyObject ob_base;
    vk_conf conf;
    vk_source *source;
    vk_output *output;
    vk_part *part;
} stream_object;

static PyTypeObject *source_type, *output_type, *part_type;

static stream_object *new_stream(PyTypeObject *type, PyObject *settings)
{
    vk_conf conf = {0};
    stream_object *self = NULL;
    if (vk_py_as_storage_conf(settings, &conf))
        self = (stream_object *)PyType_GenericAlloc(type, 0);
    vk_error err;
    if (self && !vk_hadoop_conf(&conf, &self->conf, &err)) {
        Py_CLEAR(self);
        vk_py_raise(&err);
    }
    vk_conf_free(&conf);
    return self;
}

static PyObject *opened(stream_object *self, const vk_error *err)
{
    if (!self || self->source || self->output || self->part) return (PyObject *)self;
    Py_DECREF(self);
    return vk_py_raise(err);
}

static PyObject *close_stream(PyObject *object, PyObject *unused)
{
    (void)unused;
    stream_object *self = (stream_object *)object, taken = *self;
    self->source = NULL;
    self->output = NULL;
    self->part = NULL;
    VK_PY_UNLOCKED(vk_source_close(taken.source); vk_output_free(taken.output);
                   vk_part_close(taken.part));
    Py_RETURN_NONE;
}

static void dealloc(PyObject *object)
{
    Py_DECREF(close_stream(object, NULL));
    vk_conf_free(&((stream_object *)object)->conf);
    vk_py_free_object(object);
}

static bool is_open(const void *stream)
{
    if (!stream) PyErr_SetString(PyExc_ValueError, "the stream is closed");
    return stream != NULL;
}

/* From a path, a size and a version, as a listing gave them. The caller frees the path. */
static int as_listed_file(PyObject *tuple, void *out)
{
    vk_file_info *file = out;
    long long size;
    vk_bytes version;
    if (!PyArg_ParseTuple(tuple, "O&LO&", vk_py_as_text, &file->path, &size, vk_py_as_bytes,
                          &version))
        return false;
    vk_cursor in = vk_cursor_over(version);
    file->size = size;
    file->version = vk_file_version_decode(&in);
    return true;
}

static PyObject *fs_sample(PyObject *module, PyObject *listed)
{
    (void)module;
    vk_file_info file = {0};
    bool ok = as_listed_file(listed, &file);
    if (ok) VK_PY_UNLOCKED(vk_fs_sample(&file));
    free(file.path);
    return ok ? vk_py_file_version(&file) : NULL;
}

static PyObject *fs_open(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *settings;
    vk_file_info file = {0};
    long long offset, length;
    int unpack;
    stream_object *self = NULL;
    if (PyArg_ParseTuple(args, "OO&LLp", &settings, as_listed_file, &file, &offset, &length,
                         &unpack))
        self = new_stream(source_type, settings);
    vk_error err;
    if (self) {
        VK_PY_UNLOCKED(self->source = vk_fs_open_listed(&self->conf, &file, offset,
                                                        length < 0 ? VK_TO_END : length, &err));
        if (self->source && unpack)
            self->source = vk_codec_source(vk_codec_of_path(file.path), self->source);
    }
    free(file.path);
    return opened(self, &err);
}

static PyObject *is_packed(PyObject *module, PyObject *args)
{
    (void)module;
    char *path = NULL;
    if (!PyArg_ParseTuple(args, "O&", vk_py_as_text, &path)) return NULL;
    bool packed = vk_codec_of_path(path) != VK_CODEC_NONE;
    free(path);
    return PyBool_FromLong(packed);
}

static PyObject *read_source(PyObject *object, PyObject *args)
{
    stream_object *self = (stream_object *)object;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "n", &size) || !is_open(self->source)) return NULL;
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, size);
    if (!bytes) return NULL;
    char *into = PyBytes_AsString(bytes);
    vk_error err;
    ssize_t got;
    VK_PY_UNLOCKED(got = vk_source_fill(self->source, into, (size_t)size, &err));
    if (got == size) return bytes;
    PyObject *fewer = got < 0 ? vk_py_raise(&err) : PyBytes_FromStringAndSize(into, got);
    Py_DECREF(bytes);
    return fewer;
}

static PyObject *begin_output(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *settings;
    char *path = NULL;
    vk_output_spec spec = {VK_OUTPUT_TEXT};
    stream_object *self = NULL;
    if (PyArg_ParseTuple(args, "OO&ss", &settings, vk_py_as_text, &path, &spec.codec, &spec.tag))
        self = new_stream(output_type, settings);
    spec.path = path;
    vk_error err;
    if (self) VK_PY_UNLOCKED(self->output = vk_output_begin(&self->conf, &spec, &err));
    free(path);
    return opened(self, &err);
}

static PyObject *output_ticket(PyObject *object, PyObject *unused)
{
    (void)unused;
    vk_output *output = ((stream_object *)object)->output;
    return is_open(output) ? vk_py_bytes(vk_output_ticket(output)) : NULL;
}

static PyObject *commit_output(PyObject *object, PyObject *receipts)
{
    vk_output *output = ((stream_object *)object)->output;
    Py_ssize_t count = PyList_Size(receipts);
    if (count < 0 || !is_open(output)) return NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        vk_bytes receipt;
        if (!vk_py_as_bytes(PyList_GetItem(receipts, i), &receipt)) return NULL;
        vk_output_add(output, receipt);
    }
    vk_error err;
    bool ok;
    VK_PY_UNLOCKED(ok = vk_output_commit(output, &err));
    return ok ? Py_NewRef(Py_None) : vk_py_raise(&err);
}

static PyObject *open_part(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *settings;
    vk_bytes ticket;
    char *name = NULL;
    unsigned long long attempt;
    stream_object *self = NULL;
    if (PyArg_ParseTuple(args, "OO&O&K", &settings, vk_py_as_bytes, &ticket, vk_py_as_text, &name,
                         &attempt))
        self = new_stream(part_type, settings);
    vk_error err;
    if (self)
        VK_PY_UNLOCKED(self->part = vk_part_open_named(&self->conf, ticket, name, attempt, &err));
    free(name);
    return opened(self, &err);
}

static PyObject *write_part(PyObject *object, PyObject *data)
{
    vk_part *part = ((stream_object *)object)->part;
    vk_bytes bytes;
    if (!vk_py_as_bytes(data, &bytes) || !is_open(part)) return NULL;
    vk_error err;
    bool ok;
    VK_PY_UNLOCKED(ok = vk_part_write(part, bytes, &err));
    return ok ? Py_NewRef(Py_None) : vk_py_raise(&err);
}

static PyObject *finish_part(PyObject *object, PyObject *unused)
{
    (void)unused;
    vk_part *part = ((stream_object *)object)->part;
    if (!is_open(part)) return NULL;
    vk_buf receipt = {0};
    vk_error err;
    bool ok;
    VK_PY_UNLOCKED(ok = vk_part_finish(part, &receipt, &err));
    PyObject *bytes = ok ? vk_py_bytes(vk_buf_bytes(&receipt)) : vk_py_raise(&err);
    vk_buf_free(&receipt);
    return bytes;
}

static PyTypeObject *add_type(PyObject *module, const char *name, PyMethodDef *methods)
{
    PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
    return vk_py_add_type(module, &(PyType_Spec){name, sizeof(stream_object), .slots = slots});
}

bool vk_py_add_file_streams(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"fs_sample", fs_sample, METH_O},          {"fs_open", fs_open, METH_VARARGS},
        {"fs_is_packed", is_packed, METH_VARARGS}, {"begin_output", begin_output, METH_VARARGS},
        {"open_part", open_part, METH_VARARGS},    {0},
    };
    static PyMethodDef source_methods[] = {
        {"read", read_source, METH_VARARGS},
        {"close", close_stream, METH_NOARGS},
        {0},
    };
    static PyMethodDef output_methods[] = {
        {"ticket", output_ticket, METH_NOARGS},
        {"commit", commit_output, METH_O},
        {"close", close_stream, METH_NOARGS},
        {0},
    };
    static PyMethodDef part_methods[] = {
        {"write", write_part, METH_O},
        {"finish", finish_part, METH_NOARGS},
        {"close", close_stream, METH_NOARGS},
        {0},
    };
    source_type = add_type(module, "vonk._core.Source", source_methods);
    output_type = source_type ? add_type(module, "vonk._core.Output", output_methods) : NULL;
    part_type = output_type ? add_type(module, "vonk._core.Part", part_methods) : NULL;
    return part_type && PyModule_AddFunctions(module, functions) == 0;
}
