/* What an object was like, to tell later whether anybody has changed it. */
#pragma once

#include "packing.h"

/* For built-in types, the address of each number and text, which it holds, and the type and size
 * of each container; comparing those is several times quicker than encoding. For an object with any
 * other type in it, a hash of its encoding. */
typedef struct py_snapshot {
    VK_VEC(uintptr_t) items;
    uint64_t hash; /* If there are no items. */
    /* A dict of only numbers and texts is watched, and compared only after some such has changed.
     */
    PyObject *watched;
    uint64_t compared_at;
} py_snapshot;

/* The caller holds the object while it has the snapshot.
 * These two may run Python code, and leave an exception set only if that was interrupted. */
bool py_snapshot_take(py_snapshot *snapshot, PyObject *object);
/* `encoder` learns of the object's mutable parts, as if it had written them at `depth`. */
bool py_snapshot_matches(py_snapshot *snapshot, PyObject *object, py_encoder *encoder, int depth);
void py_snapshot_free(py_snapshot *snapshot);
