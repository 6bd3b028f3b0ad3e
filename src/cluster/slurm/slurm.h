/* Slurm, through its own commands, which must be on PATH. Any thread; the calls block. */
#pragma once

#include "base/os/process.h"
#include "cluster/allocator.h"

/* In cluster mode the driver has this key, and its executors' jobs are named after its own. */
#define VK_SLURM_SUBMITTED "spark.slurm.submittedAsJob"
#define VK_SLURM_EXECUTORS_OF "vonk-executors-of-%s"

extern const vk_provider vk_slurm_steps; /* Executors as steps of the driver's allocation. */
extern const vk_provider vk_slurm_batch; /* Executors as batch jobs. */

/* Appends the options for one task, then the user's own. `shape` is NULL for a step. */
bool vk_slurm_add_options(const vk_conf *conf, const vk_executor_demand *shape, vk_strings *words,
                          vk_error *err);
/* Appends what lets a node without Vonk run the command that follows, if the application has an
 * archived environment on the shared file system. Says whether it has. */
bool vk_slurm_add_bootstrap(const vk_conf *conf, vk_strings *words);
/* The clusters that sbatch is told to choose from (-M), to be freed. NULL means the usual one, here
 * and below. */
char *vk_slurm_clusters(const vk_conf *conf);
/* Changes for vk_process_options, ending in NULL: they drop what describes the shape of the job
 * that we may be in and the user's filters for squeue and scancel, and pass `app_key` unless it is
 * NULL. */
vk_strings vk_slurm_environment(const char *app_key);

long vk_slurm_release_year(void); /* 22 for Slurm 22.05, and 0 if it does not say. */

typedef struct vk_slurm_request {
    const char *name;
    const char *cluster; /* Overrides the user's choice, unless it is NULL. */
    const vk_executor_demand *shape;
    int64_t memory_mib;
    const char *log_folder; /* NULL for the current one. The file is slurm-ID.out. */
    const char *app_key;    /* Or NULL. */
    bool requeue;           /* It starts again if it loses its node. */
    vk_bytes script;
    const vk_strings *arguments; /* Of the script. */
} vk_slurm_request;

/* The new job's id. If Slurm names its cluster, that replaces `*cluster`. The caller frees both.
 * VK_LIMIT means that no more jobs may be submitted for now. */
char *vk_slurm_submit(const vk_conf *conf, const vk_slurm_request *request, char **cluster,
                      vk_error *err);
/* `which` is an id, or a filter such as --name=NAME, which covers the user's own jobs. */
bool vk_slurm_cancel(const char *cluster, const char *which, vk_error *err);

typedef struct vk_slurm_job {
    char id[32], state[32], node[256], reason[256];
    vk_exit exit;
} vk_slurm_job;

typedef VK_VEC(vk_slurm_job) vk_slurm_jobs;

/* `which` is as above, or NULL for all of the user's jobs. Slurm remembers a job for some minutes
 * after its end. */
bool vk_slurm_list(const char *cluster, const char *which, vk_slurm_jobs *out, vk_error *err);
void vk_slurm_parse_jobs(const char *listing, vk_slurm_jobs *out);
bool vk_slurm_has_ended(const vk_slurm_job *job);
/* Slurm's first reason for a job may be vague, and is given this long to become exact. */
enum { VK_SLURM_SETTLING_MS = 5000 };
vk_pending vk_slurm_pending(const vk_slurm_job *job, int64_t age_ms);
/* Appends a clause with the end of a job's output, and says whether there was any. */
bool vk_slurm_add_log_tail(const char *log_folder, const char *id, vk_buf *out);

/* Appends each node's CPUs from SLURM_JOB_CPUS_PER_NODE, which reads like "8(x2),4". */
typedef VK_VEC(uint32_t) vk_slurm_cpus;
bool vk_slurm_parse_cpus(const char *text, vk_slurm_cpus *out, vk_error *err);
/* Appends the names in SLURM_JOB_NODELIST, which reads like "a[01-03,7],b". */
bool vk_slurm_parse_nodes(const char *text, vk_strings *out);

/* Sets the name of each node on which the job has GPUs to the --gres that asks for them all, such
 * as "gpu:2". No variable has this, so it is read from scontrol's details of the job. */
bool vk_slurm_find_gpus(const char *job_id, vk_conf *by_node, vk_error *err);
void vk_slurm_parse_gpus(const char *details, const char *job_id, vk_conf *by_node);
uint32_t vk_slurm_count_gpus(const char *gres);
