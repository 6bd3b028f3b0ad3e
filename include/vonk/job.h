/* The scheduler's own surface: jobs in the background, their properties, cancelling, and events.
 * See vonk.h for the common rules. */
#ifndef VONK_JOB_H
#define VONK_JOB_H

#include <vonk/rdd.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vonk_job vonk_job;

/* Gets each partition's records once, in any order, and borrows them until it returns. It runs on
 * the engine's thread, so it must be quick. It may make RDDs and submit jobs, but nothing waits
 * there: actions, vonk_add_file, vonk_add_listener and vonk_job_finish on a running job give an
 * error, and the other calls that wait return at once. False fails the job. */
typedef bool vonk_result_handler(void *user, uint32_t partition, const vonk_records *records);

/* Starts computing the given partitions, or with NULL all of them. `handler` may be NULL; `user`
 * must last until the job ends. Never NULL: a job that could not start has ended with its error.
 * The caller passes it to vonk_job_finish. */
VONK_API vonk_job *vonk_submit(vonk_rdd *rdd, const uint32_t *partitions, uint32_t count,
                               vonk_result_handler *handler, void *user);
/* The same for only the map side of the shuffle that made `rdd`. Later jobs reuse its output. */
VONK_API vonk_job *vonk_submit_map_stage(vonk_rdd *rdd);

/* -1 for a job that could not start. */
VONK_API int64_t vonk_job_id(const vonk_job *job);
/* True if the job has ended. A negative time-out is none. */
VONK_API bool vonk_job_wait(vonk_job *job, int64_t timeout_ms);
/* Does not block. `reason` may be NULL. */
VONK_API void vonk_job_cancel(vonk_job *job, const char *reason);
/* Waits for a map-stage job, and gives the bytes that it wrote for a partition; 0 if it failed. */
VONK_API uint64_t vonk_job_shuffle_bytes(vonk_job *job, uint32_t partition);
/* Waits for the job, frees it, and returns its outcome. No other thread may be using it. */
VONK_API vonk_error *vonk_job_finish(vonk_job *job);

/* Properties go with the jobs that the calling thread starts later. NULL removes one. */
VONK_API vonk_error *vonk_set_property(vonk_context *context, const char *key, const char *value);
VONK_API vonk_error *vonk_set_pool(vonk_context *context, const char *pool);
VONK_API vonk_error *vonk_set_group(vonk_context *context, const char *group,
                                    const char *description);
/* `tags` has commas between them. */
VONK_API vonk_error *vonk_set_tags(vonk_context *context, const char *tags);

/* These do not block, and ignore a name that no job has. */
VONK_API void vonk_cancel_group(vonk_context *context, const char *group);
VONK_API void vonk_cancel_tag(vonk_context *context, const char *tag);
VONK_API void vonk_cancel_all(vonk_context *context);
/* Kills one attempt, which is retried and not counted as a failure. False if it is not running. */
VONK_API bool vonk_kill_task(vonk_context *context, int64_t task_id);

/* Later versions may add kinds. */
typedef enum vonk_event_kind {
    VONK_JOB_STARTED,
    VONK_JOB_ENDED,
    VONK_STAGE_STARTED,
    VONK_STAGE_ENDED,
    VONK_TASK_STARTED,
    VONK_TASK_ENDED,
    VONK_EXECUTOR_ADDED,
    VONK_EXECUTOR_REMOVED,
    VONK_EXCLUDED, /* An executor, or without one a host; for one stage, or without one for all. */
    VONK_UNEXCLUDED,
} vonk_event_kind;

/* What does not apply to the kind is -1 or NULL. Later versions may add fields at the end. */
typedef struct vonk_event {
    vonk_event_kind kind;
    int64_t time_ms; /* Since 1970. */
    int64_t job, stage, task, partition;
    int64_t attempt;     /* Of the task, or else of the stage. */
    int64_t task_count;  /* Of the stage. */
    int64_t duration_ms; /* Of the task or stage that ended. */
    const char *executor, *host;
    const char *failure;  /* NULL for a success. */
    const char *locality; /* Of the task: "PROCESS_LOCAL", "NODE_LOCAL" and so on. */
    const char *pool;     /* Of the job or stage that started; "default" if it asked for none. */
    int64_t failures;     /* Those that caused the exclusion. */
    bool speculative;     /* The task is a second copy of a slow one. */
} vonk_event;

/* Gets events in order, on a thread of Vonk's, and borrows each until it returns. */
typedef void vonk_listener(void *user, const vonk_event *event);

/* `user` must last until the stop. */
VONK_API vonk_error *vonk_add_listener(vonk_context *context, vonk_listener *listener, void *user);
/* Returns once the listeners have had every event so far. */
VONK_API void vonk_flush_listeners(vonk_context *context);

#ifdef __cplusplus
}
#endif

#endif
