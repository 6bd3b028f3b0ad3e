#include "status/history.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "status/pages.h"
#include "status/report.h"

#include <pthread.h>

enum {
    SLICE_MS = 100,         /* Of a refresh, between which requests get their turn. */
    REQUEST_WAIT_MS = 5000, /* For logs that are not outlined yet. */
    REST_FACTOR = 10,       /* Work is repeated no sooner than this many times its own length. */
    ROW_LIMIT = 10000000,   /* Tasks in all the stores, beyond those of the latest. */
};

typedef struct event_log {
    char *path;
    int64_t size;           /* With outline.updated_ms, how a change is noticed. */
    bool seen, stale;       /* In the latest listing; changed since it was outlined. */
    vk_app_outline outline; /* Its id is NULL unless the log is listed. */
    vk_arena texts;
    char *problem;

    vk_link used; /* While it has a store. */
    vk_store *store;
    vk_log_notes notes;
    bool store_stale;
    int64_t reload_after_ms;
    size_t rows;
} event_log;

struct vk_history {
    const vk_conf *conf;
    vk_api_extension *extension;
    pthread_mutex_t lock;
    vk_strmap logs; /* By path. */
    size_t stale_count;
    int64_t relist_after_ms;
    char *folder_problem;
    VK_VEC(vk_app_outline) apps;
    bool apps_stale;
    vk_list used; /* The least recently used first. */
};

static void warn(const char *message)
{
    vk_buf safe = {0};
    vk_put_printable(&safe, message);
    vk_log(VK_LOG_WARN, "%s", vk_buf_text(&safe));
    vk_buf_free(&safe);
}

/* Each problem is logged once, when it is new. */
static void set_problem(char **problem, const char *message)
{
    if (message && (!*problem || strcmp(*problem, message) != 0)) warn(message);
    free(*problem);
    *problem = vk_strdup(message);
}

static void unload(vk_history *history, event_log *log)
{
    if (!log->store) return;
    vk_list_remove(&history->used, &log->used);
    vk_store_free(log->store);
    vk_log_notes_free(&log->notes);
    log->store = NULL;
}

static void forget(vk_history *history, event_log *log)
{
    unload(history, log);
    vk_strmap_remove(&history->logs, log->path);
    history->stale_count -= log->stale;
    history->apps_stale = true;
    vk_arena_free(&log->texts);
    free(log->problem);
    free(log->path);
    free(log);
}

static void notice(vk_history *history, const vk_file_info *entry)
{
    const char *name = vk_fs_name(entry->path);
    vk_file_infos files = {0};
    vk_error err;
    if (*name == '.' ||
        (!vk_log_files(history->conf, entry, &files, &err) && err.code == VK_NOT_FOUND))
        return;
    int64_t size = 0, updated_ms = 0;
    VK_EACH (file, &files) {
        size += file->size;
        updated_ms = VK_MAX(updated_ms, file->modified_ms);
    }
    vk_file_infos_free(&files);

    event_log *log = vk_strmap_get(&history->logs, entry->path);
    if (!log) {
        log = VK_NEW(event_log);
        log->path = vk_strdup(entry->path);
        log->size = -1;
        vk_strmap_put(&history->logs, log->path, log);
    }
    log->seen = true;
    if (log->size == size && log->outline.updated_ms == updated_ms) return;
    log->size = size;
    log->outline.updated_ms = updated_ms;
    history->stale_count += !log->stale;
    log->stale = log->store_stale = true;
}

static bool list_folder(vk_history *history, vk_error *err)
{
    int64_t start_ms = vk_steady_ms();
    vk_file_infos entries = {0};
    bool listed =
        vk_fs_list(history->conf, vk_conf_text(history->conf, VK_SET_HISTORY_DIR), &entries, err);
    if (listed) {
        VK_EACH (entry, &entries) notice(history, entry);
        for (vk_strmap_entry *entry = history->logs.first, *next; entry; entry = next) {
            event_log *log = entry->value;
            next = entry->next;
            if (log->seen)
                log->seen = false;
            else
                forget(history, log);
        }
    }
    vk_file_infos_free(&entries);
    history->relist_after_ms = start_ms + (vk_steady_ms() - start_ms) * REST_FACTOR;
    return listed;
}

static void take_outline(void *user, const vk_status_event *borrowed)
{
    event_log *log = user;
    vk_app_outline *outline = &log->outline;
    vk_status_event event = *borrowed;
    vk_status_event_keep(&event, &log->texts);
    if (event.kind == VK_STATUS_LOG_START && event.app.version)
        outline->version = event.app.version;
    if (event.kind == VK_STATUS_APP_END) {
        outline->completed = true;
        outline->end_ms = event.time_ms;
    }
    if (event.kind != VK_STATUS_APP_START) return;
    outline->id = event.app.id && *event.app.id ? event.app.id
                                                : vk_fs_name(log->path); /* Before Spark 1.2. */
    outline->attempt = event.app.attempt;
    outline->name = event.app.name;
    outline->user = event.app.user;
    outline->start_ms = event.time_ms;
}

/* A log is listed once its opening lines, which say what it is, have been read without fault. */
static void outline_log(vk_history *history, event_log *log)
{
    vk_arena_free(&log->texts);
    log->outline =
        (vk_app_outline){.version = "", .updated_ms = log->outline.updated_ms, .owner = log};
    vk_log_notes notes = {0};
    vk_error err;
    vk_log_reading reading = {history->conf, take_outline, log, .outline_only = true};
    bool ok = vk_log_read(log->path, &reading, &notes, &err);
    const char *name = vk_fs_name(log->path);
    if (ok && notes.malformed_lines)
        ok = vk_fail(&err, VK_CORRUPT,
                     "%s is not listed, but `vonk report` can read the rest of it. %s", name,
                     notes.warnings.items[0]);
    else if (ok && !log->outline.id)
        ok = vk_fail(&err, VK_CORRUPT, "%s is incomplete: it lacks the application's start", name);
    if (!ok) log->outline.id = NULL;
    set_problem(&log->problem, ok || !log->size ? NULL : err.message);
    vk_log_notes_free(&notes);
    log->stale = false;
    history->stale_count--;
    history->apps_stale = true;
}

static int by_attempt(const void *a, const void *b)
{
    const vk_app_outline *left = a, *right = b;
    int order = strcmp(left->id, right->id);
    if (order) return order;
    if (left->start_ms != right->start_ms) return left->start_ms > right->start_ms ? -1 : 1;
    order = strcmp(right->attempt ? right->attempt : "", left->attempt ? left->attempt : "");
    if (order) return order;
    if (left->completed != right->completed) return right->completed - left->completed;
    return (right->updated_ms > left->updated_ms) - (right->updated_ms < left->updated_ms);
}

typedef struct attempt_run {
    const vk_app_outline *first;
    size_t count;
} attempt_run;

static int by_end(const void *a, const void *b)
{
    const vk_app_outline *left = ((const attempt_run *)a)->first,
                         *right = ((const attempt_run *)b)->first;
    if (left->end_ms != right->end_ms) return left->end_ms > right->end_ms ? -1 : 1;
    return strcmp(right->id, left->id);
}

static bool same_attempt(const vk_app_outline *a, const vk_app_outline *b)
{
    return strcmp(a->attempt ? a->attempt : "", b->attempt ? b->attempt : "") == 0;
}

/* The application that ended last comes first. Of two logs of one attempt, the fuller is used. */
static void sort_apps(vk_history *history)
{
    VK_VEC(vk_app_outline) all = {0};
    VK_VEC(attempt_run) runs = {0};
    VK_STRMAP_EACH (entry, &history->logs) {
        const event_log *log = entry->value;
        if (log->outline.id) VK_PUSH(&all, log->outline);
    }
    VK_SORT(&all, by_attempt);
    VK_EACH (app, &all) {
        if (!runs.count || strcmp(VK_LAST(&runs).first->id, app->id) != 0)
            VK_PUSH(&runs, (attempt_run){app});
        VK_LAST(&runs).count++;
    }
    VK_SORT(&runs, by_end);
    history->apps.count = 0;
    VK_EACH (run, &runs)
        for (size_t i = 0; i < run->count; i++)
            if (i == 0 || !same_attempt(&run->first[i - 1], &run->first[i]))
                VK_PUSH(&history->apps, run->first[i]);
    history->apps_stale = false;
    VK_VEC_FREE(&all);
    VK_VEC_FREE(&runs);
}

static void refresh(vk_history *history, int64_t budget_ms)
{
    int64_t now_ms = vk_steady_ms();
    vk_error err;
    if (!history->stale_count && now_ms >= history->relist_after_ms)
        set_problem(&history->folder_problem, list_folder(history, &err) ? NULL : err.message);
    int64_t listed_ms = vk_steady_ms();
    VK_STRMAP_EACH (entry, &history->logs) {
        event_log *log = entry->value;
        if (!history->stale_count || vk_steady_ms() - listed_ms > budget_ms) break;
        if (log->stale) outline_log(history, log);
    }
    /* Logs that keep growing must not take all the server's time. */
    now_ms = vk_steady_ms();
    int64_t rest_ms = VK_MIN(now_ms - listed_ms, SLICE_MS) * REST_FACTOR;
    history->relist_after_ms = VK_MAX(history->relist_after_ms, now_ms + rest_ms);
}

bool vk_history_refresh(vk_history *history)
{
    pthread_mutex_lock(&history->lock);
    refresh(history, SLICE_MS);
    bool more = history->stale_count > 0;
    pthread_mutex_unlock(&history->lock);
    return more;
}

static void unload_old(vk_history *history)
{
    size_t limit = (size_t)vk_conf_int(history->conf, VK_SET_HISTORY_RETAINED), rows = 0;
    VK_LIST_EACH (log, &history->used, event_log, used) rows += log->rows;
    VK_LIST_EACH (log, &history->used, event_log, used) {
        if (history->used.count < limit && rows <= ROW_LIMIT) break;
        rows -= log->rows;
        unload(history, log);
    }
}

static bool load(vk_history *history, event_log *log, vk_error *err)
{
    int64_t start_ms = vk_steady_ms();
    unload(history, log);
    unload_old(history);
    log->store = vk_log_load(history->conf, log->path, &log->notes, err);
    if (!log->store) {
        vk_log_notes_free(&log->notes);
        set_problem(&log->problem, err->message);
        return false;
    }
    if (log->notes.malformed_lines) set_problem(&log->problem, log->notes.warnings.items[0]);
    log->rows = 0;
    VK_LIST_EACH (stage, &log->store->stages, vk_stage_record, link)
        log->rows += stage->task_rows.count;
    log->store_stale = false;
    log->reload_after_ms = start_ms + (vk_steady_ms() - start_ms) * REST_FACTOR;
    vk_list_append(&history->used, &log->used);
    return true;
}

static bool open_app(void *user, vk_api_app *app, vk_error *err)
{
    vk_history *history = user;
    event_log *log = app->outline->owner;
    bool is_due =
        log->store_stale && (log->outline.completed || vk_steady_ms() >= log->reload_after_ms);
    if ((!log->store || is_due) && !load(history, log, err)) return false;
    vk_list_remove(&history->used, &log->used);
    vk_list_append(&history->used, &log->used);
    app->store = log->store;
    app->notes = &log->notes;
    app->now_ms = log->store->latest_ms;
    return true;
}

static void put_problem(vk_json_writer *json, const char *path, const char *problem)
{
    if (!problem) return;
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "log", vk_fs_name(path));
    vk_json_put_text(json, "message", problem);
    vk_json_end_object(json);
}

static void serve_problems(const vk_history *history, vk_http_call *call)
{
    vk_json_writer json = {&call->reply};
    vk_json_begin_array(&json, NULL);
    put_problem(&json, vk_conf_text(history->conf, VK_SET_HISTORY_DIR), history->folder_problem);
    VK_STRMAP_EACH (entry, &history->logs)
        put_problem(&json, entry->key, ((event_log *)entry->value)->problem);
    vk_json_end_array(&json);
    call->status = 200;
}

static void serve_metrics(const vk_history *history, vk_http_call *call)
{
    size_t faulty = 0;
    VK_STRMAP_EACH (entry, &history->logs) faulty += ((event_log *)entry->value)->problem != NULL;
    vk_buf_printf(&call->reply,
                  "# TYPE vonk_history_logs gauge\n"
                  "vonk_history_logs{status=\"listed\"} %zu\n"
                  "vonk_history_logs{status=\"loaded\"} %zu\n"
                  "vonk_history_logs{status=\"pending\"} %zu\n"
                  "vonk_history_logs{status=\"faulty\"} %zu\n",
                  history->apps.count, history->used.count, history->stale_count, faulty);
    call->type = VK_PROMETHEUS_TYPE;
    call->status = 200;
}

void vk_history_serve(void *user, vk_http_call *call)
{
    vk_history *history = user;
    if (vk_pages_serve(VK_SITE_HISTORY, call)) return;
    pthread_mutex_lock(&history->lock);
    bool is_listing = !vk_starts_with(call->path, "/api/v1/applications/") || !history->used.count;
    refresh(history, is_listing ? REQUEST_WAIT_MS : SLICE_MS);
    if (history->apps_stale) sort_apps(history);
    if (strcmp(call->path, "/api/v1/vonk/problems") == 0)
        serve_problems(history, call);
    else if (vk_api_is_prometheus(call->path))
        serve_metrics(history, call);
    else
        vk_api_serve(&(vk_api_site){history->apps.items, history->apps.count, open_app, history,
                                    history->extension},
                     call);
    pthread_mutex_unlock(&history->lock);
}

vk_history *vk_history_new(const vk_conf *conf, vk_api_extension *extension, vk_error *err)
{
    vk_history *history = VK_NEW(vk_history);
    history->conf = conf;
    history->extension = extension;
    pthread_mutex_init(&history->lock, NULL);
    if (list_folder(history, err)) return history;
    vk_error_wrap(err, "cannot read the folder of event logs (--dir)");
    vk_history_free(history);
    return NULL;
}

void vk_history_free(vk_history *history)
{
    if (!history) return;
    while (history->logs.first) forget(history, history->logs.first->value);
    vk_strmap_free(&history->logs);
    VK_VEC_FREE(&history->apps);
    pthread_mutex_destroy(&history->lock);
    free(history->folder_problem);
    free(history);
}
