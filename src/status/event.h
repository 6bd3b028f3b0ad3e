/* Listener events: what happened in an application, the same whether it is live or in a log.
 * An event borrows all that it points to, for the call that it is passed to. Texts may be NULL
 * unless a comment says otherwise. Times are milliseconds since 1970, and 0 where unknown. */
#pragma once

#include "base/memory/mem.h"
#include "status/usage.h"

typedef struct vk_pair {
    const char *key, *value; /* Neither is NULL. */
} vk_pair;

typedef struct vk_pairs {
    const vk_pair *items;
    size_t count;
} vk_pairs;

typedef struct vk_ids {
    const int32_t *items;
    size_t count;
} vk_ids;

/* Zeroed is "not persisted". */
typedef struct vk_status_level {
    bool disk, memory, off_heap, deserialized;
    uint8_t replicas;
} vk_status_level;

typedef struct vk_status_rdd {
    int32_t id;
    int32_t partitions;
    const char *name;
    const char *call_site;
    const char *scope; /* Spark's operator group, as JSON text. Vonk leaves it NULL. */
    vk_ids parents;
    vk_status_level level;
    bool barrier;
    uint8_t determinism; /* A vk_determinism. */
} vk_status_rdd;

/* A user's named accumulator. Spark's internal and SQL ones are left out. */
typedef struct vk_status_accumulator {
    int64_t id;
    const char *name, *update, *value;
} vk_status_accumulator;

typedef struct vk_status_accumulators {
    const vk_status_accumulator *items;
    size_t count;
} vk_status_accumulators;

/* One attempt of a stage. */
typedef struct vk_status_stage {
    int32_t id, attempt;
    int32_t task_count; /* The tasks that this attempt has to run. */
    int32_t profile;
    const char *name;    /* "count at job.py:12" */
    const char *details; /* A longer call site. */
    const char *failure; /* STAGE_COMPLETED only; NULL for a success. */
    int64_t submitted_ms, completed_ms;
    vk_ids parents;
    const vk_status_rdd *rdds; /* The stage's last RDD first. */
    size_t rdd_count;
    vk_status_accumulators accumulators;
    vk_pairs functions; /* STAGE_COMPLETED, and only Vonk's: whether each ran compiled. */
    bool push_enabled;
    int32_t push_mergers;
} vk_status_stage;

typedef struct vk_status_job {
    int32_t id;
    const vk_status_stage *stages; /* JOB_START: with those that will be skipped. */
    size_t stage_count;
    const char *failure; /* JOB_END; NULL for a success. */
} vk_status_job;

/* Spark's task end reasons. */
typedef enum vk_ending {
    VK_ENDING_SUCCESS,
    VK_ENDING_EXCEPTION,
    VK_ENDING_FETCH_FAILED,
    VK_ENDING_EXECUTOR_LOST,
    VK_ENDING_RESULT_LOST,
    VK_ENDING_KILLED,
    VK_ENDING_COMMIT_DENIED,
    VK_ENDING_RESUBMITTED, /* Repeats a task that had succeeded, and whose output is gone. */
    VK_ENDING_UNKNOWN,
} vk_ending;

/* These two count as killed rather than failed. */
static inline bool vk_ending_is_kill(vk_ending ending)
{
    return ending == VK_ENDING_KILLED || ending == VK_ENDING_COMMIT_DENIED;
}

typedef struct vk_status_failure {
    const char *type;     /* EXCEPTION: the class, such as "ValueError". */
    const char *message;  /* Also why it was killed, or why its executor was lost. */
    const char *trace;    /* EXCEPTION: the whole text that users see. */
    const char *executor; /* FETCH_FAILED: who should have had the block, and on which host. */
    const char *host;
    int32_t port, shuffle, map_index, reduce;
    int64_t map_task;
    bool caused_by_app; /* EXECUTOR_LOST */
} vk_status_failure;

/* One attempt of a task. TASK_END repeats what TASK_START said. */
typedef struct vk_status_task {
    int64_t id;
    int32_t stage, stage_attempt;
    int32_t index, attempt, partition;
    uint8_t locality; /* A vk_locality. */
    bool speculative;
    bool writes_shuffle; /* TASK_END: a map task rather than a result task. */
    const char *executor, *host;
    int64_t launched_ms, getting_result_ms, finished_ms;

    /* TASK_END only. Each pointer may be NULL. */
    vk_ending ending;
    const vk_status_failure *failure;
    const vk_usage *usage; /* See vk_usage_of. */
    const vk_peaks *peaks;
    vk_status_accumulators accumulators;
} vk_status_task;

typedef struct vk_status_executor {
    const char *id; /* "driver" in local mode. */
    const char *host;
    const char *reason;        /* EXECUTOR_REMOVED */
    int32_t cores, profile;    /* EXECUTOR_ADDED */
    vk_pairs logs, attributes; /* EXECUTOR_ADDED. Logs are addresses under "stderr" and so on. */
    vk_pairs resources;        /* EXECUTOR_ADDED: "gpu" and its addresses, "0,1". */
    int32_t port;              /* STORAGE_ADDED and _REMOVED */
    int64_t memory;            /* STORAGE_ADDED: bytes for cached blocks. */
    int64_t on_heap, off_heap; /* STORAGE_ADDED: how that divides; both 0 if unknown. */
} vk_status_executor;

/* An executor, or else a whole host, is excluded or let back in. */
typedef struct vk_status_exclusion {
    const char *executor, *host;
    bool lifted;
    bool for_stage;
    int32_t stage, stage_attempt;
    int32_t failures;
} vk_status_exclusion;

/* A cached partition came, moved or (with a zeroed level) went. UNPERSIST has only `rdd`. */
typedef struct vk_status_block {
    int32_t rdd, partition;
    const char *executor, *host;
    int32_t port;
    vk_status_level level;
    int64_t memory_bytes, disk_bytes;
} vk_status_block;

typedef struct vk_status_request {
    const char *name; /* "cores", "memory" (in MiB), "cpus", "gpu" */
    double amount;
    const char *script, *vendor;
    bool per_task;
} vk_status_request;

typedef struct vk_status_profile {
    int32_t id;
    const vk_status_request *requests;
    size_t request_count;
} vk_status_profile;

typedef enum vk_section {
    VK_SECTION_RUNTIME,
    VK_SECTION_SPARK,
    VK_SECTION_HADOOP,
    VK_SECTION_SYSTEM,
    VK_SECTION_METRICS,
    VK_SECTION_CLASSPATH,
    VK_SECTION_COUNT
} vk_section;

typedef struct vk_status_app {
    const char *version;                    /* LOG_START */
    const char *id, *attempt, *name, *user; /* APP_START */
    vk_pairs driver_logs, driver_attributes;
    int32_t exit_code; /* APP_END */
} vk_status_app;

/* The highest readings of one executor while a stage ran. */
typedef struct vk_status_peaks {
    const char *executor;
    int32_t stage, stage_attempt;
    const vk_peaks *peaks;
} vk_status_peaks;

/* One of Spark SQL's queries. */
typedef struct vk_status_query {
    int32_t id;
    const char *description; /* QUERY_START */
    const char *plan;        /* QUERY_START and QUERY_REPLANNED */
    const char *failure;     /* QUERY_END: "" for a success, and NULL before Spark 3.4. */
} vk_status_query;

/* Each kind names the member that it fills. */
typedef enum vk_status_kind {
    VK_STATUS_LOG_START,        /* app */
    VK_STATUS_APP_START,        /* app */
    VK_STATUS_APP_END,          /* app */
    VK_STATUS_ENVIRONMENT,      /* environment */
    VK_STATUS_PROFILE_ADDED,    /* profile */
    VK_STATUS_JOB_START,        /* job, properties */
    VK_STATUS_JOB_END,          /* job */
    VK_STATUS_STAGE_SUBMITTED,  /* stage, properties */
    VK_STATUS_STAGE_COMPLETED,  /* stage */
    VK_STATUS_TASK_START,       /* task */
    VK_STATUS_TASK_END,         /* task */
    VK_STATUS_EXECUTOR_ADDED,   /* executor */
    VK_STATUS_EXECUTOR_REMOVED, /* executor */
    VK_STATUS_STORAGE_ADDED,    /* executor: Spark's BlockManagerAdded */
    VK_STATUS_STORAGE_REMOVED,  /* executor */
    VK_STATUS_EXCLUSION,        /* exclusion */
    VK_STATUS_BLOCK_UPDATED,    /* block */
    VK_STATUS_UNPERSIST,        /* block */
    /* Only Spark's logs have the rest. */
    VK_STATUS_STAGE_PEAKS,     /* peaks */
    VK_STATUS_QUERY_START,     /* query */
    VK_STATUS_QUERY_REPLANNED, /* query */
    VK_STATUS_QUERY_END,       /* query */
} vk_status_kind;

typedef struct vk_status_event {
    vk_status_kind kind;
    int64_t time_ms;     /* Not read for stages and tasks, which have times of their own. */
    vk_pairs properties; /* The job's local properties: its pool, group, description, tags. */
    union {
        vk_status_app app;
        vk_pairs environment[VK_SECTION_COUNT];
        vk_status_profile profile;
        vk_status_job job;
        vk_status_stage stage;
        vk_status_task task;
        vk_status_executor executor;
        vk_status_exclusion exclusion;
        vk_status_block block;
        vk_status_peaks peaks;
        vk_status_query query;
    };
} vk_status_event;

typedef void vk_status_listener(void *user, const vk_status_event *event);

/* Copies all that `event` points to into `arena`, and makes it point there. */
void vk_status_event_keep(vk_status_event *event, vk_arena *arena);

const char *vk_pairs_get(vk_pairs pairs, const char *key); /* NULL if it is absent. */
const char *vk_ending_name(vk_ending ending);              /* "ExceptionFailure" */
