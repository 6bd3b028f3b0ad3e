#include "sharing.h"

#include "snapshot.h"

/* In encoded bytes. All is forgotten at once when more than that much is remembered. */
enum { MOST_BYTES = 4 << 20, FEWEST_OBJECTS = 4, LARGEST_OBJECT = 16 << 20 };

typedef struct shared {
    PyObject *object;
    uint64_t id;
    py_snapshot snapshot;
    vk_buf content; /* What follows the id; or that of a str or a bytes. */
} shared;

/* An object that has been seen once. It is held, so that its address is not used again. */
typedef struct candidate {
    PyObject *object; /* NULL for the content of a str or a bytes. */
    uint64_t key;
    size_t size;
} candidate;

typedef struct scope {
    struct scope *outer;
    uint64_t last_id;
    bool checks;
    bool busy; /* Python code that runs meanwhile shares nothing, and so disturbs nothing. */

    VK_VEC(candidate) candidates;
    vk_map candidate_keys;
    size_t candidate_bytes;
    vk_map by_address, by_id;
    size_t shared_bytes;
} scope;

static _Thread_local scope *current;
size_t py_shared_count;

static scope *enter(void)
{
    scope *self = current;
    if (!self || self->busy) return NULL;
    self->busy = true;
    return self;
}

static void leave(scope *self)
{
    self->busy = false;
}

static void drop_last_candidate(scope *self)
{
    candidate last = VK_POP(&self->candidates);
    vk_map_remove(&self->candidate_keys, last.key);
    self->candidate_bytes -= last.size;
    Py_XDECREF(last.object);
}

/* True if it was seen before. */
static bool is_recurring(scope *self, candidate seen)
{
    if (vk_map_get(&self->candidate_keys, seen.key)) return true;
    /* Most are never seen again, and their memory should be used again while it is warm. */
    PyObject *last = self->candidates.count ? VK_LAST(&self->candidates).object : NULL;
    if (last && Py_REFCNT(last) == 1) drop_last_candidate(self);
    if (self->candidate_bytes > MOST_BYTES && self->candidates.count >= FEWEST_OBJECTS)
        while (self->candidates.count) drop_last_candidate(self);

    Py_XINCREF(seen.object);
    VK_PUSH(&self->candidates, seen);
    vk_map_put(&self->candidate_keys, seen.key, self);
    self->candidate_bytes += seen.size;
    return false;
}

static void free_shared(shared *entry)
{
    py_snapshot_free(&entry->snapshot);
    Py_DECREF(entry->object);
    vk_buf_free(&entry->content);
    free(entry);
    py_shared_count--;
}

static void forget(scope *self, shared *entry)
{
    if (!entry) return;
    vk_map_remove(&self->by_address, (uintptr_t)entry->object);
    vk_map_remove(&self->by_id, entry->id);
    self->shared_bytes -= entry->content.size;
    free_shared(entry);
}

static void forget_all(scope *self)
{
    VK_MAP_EACH (slot, &self->by_id) free_shared(slot->value);
    vk_map_free(&self->by_address);
    vk_map_free(&self->by_id);
    self->shared_bytes = 0;
}

static shared *remember(scope *self, PyObject *object, uint64_t id, vk_bytes content)
{
    shared added = {object, id};
    if (self->checks && !py_snapshot_take(&added.snapshot, object)) return NULL;
    if (self->shared_bytes > MOST_BYTES && self->by_id.count >= FEWEST_OBJECTS) forget_all(self);
    forget(self, vk_map_get(&self->by_id, id));
    forget(self, vk_map_get(&self->by_address, (uintptr_t)object));

    shared *entry = vk_memdup(&added, sizeof added);
    Py_INCREF(object);
    vk_buf_put(&entry->content, content.data, content.size);
    vk_map_put(&self->by_id, id, entry);
    vk_map_put(&self->by_address, (uintptr_t)object, entry);
    self->shared_bytes += content.size;
    py_shared_count++;
    return entry;
}

void py_begin_sharing(uint64_t origin, bool checks)
{
    current = vk_memdup(&(scope){current, origin << 32, checks}, sizeof *current);
}

void py_end_sharing(void)
{
    scope *self = current;
    self->busy = true;
    while (self->candidates.count) drop_last_candidate(self);
    forget_all(self);
    VK_VEC_FREE(&self->candidates);
    vk_map_free(&self->candidate_keys);
    current = self->outer;
    free(self);
}

/* Encoding */

static void put_entry(vk_buf *out, const shared *entry)
{
    py_put_head(out, TAG_SHARED, sizeof entry->id + entry->content.size);
    vk_buf_put_u64(out, entry->id);
    vk_buf_put(out, entry->content.data, entry->content.size);
}

bool py_put_shared(py_encoder *encoder, PyObject *object, int depth)
{
    scope *self = enter();
    if (!self) return false;
    shared *entry = self->checks ? vk_map_get(&self->by_address, (uintptr_t)object) : NULL;
    bool unchanged = entry && py_snapshot_matches(&entry->snapshot, object, encoder, depth);
    if (unchanged)
        put_entry(encoder->out, entry);
    else
        forget(self, entry);
    leave(self);
    return unchanged;
}

void py_note_large(py_encoder *encoder, PyObject *object, size_t start)
{
    vk_bytes content = py_written_since(encoder, start);
    scope *self = content.size <= LARGEST_OBJECT ? enter() : NULL;
    if (!self) return;
    /* With its content in the key, an object that changes for each record is new each time. */
    uint64_t hash = vk_hash_bytes(content);
    if (is_recurring(self, (candidate){object, hash + (uintptr_t)object, content.size})) {
        const shared *entry = remember(self, object, hash + vk_mix(++self->last_id), content);
        if (entry) {
            encoder->out->size = start;
            put_entry(encoder->out, entry);
        }
    }
    leave(self);
}

/* Decoding */

static bool is_unchanged(shared *entry)
{
    vk_buf bytes = {0};
    py_encoder encoder = {&bytes, .lists = true};
    bool unchanged = py_snapshot_matches(&entry->snapshot, entry->object, &encoder, 0);
    vk_map_free(&encoder.shared);
    vk_buf_free(&bytes);
    return unchanged;
}

/* A new reference, or NULL. */
static PyObject *recall(uint64_t id, vk_bytes content)
{
    scope *self = py_shared_count ? enter() : NULL;
    if (!self) return NULL;
    shared *entry = vk_map_get(&self->by_id, id);
    bool found = entry && vk_bytes_equal(vk_buf_bytes(&entry->content), content) &&
                 (!self->checks || is_unchanged(entry));
    leave(self);
    return found ? Py_NewRef(entry->object) : NULL;
}

PyObject *py_read_shared(vk_cursor *in, int depth)
{
    vk_cursor inner = vk_cursor_over(vk_read_bytes(in));
    uint64_t id = vk_read_u64(&inner);
    vk_bytes content = {inner.at, inner.left};
    PyObject *object = recall(id, content);
    if (object || PyErr_Occurred()) return object;

    object = py_read_value(&inner, depth + 1);
    if (inner.failed || inner.left) vk_cursor_fail(in);
    scope *self = object && !in->failed ? enter() : NULL;
    if (!self) return object;
    if (!remember(self, object, id, content) && PyErr_Occurred()) Py_CLEAR(object);
    leave(self);
    return object;
}

PyObject *py_read_large(tag kind, vk_bytes content)
{
    uint64_t id = vk_part_fingerprint(content) + kind;
    PyObject *object = recall(id, content);
    if (object) return object;

    const char *data = (const char *)content.data;
    object = kind == TAG_STR ? PyUnicode_DecodeUTF8(data, (Py_ssize_t)content.size, NULL)
                             : PyBytes_FromStringAndSize(data, (Py_ssize_t)content.size);
    scope *self = object && content.size <= LARGEST_OBJECT ? enter() : NULL;
    if (!self) return object;
    if (is_recurring(self, (candidate){NULL, id, content.size}))
        remember(self, object, id, content);
    leave(self);
    return object;
}
