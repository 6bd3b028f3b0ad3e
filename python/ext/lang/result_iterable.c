/* ResultIterable, the values of one key. It is in C because one is made for every key. */
#include "internal.h"

PyTypeObject *py_result_iterable_type;

static PyObject *wrap(PyTypeObject *type, PyObject *data)
{
    result_iterable *self = data ? (result_iterable *)PyType_GenericAlloc(type, 0) : NULL;
    if (self)
        self->data = data;
    else
        Py_XDECREF(data);
    return (PyObject *)self;
}

PyObject *py_result_iterable(PyObject *data)
{
    return wrap(py_result_iterable_type, data);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *data;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O", (char *[]){"data", NULL}, &data))
        return NULL;
    return wrap(type, Py_NewRef(data));
}

/* None once it has been deleted. */
static PyObject *data_of(PyObject *self)
{
    PyObject *data = ((result_iterable *)self)->data;
    return data ? data : Py_None;
}

static int traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((result_iterable *)self)->data);
    return 0;
}

static int clear(PyObject *self)
{
    Py_CLEAR(((result_iterable *)self)->data);
    return 0;
}

static void destroy(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    clear(self);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

static PyObject *iterate(PyObject *self)
{
    return PyObject_GetIter(data_of(self));
}

static Py_ssize_t length(PyObject *self)
{
    return PyObject_Size(data_of(self));
}

static PyObject *get_count(PyObject *self, void *whole)
{
    Py_ssize_t count = whole ? length(self) : 0;
    return count < 0 ? NULL : PyLong_FromSsize_t(count);
}

/* Programs index and sort it, so values that were kept on disk become a list. */
static PyObject *get_data(PyObject *self, void *unused)
{
    (void)unused;
    result_iterable *group = (result_iterable *)self;
    PyObject *stored = Py_NewRef(data_of(self));
    if (!py_are_stored_values(stored)) return stored;
    PyObject *list = PySequence_List(stored);
    if (list && group->data == stored) {
        group->data = Py_NewRef(list);
        Py_DECREF(stored);
    }
    Py_DECREF(stored);
    return list;
}

static int set_data(PyObject *self, PyObject *data, void *unused)
{
    (void)unused;
    PyObject *old = ((result_iterable *)self)->data;
    ((result_iterable *)self)->data = Py_XNewRef(data);
    Py_XDECREF(old);
    return 0;
}

static PyObject *reduce(PyObject *self, PyObject *unused)
{
    (void)unused;
    return Py_BuildValue("O(O)", Py_TYPE(self), data_of(self));
}

bool py_result_iterable_init(PyObject *module)
{
    static PyGetSetDef properties[] = {
        {"data", get_data, set_data},
        {"index", get_count},
        {"maxindex", get_count, .closure = properties},
        {0},
    };
    static PyMethodDef methods[] = {
        {"__reduce__", reduce, METH_NOARGS, NULL},
        {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        {Py_tp_doc, "The values of one key. They have a length, and can be read more than once."},
        {Py_tp_new, create},
        {Py_tp_dealloc, destroy},
        {Py_tp_traverse, traverse},
        {Py_tp_clear, clear},
        {Py_tp_iter, iterate},
        {Py_sq_length, length},
        {Py_tp_getset, properties},
        {Py_tp_methods, methods},
        {0},
    };
    PyType_Spec spec = {"vonk._core.ResultIterable", sizeof(result_iterable), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE, slots};
    py_result_iterable_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return py_result_iterable_type && PyModule_AddType(module, py_result_iterable_type) == 0;
}
