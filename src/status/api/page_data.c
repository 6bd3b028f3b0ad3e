/* The routes under vonk/, which give the pages what /api/v1 lacks or spreads too thin. */
#include "status/api/parts.h"

#include "status/report/report.h"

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
    vk_json_end_object(json);
}

typedef VK_VEC(const vk_stage_record *) stage_list;

static void add_attempts(const vk_store *store, int64_t id, int64_t attempt, stage_list *stages)
{
    const vk_stage_record *stage = id <= INT32_MAX ? vk_store_stage(store, (int32_t)id) : NULL;
    for (; stage; stage = stage->earlier)
        if (attempt < 0 || stage->attempt == attempt) VK_PUSH(stages, stage);
}

/* Those of ?job=N, or ?stage=N[&attempt=N], or all. */
static bool choose_stages(const vk_api_request *request, stage_list *stages)
{
    vk_http_call *call = request->call;
    int64_t job_id = -1, stage_id = -1, attempt = -1;
    if (!vk_http_call_check_query(call, (const char *[]){"job", "stage", "attempt", NULL}) ||
        !vk_api_query_int(call, "job", &job_id) || !vk_api_query_int(call, "stage", &stage_id) ||
        !vk_api_query_int(call, "attempt", &attempt))
        return false;
    if (stage_id >= 0 ? job_id >= 0 : attempt >= 0) {
        vk_http_call_fail(call, 400, "give either \"job\", or \"stage\" and perhaps \"attempt\"");
        return false;
    }
    if (stage_id >= 0) {
        add_attempts(request->store, stage_id, attempt, stages);
        if (!stages->count)
            vk_http_call_fail(call, 404, "unknown stage: %s", vk_http_call_query(call, "stage"));
        return stages->count > 0;
    }
    if (job_id < 0) {
        VK_LIST_EACH (stage, &request->store->stages, vk_stage_record, link) VK_PUSH(stages, stage);
        return true;
    }
    const vk_job_record *job =
        job_id <= INT32_MAX ? vk_store_job(request->store, (int32_t)job_id) : NULL;
    if (!job) {
        vk_http_call_fail(call, 404, "unknown job: %s", vk_http_call_query(call, "job"));
        return false;
    }
    VK_EACH (id, &job->stage_ids) add_attempts(request->store, *id, -1, stages);
    return true;
}

/* Also maps each executor's number to its place in the list, plus one. */
static void put_lanes(const vk_api_request *request, vk_map *places)
{
    vk_json_writer *json = request->json;
    vk_json_begin_array(json, "executors");
    VK_LIST_EACH (executor, &request->store->executors, vk_executor_record, link) {
        if (!executor->cores && !executor->total_tasks) continue;
        vk_map_put(places, (uint32_t)executor->number, (void *)(uintptr_t)(places->count + 1));
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, "id", executor->id);
        vk_json_put_text(json, "host", executor->host);
        vk_json_put_int(json, "cores", executor->cores);
        vk_json_put_int(json, "slots", vk_store_slots(request->store, executor));
        vk_json_put_int(json, "addedMs", executor->added_ms);
        vk_json_put_int(json, "removedMs", executor->removed_ms);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void put_task_columns(const vk_api_request *request, const stage_list *stages,
                             const vk_map *places)
{
    static const char *const names[] = {"id", "stage", "executor", "start", "duration", "state"};
    vk_buf columns[VK_COUNT(names)] = {0};
    vk_json_writer writers[VK_COUNT(names)];
    for (size_t i = 0; i < VK_COUNT(names); i++) {
        writers[i] = (vk_json_writer){&columns[i]};
        vk_json_begin_array(&writers[i], NULL);
    }
    VK_EACH (stage, stages)
        VK_EACH (task, &(*stage)->task_rows) {
            int64_t end_ms = task->ended ? task->finished_ms : request->app->now_ms;
            const int64_t values[VK_COUNT(names)] = {
                task->id,
                stage - stages->items,
                (intptr_t)vk_map_get(places, (uint32_t)task->executor->number) - 1,
                task->launched_ms - request->store->start_ms,
                VK_MAX(end_ms - task->launched_ms, 0),
                !task->ended                      ? 3
                : vk_ending_is_kill(task->ending) ? 2
                                                  : task->ending != VK_ENDING_SUCCESS,
            };
            for (size_t i = 0; i < VK_COUNT(names); i++)
                vk_json_put_int(&writers[i], NULL, values[i]);
        }
    vk_json_begin_object(request->json, "tasks");
    for (size_t i = 0; i < VK_COUNT(names); i++) {
        vk_json_end_array(&writers[i]);
        vk_json_put_raw(request->json, names[i], vk_buf_bytes(&columns[i]));
        vk_buf_free(&columns[i]);
    }
    vk_json_end_object(request->json);
}

static void begin_stage(vk_json_writer *json, const vk_stage_record *stage)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "id", stage->id);
    vk_json_put_int(json, "attempt", stage->attempt);
    vk_json_put_text(json, "name", stage->name);
    vk_json_put_text(json, "status", vk_stage_status_name(stage->status));
    vk_json_put_int(json, "submittedMs", stage->submitted_ms);
    vk_json_put_int(json, "completedMs", stage->completed_ms);
}

void vk_api_timeline(const vk_api_request *request)
{
    vk_json_writer *json = request->json;
    stage_list stages = {0};
    if (!choose_stages(request, &stages)) return;
    vk_map places = {0};
    int64_t dropped = 0;
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "startMs", request->store->start_ms);
    vk_json_put_int(json, "nowMs", request->app->now_ms);
    put_lanes(request, &places);
    vk_json_begin_array(json, "stages");
    VK_EACH (stage, &stages) {
        begin_stage(json, *stage);
        vk_json_end_object(json);
        dropped += (*stage)->dropped_rows;
    }
    vk_json_end_array(json);
    vk_json_put_int(json, "droppedTasks", dropped);
    put_task_columns(request, &stages, &places);
    vk_json_end_object(json);
    vk_map_free(&places);
    VK_VEC_FREE(&stages);
}

static void put_rdd(vk_json_writer *json, const vk_status_rdd *rdd)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "id", rdd->id);
    vk_json_put_text(json, "name", rdd->name);
    vk_json_put_text(json, "callSite", rdd->call_site);
    vk_json_put_text(json, "scope", rdd->scope);
    vk_ids_write(json, "parents", rdd->parents);
    vk_json_put_bool(json, "cached", rdd->level.memory || rdd->level.disk);
    vk_json_put_bool(json, "barrier", rdd->barrier);
    vk_json_end_object(json);
}

void vk_api_dag(const vk_api_request *request)
{
    vk_json_writer *json = request->json;
    stage_list stages = {0};
    if (!choose_stages(request, &stages)) return;
    vk_json_begin_object(json, NULL);
    vk_json_begin_array(json, "stages");
    VK_EACH (item, &stages) {
        const vk_stage_record *stage = *item;
        begin_stage(json, stage);
        vk_json_put_int(json, "numTasks", stage->task_count);
        vk_json_put_int(json, "numCompleteTasks", stage->tasks.succeeded);
        vk_api_put_ids(json, "parents", stage->parents.items, stage->parents.count);
        vk_api_put_ids(json, "jobIds", stage->job_ids.items, stage->job_ids.count);
        vk_json_begin_array(json, "rdds");
        VK_EACH (rdd, &stage->rdds) put_rdd(json, &(*rdd)->info);
        vk_json_end_array(json);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    vk_json_end_object(json);
    VK_VEC_FREE(&stages);
}

typedef struct pool_row {
    const vk_live_pool *live; /* NULL in a log, which records only the names of pools. */
    int64_t stages, running_tasks, task_ms;
    vk_id_vec active_stages;
} pool_row;

static pool_row *need_pool(vk_strmap *pools, const char *name)
{
    pool_row *pool = vk_strmap_get(pools, name);
    if (!pool) vk_strmap_put(pools, name, pool = VK_NEW(pool_row));
    return pool;
}

static void put_pool(vk_json_writer *json, const char *name, const pool_row *pool)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "name", name);
    if (pool->live) {
        vk_json_put_text(json, "mode", pool->live->mode);
        vk_json_put_int(json, "minShare", pool->live->min_share);
        vk_json_put_int(json, "weight", pool->live->weight);
    }
    vk_json_put_int(json, "runningTasks", pool->running_tasks);
    vk_api_put_ids(json, "activeStages", pool->active_stages.items, pool->active_stages.count);
    vk_json_put_int(json, "stages", pool->stages);
    vk_json_put_int(json, "taskMs", pool->task_ms);
    vk_json_end_object(json);
}

static void put_pools(const vk_api_request *request, const vk_live_view *view)
{
    vk_strmap pools = {0};
    VK_EACH (pool, &view->pools) need_pool(&pools, pool->name)->live = pool;
    VK_LIST_EACH (stage, &request->store->stages, vk_stage_record, link) {
        if (!stage->submitted_ms && stage->status != VK_STAGE_STATUS_ACTIVE) continue;
        pool_row *pool = need_pool(&pools, stage->pool);
        pool->stages++;
        pool->running_tasks += stage->tasks.active;
        VK_MAP_EACH (slot, &stage->shares)
            pool->task_ms = vk_add_capped(pool->task_ms, ((vk_stage_share *)slot->value)->task_ms);
        if (stage->status == VK_STAGE_STATUS_ACTIVE) VK_PUSH(&pool->active_stages, stage->id);
    }
    vk_json_begin_array(request->json, "pools");
    VK_STRMAP_EACH (entry, &pools) {
        pool_row *pool = entry->value;
        put_pool(request->json, entry->key, pool);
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
    vk_report report = vk_report_make(request->store, request->app->notes, request->app->now_ms);
    vk_report_write_json(&report, &request->call->reply);
    vk_report_free(&report);
}
