#include "eval/datum.h"

#include "data/record.h"

bool vk_is_record(vk_datum value, int64_t *bytes, int depth)
{
    if (value.kind < VK_KIND_TUPLE) return value.kind != VK_DOUBT;
    if (value.kind > VK_KIND_DICT || depth == VK_NESTING_LIMIT) return false;
    vk_datum all = vk_contents(value);
    int64_t own = (int64_t)sizeof all * (all.size + 1);
    bool is_flat = value.kind == VK_KIND_LIST && value.box->is_flat;
    for (uint32_t i = 0; !is_flat && i < all.size; i++) {
        if (vk_is_scalar(all.items[i]))
            own += all.items[i].size;
        else if (!vk_is_record(all.items[i], bytes, depth + 1))
            return false;
    }
    return (*bytes -= own) >= 0;
}

bool vk_has_escaped(vk_datum value)
{
    if (vk_has_box(value) && value.box->twin) return true;
    vk_datum all = vk_contents(value);
    for (uint32_t i = 0; i < all.size; i++)
        if (vk_has_escaped(all.items[i])) return true;
    return false;
}

void vk_fix_boxes(vk_datum value)
{
    if (vk_has_box(value)) value.box->is_fixed = true;
    vk_datum all = vk_contents(value);
    for (uint32_t i = 0; i < all.size; i++)
        if (!vk_is_scalar(all.items[i])) vk_fix_boxes(all.items[i]);
}

static inline size_t aligned(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

size_t vk_copy_size(vk_datum value)
{
    if (vk_is_scalar(value)) return aligned(value.size);
    if (value.kind != VK_KIND_TUPLE) return SIZE_MAX;
    size_t size = sizeof value * (value.size + !!(value.flags & VK_NAMED));
    for (uint32_t i = 0; i < value.size; i++) {
        vk_datum item = value.items[i];
        size_t more = vk_is_scalar(item) ? aligned(item.size) : vk_copy_size(item);
        if (more == SIZE_MAX) return more;
        size += more;
    }
    return size;
}

vk_datum vk_copy_datum(vk_datum value, uint8_t **room)
{
    if (vk_is_text(value)) {
        vk_copy(*room, value.data, value.size);
        value.data = *room;
        value.flags &= VK_ASCII;
        *room += aligned(value.size);
    } else if (value.kind == VK_KIND_TUPLE) {
        vk_datum *items = (vk_datum *)(void *)*room;
        if (value.flags & VK_NAMED) *items++ = value.items[-1];
        *room = (uint8_t *)(items + value.size);
        for (uint32_t i = 0; i < value.size; i++) {
            if (value.items[i].kind < VK_KIND_STR)
                vk_move(&items[i], &value.items[i]);
            else
                items[i] = vk_copy_datum(value.items[i], room);
        }
        value.items = items;
    }
    return value;
}
