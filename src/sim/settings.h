/* From a log's settings and a user's changes to the set-up of a simulation. */
#pragma once

#include "sim/question.h"
#include "sim/run.h"

/* Adds the log's scheduler settings to `conf`, with the defaults of its version of Spark. */
void vk_sim_recorded_settings(const vk_sim_workload *workload, vk_conf *conf, vk_strings *warnings);

/* Warns of each change that cannot affect a simulation. */
void vk_sim_check_changes(const vk_conf *changes, vk_strings *warnings);

/* `executors` overrides the question's unless it is 0. Leaves `setup->grants` to
 * the caller. After a success, free `setup->config`. */
bool vk_sim_setup_make(vk_sim_setup *setup, const vk_sim_workload *workload,
                       const vk_conf *recorded, const vk_sim_question *question, uint32_t executors,
                       vk_strings *warnings, vk_error *err);

/* Adds a copy, unless it is there already. */
void vk_sim_warn(vk_strings *warnings, const char *format, ...) VK_PRINTF(2, 3);
