/* The per-record loops of actions. They take a partition's iterator, and make an object only of a
 * record that needs one. */
#include "compiled/compiled.h"

#include "data/sort.h"
#include "eval/arithmetic.h"

/* A total that is an object for one record and a datum for the next leaves its room behind. */
enum { MOST_LEFT_BEHIND = 1 << 20 };
enum { MOST_WINNERS = 1 << 16, SPARE_CONTENDERS = 16 };

static vk_datum as_number(const vk_record *record)
{
    vk_value value = record->paired ? (vk_value){0} : py_as_number(record->value);
    if (value.size == LIVE_INT) return vk_int(value.integer);
    if (value.size == LIVE_FLOAT) return vk_float(value.real);
    if (value.size == LIVE_DATUM) return py_datum(value);
    if (value.size == LIVE_OBJECT && PyBool_Check(value.object))
        return vk_bool(value.object == Py_True);
    bool is_bool = value.size == 1 && (value.data[0] == TAG_TRUE || value.data[0] == TAG_FALSE);
    return is_bool ? vk_bool(value.data[0] == TAG_TRUE) : vk_doubt();
}

/* Any int that sum() adds to a float total without leaving its loop for floats. */
static vk_datum as_other_term(PyObject *object, vk_summation summation)
{
    if (!PyLong_Check(object)) return vk_doubt();
    vk_datum term = summation == VK_SUM_COMPENSATING_ALL ? vk_float(PyLong_AsDouble(object))
                                                         : vk_int(PyLong_AsLongLong(object));
    if (PyErr_Occurred()) term = vk_doubt();
    PyErr_Clear();
    return term;
}

/* The sum of the leading numbers, and a tuple of the record that ended them, if one did. */
static PyObject *sum_numbers(PyObject *module, PyObject *records)
{
    (void)module;
    vk_summation summation = py_summation();
    vk_sum sum = {vk_int(0)};
    vk_record record;
    PyObject *holder = NULL, *other = NULL;
    while (!other && py_pull(records, &record, &holder) > 0) {
        if (VK_LIKELY(vk_sum_add(&sum, as_number(&record), summation))) continue;
        if (!(other = py_record(&record))) break;
        if (sum.total.kind == VK_KIND_FLOAT &&
            vk_sum_add(&sum, as_other_term(other, summation), summation))
            Py_CLEAR(other);
    }
    PyObject *rest = PyErr_Occurred() ? NULL : other ? Py_BuildValue("(N)", other) : PyTuple_New(0);
    Py_XDECREF(holder);
    return rest ? Py_BuildValue("NN", py_export(vk_sum_total(&sum)), rest) : NULL;
}

static bool as_object(vk_value *total)
{
    if (total->size == LIVE_OBJECT) return true;
    PyObject *object = py_object(*total);
    if (object) *total = live(object);
    return object != NULL;
}

/* fold(records, function[, first]) gives a list of the total, which is empty if there is none. */
static PyObject *fold(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *records, *callable, *first = NULL, *holder = NULL;
    if (!PyArg_ParseTuple(args, "OO|O", &records, &callable, &first)) return NULL;
    PyObject *alone = PyTuple_Pack(1, callable);
    if (!alone) return NULL;
    vk_task *task = py_task;
    vk_function *function = py_function_of(alone, 0, 0);
    vk_value total = first ? live(Py_NewRef(first)) : (vk_value){0};
    vk_arena arena = {0};
    vk_slot slot = {0};
    vk_record record;
    bool has_total = first != NULL;
    int more;
    while ((more = py_pull(records, &record, &holder)) > 0) {
        if (record.paired && !py_whole(task, &record, &slot)) break;
        if (!(has_total ? py_fold : py_seed)(task, has_total ? function : NULL, &record, &arena,
                                             &total))
            break;
        has_total = true;
        if (VK_LIKELY(arena.held < MOST_LEFT_BEHIND)) continue;
        if (!as_object(&total)) break;
        vk_arena_free(&arena);
    }
    if (more && !PyErr_Occurred()) PyErr_Format(PyExc_RuntimeError, "%s", task->err.message);
    PyObject *result = more        ? NULL
                       : has_total ? Py_BuildValue("[N]", py_object(total))
                                   : PyList_New(0);
    task->lang->release(total);
    vk_arena_free(&arena);
    vk_slot_free(task, &slot);
    vk_unload(task, &function, 1);
    Py_XDECREF(holder);
    Py_DECREF(alone);
    return result;
}

/* Gives (key, record) for each record that may be among the first `wanted` by its key. It leaves
 * one out only if that many came before it, so a selection from the rest is the same selection. */
typedef struct contenders {
    PyObject_HEAD PyObject *records, *holder;
    vk_task *task;
    vk_function *key; /* NULL if records are their own keys. */
    vk_slot record_slot, key_slot;
    bool largest;
    size_t wanted; /* 0 once a key has come whose order is not that of its bytes. */
    uint64_t kind;
    vk_buf keys; /* Normalised: of the best so far, and then of those since. */
    VK_VEC(vk_sort_item) items;
    bool has_bar; /* The first `wanted` items are the best so far, in order. */
} contenders;

static vk_bytes key_at(const contenders *self, size_t index)
{
    size_t offset = self->items.items[index].handle;
    return vk_read_bytes(&(vk_cursor){self->keys.data + offset, self->keys.size - offset});
}

static void keep_the_best(contenders *self)
{
    size_t count = self->items.count;
    vk_sort_by_bytes(self->items.items, count, self->keys.data);
    vk_buf best = {0};
    for (size_t i = 0, first = self->largest ? count - self->wanted : 0; i < self->wanted; i++) {
        vk_bytes key = key_at(self, first + i);
        self->items.items[i].handle = best.size;
        vk_buf_put_bytes(&best, key);
    }
    vk_buf_free(&self->keys);
    self->keys = best;
    self->items.count = self->wanted;
    self->has_bar = true;
}

static bool may_win(contenders *self, vk_value key)
{
    vk_bytes normal;
    uint64_t kind;
    if (!self->wanted) return true;
    if (!py_normalise(self->task, key, &self->key_slot, &normal, &kind) ||
        (self->items.count && kind != self->kind)) {
        self->wanted = 0;
        return true;
    }
    self->kind = kind;
    if (self->has_bar) {
        int order = vk_bytes_compare(normal, key_at(self, self->largest ? 0 : self->wanted - 1));
        if (self->largest ? order <= 0 : order >= 0) return false;
    }
    VK_PUSH(&self->items, (vk_sort_item){0, self->keys.size});
    vk_buf_put_bytes(&self->keys, normal);
    if (self->items.count == 2 * self->wanted + SPARE_CONTENDERS) keep_the_best(self);
    return true;
}

static PyObject *contenders_next(PyObject *object)
{
    contenders *self = (contenders *)object;
    vk_record record;
    py_epoch++;
    while (py_pull(self->records, &record, &self->holder) > 0) {
        if (!py_whole(self->task, &record, &self->record_slot)) return NULL;
        vk_record key = record;
        if (self->key && !py_map(self->task, self->key, &key))
            return PyErr_Occurred()
                       ? NULL
                       : PyErr_Format(PyExc_RuntimeError, "%s", self->task->err.message);
        if (may_win(self, key.value)) return py_pair(key.value, record.value);
    }
    return NULL;
}

static void contenders_free(PyObject *object)
{
    contenders *self = (contenders *)object;
    vk_slot_free(self->task, &self->record_slot);
    vk_slot_free(self->task, &self->key_slot);
    vk_unload(self->task, &self->key, 1);
    vk_buf_free(&self->keys);
    VK_VEC_FREE(&self->items);
    Py_XDECREF(self->holder);
    Py_DECREF(self->records);
    py_free_object(object);
}

static PyObject *new_contenders(PyObject *module, PyObject *args)
{
    (void)module;
    static PyTypeObject *type;
    PyObject *records, *key, *count;
    int largest;
    if (!PyArg_ParseTuple(args, "OOOp", &records, &key, &count, &largest)) return NULL;
    Py_ssize_t wanted = PyNumber_AsSsize_t(count, NULL);
    if (!type)
        type = py_make_type("vonk._core.Contenders", sizeof(contenders),
                            (PyType_Slot[]){{Py_tp_iter, PyObject_SelfIter},
                                            {Py_tp_iternext, contenders_next},
                                            {Py_tp_dealloc, contenders_free},
                                            {0}});
    PyObject *alone = PyErr_Occurred() ? NULL : PyTuple_Pack(1, key);
    contenders *self = alone ? (contenders *)PyType_GenericAlloc(type, 0) : NULL;
    if (self) {
        self->records = Py_NewRef(records);
        self->task = py_task;
        self->key = py_function_of(alone, 0, 0);
        self->largest = largest;
        self->wanted = wanted > 0 && wanted <= MOST_WINNERS ? (size_t)wanted : 0;
    }
    Py_XDECREF(alone);
    return (PyObject *)self;
}

bool py_add_reductions(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"sum_numbers", sum_numbers, METH_O},
        {"fold", fold, METH_VARARGS},
        {"contenders", new_contenders, METH_VARARGS},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
