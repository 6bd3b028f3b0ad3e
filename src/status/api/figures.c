/* The routes under vonk/ that give the pages their totals and verdicts, so that they compute none.
 */
#include "status/api/parts.h"

#include "status/eventlog/event_json.h"
#include "status/report/report.h"
#include "status/report/skew.h"
#include "status/store/totals.h"

static void put_sums(vk_json_writer *json, const vk_stage_sums *sums)
{
    vk_json_put_int(json, "stages", sums->stages);
    vk_json_put_int(json, "tasks", vk_stage_sums_tasks(sums));
    vk_json_put_int(json, "runningTasks", sums->running_tasks);
    vk_json_put_int(json, "failedTasks", sums->failed_tasks);
    vk_json_put_int(json, "killedTasks", sums->killed_tasks);
    vk_json_put_int(json, "taskMs", sums->task_ms);
    vk_json_put_int(json, "shuffledBytes", sums->shuffled_bytes);
}

static void put_totals(const vk_api_request *request)
{
    vk_json_writer *json = request->json;
    vk_totals totals = vk_store_totals(request->store, request->app->now_ms);
    vk_json_begin_object(json, "totals");
    vk_json_put_int(json, "queries", (int64_t)request->store->queries.count);
    vk_json_put_int(json, "jobs", totals.jobs);
    vk_json_put_int(json, "runningJobs", totals.running_jobs);
    vk_json_put_int(json, "failedJobs", totals.failed_jobs);
    put_sums(json, &totals.work);
    vk_json_put_int(json, "executors", totals.executors - totals.removed_executors);
    vk_json_put_int(json, "removedExecutors", totals.removed_executors);
    vk_json_put_int(json, "cores", totals.cores);
    if (totals.slot_ms > 0)
        vk_json_put_real(json, "slotShare",
                         VK_MIN((double)totals.work.task_ms / totals.slot_ms, 1));
    vk_json_put_int(json, "cachedMemoryBytes", totals.cached_memory_bytes);
    vk_json_put_int(json, "cachedDiskBytes", totals.cached_disk_bytes);
    vk_json_put_int(json, "cacheCapacity", totals.cache_capacity);
    vk_json_end_object(json);
}

void vk_api_summary(const vk_api_request *request)
{
    vk_json_writer *json = request->json;
    const vk_api_app *app = request->app;
    const vk_store *store = request->store;
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "id", app->outline->id);
    vk_json_put_text(json, "attemptId", app->outline->attempt);
    vk_json_put_text(json, "name", app->outline->name);
    vk_json_put_text(json, "user", app->outline->user);
    vk_json_put_text(json, "version", store->version);
    vk_json_put_bool(json, "live", app->view != NULL);
    vk_json_put_bool(json, "killEnabled", app->may_kill);
    vk_json_put_bool(json, "servesLogs", app->log_folder != NULL);
    vk_json_put_bool(json, "completed", store->completed);
    vk_json_put_int(json, "startMs", store->start_ms);
    vk_json_put_int(json, "endMs", store->end_ms);
    vk_json_put_int(json, "nowMs", app->now_ms);
    vk_json_begin_array(json, "warnings");
    for (size_t i = 0; app->notes && i < app->notes->warnings.count; i++)
        vk_json_put_text(json, NULL, app->notes->warnings.items[i]);
    vk_json_end_array(json);
    vk_json_put_int(json, "droppedJobs", store->dropped_jobs);
    vk_json_put_int(json, "droppedStages", store->dropped_stages);
    put_totals(request);
    vk_json_end_object(json);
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
    put_sums(request->json, &sums);
    vk_json_put_optional(request->json, "failureReason", job->failure);
    if (job->query) vk_json_put_int(request->json, "queryId", job->query->id);
    vk_json_end_object(request->json);
}

/* Garbage collection and the shuffle happen within the times of running and loading. */
static void put_time_parts(vk_json_writer *json, const vk_usage *usage, int64_t task_ms)
{
    int64_t write_ms = usage->write_ns / 1000000;
    int64_t run_ms = VK_MAX(usage->run_ms - vk_add_capped(usage->fetch_wait_ms, write_ms), 0);
    int64_t gc_in_run_ms = VK_MIN(usage->gc_ms, run_ms);
    vk_json_begin_object(json, "parts");
    vk_json_put_int(json, "runMs", run_ms - gc_in_run_ms);
    vk_json_put_int(json, "fetchMs", usage->fetch_wait_ms);
    vk_json_put_int(json, "writeMs", write_ms);
    vk_json_put_int(json, "gcMs", usage->gc_ms);
    vk_json_put_int(json, "loadMs",
                    VK_MAX(usage->deserialize_ms - (usage->gc_ms - gc_in_run_ms), 0));
    vk_json_put_int(json, "otherMs",
                    VK_MAX(task_ms - vk_add_capped(usage->run_ms, usage->deserialize_ms), 0));
    vk_json_end_object(json);
}

static void put_task_times(vk_json_writer *json, const vk_skew *skew)
{
    if (skew->slowest) {
        vk_json_put_int(json, "slowestMs", skew->slowest_ms);
        vk_json_put_bool(json, "slowestRuns", !skew->slowest->ended);
    }
    if (skew->median_ms >= 0) {
        vk_json_put_int(json, "medianMs", skew->median_ms);
        vk_json_put_int(json, "slowMs", skew->slow_ms);
    }
}

/* `part` is the stage with only the rows of this share's executor. */
static void put_share(vk_json_writer *json, const vk_stage_share *share,
                      const vk_stage_record *part, int64_t now_ms)
{
    vk_task_counts tasks = share->tasks;
    vk_skew skew = vk_skew_of(part, now_ms);
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "id", share->executor->id);
    vk_json_put_text(json, "host", share->executor->host);
    vk_json_put_int(json, "tasks",
                    (int64_t)tasks.active + tasks.succeeded + tasks.failed + tasks.killed);
    vk_json_put_int(json, "failedTasks", tasks.failed);
    vk_json_put_int(json, "taskMs", vk_add_capped(share->task_ms, vk_running_ms(part, now_ms)));
    put_task_times(json, &skew);
    vk_json_end_object(json);
}

static void put_shares(vk_json_writer *json, const vk_stage_record *stage, int64_t now_ms)
{
    vk_map parts = {0}; /* By executor number, as the shares are. */
    VK_MAP_EACH (slot, &stage->shares) {
        vk_stage_record *part = VK_NEW(vk_stage_record);
        part->status = stage->status;
        part->completed_ms = stage->completed_ms;
        vk_map_put(&parts, slot->key, part);
    }
    VK_EACH (task, &stage->task_rows) {
        vk_stage_record *part = vk_map_get(&parts, (uint32_t)task->executor->number);
        VK_PUSH(&part->task_rows, *task);
    }
    vk_json_begin_array(json, "executors");
    VK_MAP_EACH (slot, &parts) {
        vk_stage_record *part = slot->value;
        put_share(json, vk_map_get(&stage->shares, slot->key), part, now_ms);
        VK_VEC_FREE(&part->task_rows);
        free(part);
    }
    vk_json_end_array(json);
    vk_map_free(&parts);
}

void vk_api_stage_figures(const vk_api_request *request)
{
    const vk_stage_record *stage = vk_api_find_attempt(request);
    if (!stage) return;
    vk_json_writer *json = request->json;
    vk_stage_sums sums = {0};
    vk_stage_sums_add(&sums, stage, request->app->now_ms);
    vk_skew skew = vk_skew_of(stage, request->app->now_ms);
    char *verdict = vk_skew_describe(stage, &skew);
    vk_json_begin_object(json, NULL);
    put_sums(json, &sums);
    put_time_parts(json, &stage->usage, sums.task_ms);
    vk_json_put_bool(json, "skewed", skew.is_skewed);
    vk_json_put_text(json, "verdict", verdict);
    vk_pairs_write(json, "functions", stage->functions);
    put_task_times(json, &skew);
    put_shares(json, stage, request->app->now_ms);
    vk_json_end_object(json);
    free(verdict);
}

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
    put_sums(json, &pool->sums);
    vk_json_put_real(json, "timeShare",
                     (double)pool->sums.task_ms / (double)VK_MAX(totals->work.task_ms, 1));
    vk_json_put_real(
        json, "slotShare",
        VK_MIN((double)pool->sums.running_tasks / (double)VK_MAX(totals->slots, 1), 1));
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

void vk_api_report(const vk_api_request *request)
{
    bool with_plans = true;
    if (!vk_api_query_bool(request->call, "plans", &with_plans)) return;
    vk_report report = vk_report_make(request->store, request->app->notes, request->app->now_ms);
    report.omits_plans = !with_plans;
    vk_report_write_json(&report, &request->call->reply);
    vk_report_free(&report);
}
