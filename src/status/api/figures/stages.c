/* The rows of stages, and the choice of stages that several routes offer. */
#include "status/api/figures/figures.h"

static void add_attempts(const vk_store *store, int32_t id, int64_t attempt, vk_stage_list *stages)
{
    for (const vk_stage_record *stage = vk_store_stage(store, id); stage; stage = stage->earlier)
        if (attempt < 0 || stage->attempt == attempt) VK_PUSH(stages, stage);
}

/* These three return whether the store has what `id` names. */

static bool add_stage(const vk_store *store, int32_t id, int64_t attempt, vk_stage_list *stages)
{
    add_attempts(store, id, attempt, stages);
    return stages->count > 0;
}

static bool add_job(const vk_store *store, int32_t id, vk_stage_list *stages)
{
    const vk_job_record *job = vk_store_job(store, id);
    if (job)
        VK_EACH (stage_id, &job->stage_ids) add_attempts(store, *stage_id, -1, stages);
    return job != NULL;
}

static bool add_query(const vk_store *store, int32_t id, vk_stage_list *stages)
{
    const vk_query_record *query = vk_store_query(store, id);
    vk_id_vec ids = {0};
    if (query) vk_query_stages(store, query, &ids);
    VK_EACH (stage_id, &ids) add_attempts(store, *stage_id, -1, stages);
    VK_VEC_FREE(&ids);
    return query != NULL;
}

bool vk_figures_choose_stages(const vk_api_request *request, vk_stage_list *stages)
{
    static const char *const names[] = {"job", "query", "stage", "attempt", NULL};
    const vk_store *store = request->store;
    vk_http_call *call = request->call;
    int64_t job = -1, query = -1, stage = -1, attempt = -1;
    if (!vk_http_call_check_query(call, names) || !vk_api_query_int(call, "job", &job) ||
        !vk_api_query_int(call, "query", &query) || !vk_api_query_int(call, "stage", &stage) ||
        !vk_api_query_int(call, "attempt", &attempt))
        return false;
    int given = (job >= 0) + (query >= 0) + (stage >= 0);
    if (given > 1 || (attempt >= 0 && stage < 0)) {
        vk_http_call_fail(
            call, 400, "give either \"job\", or \"query\", or \"stage\" and perhaps \"attempt\"");
        return false;
    }
    if (!given) {
        VK_LIST_EACH (each, &store->stages, vk_stage_record, link) VK_PUSH(stages, each);
        return true;
    }
    const char *kind = job >= 0 ? "job" : query >= 0 ? "query" : "stage";
    int64_t id = VK_MAX(job, VK_MAX(query, stage));
    bool is_known =
        id <= INT32_MAX && (job >= 0     ? add_job(store, (int32_t)id, stages)
                            : query >= 0 ? add_query(store, (int32_t)id, stages)
                                         : add_stage(store, (int32_t)id, attempt, stages));
    if (!is_known)
        vk_http_call_fail(call, 404, "unknown %s: %s", kind, vk_http_call_query(call, kind));
    return is_known;
}

void vk_figures_put_stage(const vk_api_request *request, const vk_stage_record *stage)
{
    vk_json_writer *json = request->json;
    vk_json_put_int(json, "id", stage->id);
    vk_json_put_int(json, "attempt", stage->attempt);
    vk_json_put_text(json, "name", stage->name);
    vk_json_put_optional(json, "description", stage->description);
    vk_json_put_text(json, "pool", stage->pool);
    vk_api_put_ids(json, "parents", stage->parents.items, stage->parents.count);
    vk_figures_put_state(request, vk_stage_status_name(stage->status));
    vk_figures_put_span(request, stage->submitted_ms, stage->completed_ms);
    vk_figures_put_progress(json, stage->tasks, stage->completed_indices, stage->task_count);
    vk_figures_put_traffic(json, &stage->usage);
    vk_figures_put_failure(json, stage->failure);
}

void vk_api_stage_rows(const vk_api_request *request)
{
    vk_stage_list stages = {0};
    if (!vk_figures_choose_stages(request, &stages)) return;
    vk_json_begin_array(request->json, NULL);
    VK_EACH (stage, &stages) {
        vk_json_begin_object(request->json, NULL);
        vk_figures_put_stage(request, *stage);
        vk_json_end_object(request->json);
    }
    vk_json_end_array(request->json);
    VK_VEC_FREE(&stages);
}
