/* The scheduler's pools, and why stages wait. */
#include "status/api/figures/figures.h"

typedef struct pool_row {
    const vk_live_pool *live; /* NULL in a log, which records only the names of pools. */
    vk_stage_sums sums;
    vk_id_vec active_stages;
} pool_row;

static pool_row *need_pool(vk_strmap *pools, const char *name)
{
    pool_row *pool = vk_strmap_get(pools, name);
    if (!pool) vk_strmap_put(pools, name, pool = VK_NEW(pool_row));
    return pool;
}

static void put_pool(vk_json_writer *json, const char *name, const pool_row *pool,
                     const vk_totals *totals)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "name", name);
    if (pool->live) {
        vk_json_put_text(json, "mode", pool->live->mode);
        vk_json_put_int(json, "minShare", pool->live->min_share);
        vk_json_put_int(json, "weight", pool->live->weight);
    }
    vk_api_put_ids(json, "activeStages", pool->active_stages.items, pool->active_stages.count);
    vk_figures_put_sums(json, &pool->sums);
    vk_json_put_real(json, "timeShare",
                     vk_share_of((double)pool->sums.task_ms, (double)totals->work.task_ms));
    vk_json_put_real(json, "slotShare",
                     vk_share_of((double)pool->sums.running_tasks, (double)totals->slots));
    vk_json_end_object(json);
}

static void put_pools(const vk_api_request *request, const vk_live_view *view)
{
    const vk_store *store = request->store;
    vk_strmap pools = {0};
    VK_EACH (pool, &view->pools) need_pool(&pools, pool->name)->live = pool;
    VK_STRMAP_EACH (entry, &store->forgotten_by_pool) {
        const vk_stage_sums *forgotten = entry->value;
        if (forgotten->stages) need_pool(&pools, entry->key)->sums = *forgotten;
    }
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link) {
        if (!stage->submitted_ms && stage->status != VK_STAGE_STATUS_ACTIVE) continue;
        pool_row *pool = need_pool(&pools, stage->pool);
        vk_stage_sums_add(&pool->sums, stage, request->app->now_ms);
        if (stage->status == VK_STAGE_STATUS_ACTIVE) VK_PUSH(&pool->active_stages, stage->id);
    }
    vk_totals totals = vk_store_totals(store, request->app->now_ms);
    vk_json_begin_array(request->json, "pools");
    VK_STRMAP_EACH (entry, &pools) {
        pool_row *pool = entry->value;
        put_pool(request->json, entry->key, pool, &totals);
        VK_VEC_FREE(&pool->active_stages);
        free(pool);
    }
    vk_json_end_array(request->json);
    vk_strmap_free(&pools);
}

void vk_api_scheduler(const vk_api_request *request)
{
    vk_json_writer *json = request->json;
    const vk_live_view *view = request->app->view ? request->app->view : &(vk_live_view){0};
    const char *mode = vk_store_setting(request->store, "spark.scheduler.mode");
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "mode", mode && strcasestr(mode, "FAIR") ? "FAIR" : "FIFO");
    vk_json_begin_array(json, "waits");
    VK_EACH (wait, &view->waits) {
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "stageId", wait->stage);
        vk_json_put_int(json, "attemptId", wait->attempt);
        vk_json_put_int(json, "pending", wait->pending);
        vk_json_put_text(json, "kind", wait->kind);
        vk_json_put_text(json, "reason", wait->reason);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    put_pools(request, view);
    vk_json_end_object(json);
}
