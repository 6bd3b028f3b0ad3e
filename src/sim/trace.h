/* The scheduler's log of a simulation, for `vonk simulate --trace`. */
#pragma once

#include "sched/actions.h"

/* Zeroed is off. */
typedef struct vk_sim_trace {
    void (*write)(vk_bytes line); /* Gets each line, with its newline. */
    bool with_offers;             /* DEBUG rather than INFO. */
    bool by_job, by_stage;
    uint32_t job, stage; /* As the recording numbers them. */
} vk_sim_trace;

/* Under a filter, lines about the whole cluster are kept only while its job or stage is active. */
typedef struct vk_sim_tracer {
    const vk_sim_trace *trace;
    uint32_t active;
} vk_sim_tracer;

void vk_sim_trace_action(vk_sim_tracer *tracer, int64_t now_ms, const vk_action *action);
