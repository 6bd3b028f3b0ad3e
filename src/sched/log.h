/* How the modules tell their decisions. A line is an action like any other, so the scheduler stays
 * pure, and below the chosen level it costs one comparison: the arguments are not evaluated.
 *
 *     static const char logger[] = "TaskSetManager";
 *     VK_INFO(sched, set, "Valid locality levels for %s: ...", set->name);
 *
 * A file that logs defines `logger`, the class that says such things in Spark's logs. The second
 * argument is what the line concerns: a task set, a stage, a job, or NULL for the whole cluster. */
#pragma once

#include "sched/state.h"

#define VK_DEBUG(sched, ...) VK_LOG_AT(sched, VK_SCHED_DEBUG, __VA_ARGS__)
#define VK_INFO(sched, ...) VK_LOG_AT(sched, VK_SCHED_INFO, __VA_ARGS__)
#define VK_WARN(sched, ...) VK_LOG_AT(sched, VK_SCHED_WARN, __VA_ARGS__)

#define VK_LOGS(sched, level) __builtin_expect((sched)->log_level <= (level), 0)

#define VK_LOG_AT(sched, level, about, ...)                                                     \
    (VK_LOGS(sched, level) ? vk_sched_log(sched, level, logger, VK_SUBJECT(about), __VA_ARGS__) \
                           : (void)0)

/* clang-format off */
#define VK_SUBJECT(about) _Generic((about),                                                \
    struct task_set *: vk_subject_of_set,  const struct task_set *: vk_subject_of_set,     \
    struct stage *: vk_subject_of_stage,   const struct stage *: vk_subject_of_stage,      \
    struct job *: vk_subject_of_job,       const struct job *: vk_subject_of_job,          \
    void *: vk_subject_of_job)(about)
/* clang-format on */

vk_log_subject vk_subject_of_set(const struct task_set *set);
vk_log_subject vk_subject_of_stage(const struct stage *stage);
vk_log_subject vk_subject_of_job(const struct job *job);

void vk_sched_log(vk_sched *sched, vk_sched_log_level level, const char *source,
                  vk_log_subject subject, const char *format, ...) VK_PRINTF(5, 6)
    __attribute__((cold));

/* Phrases for those lines. They last as long as the actions do. */

/* "ShuffleMapStage 0" or "ResultStage 1". */
const char *vk_stage_name(vk_sched *sched, const vk_stage_info *stage);
/* "task 2.0 in stage 1.0 (TID 7)": its index and attempt, then its stage's id and attempt. */
const char *vk_task_name(vk_sched *sched, const vk_task_info *task);
/* "host1, executor 3 on host2", or NULL if the task has no preference. */
const char *vk_preference_names(vk_sched *sched, const struct task_set *set, uint32_t index);
/* Takes over what was written to `text`. */
const char *vk_sched_keep_text(vk_sched *sched, vk_buf *text);
