/* The builtins and methods of builtins.def, and what their definitions share. */
#pragma once

#include "eval/vm.h"

typedef enum vk_builtin {
    VK_BUILTIN_OF_HOST, /* The machine has no code for it. */
#define VK_BUILTIN(name, ...) VK_BUILTIN_##name,
#include "eval/builtins.def"
#undef VK_BUILTIN
    VK_BUILTIN_COUNT
} vk_builtin;

/* The number of arguments has been checked. */
#define VK_DEFINE_BUILTIN(name) \
    vk_datum vk_builtin_##name(__attribute__((unused)) vk_vm *vm, const vk_arguments *call)

#define VK_BUILTIN(name, ...) VK_DEFINE_BUILTIN(name);
#include "eval/builtins.def"
#undef VK_BUILTIN

static inline vk_datum vk_argument(const vk_arguments *call, size_t index, vk_datum otherwise)
{
    return index < call->count ? call->items[index] : otherwise;
}

/* Where `name` is in a tuple, or the tuple's size. */
size_t vk_position_of_name(vk_datum names, vk_datum name);
/* Puts each named argument where its name is in `known`, which ends in NULL. False for another. */
bool vk_take_named(const vk_arguments *call, const char *const *known, vk_datum *values);
/* `object.name(*argument)`, or with no argument if that is NULL. */
vk_datum vk_call_host_method(vk_vm *vm, const char *name, vk_datum object,
                             const vk_datum *argument);
