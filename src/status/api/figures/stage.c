/* One stage attempt in depth: how its work is spread, where its time went, and its tasks. */
#include "status/api/figures/figures.h"

#include "sched/config.h"
#include "status/report/skew.h"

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
    if (skew->median_ms > 0)
        vk_json_put_real(json, "slowestRatio", (double)skew->slowest_ms / (double)skew->median_ms);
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
    vk_json_put_int(json, "tasks", vk_task_counts_sum(tasks));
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

static void put_relatives(const vk_api_request *request, const vk_stage_record *stage)
{
    vk_api_put_ids(request->json, "jobIds", stage->job_ids.items, stage->job_ids.count);
    vk_json_begin_array(request->json, "otherAttempts");
    for (const vk_stage_record *other = vk_store_stage(request->store, stage->id); other;
         other = other->earlier)
        if (other != stage) vk_json_put_int(request->json, NULL, other->attempt);
    vk_json_end_array(request->json);
}

static void put_figures(const vk_api_request *request, const vk_stage_record *stage)
{
    vk_json_writer *json = request->json;
    vk_stage_sums sums = {0};
    vk_stage_sums_add(&sums, stage, request->app->now_ms);
    vk_skew skew = vk_skew_of(stage, request->app->now_ms);
    char *verdict = vk_skew_describe(stage, &skew);
    vk_json_begin_object(json, NULL);
    vk_figures_put_stage(request, stage);
    put_relatives(request, stage);
    vk_json_put_text(json, "callSite", stage->details);
    vk_json_put_int(json, "inputRecords", stage->usage.input_records);
    vk_json_put_int(json, "shuffleReadRecords", stage->usage.read_records);
    vk_json_put_int(json, "shuffleWriteRecords", stage->usage.write_records);
    vk_figures_put_sums(json, &sums);
    vk_json_put_int(json, "droppedTasks", stage->dropped_rows);
    put_time_parts(json, &stage->usage, sums.task_ms);
    vk_json_put_bool(json, "skewed", skew.is_skewed);
    vk_json_put_text(json, "verdict", verdict);
    vk_pairs_write(json, "functions", stage->functions);
    put_task_times(json, &skew);
    put_shares(json, stage, request->app->now_ms);
    vk_json_end_object(json);
    free(verdict);
}

void vk_api_stage_figures(const vk_api_request *request)
{
    const vk_stage_record *stage = vk_api_find_stage(request);
    if (stage) put_figures(request, stage);
}

void vk_api_attempt_figures(const vk_api_request *request)
{
    const vk_stage_record *stage = vk_api_find_attempt(request);
    if (stage) put_figures(request, stage);
}

static void put_task(const vk_api_request *request, const vk_stage_record *stage,
                     const vk_task_record *task)
{
    vk_json_writer *json = request->json;
    vk_usage usage = vk_task_detail_of(stage, task).usage;
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "id", task->id);
    vk_json_put_int(json, "index", task->index);
    vk_json_put_int(json, "attempt", task->attempt);
    vk_json_put_bool(json, "speculative", task->speculative);
    vk_json_put_bool(json, "lostOutput", task->resubmitted);
    vk_json_put_text(json, "executorId", task->executor->id);
    vk_json_put_text(json, "host", task->executor->host);
    vk_json_put_text(json, "locality", vk_locality_name(task->locality));
    vk_figures_put_state(request, vk_api_task_state(task));
    vk_json_put_int(json, "startMs", task->launched_ms);
    vk_json_put_int(json, "durationMs", vk_task_ms(stage, task, request->app->now_ms));
    vk_json_put_int(json, "gcMs", usage.gc_ms);
    vk_figures_put_traffic(json, &usage);
    vk_figures_put_failure(json, task->error);
    vk_json_end_object(json);
}

void vk_api_task_rows(const vk_api_request *request)
{
    static const char *const names[] = {"offset", "length", "status", "sortBy", NULL};
    vk_task_page page;
    if (!vk_http_call_check_query(request->call, names) || !vk_api_find_tasks(request, &page))
        return;
    vk_json_begin_object(request->json, NULL);
    vk_json_put_int(request->json, "total", (int64_t)page.total);
    vk_json_begin_array(request->json, "rows");
    VK_EACH (task, &page.tasks) put_task(request, page.stage, *task);
    vk_json_end_array(request->json);
    vk_json_end_object(request->json);
    VK_VEC_FREE(&page.tasks);
}
