/* The per-record work of those RDD methods that neither a step nor a builtin can do. */
#include "core.h"

#include "lang/internal.h"

#include <math.h>

static PyObject *one_field_tuple(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
    (void)module;
    if (count != 3 || !PyType_Check(args[0]) ||
        !PyType_IsSubtype((PyTypeObject *)args[0], &PyTuple_Type))
        return PyErr_Format(PyExc_TypeError, "expected a tuple class, attributes and a value");
    newfunc make = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *arguments = Py_BuildValue("((O))", args[2]);
    PyObject *tuple = arguments ? make((PyTypeObject *)args[0], arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    if (tuple && PyObject_GenericSetDict(tuple, args[1], NULL) != 0) Py_CLEAR(tuple);
    return tuple;
}

/* Welford's method, in the order of operations of StatCounter.merge. */
static PyObject *moments(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *values, *holder = NULL, *value = NULL;
    if (!PyArg_ParseTuple(args, "O", &values)) return NULL;
    long long count = 0;
    double mean = 0, squares = 0, low = INFINITY, high = -INFINITY;
    for (vk_record record; py_pull(values, &record, &holder) > 0;) {
        vk_value plain = record.paired ? (vk_value){0} : py_as_number(record.value);
        double number = plain.size == LIVE_INT ? (double)plain.integer : plain.real;
        if (plain.size != LIVE_INT && plain.size != LIVE_FLOAT) {
            if (!(value = py_record(&record)) || !PyLong_CheckExact(value)) break;
            number = PyLong_AsDouble(value);
            Py_CLEAR(value);
            if (PyErr_Occurred()) break;
        }
        double delta = number - mean;
        mean += delta / (double)++count;
        double square = delta * (number - mean); /* Apart from the sum, which must not be fused. */
        squares += square;
        if (number < low || isnan(number)) low = number;
        if (number > high || isnan(number)) high = number;
    }
    Py_XDECREF(holder);
    if (PyErr_Occurred()) return NULL;
    PyObject *other = value ? Py_BuildValue("(N)", value) : PyTuple_New(0);
    return Py_BuildValue("LddddN", count, mean, squares, low, high, other);
}

static bool draw_key(PyObject *record, PyObject *random, double below, PyObject *drawn)
{
    PyObject *lot = PyObject_CallNoArgs(random);
    if (!lot) return false;
    bool ok = true;
    if (PyFloat_AsDouble(lot) < below) {
        PyObject *index = PyLong_FromLong(0);
        ok = vk_py_append(drawn, Py_BuildValue("ON", lot, PyObject_GetItem(record, index)));
        Py_DECREF(index);
    }
    Py_DECREF(lot);
    return ok;
}

static PyObject *draw_keys(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *records, *random;
    double wanted, fraction;
    if (!PyArg_ParseTuple(args, "OOdd", &records, &random, &wanted, &fraction)) return NULL;
    PyObject *drawn = PyList_New(0);
    long long count = 0;
    for (PyObject *record; drawn && (record = PyIter_Next(records));) {
        if (!draw_key(record, random, fmin(fraction, wanted / (double)++count), drawn))
            Py_CLEAR(drawn);
        Py_DECREF(record);
    }
    if (PyErr_Occurred()) Py_CLEAR(drawn);
    return drawn ? Py_BuildValue("LN", count, drawn) : NULL;
}

/* MurmurHash64A of a number's decimal digits, with the seed of Spark's HyperLogLog. */
static uint64_t hash_digits(uint32_t number)
{
    const uint64_t prime = 0xc6a4a7935bd1e995U;
    uint8_t digits[24] = {0};
    size_t size = 0;
    for (uint32_t rest = number; rest || !size; rest /= 10) size++;
    for (size_t at = size; at--; number /= 10) digits[at] = (uint8_t)('0' + number % 10);

    uint64_t hash = 0xe17a1465U ^ (size * prime), word;
    memcpy(&word, digits, sizeof word);
    if (size >= sizeof word) {
        word *= prime;
        hash = (hash ^ (word ^ word >> 47) * prime) * prime;
        memcpy(&word, digits + sizeof word, sizeof word);
    }
    if (size % sizeof word) hash = (hash ^ word) * prime;
    hash = (hash ^ hash >> 47) * prime;
    return hash ^ hash >> 47;
}

static PyObject *sketch(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *hashes;
    int bits;
    if (!PyArg_ParseTuple(args, "Oi", &hashes, &bits)) return NULL;
    size_t size = (size_t)1 << bits;
    uint8_t *registers = VK_NEW_ARRAY(uint8_t, size);
    for (PyObject *item; (item = PyIter_Next(hashes)); Py_DECREF(item)) {
        uint64_t hash = hash_digits((uint32_t)PyLong_AsUnsignedLongLongMask(item));
        uint8_t rank = (uint8_t)(__builtin_clzll(hash << bits | (uint64_t)1 << (bits - 1)) + 1);
        uint8_t *kept = &registers[hash >> (64 - bits)];
        *kept = VK_MAX(*kept, rank);
    }
    PyObject *result = PyErr_Occurred() ? NULL : vk_py_bytes((vk_bytes){registers, size});
    free(registers);
    return result;
}

bool vk_py_add_loops(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"one_field_tuple", (PyCFunction)(void (*)(void))one_field_tuple, METH_FASTCALL},
        {"moments", moments, METH_VARARGS},
        {"draw_keys", draw_keys, METH_VARARGS},
        {"sketch", sketch, METH_VARARGS},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
