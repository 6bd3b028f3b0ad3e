/* An application as a whole: its totals and its report. */
#include "status/api/figures/figures.h"

#include "status/report/report.h"

static void put_totals(const vk_api_request *request)
{
    vk_json_writer *json = request->json;
    vk_totals totals = vk_store_totals(request->store, request->app->now_ms);
    vk_json_begin_object(json, "totals");
    vk_json_put_int(json, "queries", (int64_t)request->store->queries.count);
    vk_json_put_int(json, "jobs", totals.jobs);
    vk_json_put_int(json, "runningJobs", totals.running_jobs);
    vk_json_put_int(json, "failedJobs", totals.failed_jobs);
    vk_figures_put_sums(json, &totals.work);
    vk_json_put_int(json, "executors", totals.executors - totals.removed_executors);
    vk_json_put_int(json, "removedExecutors", totals.removed_executors);
    vk_json_put_int(json, "cores", totals.cores);
    if (totals.slot_ms > 0)
        vk_json_put_real(json, "slotShare",
                         vk_share_of((double)totals.work.task_ms, totals.slot_ms));
    vk_json_put_int(json, "cachedBytes",
                    vk_add_capped(totals.cached_memory_bytes, totals.cached_disk_bytes));
    vk_json_put_int(json, "cachedMemoryBytes", totals.cached_memory_bytes);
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
    if (store->start_ms)
        vk_json_put_int(json, "durationMs", VK_MAX(app->now_ms - store->start_ms, 0));
    vk_json_put_int(json, "exitCode", store->exit_code);
    vk_json_begin_array(json, "warnings");
    for (size_t i = 0; app->notes && i < app->notes->warnings.count; i++)
        vk_json_put_text(json, NULL, app->notes->warnings.items[i]);
    vk_json_end_array(json);
    vk_json_put_int(json, "droppedJobs", store->dropped_jobs);
    vk_json_put_int(json, "droppedStages", store->dropped_stages);
    vk_json_put_int(json, "droppedExecutors", store->dropped_executors);
    put_totals(request);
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
