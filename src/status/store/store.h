/* The status store: what the events so far add up to. The API, the pages, the report, the
 * simulator and StatusTracker all read these structs; only vk_store_apply changes them.
 * Not locked. What a reader finds is borrowed until the next event. Times are as in event.h. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/list.h"
#include "base/memory/vec.h"
#include "status/event.h"

typedef VK_VEC(int32_t) vk_id_vec;

bool vk_ids_hold(const vk_id_vec *ids, int32_t id);

/* Counts by a text, such as kills by their reason. The counts are the map's values. */
typedef vk_strmap vk_tally;
#define VK_TALLY_COUNT(entry) ((int64_t)(uintptr_t)(entry)->value)

typedef struct vk_task_counts {
    int32_t active, succeeded, failed, killed;
} vk_task_counts;

static inline int64_t vk_task_counts_sum(vk_task_counts tasks)
{
    return (int64_t)tasks.active + tasks.succeeded + tasks.failed + tasks.killed;
}

typedef struct vk_executor_record {
    vk_link link, retired;
    const char *id, *host;    /* Never NULL. */
    const char *storage_host; /* With `port`; NULL until its storage registers. */
    int32_t number;           /* In order of first mention. */
    int32_t port, cores, profile;
    bool listed; /* False if only tasks mention it, or it died and is no longer retained. */
    bool active;
    bool excluded;
    int64_t excluded_since_ms,
        excluded_before_ms; /* The present exclusion, and the earlier ones' sum. */
    vk_id_vec excluded_stages;
    int64_t added_ms, removed_ms;
    const char *remove_reason;
    vk_pairs logs, attributes, resources;
    vk_task_counts tasks;
    int64_t total_tasks, task_ms, gc_ms, input_bytes, shuffle_read_bytes, shuffle_write_bytes;
    int64_t max_memory, on_heap, off_heap;
    int64_t blocks, memory_used, off_heap_used, disk_used;
    vk_peaks *peaks;
    int64_t references;
} vk_executor_record;

/* Small, with the rest packed elsewhere, because there can be millions. */
typedef struct vk_task_record {
    int64_t id;
    int64_t launched_ms, finished_ms; /* The second is 0 while it runs. */
    vk_executor_record *executor;
    const char *error;  /* What the API shows as errorMessage. */
    uint32_t detail_at; /* See vk_task_detail_of. */
    int32_t index, attempt, partition;
    uint8_t locality;
    uint8_t ending; /* A vk_ending, once `ended`. */
    bool ended;
    bool speculative;
    bool resubmitted; /* It succeeded, but its output was lost later. */
} vk_task_record;

typedef struct vk_task_detail {
    vk_usage usage;
    int64_t getting_result_ms;
    vk_bytes accumulators; /* As the API's JSON array; may be empty. */
} vk_task_detail;

typedef struct vk_block_record {
    vk_executor_record *executor;
    int32_t partition;
    vk_status_level level;
    int64_t memory_bytes, disk_bytes;
} vk_block_record;

typedef struct vk_rdd_record {
    vk_status_rdd info;
    bool stored;   /* Persisted, and used by a stage since: the API lists it. */
    vk_map blocks; /* Of vk_block_record, by partition and executor number. */
    int64_t references;
} vk_rdd_record;

/* One executor's part in one stage attempt. */
typedef struct vk_stage_share {
    vk_executor_record *executor;
    vk_task_counts tasks;
    int64_t task_ms, input_bytes, input_records, output_bytes, output_records;
    int64_t read_bytes, read_records, write_bytes, write_records;
    int64_t spill_memory_bytes, spill_disk_bytes;
    vk_peaks *peaks;
    bool excluded;
} vk_stage_share;

typedef enum vk_stage_status {
    VK_STAGE_STATUS_ACTIVE,
    VK_STAGE_STATUS_COMPLETE,
    VK_STAGE_STATUS_FAILED,
    VK_STAGE_STATUS_PENDING,
    VK_STAGE_STATUS_SKIPPED,
} vk_stage_status;

typedef struct vk_job_record vk_job_record;

typedef struct vk_stage_record {
    vk_link link, retired;
    struct vk_stage_record *earlier; /* The retained attempt before this one. */
    int32_t id, attempt;
    vk_stage_status status;
    int32_t task_count, profile;
    const char *name, *details, *pool; /* Never NULL. */
    const char *description, *failure;
    int64_t submitted_ms, first_launch_ms, completed_ms;
    vk_id_vec parents;
    vk_id_vec job_ids; /* The jobs that it ran for, or else those that listed it. */
    VK_VEC(vk_rdd_record *) rdds;
    bool barrier;
    bool push_enabled;
    int32_t push_mergers;

    vk_task_counts tasks, speculative;
    int32_t speculative_count;
    int32_t completed_indices;
    vk_tally kills;
    vk_usage usage; /* The sum over its tasks, retained or not. */
    vk_peaks *peaks;
    char *accumulators; /* As the API's JSON array, or NULL. */
    vk_pairs functions; /* Whether each ran compiled. */
    vk_map shares;      /* Of vk_stage_share, by executor number. */

    VK_VEC(vk_task_record) task_rows; /* In the order of launch. */
    int64_t dropped_rows;             /* Finished tasks that are no longer retained. */
    vk_buf task_details;
    vk_map done_indices; /* Words of a sparse bit set. */
} vk_stage_record;

static inline bool vk_stage_is_over(const vk_stage_record *stage)
{
    return stage->status != VK_STAGE_STATUS_ACTIVE && stage->status != VK_STAGE_STATUS_PENDING;
}

/* As in Spark's API, a task whose output was lost counts again, as failed. */
typedef struct vk_stage_sums {
    int64_t stages, skipped_stages;
    int64_t running_tasks, succeeded_tasks, failed_tasks, killed_tasks;
    int64_t task_ms, shuffled_bytes, spilled_bytes;
} vk_stage_sums;

static inline int64_t vk_stage_sums_tasks(const vk_stage_sums *sums)
{
    return sums->running_tasks + sums->succeeded_tasks + sums->failed_tasks + sums->killed_tasks;
}

typedef enum vk_job_status {
    VK_JOB_STATUS_RUNNING,
    VK_JOB_STATUS_SUCCEEDED,
    VK_JOB_STATUS_FAILED,
    VK_JOB_STATUS_UNKNOWN,
} vk_job_status;

typedef struct vk_query_record {
    int32_t id;
    const char *description, *plan; /* Never NULL. The plan is the last one. */
    const char *failure;            /* As in vk_status_query. */
    int64_t submitted_ms, completed_ms;
    vk_id_vec job_ids;
} vk_query_record;

struct vk_job_record {
    vk_link link, retired;
    int32_t id;
    vk_job_status status;
    const char *name, *pool; /* Never NULL. */
    const char *description, *group, *failure;
    const char *tags; /* Separated by commas. */
    int64_t submitted_ms, completed_ms;
    vk_id_vec stage_ids;
    const vk_query_record *query; /* Or NULL. */
    int64_t task_count, skipped_tasks, completed_indices;
    vk_task_counts tasks;
    int32_t active_stages, completed_stages, skipped_stages, failed_stages;
    vk_tally kills;
    vk_map done_indices, done_stages; /* Only while it runs. */
    vk_stage_sums forgotten;          /* Of its stages that are no longer retained. */
};

/* The most that is kept of what has finished; 0 keeps everything. */
typedef struct vk_retention {
    int64_t jobs, stages, tasks_per_stage, tasks, dead_executors;
} vk_retention;

vk_retention vk_retention_of(const vk_conf *conf);

/* Signs that events were lost before they reached the log. */
typedef struct vk_gaps {
    int64_t unstarted_tasks; /* An end without a start. */
    int64_t absent_tasks;    /* Successes that a completed stage lacks. */
    int64_t stray_tasks;     /* Of a stage that was never submitted. */
    int64_t unended_stages, stray_stages;
    int64_t unended_jobs;
    int64_t unadded_executors;
} vk_gaps;

typedef struct vk_store {
    /* The application. `id` is NULL until APP_START; `version` is "" if no event gave one. */
    const char *id, *attempt, *name, *user, *version;
    int64_t start_ms, end_ms;
    int64_t latest_ms; /* The latest time in any event. */
    bool completed;
    int32_t exit_code;
    vk_pairs environment[VK_SECTION_COUNT]; /* Sorted by key. */
    VK_VEC(vk_status_profile) profiles;

    vk_list jobs, stages, executors; /* Of records, in order of first mention. */
    vk_map rdds;                     /* Of vk_rdd_record, by id. */
    int64_t jobs_ended[2];           /* Succeeded and failed, retained or not. */
    int64_t dropped_jobs, dropped_stages, dropped_executors;
    vk_strmap forgotten_by_pool;       /* The vk_stage_sums of the dropped stages. */
    VK_VEC(vk_query_record *) queries; /* In order of their start. */

    struct vk_store_index *index;
} vk_store;

vk_store *vk_store_new(vk_retention retention);
void vk_store_free(vk_store *store);
vk_status_listener vk_store_apply; /* `user` is the store. Any event in any order is safe. */

/* These give NULL for what is unknown or no longer retained. */
const vk_job_record *vk_store_job(const vk_store *store, int32_t id);
const vk_stage_record *vk_store_stage(const vk_store *store, int32_t id); /* Its last attempt. */
const vk_stage_record *vk_store_attempt(const vk_store *store, int32_t id, int32_t attempt);
const vk_query_record *vk_store_query(const vk_store *store, int32_t id);
const char *vk_store_setting(const vk_store *store, const char *key);

vk_task_detail vk_task_detail_of(const vk_stage_record *stage, const vk_task_record *task);
int32_t vk_store_slots(const vk_store *store, const vk_executor_record *executor);
vk_gaps vk_store_gaps(const vk_store *store);
/* Its last stage's end, if its own is not recorded; 0 while it runs. */
int64_t vk_job_end_ms(const vk_store *store, const vk_job_record *job);
bool vk_job_lacks_its_end(const vk_store *store, const vk_job_record *job);

int64_t vk_query_ms(const vk_query_record *query, int64_t now_ms);
/* Appends the stages that its jobs ran. */
void vk_query_stages(const vk_store *store, const vk_query_record *query, vk_id_vec *ids);
const char *vk_query_status_name(const vk_store *store, const vk_query_record *query);

const char *vk_job_status_name(vk_job_status status);
const char *vk_stage_status_name(vk_stage_status status);
