/* Calling a builtin or a method, which the instruction loop wants inline. */
#pragma once

#include "eval/builtins.h"

typedef struct vk_builtin_row {
    vk_datum (*run)(vk_vm *vm, const vk_arguments *call);
    uint8_t fewest, most;
    bool takes_named;
} vk_builtin_row;

extern const vk_builtin_row vk_builtin_rows[VK_BUILTIN_COUNT];

VK_HOT_INLINE vk_datum vk_call_builtin(vk_vm *vm, const vk_datum *function,
                                       const vk_arguments *call)
{
    if (function->kind == VK_KIND_METHOD) {
        /* A named tuple's field may hide a method, and `str.count` counts only in a str. */
        if (VK_UNLIKELY(!call->count)) return vk_doubt();
        const vk_datum *object = call->items;
        if (VK_UNLIKELY((object->kind == VK_KIND_TUPLE && object->flags & VK_NAMED) ||
                        (function->flags && function->flags != object->kind)))
            return vk_doubt();
    }
    const vk_builtin_row *row = &vk_builtin_rows[function->size];
    if (VK_LIKELY(call->count >= row->fewest && call->count <= row->most &&
                  (!call->names.size || row->takes_named))) {
        vk_datum result = row->run(vm, call);
        if (VK_LIKELY(result.kind != VK_DOUBT)) return result;
    }
    return vm->host->call(vm, *function, call);
}
