/* Truth, equality, order and membership. Those that return an int give 1, 0, or -1 for a doubt. */
#pragma once

#include "eval/vm.h"

int vk_truth(vk_vm *vm, vk_datum value);
int vk_equal(vk_vm *vm, vk_datum a, vk_datum b);
int vk_identical(vk_datum a, vk_datum b);
int vk_less(vk_vm *vm, vk_datum a, vk_datum b);
int vk_less_or_equal(vk_vm *vm, vk_datum a, vk_datum b);
int vk_contains(vk_vm *vm, vk_datum container, vk_datum item);

/* A stable sort of `items` by `keys`, which may be the same array and otherwise stays as it is. */
bool vk_sort_datums(vk_vm *vm, vk_datum *items, const vk_datum *keys, size_t count, bool reverse);
