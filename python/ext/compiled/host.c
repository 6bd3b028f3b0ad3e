/* What the machine asks of Python. It is asked only what cannot run the user's code. */
#include "compiled.h"

#include "eval/sequences.h"

/* Exported since 3.9, though not yet in the stable ABI. */
// NOLINTBEGIN(readability-redundant-declaration)
extern PyObject *PyObject_VectorcallMethod(PyObject *name, PyObject *const *args, size_t nargsf,
                                           PyObject *kwnames)
    __attribute__((weak, visibility("default")));
extern PyObject *PyObject_VectorcallDict(PyObject *callable, PyObject *const *args, size_t nargsf,
                                         PyObject *kwargs)
    __attribute__((weak, visibility("default")));
// NOLINTEND(readability-redundant-declaration)

enum { PLAIN_DEPTH = 4 };
/* take() may want no more of a generator than it has given, and the rest may never end. */
enum { MOST_POLLS_AHEAD = 1024 };

static size_t length(vk_datum container)
{
    PyObject *object = container.object;
    return (size_t)(vk_sequence_kind(container) ? Py_SIZE(object) : PyObject_Size(object));
}

static vk_datum item(vk_vm *vm, vk_datum sequence, size_t index)
{
    bool is_tuple = sequence.flags == VK_OBJECT_TUPLE;
    PyObject *found =
        (is_tuple ? PyTuple_GetItem : PyList_GetItem)(sequence.object, (Py_ssize_t)index);
    /* A tuple keeps its items for as long as it is held itself. */
    return found ? py_import(vm, found, !is_tuple) : py_import_result(vm, NULL);
}

/* An OrderedDict has an order of its own, so only its methods can list it. */
static vk_datum list(vk_vm *vm, vk_datum container, vk_view part)
{
    const char *method = part == VK_VIEW_ITEMS ? "items" : "values";
    PyObject *view = part == VK_VIEW_KEYS ? Py_NewRef((PyObject *)container.object)
                                          : PyObject_CallMethod(container.object, method, NULL);
    PyObject *all = view ? PySequence_Tuple(view) : NULL;
    Py_XDECREF(view);
    return py_import_result(vm, all);
}

static bool is_plain(vk_vm *vm, vk_datum value, int depth);

static bool has_plain_items(vk_vm *vm, vk_datum container, int depth)
{
    vk_datum all = depth < PLAIN_DEPTH ? vk_items_of(vm, container) : vk_doubt();
    for (uint32_t i = 0; i < all.size; i++)
        if (!is_plain(vm, all.items[i], depth + 1)) return false;
    return all.kind != VK_DOUBT;
}

/* Built-in and unchangeable throughout, so that Python's builtins call nothing else on it. */
static bool is_plain(vk_vm *vm, vk_datum value, int depth)
{
    if (vk_is_scalar(value) || value.kind == VK_KIND_MATCH) return true;
    if (value.kind == VK_KIND_OBJECT && (value.flags == VK_OBJECT_PATTERN || value.size & PY_INERT))
        return true;
    return vk_sequence_kind(value) == VK_KIND_TUPLE && has_plain_items(vm, value, depth);
}

/* Whether comparing it with a plain value runs none of the user's code. */
static bool compares_purely(PyObject *object, int depth)
{
    PyTypeObject *type = Py_TYPE(object);
    if (type == &PyUnicode_Type || type == &PyLong_Type || type == &PyFloat_Type ||
        type == &PyBool_Type || type == &PyBytes_Type || type == &PyList_Type || object == Py_None)
        return true;
    if (depth == PLAIN_DEPTH || (type != &PyTuple_Type && !py_tuple_class(type))) return false;
    for (Py_ssize_t i = 0; i < Py_SIZE(object); i++)
        if (!compares_purely(PyTuple_GetItem(object, i), depth + 1)) return false;
    return true;
}

static vk_datum search(vk_vm *vm, vk_datum sequence, vk_datum key, size_t from)
{
    if (!is_plain(vm, key, 0)) return vk_doubt();
    PyObject *wanted = py_export(key), *all = sequence.object;
    PyObject *(*item_at)(PyObject *, Py_ssize_t) =
        sequence.flags == VK_OBJECT_TUPLE ? PyTuple_GetItem : PyList_GetItem;
    int equal = wanted ? 0 : -1;
    Py_ssize_t at = (Py_ssize_t)from;
    for (; !equal && at < Py_SIZE(all); at++) {
        PyObject *each = Py_NewRef(item_at(all, at));
        equal = compares_purely(each, 0) ? PyObject_RichCompareBool(each, wanted, Py_EQ) : -1;
        Py_DECREF(each);
    }
    Py_XDECREF(wanted);
    return equal < 0 ? py_import_result(vm, NULL) : equal ? vk_int(at - 1) : vk_absent();
}

/* 1, 0, or -1 for a doubt. A dict's `*value` is borrowed. */
static int find(vk_vm *vm, vk_datum container, vk_datum key, PyObject **value)
{
    int found =
        container.size & PY_CAPTURED ? py_look_up((py_compiled *)vm, container, key, value) : -1;
    if (found >= 0 || !is_plain(vm, key, 0)) return found;
    if (vk_sequence_kind(container)) {
        vk_datum at = search(vm, container, key, 0);
        return at.kind == VK_DOUBT ? -1 : at.kind != VK_ABSENT;
    }
    PyObject *object = py_export(key);
    if (object && container.flags == VK_OBJECT_DICT) {
        *value = PyDict_GetItemWithError(container.object, object);
        found = *value ? 1 : PyErr_Occurred() ? -1 : 0;
    } else if (object) {
        found = PySet_Contains(container.object, object);
    }
    Py_XDECREF(object);
    if (found < 0) py_import_result(vm, NULL);
    return found;
}

static vk_datum lookup(vk_vm *vm, vk_datum dict, vk_datum key)
{
    PyObject *value = NULL;
    int found = find(vm, dict, key, &value);
    return found > 0 ? py_import(vm, value, true) : found ? vk_doubt() : vk_absent();
}

static int contains(vk_vm *vm, vk_datum container, vk_datum key)
{
    PyObject *value;
    bool is_container = container.flags != VK_OBJECT_OPAQUE && container.flags != VK_OBJECT_PATTERN;
    return is_container ? find(vm, container, key, &value) : -1;
}

static bool is_method_named(vk_datum function, const char *name)
{
    return function.kind == VK_KIND_METHOD &&
           vk_bytes_equal(vk_datum_bytes(function.items[0]), vk_bytes_of(name));
}

/* A set is the same whatever gave its items, and the machine makes no attempt at one itself. */
static bool only_iterates(vk_datum function)
{
    return function.object == &PySet_Type || function.object == &PyFrozenSet_Type;
}

/* An argument may also be a list or a set of plain values. One of ours goes as a copy. */
static PyObject *argument_of(vk_vm *vm, vk_datum function, vk_datum value, bool is_self)
{
    if (only_iterates(function) && value.kind >= VK_KIND_GROUP && value.kind != VK_KIND_DICT)
        value = vk_items_of(vm, value);
    if (is_plain(vm, value, 0)) return py_export(value);
    if (is_self) return NULL;
    /* Reading a defaultdict would change it. */
    if (vk_is_object(value, VK_OBJECT_DICT) && is_method_named(function, "translate"))
        return PyDict_CheckExact((PyObject *)value.object) ? py_export(value) : NULL;
    bool is_flat = vk_sequence_kind(value) == VK_KIND_LIST || vk_is_object(value, VK_OBJECT_SET);
    if (!is_flat || !has_plain_items(vm, value, 0)) return NULL;
    if (value.kind == VK_KIND_OBJECT) return py_export(value);
    PyObject *tuple = py_export(vk_contents(value));
    PyObject *copy = tuple ? PySequence_List(tuple) : NULL;
    Py_XDECREF(tuple);
    return copy;
}

static PyObject *call_with(vk_datum function, PyObject **arguments, const vk_arguments *call)
{
    if (function.kind == VK_KIND_BUILTIN)
        return call->names.size
                   ? NULL
                   : PyObject_VectorcallDict(function.object, arguments, call->count, NULL);
    PyObject *name = py_export(function.items[0]);
    PyObject *names = call->names.size ? py_export(call->names) : NULL;
    PyObject *result =
        PyErr_Occurred() ? NULL : PyObject_VectorcallMethod(name, arguments, call->count, names);
    Py_XDECREF(name);
    Py_XDECREF(names);
    return result;
}

static vk_datum call(vk_vm *vm, vk_datum function, const vk_arguments *call)
{
    PyObject *arguments[VK_ARGUMENT_LIMIT];
    size_t count = call->count + call->names.size, made = 0;
    if (count > VK_ARGUMENT_LIMIT || PyErr_Occurred() || !PyObject_VectorcallMethod)
        return vk_doubt();
    for (; made < count; made++) {
        bool is_self = made == 0 && function.kind == VK_KIND_METHOD;
        if (!(arguments[made] = argument_of(vm, function, call->items[made], is_self))) break;
    }
    PyObject *result = made == count ? call_with(function, arguments, call) : NULL;
    while (made--) {
        /* A result that holds a copy would not see later changes to the list. */
        if (call->items[made].kind == VK_KIND_LIST && Py_REFCNT(arguments[made]) > 1)
            Py_CLEAR(result);
        Py_DECREF(arguments[made]);
    }
    if (result && result == (PyObject *)&PyType_Type) Py_CLEAR(result);
    vk_datum value = py_import_result(vm, result);
    /* What type() gives is compared with the builtins. */
    if (vk_is_object(value, VK_OBJECT_OPAQUE) && PyType_CheckExact((PyObject *)value.object))
        value.kind = VK_KIND_BUILTIN;
    return value;
}

/* Asks Python, whose Unicode tables are the ones that count, and remembers. */
static bool change_case(vk_bytes character, bool upper, uint8_t *out)
{
    static struct {
        uint32_t from, to; /* UTF-8. `to` is 0 if the machine cannot do it. */
    } known[2][2048];
    static const uint32_t sigma = 0xa3ce; /* Its lower case depends on its place in a word. */
    uint32_t from = 0;
    for (size_t i = character.size; i--;) from = from << 8 | character.data[i];
    __typeof__(known[0][0]) *entry = &known[upper][(from * 0x9e3779b1U) >> 21];
    if (VK_UNLIKELY(entry->from != from)) {
        PyObject *text = py_text(character);
        PyObject *changed =
            text ? PyObject_CallMethod(text, upper ? "upper" : "lower", NULL) : NULL;
        Py_ssize_t size = 0;
        const char *utf8 = changed ? PyUnicode_AsUTF8AndSize(changed, &size) : NULL;
        entry->from = from;
        entry->to = 0;
        if (utf8 && (size_t)size == character.size && (upper || from != sigma))
            memcpy(&entry->to, utf8, character.size);
        Py_XDECREF(text);
        Py_XDECREF(changed);
        PyErr_Clear();
    }
    for (size_t i = 0; i < character.size; i++) out[i] = (uint8_t)(entry->to >> 8 * i);
    return entry->to != 0;
}

/* Running a little Python gives signal handlers and other threads their turn. */
static bool poll(vk_vm *vm)
{
    static uint64_t alone_since; /* The epoch at which this was last seen to be the only thread. */
    py_compiled *self = (py_compiled *)vm;
    if (PyErr_Occurred() || self->stopped_by || vk_is_cancelled(self->task)) return false;
    if (self->is_ahead && vm->polls > MOST_POLLS_AHEAD) return false;
    PyObject *state = py_call_hook(HOOK_LOOK_AROUND, Py_None);
    int is_watched = 0, is_alone = 0;
    bool ok = state && PyArg_ParseTuple(state, "pp", &is_watched, &is_alone);
    Py_XDECREF(state);
    py_epoch += alone_since != py_epoch || !is_alone;
    if (is_alone) alone_since = py_epoch;
    if (is_watched) self->stopped_by = "a profiler or a tracer is active";
    return ok && !is_watched && py_check_guards(self);
}

vk_summation py_summation(void)
{
    static long minor;
    if (!minor) minor = strtol(Py_GetVersion() + strlen("3."), NULL, 10);
    return minor < 12   ? VK_SUM_PLAINLY
           : minor < 14 ? VK_SUM_COMPENSATING_FLOATS
                        : VK_SUM_COMPENSATING_ALL;
}

const vk_host *py_host(void)
{
    static vk_host host = {length, item,        list,        lookup, contains,      search,
                           call,   change_case, py_regex_of, poll,   py_release_pin};
    host.summation = py_summation();
    return &host;
}
