/* Tuples, lists and ranges, the host's too, and iteration over anything. */
#pragma once

#include "eval/vm.h"

typedef struct vk_range {
    int64_t start, step, count;
} vk_range;

/* VK_KIND_TUPLE or VK_KIND_LIST if it is one, wherever it lives; otherwise 0. */
static inline vk_kind vk_sequence_kind(vk_datum value)
{
    if (value.kind == VK_KIND_TUPLE || vk_is_object(value, VK_OBJECT_TUPLE)) return VK_KIND_TUPLE;
    if (value.kind == VK_KIND_LIST || vk_is_object(value, VK_OBJECT_LIST)) return VK_KIND_LIST;
    return VK_DOUBT;
}

vk_datum vk_new_list(vk_vm *vm, vk_datum items); /* From a tuple, or a doubt. */
vk_datum vk_length(vk_vm *vm, vk_datum value);
vk_datum vk_item(vk_vm *vm, vk_datum container, vk_datum index);
vk_datum vk_slice(vk_vm *vm, vk_datum sequence, vk_datum start, vk_datum stop, vk_datum step);
vk_datum vk_field(vk_datum named_tuple, vk_datum name);
vk_datum vk_join_two(vk_vm *vm, vk_datum a, vk_datum b);
vk_datum vk_repeat(vk_vm *vm, vk_datum sequence, int64_t times);
vk_datum vk_gather_middle(vk_vm *vm, vk_datum iterable, size_t before, size_t after);
bool vk_set_item(vk_vm *vm, vk_datum container, vk_datum index, vk_datum value);
bool vk_extend(vk_vm *vm, vk_datum list, vk_datum iterable);
int vk_range_contains(const vk_range *range, vk_datum item);

/* iterators.c */
vk_datum vk_iterate(vk_vm *vm, vk_datum iterable);
vk_datum vk_next(vk_vm *vm, vk_datum iterator); /* VK_ABSENT at the end. */
vk_datum vk_new_generator(vk_vm *vm, const vk_routine *routine, vk_datum *registers);
vk_datum vk_drain(vk_vm *vm, vk_datum iterable);

/* All that iterating would give, as a tuple. It may borrow a list's items: copy it to keep it. */
static inline vk_datum vk_items_of(vk_vm *vm, vk_datum iterable)
{
    bool is_at_hand = iterable.kind >= VK_KIND_TUPLE && iterable.kind <= VK_KIND_GROUP;
    return is_at_hand ? vk_contents(iterable) : vk_drain(vm, iterable);
}
