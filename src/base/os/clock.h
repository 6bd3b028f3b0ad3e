/* The time. The pure layers never include this: time reaches them in events. */
#pragma once

#include "base/core.h"

#include <time.h>

static inline int64_t vk_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t vk_steady_ns(void)
{
    return vk_clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t vk_steady_ms(void)
{
    return vk_steady_ns() / 1000000;
}

static inline int64_t vk_wall_ms(void)
{
    return vk_clock_ns(CLOCK_REALTIME) / 1000000;
}
