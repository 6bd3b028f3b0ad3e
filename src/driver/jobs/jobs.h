/* A job's life around the scheduler: its submission, results, output commit and end.
 * Spark: SparkContext.runJob and JobWaiter. */
#pragma once

#include "driver/engine.h"
#include "driver/jobs/results.h"
#include "driver/jobs/task_results.h"
#include "plan/program.h"

struct vk_job {
    vk_engine_call call;
    vk_driver *driver;
    _Atomic uint32_t references;
    uint32_t id;
    vk_job_request request; /* Its pointers lead to the copies below. */
    vk_goal goal;
    vk_conf properties, output_conf;
    vk_output *output;
    vk_buf receipts;     /* Of its parts, each as by vk_buf_put_bytes. */
    vk_buf held_updates; /* The same, of the accumulator updates that wait for its end. */

    vk_link link; /* Among the active jobs. */
    uint64_t arrival;
    uint32_t live_attempts;
    bool scheduled; /* The scheduler still has it. */
    bool waking;    /* It is among `driver->jobs.to_wake`. */
    bool busy;      /* Its output is being committed or removed. */
    vk_error work_error;
    /* Checkpoints are written by jobs of their own, while the job that reached them waits. */
    bool marks_sought;
    bool cancelled; /* For such a job, which the scheduler may not have yet. */
    VK_VEC(vk_node *) marked;
    vk_job *parent, *child;
    const char *checkpoint_folder;

    /* The engine writes these, and others read them only once it has ended. */
    vk_code code;
    char *failure;
    uint64_t *reducer_bytes;
    uint64_t input_version;

    pthread_mutex_t lock; /* Of this group. */
    pthread_cond_t changed;
    vk_buf arrived;
    bool ended;
    bool wants_results; /* Someone has waited for them, so each batch is worth a wake-up. */

    /* The taker's. */
    vk_buf taken;
    size_t taken_at;
    vk_mapped *lent;
};

typedef struct vk_jobs {
    _Atomic uint32_t next_id; /* Any thread. */
    vk_list active;           /* Oldest first. */
    uint64_t next_arrival;
    VK_VEC(vk_job *) to_wake;
} vk_jobs;

vk_job *vk_job_new(vk_driver *driver, const vk_job_request *request);
vk_job *vk_job_hold(vk_job *job);
void vk_job_settings(const vk_job *job, vk_conf *out); /* As its tasks will see them. */
void vk_job_begin(vk_job *job);
void vk_job_deliver(vk_job *job, uint32_t position, const vk_task_payload *payload);
void vk_job_discard_results(vk_job *job);
void vk_job_take_end(vk_job *job, const vk_action *action);
void vk_job_set_failure(vk_job *job, vk_code code, const char *message); /* The first one stays. */
void vk_job_advance(vk_job *job); /* Towards its end, after the scheduler is done with it. */
void vk_jobs_wake(vk_driver *driver);
void vk_jobs_free(vk_jobs *jobs);
