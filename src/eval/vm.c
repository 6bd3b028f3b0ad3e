#include "eval/vm.h"

enum { STEPS_PER_POLL = 1 << 14 };

static void release_pins(vk_vm *vm)
{
    while (vm->pins.count) vm->host->release(VK_POP(&vm->pins));
    vm->pinned_bytes = 0;
}

void vk_vm_reset_slowly(vk_vm *vm)
{
    release_pins(vm);
    if (vm->arena.held == vm->emptied.held) return;
    /* What one large record needed must not count against the next ones. */
    if (vm->arena.held > VK_RUN_MEMORY_LIMIT / 8) vk_arena_free(&vm->arena);
    vk_arena_reset(&vm->arena);
    vm->emptied = vm->arena;
}

void vk_vm_free(vk_vm *vm)
{
    release_pins(vm);
    VK_VEC_FREE(&vm->pins);
    vk_arena_free(&vm->arena);
    vk_buf_free(&vm->text);
    free(vm->stack);
}

bool vk_poll(vk_vm *vm)
{
    vm->polls++;
    bool go_on = vk_has_room(vm, vm->pins.count * sizeof(vk_box)) && vm->host->poll(vm);
    vm->fuel = go_on ? STEPS_PER_POLL : 0;
    return go_on;
}

bool vk_box_grow(vk_box *box)
{
    size_t capacity = 2 * (size_t)box->capacity + 8;
    if (!vk_has_room(box->home, capacity * sizeof *box->items)) return false;
    box->items =
        memcpy(vk_new_items(box->home, capacity), box->items, box->count * sizeof *box->items);
    box->capacity = (uint32_t)capacity;
    return true;
}
