/* Jobs. Any thread, but only one at a time may take a job's results.
 *
 *     vk_job *job = vk_job_submit(driver, &request, err);
 *     for (bool ended = false; !ended;) {
 *         ended = vk_job_wait(job, VK_UNTIL_RESULT, 100);
 *         for (vk_result result; vk_job_take(job, &result);) keep(&result);
 *     }
 *     bool ok = vk_job_succeeded(job, err);
 *     vk_job_release(job); */
#pragma once

#include "base/conf/conf.h"
#include "fs/output.h"
#include "plan/plan.h"

/* Job properties that name a job's stages for people, as in Spark. Without them, the node's own
 * call site is used. The scheduler's properties are in sched/events.h. */
#define VK_PROPERTY_CALL_SITE "callSite.short"
#define VK_PROPERTY_CALL_STACK "callSite.long"

typedef struct vk_driver vk_driver;
typedef struct vk_job vk_job;

typedef enum vk_job_kind {
    VK_JOB_COLLECT,   /* Each result is blocks of records (data/block.h). */
    VK_JOB_COUNT,     /* Each result is a varint. */
    VK_JOB_SAVE,      /* No results. The output is committed, or removed, before the job ends. */
    VK_JOB_MAP_STAGE, /* No results. Runs the map side of a shuffle node (DAG-11). */
} vk_job_kind;

typedef struct vk_result {
    uint32_t position; /* In the job's list of partitions. */
    vk_bytes bytes;
} vk_result;

/* Copied by vk_job_submit, which holds the node. */
typedef struct vk_job_request {
    vk_job_kind kind;
    vk_node *node;
    const uint32_t *partitions; /* NULL for all of them. */
    uint32_t partition_count;
    const vk_conf *properties;    /* May be NULL. */
    uint64_t limit;               /* COLLECT: the most records from each partition; 0 for all. */
    const vk_output_spec *output; /* SAVE. */
    const vk_conf *output_conf;   /* SAVE: overrides the driver's settings there; may be NULL. */
    bool pairs; /* SAVE as text: each record is a key and a value, as Hadoop writes them. */

    /* Optional, and called on the engine's thread, so they must not block. With `on_result`
     * nothing is left to take; if it returns false, the job fails with its error (DAG-14).
     * `on_end` comes before any wait returns, and is the last call. */
    bool (*on_result)(void *user, const vk_result *result, vk_error *err);
    /* The results so far are void, and all will come again (FAIL-16). A job with `on_result` but
     * not this fails instead, since the program has seen them. */
    void (*on_discard)(void *user);
    void (*on_end)(void *user, vk_job *job);
    void *user;
} vk_job_request;

/* Returns at once, except that SAVE first checks and prepares its output. */
vk_job *vk_job_submit(vk_driver *driver, const vk_job_request *request, vk_error *err);
void vk_job_release(vk_job *job); /* An active job runs on. Accepts NULL. */

uint32_t vk_job_id(const vk_job *job);
void vk_job_cancel(vk_job *job, const char *reason); /* Its end follows. `reason` may be NULL. */

typedef enum vk_job_until { VK_UNTIL_END, VK_UNTIL_RESULT } vk_job_until;

/* True if the job has ended; its last results may still be there to take. A negative time-out is
 * none. */
bool vk_job_wait(vk_job *job, vk_job_until until, int64_t timeout_ms);
/* The next result in order of arrival, if there is one now. It is borrowed until the next call.
 * After a rollback each position comes again, so use none before the job has succeeded. */
bool vk_job_take(vk_job *job, vk_result *result);

/* The rest is for a job that has ended, and is borrowed until it is released. */

/* VK_JOB if a stage was aborted, VK_CANCELLED, or what else went wrong. The message may be cut. */
bool vk_job_succeeded(const vk_job *job, vk_error *err);
const char *vk_job_failure(const vk_job *job); /* The whole message; NULL after a success. */
const uint64_t *vk_job_reducer_bytes(const vk_job *job); /* MAP_STAGE; NULL if not known. */

/* Equal for two jobs on one node, unless a shuffle was recomputed with other contents between them.
 * Never 0. */
uint64_t vk_job_input_version(const vk_job *job);
/* For an iterator, which runs a job for each partition. False if this job's version is not the
 * last one's. `*version` starts at 0. */
bool vk_job_check_inputs(const vk_job *job, uint64_t *version, vk_error *err);
