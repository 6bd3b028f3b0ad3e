/* Prometheus's text format. The executors' series have the names that Spark gives them. */
#include "status/api/parts.h"

#include "base/text/text.h"

#include <inttypes.h>

static void put_label(vk_buf *out, const char *before, const char *name, const char *value)
{
    vk_buf_printf(out, "%s%s=\"", before, name);
    for (vk_bytes rest = vk_bytes_of(value); rest.size;) {
        size_t size = vk_utf8_length(rest);
        if (*rest.data == '"' || *rest.data == '\\' || *rest.data == '\n') vk_buf_put_u8(out, '\\');
        if (size && *rest.data != '\n')
            vk_buf_put(out, rest.data, size);
        else
            vk_buf_put_u8(out, size ? 'n' : '?');
        size = VK_MAX(size, 1);
        rest = (vk_bytes){rest.data + size, rest.size - size};
    }
    vk_buf_put_u8(out, '"');
}

static void put_type(vk_buf *out, const char *series)
{
    vk_buf_printf(out, "# TYPE %s %s\n", series,
                  vk_ends_with(series, "_total") ? "counter" : "gauge");
}

/* A series in seconds is given milliseconds. */
static void put_sample(const vk_api_request *request, const char *series, const char *label,
                       const char *text, int64_t value)
{
    vk_buf *out = &request->call->reply;
    vk_buf_puts(out, series);
    put_label(out, "{", "application_id", request->app->outline->id);
    put_label(out, ", ", "application_name", request->app->outline->name);
    put_label(out, ", ", label, text);
    if (strstr(series, "_seconds"))
        vk_buf_printf(out, "} %" PRId64 ".%03d\n", value / 1000, (int)(value % 1000));
    else
        vk_buf_printf(out, "} %" PRId64 "\n", value);
}

#define EXECUTOR_SERIES(X)                                          \
    X(rddBlocks, executor->blocks)                                  \
    X(memoryUsed_bytes, executor->memory_used)                      \
    X(diskUsed_bytes, executor->disk_used)                          \
    X(totalCores, executor->cores)                                  \
    X(maxTasks, vk_store_slots(request->store, executor))           \
    X(activeTasks, executor->tasks.active)                          \
    X(failedTasks_total, executor->tasks.failed)                    \
    X(completedTasks_total, executor->tasks.succeeded)              \
    X(totalTasks_total, executor->total_tasks)                      \
    X(totalDuration_seconds_total, executor->task_ms)               \
    X(totalGCTime_seconds_total, executor->gc_ms)                   \
    X(totalInputBytes_bytes_total, executor->input_bytes)           \
    X(totalShuffleRead_bytes_total, executor->shuffle_read_bytes)   \
    X(totalShuffleWrite_bytes_total, executor->shuffle_write_bytes) \
    X(maxMemory_bytes, executor->max_memory)

#define SERIES_NAME(name, value) "metrics_executor_" #name,
#define SERIES_VALUE(name, value) value,

static void put_executors(const vk_api_request *request)
{
    static const char *const names[] = {EXECUTOR_SERIES(SERIES_NAME)};
    for (size_t i = 0; i < VK_COUNT(names); i++) {
        put_type(&request->call->reply, names[i]);
        VK_LIST_EACH (executor, &request->store->executors, vk_executor_record, link) {
            if (!executor->active) continue;
            const int64_t values[] = {EXECUTOR_SERIES(SERIES_VALUE)};
            put_sample(request, names[i], "executor_id", executor->id, values[i]);
        }
    }
}

static void put_by_status(const vk_api_request *request, const char *series, const char *first,
                          int64_t first_value, const char *second, int64_t second_value)
{
    put_type(&request->call->reply, series);
    put_sample(request, series, "status", first, first_value);
    if (second) put_sample(request, series, "status", second, second_value);
}

void vk_api_prometheus(const vk_api_request *request)
{
    const vk_store *store = request->store;
    vk_buf *out = &request->call->reply;
    request->call->type = VK_PROMETHEUS_TYPE;
    put_label(out, "spark_info{", "version", store->version);
    vk_buf_puts(out, ", revision=\"\"} 1.0\n");
    put_executors(request);

    int64_t running_jobs = 0, stages[VK_STAGE_STATUS_SKIPPED + 1] = {0};
    VK_LIST_EACH (job, &store->jobs, vk_job_record, link)
        running_jobs += job->status == VK_JOB_STATUS_RUNNING;
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link) stages[stage->status]++;
    put_by_status(request, "vonk_jobs", "running", running_jobs, NULL, 0);
    put_by_status(request, "vonk_jobs_ended_total", "succeeded", store->jobs_ended[0], "failed",
                  store->jobs_ended[1]);
    put_by_status(request, "vonk_stages", "active", stages[VK_STAGE_STATUS_ACTIVE], "pending",
                  stages[VK_STAGE_STATUS_PENDING]);
}
