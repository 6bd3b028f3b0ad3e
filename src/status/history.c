#include "status/history.h"

#include "base/text/json.h"
#include "base/text/text.h"
#include "status/api/pages.h"
#include "status/eventlog/folder.h"
#include "status/store/totals.h"

#include <pthread.h>
#include <semaphore.h>

#define APPS_PATH "/api/v1/applications/"

enum {
    SLICE_MS = 100,         /* Of looking through the folder, after which what it found is shown. */
    REQUEST_WAIT_MS = 5000, /* For logs that are not outlined yet. */
    ROW_LIMIT = 10000000,   /* Tasks in all the stores, beyond those that are in use. */
    LOADS_AT_ONCE = 8,
};

typedef struct opened_log {
    char *path;
    vk_link link; /* This group is under the history's lock. */
    uint32_t users;
    size_t rows;

    pthread_mutex_t turn;  /* Held by the one request that may catch up with the file. */
    pthread_rwlock_t lock; /* Of the rest. Each request holds it for reading, to its end. */
    vk_store *store;       /* NULL until it has been read. */
    vk_log_notes notes;
    vk_log_reader *reader; /* Kept until the application has ended. */
    int64_t size;
    uint64_t serial;
} opened_log;

struct vk_history {
    const vk_conf *conf;
    vk_api_extension *extension;
    vk_log_folder *folder;
    sem_t loads;

    pthread_mutex_t lock; /* Of the rest. Never held while a log is read. */
    vk_strmap opened;     /* By path. */
    vk_list by_use;       /* The least recently used first. */
    vk_strmap problems;   /* What reading a listed log has found, by path. */
};

typedef struct request {
    vk_history *history;
    opened_log *log; /* Locked for reading, or NULL. */
    bool is_gone;    /* The listed log could not be found. */
} request;

/* Keeping stores */

static void unload(opened_log *log)
{
    vk_log_reader_free(log->reader);
    vk_store_free(log->store);
    vk_log_notes_free(&log->notes);
    log->reader = NULL;
    log->store = NULL;
}

static void evict(vk_history *history, opened_log *log, vk_list *evicted)
{
    vk_strmap_remove(&history->opened, log->path);
    vk_list_remove(&history->by_use, &log->link);
    vk_list_append(evicted, &log->link);
}

static void free_logs(const vk_list *logs)
{
    VK_LIST_EACH (log, logs, opened_log, link) {
        unload(log);
        pthread_mutex_destroy(&log->turn);
        pthread_rwlock_destroy(&log->lock);
        free(log->path);
        free(log);
    }
}

static void make_room(vk_history *history, vk_list *evicted)
{
    size_t limit = (size_t)vk_conf_int(history->conf, VK_SET_HISTORY_RETAINED), rows = 0;
    VK_LIST_EACH (log, &history->by_use, opened_log, link) rows += log->rows;
    VK_LIST_EACH (log, &history->by_use, opened_log, link) {
        if (history->by_use.count < limit && rows <= ROW_LIMIT) break;
        if (log->users) continue;
        rows -= log->rows;
        evict(history, log, evicted);
    }
}

static opened_log *acquire(vk_history *history, const char *path)
{
    vk_list evicted = {0};
    pthread_mutex_lock(&history->lock);
    opened_log *log = vk_strmap_get(&history->opened, path);
    if (log) {
        vk_list_remove(&history->by_use, &log->link);
    } else {
        make_room(history, &evicted);
        log = VK_NEW(opened_log);
        log->path = vk_strdup(path);
        pthread_mutex_init(&log->turn, NULL);
        pthread_rwlock_init(&log->lock, NULL);
        vk_strmap_put(&history->opened, path, log);
    }
    vk_list_append(&history->by_use, &log->link);
    log->users++;
    pthread_mutex_unlock(&history->lock);
    free_logs(&evicted);
    return log;
}

static void release(vk_history *history, opened_log *log)
{
    pthread_rwlock_unlock(&log->lock);
    pthread_mutex_lock(&history->lock);
    log->users--;
    pthread_mutex_unlock(&history->lock);
}

static void forget_unlisted(vk_history *history, const vk_log_listing *listing)
{
    vk_list evicted = {0};
    pthread_mutex_lock(&history->lock);
    VK_LIST_EACH (log, &history->by_use, opened_log, link)
        if (!log->users && !vk_strmap_get(&listing->listed, log->path))
            evict(history, log, &evicted);
    for (vk_strmap_entry *entry = history->problems.first, *next; entry; entry = next) {
        next = entry->next;
        if (!vk_strmap_get(&listing->listed, entry->key))
            free(vk_strmap_remove(&history->problems, entry->key));
    }
    pthread_mutex_unlock(&history->lock);
    free_logs(&evicted);
}

bool vk_history_refresh(vk_history *history)
{
    vk_log_listing *listing = vk_log_folder_list(history->folder, REQUEST_WAIT_MS, SLICE_MS);
    bool more = listing->pending > 0;
    forget_unlisted(history, listing);
    vk_log_listing_release(listing);
    return more;
}

/* Reading logs */

static bool read_afresh(vk_history *history, opened_log *log, vk_error *err)
{
    unload(log);
    log->store = vk_log_store_new(history->conf);
    log->reader = vk_log_reader_new(
        log->path, (vk_log_reading){history->conf, vk_store_apply, log->store}, &log->notes);
    while (sem_wait(&history->loads) != 0) continue;
    bool ok = vk_log_reader_advance(log->reader, err);
    sem_post(&history->loads);
    if (!ok) unload(log);
    return ok;
}

static void record_outcome(vk_history *history, opened_log *log, const char *message)
{
    size_t rows = 0;
    if (log->store)
        VK_LIST_EACH (stage, &log->store->stages, vk_stage_record, link)
            rows += stage->task_rows.count;
    pthread_mutex_lock(&history->lock);
    log->rows = rows;
    char *problem = vk_strmap_remove(&history->problems, log->path);
    vk_log_set_problem(&problem, message);
    if (problem) vk_strmap_put(&history->problems, log->path, problem);
    pthread_mutex_unlock(&history->lock);
}

static bool catch_up(vk_history *history, opened_log *log, const vk_log_version *version,
                     vk_error *err)
{
    bool has_grown = log->reader && version->size > log->size;
    if (!(has_grown && vk_log_reader_advance(log->reader, err)) &&
        !read_afresh(history, log, err)) {
        record_outcome(history, log, err->message);
        return false;
    }
    log->size = version->size;
    log->serial = version->serial;
    vk_log_note_gaps(log->store, &log->notes);
    if (log->store->completed) {
        vk_log_reader_free(log->reader);
        log->reader = NULL;
    }
    record_outcome(history, log, log->notes.malformed_lines ? log->notes.warnings.items[0] : NULL);
    return true;
}

/* While other requests read the store, it is served as it stands: they may be slow. */
static bool lock_latest(vk_history *history, opened_log *log, const vk_log_version *version,
                        vk_error *err)
{
    bool ok = true;
    pthread_mutex_lock(&log->turn);
    if (log->store ? log->serial < version->serial && pthread_rwlock_trywrlock(&log->lock) == 0
                   : pthread_rwlock_wrlock(&log->lock) == 0) {
        ok = catch_up(history, log, version, err);
        pthread_rwlock_unlock(&log->lock);
    }
    pthread_rwlock_rdlock(&log->lock);
    pthread_mutex_unlock(&log->turn);
    return ok;
}

static bool open_app(void *user, vk_api_app *app, vk_error *err)
{
    request *self = user;
    const vk_log_version *version = app->outline->owner;
    opened_log *log = self->log = acquire(self->history, version->path);
    if (!lock_latest(self->history, log, version, err)) {
        self->is_gone = err->code == VK_NOT_FOUND;
        return false;
    }
    app->store = log->store;
    app->notes = &log->notes;
    app->now_ms = vk_store_present_ms(log->store, log->store->latest_ms);
    return true;
}

/* Serving */

static void put_problem(vk_json_writer *json, const char *path, const char *problem)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "log", vk_fs_name(path));
    vk_json_put_text(json, "message", problem);
    vk_json_end_object(json);
}

static void serve_problems(vk_history *history, const vk_log_listing *listing, vk_http_call *call)
{
    vk_json_writer json = {&call->reply};
    vk_json_begin_array(&json, NULL);
    VK_EACH (problem, &listing->problems) put_problem(&json, problem->key, problem->value);
    forget_unlisted(history, listing);
    pthread_mutex_lock(&history->lock);
    VK_STRMAP_EACH (entry, &history->problems) put_problem(&json, entry->key, entry->value);
    pthread_mutex_unlock(&history->lock);
    vk_json_end_array(&json);
    call->status = 200;
}

static void serve_metrics(vk_history *history, const vk_log_listing *listing, vk_http_call *call)
{
    forget_unlisted(history, listing);
    pthread_mutex_lock(&history->lock);
    size_t loaded = history->opened.count,
           faulty = listing->problems.count + history->problems.count;
    pthread_mutex_unlock(&history->lock);
    vk_buf_printf(&call->reply,
                  "# TYPE vonk_history_logs gauge\n"
                  "vonk_history_logs{status=\"listed\"} %zu\n"
                  "vonk_history_logs{status=\"loaded\"} %zu\n"
                  "vonk_history_logs{status=\"pending\"} %zu\n"
                  "vonk_history_logs{status=\"faulty\"} %zu\n",
                  listing->apps.count, loaded, listing->pending, faulty);
    call->type = VK_PROMETHEUS_TYPE;
    call->status = 200;
}

static bool names_an_app(const vk_log_listing *listing, const char *path)
{
    const char *id = path + strlen(APPS_PATH);
    size_t size = strcspn(id, "/");
    VK_EACH (app, &listing->apps)
        if (strncmp(app->id, id, size) == 0 && !app->id[size]) return true;
    return false;
}

/* A request about a known application need not wait for other logs to be outlined. */
static vk_log_listing *listing_for(vk_history *history, const char *path)
{
    if (vk_starts_with(path, APPS_PATH)) {
        vk_log_listing *listing = vk_log_folder_list(history->folder, 0, SLICE_MS);
        if (names_an_app(listing, path)) return listing;
        vk_log_listing_release(listing);
    }
    return vk_log_folder_list(history->folder, REQUEST_WAIT_MS, REQUEST_WAIT_MS);
}

/* Releases the listing. False if the log that it names is no longer there. */
static bool serve_from(vk_history *history, vk_log_listing *listing, vk_http_call *call)
{
    request self = {history};
    if (strcmp(call->path, "/api/v1/vonk/problems") == 0)
        serve_problems(history, listing, call);
    else if (vk_api_is_prometheus(call->path))
        serve_metrics(history, listing, call);
    else
        vk_api_serve(&(vk_api_site){listing->apps.items, listing->apps.count, open_app, &self,
                                    history->extension},
                     call);
    if (self.log) release(history, self.log);
    vk_log_listing_release(listing);
    return !self.is_gone;
}

void vk_history_serve(void *user, vk_http_call *call)
{
    vk_history *history = user;
    if (vk_pages_serve(VK_SITE_HISTORY, call) ||
        serve_from(history, listing_for(history, call->path), call))
        return;
    /* A log changes its name when its application ends. */
    vk_log_folder_mark_outdated(history->folder);
    call->status = 0;
    call->type = NULL;
    call->reply.size = 0;
    serve_from(history, vk_log_folder_list(history->folder, REQUEST_WAIT_MS, REQUEST_WAIT_MS),
               call);
}

vk_history *vk_history_new(const vk_conf *conf, vk_api_extension *extension, vk_error *err)
{
    vk_log_folder *folder = vk_log_folder_open(conf, err);
    if (!folder) {
        vk_error_wrap(err, "cannot read the folder of event logs (--dir)");
        return NULL;
    }
    vk_history *history = VK_NEW(vk_history);
    *history = (vk_history){conf, extension, folder};
    sem_init(&history->loads, 0, LOADS_AT_ONCE);
    pthread_mutex_init(&history->lock, NULL);
    return history;
}

void vk_history_free(vk_history *history)
{
    if (!history) return;
    forget_unlisted(history, &(vk_log_listing){0});
    vk_strmap_free(&history->opened);
    vk_strmap_free(&history->problems);
    vk_log_folder_close(history->folder);
    sem_destroy(&history->loads);
    pthread_mutex_destroy(&history->lock);
    free(history);
}
