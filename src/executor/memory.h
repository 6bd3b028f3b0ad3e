/* How an executor divides memory. Settings that the user gave are kept to. What is left to its
 * default is sized from the slots and from what the machine or container has. No I/O.
 * Spark: UnifiedMemoryManager, and the container sizes of ResourceProfile. */
#pragma once

#include "base/conf/conf.h"

typedef struct vk_memory_site {
    bool local;            /* The executor lives in the driver. */
    uint32_t profile;      /* Any but the default, 0, was sized by the user. */
    uint32_t cores;        /* The executor's... */
    int64_t given_bytes;   /* ...and its memory, without overhead. */
    uint32_t usable_cores; /* Of the machine or container... */
    int64_t usable_bytes;  /* ...and so is this. */
} vk_memory_site;

typedef struct vk_memory_plan {
    int64_t cache_bytes;   /* Cached partitions that count as in memory. */
    int64_t task_bytes;    /* What one task's operators hold before they spill. */
    int64_t runners_bytes; /* What all runners may hold together; 0 for no limit. */
    const char *remedy;    /* How a user gets a higher `runners_bytes`. A constant. */
} vk_memory_plan;

vk_memory_plan vk_plan_memory(const vk_conf *conf, const vk_memory_site *site);
