/* Accumulator updates on their way from tasks to the language, and to listeners (ACC-1).
 * Spark: DAGScheduler.updateAccumulators. */
#pragma once

#include "driver/jobs/stages.h"

#include <pthread.h>

typedef struct vk_accumulators {
    void (*merge_updates)(void *user, vk_bytes updates, vk_named_updates *named);
    void *user;
    vk_named_updates named; /* Of the task that has just ended. */

    /* Without `merge_updates` they wait here, for any thread to take. */
    _Atomic bool has_updates;
    pthread_mutex_t lock;
    vk_buf updates;
} vk_accumulators;

void vk_accumulators_init(vk_accumulators *accumulators, const vk_driver_options *options);
/* Merges or holds the updates that an action brings. Call it before listeners hear of that. */
void vk_accumulators_follow(vk_driver *driver, const vk_action *action);
vk_status_accumulators vk_accumulators_of_stage(const vk_stage_run *run, vk_arena *arena);
void vk_accumulators_free(vk_accumulators *accumulators);
