/* The fields that rows of several kinds have. */
#include "status/api/figures/figures.h"

#include "status/report/phrases.h"

void vk_figures_put_sums(vk_json_writer *json, const vk_stage_sums *sums)
{
    vk_json_put_int(json, "stages", sums->stages);
    vk_json_put_int(json, "tasks", vk_stage_sums_tasks(sums));
    vk_json_put_int(json, "runningTasks", sums->running_tasks);
    vk_json_put_int(json, "failedTasks", sums->failed_tasks);
    vk_json_put_int(json, "killedTasks", sums->killed_tasks);
    vk_json_put_int(json, "taskMs", sums->task_ms);
    vk_json_put_int(json, "shuffledBytes", sums->shuffled_bytes);
}

void vk_figures_put_state(const vk_api_request *request, const char *state)
{
    bool runs = strcmp(state, "RUNNING") == 0 || strcmp(state, "ACTIVE") == 0;
    vk_json_put_text(request->json, "state",
                     runs && request->store->completed ? "UNFINISHED" : state);
}

void vk_figures_put_span(const vk_api_request *request, int64_t start_ms, int64_t end_ms)
{
    if (!start_ms) return;
    vk_json_put_int(request->json, "startMs", start_ms);
    vk_json_put_int(request->json, "durationMs",
                    VK_MAX((end_ms ? end_ms : request->app->now_ms) - start_ms, 0));
}

void vk_figures_put_progress(vk_json_writer *json, vk_task_counts tasks, int64_t done,
                             int64_t total)
{
    vk_json_begin_object(json, "progress");
    vk_json_put_int(json, "done", done);
    vk_json_put_int(json, "running", tasks.active);
    vk_json_put_int(json, "failed", tasks.failed);
    vk_json_put_int(json, "total", total);
    vk_json_end_object(json);
}

void vk_figures_put_traffic(vk_json_writer *json, const vk_usage *usage)
{
    vk_json_put_int(json, "inputBytes", usage->input_bytes);
    vk_json_put_int(json, "outputBytes", usage->output_bytes);
    vk_json_put_int(json, "shuffleReadBytes",
                    vk_add_capped(usage->local_bytes, usage->remote_bytes));
    vk_json_put_int(json, "shuffleWriteBytes", usage->write_bytes);
    vk_json_put_int(json, "spilledBytes", usage->spill_disk_bytes);
}

void vk_figures_put_failure(vk_json_writer *json, const char *error)
{
    if (!error || !*error) return;
    vk_json_begin_object(json, "failure");
    vk_json_put_text(json, "summary", vk_error_summary(error).text);
    vk_json_put_text(json, "text", error);
    vk_json_end_object(json);
}
