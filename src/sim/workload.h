/* An application as the simulator sees it: amounts of work and what waits for what, rebuilt from a
 * status store. It borrows the store's texts. Simulations only read it.
 *
 * Times count from the first job's submission. Members named `recorded_` serve to rebuild it and to
 * compare with; a simulation never reads them. Lists refer to each other by position. */
#pragma once

#include "status/store/store.h"

#define VK_SIM_NONE UINT32_MAX
#define VK_SIM_NEVER INT64_MAX
enum { VK_SIM_UNKNOWN = -1, VK_SIM_REPLICAS = 3 };

/* Hosts without an executor: one in the executors' rack, and one outside it. */
#define VK_SIM_NEARBY_HOST (UINT32_MAX - 1)
#define VK_SIM_DISTANT_HOST (UINT32_MAX - 2)

typedef VK_VEC(uint32_t) vk_sim_ids;
typedef VK_VEC(int64_t) vk_sim_numbers;

typedef struct vk_sim_executor {
    uint32_t host, cores;
    int64_t arrival_ms;   /* When it could take tasks; 0 if it was there already. */
    int64_t departure_ms; /* VK_SIM_NEVER if it outlasted the jobs. */
    const char *name;     /* In the recording, or NULL. */
    int64_t warmup_ms;    /* Of its first task. */
} vk_sim_executor;

typedef struct vk_sim_task {
    int64_t work_ms; /* On an executor that has run this stage before. */
    int64_t tail_ms; /* The end of that, in which its slot is free and its result under way. */
    /* What it took longer for being among the first of its stage, and of all, on its executor.
     * VK_SIM_UNKNOWN if it was not. */
    int64_t stage_warmup_ms, executor_warmup_ms;
    int64_t copy_ms;            /* Of a speculative copy. */
    vk_sim_numbers failures_ms; /* The attempts that fail before one succeeds. */
    int64_t read_bytes, written_bytes;
    /* The hosts that have its input. These override its stage's preference. */
    uint32_t input_hosts[VK_SIM_REPLICAS], input_host_count;
    bool is_indifferent; /* VK_SIM_NEAR_SHUFFLE: it has no preference, though its stage does. */

    const vk_task_record *recorded_run; /* NULL if the log lacks it. */
    uint32_t recorded_executor;
    int64_t recorded_load_ms;
} vk_sim_task;

typedef enum vk_sim_preference {
    VK_SIM_ANYWHERE,
    VK_SIM_NEAR_SHUFFLE, /* Hosts that hold much of its parents' output, wherever those run. */
    VK_SIM_NEAR_CACHE,   /* Executors that hold `cache`, wherever it is computed. */
} vk_sim_preference;

typedef struct vk_sim_stage {
    const vk_stage_record *record; /* NULL for one that only ties together a job that failed. */
    VK_VEC(vk_sim_task) tasks;
    vk_sim_ids parents; /* They come earlier in the list. */
    bool writes_shuffle;
    int64_t prepare_ms; /* The driver's time from the parents' end until tasks can start. */
    int64_t warmup_ms;  /* The usual stage_warmup_ms. */

    vk_sim_preference preference;
    uint32_t cache;       /* That it reads, or VK_SIM_NONE. */
    uint32_t fills_cache; /* Or VK_SIM_NONE. */

    /* By executor, where none of its tasks succeeded but some failed: the times of those attempts,
     * as vk_sim_numbers in rising order. They fail there whichever tasks they are. */
    vk_map faults;

    int64_t recorded_ready_ms, recorded_end_ms;
} vk_sim_stage;

/* A persisted RDD. */
typedef struct vk_sim_cache {
    uint32_t filled_by, last_reader; /* Stages. */
    bool is_dropped;                 /* After its last reader. */
} vk_sim_cache;

typedef struct vk_sim_job {
    const vk_job_record *record;
    uint32_t stage; /* Its last; VK_SIM_NONE if it needs no task. */

    /* The program asks for it `pause_ms` after all of `awaited` have ended, or else after it asked
     * for `beside`. The first job has neither. That gives it its id, and so its rank under FIFO. */
    vk_sim_ids awaited;
    uint32_t beside;
    int64_t pause_ms;
    int64_t planning_ms; /* From then until it is submitted. */

    uint32_t cancelled_by; /* The job whose end brings its own, or VK_SIM_NONE. */
    int64_t finish_ms;     /* The driver's time after that end, or else after its last task. */

    int64_t recorded_call_ms, recorded_start_ms, recorded_end_ms;
} vk_sim_job;

typedef struct vk_sim_workload {
    const vk_store *store;
    int64_t origin_ms; /* The first job's submission, since 1970. */
    int64_t recorded_ms;
    VK_VEC(vk_sim_job) jobs; /* In order of their ids. */
    VK_VEC(vk_sim_stage) stages;
    VK_VEC(vk_sim_cache) caches;

    VK_VEC(vk_sim_executor) executors; /* In order of arrival. */
    VK_VEC(const char *) hosts;
    uint32_t peak_executors, executor_cores, task_cpus;
    int64_t executor_start_ms;  /* From asking for one until it arrives. */
    int64_t executor_warmup_ms; /* The usual one. */
    bool has_racks;             /* Some task ran rack-local. */
    bool hides_warmup;       /* No warm task shows how much of the first ones' time was warm-up. */
    bool lost_work;          /* Executors that left took tasks or outputs with them. */
    bool has_cut_stragglers; /* Speculation killed tasks, so their full time is unknown. */

    vk_strings warnings;
} vk_sim_workload;

/* Refuses a log that cannot give a sound answer. Free `workload` whatever the outcome. */
bool vk_sim_workload_build(vk_sim_workload *workload, const vk_store *store, vk_error *err);
void vk_sim_workload_free(vk_sim_workload *workload);

/* Sorts them. 0 if there are none. */
int64_t vk_sim_quantile(vk_sim_numbers *numbers, double share);
