/* Exponential back-off: how long to wait before each further try. The caller does the waiting.
 *
 *     vk_backoff backoff = {.first_ms = 100, .longest_ms = 10000};
 *     while (!try()) sleep_ms(vk_backoff_next(&backoff)); */
#pragma once

#include "base/rng.h"

typedef struct vk_backoff {
    int64_t first_ms, longest_ms;
    uint32_t tries; /* Pauses so far. Set it to 0 to start again. */
} vk_backoff;

/* The pause that vk_backoff_next will give. */
static inline int64_t vk_backoff_peek(const vk_backoff *backoff)
{
    bool capped = backoff->tries >= 63 || backoff->first_ms > backoff->longest_ms >> backoff->tries;
    return capped ? backoff->longest_ms : backoff->first_ms << backoff->tries;
}

static inline int64_t vk_backoff_next(vk_backoff *backoff)
{
    int64_t pause_ms = vk_backoff_peek(backoff);
    backoff->tries += pause_ms < backoff->longest_ms;
    return pause_ms;
}

/* From half of the pause to all of it, so that clients that were refused together come back apart.
 * Any `seed` that differs between them will do, such as the time in nanoseconds. */
static inline int64_t vk_backoff_jitter(int64_t pause_ms, uint64_t seed)
{
    return pause_ms - (int64_t)(vk_rng_unit(&(vk_rng){seed}) * (double)pause_ms / 2);
}
