/* The table itself, and its ties to the package. */
#include "compiled/compiled.h"
#include "sharing.h"

enum { SLIGHT_BYTES = 128 };

PyObject *py_call_hook(py_hook hook, PyObject *argument)
{
    static struct {
        const char *module, *name;
        PyObject *function;
    } hooks[] = {
        [HOOK_DUMPS] = {"vonk._codec", "dumps"},
        [HOOK_LOADS] = {"vonk._codec", "loads"},
        [HOOK_LOAD_FUNCTIONS] = {"vonk._codec", "load_functions"},
        [HOOK_PACKER] = {"vonk._packing", "packer"},
        [HOOK_NAME] = {"vonk._packing", "name"},
        [HOOK_NAMED] = {"vonk._packing", "named"},
        [HOOK_COMPILE] = {"vonk._compiler", "Program"},
        [HOOK_CLASSIFY] = {"vonk._compiler", "classify"},
        [HOOK_RESTATE_PATTERN] = {"vonk._compiler.patterns", "restate"},
        [HOOK_LOOK_AROUND] = {"vonk._compiler", "look_around"},
        [HOOK_IS_FROM_SIGNAL] = {"vonk._compiler", "is_from_signal"},
    };
    if (VK_UNLIKELY(!hooks[hook].function)) {
        PyObject *module = PyImport_ImportModule(hooks[hook].module);
        if (module) hooks[hook].function = PyObject_GetAttrString(module, hooks[hook].name);
        Py_XDECREF(module);
        if (!hooks[hook].function) return NULL;
    }
    return PyObject_CallFunctionObjArgs(hooks[hook].function, argument, NULL);
}

PyObject *py_call_hook_on_bytes(py_hook hook, vk_bytes bytes)
{
    PyObject *argument =
        PyBytes_FromStringAndSize((const char *)bytes.data, (Py_ssize_t)bytes.size);
    PyObject *result = argument ? py_call_hook(hook, argument) : NULL;
    Py_XDECREF(argument);
    return result;
}

static void retain(vk_value value)
{
    if (value.size == LIVE_OBJECT) Py_INCREF((PyObject *)value.object);
}

static void release(vk_value value)
{
    if (value.size == LIVE_OBJECT) Py_DECREF((PyObject *)value.object);
}

static bool detach(vk_value *value, uint8_t **room, size_t size)
{
    *value = py_as_number(*value);
    if (value->size != LIVE_DATUM) return value->size != LIVE_OBJECT;
    size_t needed = vk_copy_size(py_datum(*value));
    if (needed > size || needed + 2 * sizeof(vk_datum) > size) return false;
    vk_datum *copy = (vk_datum *)(void *)(*room + -(uintptr_t)*room % _Alignof(vk_datum));
    *room = (uint8_t *)(copy + 1);
    *copy = vk_copy_datum(py_datum(*value), room);
    value->object = copy;
    return true;
}

static void clear(vk_slot *slot)
{
    for (size_t i = 0; i < VK_COUNT(slot->objects); i++) Py_CLEAR(slot->objects[i]);
}

static bool revive(vk_task *task, vk_value value, vk_value *owned)
{
    *owned = live(py_object(value));
    return owned->object || py_fail(task);
}

bool py_is_slight(vk_bytes encoded)
{
    if (encoded.size > SLIGHT_BYTES) return false;
    for (vk_cursor in = vk_cursor_over(encoded); in.left && !in.failed;) {
        if (in.at[0] < TAG_PICKLE)
            py_skip(&in);
        else if (vk_read_u8(&in) == TAG_TUPLE)
            vk_read_count(&in);
        else
            return false;
    }
    return true;
}

static void begin_sharing(const vk_task *task)
{
    py_begin_sharing(task->partition, true);
}

static vk_value from_integer(int64_t number, vk_slot *slot)
{
    (void)slot;
    return (vk_value){.integer = number, .size = LIVE_INT};
}

static const uint8_t encoded_none[] = {TAG_NONE};

const vk_lang vk_python_lang = {
    .load = py_load,
    .unload = py_unload,
    .map = py_map,
    .test = py_test,
    .place = py_place,
    .expand = py_expand,
    .enter = py_enter,
    .next = py_next,
    .seed = py_seed,
    .fold = py_fold,
    .retain = retain,
    .release = release,
    .detach = detach,
    .clear = clear,
    .encode = py_encode,
    .revive = revive,
    .is_slight = py_is_slight,
    .begin_sharing = begin_sharing,
    .end_sharing = py_end_sharing,
    .find_parts = py_find_parts,
    .nothing = {.data = encoded_none, .size = sizeof encoded_none},
    .split = py_split,
    .whole = py_whole,
    .tuple = py_tuple,
    .group = py_group,
    .keyed = py_keyed,
    .keyed_quickly = py_keyed_quickly,
    .equal = py_equal,
    .normalise = py_normalise,
    .less = py_less,
    .from_integer = from_integer,
    .from_bytes = py_from_bytes,
    .from_writable = py_from_writable,
    .to_line = py_to_line,
    .to_writable = py_to_writable,
};

static PyObject *portable_hash(PyObject *module, PyObject *key)
{
    (void)module;
    int64_t hash;
    return py_portable_hash(key, &hash) ? PyLong_FromLongLong(hash) : NULL;
}

bool vk_python_lang_init(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"portable_hash", portable_hash, METH_O,
         "portable_hash(x, /)\n--\n\nThe hash that places keys: hash(x), with a fixed rule for "
         "None and tuples."},
        {0},
    };
    return py_iterators_init() && py_result_iterable_init(module) && py_add_compiler(module) &&
           py_add_reductions(module) && PyModule_AddFunctions(module, functions) == 0;
}
