/* The routes of jobs and stages. */
#include "status/api/parts.h"

#include "base/text/text.h"

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void put_tags(vk_json_writer *json, const char *joined)
{
    vk_strings tags = {0};
    vk_split(joined ? joined : "", ',', &tags);
    VK_SORT(&tags, by_text);
    vk_json_begin_array(json, "jobTags");
    VK_EACH (tag, &tags) vk_json_put_text(json, NULL, *tag);
    vk_json_end_array(json);
    vk_strings_free(&tags);
}

static void put_job(vk_json_writer *json, const vk_job_record *job)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "jobId", job->id);
    vk_json_put_text(json, "name", job->name);
    vk_json_put_optional(json, "description", job->description);
    vk_api_put_date(json, "submissionTime", job->submitted_ms);
    vk_api_put_date(json, "completionTime", job->completed_ms);
    vk_api_put_ids(json, "stageIds", job->stage_ids.items, job->stage_ids.count);
    vk_json_put_optional(json, "jobGroup", job->group);
    put_tags(json, job->tags);
    vk_json_put_text(json, "status", vk_job_status_name(job->status));
    vk_json_put_int(json, "numTasks", job->task_count);
    vk_json_put_int(json, "numActiveTasks", job->tasks.active);
    vk_json_put_int(json, "numCompletedTasks", job->tasks.succeeded);
    vk_json_put_int(json, "numSkippedTasks", job->skipped_tasks);
    vk_json_put_int(json, "numFailedTasks", job->tasks.failed);
    vk_json_put_int(json, "numKilledTasks", job->tasks.killed);
    vk_json_put_int(json, "numCompletedIndices", job->completed_indices);
    vk_json_put_int(json, "numActiveStages", job->active_stages);
    vk_json_put_int(json, "numCompletedStages", job->completed_stages);
    vk_json_put_int(json, "numSkippedStages", job->skipped_stages);
    vk_json_put_int(json, "numFailedStages", job->failed_stages);
    vk_api_put_tally(json, "killedTasksSummary", &job->kills);
    vk_json_end_object(json);
}

static int by_newest_job(const void *a, const void *b)
{
    return (*(const vk_job_record *const *)b)->id - (*(const vk_job_record *const *)a)->id;
}

void vk_api_jobs(const vk_api_request *request)
{
    unsigned states;
    if (!vk_api_query_set(request->call, "status", "RUNNING|SUCCEEDED|FAILED|UNKNOWN", &states))
        return;
    VK_VEC(const vk_job_record *) jobs = {0};
    VK_LIST_EACH (job, &request->store->jobs, vk_job_record, link)
        if (states & 1U << job->status) VK_PUSH(&jobs, job);
    VK_SORT(&jobs, by_newest_job);
    vk_json_begin_array(request->json, NULL);
    VK_EACH (job, &jobs) put_job(request->json, *job);
    vk_json_end_array(request->json);
    VK_VEC_FREE(&jobs);
}

const vk_job_record *vk_api_find_job(const vk_api_request *request)
{
    const vk_job_record *job = vk_store_job(request->store, request->ids[0]);
    if (!job) vk_http_call_fail(request->call, 404, "unknown job: %d", request->ids[0]);
    return job;
}

void vk_api_job(const vk_api_request *request)
{
    const vk_job_record *job = vk_api_find_job(request);
    if (job) put_job(request->json, job);
}

typedef struct stage_options {
    bool details, summaries;
    unsigned task_states;
    vk_quantiles quantiles;
} stage_options;

static bool read_options(vk_http_call *call, bool details, stage_options *options)
{
    *options = (stage_options){.details = details, .quantiles = {{0, 0.25, 0.5, 0.75, 1}, 5}};
    return vk_api_query_bool(call, "details", &options->details) &&
           vk_api_query_bool(call, "withSummaries", &options->summaries) &&
           vk_api_query_set(call, "taskStatus", VK_TASK_STATES, &options->task_states) &&
           vk_api_query_quantiles(call, &options->quantiles);
}

static const char *const share_names[] = {
    "taskTime",           "failedTasks",        "succeededTasks", "killedTasks",
    "inputBytes",         "inputRecords",       "outputBytes",    "outputRecords",
    "shuffleRead",        "shuffleReadRecords", "shuffleWrite",   "shuffleWriteRecords",
    "memoryBytesSpilled", "diskBytesSpilled",
};

/* The columns are those of share_names, and then the peaks. */
static int64_t share_value(const vk_stage_share *share, size_t column)
{
    const int64_t values[VK_COUNT(share_names)] = {
        share->task_ms,
        share->tasks.failed,
        share->tasks.succeeded,
        share->tasks.killed,
        share->input_bytes,
        share->input_records,
        share->output_bytes,
        share->output_records,
        share->read_bytes,
        share->read_records,
        share->write_bytes,
        share->write_records,
        share->spill_memory_bytes,
        share->spill_disk_bytes,
    };
    if (column < VK_COUNT(values)) return values[column];
    return share->peaks ? share->peaks->values[column - VK_COUNT(values)] : 0;
}

static bool has_results(const vk_stage_share *share)
{
    return share->tasks.succeeded || share->tasks.failed || share->tasks.killed ||
           share->excluded || share->peaks;
}

static void put_shares(vk_json_writer *json, const vk_stage_record *stage)
{
    vk_json_begin_object(json, "executorSummary");
    VK_MAP_EACH (slot, &stage->shares) {
        const vk_stage_share *share = slot->value;
        if (!has_results(share)) continue;
        vk_json_begin_object(json, share->executor->id);
        for (size_t i = 0; i < VK_COUNT(share_names); i++)
            vk_json_put_int(json, share_names[i], share_value(share, i));
        vk_json_put_bool(json, "isBlacklistedForStage", share->excluded);
        vk_api_put_peaks(json, "peakMemoryMetrics", share->peaks, share->tasks);
        vk_json_put_bool(json, "isExcludedForStage", share->excluded);
        vk_json_end_object(json);
    }
    vk_json_end_object(json);
}

static void put_share_spreads(vk_json_writer *json, const vk_stage_record *stage,
                              const vk_quantiles *quantiles)
{
    const size_t sums = VK_COUNT(share_names);
    int64_t *values = VK_NEW_ARRAY(int64_t, stage->shares.count);
    vk_json_begin_object(json, "executorMetricsDistributions");
    vk_api_put_quantiles(json, quantiles);
    for (size_t column = 0; column < sums + VK_PEAK_COUNT; column++) {
        size_t count = 0;
        VK_MAP_EACH (slot, &stage->shares)
            if (has_results(slot->value)) values[count++] = share_value(slot->value, column);
        if (column == sums) vk_json_begin_object(json, "peakMemoryMetrics");
        vk_api_put_spread(json, column < sums ? share_names[column] : vk_peak_names[column - sums],
                          quantiles, values, count);
    }
    vk_json_end_object(json);
    vk_json_end_object(json);
    free(values);
}

static void put_speculation(vk_json_writer *json, const vk_stage_record *stage)
{
    vk_json_begin_object(json, "speculationSummary");
    vk_json_put_int(json, "numTasks", stage->speculative_count);
    vk_json_put_int(json, "numActiveTasks", stage->speculative.active);
    vk_json_put_int(json, "numCompletedTasks", stage->speculative.succeeded);
    vk_json_put_int(json, "numFailedTasks", stage->speculative.failed);
    vk_json_put_int(json, "numKilledTasks", stage->speculative.killed);
    vk_json_end_object(json);
}

static void put_stage_facts(vk_json_writer *json, const vk_stage_record *stage)
{
    vk_json_put_text(json, "status", vk_stage_status_name(stage->status));
    vk_json_put_int(json, "stageId", stage->id);
    vk_json_put_int(json, "attemptId", stage->attempt);
    vk_json_put_int(json, "numTasks", stage->task_count);
    vk_json_put_int(json, "numActiveTasks", stage->tasks.active);
    vk_json_put_int(json, "numCompleteTasks", stage->tasks.succeeded);
    vk_json_put_int(json, "numFailedTasks", stage->tasks.failed);
    vk_json_put_int(json, "numKilledTasks", stage->tasks.killed);
    vk_json_put_int(json, "numCompletedIndices", stage->completed_indices);
    vk_api_put_date(json, "submissionTime", stage->submitted_ms);
    vk_api_put_date(json, "firstTaskLaunchedTime", stage->first_launch_ms);
    vk_api_put_date(json, "completionTime", stage->completed_ms);
    vk_json_put_optional(json, "failureReason", stage->failure);
    for (size_t i = 0; i < VK_USAGE_COUNT; i++)
        vk_json_put_int(json, vk_usage_fields[i].in_stage, stage->usage.values[i]);
    vk_json_put_int(json, "shuffleReadBytes",
                    vk_add_capped(stage->usage.local_bytes, stage->usage.remote_bytes));
    vk_json_put_text(json, "name", stage->name);
    vk_json_put_optional(json, "description", stage->description);
    vk_json_put_text(json, "details", stage->details);
    vk_json_put_text(json, "schedulingPool", stage->pool);
    vk_json_begin_array(json, "rddIds");
    VK_EACH (rdd, &stage->rdds) vk_json_put_int(json, NULL, (*rdd)->info.id);
    vk_json_end_array(json);
    vk_json_put_raw(json, "accumulatorUpdates",
                    vk_bytes_of(stage->accumulators ? stage->accumulators : "[]"));
    vk_api_put_tally(json, "killedTasksSummary", &stage->kills);
    vk_json_put_int(json, "resourceProfileId", stage->profile);
    vk_api_put_peaks(json, "peakExecutorMetrics", stage->peaks, stage->tasks);
    vk_json_put_bool(json, "isShufflePushEnabled", stage->push_enabled);
    vk_json_put_int(json, "shuffleMergersCount", stage->push_mergers);
}

static void put_stage(const vk_api_request *request, const vk_stage_record *stage,
                      const stage_options *options)
{
    vk_json_writer *json = request->json;
    vk_json_begin_object(json, NULL);
    put_stage_facts(json, stage);
    if (options->details) {
        vk_api_put_tasks(request, stage, options->task_states);
        put_shares(json, stage);
        if (stage->speculative_count) put_speculation(json, stage);
    }
    if (options->summaries) {
        vk_api_put_task_summary(request, "taskMetricsDistributions", stage, &options->quantiles);
        if (stage->tasks.succeeded || stage->tasks.failed || stage->tasks.killed)
            put_share_spreads(json, stage, &options->quantiles);
    }
    vk_json_end_object(json);
}

static int by_newest_stage(const void *a, const void *b)
{
    const vk_stage_record *left = *(const vk_stage_record *const *)a,
                          *right = *(const vk_stage_record *const *)b;
    if (left->id != right->id) return right->id - left->id;
    return (right->attempt > left->attempt) - (right->attempt < left->attempt);
}

static int by_oldest_stage(const void *a, const void *b)
{
    return by_newest_stage(b, a);
}

/* Takes `stages`. */
static void put_stages(const vk_api_request *request, vk_stage_list *stages,
                       const stage_options *options)
{
    vk_json_begin_array(request->json, NULL);
    VK_EACH (stage, stages) put_stage(request, *stage, options);
    vk_json_end_array(request->json);
    VK_VEC_FREE(stages);
}

void vk_api_stages(const vk_api_request *request)
{
    stage_options options;
    unsigned states;
    if (!read_options(request->call, false, &options) ||
        !vk_api_query_set(request->call, "status", "ACTIVE|COMPLETE|FAILED|PENDING|SKIPPED",
                          &states))
        return;
    vk_stage_list stages = {0};
    VK_LIST_EACH (stage, &request->store->stages, vk_stage_record, link)
        if (states & 1U << stage->status) VK_PUSH(&stages, stage);
    VK_SORT(&stages, by_newest_stage);
    put_stages(request, &stages, &options);
}

const vk_stage_record *vk_api_find_stage(const vk_api_request *request)
{
    const vk_stage_record *stage = vk_store_stage(request->store, request->ids[0]);
    if (!stage) vk_http_call_fail(request->call, 404, "unknown stage: %d", request->ids[0]);
    return stage;
}

void vk_api_stage(const vk_api_request *request)
{
    stage_options options;
    const vk_stage_record *stage = vk_api_find_stage(request);
    if (!stage || !read_options(request->call, true, &options)) return;
    vk_stage_list attempts = {0};
    for (; stage; stage = stage->earlier) VK_PUSH(&attempts, stage);
    VK_SORT(&attempts, by_oldest_stage);
    put_stages(request, &attempts, &options);
}

const vk_stage_record *vk_api_find_attempt(const vk_api_request *request)
{
    const int32_t *ids = request->ids;
    const vk_stage_record *stage = vk_store_attempt(request->store, ids[0], ids[1]);
    if (!stage && vk_api_find_stage(request))
        vk_http_call_fail(request->call, 404, "unknown attempt for stage %d: %d", ids[0], ids[1]);
    return stage;
}

void vk_api_attempt(const vk_api_request *request)
{
    stage_options options;
    const vk_stage_record *stage = vk_api_find_attempt(request);
    if (stage && read_options(request->call, true, &options)) put_stage(request, stage, &options);
}
