/* Iteration. It is as lazy as Python's, so a loop sees what its own body changes. */
#include "eval/builtins.h"
#include "eval/sequences.h"
#include "eval/text.h"

/* The host's own builtins go through a longer container sooner than the machine could copy it, and
 * they or a loop may stop early. */
enum { LONGEST_DRAINED = 128, MOST_LISTED_KEYS = 1024 };

typedef struct iterator {
    /* None once it has ended, and a doubt while a generator is running. Of a zip, `size` iterators
     * in `items`. */
    vk_datum source;
    size_t at;
    const vk_routine *routine; /* A generator's. */
    vk_datum *registers;
} iterator;

static vk_datum new_iterator(vk_vm *vm, iterator start)
{
    return (vk_datum){VK_KIND_ITERATOR, .object = vk_new_copy(vm, &start, sizeof start)};
}

vk_datum vk_new_generator(vk_vm *vm, const vk_routine *routine, vk_datum *registers)
{
    return new_iterator(vm, (iterator){{VK_KIND_FUNCTION}, 0, routine, registers});
}

static vk_datum list_on_host(vk_vm *vm, vk_datum container, vk_view view)
{
    bool is_short = vm->host->length(container) <= MOST_LISTED_KEYS;
    return is_short ? vm->host->list(vm, container, view) : vk_doubt();
}

vk_datum vk_iterate(vk_vm *vm, vk_datum iterable)
{
    if (iterable.kind == VK_KIND_ITERATOR) return iterable;
    if (vk_is_object(iterable, VK_OBJECT_DICT) || vk_is_object(iterable, VK_OBJECT_SET))
        iterable = list_on_host(vm, iterable, VK_VIEW_KEYS);
    if (iterable.kind == VK_KIND_HOST_VIEW)
        iterable = list_on_host(vm, vk_viewed(iterable), iterable.flags);
    if (iterable.kind == VK_KIND_DICT)
        iterable = (vk_datum){VK_KIND_VIEW, VK_VIEW_KEYS, .box = iterable.box};
    if (iterable.kind == VK_KIND_VIEW) iterable.size = iterable.box->count; /* It must stay so. */
    if (iterable.kind < VK_KIND_STR || iterable.kind > VK_KIND_VIEW ||
        iterable.kind == VK_KIND_MATCH ||
        (iterable.kind == VK_KIND_OBJECT && !vk_sequence_kind(iterable)))
        return vk_doubt();
    return new_iterator(vm, (iterator){iterable});
}

static vk_datum next_in_view(vk_vm *vm, iterator *self)
{
    const vk_box *dict = self->source.box;
    if (dict->count != self->source.size) return vk_doubt();
    if (self->at == dict->count) return vk_absent();
    const vk_datum *pair = dict->items + self->at;
    self->at += 2;
    if (self->source.flags != VK_VIEW_ITEMS) return pair[self->source.flags == VK_VIEW_VALUES];
    return vk_tuple(vk_new_copy(vm, pair, 2 * sizeof *pair), 2);
}

static vk_datum resume(vk_vm *vm, iterator *self)
{
    self->source.kind = VK_DOUBT;
    vk_datum item = vk_run(vm, self->routine, self->registers, &self->at);
    self->source.kind = VK_KIND_FUNCTION;
    return item.kind != VK_DOUBT && self->at == 0 ? vk_absent() : item;
}

static vk_datum next_of_each(vk_vm *vm, vk_datum iterators)
{
    if (vm->depth >= VK_CALL_DEPTH_LIMIT) return vk_doubt();
    vk_datum *items = vk_new_items(vm, iterators.size), all = vk_tuple(items, iterators.size);
    vm->depth++;
    for (uint32_t i = 0; all.kind == VK_KIND_TUPLE && i < iterators.size; i++) {
        items[i] = vk_next(vm, iterators.items[i]);
        if (items[i].kind == VK_DOUBT || items[i].kind == VK_ABSENT) all = items[i];
    }
    vm->depth--;
    return all;
}

static inline vk_datum advance(vk_vm *vm, iterator *self)
{
    vk_datum source = self->source;
    switch (source.kind) {
    case VK_KIND_NONE: break;
    case VK_KIND_STR: {
        size_t from = self->at;
        if (from == source.size) break;
        self->at += vk_character_size(source.data[from]);
        return vk_substring(source, from, self->at);
    }
    case VK_KIND_BYTES:
        return self->at < source.size ? vk_int(source.data[self->at++]) : vk_absent();
    case VK_KIND_OBJECT:
        if (self->at >= vm->host->length(source)) break;
        return vm->host->item(vm, source, self->at++);
    case VK_KIND_TUPLE:
    case VK_KIND_LIST:
    case VK_KIND_GROUP:
        source = vk_contents(source);
        return self->at < source.size ? source.items[self->at++] : vk_absent();
    case VK_KIND_RANGE: {
        const vk_range *range = source.object;
        if (self->at == (size_t)range->count) break;
        return vk_int((int64_t)((uint64_t)range->start + self->at++ * (uint64_t)range->step));
    }
    case VK_KIND_VIEW: return next_in_view(vm, self);
    case VK_KIND_ITERATOR: return next_of_each(vm, source);
    case VK_KIND_FUNCTION: return resume(vm, self);
    default: return vk_doubt();
    }
    return vk_absent();
}

vk_datum vk_next(vk_vm *vm, vk_datum iterator_datum)
{
    if (iterator_datum.kind != VK_KIND_ITERATOR || !vk_may_go_on(vm)) return vk_doubt();
    iterator *self = iterator_datum.object;
    vk_datum item = advance(vm, self);
    /* A zip that has ended still takes from its first inputs each time that it is asked. */
    if (item.kind == VK_ABSENT && self->source.kind != VK_KIND_ITERATOR) self->source = vk_none();
    return item;
}

vk_datum vk_drain(vk_vm *vm, vk_datum iterable)
{
    if (iterable.kind == VK_KIND_OBJECT && vk_length(vm, iterable).integer > LONGEST_DRAINED)
        return vk_doubt();
    vk_datum all = vk_new_box(vm, VK_KIND_LIST, 8), items = vk_iterate(vm, iterable);
    return items.kind && vk_extend(vm, all, items) ? vk_contents(all) : vk_doubt();
}

VK_DEFINE_BUILTIN(iter)
{
    return vk_iterate(vm, call->items[0]);
}

VK_DEFINE_BUILTIN(next)
{
    vk_datum item = vk_next(vm, call->items[0]);
    return item.kind == VK_ABSENT ? vk_argument(call, 1, vk_doubt()) : item;
}

VK_DEFINE_BUILTIN(zip)
{
    vk_datum *iterators = vk_new_items(vm, call->count);
    for (size_t i = 0; i < call->count; i++)
        if (!(iterators[i] = vk_iterate(vm, call->items[i])).kind) return vk_doubt();
    return new_iterator(
        vm, (iterator){{VK_KIND_ITERATOR, 0, (uint32_t)call->count, .items = iterators}});
}
