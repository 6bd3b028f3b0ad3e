/* One of the user's functions, compiled: its machine, its constants, and what keeps it right.
 * vonk._compiler makes the code. Everything needs the GIL. */
#pragma once

#include "eval/arithmetic.h"
#include "lang/internal.h"

typedef struct py_guard {
    PyObject *owner, *name, *value; /* Borrowed from the program. */
} py_guard;

typedef struct py_pattern {
    PyObject *object; /* The function's constants hold it. */
    vk_regex *regex;  /* NULL if Python has to run it. */
} py_pattern;

typedef struct py_compiled py_compiled;
struct py_compiled {
    vk_vm vm; /* First, so that the host's functions can find the rest. */
    vk_datum function;
    /* If the function takes just the arguments that it is given: its code, and its registers. */
    const vk_routine *routine;
    vk_datum *registers;
    bool only_adds, may_change_things;
    uint64_t step; /* Tells it from other functions; the next step of its chain has the next. */
    vk_datum result;
    uint64_t checked_at; /* The py_epoch at which the guards last held. */
    int credit;          /* Records that run compiled earn it, and doubts spend it. */
    uint64_t runs, doubts;

    vk_task *task;
    PyObject *program; /* A vonk._compiler.Program. */
    const char *stopped_by;
    int may_run_ahead, may_give_objects; /* Each is -1 until the program has been asked. */
    bool is_ahead;   /* Its generator has given an item that the later steps have yet to see. */
    vk_vm constants; /* Only its memory is used. */
    vk_routine *routines;
    size_t routine_count;
    VK_VEC(py_guard) guards;
    VK_VEC(struct py_index *) indexes;
    VK_VEC(py_pattern) patterns;
    const vk_routine *doubted_in; /* The latest doubt. */
    size_t doubted_at;
};

#define PY_DOUBTS_OFTEN "its values need the interpreter"

/* load.c. Gives NULL, with no exception set, if `functions[index]` is to be interpreted. */
py_compiled *py_compile(vk_task *task, PyObject *functions, size_t index, size_t arity);
void py_compiled_free(py_compiled *self); /* Reports how it fared. */
bool py_add_compiler(PyObject *module);

/* run.c. These return 1, 0 if the interpreter is to do it, or -1 if the task has failed.
 * What they give is borrowed from the function until its next call. */
int py_compiled_map(py_compiled *self, vk_record *record);
int py_compiled_test(py_compiled *self, const vk_record *record, bool *verdict);
/* The items are a tuple, a box, or an object that Python is to iterate. */
int py_compiled_expand(py_compiled *self, const vk_record *record, vk_datum *items);
/* Without `has_total`, this is the function that makes a first total of `value`. */
int py_compiled_fold(py_compiled *self, vk_value *total, bool has_total, vk_value value,
                     vk_arena *arena);

/* The commonest fold of all needs no machine. False if it is another, or the values are. */
static inline bool py_compiled_add(py_compiled *self, vk_value *total, vk_value value)
{
    if (!self->only_adds || (value = py_as_number(value)).size != total->size) return false;
    vk_value sum = value;
    bool added = value.size == LIVE_INT
                     ? vk_operate_on_ints(VK_DO_ADD, total->integer, value.integer, &sum.integer)
                     : value.size == LIVE_FLOAT &&
                           vk_operate_on_floats(VK_DO_ADD, total->real, value.real, &sum.real);
    if (added) total->integer = sum.integer;
    self->runs += added;
    return added;
}

/* Whether the names that it was linked with still have their values. If not, it stops for good. */
bool py_check_guards(py_compiled *self);

/* totals.c. Makes a copy of `value` the total, in `arena`; false if it has to be an object. */
bool py_store_total(vk_value *total, vk_datum value, vk_arena *arena);
/* The same for a value with short lists or dicts, which nothing else may refer to. */
enum { PY_LONGEST_TOTAL = 16 };
bool py_store_changeable_total(vk_vm *vm, vk_value *total, vk_datum value, vk_arena *arena);

/* A copy to serve as a total. The `capacity` for later ones, or 0 if only it fits, lies before it.
 */
static inline vk_value py_new_encoded_total(vk_bytes encoded, uint16_t capacity, vk_arena *arena)
{
    uint16_t *room = vk_arena_alloc(arena, sizeof *room + VK_MAX(encoded.size, (size_t)capacity));
    *room++ = capacity;
    vk_copy((uint8_t *)room, encoded.data, encoded.size);
    return (vk_value){.object = room, .size = encoded.size};
}

/* host.c */
const vk_host *py_host(void);
vk_summation py_summation(void);

/* lookups.c. 1 if a captured container has the key, with a borrowed `*value` for a dict; 0 if it
 * does not; -1 if only the container can say. */
int py_look_up(py_compiled *self, vk_datum container, vk_datum key, PyObject **value);
void py_free_indexes(py_compiled *self);

/* patterns.c */
vk_regex *py_regex_of(vk_vm *vm, vk_datum pattern);
void py_free_patterns(py_compiled *self);
