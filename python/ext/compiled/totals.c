/* Totals that are datums. Each has room in its operator's arena, and is rewritten there. */
#include "compiled.h"

/* A total that keeps growing is better off as an object, whose old copies are freed. */
enum { LARGEST_TOTAL = 1024 };

typedef struct stored_total {
    vk_datum value; /* First: the total points here. */
    size_t capacity;
    uint8_t room[];
} stored_total;

/* The usual change: one tuple of numbers for another. */
static inline bool overwrite_numbers(const stored_total *stored, vk_datum value)
{
    if (value.kind != VK_KIND_TUPLE || stored->value.kind != VK_KIND_TUPLE ||
        value.size != stored->value.size || value.flags || stored->value.flags)
        return false;
    for (uint32_t i = 0; i < value.size; i++)
        if (value.items[i].kind > VK_KIND_FLOAT) return false;
    for (uint32_t i = 0; i < value.size; i++)
        vk_move((vk_datum *)stored->value.object + i, &value.items[i]);
    return true;
}

bool py_store_total(vk_value *total, vk_datum value, vk_arena *arena)
{
    stored_total *stored = total->size == LIVE_DATUM ? total->object : NULL;
    if (stored && overwrite_numbers(stored, value)) return true;
    size_t size = vk_copy_size(value);
    if (size > LARGEST_TOTAL) return false;

    _Alignas(vk_datum) uint8_t aside[LARGEST_TOTAL];
    uint8_t *room = aside;
    vk_value previous = *total;
    if (value.kind == VK_KIND_INT || value.kind == VK_KIND_FLOAT) {
        *total = py_value_of(&value);
    } else {
        if (stored && size <= stored->capacity) {
            value =
                vk_copy_datum(value, &room); /* It may borrow from the room that it is to take. */
        } else {
            size_t capacity = stored ? 2 * size : size;
            stored = vk_arena_alloc(arena, sizeof *stored + capacity);
            stored->capacity = capacity;
        }
        room = stored->room;
        stored->value = vk_copy_datum(value, &room);
        *total = py_value_of(&stored->value);
    }
    if (previous.size == LIVE_OBJECT) Py_DECREF((PyObject *)previous.object);
    return true;
}

/* Whether each list and dict in it is short, and was made by this run. */
static bool is_short_and_new(const vk_vm *vm, vk_datum value)
{
    vk_datum all = vk_contents(value);
    if (vk_has_box(value) && (value.box->home != vm || all.size > PY_LONGEST_TOTAL)) return false;
    for (uint32_t i = 0; i < all.size; i++)
        if (!is_short_and_new(vm, all.items[i])) return false;
    return true;
}

/* For an encoding. A total that shrinks keeps its room, since it may well grow again. */
static size_t room_of(vk_value total)
{
    if (vk_value_is_live(total) || !total.size) return 0;
    return VK_MAX(total.size, (size_t)((const uint16_t *)total.object)[-1]);
}

/* It is kept encoded, so that whoever reads it next gets one of their own to change. */
bool py_store_changeable_total(vk_vm *vm, vk_value *total, vk_datum value, vk_arena *arena)
{
    vk_buf *encoded = &vm->text;
    encoded->size = 0;
    if (!is_short_and_new(vm, value) || !py_encode_datum(value, PY_ANY, encoded) ||
        encoded->size > LARGEST_TOTAL)
        return false;
    vk_value previous = *total;
    if (encoded->size <= room_of(previous)) {
        memcpy(total->object, encoded->data, encoded->size);
        total->size = encoded->size;
    } else {
        size_t capacity = previous.size ? 2 * encoded->size : encoded->size;
        *total = py_new_encoded_total(vk_buf_bytes(encoded), (uint16_t)capacity, arena);
    }
    if (previous.size == LIVE_OBJECT) Py_DECREF((PyObject *)previous.object);
    return true;
}
