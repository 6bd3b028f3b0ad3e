/* The steps of vk_sim_workload_build, in order, and what they share. */
#pragma once

#include "sim/workload.h"

enum {
    VK_SIM_PROMPT_MS = 1000,   /* A thread that only waits for a job goes on within this. */
    VK_SIM_LATE_STAMP_MS = 20, /* Spark wakes a failed job's thread before it stamps the end. */
};

typedef struct vk_sim_rebuild {
    vk_sim_workload *workload;
    vk_map executors; /* Positions plus one, by record number. */
    int64_t guessed_tasks, total_tasks;
    int64_t vanished_tasks; /* Of stages that a job needed, but that left no event. */
} vk_sim_rebuild;

bool vk_sim_rebuild_executors(vk_sim_rebuild *rebuild, vk_error *err);
bool vk_sim_rebuild_graph(vk_sim_rebuild *rebuild, vk_error *err);
void vk_sim_rebuild_slot_times(vk_sim_workload *workload);
void vk_sim_rebuild_warmups(vk_sim_workload *workload);
void vk_sim_rebuild_locality(vk_sim_workload *workload);
void vk_sim_rebuild_job_order(vk_sim_workload *workload);
void vk_sim_rebuild_cancellations(vk_sim_workload *workload);

/* Part of the graph's step: fills `stage->tasks` from all attempts of its record. */
bool vk_sim_rebuild_tasks(vk_sim_rebuild *rebuild, vk_sim_stage *stage, vk_error *err);

/* A recorded time as one of the workload, kept within its jobs' span. */
static inline int64_t vk_sim_moment(const vk_sim_workload *workload, int64_t recorded_ms)
{
    if (recorded_ms <= workload->origin_ms) return 0;
    return VK_MIN(recorded_ms - workload->origin_ms, workload->recorded_ms);
}

/* The first that was submitted: a skipped stage that runs after a loss starts at a later one. */
static inline const vk_stage_record *vk_sim_first_attempt(const vk_stage_record *record)
{
    const vk_stage_record *first = record;
    while ((record = record->earlier))
        if (record->submitted_ms || record->task_rows.count) first = record;
    return first;
}

static inline bool vk_sim_failed_by_itself(const vk_task_record *row)
{
    return row && row->ended && !row->resubmitted &&
           (row->ending == VK_ENDING_EXCEPTION || row->ending == VK_ENDING_RESULT_LOST);
}

static inline bool vk_sim_is_placed(const vk_sim_task *task)
{
    return task->recorded_run && task->recorded_executor != VK_SIM_NONE;
}

static inline int64_t vk_sim_within(int64_t value, int64_t least, int64_t most)
{
    return VK_MAX(VK_MIN(value, most), least);
}

/* Maps that hold positions keep them plus one, so that an absent key gives VK_SIM_NONE. */
static inline uint32_t vk_sim_position(const void *value)
{
    return (uint32_t)(uintptr_t)value - 1;
}

static inline void *vk_sim_position_value(size_t position)
{
    return (void *)(uintptr_t)(position + 1);
}

static inline bool vk_sim_ids_hold(const vk_sim_ids *ids, uint32_t id)
{
    VK_EACH (held, ids)
        if (*held == id) return true;
    return false;
}
