/* The rows of Spark SQL's queries. */
#include "status/api/figures/figures.h"

static void put_query(const vk_api_request *request, const vk_query_record *query)
{
    vk_json_writer *json = request->json;
    vk_id_vec stages = {0};
    vk_query_stages(request->store, query, &stages);
    vk_json_put_int(json, "id", query->id);
    vk_json_put_text(json, "description", query->description);
    vk_figures_put_state(request, vk_query_status_name(request->store, query));
    vk_figures_put_span(request, query->submitted_ms, query->completed_ms);
    vk_json_put_int(json, "jobs", (int64_t)query->job_ids.count);
    vk_json_put_int(json, "stages", (int64_t)stages.count);
    vk_figures_put_failure(json, query->failure);
    VK_VEC_FREE(&stages);
}

void vk_api_query_rows(const vk_api_request *request)
{
    vk_json_begin_array(request->json, NULL);
    VK_EACH (query, &request->store->queries) {
        vk_json_begin_object(request->json, NULL);
        put_query(request, *query);
        vk_json_end_object(request->json);
    }
    vk_json_end_array(request->json);
}

void vk_api_query_figures(const vk_api_request *request)
{
    const vk_query_record *query = vk_api_find_query(request);
    if (!query) return;
    vk_json_begin_object(request->json, NULL);
    put_query(request, query);
    vk_json_put_text(request->json, "plan", query->plan);
    vk_json_end_object(request->json);
}
