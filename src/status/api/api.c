/* The list of applications, and the way from a path to its route. */
#include "status/api/parts.h"

#include "base/text/text.h"

#include <time.h>

static void empty_list(const vk_api_request *request)
{
    vk_buf_puts(&request->call->reply, "[]");
}

/* A # stands for a number. */
static const struct {
    const char *pattern;
    vk_api_route *answer;
} routes[] = {
    {"jobs", vk_api_jobs},
    {"jobs/#", vk_api_job},
    {"stages", vk_api_stages},
    {"stages/#", vk_api_stage},
    {"stages/#/#", vk_api_attempt},
    {"stages/#/#/taskList", vk_api_task_list},
    {"stages/#/#/taskSummary", vk_api_task_summary},
    {"executors", vk_api_executors},
    {"allexecutors", vk_api_all_executors},
    {"allmiscellaneousprocess", empty_list},
    {"storage/rdd", vk_api_rdds},
    {"storage/rdd/#", vk_api_rdd},
    {"environment", vk_api_environment},
    {"sql", vk_api_queries},
    {"sql/#", vk_api_query},
    {"vonk/jobs", vk_api_job_rows},
    {"vonk/jobs/#", vk_api_job_figures},
    {"vonk/stages", vk_api_stage_rows},
    {"vonk/stages/#", vk_api_stage_figures},
    {"vonk/stages/#/#", vk_api_attempt_figures},
    {"vonk/stages/#/#/tasks", vk_api_task_rows},
    {"vonk/executors", vk_api_executor_rows},
    {"vonk/queries", vk_api_query_rows},
    {"vonk/queries/#", vk_api_query_figures},
    {"vonk/summary", vk_api_summary},
    {"vonk/timeline", vk_api_timeline},
    {"vonk/dag", vk_api_dag},
    {"vonk/scheduler", vk_api_scheduler},
    {"vonk/report", vk_api_report},
    {"vonk/prometheus", vk_api_prometheus},
};

static bool is_end(const char *path)
{
    return path[strspn(path, "/")] == '\0';
}

static bool matches(const char *pattern, const char *path, int32_t *ids)
{
    for (; *pattern; pattern++) {
        if (*pattern != '#') {
            if (*path++ != *pattern) return false;
            continue;
        }
        char *rest;
        long long id = *path >= '0' && *path <= '9' ? strtoll(path, &rest, 10) : -1;
        if (id < 0 || id > INT32_MAX) return false;
        *ids++ = (int32_t)id;
        path = rest;
    }
    return is_end(path);
}

/* Passes `segment` and the slash after it. */
static bool take(const char **path, const char *segment)
{
    size_t size = strlen(segment);
    if (strncmp(*path, segment, size) != 0 || ((*path)[size] && (*path)[size] != '/')) return false;
    *path += size + ((*path)[size] == '/');
    return true;
}

static void put_attempt(vk_json_writer *json, const vk_app_outline *app)
{
    int64_t start_ms = app->start_ms ? app->start_ms : -1,
            end_ms = app->completed ? app->end_ms : -1;
    vk_json_begin_object(json, NULL);
    vk_json_put_optional(json, "attemptId", app->attempt);
    vk_api_put_date(json, "startTime", start_ms);
    vk_api_put_date(json, "endTime", end_ms);
    vk_api_put_date(json, "lastUpdated", app->updated_ms);
    vk_json_put_int(json, "duration", app->end_ms ? app->end_ms - start_ms : 0);
    vk_json_put_text(json, "sparkUser", app->user);
    vk_json_put_bool(json, "completed", app->completed);
    vk_json_put_text(json, "appSparkVersion", app->version);
    vk_json_put_int(json, "startTimeEpoch", start_ms);
    vk_json_put_int(json, "endTimeEpoch", end_ms);
    vk_json_put_int(json, "lastUpdatedEpoch", app->updated_ms);
    vk_json_end_object(json);
}

static const vk_app_outline *after_attempts(const vk_api_site *site, const vk_app_outline *first)
{
    const vk_app_outline *end = first;
    while (end < site->apps + site->app_count && strcmp(end->id, first->id) == 0) end++;
    return end;
}

static void put_application(vk_json_writer *json, const vk_app_outline *first,
                            const vk_app_outline *end)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "id", first->id);
    vk_json_put_text(json, "name", first->name);
    vk_json_begin_array(json, "attempts");
    for (const vk_app_outline *attempt = first; attempt < end; attempt++)
        put_attempt(json, attempt);
    vk_json_end_array(json);
    vk_json_end_object(json);
}

/* 2015-02-10, or 2015-02-03T16:42:40.000GMT, or the same with an offset such as +0100. */
static bool parse_date(const char *text, int64_t *ms)
{
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    int64_t extra_ms = 0;
    if (rest && *rest) {
        rest = strptime(rest, "T%H:%M:%S", &date);
        if (!rest || *rest != '.' || strspn(rest + 1, "0123456789") != 3) return false;
        extra_ms = strtol(rest + 1, NULL, 10);
        rest += 4;
        if (!take(&rest, "GMT") && !take(&rest, "UTC")) rest = strptime(rest, "%z", &date);
        extra_ms -= date.tm_gmtoff * 1000;
    }
    *ms = (int64_t)timegm(&date) * 1000 + extra_ms;
    return rest && !*rest;
}

static bool query_date(vk_http_call *call, const char *name, int64_t *ms)
{
    const char *text = vk_http_call_query(call, name);
    if (!text || parse_date(text, ms)) return true;
    vk_http_call_fail(call, 400,
                      "bad value for parameter \"%s\": expected a date such as 2015-02-10 "
                      "or 2015-02-03T16:42:40.000GMT, got \"%s\"",
                      name, text);
    return false;
}

static void list_applications(const vk_api_site *site, vk_http_call *call)
{
    int64_t min_start = INT64_MIN, max_start = INT64_MAX, min_end = INT64_MIN, max_end = INT64_MAX;
    int64_t limit = INT64_MAX;
    unsigned states;
    if (!vk_api_query_set(call, "status", "running|completed", &states) ||
        !vk_api_query_int(call, "limit", &limit) || !query_date(call, "minDate", &min_start) ||
        !query_date(call, "maxDate", &max_start) || !query_date(call, "minEndDate", &min_end) ||
        !query_date(call, "maxEndDate", &max_end))
        return;
    vk_json_writer json = {&call->reply};
    vk_json_begin_array(&json, NULL);
    for (size_t at = 0; at < site->app_count && limit;) {
        const vk_app_outline *first = &site->apps[at], *end = after_attempts(site, first);
        bool in_range = false;
        for (const vk_app_outline *app = first; app < end; app++, at++)
            in_range |= app->start_ms >= min_start && app->start_ms <= max_start &&
                        (app->completed ? app->end_ms >= min_end && app->end_ms <= max_end
                                        : max_end > (int64_t)time(NULL) * 1000);
        if (!in_range || !(states & 1U << first->completed)) continue;
        put_application(&json, first, end);
        limit--;
    }
    vk_json_end_array(&json);
}

static void serve_route(const vk_api_site *site, const vk_app_outline *outline, const char *path,
                        vk_http_call *call)
{
    vk_api_app app = {.outline = outline};
    vk_api_request request = {&app, NULL, call, &(vk_json_writer){&call->reply}};
    vk_api_route *answer = NULL;
    for (size_t i = 0; !answer && i < VK_COUNT(routes); i++)
        if (matches(routes[i].pattern, path, request.ids)) answer = routes[i].answer;
    vk_error err;
    bool may_be_known = answer || (site->extension && vk_starts_with(path, "vonk/"));
    if (may_be_known && !site->open(site->user, &app, &err)) {
        vk_http_call_fail(call, err.code == VK_NOT_FOUND ? 404 : 500, "%s", err.message);
        return;
    }
    request.store = app.store;
    if (answer)
        answer(&request);
    else if (!may_be_known || !site->extension(&app, path, call))
        vk_http_call_fail(call, 404, "application %s has no attempt or route \"%s\"", outline->id,
                          path);
}

static void serve_application(const vk_api_site *site, const char *path, vk_http_call *call)
{
    size_t at = 0;
    while (at < site->app_count && !take(&path, site->apps[at].id)) at++;
    if (at == site->app_count) {
        vk_http_call_fail(call, 404, "no such app: %.*s", (int)strcspn(path, "/"), path);
        return;
    }
    const vk_app_outline *first = &site->apps[at], *end = after_attempts(site, first),
                         *named = first;
    while (named < end && !(named->attempt && take(&path, named->attempt))) named++;
    if (!is_end(path))
        serve_route(site, named < end ? named : first, path, call);
    else if (named < end)
        put_attempt(&(vk_json_writer){&call->reply}, named);
    else
        put_application(&(vk_json_writer){&call->reply}, first, end);
}

void vk_api_serve(const vk_api_site *site, vk_http_call *call)
{
    const char *path = call->path;
    bool is_ours = take(&path, "/api/v1");
    call->status = 200;
    if (is_ours && strcmp(call->method, "GET") != 0)
        vk_http_call_fail(call, 405, "this API only reads, with GET");
    else if (is_ours && matches("version", path, NULL))
        vk_buf_puts(&call->reply, "{\"spark\":\"" VK_SPARK_VERSION "\"}");
    else if (!is_ours || !take(&path, "applications"))
        vk_http_call_fail(call, 404, "nothing is at %s", call->path);
    else if (is_end(path))
        list_applications(site, call);
    else
        serve_application(site, path, call);
}

bool vk_api_is_prometheus(const char *path)
{
    return matches("/metrics", path, NULL) || matches("/metrics/prometheus", path, NULL) ||
           matches("/metrics/executors/prometheus", path, NULL);
}

bool vk_api_open_given(void *user, vk_api_app *app, vk_error *err)
{
    (void)err;
    *app = *(const vk_api_app *)user;
    return true;
}

void vk_api_serve_driver(const vk_api_app *app, vk_http_call *call)
{
    const vk_store *store = app->store;
    vk_app_outline outline = {.id = store->id,
                              .attempt = store->attempt,
                              .name = store->name,
                              .user = store->user,
                              .version = store->version,
                              .start_ms = store->start_ms,
                              .updated_ms = app->now_ms,
                              .end_ms = app->now_ms,
                              .completed = store->completed};
    vk_api_app whole = *app;
    whole.outline = &outline;
    if (vk_api_is_prometheus(call->path)) {
        call->status = 200;
        vk_api_prometheus(&(vk_api_request){&whole, store, call});
    } else {
        vk_api_serve(&(vk_api_site){&outline, 1, vk_api_open_given, &whole}, call);
    }
}
