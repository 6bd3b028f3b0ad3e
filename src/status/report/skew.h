/* Whether a stage's work is even: the one definition, for the report and the stage's page. */
#pragma once

#include "status/store/store.h"

/* Over the tasks that succeeded and those that still run. */
typedef struct vk_skew {
    const vk_task_record *slowest; /* NULL if there is no such task. */
    int64_t slowest_ms;
    int64_t median_ms; /* -1 until a task has succeeded. */
    int64_t slow_ms;   /* A task that takes this long stands out. */
    int64_t cost_ms;   /* How much sooner the stage would end had no task been slow. */
    bool is_skewed;
} vk_skew;

vk_skew vk_skew_of(const vk_stage_record *stage, int64_t now_ms);
char *vk_skew_describe(const vk_stage_record *stage,
                       const vk_skew *skew); /* The caller frees it. */
