/* The data of dag.h. */
#pragma once

#include "sched/common.h"

/* Spark: ActiveJob. */
struct job {
    vk_job_info info;
    vk_link link;
    uint32_t references; /* One while it is active, and one for each of its task sets. */
    const vk_dataset *dataset;
    bool map_stage, started, interrupt, streams_results;
    VK_VEC(struct stage *) stages; /* By rising id. */
    struct stage *final;
    uint32_t *partitions; /* By position; NULL if each is its own position. */
    uint32_t positions, delivered;
    bool *is_delivered;
    vk_link slot_link; /* In dag.awaiting_slots. */
    uint32_t slots_needed, slot_checks;
    int64_t slot_check_ms;
};

enum stage_state {
    STAGE_IDLE,      /* Not yet submitted, skipped, or finished. */
    STAGE_WAITING,   /* For its parents. */
    STAGE_RUNNING,   /* It has a live task set. */
    STAGE_RETRYING,  /* It has failed, and the timer will submit it again. */
    STAGE_FORGOTTEN, /* No job needs it, but zombie sets may still point at it. */
};

/* Spark: ShuffleMapStage and ResultStage. */
struct stage {
    vk_stage_info info;
    uint32_t references; /* One for each job that lists it. */
    enum stage_state state;
    int64_t state_ms;
    struct shuffle *output; /* NULL in a result stage. */
    struct profile *profile;
    vk_dataset_list datasets;
    vk_id_list inputs; /* The shuffles that it reads. */
    vk_id_list parent_ids;
    VK_VEC(struct job *) jobs; /* The active ones that need it, by rising id. */
    struct task_set *live;     /* While it is running. */
    uint32_t failures;         /* Attempts failed since it last succeeded. */
    uint32_t first_valid;      /* The results of earlier attempts are ignored. */
    uint32_t awaited, serial;  /* Missing parents, and which wait this is. */
    uint64_t losses_seen;      /* outputs.losses when that wait began. */
    uint64_t visit;
    bool stale_caches; /* It was rolled back, and must drop what it has cached. */
    bool restored;     /* It was truncated once, so its parents may have higher ids. */
};

struct search_frame {
    vk_partition_ref at;
    uint32_t next_input;
    bool joined;
};

struct dag {
    vk_list jobs;           /* The active ones, in order of submission. */
    vk_list awaiting_slots; /* Barrier jobs that wait for a larger cluster (BAR-2). */
    vk_map jobs_by_id, stages;
    vk_strmap cancelled_groups;
    uint32_t next_stage_id;
    vk_id_list to_submit; /* A stack of stage ids, which each step empties. */
    vk_id_list to_retry;  /* Spark: failedStages. */
    bool stopped;
    bool keeps_lineages; /* No stage is truncated any more (COST-7). */

    /* Scratch space of walks over the graph. */
    uint64_t visit;
    VK_VEC(struct search_frame) search;
};
