/* What the scheduler is told. It copies what it keeps, except datasets (see dataset.h) and the
 * members marked "echoed", which must last until vk_sched_poll has returned false.
 * Events about unknown or finished jobs, stages, tasks and executors change nothing. */
#pragma once

#include "sched/records.h"

/* The job properties that the scheduler reads. */
#define VK_PROPERTY_GROUP "spark.jobGroup.id"
#define VK_PROPERTY_TAGS "spark.job.tags"
#define VK_PROPERTY_INTERRUPT "spark.job.interruptOnCancel"
#define VK_PROPERTY_POOL "spark.scheduler.pool"

typedef struct vk_job_spec {
    uint32_t id; /* The caller counts jobs, so that it can hand out an id at once (DAG-1). */
    const vk_dataset *dataset;
    bool map_stage; /* Run only the map side of `dataset`, which is a SHUFFLE (DAG-11). */
    const uint32_t *partitions; /* NULL for the first `partition_count`. Repeats are allowed. */
    uint32_t partition_count;
    const vk_conf *properties; /* May be NULL. */
    void *user;
    bool streams_results;  /* The program sees each as it comes, so none can be taken back. */
    const uint32_t *label; /* See records.h; usually NULL. */
} vk_job_spec;

/* A job must pass this before it is given an id and submitted (DAG-2, DAG-11). Any thread. */
bool vk_job_check(const vk_job_spec *job, vk_error *err);

typedef enum vk_cancel_scope {
    VK_CANCEL_JOB,
    VK_CANCEL_STAGE,
    VK_CANCEL_GROUP,
    VK_CANCEL_TAG,
    VK_CANCEL_ALL,
} vk_cancel_scope;

/* Whether cancelling a group, a tag or everything reaches a job with these properties. */
bool vk_cancel_covers(vk_cancel_scope scope, const char *name, const vk_conf *properties);

typedef struct vk_executor_resource {
    const char *name;
    const char *const *addresses;
    uint32_t address_count;
} vk_executor_resource;

typedef enum vk_loss_cause {
    VK_LOSS_CRASH,     /* Its running tasks are blamed, unless FAIL-3 excuses them. */
    VK_LOSS_BLAMELESS, /* It was killed, pre-empted or failed for reasons of its own. */
    VK_LOSS_WORKER,    /* Blameless, and all map outputs on its host are gone (FAIL-10). */
} vk_loss_cause;

typedef struct vk_task_end {
    vk_task_id id;
    vk_task_outcome outcome;
    const char *message;            /* Why it did not succeed. May be NULL. */
    const vk_task_metrics *metrics; /* Echoed; may be NULL. LIM-3 adds up `result_bytes`. */
    void *payload;                  /* Echoed: the result, accumulator updates, an exception. */
    uint64_t checksum;              /* Of a map output; equal for equal contents (FAIL-15). */
    const uint64_t *reducer_bytes;  /* See vk_attempt_info.wants_reducer_bytes. May be NULL. */
    vk_fetch_failure fetch;         /* With VK_TASK_FETCH_FAILED. */
} vk_task_end;

/* After each kind comes the member of vk_event that it uses. */
typedef enum vk_event_kind {
    VK_EVENT_TIMER, /* Due at vk_sched_next_timer. An early one is harmless. */
    VK_EVENT_STOP,  /* Fails all jobs, now and later. */

    VK_EVENT_JOB_SUBMITTED,   /* job */
    VK_EVENT_CANCEL,          /* cancel */
    VK_EVENT_STAGE_ENCODED,   /* encoded: the answer to VK_ACTION_STAGE_SUBMITTED. */
    VK_EVENT_PROFILE_ADDED,   /* profile, which has passed vk_profile_check. */
    VK_EVENT_SHUFFLE_DROPPED, /* id: no dataset names this shuffle any more. */
    VK_EVENT_DATASET_DROPPED, /* id: forget its cached blocks. */

    /* task.id. A queued task took a slot; send the end of the slot's last task first. A task that
     * was not queued has left LAUNCHING (FAIL-3). An end implies it. */
    VK_EVENT_TASK_RUNNING,
    VK_EVENT_TASK_REVOKED,  /* task.id: a queued task left the queue without running. */
    VK_EVENT_TASK_PROGRESS, /* task.id, task.metrics (SPEC-3). */
    /* task.id, task.metrics: its slot is free and its result is being fetched (LIM-2). An end must
     * follow. If the result would pass the limit, the scheduler ends the task itself. */
    VK_EVENT_TASK_FETCHING,
    VK_EVENT_TASK_ENDED,     /* task */
    VK_EVENT_KILL_TASK,      /* kill: the user kills one attempt, which is retried (CAN-3). */
    VK_EVENT_BARRIER_CALLED, /* ask. Always answered, unless the task ends first. */

    VK_EVENT_EXECUTOR_ADDED,        /* executor. Answered by EXECUTOR_ADDED or EXECUTOR_REFUSED. */
    VK_EVENT_HEARTBEAT,             /* id */
    VK_EVENT_EXECUTOR_DISCONNECTED, /* id: it gets no more tasks, and a loss follows (REG-2). */
    VK_EVENT_EXECUTOR_LOST,         /* loss */
    VK_EVENT_EXECUTOR_DECOMMISSIONED, /* id: it gets no more tasks, and a loss follows (DEC-1). */
    VK_EVENT_WORKER_LOST,             /* host.name: the map outputs there are gone (FAIL-10). */
    VK_EVENT_HOST_RACK,               /* host */

    VK_EVENT_BLOCK_ADDED,   /* block. A cached block that moves is added, then removed. */
    VK_EVENT_BLOCK_REMOVED, /* block */
    VK_EVENT_OUTPUT_MOVED,  /* moved (DEC-3) */
} vk_event_kind;

typedef struct vk_event {
    vk_event_kind kind;
    int64_t now_ms; /* On any clock that never goes back. */
    union {
        uint32_t id;
        vk_job_spec job;
        const vk_profile *profile;
        vk_task_end task;
        struct {
            vk_cancel_scope scope;
            uint32_t id;        /* Of a job or a stage. */
            const char *name;   /* Of a group or a tag. */
            bool future_jobs;   /* Refuse the group's later jobs too (CAN-2). */
            const char *reason; /* May be NULL. */
        } cancel;
        struct {
            uint32_t stage, attempt;
            void *user;         /* Kept even if the attempt has ended meanwhile. */
            const char *error;  /* If not NULL, the stage is aborted (DAG-9). */
            int64_t task_bytes; /* Of its largest task (LIM-1). */
        } encoded;
        struct {
            vk_task_id task;
            bool interrupt;
            const char *reason;
        } kill;
        struct {
            vk_task_id task;
            uint32_t executor; /* Where the answer goes. */
            bool gather;       /* allGather() rather than barrier(). */
            vk_bytes message;
        } ask;
        struct {
            vk_executor_info info;
            const char *rack; /* May be NULL. */
            const vk_executor_resource *resources;
            uint32_t resource_count;
        } executor;
        struct {
            uint32_t executor;
            vk_loss_cause cause;
            const char *reason;
        } loss;
        struct {
            const char *name, *rack;
        } host;
        struct {
            uint32_t dataset, partition, executor;
        } block;
        struct {
            uint32_t shuffle_id, map;
            vk_task_id writer;
            uint32_t executor; /* Its new place. */
        } moved;
    };
} vk_event;
