/* Seeded random numbers (SplitMix64), for placement, sampling and tests. Never for secrets. */
#pragma once

#include "base/memory/map.h"

typedef struct vk_rng {
    uint64_t state; /* Any seed will do. */
} vk_rng;

static inline uint64_t vk_rng_next(vk_rng *rng)
{
    return vk_mix(rng->state += 0x9e3779b97f4a7c15U);
}

/* In 0..bound-1. */
static inline uint32_t vk_rng_below(vk_rng *rng, uint32_t bound)
{
    return (uint32_t)((vk_rng_next(rng) >> 32) * bound >> 32);
}

/* In [0, 1). */
static inline double vk_rng_unit(vk_rng *rng)
{
    return (double)(vk_rng_next(rng) >> 11) * 0x1p-53;
}
