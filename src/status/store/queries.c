/* Spark SQL's queries, which only Spark's logs have. */
#include "status/store/index.h"

#include "base/text/text.h"

void vk_store_query_changed(vk_store *store, const vk_status_event *event)
{
    const vk_status_query *info = &event->query;
    vk_query_record *query = vk_map_get(&store->index->queries, (uint32_t)info->id);
    if (!query && event->kind != VK_STATUS_QUERY_START) return;
    if (!query) {
        query = VK_NEW(vk_query_record);
        query->id = info->id;
        query->submitted_ms = event->time_ms;
        vk_store_set_text(store, &query->description, info->description ? info->description : "");
        vk_store_set_text(store, &query->plan, "");
        vk_map_put(&store->index->queries, (uint32_t)info->id, query);
        VK_PUSH(&store->queries, query);
    }
    if (info->plan) vk_store_set_text(store, &query->plan, info->plan);
    if (event->kind != VK_STATUS_QUERY_END) return;
    query->completed_ms = event->time_ms;
    vk_store_set_text(store, &query->failure, info->failure);
}

void vk_store_link_query(vk_store *store, vk_job_record *job, vk_pairs properties)
{
    const char *text = vk_pairs_get(properties, "spark.sql.execution.id");
    int64_t id;
    vk_query_record *query =
        text && vk_parse_int(text, &id) ? vk_map_get(&store->index->queries, (uint64_t)id) : NULL;
    job->query = query;
    if (query) VK_PUSH(&query->job_ids, job->id);
}

void vk_store_free_queries(vk_store *store)
{
    VK_EACH (item, &store->queries) {
        vk_query_record *query = *item;
        const char **texts[] = {&query->description, &query->plan, &query->failure};
        for (size_t i = 0; i < VK_COUNT(texts); i++) vk_store_set_text(store, texts[i], NULL);
        VK_VEC_FREE(&query->job_ids);
        free(query);
    }
    VK_VEC_FREE(&store->queries);
    vk_map_free(&store->index->queries);
}

const vk_query_record *vk_store_query(const vk_store *store, int32_t id)
{
    return vk_map_get(&store->index->queries, (uint32_t)id);
}

/* Since Spark 3.4 a query's end says whether it failed. Before, only its jobs did. */
const char *vk_query_status_name(const vk_store *store, const vk_query_record *query)
{
    if (!query->completed_ms) return "RUNNING";
    if (query->failure) return *query->failure ? "FAILED" : "COMPLETED";
    VK_EACH (id, &query->job_ids) {
        const vk_job_record *job = vk_store_job(store, *id);
        if (job && job->status == VK_JOB_STATUS_FAILED) return "FAILED";
    }
    return "COMPLETED";
}

int64_t vk_query_ms(const vk_query_record *query, int64_t now_ms)
{
    return VK_MAX((query->completed_ms ? query->completed_ms : now_ms) - query->submitted_ms, 0);
}

void vk_query_stages(const vk_store *store, const vk_query_record *query, vk_id_vec *ids)
{
    vk_map seen = {0};
    VK_EACH (job_id, &query->job_ids) {
        const vk_job_record *job = vk_store_job(store, *job_id);
        for (size_t i = 0; job && i < job->stage_ids.count; i++) {
            const vk_stage_record *stage = vk_store_stage(store, job->stage_ids.items[i]);
            if (stage && stage->submitted_ms && !vk_map_put(&seen, (uint32_t)stage->id, ids))
                VK_PUSH(ids, stage->id);
        }
    }
    vk_map_free(&seen);
}
