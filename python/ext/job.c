/* The type Job: submitting, waiting, and decoding results while later ones are computed. */
#include "core.h"

typedef struct job_object {
    PyObject ob_base;
    PyObject *node; /* And so its driver. */
    PyObject *results;
    vk_job *job;
    vk_job_kind kind;
} job_object;

static PyTypeObject *job_type;

static PyObject *start_job(vk_py_node *node, vk_job_request *request)
{
    request->node = node->node;
    if (!request->partitions) request->partition_count = node->node->shape.partitions;
    job_object *self = (job_object *)PyType_GenericAlloc(job_type, 0);
    if (!self) return NULL;
    self->node = Py_NewRef((PyObject *)node);
    self->kind = request->kind;
    self->results = PyList_New(request->kind == VK_JOB_SAVE ? 0 : request->partition_count);
    if (self->results) {
        for (Py_ssize_t i = 0; i < PyList_Size(self->results); i++)
            PyList_SetItem(self->results, i, Py_NewRef(Py_None));
        vk_error err;
        VK_PY_UNLOCKED(self->job = vk_job_submit(node->owner->driver, request, &err));
        if (!self->job) vk_py_raise(&err);
    }
    if (!self->job) Py_CLEAR(self);
    return (PyObject *)self;
}

static int as_partitions(PyObject *list_or_none, void *out)
{
    vk_job_request *request = out;
    if (list_or_none == Py_None) return true;
    Py_ssize_t count = PyList_Size(list_or_none);
    if (count < 0) return false;
    uint32_t *partitions = VK_NEW_ARRAY(uint32_t, (size_t)count + 1);
    request->partitions = partitions;
    request->partition_count = (uint32_t)count;
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        partitions[i] = (uint32_t)PyLong_AsLong(PyList_GetItem(list_or_none, i));
    return !PyErr_Occurred();
}

static PyObject *submit(PyObject *module, PyObject *args)
{
    (void)module;
    vk_py_node *node;
    vk_conf properties = {0};
    vk_job_request request = {.properties = &properties};
    int kind;
    unsigned long long limit;
    PyObject *job = NULL;
    if (PyArg_ParseTuple(args, "O!O&iO&K", vk_py_node_type, &node, vk_py_as_conf, &properties,
                         &kind, as_partitions, &request, &limit)) {
        request.kind = (vk_job_kind)kind;
        request.limit = limit;
        job = start_job(node, &request);
    }
    free((void *)request.partitions);
    vk_conf_free(&properties);
    return job;
}

static int as_writable_kind(PyObject *class_name_or_none, void *kind)
{
    if (class_name_or_none == Py_None) return true;
    const char *name = PyUnicode_AsUTF8AndSize(class_name_or_none, NULL);
    vk_error err;
    return name && (vk_writable_kind_of(name, kind, &err) || vk_py_raise(&err));
}

static PyObject *save(PyObject *module, PyObject *args)
{
    (void)module;
    vk_py_node *node;
    vk_conf properties = {0}, changes = {0}, conf = {0};
    vk_output_spec output = {0};
    char *path = NULL;
    int format, new_api, pairs;
    PyObject *job = NULL;
    if (PyArg_ParseTuple(args, "O!O&O&ippzO&O&O&", vk_py_node_type, &node, vk_py_as_conf,
                         &properties, vk_py_as_text, &path, &format, &new_api, &pairs,
                         &output.codec, as_writable_kind, &output.key_kind, as_writable_kind,
                         &output.value_kind, vk_py_as_conf, &changes)) {
        output.path = path;
        output.format = (vk_output_format)format;
        output.new_api = new_api;
        vk_conf_merge(&conf, vk_driver_conf(node->owner->driver));
        vk_conf_merge(&conf, &changes);
        vk_job_request request = {.kind = VK_JOB_SAVE,
                                  .properties = &properties,
                                  .output = &output,
                                  .pairs = pairs,
                                  .output_conf = &conf};
        job = start_job(node, &request);
    }
    free(path);
    vk_conf_free(&properties);
    vk_conf_free(&changes);
    vk_conf_free(&conf);
    return job;
}

static PyObject *output_format(PyObject *module, PyObject *args)
{
    (void)module;
    const char *class_name;
    if (!PyArg_ParseTuple(args, "s", &class_name)) return NULL;
    vk_output_spec spec = {0};
    vk_error err;
    if (!vk_output_spec_of_class(class_name, &spec, &err)) return vk_py_raise(&err);
    return Py_BuildValue("iN", (int)spec.format, PyBool_FromLong(spec.new_api));
}

static void dealloc(PyObject *object)
{
    job_object *self = (job_object *)object;
    vk_job_release(self->job);
    Py_XDECREF(self->results);
    Py_DECREF(self->node);
    vk_py_free_object(object);
}

static PyObject *decode_result(vk_job_kind kind, vk_bytes bytes)
{
    if (kind == VK_JOB_COUNT) {
        vk_cursor in = vk_cursor_over(bytes);
        return PyLong_FromUnsignedLongLong(vk_read_varint(&in));
    }
    PyObject *records = PyList_New(0);
    if (records && !vk_python_decode_records(bytes, records)) Py_CLEAR(records);
    return records;
}

static bool take_results(job_object *self)
{
    /* All that is made here stays alive, so the collector would only walk it again and again. */
    bool was_collecting = PyGC_Disable();
    bool ok = true;
    for (vk_result result; ok && vk_job_take(self->job, &result);) {
        PyObject *value = decode_result(self->kind, result.bytes);
        ok = value && PyList_SetItem(self->results, result.position, value) == 0;
    }
    if (was_collecting) PyGC_Enable();
    return ok;
}

static PyObject *await_results(PyObject *object, PyObject *timeout)
{
    job_object *self = (job_object *)object;
    long timeout_ms = PyLong_AsLong(timeout);
    if (PyErr_Occurred()) return NULL;
    bool ended;
    VK_PY_UNLOCKED(ended = vk_job_wait(self->job, VK_UNTIL_END, timeout_ms));
    vk_error err;
    if (ended && !vk_job_succeeded(self->job, &err))
        return vk_py_raise_message(err.code == VK_CANCELLED ? VK_CANCELLED : VK_JOB,
                                   vk_job_failure(self->job));
    if (!take_results(self)) return NULL;
    return Py_NewRef(ended ? self->results : Py_None);
}

static PyObject *cancel(PyObject *object, PyObject *args)
{
    job_object *self = (job_object *)object;
    const char *reason;
    long patience_ms;
    if (!PyArg_ParseTuple(args, "sl", &reason, &patience_ms)) return NULL;
    VK_PY_UNLOCKED(vk_job_cancel(self->job, reason);
                   vk_job_wait(self->job, VK_UNTIL_END, patience_ms));
    Py_RETURN_NONE;
}

static PyObject *input_version(PyObject *object, PyObject *unused)
{
    (void)unused;
    return PyLong_FromUnsignedLongLong(vk_job_input_version(((job_object *)object)->job));
}

static PyObject *check_inputs(PyObject *object, PyObject *earlier)
{
    uint64_t version = PyLong_AsUnsignedLongLong(earlier);
    if (PyErr_Occurred()) return NULL;
    vk_error err;
    if (!vk_job_check_inputs(((job_object *)object)->job, &version, &err)) return vk_py_raise(&err);
    return PyLong_FromUnsignedLongLong(version);
}

static PyObject *job_id(PyObject *object, PyObject *unused)
{
    (void)unused;
    return PyLong_FromUnsignedLong(vk_job_id(((job_object *)object)->job));
}

bool vk_py_add_jobs(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"submit", submit, METH_VARARGS},
        {"save", save, METH_VARARGS},
        {"output_format", output_format, METH_VARARGS},
        {0},
    };
    static PyMethodDef methods[] = {
        {"wait", await_results, METH_O},
        {"cancel", cancel, METH_VARARGS},
        {"input_version", input_version, METH_NOARGS},
        {"check_inputs", check_inputs, METH_O},
        {"id", job_id, METH_NOARGS},
        {0},
    };
    static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"vonk._core.Job", sizeof(job_object), .slots = slots};
    job_type = vk_py_add_type(module, &spec);
    return job_type && PyModule_AddFunctions(module, functions) == 0;
}
