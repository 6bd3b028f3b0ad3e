/* The routes of Spark SQL's queries. */
#include "status/api/parts.h"

static void put_jobs(const vk_api_request *request, const char *key, const vk_query_record *query,
                     vk_job_status status)
{
    vk_json_begin_array(request->json, key);
    VK_EACH (id, &query->job_ids) {
        const vk_job_record *job = vk_store_job(request->store, *id);
        if (job && job->status == status) vk_json_put_int(request->json, NULL, *id);
    }
    vk_json_end_array(request->json);
}

static void put_query(const vk_api_request *request, const vk_query_record *query, bool with_plan)
{
    vk_json_writer *json = request->json;
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "id", query->id);
    vk_json_put_text(json, "status", vk_query_status_name(request->store, query));
    vk_json_put_text(json, "description", query->description);
    vk_json_put_text(json, "planDescription", with_plan ? query->plan : "");
    vk_api_put_date(json, "submissionTime", query->submitted_ms);
    vk_json_put_int(json, "duration", vk_query_ms(query, request->app->now_ms));
    put_jobs(request, "runningJobIds", query, VK_JOB_STATUS_RUNNING);
    put_jobs(request, "successJobIds", query, VK_JOB_STATUS_SUCCEEDED);
    put_jobs(request, "failedJobIds", query, VK_JOB_STATUS_FAILED);
    vk_json_put_raw(json, "nodes", vk_bytes_of("[]"));
    vk_json_put_raw(json, "edges", vk_bytes_of("[]"));
    if (query->failure && *query->failure) vk_json_put_text(json, "errorMessage", query->failure);
    vk_id_vec stages = {0};
    vk_query_stages(request->store, query, &stages);
    vk_api_put_ids(json, "stageIds", stages.items, stages.count);
    VK_VEC_FREE(&stages);
    vk_json_end_object(json);
}

void vk_api_queries(const vk_api_request *request)
{
    vk_http_call *call = request->call;
    int64_t offset = 0, length = 20;
    bool with_plan = true;
    if (!vk_api_query_int(call, "offset", &offset) || !vk_api_query_int(call, "length", &length) ||
        !vk_api_query_bool(call, "planDescription", &with_plan))
        return;
    vk_json_begin_array(request->json, NULL);
    for (size_t i = (size_t)offset; i < request->store->queries.count && length--; i++)
        put_query(request, request->store->queries.items[i], with_plan);
    vk_json_end_array(request->json);
}

const vk_query_record *vk_api_find_query(const vk_api_request *request)
{
    const vk_query_record *query = vk_store_query(request->store, request->ids[0]);
    if (!query)
        vk_http_call_fail(request->call, 404, "unknown query execution id: %d", request->ids[0]);
    return query;
}

void vk_api_query(const vk_api_request *request)
{
    const vk_query_record *query = vk_api_find_query(request);
    bool with_plan = true;
    if (query && vk_api_query_bool(request->call, "planDescription", &with_plan))
        put_query(request, query, with_plan);
}
