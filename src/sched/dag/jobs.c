/* A job from its submission to its end, and the ways to cancel it. */
#include "base/text/text.h"
#include "sched/dag/dag.h"
#include "sched/log.h"

static const char logger[] = "DAGScheduler";

bool vk_job_check(const vk_job_spec *job, vk_error *err)
{
    const vk_dataset *dataset = job->dataset;
    if (job->map_stage) {
        if (dataset->layout != VK_LAYOUT_SHUFFLE)
            return vk_fail(err, VK_INVALID, "a map-stage job needs a shuffled dataset");
        if (dataset->parents[0]->partitions == 0)
            return vk_fail(err, VK_INVALID, "a map-stage job needs at least one map partition");
        return true;
    }
    uint32_t first = job->partitions ? 0 : VK_MIN(dataset->partitions, job->partition_count);
    for (uint32_t i = first; i < job->partition_count; i++) {
        uint32_t partition = job->partitions ? job->partitions[i] : i;
        if (partition >= dataset->partitions)
            return vk_fail(err, VK_INVALID,
                           "Attempting to access a non-existent partition: %u. "
                           "Total number of partitions: %u",
                           partition, dataset->partitions);
    }
    return true;
}

static const char *property(const struct job *job, const char *key)
{
    return vk_conf_get(&job->info.properties, key);
}

static bool is_true(const char *text)
{
    const vk_setting flag = {VK_PROPERTY_INTERRUPT, VK_TYPE_BOOL, NULL, "", ""};
    vk_setting_value value;
    vk_error ignored;
    return text && vk_setting_parse(&flag, text, &value, &ignored) && value.whole;
}

static struct job *new_job(vk_sched *sched, const vk_job_spec *spec)
{
    struct job *job = VK_NEW(struct job);
    job->info = (vk_job_info){.id = spec->id, .user = spec->user, .submitted_ms = sched->now_ms};
    job->info.label = spec->label ? *spec->label : spec->id;
    if (spec->properties) vk_conf_merge(&job->info.properties, spec->properties);
    job->references = 1;
    job->dataset = spec->dataset;
    job->map_stage = spec->map_stage;
    job->streams_results = spec->streams_results;
    job->interrupt = is_true(property(job, VK_PROPERTY_INTERRUPT));
    if (!spec->map_stage && spec->partition_count) {
        job->positions = spec->partition_count;
        job->is_delivered = VK_NEW_ARRAY(bool, job->positions);
        if (spec->partitions)
            job->partitions = vk_memdup(spec->partitions, job->positions * sizeof(uint32_t));
    }
    VK_ASSERT(!vk_map_get(&sched->dag.jobs_by_id, spec->id));
    vk_map_put(&sched->dag.jobs_by_id, spec->id, job);
    vk_list_append(&sched->dag.jobs, &job->link);
    return job;
}

void vk_dag_release_job(void *item)
{
    struct job *job = item;
    if (--job->references) return;
    VK_EACH (stage, &job->stages) vk_dag_release_stage(*stage);
    VK_VEC_FREE(&job->stages);
    vk_conf_free(&job->info.properties);
    free((void *)job->info.stages);
    free(job->partitions);
    free(job->is_delivered);
    free(job);
}

static void leave_stages(vk_sched *sched, struct job *job, const char *reason)
{
    VK_EACH (stage, &job->stages) vk_dag_leave_stage(sched, *stage, job, reason);
}

static void stop_waiting_for_slots(vk_sched *sched, struct job *job)
{
    if (vk_list_holds(&sched->dag.awaiting_slots, &job->slot_link))
        vk_list_remove(&sched->dag.awaiting_slots, &job->slot_link);
}

static uint64_t last_change_under(const struct job *job)
{
    uint64_t last = 0;
    VK_EACH (stage, &job->stages)
        if ((*stage)->output) last = VK_MAX(last, (*stage)->output->changed_at);
    return last;
}

void vk_dag_end_job(vk_sched *sched, struct job *job, vk_code code, const char *reason)
{
    VK_ASSERT(vk_map_get(&sched->dag.jobs_by_id, job->info.id) == job);
    VK_ASSERT(code != VK_OK || job->delivered == job->positions);
    const struct shuffle *output = job->map_stage && code == VK_OK ? job->final->output : NULL;
    uint64_t *reducer_bytes = NULL;
    if (output && output->sized == output->info.maps && output->reducer_bytes) {
        reducer_bytes = vk_memdup(output->reducer_bytes, output->reducers * sizeof(uint64_t));
        vk_sched_free_later(sched, reducer_bytes, free);
    }
    uint64_t input_version = last_change_under(job);
    vk_map_remove(&sched->dag.jobs_by_id, job->info.id);
    vk_list_remove(&sched->dag.jobs, &job->link);
    stop_waiting_for_slots(sched, job);
    leave_stages(sched, job, reason ? reason : "the job has finished");
    VK_INFO(sched, job, "Job %u %s after %s%s%s", job->info.label,
            code == VK_OK ? "finished" : "failed",
            vk_show_time(sched->now_ms - job->info.submitted_ms).text, reason ? ": " : "",
            reason ? reason : "");
    VK_EMIT(sched, VK_ACTION_JOB_ENDED, reason,
            .job_end = {&job->info, code, job->started, reducer_bytes, input_version});
    vk_sched_free_later(sched, job, vk_dag_release_job);
}

static void announce(vk_sched *sched, struct job *job)
{
    const vk_stage_info **stages = VK_NEW_ARRAY(const vk_stage_info *, job->stages.count + 1);
    for (size_t i = 0; i < job->stages.count; i++) stages[i] = &job->stages.items[i]->info;
    job->info.stages = stages;
    job->info.stage_count = (uint32_t)job->stages.count;
    job->started = true;
    stop_waiting_for_slots(sched, job);
    VK_EMIT(sched, VK_ACTION_JOB_STARTED, .job = &job->info);
}

/* BAR-2. A check that comes early, because an executor has arrived, does not count. */
static void wait_for_slots(vk_sched *sched, struct job *job, const char *shortage)
{
    const vk_sched_config *config = sched->config;
    bool waiting = vk_list_holds(&sched->dag.awaiting_slots, &job->slot_link);
    if (!waiting || sched->now_ms >= job->slot_check_ms) {
        if (config->local || job->slot_checks++ == config->barrier_max_checks) {
            vk_dag_end_job(sched, job, VK_INVALID, vk_sched_text(sched, "%s", shortage));
            return;
        }
        job->slot_check_ms = vk_time_after(sched->now_ms, config->barrier_check_ms);
        if (waiting) VK_WARN(sched, job, "Job %u is waiting: %s", job->info.label, shortage);
    }
    if (!waiting) vk_list_append(&sched->dag.awaiting_slots, &job->slot_link);
    vk_sched_arm(sched, TIMER_BARRIER_JOBS, job->slot_check_ms - sched->now_ms);
    leave_stages(sched, job, shortage);
    VK_EACH (stage, &job->stages) vk_sched_free_later(sched, *stage, vk_dag_release_stage);
    job->stages.count = 0;
}

static void start(vk_sched *sched, struct job *job)
{
    vk_error err;
    if (!vk_dag_cut_stages(sched, job, &err)) {
        if (err.code == VK_LIMIT)
            wait_for_slots(sched, job, err.message);
        else
            vk_dag_end_job(sched, job, VK_INVALID, vk_sched_text(sched, "%s", err.message));
        return;
    }
    announce(sched, job);
    VK_INFO(sched, job, "Final stage: %s", vk_stage_name(sched, &job->final->info));
    const struct shuffle *output = job->final->output;
    if (output && output->info.available == output->info.maps) {
        vk_dag_end_job(sched, job, VK_OK, NULL);
        return;
    }
    VK_PUSH(&sched->dag.to_submit, job->final->info.id);
    vk_dag_submit_stages(sched);
}

void vk_dag_retry_barrier_jobs(vk_sched *sched)
{
    VK_LIST_EACH (job, &sched->dag.awaiting_slots, struct job, slot_link) start(sched, job);
}

static void cancel_job(vk_sched *sched, struct job *job, const char *why, const char *reason)
{
    const char *text = vk_sched_text(sched, "Job %u cancelled%s%s%s", job->info.id, why,
                                     reason ? ": " : "", reason ? reason : "");
    vk_dag_end_job(sched, job, VK_CANCELLED, text);
}

static const char stopped_text[] = " because SparkContext was shut down";

void vk_dag_submit_job(vk_sched *sched, const vk_job_spec *spec)
{
    struct job *job = new_job(sched, spec);
    const char *call_site = property(job, "callSite.short");
    VK_INFO(sched, job, "Got job %u (%s) with %u output partitions", job->info.label,
            call_site ? call_site : "no call site",
            job->map_stage ? job->dataset->parents[0]->partitions : job->positions);
    const char *group = property(job, VK_PROPERTY_GROUP);
    if (sched->dag.stopped) {
        cancel_job(sched, job, stopped_text, NULL);
    } else if (group && vk_strmap_get(&sched->dag.cancelled_groups, group)) {
        cancel_job(sched, job, vk_sched_text(sched, " part of cancelled job group %s", group),
                   NULL);
    } else if (!job->map_stage && !job->positions) {
        announce(sched, job);
        vk_dag_end_job(sched, job, VK_OK, NULL);
    } else {
        start(sched, job);
    }
}

void vk_dag_stop(vk_sched *sched)
{
    sched->dag.stopped = true;
    VK_LIST_EACH (job, &sched->dag.jobs, struct job, link)
        cancel_job(sched, job, stopped_text, NULL);
}

static bool has_tag(const vk_conf *properties, const char *tag)
{
    const char *list = vk_conf_get(properties, VK_PROPERTY_TAGS);
    if (!list) return false;
    vk_strings tags = {0};
    vk_split(list, ',', &tags);
    bool found = false;
    VK_EACH (entry, &tags) found |= vk_bytes_equal(vk_bytes_of(*entry), vk_trim(vk_bytes_of(tag)));
    vk_strings_free(&tags);
    return found;
}

bool vk_cancel_covers(vk_cancel_scope scope, const char *name, const vk_conf *properties)
{
    if (scope == VK_CANCEL_TAG) return has_tag(properties, name);
    if (scope != VK_CANCEL_GROUP) return scope == VK_CANCEL_ALL;
    const char *group = vk_conf_get(properties, VK_PROPERTY_GROUP);
    return group && strcmp(group, name) == 0;
}

static void refuse_group(vk_sched *sched, const char *group)
{
    vk_strmap *groups = &sched->dag.cancelled_groups;
    vk_strmap_put(groups, group, sched);
    if (groups->count > sched->config->cancelled_groups)
        vk_strmap_remove(groups, groups->first->key);
}

static void cancel_stage(vk_sched *sched, uint32_t id, const char *reason)
{
    const struct stage *stage = vk_map_get(&sched->dag.stages, id);
    const char *why = vk_sched_text(sched, " because Stage %u was cancelled", id);
    while (stage && stage->jobs.count) cancel_job(sched, stage->jobs.items[0], why, reason);
}

static void cancel_matching(vk_sched *sched, const vk_event *event, const char *why)
{
    VK_LIST_EACH (job, &sched->dag.jobs, struct job, link)
        if (vk_cancel_covers(event->cancel.scope, event->cancel.name, &job->info.properties))
            cancel_job(sched, job, why, event->cancel.reason);
}

void vk_dag_cancel(vk_sched *sched, const vk_event *event)
{
    const char *name = event->cancel.name;
    switch (event->cancel.scope) {
    case VK_CANCEL_JOB: {
        struct job *job = vk_map_get(&sched->dag.jobs_by_id, event->cancel.id);
        if (job) cancel_job(sched, job, "", event->cancel.reason);
        break;
    }
    case VK_CANCEL_STAGE: cancel_stage(sched, event->cancel.id, event->cancel.reason); break;
    case VK_CANCEL_GROUP:
        if (event->cancel.future_jobs) refuse_group(sched, name);
        cancel_matching(sched, event,
                        vk_sched_text(sched, " part of cancelled job group %s", name));
        break;
    case VK_CANCEL_TAG:
        cancel_matching(sched, event, vk_sched_text(sched, " part of cancelled job tags %s", name));
        break;
    case VK_CANCEL_ALL:
        cancel_matching(sched, event, " as part of cancellation of all jobs");
        break;
    }
}

void vk_dag_free(vk_sched *sched)
{
    vk_map_free(&sched->dag.jobs_by_id);
    vk_map_free(&sched->dag.stages);
    vk_strmap_free(&sched->dag.cancelled_groups);
    VK_VEC_FREE(&sched->dag.to_submit);
    VK_VEC_FREE(&sched->dag.to_retry);
    VK_VEC_FREE(&sched->dag.search);
}
