#include "sim/study.h"

#include "base/text/text.h"
#include "sim/settings.h"

#include <math.h>

#define DOUBTFUL_ERROR 0.10

const char *const vk_sim_limits[] = {
    "Contention: tasks take their recorded time, however many share a processor, disk or network, "
    "and wherever they run.",
    "Memory: spilling, garbage collection and cache eviction stay as they were recorded.",
    "Partition counts: every stage keeps its tasks, although Spark may choose other counts, or "
    "another SQL plan, for another cluster.",
    NULL,
};

typedef struct inquiry {
    vk_sim_study *study;
    vk_conf recorded;
    vk_sim_grants grants;
} inquiry;

static bool simulate(inquiry *in, const vk_sim_question *question, uint32_t executors,
                     vk_sim_case *result, vk_error *err)
{
    const vk_sim_workload *workload = &in->study->workload;
    vk_sim_setup setup;
    if (!vk_sim_setup_make(&setup, workload, &in->recorded, question, executors,
                           &in->study->warnings, err))
        return false;
    setup.grants = &in->grants;
    if (result == &in->study->prediction) setup.trace = question->trace;
    bool ended = vk_sim_run(workload, &setup, &result->outcome, err);

    const vk_sched_config *config = &setup.config;
    result->is_dynamic = config->allocation.enabled;
    result->executors = result->is_dynamic ? result->outcome.peak_executors : setup.executors;
    result->executor_cores = config->profile.executor_cores;
    result->task_cpus = config->profile.task_cpus;
    result->locality_wait_ms = config->locality_wait_ms[VK_NODE_LOCAL];
    result->is_fair = config->mode == VK_FAIR;
    result->speculates = config->speculation.enabled;
    vk_sched_config_free(&setup.config);
    return ended;
}

static bool measure(inquiry *in, const vk_sim_question *question, uint32_t executors,
                    vk_sim_point *point, vk_error *err)
{
    vk_sim_case result = {0};
    bool ended = simulate(in, question, executors, &result, err);
    *point = (vk_sim_point){executors, result.outcome.total_ms, result.outcome.core_hours,
                            result.is_dynamic && result.outcome.executors.count < executors};
    vk_sim_outcome_free(&result.outcome);
    return ended;
}

/* A log says when executors came but not when they were asked for. The scheduler knows that. */
static bool time_starts(inquiry *in, const vk_sim_question *unchanged, vk_error *err)
{
    const vk_sim_workload *workload = &in->study->workload;
    in->grants.usual_delay_ms = workload->executor_start_ms;
    if (!vk_conf_bool(&in->recorded, VK_SET_DYNAMIC)) return true;
    vk_sim_setup setup;
    if (!vk_sim_setup_make(&setup, workload, &in->recorded, unchanged, 0, &in->study->warnings,
                           err))
        return false;
    setup.supply = VK_SIM_TIMING_STARTS;
    setup.grants = &in->grants;
    vk_sim_outcome outcome;
    bool ended = vk_sim_run(workload, &setup, &outcome, err);
    VK_EACH (ms, &outcome.grants.delays_ms) VK_PUSH(&in->grants.delays_ms, *ms);
    VK_EACH (ms, &outcome.grants.unasked_ms) VK_PUSH(&in->grants.unasked_ms, *ms);
    if (outcome.grants.delays_ms.count)
        in->grants.usual_delay_ms = vk_sim_quantile(&outcome.grants.delays_ms, 0.5);
    vk_sim_outcome_free(&outcome);
    vk_sched_config_free(&setup.config);
    return ended;
}

static bool replay(inquiry *in, vk_error *err)
{
    vk_sim_study *study = in->study;
    vk_sim_question unchanged = {.may_read_files = study->question->may_read_files};
    if (!time_starts(in, &unchanged, err) || !simulate(in, &unchanged, 0, &study->replay, err))
        return vk_error_wrap(err, "the log cannot be replayed under its own settings");
    double error = fabs(vk_sim_replay_error(study));
    if (error > DOUBTFUL_ERROR)
        vk_sim_warn(&study->warnings,
                    "the replay is %.0f%% off the recorded time, so trust predictions no "
                    "further than that",
                    error * 100);
    return true;
}

/* A size at which a job fails, as a barrier stage does on too few slots, is left out. */
static bool sweep(inquiry *in, vk_error *err)
{
    vk_sim_study *study = in->study;
    const vk_sim_question *question = study->question;
    double least = INFINITY;
    for (uint32_t size = question->sweep_from; size <= question->sweep_to;
         size += question->sweep_step) {
        vk_sim_point point;
        if (!measure(in, question, size, &point, err)) {
            if (err->code != VK_JOB) return false;
            vk_sim_warn(&study->warnings,
                        "sizes at which a job would fail are left out of the sweep");
            continue;
        }
        VK_PUSH(&study->sweep, point);
        double product = point.core_hours * (double)point.predicted_ms;
        if (product < least) least = product, study->knee = size;
    }
    return study->sweep.count > 0;
}

/* Of equal points, the smaller size wins. */
static void consider(vk_sim_choice *choice, vk_sim_point point, int64_t deadline_ms)
{
    const vk_sim_point *fastest = &choice->fastest, *cheapest = &choice->cheapest;
    if (!fastest->executors || point.predicted_ms < fastest->predicted_ms ||
        (point.predicted_ms == fastest->predicted_ms && point.executors < fastest->executors))
        choice->fastest = point;
    if (point.predicted_ms > deadline_ms) return;
    if (!cheapest->executors || point.core_hours < cheapest->core_hours ||
        (point.core_hours == cheapest->core_hours && point.executors < cheapest->executors))
        choice->cheapest = point;
}

/* Doubles the size until that has stopped helping for a while, or every task has an executor.
 * Gives the last point. */
static bool double_sizes(inquiry *in, const vk_sim_question *question, vk_sim_choice *choice,
                         vk_sim_point *point, vk_error *err)
{
    size_t tasks = 0;
    VK_EACH (stage, &in->study->workload.stages) tasks += stage->tasks.count;
    int misses = 0;
    for (uint32_t size = 1; misses < 4; size = VK_MIN(size * 2, VK_SIM_MAX_EXECUTORS)) {
        bool ended = measure(in, question, size, point, err);
        if (!ended && err->code != VK_JOB) return false;
        if (ended) consider(choice, *point, question->deadline_ms);
        if (ended) misses = choice->fastest.executors == size ? 0 : misses + 1;
        if (size >= tasks || size == VK_SIM_MAX_EXECUTORS || (ended && point->is_ample)) break;
    }
    return choice->fastest.executors;
}

/* No smaller size could hold the work in that time. */
static double least_size(const vk_sim_workload *workload, const vk_sim_question *question,
                         int64_t within_ms)
{
    double cores = question->executor_cores, work_ms = 0;
    if (!question->executor_cores)
        VK_EACH (executor, &workload->executors) cores = VK_MAX(cores, executor->cores);
    VK_EACH (stage, &workload->stages)
        VK_EACH (task, &stage->tasks)
            work_ms += (double)VK_MIN(task->work_ms - task->tail_ms, task->copy_ms);
    return VK_MAX(work_ms / cores / (double)VK_MAX(within_ms, 1), 1);
}

/* Steps of a hundredth, or of a tenth while even the fastest size is far too slow. */
static uint32_t next_size(uint32_t size, const vk_sim_choice *choice, int64_t deadline_ms)
{
    bool is_within_reach = choice->fastest.predicted_ms <= deadline_ms + deadline_ms / 4;
    return size + VK_MAX(size / (is_within_reach ? 100 : 10), 1);
}

/* Time does not fall steadily with size, since tasks run in waves and wait for places, so any size
 * between two that miss the deadline may meet it. This tries them in turn, until one would cost
 * more than the best even if it were as fast as the fastest. */
static bool search_sizes(inquiry *in, const vk_sim_question *question, vk_sim_choice *choice,
                         vk_error *err)
{
    vk_sim_point largest, point;
    if (!double_sizes(in, question, choice, &largest, err)) return false;
    double least = least_size(&in->study->workload, question,
                              VK_MAX(question->deadline_ms, choice->fastest.predicted_ms));
    double floor_hours = VK_MIN(choice->fastest.core_hours / choice->fastest.executors,
                                largest.core_hours / largest.executors);
    for (uint32_t size = (uint32_t)VK_MIN(least, largest.executors); size < largest.executors;
         size = next_size(size, choice, question->deadline_ms)) {
        if (choice->cheapest.executors && size * floor_hours > choice->cheapest.core_hours) break;
        if (!measure(in, question, size, &point, err)) continue;
        consider(choice, point, question->deadline_ms);
        if (point.is_ample) break;
    }
    return true;
}

static bool meet_deadline(inquiry *in, vk_error *err)
{
    vk_sim_study *study = in->study;
    VK_EACH (point, &study->sweep) consider(&study->choice, *point, study->question->deadline_ms);
    return study->sweep.count || search_sizes(in, study->question, &study->choice, err);
}

/* Executors that are there from the start may be in time where those on demand are not. */
static void try_fixed_sizes(inquiry *in)
{
    vk_sim_question fixed = *in->study->question;
    fixed.conf = (vk_conf){0};
    vk_conf_merge(&fixed.conf, &in->study->question->conf);
    vk_conf_set(&fixed.conf, vk_settings[VK_SET_DYNAMIC].key, "false");
    vk_error ignored; /* Then there is no size to suggest. */
    search_sizes(in, &fixed, &in->study->fixed_choice, &ignored);
    vk_conf_free(&fixed.conf);
}

static bool weigh_loss(inquiry *in, uint32_t executors, vk_error *err)
{
    vk_sim_study *study = in->study;
    vk_sim_question spared = *study->question;
    spared.loss_at_ms = VK_SIM_NEVER;
    vk_sim_point point;
    if (!measure(in, &spared, executors, &point, err)) return false;
    study->without_loss_ms = point.predicted_ms;
    if (study->prediction.outcome.total_ms < point.predicted_ms)
        vk_sim_warn(&study->warnings,
                    "the loss happens to shorten this run, by moving tasks or bringing an executor "
                    "early: take its cost to be small, not negative");
    if (!study->prediction.outcome.lost_executor)
        vk_sim_warn(&study->warnings, "no executor is lost: at %s %s",
                    vk_show_time(study->question->loss_at_ms).text,
                    study->question->loss_at_ms >= point.predicted_ms ? "the jobs have ended"
                                                                      : "there is none");
    return true;
}

static uint64_t slots_of(const vk_sim_case *run)
{
    return (uint64_t)run->executors * (run->executor_cores / run->task_cpus);
}

static void warn_of_guesses(vk_sim_study *study)
{
    const vk_sim_workload *workload = &study->workload;
    uint64_t slots = slots_of(&study->prediction);
    if (workload->hides_warmup && workload->stages.count && slots < slots_of(&study->replay) &&
        slots < workload->stages.items[0].tasks.count)
        vk_sim_warn(&study->warnings,
                    "the first tasks all ran at once on cold executors, so their warm-up "
                    "counts as work: on fewer slots the prediction can be a few seconds too long "
                    "for each added wave");
    if (study->replay.is_dynamic && !study->prediction.is_dynamic &&
        !vk_conf_has(&study->question->conf, VK_SET_DYNAMIC))
        vk_sim_warn(&study->warnings,
                    "a fixed number of executors turns the recorded dynamic allocation off: set "
                    "%s=true to make the number its maximum",
                    vk_settings[VK_SET_DYNAMIC].key);
    if (study->prediction.outcome.copies && !study->replay.speculates)
        vk_sim_warn(
            &study->warnings,
            "speculative copies are taken to run like a typical task with as much "
            "input: if the slow tasks were slow for their content, speculation gains nothing");
    if (study->workload.has_cut_stragglers && !study->prediction.speculates)
        vk_sim_warn(&study->warnings,
                    "speculation killed slow tasks in the recording, so their full time is "
                    "unknown: the prediction is a lower bound");
}

static bool predict(inquiry *in, vk_error *err)
{
    vk_sim_study *study = in->study;
    const vk_sim_question *question = study->question;
    if (question->sweep_to && !sweep(in, err)) return false;
    if (question->deadline_ms && !meet_deadline(in, err)) return false;
    uint32_t executors =
        question->executors ? question->executors : study->choice.cheapest.executors;
    if (!simulate(in, question, executors, &study->prediction, err)) return false;
    if (question->deadline_ms && !study->choice.cheapest.executors && study->prediction.is_dynamic)
        try_fixed_sizes(in);
    warn_of_guesses(study);
    return !question->loses_executor || weigh_loss(in, executors, err);
}

static bool check_trace_filter(const vk_sim_workload *workload, const vk_sim_trace *trace,
                               vk_error *err)
{
    bool has_job = !trace->by_job, has_stage = !trace->by_stage;
    VK_EACH (job, &workload->jobs) has_job |= (uint32_t)job->record->id == trace->job;
    VK_EACH (stage, &workload->stages)
        has_stage |= stage->record && (uint32_t)stage->record->id == trace->stage;
    if (!has_job) return vk_fail(err, VK_NOT_FOUND, "the log has no finished job %u", trace->job);
    return has_stage ||
           vk_fail(err, VK_NOT_FOUND, "the log has no stage %u that ran", trace->stage);
}

bool vk_sim_study_make(vk_sim_study *study, const vk_store *store, const vk_log_notes *notes,
                       const vk_sim_question *question, vk_error *err)
{
    *study = (vk_sim_study){question};
    if (!vk_sim_workload_build(&study->workload, store, err) ||
        !check_trace_filter(&study->workload, &question->trace, err))
        return false;
    if (notes && notes->malformed_lines) {
        VK_EACH (warning, &notes->warnings) vk_sim_warn(&study->warnings, "%s", *warning);
    }
    VK_EACH (warning, &study->workload.warnings) vk_sim_warn(&study->warnings, "%s", *warning);
    vk_sim_check_changes(&question->conf, &study->warnings);

    inquiry in = {study};
    vk_sim_recorded_settings(&study->workload, &in.recorded, &study->warnings);
    bool made = replay(&in, err) && predict(&in, err);
    vk_conf_free(&in.recorded);
    VK_VEC_FREE(&in.grants.delays_ms);
    VK_VEC_FREE(&in.grants.unasked_ms);
    return made;
}

double vk_sim_replay_error(const vk_sim_study *study)
{
    int64_t recorded_ms = study->workload.recorded_ms;
    return (double)(study->replay.outcome.total_ms - recorded_ms) / (double)VK_MAX(recorded_ms, 1);
}

void vk_sim_study_free(vk_sim_study *study)
{
    vk_sim_workload_free(&study->workload);
    vk_sim_outcome_free(&study->replay.outcome);
    vk_sim_outcome_free(&study->prediction.outcome);
    VK_VEC_FREE(&study->sweep);
    vk_strings_free(&study->warnings);
}
