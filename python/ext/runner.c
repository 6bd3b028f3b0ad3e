/* A Python runner: the engine's hooks, which call the module vonk._runner, and what a running task
 * may ask of the engine. */
#include "core.h"

static PyObject *runner_module, *end_task_function;
static PyThreadState *waiting_state;

/* The pending exception, with its traceback; None if there is none. */
static PyObject *take_exception(void)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (!type) Py_RETURN_NONE;
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback) PyException_SetTraceback(value, traceback);
    Py_DECREF(type);
    Py_XDECREF(traceback);
    return value;
}

/* Takes what a function of vonk._runner returned, and appends it to `out` if it is bytes. */
static bool append_reply(PyObject *reply, vk_buf *out)
{
    vk_bytes bytes;
    if (reply && PyBytes_Check(reply) && vk_py_as_bytes(reply, &bytes))
        vk_buf_put(out, bytes.data, bytes.size);
    Py_XDECREF(reply);
    return reply != NULL;
}

static void describe_exception(PyObject *exception, vk_buf *out)
{
    if (append_reply(PyObject_CallMethod(runner_module, "describe", "(O)", exception), out)) return;
    PyErr_Clear();
    vk_buf_puts(out, "the task raised an exception that could not be printed");
}

/* For calls whose failure no task is to blame for. */
static void report_if_failed(PyObject *reply)
{
    if (!reply) PyErr_WriteUnraisable(runner_module);
    Py_XDECREF(reply);
}

static void after_fork(bool in_runner)
{
    if (in_runner)
        PyOS_AfterFork_Child();
    else
        PyOS_AfterFork_Parent();
}

static bool start(vk_bytes setup, vk_error *err)
{
    vk_buf message = {0};
    PyObject *reply = PyObject_CallMethod(runner_module, "start", "N", vk_py_bytes(setup));
    if (append_reply(reply, &message)) return true;
    PyObject *exception = take_exception();
    describe_exception(exception, &message);
    Py_DECREF(exception);
    vk_fail(err, VK_USER, "%s", vk_buf_text(&message));
    vk_buf_free(&message);
    return false;
}

static void add_code(const char *path)
{
    report_if_failed(PyObject_CallMethod(runner_module, "add_code", "N", vk_py_text(path)));
}

static void forget_broadcast(uint64_t id)
{
    report_if_failed(
        PyObject_CallMethod(runner_module, "forget_broadcast", "K", (unsigned long long)id));
}

/* An interrupt that came too late for its task must not strike other code. */
static void discard_interrupt(void)
{
    if (PyErr_CheckSignals() != 0) PyErr_Clear();
}

static void begin_task(const vk_task_context *context)
{
    (void)context;
    discard_interrupt();
}

static void end_task(const vk_task *task, bool succeeded, vk_task_report *report)
{
    PyObject *exception = take_exception();
    discard_interrupt();
    if (!succeeded && task->err.code == VK_USER && exception != Py_None)
        describe_exception(exception, &report->message);
    Py_DECREF(exception);
    vk_python_take_function_notes(&report->function_notes);

    PyObject *updates =
        PyObject_CallFunctionObjArgs(end_task_function, succeeded ? Py_True : Py_False, NULL);
    if (append_reply(updates, &report->accumulators)) return;
    exception = take_exception();
    if (succeeded) {
        describe_exception(exception, &report->message);
        report->fatal = true;
    }
    Py_DECREF(exception);
}

static bool trace_on_signal(int signal, int fd)
{
    PyObject *reply = PyObject_CallMethod(runner_module, "trace_on_signal", "ii", signal, fd);
    bool ok = reply != NULL;
    report_if_failed(reply);
    return ok;
}

static void end_fork(void)
{
    report_if_failed(PyObject_CallMethod(runner_module, "end_fork", "(N)", take_exception()));
}

static void before_wait(void)
{
    waiting_state = PyEval_SaveThread();
}

static void after_wait(void)
{
    PyEval_RestoreThread(waiting_state);
}

static PyObject *serve(PyObject *module, PyObject *args)
{
    (void)module;
    vk_runner_hooks hooks = {
        .lang = &vk_python_lang,
        .before_fork = PyOS_BeforeFork,
        .after_fork = after_fork,
        .start = start,
        .add_code = add_code,
        .forget_broadcast = forget_broadcast,
        .begin_task = begin_task,
        .end_task = end_task,
        .interrupt = PyErr_SetInterrupt,
        .trace_on_signal = trace_on_signal,
        .end_fork = end_fork,
        .before_wait = before_wait,
        .after_wait = after_wait,
    };
    if (!PyArg_ParseTuple(args, "Os", &runner_module, &hooks.identity)) return NULL;
    if (!vk_runner_requested())
        return PyErr_Format(PyExc_RuntimeError, "only an executor can start a runner");
    end_task_function = PyObject_GetAttrString(runner_module, "end_task");
    if (!end_task_function) return NULL;
    vk_runner_main(&hooks);
}

static PyObject *is_runner(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return PyBool_FromLong(runner_module || vk_runner_requested());
}

static PyObject *task_id(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    const vk_task_context *task = vk_runner_task();
    return task ? PyLong_FromLongLong(task->id) : Py_NewRef(Py_None);
}

static PyObject *task_facts(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    const vk_task_context *task = vk_runner_task();
    if (!task) return PyErr_Format(PyExc_RuntimeError, "no task is running");
    vk_strings peers = {.items = (char **)task->peers, .count = task->peer_count};
    return Py_BuildValue("IIIINNN", task->stage, task->partition, task->attempt, task->cpus,
                         vk_py_conf_dict(task->properties),
                         vk_py_resource_list(task->resources, task->resource_count),
                         vk_py_text_list(&peers));
}

static PyObject *task_files_folder(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return vk_py_text(vk_runner_files_folder());
}

static PyObject *task_local_folder(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return vk_py_text(vk_runner_local_folder());
}

static PyObject *task_broadcast(PyObject *module, PyObject *args)
{
    (void)module;
    unsigned long long id;
    if (!PyArg_ParseTuple(args, "K", &id)) return NULL;
    vk_error err;
    char *path;
    VK_PY_UNLOCKED(path = vk_runner_broadcast(id, &err));
    PyObject *result = path ? vk_py_text(path) : vk_py_raise(&err);
    free(path);
    return result;
}

static PyObject *task_barrier(PyObject *module, PyObject *args)
{
    (void)module;
    int gather;
    vk_bytes message;
    if (!PyArg_ParseTuple(args, "pO&", &gather, vk_py_as_bytes, &message)) return NULL;
    vk_buf messages = {0};
    vk_error err;
    bool ok;
    VK_PY_UNLOCKED(ok = vk_runner_barrier(gather, message, &messages, &err));
    PyObject *result = ok ? vk_py_bytes_list(vk_buf_bytes(&messages)) : vk_py_raise(&err);
    vk_buf_free(&messages);
    return result;
}

bool vk_py_add_runner(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"serve", serve, METH_VARARGS},
        {"is_runner", is_runner, METH_NOARGS},
        {"task_id", task_id, METH_NOARGS},
        {"task_facts", task_facts, METH_NOARGS},
        {"task_files_folder", task_files_folder, METH_NOARGS},
        {"task_local_folder", task_local_folder, METH_NOARGS},
        {"task_broadcast", task_broadcast, METH_VARARGS},
        {"task_barrier", task_barrier, METH_VARARGS},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
