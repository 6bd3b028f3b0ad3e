/* Calling the user's functions. */
#include "internal.h"

typedef enum addition { ADDITION_UNKNOWN, ADDITION_YES, ADDITION_NO } addition;

struct vk_function {
    PyObject *callable;
    void *result;       /* Backs the latest record that it gave. */
    PyObject *sequence; /* The iterator that `next` reads. */
    iternextfunc advance;
    PyObject *records; /* The iterator that a per-partition function was given. */
    addition adds;
    uint32_t partition;
};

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
    if (VK_LIKELY(first && second))
        result =
            PyObject_Vectorcall
                ? PyObject_Vectorcall(function->callable, (PyObject *[]){first, second}, 2, NULL)
                : PyObject_CallFunctionObjArgs(function->callable, first, second, NULL);
    Py_XDECREF(first);
    Py_XDECREF(second);
    return result;
}

bool py_load(vk_task *task, vk_bytes blob, uint32_t partition, vk_function **functions,
             size_t count)
{
    memset(functions, 0, count * sizeof *functions);
    py_forget_packers();
    if (blob.size == 0) return true;
    PyObject *loaded = py_call_hook_on_bytes(HOOK_LOAD_FUNCTIONS, blob);
    if (!loaded) return py_fail(task);
    VK_ASSERT(PyTuple_Check(loaded) && (size_t)Py_SIZE(loaded) == count);
    for (size_t i = 0; i < count; i++) {
        PyObject *callable = PyTuple_GetItem(loaded, (Py_ssize_t)i);
        if (callable == Py_None) continue;
        functions[i] = vk_alloc(sizeof *functions[i]);
        *functions[i] = (vk_function){Py_NewRef(callable), .partition = partition};
    }
    Py_DECREF(loaded);
    return true;
}

void py_unload(vk_function *function)
{
    Py_XDECREF((PyObject *)function->result);
    Py_XDECREF(function->sequence);
    if (function->records) py_records_detach(function->records);
    Py_XDECREF(function->records);
    Py_DECREF(function->callable);
    free(function);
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
    PyObject *result = call(function, py_record(record));
    record->paired = record->hashed = false;
    return py_keep(task, &function->result, result, &record->value);
}

/* The record goes on as the object that the function saw, and perhaps changed. */
int py_test(vk_task *task, vk_function *function, vk_record *record)
{
    if (!is_present(task, function)) return -1;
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
    if (!is_present(task, function)) return false;
    PyObject *number = call(function, py_object(key));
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
    return is_present(task, function) &&
           begin_sequence(task, function, call(function, py_record(record)));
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

int py_next(vk_task *task, vk_function *function, vk_record *out)
{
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

/* operator.add, or a function whose whole body is `return a + b`. */
static bool is_addition(PyObject *callable)
{
    static const char source[] =
        "lambda f: f is __import__('_operator').add or (\n"
        "    type(f) is type(sample := lambda a, b: a + b) and f.__code__.co_argcount == 2\n"
        "    and f.__code__.co_kwonlyargcount == 0 and f.__code__.co_code == "
        "sample.__code__.co_code)";
    static PyObject *check;
    if (!check) {
        PyObject *code = Py_CompileString(source, "<vonk>", Py_eval_input);
        PyObject *globals =
            code ? Py_BuildValue("{sO}", "__builtins__", PyEval_GetBuiltins()) : NULL;
        check = globals ? PyEval_EvalCode(code, globals, globals) : NULL;
        Py_XDECREF(code);
        Py_XDECREF(globals);
    }
    PyObject *verdict = check ? PyObject_CallFunctionObjArgs(check, callable, NULL) : NULL;
    bool adds = verdict == Py_True;
    Py_XDECREF(verdict);
    PyErr_Clear();
    return adds;
}

static inline bool add_numbers(vk_value *total, vk_value value)
{
    value = py_as_number(value);
    if (value.size != total->size) return false;
    if (value.size == LIVE_FLOAT) {
        total->real += value.real;
        return true;
    }
    int64_t sum;
    if (value.size != LIVE_INT || __builtin_add_overflow(total->integer, value.integer, &sum))
        return false;
    total->integer = sum;
    return true;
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
    if (function) return set_total(task, call(function, py_object(pair->value)), total);
    *total = py_as_number(pair->value);
    if (total->size == LIVE_OBJECT) Py_INCREF((PyObject *)total->object);
    if (vk_value_is_live(*total)) return true;

    /* Many keys come only once, so their value need never be decoded. */
    uint8_t *copy = vk_arena_alloc(arena, total->size);
    vk_copy(copy, total->data, total->size);
    total->data = copy;
    return true;
}

bool py_fold(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
             vk_value *total)
{
    (void)arena;
    if (!is_present(task, function)) return false;
    if (VK_UNLIKELY(function->adds == ADDITION_UNKNOWN))
        function->adds = is_addition(function->callable) ? ADDITION_YES : ADDITION_NO;
    if (function->adds == ADDITION_YES && add_numbers(total, pair->value)) return true;

    PyObject *so_far = py_object(*total);
    return set_total(task, call_with_two(function, so_far, so_far ? py_object(pair->value) : NULL),
                     total);
}
