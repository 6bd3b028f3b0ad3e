#include "eval/compare.h"

#include "data/record.h"
#include "data/sort.h"
#include "eval/arithmetic.h"
#include "eval/dicts.h"
#include "eval/sequences.h"
#include "eval/text.h"

typedef enum order { BELOW, SAME, ABOVE, UNEQUAL /* And not ordered. */, UNKNOWN } order;

#define ORDER_OF(a, b) ((a) < (b) ? BELOW : (a) > (b) ? ABOVE : SAME)

int vk_truth(vk_vm *vm, vk_datum value)
{
    if (value.kind == VK_KIND_NONE) return 0;
    if (vk_is_integer(value)) return value.integer != 0;
    if (value.kind == VK_KIND_FLOAT) return value.real != 0;
    if (vk_is_text(value)) return value.size != 0;
    if (value.kind == VK_KIND_MATCH || vk_is_object(value, VK_OBJECT_PATTERN)) return 1;
    vk_datum length = vk_length(vm, value);
    return length.kind == VK_DOUBT ? -1 : length.integer != 0;
}

static order compare_numbers(vk_datum a, vk_datum b)
{
    if (vk_is_integer(a) && vk_is_integer(b)) return ORDER_OF(a.integer, b.integer);
    order found = ORDER_OF(vk_real_of(a), vk_real_of(b));
    /* Rounding an int can make it equal a float, but cannot take it past one. */
    bool rounded = a.kind != b.kind && !vk_fits_float((vk_is_integer(a) ? a : b).integer);
    return found == SAME && rounded ? UNKNOWN : found;
}

static order compare(vk_vm *vm, vk_datum a, vk_datum b, int depth);

/* The first items that differ decide. */
static order compare_sequences(vk_vm *vm, vk_datum a, vk_datum b, int depth)
{
    if (depth == VK_NESTING_LIMIT || (depth && !vk_may_go_on(vm))) return UNKNOWN;
    a = vk_items_of(vm, a);
    b = vk_items_of(vm, b);
    if (a.kind == VK_DOUBT || b.kind == VK_DOUBT) return UNKNOWN;
    for (uint32_t i = 0; i < VK_MIN(a.size, b.size); i++) {
        order found = compare(vm, a.items[i], b.items[i], depth + 1);
        if (found == SAME || (found == UNEQUAL && vk_identical(a.items[i], b.items[i]) > 0))
            continue;
        return found;
    }
    return ORDER_OF(a.size, b.size);
}

/* UTF-8 sorts by code point as it is. Two Nones are not ordered, so they count as UNEQUAL here. */
static order compare(vk_vm *vm, vk_datum a, vk_datum b, int depth)
{
    if (vk_is_text(a) && a.kind == b.kind)
        return ORDER_OF(vk_bytes_compare(vk_datum_bytes(a), vk_datum_bytes(b)), 0);
    if (vk_is_number(a) && vk_is_number(b)) return compare_numbers(a, b);
    vk_kind first = vk_sequence_kind(a), second = vk_sequence_kind(b);
    if (first && first == second) return compare_sequences(vm, a, b, depth);
    bool known = (first || vk_is_scalar(a)) && (second || vk_is_scalar(b));
    return known ? UNEQUAL : UNKNOWN;
}

/* Whether nothing but itself is equal to it. */
static bool is_unique(vk_datum value)
{
    return value.kind == VK_KIND_NONE || value.kind == VK_KIND_BUILTIN;
}

int vk_equal(vk_vm *vm, vk_datum a, vk_datum b)
{
    if (vk_is_text(a) && a.kind == b.kind)
        return a.size == b.size && vk_same(a.data, b.data, a.size);
    if (is_unique(a) && is_unique(b)) return vk_identical(a, b);
    order found = compare(vm, a, b, 0);
    if (found != UNKNOWN) return found == SAME;
    /* A dict or a match is never None, whereas another object's class decides. */
    vk_datum other = a.kind == VK_KIND_NONE ? b : b.kind == VK_KIND_NONE ? a : vk_doubt();
    if (other.kind == VK_KIND_DICT || other.kind == VK_KIND_MATCH) return 0;
    return other.kind == VK_KIND_OBJECT && other.flags ? 0 : -1;
}

/* Whether two numbers, texts or functions are one object is the interpreter's secret. */
int vk_identical(vk_datum a, vk_datum b)
{
    if (a.kind == VK_DOUBT || b.kind == VK_DOUBT) return -1;
    if (a.kind <= VK_KIND_BOOL || b.kind <= VK_KIND_BOOL)
        return a.kind == b.kind && a.integer == b.integer;
    bool by_address = a.kind == VK_KIND_OBJECT || a.kind == VK_KIND_BUILTIN ||
                      a.kind == VK_KIND_MATCH || vk_has_box(a);
    return by_address && a.kind == b.kind ? a.object == b.object : -1;
}

int vk_less(vk_vm *vm, vk_datum a, vk_datum b)
{
    order found = compare(vm, a, b, 0);
    return found > ABOVE ? -1 : found == BELOW;
}

int vk_less_or_equal(vk_vm *vm, vk_datum a, vk_datum b)
{
    order found = compare(vm, a, b, 0);
    return found > ABOVE ? -1 : found != ABOVE;
}

int vk_contains(vk_vm *vm, vk_datum container, vk_datum item)
{
    if (vk_is_text(container))
        return item.kind == container.kind ? vk_search(container, item, 0) != SIZE_MAX : -1;
    if ((container.kind == VK_KIND_VIEW || container.kind == VK_KIND_HOST_VIEW) &&
        container.flags == VK_VIEW_KEYS)
        container = vk_viewed(container);
    if (container.kind == VK_KIND_OBJECT) return vm->host->contains(vm, container, item);
    if (container.kind == VK_KIND_DICT) {
        vk_datum found = vk_lookup(vm, container, item);
        return found.kind == VK_DOUBT ? -1 : found.kind != VK_ABSENT;
    }
    if (container.kind == VK_KIND_RANGE) return vk_range_contains(container.object, item);
    if (container.kind > VK_KIND_DICT) return -1;
    vk_datum all = vk_items_of(vm, container);
    int found = all.kind == VK_DOUBT ? -1 : 0;
    for (uint32_t i = 0; !found && i < all.size; i++) found = vk_equal(vm, all.items[i], item);
    return found;
}

typedef struct sorting {
    vk_vm *vm;
    const vk_datum *keys;
    bool reverse;
} sorting;

static int precedes(void *user, const vk_sort_item *a, const vk_sort_item *b)
{
    const sorting *self = user;
    vk_datum first = self->keys[a->handle], second = self->keys[b->handle];
    return self->reverse ? vk_less(self->vm, second, first) : vk_less(self->vm, first, second);
}

/* A number that orders it among the values of its kind, if there is one. */
static bool rank_of(vk_datum key, uint64_t *rank)
{
    if (key.kind == VK_KIND_INT) {
        *rank = (uint64_t)key.integer ^ (uint64_t)1 << 63;
        return true;
    }
    if (key.kind != VK_KIND_STR || key.size >= sizeof *rank) return false;
    *rank = key.size; /* Which puts a text before the same with NULs at its end. */
    for (uint32_t i = 0; i < key.size; i++) *rank |= (uint64_t)key.data[i] << (56 - 8 * i);
    return true;
}

bool vk_sort_datums(vk_vm *vm, vk_datum *items, const vk_datum *keys, size_t count, bool reverse)
{
    if (!vk_has_room(vm, count * (sizeof(vk_sort_item) + sizeof *items))) return false;
    vk_sort_item *places = vk_arena_alloc(&vm->arena, count * sizeof *places);
    bool are_ranked = true;
    for (size_t i = 0; i < count; i++) {
        uint64_t rank = 0;
        are_ranked = are_ranked && keys[i].kind == keys[0].kind && rank_of(keys[i], &rank);
        places[i] = (vk_sort_item){reverse ? ~rank : rank, i};
    }
    if (are_ranked)
        vk_sort_by_rank(places, count);
    else if (!vk_sort_by_comparison(places, count, precedes, &(sorting){vm, keys, reverse}))
        return false;
    const vk_datum *unsorted = vk_new_copy(vm, items, count * sizeof *items);
    for (size_t i = 0; i < count; i++) items[i] = unsorted[places[i].handle];
    return true;
}
