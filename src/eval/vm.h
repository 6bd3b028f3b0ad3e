/* The machine that runs compiled functions, and the memory of one run.
 *
 * A run changes nothing that existed before it. So it can stop at any doubt, and the language's
 * own interpreter can then redo the record: answers and errors are always the interpreter's.
 * The machine knows nothing of that interpreter but its host table. One thread at a time. */
#pragma once

#include "base/memory/vec.h"
#include "eval/routine.h"

typedef struct vk_vm vk_vm;
typedef struct vk_regex vk_regex;

/* How the host's sum() treats the rounding errors of floats. */
typedef enum vk_summation {
    VK_SUM_PLAINLY,
    VK_SUM_COMPENSATING_FLOATS,
    VK_SUM_COMPENSATING_ALL, /* The ints among them too. */
} vk_summation;

/* What the machine asks about the host's objects. No call may have an effect. Any may give a
 * doubt, and the host pins the objects that it gives. */
typedef struct vk_host {
    size_t (*length)(vk_datum container);
    vk_datum (*item)(vk_vm *vm, vk_datum sequence, size_t index);
    vk_datum (*list)(vk_vm *vm, vk_datum dict_or_set, vk_view part); /* A sequence. */
    vk_datum (*lookup)(vk_vm *vm, vk_datum dict, vk_datum key);      /* Or VK_ABSENT. */
    int (*contains)(vk_vm *vm, vk_datum container, vk_datum key);    /* 1, 0 or -1. */
    /* The first index of `key` that is at least `from`, or VK_ABSENT. */
    vk_datum (*search)(vk_vm *vm, vk_datum sequence, vk_datum key, size_t from);
    /* A builtin or a method, for the cases that the machine leaves to the host's own. It refuses
     * the iterators and functions that an attempt may have used up or run already. */
    vk_datum (*call)(vk_vm *vm, vk_datum function, const vk_arguments *arguments);
    /* Writes one character in the other case, if that is as many bytes in every context. */
    bool (*change_case)(vk_bytes character, bool upper, uint8_t *out);
    /* A pattern as the machine can run it, for as long as the machine lives; or NULL. */
    vk_regex *(*regex)(vk_vm *vm, vk_datum pattern);
    /* Called now and then in a long run, which stops unless it returns true. */
    bool (*poll)(vk_vm *vm);
    void (*release)(void *object);
    vk_summation summation;
} vk_host;

/* Set `host`; the rest starts zeroed. */
struct vk_vm {
    const vk_host *host;
    bool fixes_input; /* The record goes on as it came, so a change to it would be lost. */
    vk_arena arena;
    vk_arena emptied;    /* The arena, as a run finds it. */
    VK_VEC(void *) pins; /* References to host objects, which end with the run's memory. */
    size_t pinned_bytes; /* Roughly, of those that the host made for this run. */
    vk_buf text;         /* Where a str is put together. */
    /* The latest code point that this run looked for in a str that is not ASCII. A loop over its
     * positions goes on from there. */
    struct {
        vk_bytes text;
        size_t length, index, at;
    } bookmark;
    vk_datum *stack;
    size_t stack_used;
    int depth;
    int fuel;       /* Steps until the next poll. */
    unsigned polls; /* In this run. */
    struct {
        const vk_routine *routine;
        size_t at;
    } doubt; /* The instruction that first doubted. */
};

enum { VK_CALL_DEPTH_LIMIT = 64 };

/* Nothing is freed during a run, so one that needs more than this is left to the interpreter. */
#define VK_RUN_MEMORY_LIMIT ((size_t)64 << 20)

/* Ends the life of all that the last run made, and readies the machine for the next. */
void vk_vm_reset_slowly(vk_vm *vm);
void vk_vm_free(vk_vm *vm);

static inline void vk_vm_reset(vk_vm *vm)
{
    if (VK_UNLIKELY(vm->pins.count || vm->arena.held != vm->emptied.held)) vk_vm_reset_slowly(vm);
    vm->arena.next = vm->emptied.next;
    vm->arena.left = vm->emptied.left;
    vm->polls = 0;
    vm->bookmark.text.data = NULL;
    vm->doubt.routine = NULL;
}

/* Runs a routine in registers that already hold its arguments and constants. */
vk_datum vk_run(vk_vm *vm, const vk_routine *routine, vk_datum *registers, size_t *resume_at);
vk_datum vk_call(vk_vm *vm, vk_datum function, const vk_arguments *arguments);

static inline vk_datum vk_call_with(vk_vm *vm, vk_datum function, vk_datum argument)
{
    return vk_call(vm, function, &(vk_arguments){&argument, 1});
}

bool vk_poll(vk_vm *vm);

/* Whatever may go on without end asks this at each turn, and doubts unless it is true. */
static inline bool vk_may_go_on(vk_vm *vm)
{
    return VK_LIKELY(--vm->fuel > 0) || vk_poll(vm);
}

/* Ask before making anything whose size a function chooses. */
static inline bool vk_has_room(const vk_vm *vm, size_t bytes)
{
    return bytes <= VK_RUN_MEMORY_LIMIT && vm->arena.held + bytes <= VK_RUN_MEMORY_LIMIT;
}

static inline vk_datum *vk_new_items(vk_vm *vm, size_t count)
{
    return vk_arena_alloc(&vm->arena, count * sizeof(vk_datum));
}

static inline void *vk_new_copy(vk_vm *vm, const void *original, size_t size)
{
    return memcpy(vk_arena_alloc(&vm->arena, size), original, size);
}

static inline vk_datum vk_new_box(vk_vm *vm, vk_kind kind, size_t capacity)
{
    vk_box *box = vk_arena_alloc(&vm->arena, sizeof *box + capacity * sizeof(vk_datum));
    *box = (vk_box){(vk_datum *)(box + 1), 0, (uint32_t)capacity, vm};
    return (vk_datum){kind, .box = box};
}

bool vk_box_grow(vk_box *box);

static inline bool vk_box_push(vk_box *box, vk_datum item)
{
    if (VK_UNLIKELY(box->count == box->capacity) && !vk_box_grow(box)) return false;
    box->items[box->count++] = item;
    return true;
}

/* Ask before each change: only what this run made may change. */
static inline bool vk_may_change(const vk_vm *vm, vk_datum value, vk_kind kind)
{
    if (value.kind != kind || value.box->home != vm || value.box->is_fixed) return false;
    value.box->is_flat = false;
    return true;
}
