/* The builtins that work on numbers, or on values of any type. */
#include "eval/builtins.h"

#include "eval/arithmetic.h"
#include "eval/compare.h"
#include "eval/decimal.h"
#include "eval/sequences.h"

#include <math.h>

static vk_datum int_of_whole(double whole)
{
    return fabs(whole) < 0x1p63 ? vk_int((int64_t)whole) : vk_doubt();
}

static vk_datum to_int(vk_datum number, double (*rounding)(double))
{
    if (vk_is_integer(number)) return vk_int(number.integer);
    return number.kind == VK_KIND_FLOAT ? int_of_whole(rounding(number.real)) : vk_doubt();
}

VK_DEFINE_BUILTIN(int)
{
    vk_datum value = call->items[0];
    return vk_is_text(value) ? vk_int_of_digits(vk_datum_bytes(value)) : to_int(value, trunc);
}

VK_DEFINE_BUILTIN(float)
{
    vk_datum value = call->items[0];
    if (vk_is_text(value)) return vk_float_of_digits(vk_datum_bytes(value));
    return vk_is_number(value) ? vk_float(vk_real_of(value)) : vk_doubt();
}

VK_DEFINE_BUILTIN(truth)
{
    return vk_verdict(vk_truth(vm, call->items[0]));
}

VK_DEFINE_BUILTIN(floor)
{
    return to_int(call->items[0], floor);
}

VK_DEFINE_BUILTIN(ceil)
{
    return to_int(call->items[0], ceil);
}

VK_DEFINE_BUILTIN(round)
{
    vk_datum number = call->items[0], places = vk_argument(call, 1, vk_none());
    if (places.kind == VK_KIND_NONE) return to_int(number, rint);
    if (number.kind != VK_KIND_FLOAT || places.kind != VK_KIND_INT) return vk_doubt();
    return vk_round_to_places(number.real, places.integer);
}

VK_DEFINE_BUILTIN(abs)
{
    vk_datum number = call->items[0];
    if (vk_is_integer(number))
        return number.integer < 0 ? vk_negate(number) : vk_int(number.integer);
    return number.kind == VK_KIND_FLOAT ? vk_float(fabs(number.real)) : vk_doubt();
}

VK_DEFINE_BUILTIN(isnan)
{
    return vk_is_number(call->items[0]) ? vk_bool(false) : vk_doubt();
}

VK_DEFINE_BUILTIN(pow)
{
    if (!vk_is_number(call->items[0]) || !vk_is_number(call->items[1])) return vk_doubt();
    return vk_operate(vm, VK_DO_POWER, vk_float(vk_real_of(call->items[0])), call->items[1]);
}

static double radians(double degrees)
{
    return degrees * (M_PI / 180);
}

/* Python calls the same C library, and differs from it only where a value is not finite. */
static vk_datum apply(double (*function)(double), vk_datum number)
{
    if (!vk_is_number(number) || !isfinite(vk_real_of(number))) return vk_doubt();
    double result = function(vk_real_of(number));
    return isfinite(result) ? vk_float(result) : vk_doubt();
}

#define FROM_C_LIBRARY(name)                \
    VK_DEFINE_BUILTIN(name)                 \
    {                                       \
        return apply(name, call->items[0]); \
    }

FROM_C_LIBRARY(fabs)
FROM_C_LIBRARY(sqrt)
FROM_C_LIBRARY(exp)
FROM_C_LIBRARY(log)
FROM_C_LIBRARY(log2)
FROM_C_LIBRARY(log10)
FROM_C_LIBRARY(sin)
FROM_C_LIBRARY(cos)
FROM_C_LIBRARY(tan)
FROM_C_LIBRARY(asin)
FROM_C_LIBRARY(acos)
FROM_C_LIBRARY(atan)
FROM_C_LIBRARY(tanh)
FROM_C_LIBRARY(radians)

VK_DEFINE_BUILTIN(sum)
{
    vk_sum sum = {vk_argument(call, 1, vk_int(0))};
    if (sum.total.kind != VK_KIND_INT && sum.total.kind != VK_KIND_FLOAT) return vk_doubt();
    vk_datum all = vk_items_of(vm, call->items[0]);
    for (uint32_t i = 0; i < all.size; i++)
        if (!vk_sum_add(&sum, all.items[i], vm->host->summation)) return vk_doubt();
    return all.kind ? vk_sum_total(&sum) : all;
}

/* The first of equals wins. */
static vk_datum extreme(vk_vm *vm, const vk_arguments *call, bool largest)
{
    vk_datum options[] = {vk_none(), vk_doubt()};
    if (call->names.size && !vk_take_named(call, (const char *[]){"key", "default", NULL}, options))
        return vk_doubt();
    vk_datum all = call->count > 1 ? vk_tuple(call->items, call->count) : call->items[0];
    if (call->count > 1 && options[1].kind) return vk_doubt();
    /* Python code that runs between the items may change what is being read. */
    bool has_key = options[0].kind != VK_KIND_NONE,
         is_lazy = has_key || all.kind == VK_KIND_ITERATOR;
    all = is_lazy ? vk_iterate(vm, all) : vk_items_of(vm, all);

    vk_datum best = options[1], best_key = vk_doubt();
    for (uint32_t i = 0; all.kind && (is_lazy || i < all.size); i++) {
        vk_datum item = is_lazy ? vk_next(vm, all) : all.items[i];
        if (item.kind == VK_ABSENT) break;
        vk_datum key = has_key && item.kind ? vk_call_with(vm, options[0], item) : item;
        int wins = i == 0 ? 1 : largest ? vk_less(vm, best_key, key) : vk_less(vm, key, best_key);
        if (wins < 0 || key.kind == VK_DOUBT) return vk_doubt();
        if (wins) best = item, best_key = key;
    }
    return all.kind ? best : all;
}

VK_DEFINE_BUILTIN(min)
{
    return extreme(vm, call, false);
}

VK_DEFINE_BUILTIN(max)
{
    return extreme(vm, call, true);
}

static int is_instance(vk_datum value, vk_datum type)
{
    switch (type.kind == VK_KIND_BUILTIN ? type.size : VK_BUILTIN_OF_HOST) {
    case VK_BUILTIN_truth: return value.kind == VK_KIND_BOOL;
    case VK_BUILTIN_int: return vk_is_integer(value);
    case VK_BUILTIN_float: return value.kind == VK_KIND_FLOAT;
    case VK_BUILTIN_str: return value.kind == VK_KIND_STR;
    case VK_BUILTIN_tuple: return vk_sequence_kind(value) == VK_KIND_TUPLE;
    case VK_BUILTIN_list: return vk_sequence_kind(value) == VK_KIND_LIST;
    case VK_BUILTIN_dict: return value.kind == VK_KIND_DICT || vk_is_object(value, VK_OBJECT_DICT);
    default: return -1;
    }
}

VK_DEFINE_BUILTIN(isinstance)
{
    vk_datum value = call->items[0], types = call->items[1];
    if (vk_is_object(value, VK_OBJECT_OPAQUE)) return vk_doubt();
    if (types.kind != VK_KIND_TUPLE) types = vk_tuple(call->items + 1, 1);
    int found = 0;
    for (uint32_t i = 0; !found && i < types.size; i++) found = is_instance(value, types.items[i]);
    return vk_verdict(found);
}
