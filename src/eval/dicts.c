#include "eval/dicts.h"

#include "eval/builtins.h"
#include "eval/compare.h"
#include "eval/sequences.h"

static bool is_hashable(vk_datum key)
{
    if (key.kind != VK_KIND_TUPLE) return vk_is_scalar(key);
    for (uint32_t i = 0; i < key.size; i++)
        if (!vk_is_scalar(key.items[i])) return false;
    return true;
}

/* Where the key is among the items, their count if it is not there, or SIZE_MAX for a doubt. */
static size_t position_of(vk_vm *vm, const vk_box *dict, vk_datum key)
{
    if (!is_hashable(key)) return SIZE_MAX;
    for (size_t at = 0; at < dict->count; at += 2) {
        int equal = vk_equal(vm, dict->items[at], key);
        if (equal) return equal > 0 ? at : SIZE_MAX;
    }
    return dict->count;
}

vk_datum vk_lookup(vk_vm *vm, vk_datum dict, vk_datum key)
{
    if (vk_is_object(dict, VK_OBJECT_DICT)) return vm->host->lookup(vm, dict, key);
    size_t at = dict.kind == VK_KIND_DICT ? position_of(vm, dict.box, key) : SIZE_MAX;
    if (at == SIZE_MAX) return vk_doubt();
    return at == dict.box->count ? vk_absent() : dict.box->items[at + 1];
}

bool vk_dict_put(vk_vm *vm, vk_datum dict, vk_datum key, vk_datum value)
{
    size_t at = vk_may_change(vm, dict, VK_KIND_DICT) ? position_of(vm, dict.box, key) : SIZE_MAX;
    if (at >= 2 * VK_DICT_LIMIT) return false;
    if (at == dict.box->count) return vk_box_push(dict.box, key) && vk_box_push(dict.box, value);
    dict.box->items[at + 1] = value;
    return true;
}

VK_DEFINE_BUILTIN(dict)
{
    if (call->count + call->names.size > 1 && call->count) return vk_doubt();
    vk_datum dict = vk_new_box(vm, VK_KIND_DICT, 16), pairs = vk_tuple(NULL, 0);
    if (call->count) {
        pairs = call->items[0];
        if (vk_is_object(pairs, VK_OBJECT_DICT)) return vk_doubt();
        if (pairs.kind == VK_KIND_DICT)
            pairs = (vk_datum){VK_KIND_VIEW, VK_VIEW_ITEMS, .box = pairs.box};
        /* An iterator could change a pair that it has given already, unless that is a tuple. */
        bool is_lazy = pairs.kind == VK_KIND_ITERATOR;
        pairs = vk_items_of(vm, pairs);
        if (pairs.kind == VK_DOUBT) return pairs;
        for (uint32_t i = 0; is_lazy && i < pairs.size; i++)
            if (pairs.items[i].kind == VK_KIND_LIST) return vk_doubt();
    }
    for (uint32_t i = 0; i < pairs.size; i++) {
        vk_datum pair =
            vk_sequence_kind(pairs.items[i]) ? vk_items_of(vm, pairs.items[i]) : vk_doubt();
        if (pair.size != 2 || !vk_dict_put(vm, dict, pair.items[0], pair.items[1]))
            return vk_doubt();
    }
    for (uint32_t i = 0; i < call->names.size; i++)
        if (!vk_dict_put(vm, dict, call->names.items[i], call->items[i])) return vk_doubt();
    return dict;
}

VK_DEFINE_BUILTIN(get)
{
    vk_datum found = vk_lookup(vm, call->items[0], call->items[1]);
    return found.kind != VK_ABSENT ? found : vk_argument(call, 2, vk_none());
}

VK_DEFINE_BUILTIN(setdefault)
{
    vk_datum found = vk_lookup(vm, call->items[0], call->items[1]);
    if (found.kind != VK_ABSENT) return found;
    found = vk_argument(call, 2, vk_none());
    return vk_dict_put(vm, call->items[0], call->items[1], found) ? found : vk_doubt();
}

static vk_datum view_of(vk_datum dict, vk_view view)
{
    if (vk_is_object(dict, VK_OBJECT_DICT))
        return (vk_datum){VK_KIND_HOST_VIEW, view, dict.size, .object = dict.object};
    return dict.kind == VK_KIND_DICT ? (vk_datum){VK_KIND_VIEW, view, .box = dict.box} : vk_doubt();
}

VK_DEFINE_BUILTIN(keys)
{
    return view_of(call->items[0], VK_VIEW_KEYS);
}

VK_DEFINE_BUILTIN(values)
{
    return view_of(call->items[0], VK_VIEW_VALUES);
}

VK_DEFINE_BUILTIN(items)
{
    return view_of(call->items[0], VK_VIEW_ITEMS);
}
