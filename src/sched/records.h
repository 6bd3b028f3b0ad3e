/* What the scheduler shows of its jobs, stages, tasks and executors. It owns all of these, and
 * callers only read them. They are live: a reader sees the newest values. */
#pragma once

#include "base/memory/map.h"
#include "base/metrics.h"
#include "sched/config.h"
#include "sched/dataset.h"

/* Rising from 0. A queued task that is taken back leaves a gap. */
typedef int64_t vk_task_id;
#define VK_NO_TASK ((vk_task_id)-1)

/* The caller numbers executors as it likes, below this. */
#define VK_NO_EXECUTOR UINT32_MAX

typedef struct vk_executor_info {
    uint32_t id;
    const char *name; /* Spark's executor id, such as "0" or "driver". */
    const char *host;
    uint32_t cores;
    uint32_t profile;
    void *user;
} vk_executor_info;

/* A label is what messages call a job or a stage: its id, unless `vonk simulate` supplies the id
 * that it had in the recording. */
#define VK_NO_LABEL UINT32_MAX

typedef struct vk_stage_info {
    uint32_t id, label;
    const vk_dataset *dataset; /* What its tasks compute. */
    const vk_dataset *shuffle; /* The SHUFFLE dataset that it writes for; NULL in a result stage. */
    const vk_dataset *const *datasets; /* All that it holds, `dataset` first. */
    uint32_t dataset_count;
    /* By id, those of them that it reads only from the cache, without their lineage (COST-7). */
    vk_map truncated;
    const uint32_t *parent_ids; /* Rising. */
    uint32_t parent_count;
    uint32_t partitions; /* Tasks in a complete run. */
    uint32_t attempts;   /* Made so far. */
    uint32_t profile;
    bool barrier;
} vk_stage_info;

/* Whether `dataset`, which the stage holds, is one through which it reads a shuffle. */
static inline bool vk_stage_fetches(const vk_stage_info *stage, const vk_dataset *dataset)
{
    return dataset->layout == VK_LAYOUT_SHUFFLE && !vk_map_get(&stage->truncated, dataset->id);
}

typedef struct vk_job_info {
    uint32_t id, label;
    void *user;
    vk_conf properties;
    const vk_stage_info *const *stages; /* At its start, by rising id; skipped ones too. */
    uint32_t stage_count;
    int64_t submitted_ms;
} vk_job_info;

/* One attempt of a stage, and so one task set. It lasts from VK_ACTION_STAGE_SUBMITTED to
 * VK_ACTION_STAGE_RELEASED. Its tasks can outlive its jobs, and the datasets need not. */
typedef struct vk_attempt_info {
    const vk_stage_info *stage;
    uint32_t number;        /* From 0. */
    const vk_job_info *job; /* Whose properties its tasks carry (DAG-8). */
    void *user;             /* From VK_EVENT_STAGE_ENCODED; NULL before. */
    const char *pool;       /* NULL under FIFO. */
    uint64_t epoch;
    bool wants_reducer_bytes; /* Its map tasks should report their bytes for each reducer. */
    uint32_t tasks, running, succeeded, failed;
    int64_t submitted_ms;
} vk_attempt_info;

typedef struct vk_task_resource {
    const char *name;
    const char *address;
} vk_task_resource;

/* One attempt of a task. */
typedef struct vk_task_info {
    vk_task_id id;
    const vk_attempt_info *attempt;
    const vk_executor_info *executor;
    uint32_t index;     /* In its task set. */
    uint32_t partition; /* Of the stage's dataset. */
    uint32_t number;    /* Earlier attempts of this task in this set. */
    uint32_t cpus;
    vk_locality locality;
    bool speculative;
    int64_t launched_ms;
    const vk_task_resource *resources; /* One for each address that it holds. */
    uint32_t resource_count;
    /* In a barrier stage, the executor of each of the attempt's tasks in partition order. */
    const vk_executor_info *const *peers;
} vk_task_info;

typedef enum vk_task_outcome {
    VK_TASK_SUCCEEDED,
    VK_TASK_FAILED,       /* An error or a crash in the task. It counts (FAIL-2). */
    VK_TASK_FATAL,        /* A retry cannot help: an unencodable task or result, existing output. */
    VK_TASK_FETCH_FAILED, /* It could not read a map output, or a truncated dataset's block. */
    VK_TASK_KILLED,
    VK_TASK_RESULT_LOST,
    /* Only the scheduler says these. */
    VK_TASK_EXECUTOR_LOST,
    VK_TASK_RESUBMITTED, /* A second end: it had succeeded, and its output is gone (FAIL-11). */
} vk_task_outcome;

/* Which map output could not be read. */
typedef struct vk_fetch_failure {
    uint32_t shuffle_id; /* VK_NO_SHUFFLE for the block of a truncated dataset. */
    uint32_t map;        /* UINT32_MAX if no single output is to blame. */
    uint32_t executor;   /* That should have served it; VK_NO_EXECUTOR if its place was unknown. */
    vk_task_id writer;   /* The output that was asked for; VK_NO_TASK if that is not known. */
} vk_fetch_failure;

/* Where one map's output is. The id of the task that wrote it is its identity. */
typedef struct vk_map_output {
    vk_task_id writer; /* VK_NO_TASK while it is missing. */
    uint32_t executor;
} vk_map_output;

typedef struct vk_shuffle_info {
    uint32_t id;
    uint32_t maps, available;
    uint64_t version; /* Rises with each change, so that an encoded table can be kept. */
    const vk_map_output *outputs; /* By map. */
} vk_shuffle_info;
