/* A study as JSON. docs/simulate.md lists the members. */
#include "base/text/json.h"
#include "sim/study.h"

static const char *name_of(const vk_sim_job *job)
{
    return job->record->description ? job->record->description : job->record->name;
}

static void put_settings(vk_json_writer *json, const vk_sim_case *run, uint32_t executors)
{
    vk_json_put_int(json, "executors", executors);
    vk_json_put_int(json, "executor_cores", run->executor_cores);
    vk_json_put_int(json, "task_cpus", run->task_cpus);
    vk_json_put_text(json, "mode", run->is_fair ? "FAIR" : "FIFO");
    vk_json_put_int(json, "locality_wait_ms", run->locality_wait_ms);
    vk_json_put_bool(json, "speculation", run->speculates);
    vk_json_put_bool(json, "dynamic_allocation", run->is_dynamic);
}

static void put_jobs(vk_json_writer *json, const vk_sim_study *study)
{
    vk_json_begin_array(json, "jobs");
    for (size_t i = 0; i < study->workload.jobs.count; i++) {
        const vk_sim_job *job = &study->workload.jobs.items[i];
        vk_sim_span replayed = study->replay.outcome.jobs.items[i];
        vk_sim_span predicted = study->prediction.outcome.jobs.items[i];
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "id", job->record->id);
        vk_json_put_text(json, "name", name_of(job));
        vk_json_put_int(json, "recorded_ms", job->recorded_end_ms - job->recorded_start_ms);
        vk_json_put_int(json, "replayed_ms", replayed.end_ms - replayed.start_ms);
        vk_json_put_int(json, "predicted_ms", predicted.end_ms - predicted.start_ms);
        vk_json_put_int(json, "recorded_start_ms", job->recorded_start_ms);
        vk_json_put_int(json, "predicted_start_ms", predicted.start_ms);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void put_point(vk_json_writer *json, const char *key, const vk_sim_point *point)
{
    vk_json_begin_object(json, key);
    vk_json_put_int(json, "executors", point->executors);
    vk_json_put_int(json, "predicted_ms", point->predicted_ms);
    vk_json_put_real(json, "core_hours", point->core_hours);
    vk_json_end_object(json);
}

static void put_answers(vk_json_writer *json, const vk_sim_study *study)
{
    const vk_sim_question *question = study->question;
    if (study->sweep.count) {
        vk_json_begin_array(json, "sweep");
        VK_EACH (point, &study->sweep) put_point(json, NULL, point);
        vk_json_end_array(json);
        vk_json_put_int(json, "knee", study->knee);
    }
    if (question->deadline_ms) {
        vk_json_begin_object(json, "deadline");
        vk_json_put_int(json, "ms", question->deadline_ms);
        vk_json_put_bool(json, "met", study->choice.cheapest.executors);
        if (study->choice.cheapest.executors) put_point(json, "cheapest", &study->choice.cheapest);
        put_point(json, "fastest", &study->choice.fastest);
        if (study->fixed_choice.cheapest.executors)
            put_point(json, "fixed", &study->fixed_choice.cheapest);
        vk_json_end_object(json);
    }
    if (question->loses_executor) {
        vk_json_begin_object(json, "loss");
        vk_json_put_int(json, "at_ms", question->loss_at_ms);
        vk_json_put_int(json, "cost_ms",
                        study->prediction.outcome.total_ms - study->without_loss_ms);
        vk_json_put_int(json, "tasks_rerun", study->prediction.outcome.reruns);
        vk_json_end_object(json);
    }
}

static void put_executors(vk_json_writer *json, const vk_sim_study *study)
{
    const vk_sim_workload *workload = &study->workload;
    const vk_sim_outcome *outcome = &study->prediction.outcome;
    vk_json_begin_array(json, "executors");
    VK_EACH (executor, &outcome->executors) {
        bool came = executor->arrival_ms != VK_SIM_NEVER,
             left = executor->departure_ms != VK_SIM_NEVER;
        vk_json_begin_object(json, NULL);
        vk_json_put_format(json, "id", "%td", executor - outcome->executors.items + 1);
        vk_json_put_text(json, "host",
                         executor->host < workload->hosts.count
                             ? workload->hosts.items[executor->host]
                             : "a new host");
        vk_json_put_int(json, "slots", came ? executor->cores / study->prediction.task_cpus : 0);
        vk_json_put_int(json, "addedMs", came ? workload->origin_ms + executor->arrival_ms : 0);
        vk_json_put_int(json, "removedMs", left ? workload->origin_ms + executor->departure_ms : 0);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void put_tasks(vk_json_writer *json, const vk_sim_study *study)
{
    static const char *const columns[] = {"id", "stage", "executor", "start", "duration", "state"};
    const vk_sim_outcome *outcome = &study->prediction.outcome;
    vk_json_begin_object(json, "tasks");
    for (size_t column = 0; column < VK_COUNT(columns); column++) {
        vk_json_begin_array(json, columns[column]);
        VK_EACH (run, &outcome->attempts) {
            int64_t row[] = {
                run - outcome->attempts.items, run->stage, run->executor, run->start_ms,
                run->end_ms - run->start_ms,   run->ending};
            if (study->workload.stages.items[run->stage].record)
                vk_json_put_int(json, NULL, row[column]);
        }
        vk_json_end_array(json);
    }
    vk_json_end_object(json);
}

static void put_timeline(vk_json_writer *json, const vk_sim_study *study)
{
    const vk_sim_workload *workload = &study->workload;
    vk_json_begin_object(json, "timeline");
    vk_json_put_int(json, "startMs", workload->origin_ms);
    put_executors(json, study);
    put_tasks(json, study);
    vk_json_begin_array(json, "stages");
    VK_EACH (stage, &workload->stages) {
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "id", stage->record ? stage->record->id : -1);
        vk_json_put_text(json, "name", stage->record ? stage->record->name : "");
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    vk_json_begin_array(json, "jobs");
    VK_EACH (job, &workload->jobs) {
        vk_sim_span span = study->prediction.outcome.jobs.items[job - workload->jobs.items];
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "id", job->record->id);
        vk_json_put_text(json, "name", name_of(job));
        vk_json_put_int(json, "startMs", workload->origin_ms + span.start_ms);
        vk_json_put_int(json, "endMs", workload->origin_ms + span.end_ms);
        vk_json_put_bool(json, "failed", job->record->status == VK_JOB_STATUS_FAILED);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    vk_json_end_object(json);
}

void vk_sim_write_json(const vk_sim_study *study, bool with_timeline, vk_buf *out)
{
    vk_json_writer writer = {out}, *json = &writer;
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "recorded_ms", study->workload.recorded_ms);
    vk_json_put_int(json, "replayed_ms", study->replay.outcome.total_ms);
    vk_json_put_real(json, "replay_error", vk_sim_replay_error(study));
    vk_json_put_real(json, "replayed_core_hours", study->replay.outcome.core_hours);
    vk_json_put_int(json, "predicted_ms", study->prediction.outcome.total_ms);
    vk_json_put_real(json, "core_hours", study->prediction.outcome.core_hours);
    put_settings(json, &study->prediction, study->prediction.executors);
    vk_json_begin_object(json, "recorded");
    put_settings(json, &study->replay, study->workload.peak_executors);
    vk_json_end_object(json);
    put_answers(json, study);

    vk_json_begin_array(json, "warnings");
    VK_EACH (warning, &study->warnings) vk_json_put_text(json, NULL, *warning);
    vk_json_end_array(json);
    vk_json_begin_array(json, "limits");
    for (const char *const *limit = vk_sim_limits; *limit; limit++)
        vk_json_put_text(json, NULL, *limit);
    vk_json_end_array(json);
    put_jobs(json, study);
    if (with_timeline) put_timeline(json, study);
    vk_json_end_object(json);
}
