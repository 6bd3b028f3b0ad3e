/* The rows of executors. Unlike Spark's, they count running tasks' time, and give the driver only
 * the time of its tasks. */
#include "status/api/figures/figures.h"

static const char *state_of(const vk_store *store, const vk_executor_record *executor)
{
    if (!executor->active) return "REMOVED";
    if (executor->excluded) return "EXCLUDED";
    return store->completed ? "ENDED" : "ALIVE";
}

/* By executor number. The caller frees it. */
static int64_t *running_times(const vk_store *store, int64_t now_ms)
{
    size_t count = 0;
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        count = VK_MAX(count, (size_t)executor->number + 1);
    int64_t *times = VK_NEW_ARRAY(int64_t, count);
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link) {
        if (!stage->tasks.active) continue;
        VK_EACH (task, &stage->task_rows) {
            int64_t *sum = &times[task->executor->number];
            if (!task->ended) *sum = vk_add_capped(*sum, vk_task_ms(stage, task, now_ms));
        }
    }
    return times;
}

static void put_executor(const vk_api_request *request, const vk_executor_record *executor,
                         int64_t running_ms)
{
    vk_json_writer *json = request->json;
    int64_t task_ms = vk_add_capped(executor->task_ms, running_ms);
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "id", executor->id);
    vk_api_put_address(json, "address", executor);
    vk_json_put_text(json, "state", state_of(request->store, executor));
    if (executor->added_ms) vk_json_put_int(json, "addedMs", executor->added_ms);
    if (executor->removed_ms) vk_json_put_int(json, "removedMs", executor->removed_ms);
    vk_figures_put_failure(json, executor->remove_reason);
    vk_json_put_int(json, "cores", executor->cores);
    vk_json_put_int(json, "tasks", vk_task_counts_sum(executor->tasks));
    vk_json_put_int(json, "runningTasks", executor->tasks.active);
    vk_json_put_int(json, "failedTasks", executor->tasks.failed);
    vk_json_put_int(json, "taskMs", task_ms);
    vk_json_put_real(json, "gcShare", vk_share_of((double)executor->gc_ms, (double)task_ms));
    vk_json_put_int(json, "cachedBytes", vk_add_capped(executor->memory_used, executor->disk_used));
    vk_json_put_int(json, "inputBytes", executor->input_bytes);
    vk_json_put_int(json, "shuffleReadBytes", executor->shuffle_read_bytes);
    vk_json_put_int(json, "shuffleWriteBytes", executor->shuffle_write_bytes);
    vk_pairs_write(json, "logs", executor->logs);
    vk_json_end_object(json);
}

void vk_api_executor_rows(const vk_api_request *request)
{
    int64_t *running_ms = running_times(request->store, request->app->now_ms);
    vk_json_begin_array(request->json, NULL);
    VK_LIST_EACH (executor, &request->store->executors, vk_executor_record, link)
        if (executor->listed) put_executor(request, executor, running_ms[executor->number]);
    vk_json_end_array(request->json);
    free(running_ms);
}
