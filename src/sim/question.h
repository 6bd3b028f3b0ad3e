/* What a user asks of the simulator, read from the texts that the command and the page give. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"
#include "sim/trace.h"

enum { VK_SIM_MAX_SWEEP = 1000 };

/* Zeroed asks for the recorded settings. */
typedef struct vk_sim_question {
    /* A size is a number of executors, or their maximum under dynamic allocation. */
    uint32_t executors, executor_cores;
    bool fixes_size; /* Dynamic allocation is off, unless `conf` asks for it. */
    vk_conf conf;
    const char *pools;   /* A pool file's content, or NULL. Borrowed. */
    bool may_read_files; /* Of this machine: the pool file that the settings name. */
    bool loses_executor;
    int64_t loss_at_ms;
    uint32_t sweep_from, sweep_to, sweep_step;
    int64_t deadline_ms;
    vk_sim_trace trace; /* Of the prediction. */
} vk_sim_question;

/* `name` is the command's option or the route's parameter, and errors begin with it. One that is
 * not about the question is ignored. */
bool vk_sim_question_set(vk_sim_question *question, const char *name, const char *value,
                         vk_error *err);
void vk_sim_question_free(vk_sim_question *question);
