/* The memory that a task's operators share. Each reports what it holds, and is told when to
 * spill. Live values cannot be counted, so while there are any the process's growth counts too. */
#pragma once

#include "data/merge.h"
#include "ops/task.h"

/* One operator's share. Set `task`; the rest starts zeroed. */
typedef struct vk_budget {
    vk_task *task;
    bool has_live_values;

    int64_t held;
    int64_t uncounted; /* The growth that no operator reported, charged to this one's values. */
    int64_t next_report;
    int64_t looked_at_ns;
} vk_budget;

bool vk_budget_report(vk_budget *budget, int64_t held);

/* Call after each record or batch. True if the operator should spill now. No call is passed over
 * while there are live values, since a few of them can fill the budget. */
static inline bool vk_budget_exceeded(vk_budget *budget, size_t held)
{
    if (!budget->has_live_values && (int64_t)held < budget->next_report) return false;
    return vk_budget_report(budget, (int64_t)held);
}

/* The operator has let go of all that it held, having written `disk_bytes`. */
void vk_budget_spilled(vk_budget *budget, int64_t disk_bytes);
void vk_budget_release(vk_budget *budget);
/* Freed memory that stayed resident would be taken for the next task's starting size. */
void vk_budget_end_task(const vk_task *task);

/* Where an operator spills. Their merge leaves most of the budget to the operator that it feeds. */
static inline vk_runs vk_task_runs(vk_task *task, const vk_run_order *order, void *user)
{
    return (vk_runs){order, user, task->scratch, &task->err, (size_t)task->memory_budget / 4};
}

/* The most that one pile keeps in memory. Decoded, it can be twenty times as large. */
static inline size_t vk_pile_limit(const vk_task *task)
{
    return (size_t)task->memory_budget / 32;
}
