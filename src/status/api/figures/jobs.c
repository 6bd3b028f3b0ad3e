/* The rows of jobs. */
#include "status/api/figures/figures.h"

/* Spark also calls skipped the stages that a failed job never reached. A job may run tasks of a
 * stage that it skipped, to replace lost output. */
static int64_t tasks_to_run(const vk_job_record *job)
{
    int64_t spared = job->status == VK_JOB_STATUS_FAILED ? 0 : job->skipped_tasks;
    return VK_MAX(job->task_count - spared, job->completed_indices);
}

static void put_job(const vk_api_request *request, const vk_job_record *job)
{
    vk_json_writer *json = request->json;
    vk_json_put_int(json, "id", job->id);
    vk_json_put_text(json, "name", job->name);
    vk_json_put_optional(json, "description", job->description);
    vk_json_put_optional(json, "group", job->group);
    if (job->query) vk_json_put_int(json, "queryId", job->query->id);
    vk_figures_put_state(request, vk_job_status_name(vk_job_lacks_its_end(request->store, job)
                                                         ? VK_JOB_STATUS_UNKNOWN
                                                         : job->status));
    vk_figures_put_span(request, job->submitted_ms, vk_job_end_ms(request->store, job));
    vk_json_put_int(json, "stagesToRun", (int64_t)job->stage_ids.count - job->skipped_stages);
    vk_json_put_int(json, "skippedStages", job->skipped_stages);
    vk_figures_put_progress(json, job->tasks, job->completed_indices, tasks_to_run(job));
    vk_figures_put_failure(json, job->failure);
}

void vk_api_job_rows(const vk_api_request *request)
{
    int64_t query_id = -1;
    if (!vk_http_call_check_query(request->call, (const char *[]){"query", NULL}) ||
        !vk_api_query_int(request->call, "query", &query_id))
        return;
    vk_json_begin_array(request->json, NULL);
    VK_LIST_EACH (job, &request->store->jobs, vk_job_record, link) {
        if (query_id >= 0 && (!job->query || job->query->id != query_id)) continue;
        vk_json_begin_object(request->json, NULL);
        put_job(request, job);
        vk_json_end_object(request->json);
    }
    vk_json_end_array(request->json);
}

void vk_api_job_figures(const vk_api_request *request)
{
    const vk_job_record *job = vk_api_find_job(request);
    if (!job) return;
    vk_stage_sums sums = job->forgotten;
    VK_EACH (id, &job->stage_ids)
        for (const vk_stage_record *stage = vk_store_stage(request->store, *id); stage;
             stage = stage->earlier)
            if (vk_ids_hold(&stage->job_ids, job->id))
                vk_stage_sums_add(&sums, stage, request->app->now_ms);
    vk_json_begin_object(request->json, NULL);
    put_job(request, job);
    vk_figures_put_sums(request->json, &sums);
    vk_json_put_int(request->json, "droppedStages",
                    job->forgotten.stages + job->forgotten.skipped_stages);
    vk_json_end_object(request->json);
}
