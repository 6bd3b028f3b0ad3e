/* The plan's nodes that have no parents: collections, ranges and files. */
#include "core.h"

#include "fs/input.h"

static bool encode_slices(PyObject *records, PyObject *ends, vk_payload *blocks)
{
    Py_ssize_t start = 0;
    for (Py_ssize_t i = 0; i < PyList_Size(ends); i++) {
        Py_ssize_t end = PyLong_AsSsize_t(PyList_GetItem(ends, i));
        if (end < 0 || !vk_python_encode_records(records, start, end, &blocks->bytes)) return false;
        vk_payload_cut(blocks);
        start = end;
    }
    return true;
}

static PyObject *collection(PyObject *module, PyObject *args)
{
    (void)module;
    vk_py_driver *owner;
    PyObject *records, *ends;
    if (!PyArg_ParseTuple(args, "O!O!O!", vk_py_driver_type, &owner, &PyList_Type, &records,
                          &PyList_Type, &ends))
        return NULL;
    vk_payload blocks = {0};
    if (encode_slices(records, ends, &blocks))
        return vk_py_wrap_node(owner, vk_plan_collection(vk_driver_graph(owner->driver), &blocks));
    vk_payload_free(&blocks);
    return NULL;
}

static PyObject *integers(PyObject *module, PyObject *args)
{
    (void)module;
    vk_py_driver *owner;
    long long start, step;
    unsigned long long count;
    unsigned partitions;
    if (!PyArg_ParseTuple(args, "O!LLKI", vk_py_driver_type, &owner, &start, &step, &count,
                          &partitions))
        return NULL;
    vk_graph *graph = vk_driver_graph(owner->driver);
    return vk_py_wrap_node(owner, vk_plan_range(graph, start, step, count, partitions));
}

static PyObject *files(PyObject *module, PyObject *args)
{
    (void)module;
    vk_py_driver *owner;
    char *paths = NULL;
    vk_conf changes = {0}, conf = {0};
    int format, new_api, form;
    long long min_partitions, parallelism, record_length;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O!O&ipiLLLO&", vk_py_driver_type, &owner, vk_py_as_text, &paths,
                         &format, &new_api, &form, &min_partitions, &parallelism, &record_length,
                         vk_py_as_conf, &changes)) {
        vk_conf_merge(&conf, vk_driver_conf(owner->driver));
        vk_conf_merge(&conf, &changes);
        vk_input_spec spec = {.format = (vk_input_format)format,
                              .paths = paths,
                              .min_partitions = min_partitions,
                              .parallelism = parallelism,
                              .record_length = record_length,
                              .new_api = new_api,
                              .allows_binary =
                                  form == VK_ENTRY_BYTES || form == VK_ENTRY_NAMED_BYTES};
        vk_graph *graph = vk_driver_graph(owner->driver);
        vk_error err;
        vk_node *node;
        VK_PY_UNLOCKED(node = vk_plan_input(graph, &conf, &spec, form, &err));
        result = node ? vk_py_wrap_node(owner, node) : vk_py_raise(&err);
    }
    free(paths);
    vk_conf_free(&changes);
    vk_conf_free(&conf);
    return result;
}

static PyObject *input_format(PyObject *module, PyObject *args)
{
    (void)module;
    const char *class_name;
    if (!PyArg_ParseTuple(args, "s", &class_name)) return NULL;
    vk_input_spec spec = {0};
    vk_error err;
    if (!vk_input_spec_of_class(class_name, &spec, &err)) return vk_py_raise(&err);
    return Py_BuildValue("iN", (int)spec.format, PyBool_FromLong(spec.new_api));
}

bool vk_py_add_sources(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"collection", collection, METH_VARARGS},
        {"integers", integers, METH_VARARGS},
        {"files", files, METH_VARARGS},
        {"input_format", input_format, METH_VARARGS},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
