/* The module's start, its constants, and the functions that need no driver. */
#include "core.h"

#include "base/conf/advice.h"
#include "base/conf/launch.h"
#include "base/log.h"
#include "fs/input.h"

static PyObject *launch_conf(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    vk_conf conf = {0};
    vk_error err;
    PyObject *dict = vk_launch_conf(&conf, &err) ? vk_py_conf_dict(&conf) : vk_py_raise(&err);
    vk_conf_free(&conf);
    return dict;
}

static PyObject *advise(PyObject *module, PyObject *settings)
{
    (void)module;
    vk_conf conf = {0};
    vk_error left_to_their_use;
    bool ok = vk_py_as_conf(settings, &conf);
    if (ok) vk_conf_settle(&conf, VK_FOR_APPLICATION, &left_to_their_use);
    vk_conf_free(&conf);
    if (!ok) return NULL;
    Py_RETURN_NONE;
}

static bool find_log_level(const char *name, vk_log_level *level)
{
    if (vk_log_level_named(name, level)) return true;
    PyErr_Format(PyExc_ValueError,
                 "'%s' is not a log level: use ALL, TRACE, DEBUG, INFO, WARN, ERROR, FATAL or OFF",
                 name);
    return false;
}

static PyObject *set_log_level(PyObject *module, PyObject *args)
{
    (void)module;
    const char *name;
    vk_log_level level;
    if (!PyArg_ParseTuple(args, "s", &name) || !find_log_level(name, &level)) return NULL;
    vk_log_set_level(level);
    Py_RETURN_NONE;
}

static PyObject *is_logged(PyObject *module, PyObject *args)
{
    (void)module;
    const char *name;
    vk_log_level level;
    if (!PyArg_ParseTuple(args, "s", &name) || !find_log_level(name, &level)) return NULL;
    return PyBool_FromLong(vk_log_enabled(level));
}

static PyObject *write_log(PyObject *module, PyObject *args)
{
    (void)module;
    const char *name;
    char *message = NULL;
    vk_log_level level;
    bool ok = PyArg_ParseTuple(args, "sO&", &name, vk_py_as_text, &message) &&
              find_log_level(name, &level);
    if (ok && message) vk_log(level, "%s", message);
    free(message);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *encode(PyObject *module, PyObject *list)
{
    (void)module;
    Py_ssize_t count = PyList_Size(list);
    vk_buf blocks = {0};
    bool ok = count >= 0 && vk_python_encode_records(list, 0, count, &blocks);
    PyObject *bytes = ok ? vk_py_bytes(vk_buf_bytes(&blocks)) : NULL;
    vk_buf_free(&blocks);
    return bytes;
}

static PyObject *decode(PyObject *module, PyObject *bytes)
{
    (void)module;
    vk_bytes blocks;
    PyObject *list = vk_py_as_bytes(bytes, &blocks) ? PyList_New(0) : NULL;
    if (list && !vk_python_decode_records(blocks, list)) Py_CLEAR(list);
    return list;
}

static PyMethodDef functions[] = {
    {"launch_conf", launch_conf, METH_NOARGS},
    {"advise", advise, METH_O},
    {"set_log_level", set_log_level, METH_VARARGS},
    {"is_logged", is_logged, METH_VARARGS},
    {"log", write_log, METH_VARARGS},
    {"encode", encode, METH_O},
    {"decode", decode, METH_O},
    {0},
};

static bool add_constants(PyObject *module)
{
#define ROW(name)        \
    {                    \
#name, VK_##name \
    }
    static const struct {
        const char *name;
        long value;
    } constants[] = {
        ROW(PARTITION_LIMIT),     ROW(STEP_MAP),         ROW(STEP_FILTER),
        ROW(STEP_FLAT_MAP),       ROW(STEP_MAP_VALUES),  ROW(STEP_FLAT_MAP_VALUES),
        ROW(STEP_KEY_BY),         ROW(STEP_AS_KEY),      ROW(STEP_KEYS),
        ROW(STEP_VALUES),         ROW(STEP_PARTITION),   ROW(STEP_INDEXED_PARTITION),
        ROW(PLACE_HASH),          ROW(PLACE_FUNCTION),   ROW(PLACE_RANGE),
        ROW(PLACE_EVENLY),        ROW(GROUP_VALUES),     ROW(GROUP_SIDES),
        ROW(JOIN_INNER),          ROW(JOIN_LEFT),        ROW(JOIN_RIGHT),
        ROW(JOIN_FULL),           ROW(JOIN_SUBTRACT),    ROW(JOIN_INTERSECT),
        ROW(ENTRY_TEXT),          ROW(ENTRY_BYTES),      ROW(ENTRY_NAMED_TEXT),
        ROW(ENTRY_NAMED_BYTES),   ROW(ENTRY_WRITABLES),  ROW(INPUT_LINES),
        ROW(INPUT_SQL_LINES),     ROW(INPUT_WHOLE_TEXT), ROW(INPUT_WHOLE_BINARY),
        ROW(INPUT_FIXED_RECORDS), ROW(INPUT_SEQUENCE),   ROW(INPUT_PICKLES),
        ROW(OUTPUT_TEXT),         ROW(OUTPUT_SEQUENCE),  ROW(OUTPUT_PICKLES),
        ROW(JOB_COLLECT),         ROW(JOB_COUNT),        ROW(CANCEL_GROUP),
        ROW(CANCEL_TAG),          ROW(CANCEL_ALL),       ROW(FILE_PLAIN),
        ROW(FILE_TREE),           ROW(FILE_CODE),        ROW(FILE_ARCHIVE),
    };
#undef ROW
    for (size_t i = 0; i < VK_COUNT(constants); i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) != 0)
            return false;
    return PyModule_AddStringConstant(module, "VERSION", VK_VERSION) == 0 &&
           PyModule_AddStringConstant(module, "SPARK_VERSION", VK_SPARK_VERSION) == 0;
}

PyMODINIT_FUNC PyInit__core(void); /* NOLINT(bugprone-reserved-identifier): Python names it. */

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT, .m_name = "vonk._core", .m_doc = "Vonk's engine.",
        .m_size = -1,          .m_methods = functions,
    };
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    vk_log_set_sink(vk_log_to_stderr, NULL);
    bool ok = add_constants(module) && vk_python_lang_init(module) && vk_py_add_driver(module) &&
              vk_py_add_nodes(module) && vk_py_add_sources(module) && vk_py_add_jobs(module) &&
              vk_py_add_status(module) && vk_py_add_storage(module) && vk_py_add_runner(module) &&
              vk_py_add_loops(module) && vk_py_add_columns(module) &&
              vk_py_add_file_streams(module);
    if (!ok) Py_CLEAR(module);
    return module;
}
