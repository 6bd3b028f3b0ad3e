#include "eval/sequences.h"

#include "eval/builtins.h"
#include "eval/compare.h"
#include "eval/dicts.h"
#include "eval/regex.h"
#include "eval/text.h"

/* A tuple or a list with room for `count` items, which the caller fills. */
static vk_datum new_sequence(vk_vm *vm, vk_kind kind, size_t count, vk_datum **items)
{
    if (count > UINT32_MAX || !vk_has_room(vm, count * sizeof **items)) return vk_doubt();
    if (kind == VK_KIND_TUPLE) return vk_tuple(*items = vk_new_items(vm, count), count);
    vk_datum list = vk_new_box(vm, kind, count);
    list.box->count = (uint32_t)count;
    *items = list.box->items;
    return list;
}

static vk_datum *put_items(vk_datum *at, vk_datum tuple)
{
    for (uint32_t i = 0; i < tuple.size; i++) *at++ = tuple.items[i];
    return at;
}

static vk_datum copy_as(vk_vm *vm, vk_kind kind, vk_datum tuple)
{
    vk_datum *items;
    vk_datum copy = tuple.kind ? new_sequence(vm, kind, tuple.size, &items) : tuple;
    if (copy.kind) put_items(items, tuple);
    return copy;
}

vk_datum vk_new_list(vk_vm *vm, vk_datum items)
{
    return copy_as(vm, VK_KIND_LIST, items);
}

vk_datum vk_length(vk_vm *vm, vk_datum value)
{
    switch (value.kind) {
    case VK_KIND_STR: return vk_text_length(vm, value);
    case VK_KIND_BYTES:
    case VK_KIND_TUPLE: return vk_int(value.size);
    case VK_KIND_LIST:
    case VK_KIND_GROUP: return vk_int(value.box->count);
    case VK_KIND_DICT:
    case VK_KIND_VIEW: return vk_int(value.box->count / 2);
    case VK_KIND_HOST_VIEW: return vk_length(vm, vk_viewed(value));
    case VK_KIND_RANGE: return vk_int(((const vk_range *)value.object)->count);
    case VK_KIND_OBJECT:
        if (value.flags == VK_OBJECT_OPAQUE || value.flags == VK_OBJECT_PATTERN) break;
        return vk_int((int64_t)vm->host->length(value));
    default: break;
    }
    return vk_doubt();
}

/* Negative indexes count from the end. SIZE_MAX if it is no index of such a sequence. */
static size_t position_in(int64_t length, vk_datum index)
{
    int64_t at = index.integer < 0 && vk_is_integer(index) ? index.integer + length : index.integer;
    return vk_is_integer(index) && at >= 0 && at < length ? (size_t)at : SIZE_MAX;
}

vk_datum vk_item(vk_vm *vm, vk_datum container, vk_datum index)
{
    if (container.kind == VK_KIND_DICT || vk_is_object(container, VK_OBJECT_DICT)) {
        vk_datum found = vk_lookup(vm, container, index);
        return found.kind == VK_ABSENT ? vk_doubt() : found;
    }
    if (container.kind == VK_KIND_MATCH) return vk_match_group(container.object, index);
    if (vk_is_object(container, VK_OBJECT_PATTERN))
        return vk_call_host_method(vm, "__getitem__", container, &index);
    if (!vk_is_text(container) && !vk_sequence_kind(container)) return vk_doubt();
    size_t at = position_in(vk_length(vm, container).integer, index);
    if (at == SIZE_MAX) return vk_doubt();
    switch (container.kind) {
    case VK_KIND_STR: return vk_characters(vm, container, at, at + 1);
    case VK_KIND_BYTES: return vk_int(container.data[at]);
    case VK_KIND_OBJECT: return vm->host->item(vm, container, at);
    default: return vk_contents(container).items[at];
    }
}

static bool clamp_bound(vk_datum bound, int64_t length, bool backwards, int64_t *out)
{
    if (!vk_is_integer(bound)) return bound.kind == VK_KIND_NONE;
    int64_t at = bound.integer < 0 ? bound.integer + length : bound.integer;
    *out = VK_MIN(VK_MAX(at, -(int64_t)backwards), length - backwards);
    return true;
}

/* Unsigned, because a step or the distance may not fit otherwise. */
static uint64_t count_steps(int64_t start, int64_t stop, int64_t step)
{
    if (step > 0 ? start >= stop : start <= stop) return 0;
    uint64_t distance =
        step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    return step == 1 ? distance
                     : (distance - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
}

static vk_datum slice_text(vk_vm *vm, vk_datum text, int64_t length, vk_range picks)
{
    size_t count = (size_t)picks.count;
    if (picks.step == 1)
        return vk_characters(vm, text, (size_t)picks.start, (size_t)picks.start + count);
    if (length != text.size || !vk_has_room(vm, count)) return vk_doubt();
    uint8_t *bytes = vk_arena_alloc(&vm->arena, count);
    for (int64_t i = 0; i < picks.count; i++) bytes[i] = text.data[picks.start + i * picks.step];
    return (vk_datum){text.kind, text.flags & VK_ASCII, (uint32_t)count, .data = bytes};
}

vk_datum vk_slice(vk_vm *vm, vk_datum sequence, vk_datum start, vk_datum stop, vk_datum step)
{
    if (step.kind == VK_KIND_NONE) step = vk_int(1);
    vk_kind kind = vk_sequence_kind(sequence);
    vk_datum length = kind || vk_is_text(sequence) ? vk_length(vm, sequence) : vk_doubt();
    if (!length.kind || !vk_is_integer(step) || step.integer == 0) return vk_doubt();
    bool backwards = step.integer < 0;
    int64_t from = backwards ? length.integer - 1 : 0, to = backwards ? -1 : length.integer;
    if (!clamp_bound(start, length.integer, backwards, &from) ||
        !clamp_bound(stop, length.integer, backwards, &to))
        return vk_doubt();
    vk_range picks = {from, step.integer, (int64_t)count_steps(from, to, step.integer)};
    if (!kind) return slice_text(vm, sequence, length.integer, picks);

    vk_datum *items, slice = new_sequence(vm, kind, (size_t)picks.count, &items);
    for (int64_t i = 0; slice.kind && i < picks.count; i++) {
        size_t at = (size_t)(from + i * picks.step);
        items[i] = sequence.kind == VK_KIND_OBJECT ? vm->host->item(vm, sequence, at)
                                                   : vk_contents(sequence).items[at];
        if (items[i].kind == VK_DOUBT) return vk_doubt();
    }
    return slice;
}

vk_datum vk_field(vk_datum named_tuple, vk_datum name)
{
    if (named_tuple.kind != VK_KIND_TUPLE || !(named_tuple.flags & VK_NAMED)) return vk_doubt();
    size_t at = vk_position_of_name(vk_class_of(named_tuple)->fields, name);
    return at < named_tuple.size ? named_tuple.items[at] : vk_doubt();
}

vk_datum vk_join_two(vk_vm *vm, vk_datum a, vk_datum b)
{
    if (vk_is_text(a))
        return vk_concatenate(vm, vk_substring(a, 0, 0), vk_tuple((vk_datum[]){a, b}, 2));
    vk_kind kind = vk_sequence_kind(a);
    if (!kind || kind != vk_sequence_kind(b)) return vk_doubt();
    a = vk_items_of(vm, a);
    b = vk_items_of(vm, b);
    if (!a.kind || !b.kind) return vk_doubt();
    vk_datum *items, joined = new_sequence(vm, kind, (size_t)a.size + b.size, &items);
    if (joined.kind) put_items(put_items(items, a), b);
    return joined;
}

vk_datum vk_repeat(vk_vm *vm, vk_datum sequence, int64_t times)
{
    if (times > (int64_t)VK_RUN_MEMORY_LIMIT) return vk_doubt();
    size_t count = (size_t)VK_MAX(times, 0);
    if (vk_is_text(sequence)) {
        size_t size = count * sequence.size;
        if (!vk_has_room(vm, size)) return vk_doubt();
        uint8_t *bytes = vk_arena_alloc(&vm->arena, size);
        for (size_t at = 0; at < size; at += sequence.size)
            memcpy(bytes + at, sequence.data, sequence.size);
        return (vk_datum){sequence.kind, sequence.flags & VK_ASCII, (uint32_t)size, .data = bytes};
    }
    vk_kind kind = vk_sequence_kind(sequence);
    vk_datum *items, once = kind ? vk_items_of(vm, sequence) : vk_doubt();
    vk_datum repeated = once.kind ? new_sequence(vm, kind, count * once.size, &items) : once;
    while (repeated.kind && once.size && count--) items = put_items(items, once);
    return repeated;
}

vk_datum vk_gather_middle(vk_vm *vm, vk_datum iterable, size_t before, size_t after)
{
    vk_datum all = vk_items_of(vm, iterable);
    if (!all.kind || all.size < before + after) return vk_doubt();
    size_t middle = all.size - before - after;
    vk_datum *items = vk_new_items(vm, before + 1 + after);
    put_items(items, vk_tuple(all.items, before));
    items[before] = vk_new_list(vm, vk_tuple(all.items + before, middle));
    put_items(items + before + 1, vk_tuple(all.items + before + middle, after));
    return items[before].kind ? vk_tuple(items, before + 1 + after) : vk_doubt();
}

bool vk_set_item(vk_vm *vm, vk_datum container, vk_datum index, vk_datum value)
{
    if (!vk_may_change(vm, container, VK_KIND_LIST))
        return vk_dict_put(vm, container, index, value);
    size_t at = position_in(container.box->count, index);
    if (at != SIZE_MAX) container.box->items[at] = value;
    return at != SIZE_MAX;
}

bool vk_extend(vk_vm *vm, vk_datum list, vk_datum iterable)
{
    if (!vk_may_change(vm, list, VK_KIND_LIST)) return false;
    bool is_lazy = iterable.kind == VK_KIND_ITERATOR; /* It may look at the list as that grows. */
    vk_datum all = is_lazy ? iterable : vk_items_of(vm, iterable);
    for (uint32_t i = 0; all.kind && (is_lazy || i < all.size); i++) {
        vk_datum item = is_lazy ? vk_next(vm, iterable) : all.items[i];
        if (item.kind == VK_ABSENT) break;
        if (item.kind == VK_DOUBT || !vk_box_push(list.box, item)) return false;
    }
    return all.kind != VK_DOUBT;
}

int vk_range_contains(const vk_range *range, vk_datum item)
{
    if (!vk_is_integer(item) || range->step != 1) return -1;
    return item.integer >= range->start && item.integer < range->start + range->count;
}

VK_DEFINE_BUILTIN(range)
{
    bool has_start = call->count > 1;
    vk_datum start = has_start ? call->items[0] : vk_int(0), stop = call->items[has_start];
    vk_datum step = vk_argument(call, 2, vk_int(1));
    if (!vk_is_integer(start) || !vk_is_integer(stop) || !vk_is_integer(step) || !step.integer)
        return vk_doubt();
    vk_range range = {start.integer, step.integer,
                      (int64_t)count_steps(start.integer, stop.integer, step.integer)};
    if (range.count < 0) return vk_doubt();
    return (vk_datum){VK_KIND_RANGE, .object = vk_new_copy(vm, &range, sizeof range)};
}

VK_DEFINE_BUILTIN(len)
{
    return vk_length(vm, call->items[0]);
}

VK_DEFINE_BUILTIN(list)
{
    return vk_new_list(vm, vk_items_of(vm, vk_argument(call, 0, vk_tuple(NULL, 0))));
}

VK_DEFINE_BUILTIN(tuple)
{
    return copy_as(vm, VK_KIND_TUPLE, vk_items_of(vm, vk_argument(call, 0, vk_tuple(NULL, 0))));
}

VK_DEFINE_BUILTIN(append)
{
    vk_datum list = call->items[0];
    bool added = vk_may_change(vm, list, VK_KIND_LIST) && vk_box_push(list.box, call->items[1]);
    return added ? vk_none() : vk_doubt();
}

VK_DEFINE_BUILTIN(extend)
{
    return vk_extend(vm, call->items[0], call->items[1]) ? vk_none() : vk_doubt();
}

VK_DEFINE_BUILTIN(insert)
{
    vk_datum list = call->items[0];
    int64_t at = 0;
    if (!vk_may_change(vm, list, VK_KIND_LIST) || !vk_is_integer(call->items[1]) ||
        !clamp_bound(call->items[1], list.box->count, false, &at) ||
        !vk_box_push(list.box, call->items[2]))
        return vk_doubt();
    vk_datum *place = list.box->items + at;
    memmove(place + 1, place, (list.box->count - 1 - (size_t)at) * sizeof *place);
    *place = call->items[2];
    return vk_none();
}

VK_DEFINE_BUILTIN(reverse)
{
    if (!vk_may_change(vm, call->items[0], VK_KIND_LIST)) return vk_doubt();
    const vk_box *list = call->items[0].box;
    for (uint32_t i = 0, mirror = list->count - 1; i < list->count / 2; i++, mirror--) {
        vk_datum item = list->items[i];
        list->items[i] = list->items[mirror];
        list->items[mirror] = item;
    }
    return vk_none();
}

VK_DEFINE_BUILTIN(copy)
{
    if (call->items[0].kind == VK_KIND_DICT) return vk_builtin_dict(vm, call);
    return vk_sequence_kind(call->items[0]) == VK_KIND_LIST ? vk_builtin_list(vm, call)
                                                            : vk_doubt();
}

VK_DEFINE_BUILTIN(pop)
{
    if (!vk_may_change(vm, call->items[0], VK_KIND_LIST)) return vk_doubt();
    vk_box *list = call->items[0].box;
    size_t at = position_in(list->count, vk_argument(call, 1, vk_int(-1)));
    if (at == SIZE_MAX) return vk_doubt();
    vk_datum item = list->items[at];
    VK_REMOVE(list, at);
    return item;
}

/* The first index of `item` that is at least `from`, or VK_ABSENT. */
static vk_datum search(vk_vm *vm, vk_datum sequence, vk_datum item, size_t from)
{
    if (!vk_sequence_kind(sequence)) return vk_doubt();
    if (sequence.kind == VK_KIND_OBJECT) return vm->host->search(vm, sequence, item, from);
    vk_datum all = vk_contents(sequence);
    for (size_t at = from; at < all.size; at++) {
        int equal = vk_equal(vm, all.items[at], item);
        if (equal) return equal > 0 ? vk_int((int64_t)at) : vk_doubt();
    }
    return vk_absent();
}

VK_DEFINE_BUILTIN(index)
{
    vk_datum sequence = call->items[0], from = vk_argument(call, 2, vk_int(0));
    if (from.kind != VK_KIND_INT || from.integer < 0) return vk_doubt();
    vk_datum found = sequence.kind == VK_KIND_STR
                         ? vk_builtin_find(vm, call)
                         : search(vm, sequence, call->items[1], (size_t)from.integer);
    return found.kind == VK_KIND_INT && found.integer >= 0 ? found : vk_doubt();
}

VK_DEFINE_BUILTIN(count)
{
    vk_datum sequence = call->items[0], found = vk_int(-1);
    if (sequence.kind == VK_KIND_STR) return vk_count_text(sequence, call->items[1]);
    int64_t count = -1;
    for (; found.kind == VK_KIND_INT; count++)
        found = search(vm, sequence, call->items[1], (size_t)(found.integer + 1));
    return found.kind == VK_ABSENT ? vk_int(count) : found;
}

VK_DEFINE_BUILTIN(sort)
{
    vk_datum list = call->items[0], options[] = {vk_none(), vk_bool(false)};
    if (!vk_may_change(vm, list, VK_KIND_LIST) ||
        !vk_take_named(call, (const char *[]){"key", "reverse", NULL}, options) ||
        !vk_is_integer(options[1]) || (uint64_t)options[1].integer > 1)
        return vk_doubt();
    vk_box *box = list.box, all = *box;
    vk_datum *keys = all.items;
    if (options[0].kind != VK_KIND_NONE) {
        /* As in Python, the key function finds the list empty, and must leave it so. */
        box->count = box->capacity = 0;
        if (!vk_has_room(vm, all.count * sizeof *keys)) return vk_doubt();
        keys = vk_new_items(vm, all.count);
        for (uint32_t i = 0; i < all.count; i++)
            if (!(keys[i] = vk_call_with(vm, options[0], all.items[i])).kind) return vk_doubt();
        if (box->capacity) return vk_doubt();
        *box = all;
    }
    return vk_sort_datums(vm, all.items, keys, all.count, options[1].integer) ? vk_none()
                                                                              : vk_doubt();
}

VK_DEFINE_BUILTIN(sorted)
{
    vk_datum arguments[3] = {vk_new_list(vm, vk_items_of(vm, call->items[0]))};
    if (call->names.size >= VK_COUNT(arguments)) return vk_doubt();
    put_items(arguments + 1, vk_tuple(call->items + 1, call->names.size));
    bool sorted = vk_builtin_sort(vm, &(vk_arguments){arguments, 1, call->names}).kind;
    return sorted ? arguments[0] : vk_doubt();
}
