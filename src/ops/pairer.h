/* Pairs one left value after another with every value of a right side, for joins and products.
 * A value that is paired more than once is decoded once, and its pairs share the object. A right
 * side too large to keep decoded is read anew for each left value. */
#pragma once

#include "ops/operators.h"

/* Set the first two members; the rest starts zeroed. */
typedef struct vk_pairer {
    vk_task *task;
    bool spares_slight; /* Leaves encoded what the language calls slight. */

    vk_value left;
    bool owns_left;
    const vk_pile *right;
    vk_pile_reader reader;
    VK_VEC(vk_value) kept; /* The whole right side, or nothing. It owns the live ones. */
    size_t given;
} vk_pairer;

/* Borrows a pile of values, which must not change until the next one is set. */
bool vk_pairer_set_right(vk_pairer *self, const vk_pile *right, bool repeated);
/* Borrows `left`, and starts on the right side again. */
bool vk_pairer_set_left(vk_pairer *self, vk_value left);
void vk_pairer_free(vk_pairer *self);

/* The next partner of `self->left`, borrowed until the next call. Returns 1, 0 or -1. */
static inline int vk_pairer_next(vk_pairer *self, vk_value *right)
{
    if (!self->kept.count) return vk_pile_next_value(&self->reader, right, &self->task->err);
    if (self->given == self->kept.count) return 0;
    *right = self->kept.items[self->given++];
    return 1;
}
