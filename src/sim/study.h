/* Answers a question about a log: replays it as recorded, and then simulates what was asked.
 * Any thread. A study borrows the store and the question. */
#pragma once

#include "sim/question.h"
#include "sim/run.h"
#include "status/eventlog/reader.h"

typedef struct vk_sim_point {
    uint32_t executors; /* Under dynamic allocation, their maximum. */
    int64_t predicted_ms;
    double core_hours;
    bool is_ample; /* Dynamic allocation never asked for so many, so more would change nothing. */
} vk_sim_point;

/* One simulation, and the settings that a reader wants to see with it. */
typedef struct vk_sim_case {
    vk_sim_outcome outcome;
    uint32_t executors; /* Under dynamic allocation, the most that it had. */
    uint32_t executor_cores, task_cpus;
    int64_t locality_wait_ms;
    bool is_fair, is_dynamic, speculates;
} vk_sim_case;

/* The sizes for a deadline. `cheapest.executors` is 0 if none meets it. */
typedef struct vk_sim_choice {
    vk_sim_point cheapest, fastest;
} vk_sim_choice;

typedef struct vk_sim_study {
    const vk_sim_question *question;
    vk_sim_workload workload;
    vk_sim_case replay, prediction;
    int64_t without_loss_ms; /* If an executor is lost. */

    VK_VEC(vk_sim_point) sweep;
    uint32_t knee; /* Executors. Beyond it, cost rises by a larger share than time falls. */
    vk_sim_choice choice;
    vk_sim_choice fixed_choice; /* Without dynamic allocation, if no maximum meets the deadline. */

    vk_strings warnings; /* Clauses without a full stop. They may hold any text from the log. */
} vk_sim_study;

/* What no simulation accounts for. Ends in NULL. */
extern const char *const vk_sim_limits[];

/* Free `study` whatever the result. */
bool vk_sim_study_make(vk_sim_study *study, const vk_store *store, const vk_log_notes *notes,
                       const vk_sim_question *question, vk_error *err);
void vk_sim_study_free(vk_sim_study *study);

/* The replay's time over the recorded one, less one. */
double vk_sim_replay_error(const vk_sim_study *study);

/* The timeline is the prediction's, in the form of the API's vonk/timeline. */
void vk_sim_write_json(const vk_sim_study *study, bool with_timeline, vk_buf *out);
void vk_sim_write_text(const vk_sim_study *study, vk_buf *out);
