/* Rows to Arrow's columns and back, for the types that most tables are made of. A type is named by
 * a letter, and vonk._sql.rows deals with all the others. */
#include "core.h"

#include <math.h>

enum { BOOLEAN = 'b', INT32 = 'i', INT64 = 'l', FLOAT = 'f', DOUBLE = 'g', TEXT = 'u' };
enum { DATE = 'D', TIMESTAMP = 'T' }; /* Days, and microseconds that Python sees in local time. */
enum { ORDINAL_OF_1970 = 719163, MICROSECONDS = 1000000 };
enum { VALIDITY, VALUES, CHARACTERS, BUFFER_COUNT }; /* For text, the values are offsets. */

/* The start of the interface's struct ArrowArray. */
typedef struct arrow_array {
    int64_t length, null_count, offset, buffer_count, child_count;
    const void **buffers;
} arrow_array;

/* Either a list or an array, which the caller keeps alive. */
typedef struct column {
    PyObject *list;
    const arrow_array *array;
    int type;
} column;

/* The classes of the module datetime, whose C API is not part of the stable ABI. Never freed. */
static PyObject *date_class, *datetime_class, *timedelta_class;

static bool load_classes(int type)
{
    if (timedelta_class || (type != DATE && type != TIMESTAMP)) return true;
    PyObject *module = PyImport_ImportModule("datetime");
    bool found = module && (date_class = PyObject_GetAttrString(module, "date")) &&
                 (datetime_class = PyObject_GetAttrString(module, "datetime")) &&
                 (timedelta_class = PyObject_GetAttrString(module, "timedelta"));
    Py_XDECREF(module);
    return found;
}

/* The fraction is added apart, since a double has too few digits for distant years. */
static PyObject *local_time(int64_t microseconds)
{
    long long seconds = microseconds / MICROSECONDS - (microseconds % MICROSECONDS < 0);
    int fraction = (int)((microseconds % MICROSECONDS + MICROSECONDS) % MICROSECONDS);
    PyObject *whole = PyObject_CallMethod(datetime_class, "fromtimestamp", "L", seconds);
    if (!whole || !fraction) return whole;
    PyObject *rest = PyObject_CallFunction(timedelta_class, "iii", 0, 0, fraction);
    PyObject *sum = rest ? PyNumber_Add(whole, rest) : NULL;
    Py_XDECREF(rest);
    Py_DECREF(whole);
    return sum;
}

static bool bit_at(const uint8_t *bits, int64_t at)
{
    return bits[at / 8] >> (at % 8) & 1;
}

static PyObject *value_at(const column *from, Py_ssize_t row)
{
    if (from->list) return Py_XNewRef(PyList_GetItem(from->list, row));
    const void **buffers = from->array->buffers;
    int64_t at = from->array->offset + row;
    if (buffers[VALIDITY] && !bit_at(buffers[VALIDITY], at)) Py_RETURN_NONE;
    const int32_t *narrow = buffers[VALUES];
    const int64_t *wide = buffers[VALUES];
    switch (from->type) {
    case BOOLEAN: return PyBool_FromLong(bit_at(buffers[VALUES], at));
    case INT32: return PyLong_FromLong(narrow[at]);
    case INT64: return PyLong_FromLongLong(wide[at]);
    case FLOAT: return PyFloat_FromDouble((double)((const float *)buffers[VALUES])[at]);
    case DOUBLE: return PyFloat_FromDouble(((const double *)buffers[VALUES])[at]);
    case DATE:
        return PyObject_CallMethod(date_class, "fromordinal", "L",
                                   (long long)narrow[at] + ORDINAL_OF_1970);
    case TIMESTAMP: return local_time(wide[at]);
    default:
        return PyUnicode_DecodeUTF8((const char *)buffers[CHARACTERS] + narrow[at],
                                    narrow[at + 1] - narrow[at], "replace");
    }
}

static bool open_column(PyObject *given, column *out)
{
    if (PyList_Check(given)) {
        out->list = given;
        return true;
    }
    PyObject *capsule;
    if (!PyArg_ParseTuple(given, "CO", &out->type, &capsule)) return false;
    out->array = PyCapsule_GetPointer(capsule, "arrow_array");
    return out->array && load_classes(out->type);
}

static PyObject *row_at(PyTypeObject *cls, const column *columns, Py_ssize_t width, Py_ssize_t at)
{
    PyObject *values = PyTuple_New(width);
    for (Py_ssize_t i = 0; values && i < width; i++) {
        PyObject *value = value_at(&columns[i], at);
        if (!value || PyTuple_SetItem(values, i, value) != 0) Py_CLEAR(values);
    }
    PyObject *arguments = values ? PyTuple_Pack(1, values) : NULL;
    newfunc make = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *row = arguments ? make(cls, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    Py_XDECREF(values);
    return row;
}

static PyObject *rows_of_columns(PyObject *module, PyObject *args)
{
    (void)module;
    PyTypeObject *cls;
    PyObject *attributes, *given;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(args, "O!OO!n", &PyType_Type, &cls, &attributes, &PyList_Type, &given,
                          &count))
        return NULL;
    Py_ssize_t width = PyList_Size(given);
    column *columns = VK_NEW_ARRAY(column, (size_t)width + 1);
    PyObject *rows = PyList_New(count);
    for (Py_ssize_t i = 0; rows && i < width; i++)
        if (!open_column(PyList_GetItem(given, i), &columns[i])) Py_CLEAR(rows);
    for (Py_ssize_t at = 0; rows && at < count; at++) {
        PyObject *row = row_at(cls, columns, width, at);
        if (!row || PyList_SetItem(rows, at, row) != 0 ||
            PyObject_GenericSetDict(row, attributes, NULL) != 0)
            Py_CLEAR(rows);
    }
    free(columns);
    return rows;
}

/* Borrowed. NULL, with no exception, unless `row` is a tuple or a list of `width` values. */
static PyObject *field_of(PyObject *row, Py_ssize_t width, Py_ssize_t index)
{
    if (PyTuple_CheckExact(row) || PyTuple_Check(row))
        return PyTuple_Size(row) == width ? PyTuple_GetItem(row, index) : NULL;
    return PyList_Check(row) && PyList_Size(row) == width ? PyList_GetItem(row, index) : NULL;
}

static void put_bit(vk_buf *bits, Py_ssize_t at, bool set)
{
    if (at % 8 == 0) vk_buf_put_u8(bits, 0);
    bits->data[at / 8] |= (uint8_t)(set << (at % 8));
}

static bool put_integer(vk_buf *values, int type, PyObject *value)
{
    if (value && !PyLong_CheckExact(value)) return false;
    int overflow = 0;
    int64_t wide = value ? PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
    int32_t narrow = (int32_t)wide;
    if (type == INT64)
        vk_buf_put(values, &wide, sizeof wide);
    else
        vk_buf_put(values, &narrow, sizeof narrow);
    return !overflow && (type == INT64 || narrow == wide);
}

static bool put_real(vk_buf *values, int type, PyObject *value)
{
    if (value && !PyFloat_Check(value)) return false;
    double wide = value ? PyFloat_AsDouble(value) : 0;
    float narrow = (float)wide;
    if (type == DOUBLE)
        vk_buf_put(values, &wide, sizeof wide);
    else
        vk_buf_put(values, &narrow, sizeof narrow);
    return true;
}

/* Takes over `number`. NaN, with the exception cleared, if it is NULL. */
static double taken_number(PyObject *number)
{
    double taken = number ? PyFloat_AsDouble(number) : (double)NAN;
    Py_XDECREF(number);
    PyErr_Clear();
    return taken;
}

static bool put_date(vk_buf *values, PyObject *value)
{
    if (value && (PyObject *)Py_TYPE(value) != date_class) return false;
    double ordinal = value ? taken_number(PyObject_CallMethod(value, "toordinal", NULL)) : 0;
    if (isnan(ordinal)) return false;
    int32_t days = (int32_t)ordinal - ORDINAL_OF_1970;
    vk_buf_put(values, &days, sizeof days);
    return true;
}

static bool put_timestamp(vk_buf *values, PyObject *value)
{
    if (value && (PyObject *)Py_TYPE(value) != datetime_class) return false;
    double fraction = value ? taken_number(PyObject_GetAttrString(value, "microsecond")) : 0;
    double moment = value ? taken_number(PyObject_CallMethod(value, "timestamp", NULL)) : 0;
    double seconds = round(moment - fraction / MICROSECONDS);
    if (isnan(seconds)) return false;
    int64_t microseconds = (int64_t)seconds * MICROSECONDS + (int64_t)fraction;
    vk_buf_put(values, &microseconds, sizeof microseconds);
    return true;
}

static bool put_text(vk_buf *buffers, PyObject *value)
{
    Py_ssize_t size = 0;
    const char *text = value ? PyUnicode_AsUTF8AndSize(value, &size) : "";
    if (!text) {
        PyErr_Clear();
        return false;
    }
    vk_buf_put(&buffers[CHARACTERS], text, (size_t)size);
    int32_t end = (int32_t)buffers[CHARACTERS].size;
    vk_buf_put(&buffers[VALUES], &end, sizeof end);
    return buffers[CHARACTERS].size <= INT32_MAX;
}

/* `value` is NULL for a null. False if it is not plainly of the type. */
static bool put_value(vk_buf *buffers, int type, Py_ssize_t at, PyObject *value)
{
    put_bit(&buffers[VALIDITY], at, value != NULL);
    switch (type) {
    case BOOLEAN:
        put_bit(&buffers[VALUES], at, value == Py_True);
        return !value || PyBool_Check(value);
    case FLOAT:
    case DOUBLE: return put_real(&buffers[VALUES], type, value);
    case DATE: return put_date(&buffers[VALUES], value);
    case TIMESTAMP: return put_timestamp(&buffers[VALUES], value);
    case TEXT: return put_text(buffers, value);
    default: return put_integer(&buffers[VALUES], type, value);
    }
}

static PyObject *column_of_rows(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *rows;
    Py_ssize_t width, index;
    int type;
    if (!PyArg_ParseTuple(args, "O!nnC", &PyList_Type, &rows, &width, &index, &type)) return NULL;
    if (!load_classes(type)) return NULL;
    vk_buf buffers[BUFFER_COUNT] = {0};
    bool plain = type != TEXT || put_text(buffers, NULL); /* The first offset. */
    for (Py_ssize_t at = 0, count = PyList_Size(rows); plain && at < count; at++) {
        PyObject *value = field_of(PyList_GetItem(rows, at), width, index);
        plain = value && put_value(buffers, type, at, value == Py_None ? NULL : value);
    }
    PyObject *result = plain ? PyList_New(0) : Py_NewRef(Py_None);
    for (size_t i = 0; i < BUFFER_COUNT; i++) {
        if (plain && result && (i != CHARACTERS || type == TEXT) &&
            !vk_py_append(result, vk_py_bytes(vk_buf_bytes(&buffers[i]))))
            Py_CLEAR(result);
        vk_buf_free(&buffers[i]);
    }
    return result;
}

bool vk_py_add_columns(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"rows_of_columns", rows_of_columns, METH_VARARGS},
        {"column_of_rows", column_of_rows, METH_VARARGS},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
