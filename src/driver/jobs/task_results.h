/* Gives the ends of tasks to the scheduler, after fetching a result that was too large to come
 * along (LIM-2). Spark: TaskResultGetter. */
#pragma once

#include "driver/executors/peers.h"
#include "driver/jobs/results.h"

/* What is echoed with a task's end. */
typedef struct vk_task_payload {
    const vk_task_ending *end;
    vk_mapped *mapped; /* Or NULL if the result is in `end`. */
    int64_t fetch_began_ms;
} vk_task_payload;

typedef struct vk_task_results {
    vk_task_id wanted; /* The last that the scheduler asked to have fetched. */
    VK_VEC(uint64_t) reducer_bytes;
} vk_task_results;

void vk_task_results_take(vk_peer *peer, const vk_task_ending *end);
void vk_task_results_keep_spill_points(const vk_action *ended);
void vk_task_results_free(vk_task_results *results);
