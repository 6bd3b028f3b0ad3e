/* What StatusTracker, listeners and the notebook's progress display read. */
#include "core.h"

#include "status/eventlog/event_json.h"
#include "status/live.h"

typedef PyObject *store_reader(const vk_store *store, int id);

static vk_live *live_of(const vk_py_driver *owner)
{
    vk_live *live = vk_driver_status(owner->driver);
    if (!live) vk_py_raise_message(VK_INVALID, "the context has been stopped");
    return live;
}

/* The store stays locked while Python objects are made, so no finalizer may run meanwhile. */
static PyObject *read_store(PyObject *args, store_reader *reader)
{
    vk_py_driver *owner;
    int id = 0;
    if (!PyArg_ParseTuple(args, "O!|i", vk_py_driver_type, &owner, &id)) return NULL;
    vk_live *live = live_of(owner);
    if (!live) return NULL;
    const vk_store *store;
    VK_PY_UNLOCKED(store = vk_live_lock(live));
    bool was_collecting = PyGC_Disable();
    PyObject *result = reader(store, id);
    if (was_collecting) PyGC_Enable();
    vk_live_unlock(live);
    return result;
}

static PyObject *list_jobs(const vk_store *store, int unused)
{
    (void)unused;
    PyObject *list = PyList_New(0);
    VK_LIST_EACH (job, &store->jobs, vk_job_record, link) {
        if (!list) break;
        PyObject *row =
            Py_BuildValue("iNNN", job->id, vk_py_text(job->group), vk_py_text(job->tags),
                          PyBool_FromLong(job->status == VK_JOB_STATUS_RUNNING));
        if (!vk_py_append(list, row)) Py_CLEAR(list);
    }
    return list;
}

static PyObject *list_active_stages(const vk_store *store, int unused)
{
    (void)unused;
    PyObject *list = PyList_New(0);
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link)
        if (list && stage->status == VK_STAGE_STATUS_ACTIVE &&
            !vk_py_append(list, PyLong_FromLong(stage->id)))
            Py_CLEAR(list);
    return list;
}

static PyObject *describe_job(const vk_store *store, int id)
{
    const vk_job_record *job = vk_store_job(store, id);
    if (!job) Py_RETURN_NONE;
    PyObject *stages = PyList_New(0);
    VK_EACH (stage, &job->stage_ids)
        if (stages && !vk_py_append(stages, PyLong_FromLong(*stage))) Py_CLEAR(stages);
    return Py_BuildValue("iNs", job->id, stages, vk_job_status_name(job->status));
}

static PyObject *describe_stage(const vk_store *store, int id)
{
    const vk_stage_record *stage = vk_store_stage(store, id);
    if (!stage) Py_RETURN_NONE;
    return Py_BuildValue("iiNiiii", stage->id, stage->attempt, vk_py_text(stage->name),
                         stage->task_count, stage->tasks.active, stage->tasks.succeeded,
                         stage->tasks.failed);
}

static PyObject *list_executors(const vk_store *store, int unused)
{
    (void)unused;
    PyObject *list = PyList_New(0);
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        if (list && executor->active &&
            !vk_py_append(list, Py_BuildValue("Nii", vk_py_text(executor->host), executor->port,
                                              executor->tasks.active)))
            Py_CLEAR(list);
    return list;
}

static PyObject *list_blocks(const vk_store *store, int id)
{
    const vk_rdd_record *rdd = vk_map_get(&store->rdds, (uint64_t)id);
    PyObject *list = PyList_New(0);
    if (!rdd) return list;
    VK_MAP_EACH (slot, &rdd->blocks) {
        const vk_block_record *block = slot->value;
        if (list && !vk_py_append(list, Py_BuildValue("iLL", block->partition,
                                                      (long long)block->memory_bytes,
                                                      (long long)block->disk_bytes)))
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *executors(PyObject *module, PyObject *args)
{
    (void)module;
    return read_store(args, list_executors);
}

static PyObject *cached_blocks(PyObject *module, PyObject *args)
{
    (void)module;
    return read_store(args, list_blocks);
}

static PyObject *jobs(PyObject *module, PyObject *args)
{
    (void)module;
    return read_store(args, list_jobs);
}

static PyObject *active_stages(PyObject *module, PyObject *args)
{
    (void)module;
    return read_store(args, list_active_stages);
}

static PyObject *job_info(PyObject *module, PyObject *args)
{
    (void)module;
    return read_store(args, describe_job);
}

static PyObject *stage_info(PyObject *module, PyObject *args)
{
    (void)module;
    return read_store(args, describe_stage);
}

static PyObject *progress(PyObject *module, PyObject *args)
{
    (void)module;
    vk_py_driver *owner;
    unsigned job;
    if (!PyArg_ParseTuple(args, "O!I", vk_py_driver_type, &owner, &job)) return NULL;
    vk_progress stages = {0};
    VK_PY_UNLOCKED(vk_driver_progress(owner->driver, &stages));
    PyObject *list = PyList_New(0);
    VK_EACH (stage, &stages) {
        if (!list || stage->job != job) continue;
        PyObject *row = Py_BuildValue("INIIIN", stage->stage, vk_py_text(stage->name), stage->tasks,
                                      stage->succeeded, stage->running, vk_py_text(stage->waiting));
        if (!vk_py_append(list, row)) Py_CLEAR(list);
    }
    VK_VEC_FREE(&stages);
    return list;
}

/* On the listeners' thread. */
static void send_event(void *receiver, const vk_status_event *event)
{
    vk_buf line = {0};
    vk_event_write(event, &line);
    if (line.size) {
        PyGILState_STATE state = PyGILState_Ensure();
        PyObject *result = PyObject_CallFunction(receiver, "N", vk_py_bytes(vk_buf_bytes(&line)));
        if (!result) PyErr_WriteUnraisable(receiver);
        Py_XDECREF(result);
        PyGILState_Release(state);
    }
    vk_buf_free(&line);
}

static PyObject *send_events(PyObject *module, PyObject *args)
{
    (void)module;
    vk_py_driver *owner;
    PyObject *receiver;
    if (!PyArg_ParseTuple(args, "O!O", vk_py_driver_type, &owner, &receiver)) return NULL;
    vk_live *live = live_of(owner);
    if (!live) return NULL;
    VK_ASSERT(!owner->event_receiver);
    vk_error err;
    bool ok;
    VK_PY_UNLOCKED(ok = vk_live_add_listener(live, send_event, receiver, &err));
    if (!ok) return vk_py_raise(&err);
    owner->event_receiver = Py_NewRef(receiver);
    Py_RETURN_NONE;
}

static PyObject *flush_events(PyObject *module, PyObject *owner)
{
    (void)module;
    vk_live *live = live_of((vk_py_driver *)owner);
    if (!live) return NULL;
    VK_PY_UNLOCKED(vk_live_wait_for_listeners(live));
    Py_RETURN_NONE;
}

bool vk_py_add_status(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"jobs", jobs, METH_VARARGS},           {"active_stages", active_stages, METH_VARARGS},
        {"job_info", job_info, METH_VARARGS},   {"stage_info", stage_info, METH_VARARGS},
        {"executors", executors, METH_VARARGS}, {"cached_blocks", cached_blocks, METH_VARARGS},
        {"progress", progress, METH_VARARGS},   {"send_events", send_events, METH_VARARGS},
        {"flush_events", flush_events, METH_O}, {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
