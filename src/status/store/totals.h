/* An application's totals, for the pages, the API and the report alike. They cover what is no
 * longer retained, and running tasks up to `now_ms`. */
#pragma once

#include "status/store/store.h"

typedef struct vk_totals {
    int64_t jobs, running_jobs, failed_jobs;
    vk_stage_sums work;
    int64_t executors, removed_executors; /* Those that could run tasks. */
    int64_t cores, slots;                 /* Of the executors that are left. */
    double slot_ms;                       /* Each slot for as long as it was there. */
    int64_t cached_memory_bytes, cached_disk_bytes, cache_capacity;
} vk_totals;

/* The moment up to which what has not ended is measured: the application's end, or `now_ms`. */
int64_t vk_store_present_ms(const vk_store *store, int64_t now_ms);

vk_totals vk_store_totals(const vk_store *store, int64_t now_ms);
void vk_stage_sums_add(vk_stage_sums *sums, const vk_stage_record *stage, int64_t now_ms);

/* A task whose end is not recorded counts until its stage's end, or else until `now_ms`. */
int64_t vk_task_ms(const vk_stage_record *stage, const vk_task_record *task, int64_t now_ms);
/* The time so far of the stage's tasks that have not ended. */
int64_t vk_running_ms(const vk_stage_record *stage, int64_t now_ms);

/* At most 1, and 0 of nothing. */
static inline double vk_share_of(double part, double whole)
{
    return whole > 0 ? VK_MIN(part / whole, 1) : 0;
}
