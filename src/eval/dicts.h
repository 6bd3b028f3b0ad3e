/* Small dicts, such as the fields of a record, and lookups in the host's dicts of any size. */
#pragma once

#include "eval/vm.h"

/* The key's value, or VK_ABSENT. */
vk_datum vk_lookup(vk_vm *vm, vk_datum dict, vk_datum key);
bool vk_dict_put(vk_vm *vm, vk_datum dict, vk_datum key, vk_datum value);
