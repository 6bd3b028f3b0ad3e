#include "eval/arithmetic.h"

#include "eval/format.h"
#include "eval/sequences.h"

#include <math.h>

static inline vk_datum of_ints(vk_instruction operation, int64_t a, int64_t b)
{
    int64_t result;
    return vk_operate_on_ints(operation, a, b, &result) ? vk_int(result) : vk_doubt();
}

static vk_datum of_floats(vk_instruction operation, double a, double b)
{
    double result;
    return vk_operate_on_floats(operation, a, b, &result) ? vk_float(result) : vk_doubt();
}

static vk_datum power_of_float(double base, double exponent)
{
    if (!isfinite(base) || !isfinite(exponent)) return vk_doubt();
    double result = pow(base, exponent);
    return isfinite(result) ? vk_float(result) : vk_doubt();
}

static vk_datum power_of_int(int64_t base, int64_t exponent)
{
    if (exponent < 0) return power_of_float((double)base, (double)exponent);
    int64_t result = 1;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1 && __builtin_mul_overflow(result, base, &result)) return vk_doubt();
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return vk_doubt();
    }
    return vk_int(result);
}

static vk_datum operate_on_integers(vk_instruction operation, vk_datum a, vk_datum b)
{
    int64_t x = a.integer, y = b.integer;
    vk_kind bits = a.kind == b.kind ? a.kind : VK_KIND_INT; /* Two bools give a bool. */
    switch (operation) {
    case VK_DO_DIVIDE:
        if (!vk_fits_float(x) || !vk_fits_float(y)) return vk_doubt();
        return of_floats(operation, (double)x, (double)y);
    case VK_DO_POWER: return power_of_int(x, y);
    case VK_DO_SHIFT_LEFT:
        if (y < 0 || y > 62) return vk_doubt();
        return of_ints(VK_DO_MULTIPLY, x, (int64_t)1 << y);
    case VK_DO_SHIFT_RIGHT: return y < 0 ? vk_doubt() : vk_int(x >> VK_MIN(y, 63));
    case VK_DO_AND: return (vk_datum){bits, .integer = x & y};
    case VK_DO_OR: return (vk_datum){bits, .integer = x | y};
    case VK_DO_XOR: return (vk_datum){bits, .integer = x ^ y};
    default: return of_ints(operation, x, y);
    }
}

/* The remainder has the divisor's sign, even when it is zero. */
static vk_datum divide_floats(double a, double b, bool remainder_wanted)
{
    if (b == 0 || !isfinite(a) || !isfinite(b)) return vk_doubt();
    double remainder = fmod(a, b), quotient = (a - remainder) / b;
    if (remainder != 0 && (remainder < 0) != (b < 0)) {
        remainder += b;
        quotient -= 1;
    }
    if (remainder_wanted) return vk_float(remainder != 0 ? remainder : copysign(0, b));
    if (quotient == 0) return vk_float(copysign(0, a / b));
    double whole = floor(quotient); /* The division may have left it just short of a whole. */
    return vk_float(quotient - whole > 0.5 ? whole + 1 : whole);
}

static vk_datum operate_on_reals(vk_instruction operation, double a, double b)
{
    if (operation == VK_DO_POWER) return power_of_float(a, b);
    if (operation == VK_DO_MODULO || operation == VK_DO_FLOOR_DIVIDE)
        return divide_floats(a, b, operation == VK_DO_MODULO);
    return operation <= VK_DO_DIVIDE ? of_floats(operation, a, b) : vk_doubt();
}

vk_datum vk_operate(vk_vm *vm, vk_instruction operation, vk_datum a, vk_datum b)
{
    if (operation == VK_DO_ADD_IN_PLACE || operation == VK_DO_MULTIPLY_IN_PLACE) {
        bool adds = operation == VK_DO_ADD_IN_PLACE;
        if (a.kind == VK_KIND_LIST) return adds && vk_extend(vm, a, b) ? a : vk_doubt();
        if (vk_is_object(a, VK_OBJECT_LIST)) return vk_doubt();
        operation = adds ? VK_DO_ADD : VK_DO_MULTIPLY;
    }
    if (vk_is_integer(a) && vk_is_integer(b)) return operate_on_integers(operation, a, b);
    if (vk_is_number(a) && vk_is_number(b))
        return operate_on_reals(operation, vk_real_of(a), vk_real_of(b));
    if (operation == VK_DO_ADD) return vk_join_two(vm, a, b);
    if (operation == VK_DO_MULTIPLY && vk_is_integer(b)) return vk_repeat(vm, a, b.integer);
    if (operation == VK_DO_MULTIPLY && vk_is_integer(a)) return vk_repeat(vm, b, a.integer);
    if (operation == VK_DO_MODULO && a.kind == VK_KIND_STR) return vk_format_percent(vm, a, b);
    return vk_doubt();
}

vk_datum vk_negate(vk_datum number)
{
    if (vk_is_integer(number)) return of_ints(VK_DO_SUBTRACT, 0, number.integer);
    return number.kind == VK_KIND_FLOAT ? vk_float(-number.real) : vk_doubt();
}

/* Compensation is Neumaier's. It begins after the first float has been added to the ints. */
bool vk_sum_add(vk_sum *sum, vk_datum item, vk_summation summation)
{
    if (!vk_is_number(item)) return false;
    double total = vk_real_of(sum->total), term = vk_real_of(item);
    vk_datum next = vk_is_integer(sum->total) && vk_is_integer(item)
                        ? of_ints(VK_DO_ADD, sum->total.integer, item.integer)
                        : vk_float(total + term);
    if (next.kind == VK_DOUBT) return false;
    vk_summation needed =
        item.kind == VK_KIND_FLOAT ? VK_SUM_COMPENSATING_FLOATS : VK_SUM_COMPENSATING_ALL;
    if (sum->total.kind == VK_KIND_FLOAT && summation >= needed)
        sum->error +=
            fabs(total) >= fabs(term) ? (total - next.real) + term : (term - next.real) + total;
    sum->total = next;
    return true;
}

vk_datum vk_sum_total(const vk_sum *sum)
{
    if (sum->error == 0 || !isfinite(sum->error)) return sum->total;
    return vk_float(sum->total.real + sum->error);
}
