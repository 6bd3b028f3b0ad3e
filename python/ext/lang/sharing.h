/* Large objects that many records hold. Such an object is encoded once and decoded once, and the
 * records that held it hold one object again; data/block_writer.h stores its bytes once.
 *
 * A str or a bytes is known by its content. Any other object is written as TAG_SHARED, with an id
 * that tells it from equal ones. What is remembered is used again only while it is unchanged, so
 * each record has the object as it was when that record was encoded. */
#pragma once

#include "packing.h"

/* Each thread remembers objects from a begin to its end, and these nest. `origin` keeps its ids
 * apart from those of other partitions. `checks` is false where nothing can change an object. */
void py_begin_sharing(uint64_t origin, bool checks);
void py_end_sharing(void);

/* In all threads. While it is 0, nobody need ask py_put_shared. */
extern size_t py_shared_count;

/* Writes the object if it is a shared one, and unchanged. */
bool py_put_shared(py_encoder *encoder, PyObject *object, int depth);
/* A large object that has other references has been written, from `start`. */
void py_note_large(py_encoder *encoder, PyObject *object, size_t start);

/* These give new references. The first starts after the tag; the second makes a str or a bytes. */
PyObject *py_read_shared(vk_cursor *in, int depth);
PyObject *py_read_large(tag kind, vk_bytes content);
