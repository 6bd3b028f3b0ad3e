/* The type Driver: starting and stopping an application, and what it shares with its tasks. */
#include "core.h"

#include "base/conf/launch.h"

PyTypeObject *vk_py_driver_type;

typedef struct runner_command {
    vk_strings argv, env;
} runner_command;

static vk_runner_spec spec_of(runner_command *command)
{
    VK_PUSH(&command->argv, NULL);
    VK_PUSH(&command->env, NULL);
    return (vk_runner_spec){.argv = (const char *const *)command->argv.items,
                            .env = (const char *const *)command->env.items};
}

static void free_command(runner_command *command)
{
    vk_strings_free(&command->argv);
    vk_strings_free(&command->env);
}

static PyObject *warm_up(PyObject *module, PyObject *args)
{
    (void)module;
    runner_command command = {0};
    bool ok =
        PyArg_ParseTuple(args, "O&O&", vk_py_as_texts, &command.argv, vk_py_as_texts, &command.env);
    if (ok) {
        vk_runner_spec spec = spec_of(&command);
        vk_driver_warm_up(&spec);
    }
    free_command(&command);
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* Leaves the signal handler's exception set, for `start` to pass on. */
static bool signal_arrived(void)
{
    PyGILState_STATE state = PyGILState_Ensure();
    bool arrived = PyErr_Occurred() || PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return arrived;
}

static PyObject *start_with(const vk_driver_options *options)
{
    vk_error err;
    vk_driver *driver;
    VK_PY_UNLOCKED(driver = vk_driver_start(options, &err));
    if (!driver && !PyErr_Occurred()) return vk_py_raise(&err);

    vk_py_driver *self = PyErr_Occurred() ? NULL : PyObject_New(vk_py_driver, vk_py_driver_type);
    if (self) {
        self->driver = driver;
        self->event_receiver = NULL;
    } else {
        VK_PY_UNLOCKED(vk_driver_free(driver));
    }
    return (PyObject *)self;
}

static PyObject *start(PyObject *module, PyObject *args)
{
    (void)module;
    vk_conf conf = {0};
    runner_command command = {0};
    const char *identity;
    vk_bytes setup;
    char *vonk_path = NULL;
    PyObject *driver = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&sO&O&", vk_py_as_conf, &conf, vk_py_as_texts, &command.argv,
                         vk_py_as_texts, &command.env, &identity, vk_py_as_bytes, &setup,
                         vk_py_as_text, &vonk_path)) {
        vk_driver_options options = {.conf = &conf,
                                     .runner = spec_of(&command),
                                     .vonk_path = vonk_path,
                                     .interrupted = signal_arrived};
        options.runner.identity = identity;
        options.runner.setup = setup;
        driver = start_with(&options);
    }
    free(vonk_path);
    vk_conf_free(&conf);
    free_command(&command);
    return driver;
}

static void dealloc(PyObject *self)
{
    VK_PY_UNLOCKED(vk_driver_free(vk_py_driver_of(self)));
    Py_XDECREF(((vk_py_driver *)self)->event_receiver);
    vk_py_free_object(self);
}

static PyObject *stop(PyObject *self, PyObject *succeeded)
{
    VK_PY_UNLOCKED(vk_driver_stop(vk_py_driver_of(self), succeeded == Py_True));
    Py_RETURN_NONE;
}

static PyObject *describe(PyObject *self, PyObject *unused)
{
    (void)unused;
    vk_driver *driver = vk_py_driver_of(self);
    return Py_BuildValue(
        "NNLNN", vk_py_conf_dict(vk_driver_conf(driver)), vk_py_text(vk_driver_app_id(driver)),
        (long long)vk_driver_start_time_ms(driver), vk_py_text(vk_driver_files_folder(driver)),
        vk_py_text(vk_driver_scratch_folder(driver)));
}

static PyObject *ui_url(PyObject *self, PyObject *unused)
{
    (void)unused;
    return vk_py_text(vk_driver_ui_url(vk_py_driver_of(self)));
}

static PyObject *capacity(PyObject *self, PyObject *unused)
{
    (void)unused;
    vk_capacity found;
    VK_PY_UNLOCKED(found = vk_driver_capacity(vk_py_driver_of(self)));
    return Py_BuildValue("III", found.executors, found.slots, found.default_parallelism);
}

static PyObject *reserve_id(PyObject *self, PyObject *unused)
{
    (void)unused;
    vk_graph *graph = vk_driver_graph(vk_py_driver_of(self));
    return PyLong_FromUnsignedLong(atomic_fetch_add(&graph->next_id, 1));
}

static PyObject *cancel(PyObject *self, PyObject *args)
{
    int scope;
    char *name = NULL;
    if (!PyArg_ParseTuple(args, "iO&", &scope, vk_py_as_text, &name)) return NULL;
    vk_cancellation what = {.scope = (vk_cancel_scope)scope, .name = name};
    vk_driver_cancel(vk_py_driver_of(self), &what);
    free(name);
    Py_RETURN_NONE;
}

static PyObject *take_accumulators(PyObject *self, PyObject *unused)
{
    (void)unused;
    vk_buf updates = {0};
    vk_driver_take_accumulators(vk_py_driver_of(self), &updates);
    PyObject *list = vk_py_bytes_list(vk_buf_bytes(&updates));
    vk_buf_free(&updates);
    return list;
}

static PyObject *broadcast(PyObject *self, PyObject *bytes)
{
    vk_bytes value;
    if (!vk_py_as_bytes(bytes, &value)) return NULL;
    uint64_t id;
    vk_error err;
    bool ok;
    VK_PY_UNLOCKED(ok = vk_driver_broadcast(vk_py_driver_of(self), value, &id, &err));
    if (!ok) return vk_py_raise(&err);
    char *path = vk_driver_broadcast_path(vk_py_driver_of(self), id);
    PyObject *result = Py_BuildValue("KN", (unsigned long long)id, vk_py_text(path));
    free(path);
    return result;
}

static PyObject *drop_broadcast(PyObject *self, PyObject *args)
{
    unsigned long long id;
    int destroy;
    if (!PyArg_ParseTuple(args, "Kp", &id, &destroy)) return NULL;
    vk_driver_drop_broadcast(vk_py_driver_of(self), id, destroy);
    Py_RETURN_NONE;
}

static PyObject *add_file(PyObject *self, PyObject *args)
{
    int kind;
    char *source = NULL;
    if (!PyArg_ParseTuple(args, "iO&", &kind, vk_py_as_text, &source)) return NULL;
    vk_error err;
    bool ok;
    VK_PY_UNLOCKED(ok = vk_driver_add_file(vk_py_driver_of(self), source, kind, &err));
    free(source);
    return ok ? Py_NewRef(Py_None) : vk_py_raise(&err);
}

static PyObject *list_files(PyObject *self, PyObject *args)
{
    int kind;
    if (!PyArg_ParseTuple(args, "i", &kind)) return NULL;
    vk_strings sources = {0};
    VK_PY_UNLOCKED(vk_driver_list_files(vk_py_driver_of(self), kind, &sources));
    PyObject *list = vk_py_text_list(&sources);
    vk_strings_free(&sources);
    return list;
}

static bool read_needs(PyObject *needs, vk_profile *profile)
{
    Py_ssize_t count = PyList_Size(needs);
    if (count > VK_PROFILE_RESOURCES_MAX) {
        PyErr_Format(PyExc_ValueError, "a profile can name at most %d resources",
                     VK_PROFILE_RESOURCES_MAX);
        return false;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        vk_resource_need *need = &profile->resources[profile->resource_count++];
        const char *name;
        if (!PyArg_ParseTuple(PyList_GetItem(needs, i), "sId", &name, &need->per_executor,
                              &need->per_task))
            return false;
        if (strlen(name) > VK_RESOURCE_NAME_MAX) {
            PyErr_Format(PyExc_ValueError, "the resource name '%s' is longer than %d bytes", name,
                         VK_RESOURCE_NAME_MAX);
            return false;
        }
        memcpy(need->name, name, strlen(name) + 1);
    }
    return count >= 0;
}

static PyObject *add_profile(PyObject *self, PyObject *args)
{
    vk_profile profile = {0};
    int task_only;
    long long memory_bytes;
    PyObject *needs;
    if (!PyArg_ParseTuple(args, "pILIO", &task_only, &profile.executor_cores, &memory_bytes,
                          &profile.task_cpus, &needs) ||
        !read_needs(needs, &profile))
        return NULL;
    profile.task_only = task_only;
    profile.executor_memory_bytes = memory_bytes;
    vk_error err;
    bool ok;
    VK_PY_UNLOCKED(ok = vk_driver_add_profile(vk_py_driver_of(self), &profile, &err));
    return ok ? PyLong_FromUnsignedLong(profile.id) : vk_py_raise(&err);
}

static PyObject *resources(PyObject *self, PyObject *unused)
{
    (void)unused;
    const vk_task_resource *held;
    size_t count = vk_driver_resources(vk_py_driver_of(self), &held);
    return vk_py_resource_list(held, count);
}

PyObject *vk_py_resource_list(const vk_task_resource *held, size_t count)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *pair = Py_BuildValue("NN", vk_py_text(held[i].name), vk_py_text(held[i].address));
        if (!vk_py_append(list, pair)) Py_CLEAR(list);
    }
    return list;
}

bool vk_py_add_driver(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"warm_up", warm_up, METH_VARARGS},
        {"start", start, METH_VARARGS},
        {0},
    };
    static PyMethodDef methods[] = {
        {"stop", stop, METH_O},
        {"describe", describe, METH_NOARGS},
        {"ui_url", ui_url, METH_NOARGS},
        {"capacity", capacity, METH_NOARGS},
        {"reserve_id", reserve_id, METH_NOARGS},
        {"cancel", cancel, METH_VARARGS},
        {"take_accumulators", take_accumulators, METH_NOARGS},
        {"broadcast", broadcast, METH_O},
        {"drop_broadcast", drop_broadcast, METH_VARARGS},
        {"add_file", add_file, METH_VARARGS},
        {"list_files", list_files, METH_VARARGS},
        {"add_profile", add_profile, METH_VARARGS},
        {"resources", resources, METH_NOARGS},
        {0},
    };
    static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"vonk._core.Driver", sizeof(vk_py_driver), .slots = slots};
    vk_py_driver_type = vk_py_add_type(module, &spec);
    return vk_py_driver_type && PyModule_AddFunctions(module, functions) == 0;
}
