/* The engine's sequences as Python iterators: a partition's records, and a group on disk. */
#include "internal.h"

#include <time.h>

static PyTypeObject *records_type, *stored_type, *stored_iterator_type;

void py_free_object(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

typedef struct records_iterator {
    PyObject_HEAD vk_stream *stream; /* NULL once the partition is over. */
    bool busy;                       /* User code below us can let another thread run. */
} records_iterator;

static inline int pull(records_iterator *self, vk_record *out)
{
    if (VK_UNLIKELY(!self->stream || self->busy)) {
        if (!self->busy) return 0;
        PyErr_SetString(PyExc_ValueError, "the partition's iterator is already running");
        return -1;
    }
    vk_task *task = self->stream->task;
    self->busy = true;
    int more = vk_is_sound(task) ? self->stream->next(self->stream, out) : -1;
    self->busy = false;
    if (VK_UNLIKELY(more < 0) && !PyErr_Occurred())
        PyErr_Format(PyExc_RuntimeError, "%s", task->err.message);
    return more;
}

static PyObject *records_next(PyObject *object)
{
    records_iterator *self = (records_iterator *)object;
    vk_record record;
    py_epoch++; /* Python code has run since the last record. */
    if (pull(self, &record) <= 0) return NULL;
    self->busy = true;
    PyObject *item = py_record(&record);
    self->busy = false;
    return item;
}

int py_pull(PyObject *iterator, vk_record *out, PyObject **holder)
{
    if (VK_LIKELY(Py_TYPE(iterator) == records_type))
        return pull((records_iterator *)iterator, out);
    Py_CLEAR(*holder);
    *holder = PyIter_Next(iterator);
    *out = (vk_record){.value = live(*holder)};
    return *holder ? 1 : PyErr_Occurred() ? -1 : 0;
}

PyObject *py_records_iterator(vk_stream *records)
{
    records_iterator *self = (records_iterator *)PyType_GenericAlloc(records_type, 0);
    if (self) self->stream = records;
    return (PyObject *)self;
}

void py_records_detach(PyObject *iterator)
{
    records_iterator *self = (records_iterator *)iterator;
    self->stream = NULL;
    while (self->busy) {
        PyThreadState *state = PyEval_SaveThread();
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        PyEval_RestoreThread(state);
    }
}

typedef struct stored_values {
    PyObject_HEAD vk_pile pile;
} stored_values;

typedef struct stored_iterator {
    PyObject_HEAD PyObject *values;
    vk_pile_reader reader;
} stored_iterator;

PyObject *py_stored_values(const vk_pile *values)
{
    stored_values *self = (stored_values *)PyType_GenericAlloc(stored_type, 0);
    if (self) self->pile = vk_pile_copy(values);
    return (PyObject *)self;
}

bool py_are_stored_values(PyObject *object)
{
    return Py_TYPE(object) == stored_type;
}

static void stored_free(PyObject *self)
{
    vk_pile_free(&((stored_values *)self)->pile);
    py_free_object(self);
}

static Py_ssize_t stored_length(PyObject *self)
{
    return (Py_ssize_t)((stored_values *)self)->pile.count;
}

static PyObject *stored_iterate(PyObject *values)
{
    stored_iterator *self = (stored_iterator *)PyType_GenericAlloc(stored_iterator_type, 0);
    if (!self) return NULL;
    self->values = Py_NewRef(values);
    vk_pile_reader_start(&self->reader, &((stored_values *)values)->pile);
    return (PyObject *)self;
}

/* The file stays with the task, so what travels is a list. */
static PyObject *stored_reduce(PyObject *self, PyObject *unused)
{
    (void)unused;
    return Py_BuildValue("O()ON", &PyList_Type, Py_None, stored_iterate(self));
}

static void stored_iterator_free(PyObject *object)
{
    stored_iterator *self = (stored_iterator *)object;
    vk_pile_reader_free(&self->reader);
    Py_DECREF(self->values);
    py_free_object(object);
}

static PyObject *stored_next(PyObject *self)
{
    vk_value value;
    vk_error err;
    int more = vk_pile_next_value(&((stored_iterator *)self)->reader, &value, &err);
    if (more < 0) PyErr_Format(PyExc_OSError, "%s", err.message);
    return more > 0 ? py_decode(vk_value_bytes(value)) : NULL;
}

PyTypeObject *py_make_type(const char *name, size_t size, PyType_Slot *slots)
{
    PyType_Spec spec = {name, (int)size, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                        slots};
    return (PyTypeObject *)PyType_FromSpec(&spec);
}

bool py_iterators_init(void)
{
    static PyMethodDef stored_methods[] = {{"__reduce__", stored_reduce, METH_NOARGS, NULL}, {0}};
    records_type = py_make_type("vonk._core.Records", sizeof(records_iterator),
                                (PyType_Slot[]){{Py_tp_iter, PyObject_SelfIter},
                                                {Py_tp_iternext, records_next},
                                                {Py_tp_dealloc, py_free_object},
                                                {0}});
    if (!records_type) return false;
    stored_type = py_make_type("vonk._core.StoredValues", sizeof(stored_values),
                               (PyType_Slot[]){{Py_tp_iter, stored_iterate},
                                               {Py_sq_length, stored_length},
                                               {Py_tp_methods, stored_methods},
                                               {Py_tp_dealloc, stored_free},
                                               {0}});
    if (!stored_type) return false;
    stored_iterator_type = py_make_type("vonk._core.StoredIterator", sizeof(stored_iterator),
                                        (PyType_Slot[]){{Py_tp_iter, PyObject_SelfIter},
                                                        {Py_tp_iternext, stored_next},
                                                        {Py_tp_dealloc, stored_iterator_free},
                                                        {0}});
    return stored_iterator_type != NULL;
}
