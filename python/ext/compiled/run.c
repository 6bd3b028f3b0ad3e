/* Running a compiled function on a record, and giving up on one that keeps doubting. */
#include "compiled.h"

#include "eval/compare.h"
#include "eval/sequences.h"

/* So a function stops once more than a quarter of its records are redone, or a few long ones. */
enum { DOUBT_COST = 3, LONG_RUN_COST = 256, MOST_CREDIT = 1024 };
/* A result may unfold to this, or to a few times what it was made from. A larger one repeats its
 * parts, which the interpreter shares and a datum would copy. */
enum { SMALL_RESULT = 16 << 10, MOST_UNFOLDING = 4 };

/* The same object, or a method that is bound anew at each look. */
static bool still_holds(const py_guard *guard)
{
    if (PyDict_CheckExact(guard->owner)) {
        PyObject *found = PyDict_GetItemWithError(guard->owner, guard->name);
        return (found ? found : Py_NotImplemented) == guard->value;
    }
    PyObject *found = PyObject_GetAttr(guard->owner, guard->name);
    bool holds = found == guard->value;
    if (!holds && found && Py_TYPE(found) == Py_TYPE(guard->value) && PyCallable_Check(found))
        holds = PyObject_RichCompareBool(found, guard->value, Py_EQ) > 0;
    Py_XDECREF(found);
    return holds;
}

bool py_check_guards(py_compiled *self)
{
    VK_EACH (guard, &self->guards) {
        if (still_holds(guard)) continue;
        PyErr_Clear();
        self->stopped_by = "a variable that it reads changes while the task runs";
        self->doubted_in = NULL;
        return false;
    }
    self->checked_at = py_epoch;
    return true;
}

static __attribute__((noinline)) int give_back(py_compiled *self)
{
    if (PyErr_Occurred()) return py_fail(self->task) - 1;
    if (vk_is_cancelled(self->task)) return -1;
    if (self->stopped_by) return 0;
    self->doubts++;
    self->doubted_in = self->vm.doubt.routine;
    self->doubted_at = self->vm.doubt.at;
    self->credit -= self->vm.polls > 1 ? LONG_RUN_COST : DOUBT_COST;
    if (self->credit < 0) self->stopped_by = PY_DOUBTS_OFTEN;
    return 0;
}

static inline int succeed(py_compiled *self)
{
    self->credit += self->credit < MOST_CREDIT;
    return 1;
}

VK_HOT_INLINE vk_datum import_value(vk_vm *vm, vk_value value)
{
    if (value.size == LIVE_DATUM) {
        vk_datum datum = py_datum(value);
        return VK_UNLIKELY(py_twin_count) && vk_has_escaped(datum) ? vk_doubt() : datum;
    }
    if (value.size == LIVE_INT) return vk_int(value.integer);
    if (value.size == LIVE_FLOAT) return vk_float(value.real);
    if (value.size != LIVE_OBJECT) return py_decode_datum(vm, vk_value_bytes(value));
    py_epoch++; /* Whatever made it may have run Python code. */
    return py_import(vm, value.object, false);
}

VK_HOT_INLINE vk_datum import_record(vk_vm *vm, const vk_record *record)
{
    if (!record->paired) return import_value(vm, record->value);
    vk_datum *pair = vk_new_items(vm, 2);
    vk_datum key = import_value(vm, record->key), value = import_value(vm, record->value);
    vk_move(&pair[0], &key);
    vk_move(&pair[1], &value);
    return key.kind && value.kind ? vk_tuple(pair, 2) : vk_doubt();
}

VK_HOT_INLINE vk_vm *begin(py_compiled *self)
{
    self->runs++;
    vk_vm_reset(&self->vm);
    return &self->vm;
}

VK_HOT_INLINE vk_datum call(py_compiled *self, vk_datum first, vk_datum second, size_t count)
{
    if (first.kind == VK_DOUBT || second.kind == VK_DOUBT || !vk_may_go_on(&self->vm) ||
        (VK_UNLIKELY(self->checked_at != py_epoch) && !py_check_guards(self)))
        return vk_doubt();
    if (VK_UNLIKELY(!self->routine))
        return vk_call(&self->vm, self->function,
                       &(vk_arguments){(vk_datum[]){first, second}, count});
    size_t start = 0;
    vk_move(&self->registers[0], &first);
    if (count == 2) vk_move(&self->registers[1], &second);
    return vk_run(&self->vm, self->routine, self->registers, &start);
}

static __attribute__((noinline)) bool is_large_record(vk_vm *vm, vk_datum result, vk_datum input)
{
    int64_t room = VK_RUN_MEMORY_LIMIT;
    if (!vk_is_record(input, &room, 0)) return false;
    size_t source = VK_RUN_MEMORY_LIMIT - (size_t)room + vm->arena.held - vm->arena.left;
    room = SMALL_RESULT + MOST_UNFOLDING * (int64_t)source;
    return vk_is_record(result, &room, 0);
}

/* The usual result: a short tuple of scalars. */
VK_HOT_INLINE bool is_small_and_flat(vk_datum value)
{
    if (value.kind != VK_KIND_TUPLE || value.size > MOST_UNFOLDING) return false;
    bool flat = true;
    for (uint32_t i = 0; i < value.size; i++) flat &= vk_is_scalar(value.items[i]);
    return flat;
}

VK_HOT_INLINE bool is_record(vk_vm *vm, vk_datum result, vk_datum input)
{
    if (result.kind < VK_KIND_TUPLE) return result.kind != VK_DOUBT;
    if (is_small_and_flat(result) || (result.kind == VK_KIND_LIST && result.box->is_flat))
        return true;
    int64_t room = SMALL_RESULT;
    return VK_LIKELY(vk_is_record(result, &room, 0)) || is_large_record(vm, result, input);
}

/* A list or a dict that a map has made belongs to the step after it, since nothing else can see it.
 * A filter hands that right on. */
static inline bool inherits(const py_compiled *self, vk_datum input)
{
    return vk_has_box(input) && input.box->heir == self->step;
}

/* The run may change the box, and `*original` stays as it was for the interpreter. */
static __attribute__((noinline)) void take_over(vk_vm *vm, vk_box *box, vk_box *original)
{
    *original = *box;
    box->items = vk_new_copy(vm, box->items, box->count * sizeof *box->items);
    box->capacity = box->count;
    box->home = vm;
}

int py_compiled_map(py_compiled *self, vk_record *record)
{
    vk_vm *vm = begin(self);
    vk_datum input = import_record(vm, record);
    vk_box original;
    bool takes_over = VK_UNLIKELY(self->may_change_things) && inherits(self, input);
    if (takes_over) take_over(vm, input.box, &original);
    vk_datum result = call(self, input, vk_none(), 1);
    if (VK_UNLIKELY(!is_record(vm, result, input))) {
        if (takes_over) *input.box = original;
        return give_back(self);
    }
    if (vk_has_box(result) && result.box->home == vm) result.box->heir = self->step + 1;
    vk_move(&self->result, &result);
    record->value = py_value_of(&self->result);
    record->paired = record->hashed = false;
    return succeed(self);
}

int py_compiled_test(py_compiled *self, const vk_record *record, bool *verdict)
{
    vk_vm *vm = begin(self);
    vm->fixes_input = true;
    vk_datum input = import_record(vm, record), result = call(self, input, vk_none(), 1);
    int truth = result.kind == VK_KIND_BOOL ? (int)result.integer : vk_truth(vm, result);
    if (inherits(self, input)) input.box->heir++;
    *verdict = truth > 0;
    return VK_UNLIKELY(truth < 0) ? give_back(self) : succeed(self);
}

/* Takes the program's `verdict` on a generator. A refusal stops the function. */
static bool heed(py_compiled *self, PyObject *verdict)
{
    bool allows = verdict == Py_True;
    py_import_result(&self->vm, verdict);
    if (!allows) self->stopped_by = "a later step could change what its generator reads";
    return allows;
}

static bool may_run_ahead(py_compiled *self)
{
    if (self->may_run_ahead < 0)
        self->may_run_ahead = heed(self, PyObject_CallMethod(self->program, "may_run_ahead", NULL));
    return self->may_run_ahead;
}

/* An item that can be changed is also in reach of the task's other operators. */
static bool may_give(py_compiled *self, vk_datum item)
{
    if (self->may_give_objects < 0 && vk_copy_size(item) == SIZE_MAX)
        self->may_give_objects = heed(self, PyObject_CallMethod(self->program, "may_give_objects",
                                                                "N", py_loaded_functions()));
    return self->may_give_objects;
}

/* Python cannot take over in the middle of a generator, so one is run to its end at once. The later
 * steps are to see each item as it was given, so nothing in it may change afterwards. */
static vk_datum run_ahead(py_compiled *self, vk_datum iterator)
{
    vk_vm *vm = &self->vm;
    vk_datum all = vk_new_box(vm, VK_KIND_LIST, 8), item;
    int64_t room = VK_RUN_MEMORY_LIMIT;
    while ((item = vk_next(vm, iterator)).kind != VK_ABSENT) {
        if (!vk_is_scalar(item) && !is_small_and_flat(item)) {
            if (!vk_is_record(item, &room, 0) || !may_give(self, item)) return vk_doubt();
            vk_fix_boxes(item);
        }
        if (!vk_box_push(all.box, item)) return vk_doubt();
        self->is_ahead = true;
    }
    return vk_contents(all);
}

int py_compiled_expand(py_compiled *self, const vk_record *record, vk_datum *items)
{
    vk_vm *vm = begin(self);
    vk_datum input = import_record(vm, record), result = call(self, input, vk_none(), 1);
    if (result.kind == VK_KIND_ITERATOR)
        result = may_run_ahead(self) ? run_ahead(self, result) : vk_doubt();
    else if (result.kind < VK_KIND_OBJECT || result.kind > VK_KIND_GROUP)
        result = vk_drain(vm, result);
    self->is_ahead = false;
    *items = result;
    return is_record(vm, result, input) ? succeed(self) : give_back(self);
}

static inline bool is_same_datum(vk_datum a, vk_datum b)
{
    return a.kind == b.kind && a.flags == b.flags && a.size == b.size && a.object == b.object;
}

int py_compiled_fold(py_compiled *self, vk_value *total, bool has_total, vk_value value,
                     vk_arena *arena)
{
    vk_vm *vm = begin(self);
    vk_datum item = import_value(vm, value), so_far = has_total ? import_value(vm, *total) : item;
    /* A long total has to stay an object, so the machine could only copy it. */
    if (VK_UNLIKELY(so_far.kind == VK_KIND_OBJECT) && has_total &&
        vk_length(vm, so_far).integer > PY_LONGEST_TOTAL)
        return give_back(self);
    vk_datum result = has_total ? call(self, so_far, item, 2) : call(self, item, vk_none(), 1);
    if (VK_LIKELY(result.kind == VK_KIND_INT || result.kind == VK_KIND_FLOAT) &&
        total->size != LIVE_OBJECT) {
        *total = py_value_of(&result);
        return succeed(self);
    }
    /* An encoded total was read into a copy, whose lists the function may have changed. */
    bool is_as_it_was = has_total && vk_value_is_live(*total) && is_same_datum(result, so_far);
    bool stored = is_record(vm, result, item);
    if (stored && (vk_has_box(result) || !is_as_it_was))
        stored = py_store_total(total, result, arena) ||
                 py_store_changeable_total(vm, total, result, arena);
    return stored ? succeed(self) : give_back(self);
}
