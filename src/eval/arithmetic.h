/* Python's arithmetic on 64-bit ints and on floats. An overflow or an error is a doubt. */
#pragma once

#include "eval/vm.h"

/* Any of the binary instructions, on any operands. */
vk_datum vk_operate(vk_vm *vm, vk_instruction operation, vk_datum a, vk_datum b);
vk_datum vk_negate(vk_datum number);

/* An int this small is exactly a float. */
static inline bool vk_fits_float(int64_t number)
{
    return (uint64_t)number + ((uint64_t)1 << 53) <= (uint64_t)1 << 54;
}

/* The usual cases, for a constant `operation`. These are false for a doubt. The first is not for
 * true division, which gives a float. */
VK_HOT_INLINE bool vk_operate_on_ints(vk_instruction operation, int64_t a, int64_t b, int64_t *out)
{
    if (operation == VK_DO_ADD) return !__builtin_add_overflow(a, b, out);
    if (operation == VK_DO_SUBTRACT) return !__builtin_sub_overflow(a, b, out);
    if (operation == VK_DO_MULTIPLY) return !__builtin_mul_overflow(a, b, out);
    if (VK_LIKELY(a >= 0 && b > 0)) {
        *out = operation == VK_DO_MODULO ? a % b : a / b;
        return true;
    }
    if (b == 0 || (b == -1 && a == INT64_MIN)) return false;
    bool went_up = (a ^ b) < 0 && a % b != 0; /* C rounds towards zero, and Python down. */
    *out = operation == VK_DO_MODULO ? a % b + (went_up ? b : 0) : a / b - went_up;
    return true;
}

VK_HOT_INLINE bool vk_operate_on_floats(vk_instruction operation, double a, double b, double *out)
{
    if (operation == VK_DO_DIVIDE && b == 0) return false;
    *out = operation == VK_DO_ADD        ? a + b
           : operation == VK_DO_SUBTRACT ? a - b
           : operation == VK_DO_MULTIPLY ? a * b
                                         : a / b;
    return !__builtin_isnan(*out);
}

/* A running sum(). Start it with the first total, which must be a number. */
typedef struct vk_sum {
    vk_datum total;
    double error; /* What rounding has taken from a float total. */
} vk_sum;

/* False, with the sum unchanged, for what is no number or would overflow. */
bool vk_sum_add(vk_sum *sum, vk_datum item, vk_summation summation);
vk_datum vk_sum_total(const vk_sum *sum);
