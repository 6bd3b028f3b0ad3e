/* Calling the user's functions: in the interpreter at first, and compiled once that pays. */
#include "compiled/compiled.h"

#include "base/os/clock.h"

/* A function whose few records have taken this long is compiled without waiting for more. */
enum { SLOW_FUNCTION_NS = 50000000 };

struct vk_function {
    PyObject *callable; /* One of `siblings`, the functions of its node. */
    PyObject *siblings;
    size_t index;
    uint32_t partition;
    void *result;       /* Backs the latest record that it gave. */
    PyObject *sequence; /* The iterator that `next` reads. */
    iternextfunc advance;
    PyObject *records; /* The iterator that a per-partition function was given. */

    py_compiled *compiled;
    uint64_t calls, review_at;
    int64_t began_ns;
    vk_datum items; /* What `next` reads after a compiled call; otherwise a doubt. */
    uint32_t given;
};

uint64_t py_epoch = 1;
vk_task *py_task;
static VK_VEC(vk_function *) live_functions; /* The GIL guards it. */

/* In the stable ABI from 3.12, and exported from 3.11; NULL before. */
extern PyObject *PyObject_Vectorcall(PyObject *callable, PyObject *const *args, size_t nargsf,
                                     PyObject *kwnames) // NOLINT(readability-redundant-declaration)
    __attribute__((weak, visibility("default")));

/* Left alone, it would quietly end whichever loop is reading our records. */
static void replace_stop_iteration(void)
{
    if (!PyErr_ExceptionMatches(PyExc_StopIteration)) return;
    PyObject *type, *cause, *traceback;
    PyErr_Fetch(&type, &cause, &traceback);
    PyErr_NormalizeException(&type, &cause, &traceback);
    if (traceback) PyException_SetTraceback(cause, traceback);
    PyObject *error =
        PyObject_CallFunction(PyExc_RuntimeError, "s", "the function raised StopIteration");
    if (error) {
        PyException_SetCause(error, Py_NewRef(cause));
        PyErr_SetObject(PyExc_RuntimeError, error);
    }
    Py_XDECREF(error);
    Py_XDECREF(type);
    Py_XDECREF(cause);
    Py_XDECREF(traceback);
}

bool py_fail(vk_task *task)
{
    replace_stop_iteration();
    if (vk_is_sound(task)) vk_fail(&task->err, VK_USER, "the task raised an exception");
    return false;
}

/* These take their arguments, which may be NULL after an exception. */
static inline PyObject *call(const vk_function *function, PyObject *argument)
{
    if (VK_UNLIKELY(!argument)) return NULL;
    py_epoch++;
    PyObject *result = PyObject_Vectorcall
                           ? PyObject_Vectorcall(function->callable, &argument, 1, NULL)
                           : PyObject_CallFunctionObjArgs(function->callable, argument, NULL);
    Py_DECREF(argument);
    return result;
}

static inline PyObject *call_with_two(const vk_function *function, PyObject *first,
                                      PyObject *second)
{
    PyObject *result = NULL;
    py_epoch++;
    if (VK_LIKELY(first && second))
        result =
            PyObject_Vectorcall
                ? PyObject_Vectorcall(function->callable, (PyObject *[]){first, second}, 2, NULL)
                : PyObject_CallFunctionObjArgs(function->callable, first, second, NULL);
    Py_XDECREF(first);
    Py_XDECREF(second);
    return result;
}

vk_function *py_function_of(PyObject *siblings, size_t index, uint32_t partition)
{
    PyObject *callable = PyTuple_GetItem(siblings, (Py_ssize_t)index);
    if (callable == Py_None) return NULL;
    vk_function *function = vk_alloc(sizeof *function);
    *function = (vk_function){callable, Py_NewRef(siblings), index, partition};
    VK_PUSH(&live_functions, function);
    return function;
}

PyObject *py_loaded_functions(void)
{
    PyObject *all = PyList_New(0);
    for (size_t i = 0; all && i < live_functions.count; i++)
        if (PyList_Append(all, live_functions.items[i]->callable) < 0) Py_CLEAR(all);
    return all;
}

bool py_load(vk_task *task, vk_bytes blob, uint32_t partition, vk_function **functions,
             size_t count)
{
    memset(functions, 0, count * sizeof *functions);
    py_task = task;
    py_forget_packers();
    if (blob.size == 0) return true;
    py_epoch++;
    PyObject *loaded = py_call_hook_on_bytes(HOOK_LOAD_FUNCTIONS, blob);
    if (!loaded) return py_fail(task);
    VK_ASSERT(PyTuple_Check(loaded) && (size_t)Py_SIZE(loaded) == count);
    for (size_t i = 0; i < count; i++) functions[i] = py_function_of(loaded, i, partition);
    Py_DECREF(loaded);
    return true;
}

void py_unload(vk_function *function)
{
    size_t at = 0;
    while (live_functions.items[at] != function) at++;
    VK_REMOVE(&live_functions, at);
    Py_XDECREF((PyObject *)function->result);
    Py_XDECREF(function->sequence);
    if (function->records) py_records_detach(function->records);
    Py_XDECREF(function->records);
    py_compiled_free(function->compiled);
    Py_DECREF(function->siblings);
    free(function);
}

/* The calls after which a function is compiled. A runner's settings never change. */
static uint64_t threshold_of(const vk_conf *conf)
{
    static uint64_t threshold;
    if (VK_LIKELY(threshold)) return threshold;
    bool compiles = vk_conf_bool(conf, VK_SET_COMPILE) && !vk_conf_bool(conf, VK_SET_PROFILE);
    return threshold =
               compiles ? 1 + (uint64_t)vk_conf_int(conf, VK_SET_COMPILE_AFTER) : UINT64_MAX;
}

/* A map task goes by its count alone: were it to switch at another record when it is run again,
 * objects might be shared otherwise, and its output would not be the same bytes. */
static __attribute__((noinline)) void review(vk_task *task, vk_function *function, size_t arity)
{
    uint64_t threshold = threshold_of(task->conf);
    function->review_at = threshold;
    if (threshold == UINT64_MAX) return;
    bool is_due = function->calls >= threshold;
    if (!is_due && task->program->goal.kind != VK_GOAL_SHUFFLE) {
        int64_t now = vk_clock_ns(CLOCK_MONOTONIC_COARSE);
        if (!function->began_ns) function->began_ns = now;
        is_due = now - function->began_ns >= SLOW_FUNCTION_NS;
        function->review_at = VK_MIN(2 * function->calls, threshold);
    }
    if (!is_due) return;
    function->review_at = UINT64_MAX;
    function->compiled = py_compile(task, function->siblings, function->index, arity);
}

/* 1 if the next call is to be tried compiled, 0 if not, or -1 after an interrupt. */
static inline int is_compiled(vk_task *task, vk_function *function, size_t arity)
{
    if (function->compiled) return !function->compiled->stopped_by;
    if (VK_LIKELY(++function->calls < function->review_at)) return 0;
    review(task, function, arity);
    return PyErr_Occurred() ? py_fail(task) - 1 : function->compiled != NULL;
}

/* A step may be given None where the user passed it for a function. */
static bool is_present(vk_task *task, const vk_function *function)
{
    if (VK_LIKELY(function)) return true;
    PyErr_SetString(PyExc_TypeError, "'NoneType' object is not callable");
    return py_fail(task);
}

bool py_map(vk_task *task, vk_function *function, vk_record *record)
{
    if (!is_present(task, function)) return false;
    int done = is_compiled(task, function, 1);
    if (done > 0) done = py_compiled_map(function->compiled, record);
    if (done) return done > 0;

    PyObject *result = call(function, py_record(record));
    record->paired = record->hashed = false;
    return py_keep(task, &function->result, result, &record->value);
}

/* From the interpreter, the record goes on as the object that it saw, and perhaps changed. */
int py_test(vk_task *task, vk_function *function, vk_record *record)
{
    if (!is_present(task, function)) return -1;
    bool passes = false;
    int done = is_compiled(task, function, 1);
    if (done > 0) done = py_compiled_test(function->compiled, record, &passes);
    if (done) return done > 0 ? passes : -1;

    if (!py_keep(task, &function->result, py_record(record), &record->value)) return -1;
    record->paired = record->hashed = false;
    PyObject *verdict = call(function, Py_NewRef((PyObject *)function->result));
    int truth = verdict ? PyObject_IsTrue(verdict) : -1;
    Py_XDECREF(verdict);
    if (truth < 0) py_fail(task);
    return truth;
}

bool py_place(vk_task *task, vk_function *function, vk_value key, uint32_t partitions,
              uint32_t *out)
{
    vk_record chosen = {.value = key};
    if (!py_map(task, function, &chosen)) return false;
    if (chosen.value.size == LIVE_INT && chosen.value.integer >= 0) {
        *out = (uint32_t)(chosen.value.integer % partitions);
        return true;
    }
    PyObject *number = py_object(chosen.value);
    PyObject *index = number ? PyNumber_Index(number) : NULL;
    PyObject *divisor = index ? PyLong_FromUnsignedLong(partitions) : NULL;
    PyObject *remainder = divisor ? PyNumber_Remainder(index, divisor) : NULL;
    bool ok = remainder != NULL;
    if (ok) *out = (uint32_t)PyLong_AsUnsignedLong(remainder);
    Py_XDECREF(number);
    Py_XDECREF(index);
    Py_XDECREF(divisor);
    Py_XDECREF(remainder);
    return ok || py_fail(task);
}

/* Takes `iterable`. */
static bool begin_sequence(vk_task *task, vk_function *function, PyObject *iterable)
{
    Py_CLEAR(function->sequence);
    if (iterable) function->sequence = PyObject_GetIter(iterable);
    Py_XDECREF(iterable);
    if (!function->sequence) return py_fail(task);
    function->advance = (iternextfunc)PyType_GetSlot(Py_TYPE(function->sequence), Py_tp_iternext);
    return true;
}

bool py_expand(vk_task *task, vk_function *function, const vk_record *record)
{
    if (!is_present(task, function)) return false;
    vk_datum items = vk_doubt();
    int done = is_compiled(task, function, 1);
    if (done > 0) done = py_compiled_expand(function->compiled, record, &items);
    function->items = done > 0 && items.kind != VK_KIND_OBJECT ? items : vk_doubt();
    function->given = 0;
    if (done < 0 || function->items.kind) return done > 0;
    return begin_sequence(task, function,
                          done ? py_export(items) : call(function, py_record(record)));
}

bool py_enter(vk_task *task, vk_function *function, vk_stream *records, bool indexed)
{
    if (!is_present(task, function)) return false;
    function->records = py_records_iterator(records);
    PyObject *iterator = Py_XNewRef(function->records);
    return begin_sequence(
        task, function,
        indexed ? call_with_two(function, PyLong_FromUnsignedLong(function->partition), iterator)
                : call(function, iterator));
}

/* A list that has become an object may have been changed, so the rest comes from that. */
static __attribute__((noinline)) bool go_on_in_twin(vk_task *task, vk_function *function)
{
    bool ok = begin_sequence(task, function, py_export(function->items));
    function->items = vk_doubt();
    while (ok && function->given--) Py_XDECREF(function->advance(function->sequence));
    return ok;
}

int py_next(vk_task *task, vk_function *function, vk_record *out)
{
    if (function->items.kind) {
        if (VK_LIKELY(!vk_has_box(function->items) || !function->items.box->twin)) {
            vk_datum all = vk_contents(function->items);
            if (function->given == all.size) return 0;
            out->value = py_value_of(&all.items[function->given++]);
            out->paired = out->hashed = false;
            return 1;
        }
        if (!go_on_in_twin(task, function)) return -1;
    }
    py_epoch++;
    /* Letting go first lets zip and the like reuse their tuple. */
    Py_CLEAR(function->result);
    if (VK_UNLIKELY(!function->sequence)) return 0;
    PyObject *item = function->result = function->advance(function->sequence);
    if (VK_LIKELY(item)) {
        out->value = live(item);
        out->paired = out->hashed = false;
        return 1;
    }
    if (PyErr_Occurred()) {
        if (!PyErr_ExceptionMatches(PyExc_StopIteration)) return py_fail(task) - 1;
        PyErr_Clear();
    }
    Py_CLEAR(function->sequence);
    return 0;
}

/* Takes `object`. A number is kept without it, which saves a cache miss for each later record. */
static bool set_total(vk_task *task, PyObject *object, vk_value *total)
{
    if (!object) return py_fail(task);
    if (total->size == LIVE_OBJECT) Py_DECREF((PyObject *)total->object);
    *total = py_as_number(live(object));
    if (total->size != LIVE_OBJECT) Py_DECREF(object);
    return true;
}

bool py_seed(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
             vk_value *total)
{
    if (function) {
        int done = is_compiled(task, function, 1);
        if (done > 0) done = py_compiled_fold(function->compiled, total, false, pair->value, arena);
        return done ? done > 0 : set_total(task, call(function, py_object(pair->value)), total);
    }
    if (pair->value.size == LIVE_DATUM)
        return py_store_total(total, py_datum(pair->value), arena) ||
               set_total(task, py_object(pair->value), total);
    *total = py_as_number(pair->value);
    if (total->size == LIVE_OBJECT) Py_INCREF((PyObject *)total->object);
    if (vk_value_is_live(*total)) return true;

    /* Many keys come only once, so their value need never be decoded. */
    *total = py_new_encoded_total(vk_value_bytes(*total), 0, arena);
    return true;
}

bool py_fold(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
             vk_value *total)
{
    if (!is_present(task, function)) return false;
    int done = is_compiled(task, function, 2);
    if (done > 0 && py_compiled_add(function->compiled, total, pair->value)) return true;
    if (done > 0) done = py_compiled_fold(function->compiled, total, true, pair->value, arena);
    if (done) return done > 0;

    PyObject *so_far = py_object(*total);
    return set_total(task, call_with_two(function, so_far, so_far ? py_object(pair->value) : NULL),
                     total);
}
