/* A language, as the operators see it: how to call its functions and what its values mean.
 * Each operator is written once, over this table.
 *
 * Arguments are borrowed for the call. A result is borrowed from the function or the slot that
 * the call was given, until that is next used. Calls that return bool, or -1, fail through
 * `task->err`. All of it runs on the task's thread. */
#pragma once

#include "data/block_writer.h"
#include "data/pile.h"
#include "fs/writable.h"
#include "ops/task.h"

/* One of the user's functions, loaded. Each language defines its own. */
typedef struct vk_function vk_function;

/* Records in turn. An implementation embeds this as its first member. */
typedef struct vk_stream vk_stream;
struct vk_stream {
    /* Returns 1, 0 at the end (and ever after), or -1. The record is borrowed until the next
     * call; the caller may overwrite `*out` itself. */
    int (*next)(vk_stream *stream, vk_record *out);
    void (*close)(vk_stream *stream); /* Frees it, and the streams that it reads. */
    vk_task *task;
};

/* Where an operator lets the language keep what backs a result. Zeroed is empty. */
typedef struct vk_slot {
    void *objects[2];
    vk_buf bytes;
} vk_slot;

/* What is asked of a record that is to be taken as a pair. */
typedef enum vk_need {
    VK_NEED_KEY = 1,
    VK_NEED_VALUE = 2,
    VK_NEED_BOTH = 3,
    VK_NEED_EXACTLY = 7, /* Both, and that there is nothing more. */
} vk_need;

/* What some bytes from a file are. */
typedef enum vk_content { VK_CONTENT_BINARY, VK_CONTENT_UTF8, VK_CONTENT_ASCII } vk_content;

struct vk_lang {
    /* Fills `functions` for work on `partition`, with NULL for one that is absent. An empty blob
     * has none. */
    bool (*load)(vk_task *task, vk_bytes blob, uint32_t partition, vk_function **functions,
                 size_t count);
    void (*unload)(vk_function *function);

    /* Calls. `map` and `test` may change the record's form, and `map` replaces it. */
    bool (*map)(vk_task *task, vk_function *function, vk_record *record);
    int (*test)(vk_task *task, vk_function *function, vk_record *record);
    bool (*place)(vk_task *task, vk_function *function, vk_value key, uint32_t partitions,
                  uint32_t *out);
    /* `expand` and `enter` start a sequence that `next` gives, as a stream would. `records`
     * outlives the function; `indexed` gives it the partition too. */
    bool (*expand)(vk_task *task, vk_function *function, const vk_record *record);
    bool (*enter)(vk_task *task, vk_function *function, vk_stream *records, bool indexed);
    int (*next)(vk_task *task, vk_function *function, vk_record *out);

    /* Totals. A live one belongs to the caller, who releases it; an encoded one lives in `arena`.
     * `seed` may be given no function. A failed `fold` leaves a total that can be released. */
    bool (*seed)(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
                 vk_value *total);
    bool (*fold)(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
                 vk_value *total);

    /* Live values. */
    void (*retain)(vk_value live);
    void (*release)(vk_value live);
    /* Tries to give it a form that needs no retaining, and that nothing can change. It may take up
     * to `size` bytes for that at `*room`, which it then moves on. */
    bool (*detach)(vk_value *live, uint8_t **room, size_t size);
    void (*clear)(vk_slot *slot); /* Lets go of its objects. */
    bool (*encode)(vk_task *task, vk_value live, vk_buf *out);
    /* Optional, both or neither. `revive` decodes a value that is to be used many times. A slight
     * one is quick to decode and cannot be changed, so nobody can tell whether it is shared. */
    bool (*revive)(vk_task *task, vk_value value, vk_value *owned);
    bool (*is_slight)(vk_bytes encoded);

    /* Optional, all or none. From a begin to its end, which nest, the language may remember large
     * values that several records hold, so as to encode and decode each only once. */
    void (*begin_sharing)(const vk_task *task);
    void (*end_sharing)(void);
    vk_part_finder *find_parts;

    /* Shapes. `split` is given only unpaired records; `whole` makes a record one value. */
    vk_value nothing;
    bool (*split)(vk_task *task, vk_record *record, vk_need need, vk_slot *slot);
    bool (*whole)(vk_task *task, vk_record *record, vk_slot *slot);
    bool (*tuple)(vk_task *task, const vk_value *items, size_t count, vk_slot *slot, vk_value *out);
    /* `values` is a pile of values. One that has a spool is too large to bring into memory. */
    bool (*group)(vk_task *task, const vk_pile *values, vk_slot *slot, vk_value *out);

    /* Keys. `keyed` makes a record exactly a pair, and hashes it. It leaves the key encoded only
     * if equal bytes mean equal keys and the hash is the same in every process. */
    bool (*keyed)(vk_task *task, vk_record *record, vk_slot *slot);
    /* Optional. The same for a key that has only one spelling, such as text, but with a quicker
     * hash that is good only among such keys, so the record does not count as hashed. Returns 0
     * for any other key. */
    int (*keyed_quickly)(vk_task *task, vk_record *record, vk_slot *slot);
    /* Asked only about keys with equal hashes that are not the same bytes. */
    int (*equal)(vk_task *task, vk_value a, vk_value b);
    /* Gives bytes whose memcmp order is the key's among keys of one `kind`; 0 if it has none. */
    int (*normalise)(vk_task *task, vk_value key, vk_slot *slot, vk_bytes *out, uint64_t *kind);
    /* Optional if every key normalises to one kind; it needs `revive`. */
    int (*less)(vk_task *task, vk_value a, vk_value b);

    /* The outside world. A value may borrow the bytes that it is made from. */
    vk_value (*from_integer)(int64_t number, vk_slot *slot);
    bool (*from_bytes)(vk_task *task, vk_bytes bytes, vk_content content, vk_slot *slot,
                       vk_value *out);
    bool (*from_writable)(vk_task *task, const vk_writable *writable, vk_slot *slot, vk_value *out);
    bool (*to_line)(vk_task *task, const vk_record *record, vk_slot *slot, vk_bytes *out);
    bool (*to_writable)(vk_task *task, vk_value value, vk_arena *arena, vk_writable *out);
};

/* An error of ours that the user's code swallowed still spoils whatever came after it. */
static inline bool vk_is_sound(const vk_task *task)
{
    return task->err.code == VK_OK || task->err.code == VK_USER;
}

/* Sources ask this for each record. */
static inline bool vk_is_cancelled(vk_task *task)
{
    if (VK_LIKELY(!atomic_load_explicit(task->cancelled, memory_order_relaxed))) return false;
    return !vk_fail(&task->err, VK_CANCELLED, "the task was cancelled");
}

void vk_unload(const vk_task *task, vk_function **functions, size_t count);
void vk_slot_free(const vk_task *task, vk_slot *slot);
