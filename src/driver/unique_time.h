/* A time in milliseconds that no other application on this machine has, in any process. The ids of
 * local applications are made of it, and name their event logs. Any thread. */
#pragma once

#include "base/core.h"

typedef struct vk_unique_time {
    int64_t ms; /* 0 if none is held. */
    int claim;
} vk_unique_time;

vk_unique_time vk_unique_time_take(void);
void vk_unique_time_release(vk_unique_time *time);
