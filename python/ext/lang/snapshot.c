#include "snapshot.h"

typedef enum container { NO_CONTAINER, TUPLE, LIST, DICT } container;

/* Outside the stable ABI, and exported from 3.12; NULL before. */
typedef int dict_watcher(int event, PyObject *dict, PyObject *key, PyObject *value);
extern int PyDict_AddWatcher(dict_watcher *callback) __attribute__((weak, visibility("default")));
extern int PyDict_Watch(int watcher, PyObject *dict) __attribute__((weak, visibility("default")));
extern int PyDict_Unwatch(int watcher, PyObject *dict) __attribute__((weak, visibility("default")));

/* The GIL guards these. */
static int watcher = -1;
static uint64_t watched_changes;

static int count_change(int event, PyObject *dict, PyObject *key, PyObject *value)
{
    (void)event, (void)dict, (void)key, (void)value;
    watched_changes++;
    return 0;
}

static void watch(py_snapshot *snapshot, PyObject *dict)
{
    if (!PyDict_AddWatcher) return;
    if (watcher < 0) watcher = PyDict_AddWatcher(count_change);
    snapshot->watched = watcher >= 0 && PyDict_Watch(watcher, dict) == 0 ? dict : NULL;
    snapshot->compared_at = watched_changes;
    if (!snapshot->watched) PyErr_Clear(); /* There are only a few watchers to be had. */
}

static container container_of(PyObject *object)
{
    if (PyTuple_CheckExact(object)) return TUPLE;
    if (PyList_CheckExact(object)) return LIST;
    return PyDict_CheckExact(object) ? DICT : NO_CONTAINER;
}

/* Odd, unlike an address. */
static uintptr_t outline_of(PyObject *object, container kind)
{
    Py_ssize_t size = kind == DICT ? PyDict_Size(object) : Py_SIZE(object);
    return (uintptr_t)size << 3 | (uintptr_t)kind << 1 | 1;
}

static PyObject *item_of(PyObject *sequence, container kind, Py_ssize_t index)
{
    return kind == TUPLE ? PyTuple_GetItem(sequence, index) : PyList_GetItem(sequence, index);
}

static bool list_items(py_snapshot *snapshot, PyObject *object, int depth)
{
    if (py_is_scalar(object)) {
        VK_PUSH(&snapshot->items, (uintptr_t)Py_NewRef(object));
        return true;
    }
    container kind = container_of(object);
    if (kind == NO_CONTAINER || depth >= ENCODE_DEPTH_LIMIT) return false;
    VK_PUSH(&snapshot->items, outline_of(object, kind));
    PyObject *key, *value;
    Py_ssize_t at = 0;
    while (kind == DICT && PyDict_Next(object, &at, &key, &value))
        if (!list_items(snapshot, key, depth + 1) || !list_items(snapshot, value, depth + 1))
            return false;
    for (; kind != DICT && at < Py_SIZE(object); at++)
        if (!list_items(snapshot, item_of(object, kind, at), depth + 1)) return false;
    return true;
}

/* Equal outlines promise as many items as the snapshot has, so `next` stays within it. */
static const uintptr_t *match_container(const uintptr_t *next, PyObject *object,
                                        py_encoder *encoder, int depth);

/* Returns what follows the object's items, or NULL if they differ. */
static inline const uintptr_t *match(const uintptr_t *next, PyObject *object, py_encoder *encoder,
                                     int depth)
{
    return *next == (uintptr_t)object ? next + 1 : match_container(next, object, encoder, depth);
}

static const uintptr_t *match_container(const uintptr_t *next, PyObject *object,
                                        py_encoder *encoder, int depth)
{
    container kind = container_of(object);
    if (kind == NO_CONTAINER || *next++ != outline_of(object, kind)) return NULL;
    if (kind != TUPLE && !py_is_first_visit(encoder, object, depth)) return NULL;
    PyObject *key, *value;
    Py_ssize_t at = 0;
    while (kind == DICT && next && PyDict_Next(object, &at, &key, &value))
        if ((next = match(next, key, encoder, depth + 1)))
            next = match(next, value, encoder, depth + 1);
    for (; kind != DICT && next && at < Py_SIZE(object); at++)
        next = match(next, item_of(object, kind, at), encoder, depth + 1);
    return next;
}

static bool hash_encoding(PyObject *object, py_encoder *encoder, int depth, uint64_t *out)
{
    size_t start = encoder->out->size;
    bool ok = py_put_value(encoder, object, depth);
    if (ok) *out = vk_hash_bytes(py_written_since(encoder, start));
    encoder->out->size = start;
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
    return ok;
}

bool py_snapshot_take(py_snapshot *snapshot, PyObject *object)
{
    *snapshot = (py_snapshot){0};
    if (list_items(snapshot, object, 0)) {
        size_t containers = 0;
        VK_EACH (item, &snapshot->items) containers += *item & 1;
        if (containers == 1 && PyDict_CheckExact(object)) watch(snapshot, object);
        return true;
    }
    py_snapshot_free(snapshot);
    vk_buf bytes = {0};
    py_encoder encoder = {&bytes, .lists = true};
    bool ok = hash_encoding(object, &encoder, 0, &snapshot->hash);
    vk_map_free(&encoder.shared);
    vk_buf_free(&bytes);
    return ok;
}

bool py_snapshot_matches(py_snapshot *snapshot, PyObject *object, py_encoder *encoder, int depth)
{
    if (snapshot->watched && snapshot->compared_at == watched_changes)
        return py_is_first_visit(encoder, object, depth);
    uint64_t hash;
    if (!snapshot->items.count)
        return hash_encoding(object, encoder, depth, &hash) && hash == snapshot->hash;
    if (!match(snapshot->items.items, object, encoder, depth)) return false;
    if (snapshot->watched) watch(snapshot, object);
    return true;
}

void py_snapshot_free(py_snapshot *snapshot)
{
    if (snapshot->watched) {
        PyDict_Unwatch(watcher, snapshot->watched);
        watched_changes++; /* So another snapshot of that dict watches it anew. */
    }
    VK_EACH (item, &snapshot->items)
        if (!(*item & 1)) Py_DECREF((PyObject *)*item);
    VK_VEC_FREE(&snapshot->items);
}
