/* Which task set is served first: FIFO and FAIR scheduling.
 *
 * Owns:  the tree of pools, and the order of each one's children.
 * Calls: no other module.
 * Spark: Pool, Schedulable, SchedulableBuilder, SchedulingAlgorithm. */
#pragma once

#include "sched/state.h"

/* Makes the root and the configured pools. */
void vk_pools_init(vk_sched *sched);
/* The root under FIFO. An unknown name makes a pool, with a warning (FAIR-6). */
struct pool *vk_pool_for_job(vk_sched *sched, const vk_job_info *job);
uint64_t vk_pools_name_prefix(const char *name);
/* Call this after changing `has_pending`. */
void vk_pools_note_change(vk_sched *sched, struct schedulable *schedulable);
/* A set's task has started (1) or ended (-1). */
void vk_pools_count_running(vk_sched *sched, struct schedulable *set, int change);
/* Brings every pool's `order` up to date. Spark: getSortedTaskSetQueue. */
void vk_pools_sort(vk_sched *sched);
/* Sorts, and gives the first set that has pending tasks, or NULL. */
struct schedulable *vk_pools_first(vk_sched *sched);
void vk_pools_free(vk_sched *sched);
