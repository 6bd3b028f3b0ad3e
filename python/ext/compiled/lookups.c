/* Indexes of captured dicts, sets and lists, so that a lookup needs no object for its key.
 *
 * An index is a copy, so it is good only until Python code runs again. One is made once there have
 * been enough lookups without that to pay for it: a step that changes the container, or any other
 * that is interpreted, leaves each lookup to the container. */
#include "compiled.h"

#include "base/memory/map.h"

enum { MOST_KEYS = 1 << 20, FEWEST_LOOKUPS = 64, MOST_INDEXES = 16 };

typedef struct entry {
    vk_datum key; /* An int, or a str whose bytes are in the index's arena. */
    PyObject *value;
} entry;

typedef struct py_index {
    PyObject *container; /* The function's constants hold it. */
    uint64_t epoch;
    size_t lookups; /* In this epoch. */
    bool is_hopeless;
    entry *entries; /* Open-addressed, or NULL. They hold their values. */
    size_t mask;
    vk_arena arena;
} py_index;

static inline entry *probe(const py_index *index, vk_datum key)
{
    bool is_int = key.kind == VK_KIND_INT;
    size_t at = is_int ? vk_mix((uint64_t)key.integer) : vk_hash_bytes(vk_datum_bytes(key));
    for (;; at++) {
        entry *found = &index->entries[at & index->mask];
        if (found->key.kind == VK_DOUBT) return found;
        if (found->key.kind == key.kind && found->key.size == key.size &&
            (is_int ? found->key.integer == key.integer
                    : vk_same(found->key.data, key.data, key.size)))
            return found;
    }
}

static void clear(py_index *index)
{
    for (size_t i = 0; index->entries && i <= index->mask; i++) Py_XDECREF(index->entries[i].value);
    free(index->entries);
    index->entries = NULL;
    vk_arena_free(&index->arena);
}

/* False for a key that an int or a str could equal without being one, such as 1.0. */
static bool add(py_index *index, PyObject *key, PyObject *value)
{
    vk_value number = py_as_number(live(key));
    vk_datum datum = vk_int(number.integer);
    if (PyUnicode_CheckExact(key)) {
        Py_ssize_t size;
        const char *utf8 = PyUnicode_AsUTF8AndSize(key, &size);
        if (!utf8 || size > PY_LONGEST_IMPORTED) return false;
        datum = (vk_datum){VK_KIND_STR, 0, (uint32_t)size,
                           .object = vk_arena_text(&index->arena, utf8, (size_t)size)};
    } else if (number.size != LIVE_INT) {
        return key == Py_None;
    }
    entry *place = probe(index, datum);
    if (place->key.kind == VK_DOUBT) *place = (entry){datum, Py_XNewRef(value)};
    return true;
}

static bool fill(py_index *index, size_t count)
{
    PyObject *container = index->container, *key, *value;
    for (index->mask = 7; index->mask < 2 * count;) index->mask = 2 * index->mask + 1;
    index->entries = VK_NEW_ARRAY(entry, index->mask + 1);
    bool ok = true;
    if (PyDict_Check(container)) {
        for (Py_ssize_t at = 0; ok && PyDict_Next(container, &at, &key, &value);)
            ok = add(index, key, value);
    } else {
        PyObject *keys = PyObject_GetIter(container);
        for (; ok && keys && (key = PyIter_Next(keys)); Py_DECREF(key)) ok = add(index, key, NULL);
        Py_XDECREF(keys);
    }
    ok = ok && !PyErr_Occurred();
    PyErr_Clear();
    return ok;
}

static py_index *index_of(py_compiled *self, PyObject *container)
{
    VK_EACH (index, &self->indexes)
        if ((*index)->container == container) return *index;
    if (self->indexes.count == MOST_INDEXES) return NULL;
    VK_PUSH(&self->indexes, vk_memdup(&(py_index){container}, sizeof(py_index)));
    return VK_LAST(&self->indexes);
}

static bool is_ready(py_index *index)
{
    if (index->epoch != py_epoch) {
        if (index->entries) clear(index);
        index->epoch = py_epoch;
        index->lookups = 0;
    }
    if (index->entries) return true;
    if (index->is_hopeless || ++index->lookups < FEWEST_LOOKUPS) return false;
    size_t count = (size_t)PyObject_Size(index->container);
    if (index->lookups < count) return false;
    index->is_hopeless = count > MOST_KEYS || !fill(index, count);
    if (index->is_hopeless) clear(index);
    return !index->is_hopeless;
}

int py_look_up(py_compiled *self, vk_datum container, vk_datum key, PyObject **value)
{
    if (key.kind != VK_KIND_INT && key.kind != VK_KIND_STR) return -1;
    py_index *index = index_of(self, container.object);
    if (!index || !is_ready(index)) return -1;
    const entry *found = probe(index, key);
    *value = found->value;
    return found->key.kind != VK_DOUBT;
}

void py_free_indexes(py_compiled *self)
{
    VK_EACH (index, &self->indexes) {
        clear(*index);
        free(*index);
    }
    VK_VEC_FREE(&self->indexes);
}
