/* What the scheduler asks for and announces, in the order that listeners must see it (BUS-1).
 * Everything that an action points at lasts until vk_sched_poll has returned false. */
#pragma once

#include "sched/records.h"

/* After each kind come the members of vk_action that it uses. */
typedef enum vk_action_kind {
    VK_ACTION_JOB_STARTED, /* job */
    /* end.task, end.position, end.payload: once for each position of the job's partition list.
     * The job is end.task->attempt->job. The task's TASK_ENDED comes just before. */
    VK_ACTION_RESULT,
    /* job: its results so far came from a map output that has since changed. Throw them away with
     * the updates held for them. Every position will come again (FAIL-16). */
    VK_ACTION_DISCARD_RESULTS,
    /* job_end, text. Each submitted job gets one, after which its datasets may go. */
    VK_ACTION_JOB_ENDED,

    /* attempt. Encode the stage and answer with VK_EVENT_STAGE_ENCODED, at once or later: no task
     * is launched before that. An attempt without tasks needs no answer. */
    VK_ACTION_STAGE_SUBMITTED,
    VK_ACTION_STAGE_COMPLETED, /* attempt; text is NULL or why it failed. */
    /* attempt: it is answered and its last task has ended, so free `attempt->user`. */
    VK_ACTION_STAGE_RELEASED,

    VK_ACTION_LAUNCH, /* task: send it to its executor, which has room. TASK_STARTED follows. */
    /* task: send it to its executor, to run in order of arrival as cores come free. Until
     * VK_EVENT_TASK_RUNNING it is pending, and listeners know nothing of it. */
    VK_ACTION_QUEUE,
    /* task: take it out of the queue and answer VK_EVENT_TASK_REVOKED, unless it has started. */
    VK_ACTION_REVOKE,
    VK_ACTION_KILL,            /* kill, text. The task's end is still expected. */
    VK_ACTION_TASK_STARTED,    /* task */
    VK_ACTION_TASK_FETCHING,   /* task: go on and fetch its result. */
    VK_ACTION_TASK_ENDED,      /* end, text */
    VK_ACTION_TASK_SPECULATED, /* copy: a straggler now waits for a copy. */
    VK_ACTION_BARRIER_ANSWER,  /* answer; text is NULL or why the call failed. */

    VK_ACTION_EXECUTOR_ADDED,   /* executor */
    VK_ACTION_EXECUTOR_REFUSED, /* refused, text (REG-1) */
    VK_ACTION_EXECUTOR_REMOVED, /* executor, text. Each added executor gets one. */
    /* dismiss, text: end this executor's process, and report the loss. One that fell silent
     * gets its EXECUTOR_REMOVED without that. */
    VK_ACTION_DISMISS_EXECUTOR,
    VK_ACTION_SET_TARGET,     /* target: how many executors of a profile to hold (DYN-3). */
    VK_ACTION_PROFILE_MERGED, /* profile: a new one, made for a stage (RES-4). */
    /* text is a host's name. Answer with VK_EVENT_HOST_RACK before the next STAGE_ENCODED. */
    VK_ACTION_RESOLVE_RACK,
    /* id: the cached blocks of this dataset came from a map output that has since changed. Have
     * every executor delete them before it runs any later task (FAIL-15). */
    VK_ACTION_DROP_CACHE,

    VK_ACTION_EXCLUDED,          /* exclusion */
    VK_ACTION_UNEXCLUDED,        /* exclusion */
    VK_ACTION_UNSCHEDULABLE,     /* attempt: exclusions leave a task nowhere to run (EXC-6). */
    VK_ACTION_SCHEDULABLE_AGAIN, /* attempt */
    VK_ACTION_LOG,               /* log, text: a decision and its reason, or a warning. */
} vk_action_kind;

/* Which of a task's accumulator updates to merge, before listeners hear of its end. */
typedef enum vk_merge {
    VK_MERGE_NONE,
    VK_MERGE_FAILURE_COUNTING, /* ACC-2 */
    VK_MERGE_ALL,              /* ACC-1 */
    VK_MERGE_AT_END,           /* All, when the job ends, unless its results are discarded first. */
} vk_merge;

typedef enum vk_sched_log_level {
    VK_SCHED_DEBUG, /* Offers, refusals and the order of pools. */
    VK_SCHED_INFO,  /* Every decision. */
    VK_SCHED_WARN,
} vk_sched_log_level;

/* The labels of what a line concerns, each of which may be VK_NO_LABEL. */
typedef struct vk_log_subject {
    uint32_t job, stage;
} vk_log_subject;

typedef struct vk_action {
    vk_action_kind kind;
    const char *text;
    union {
        uint32_t id;
        const vk_job_info *job;
        const vk_attempt_info *attempt;
        const vk_task_info *task;
        const vk_executor_info *executor;
        const vk_profile *profile;
        struct {
            const vk_job_info *job;
            vk_code code; /* VK_OK, VK_CANCELLED, VK_JOB, or VK_INVALID if it was refused. */
            bool started; /* False if it had no JOB_STARTED: listeners hear nothing (DAG-4). */
            /* A map-stage job's bytes for each reducer; NULL if the tasks did not report them. */
            const uint64_t *reducer_bytes;
            /* Equal for two jobs on one dataset, unless a shuffle under it changed between them. */
            uint64_t input_version;
        } job_end;
        struct {
            const vk_task_info *task;
            vk_task_outcome outcome;
            vk_merge merge;
            bool counted;                   /* Towards spark.task.maxFailures. */
            bool registered;                /* Its map output is the one that reducers will read. */
            uint32_t position;              /* RESULT only. */
            const vk_task_metrics *metrics; /* May be NULL. */
            void *payload;
            const vk_fetch_failure *fetch; /* With VK_TASK_FETCH_FAILED. */
        } end;
        struct {
            const vk_task_info *task;
            bool interrupt;
        } kill;
        struct {
            const vk_attempt_info *attempt;
            uint32_t index, partition;
        } copy;
        struct {
            vk_task_id task;
            uint32_t executor;
            const vk_bytes *messages; /* In partition order. */
            uint32_t message_count;
        } answer;
        struct {
            uint32_t id;
            void *user;
        } refused;
        struct {
            const vk_executor_info *executor;
            bool replace;      /* The target stays, so the cluster should start another. */
            bool decommission; /* Let it move its blocks away first (DEC-1). */
        } dismiss;
        struct {
            const vk_profile *profile;
            uint32_t executors;
        } target;
        struct {
            const char *executor; /* Its name, or NULL if the whole host is meant. */
            const char *host;
            const vk_attempt_info *attempt; /* NULL if it holds for the whole application. */
            uint32_t failures;              /* Failed tasks, or for a host excluded executors. */
        } exclusion;
        struct {
            vk_sched_log_level level;
            const char *source; /* The class that would say it in Spark, such as "DAGScheduler". */
            vk_log_subject subject;
        } log;
    };
} vk_action;
