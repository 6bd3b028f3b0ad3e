/* The routes of one stage attempt's tasks. */
#include "sched/config.h"
#include "status/api/parts.h"
#include "status/store/totals.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum { RUNNING, KILLED, FAILED, SUCCESS }; /* As in VK_TASK_STATES. */

/* What can be sorted or summarised: the fields of vk_usage, and then these. */
enum {
    TASK_ID = VK_USAGE_COUNT,
    INDEX,
    LAUNCH_TIME,
    DURATION,
    GETTING_RESULT,
    SCHEDULER_DELAY,
    READ_BYTES,
    READ_BLOCKS,
    COLUMN_COUNT
};

#define COLUMN(field) (offsetof(vk_usage, field) / sizeof(int64_t))

static const char *const derived_names[] = {"ID",
                                            "index",
                                            "launchTime",
                                            "duration",
                                            "gettingResultTime",
                                            "schedulerDelay",
                                            "shuffleReadBytes",
                                            "shuffleTotalBlocksFetched"};

static const char *column_name(size_t column)
{
    return column < VK_USAGE_COUNT ? vk_usage_fields[column].in_stage
                                   : derived_names[column - VK_USAGE_COUNT];
}

static unsigned state_of(const vk_task_record *task)
{
    if (!task->ended) return RUNNING;
    return task->ending == VK_ENDING_SUCCESS ? SUCCESS
           : vk_ending_is_kill(task->ending) ? KILLED
                                             : FAILED;
}

const char *vk_api_task_state(const vk_task_record *task)
{
    return (const char *[]){"RUNNING", "KILLED", "FAILED", "SUCCESS"}[state_of(task)];
}

static int64_t value_of(const vk_api_request *request, const vk_stage_record *stage,
                        const vk_task_record *task, const vk_task_detail *detail, size_t column)
{
    const vk_usage *usage = &detail->usage;
    int64_t end_ms = task->launched_ms + vk_task_ms(stage, task, request->app->now_ms);
    int64_t fetching_ms = detail->getting_result_ms ? end_ms - detail->getting_result_ms : 0;
    switch (column) {
    case TASK_ID: return task->id;
    case INDEX: return task->index;
    case LAUNCH_TIME: return task->launched_ms;
    case DURATION: return end_ms - task->launched_ms;
    case GETTING_RESULT: return fetching_ms;
    case SCHEDULER_DELAY: {
        int64_t working_ms = usage->run_ms + usage->deserialize_ms + usage->serialize_ms;
        return task->ended ? VK_MAX(end_ms - task->launched_ms - working_ms - fetching_ms, 0) : 0;
    }
    case READ_BYTES: return usage->local_bytes + usage->remote_bytes;
    case READ_BLOCKS: return usage->local_blocks + usage->remote_blocks;
    default: return usage->values[column];
    }
}

static int64_t column_of(const vk_api_request *request, const vk_stage_record *stage,
                         const vk_task_record *task, size_t column)
{
    vk_task_detail detail = vk_task_detail_of(stage, task);
    return value_of(request, stage, task, &detail, column);
}

static const char *const group_names[VK_USAGE_GROUP_COUNT] = {
    "taskMetrics",        "inputMetrics",           "outputMetrics",
    "shuffleReadMetrics", "shufflePushReadMetrics", "shuffleWriteMetrics"};

static void put_usage(vk_json_writer *json, const vk_usage *usage, vk_usage_group group)
{
    vk_json_begin_object(json, group_names[group]);
    for (size_t i = 0; i < VK_USAGE_COUNT; i++)
        if (vk_usage_fields[i].group == group)
            vk_json_put_int(json, vk_usage_fields[i].in_task, usage->values[i]);
    if (group == VK_USAGE_READ) put_usage(json, usage, VK_USAGE_PUSH);
    for (vk_usage_group inner = VK_USAGE_INPUT; group == VK_USAGE_TOP && inner <= VK_USAGE_WRITE;
         inner++)
        if (inner != VK_USAGE_PUSH) put_usage(json, usage, inner);
    vk_json_end_object(json);
}

static void put_task(const vk_api_request *request, const char *key, const vk_stage_record *stage,
                     const vk_task_record *task)
{
    vk_json_writer *json = request->json;
    vk_task_detail detail = vk_task_detail_of(stage, task);
    vk_json_begin_object(json, key);
    vk_json_put_int(json, "taskId", task->id);
    vk_json_put_int(json, "index", task->index);
    vk_json_put_int(json, "attempt", task->attempt);
    vk_json_put_int(json, "partitionId", task->partition);
    vk_api_put_date(json, "launchTime", task->launched_ms);
    vk_api_put_date(json, "resultFetchStart", detail.getting_result_ms);
    vk_json_put_int(json, "duration", value_of(request, stage, task, &detail, DURATION));
    vk_json_put_text(json, "executorId", task->executor->id);
    vk_json_put_text(json, "host", task->executor->host);
    vk_json_put_text(json, "status", vk_api_task_state(task));
    vk_json_put_text(json, "taskLocality", vk_locality_name(task->locality));
    vk_json_put_bool(json, "speculative", task->speculative);
    vk_json_put_raw(json, "accumulatorUpdates",
                    detail.accumulators.size ? detail.accumulators : vk_bytes_of("[]"));
    vk_json_put_optional(json, "errorMessage", task->error);
    if (task->ended) put_usage(json, &detail.usage, VK_USAGE_TOP);
    vk_api_put_logs(request, task->executor);
    vk_json_put_int(json, "schedulerDelay",
                    value_of(request, stage, task, &detail, SCHEDULER_DELAY));
    vk_json_put_int(json, "gettingResultTime",
                    value_of(request, stage, task, &detail, GETTING_RESULT));
    vk_json_end_object(json);
}

void vk_api_put_tasks(const vk_api_request *request, const vk_stage_record *stage, unsigned states)
{
    vk_json_begin_object(request->json, "tasks");
    VK_EACH (task, &stage->task_rows) {
        if (!(states & 1U << state_of(task))) continue;
        char key[24];
        snprintf(key, sizeof key, "%" PRId64, task->id);
        put_task(request, key, stage, task);
    }
    vk_json_end_object(request->json);
}

/* Spark's three orders, and any other column, descending after a minus sign. */
static bool read_order(vk_http_call *call, size_t *column, bool *descending)
{
    const char *given = vk_http_call_query(call, "sortBy"), *name = given ? given : "ID";
    *descending = *name == '-' || strcasecmp(name, "DECREASING_RUNTIME") == 0;
    name += *name == '-';
    if (strcasecmp(name, "runtime") == 0 || strcasecmp(name, "DECREASING_RUNTIME") == 0 ||
        strcasecmp(name, "INCREASING_RUNTIME") == 0)
        name = "executorRunTime";
    for (*column = 0; *column < COLUMN_COUNT; ++*column)
        if (strcasecmp(name, column_name(*column)) == 0) return true;
    vk_http_call_fail(call, 400,
                      "bad value for parameter \"sortBy\": expected ID, runtime, -runtime "
                      "or the name of a stage's metric, got \"%s\"",
                      given);
    return false;
}

typedef struct ranked_task {
    int64_t rank;
    const vk_task_record *task;
} ranked_task;

static int by_rank(const void *a, const void *b)
{
    const ranked_task *left = a, *right = b;
    if (left->rank != right->rank) return left->rank < right->rank ? -1 : 1;
    return (left->task->id > right->task->id) - (left->task->id < right->task->id);
}

bool vk_api_find_tasks(const vk_api_request *request, vk_task_page *page)
{
    vk_http_call *call = request->call;
    const vk_stage_record *stage = vk_api_find_attempt(request);
    int64_t offset = 0, length = 20;
    unsigned states;
    size_t column;
    bool descending;
    if (!stage || !vk_api_query_int(call, "offset", &offset) ||
        !vk_api_query_int(call, "length", &length) ||
        !vk_api_query_set(call, "status", VK_TASK_STATES, &states) ||
        !read_order(call, &column, &descending))
        return false;
    VK_VEC(ranked_task) tasks = {0};
    VK_EACH (task, &stage->task_rows)
        if (states & 1U << state_of(task))
            VK_PUSH(&tasks,
                    (ranked_task){column == TASK_ID ? task->id
                                                    : column_of(request, stage, task, column),
                                  task});
    VK_SORT(&tasks, by_rank);
    *page = (vk_task_page){stage, .total = tasks.count};
    for (size_t i = (size_t)offset; i < tasks.count && length--; i++)
        VK_PUSH(&page->tasks, tasks.items[descending ? tasks.count - 1 - i : i].task);
    VK_VEC_FREE(&tasks);
    return true;
}

void vk_api_task_list(const vk_api_request *request)
{
    vk_task_page page;
    if (!vk_api_find_tasks(request, &page)) return;
    vk_json_begin_array(request->json, NULL);
    VK_EACH (task, &page.tasks) put_task(request, NULL, page.stage, *task);
    vk_json_end_array(request->json);
    VK_VEC_FREE(&page.tasks);
}

typedef struct summary {
    const vk_api_request *request;
    const vk_stage_record *stage;
    const vk_quantiles *quantiles;
    int64_t *values;
} summary;

static void put_spread(const summary *of, const char *key, size_t column)
{
    size_t count = 0;
    if (column >= VK_USAGE_COUNT || of->stage->usage.values[column] != 0) {
        VK_EACH (task, &of->stage->task_rows)
            if (state_of(task) == SUCCESS)
                of->values[count++] = column_of(of->request, of->stage, task, column);
    }
    vk_api_put_spread(of->request->json, key, of->quantiles, of->values, count);
}

static void open_group(const summary *of, const char *key, vk_usage_group group)
{
    vk_json_begin_object(of->request->json, key);
    for (size_t i = 0; i < VK_USAGE_COUNT; i++) {
        const char *name = vk_usage_fields[i].in_task;
        if (vk_usage_fields[i].group != group || i == COLUMN(local_bytes)) continue;
        if (i == COLUMN(read_records)) name = "readRecords";
        if (i == COLUMN(write_bytes)) name = "writeBytes";
        if (i == COLUMN(write_records)) name = "writeRecords";
        put_spread(of, name, i);
    }
}

bool vk_api_put_task_summary(const vk_api_request *request, const char *key,
                             const vk_stage_record *stage, const vk_quantiles *quantiles)
{
    size_t count = 0;
    VK_EACH (task, &stage->task_rows) count += state_of(task) == SUCCESS;
    if (!count) return false;
    vk_json_writer *json = request->json;
    summary of = {request, stage, quantiles, VK_NEW_ARRAY(int64_t, count)};

    open_group(&of, key, VK_USAGE_TOP);
    vk_api_put_quantiles(json, quantiles);
    for (size_t column = DURATION; column <= SCHEDULER_DELAY; column++)
        put_spread(&of, column_name(column), column);
    for (vk_usage_group group = VK_USAGE_INPUT; group <= VK_USAGE_WRITE; group++) {
        if (group == VK_USAGE_PUSH) continue;
        open_group(&of, group_names[group], group);
        if (group == VK_USAGE_READ) {
            put_spread(&of, "readBytes", READ_BYTES);
            put_spread(&of, "totalBlocksFetched", READ_BLOCKS);
            open_group(&of, "shufflePushReadMetricsDist", VK_USAGE_PUSH);
            vk_json_end_object(json);
        }
        vk_json_end_object(json);
    }
    vk_json_end_object(json);
    free(of.values);
    return true;
}

void vk_api_task_summary(const vk_api_request *request)
{
    vk_quantiles quantiles = {{0.05, 0.25, 0.5, 0.75, 0.95}, 5};
    const vk_stage_record *stage = vk_api_find_attempt(request);
    if (stage && vk_api_query_quantiles(request->call, &quantiles) &&
        !vk_api_put_task_summary(request, NULL, stage, &quantiles))
        vk_http_call_fail(request->call, 404,
                          "no task of stage %d, attempt %d has reported metrics yet", stage->id,
                          stage->attempt);
}
