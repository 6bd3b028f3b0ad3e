/* One simulation: the product's scheduler runs a workload on a virtual cluster and clock.
 * Equal inputs give equal outcomes. Any thread. */
#pragma once

#include "sched/config.h"
#include "sim/trace.h"
#include "sim/workload.h"

enum { VK_SIM_MAX_EXECUTORS = 100000, VK_SIM_MAX_CORES = 4096 };

typedef enum vk_sim_supply {
    VK_SIM_AS_RECORDED, /* The recorded executors come and go when they did. */
    VK_SIM_FIXED,       /* There are `executors` of them. */
    VK_SIM_ON_DEMAND,   /* They start when dynamic allocation asks. */
    /* They come when they did, to learn how long after dynamic allocation's request that was. */
    VK_SIM_TIMING_STARTS,
} vk_sim_supply;

/* How the cluster manager answers requests for executors. */
typedef struct vk_sim_grants {
    vk_sim_numbers delays_ms;  /* Of each request in turn. */
    int64_t usual_delay_ms;    /* Of those after them. */
    vk_sim_numbers unasked_ms; /* When executors came that no request explains. */
} vk_sim_grants;

typedef struct vk_sim_setup {
    vk_sched_config config;
    vk_sim_supply supply;
    uint32_t executors;      /* FIXED: all of them. ON_DEMAND: those that need no request. */
    uint32_t executor_cores; /* 0 leaves the recorded executors theirs. */
    bool arrive_as_recorded; /* Otherwise those `executors` are there from the start. */
    const vk_sim_grants *grants;
    int64_t loss_at_ms; /* When the busiest executor is lost, or VK_SIM_NEVER. */
    vk_sim_trace trace;
} vk_sim_setup;

typedef enum vk_sim_ending {
    VK_SIM_SUCCEEDED,
    VK_SIM_FAILED,
    VK_SIM_KILLED,
    VK_SIM_RUNNING
} vk_sim_ending;

typedef struct vk_sim_attempt {
    int64_t start_ms, end_ms;
    uint32_t stage, partition, executor;
    vk_sim_ending ending;
} vk_sim_attempt;

typedef struct vk_sim_span {
    int64_t start_ms, end_ms;
} vk_sim_span;

typedef struct vk_sim_outcome {
    int64_t total_ms;
    double core_hours; /* Held, busy or not, during `total_ms`. */
    uint32_t peak_executors;
    uint32_t copies;          /* Speculative attempts. */
    uint32_t reruns;          /* Attempts at tasks that a loss cut short or undid. */
    bool lost_executor;       /* The loss that was asked for took place. */
    VK_VEC(vk_sim_span) jobs; /* As in the workload. */
    VK_VEC(vk_sim_executor) executors;
    VK_VEC(vk_sim_attempt) attempts; /* By the scheduler's task id. */
    vk_sim_grants grants;            /* What VK_SIM_TIMING_STARTS learnt. */
} vk_sim_outcome;

/* Fails with VK_JOB if a job would. Free `outcome` whatever the result. */
bool vk_sim_run(const vk_sim_workload *workload, const vk_sim_setup *setup, vk_sim_outcome *outcome,
                vk_error *err);
void vk_sim_outcome_free(vk_sim_outcome *outcome);
