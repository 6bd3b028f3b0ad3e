#include "status/eventlog/folder.h"

#include "base/log.h"
#include "base/os/clock.h"
#include "status/eventlog/parts.h"
#include "status/report/phrases.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    REST_FACTOR = 10,       /* Work is repeated no sooner than this many times its own length, */
    LONGEST_REST_MS = 1000, /* but the next changes to logs wait no longer than this. */
    ABANDONED_MS = 10 * 60 * 1000, /* A log that has not grown for so long is no longer followed. */
};

typedef struct event_log {
    char *path;
    int64_t size; /* With outline.updated_ms, how a change is noticed. */
    uint64_t serial;
    int64_t changed_ms;     /* 0 until it has been seen to grow. */
    bool seen, stale;       /* In the latest listing; changed since it was outlined. */
    vk_app_outline outline; /* Its id is NULL unless the log is listed. */
    vk_arena texts;
    vk_log_reader *reader; /* Kept while it grows. */
    vk_log_notes notes;
    char *problem;
} event_log;

struct vk_log_folder {
    const vk_conf *conf;
    _Atomic bool is_outdated;

    pthread_mutex_t scan_lock; /* Of this group. */
    vk_strmap logs;            /* By path. */
    size_t stale_count;
    uint64_t changes;
    int64_t relist_after_ms;
    char *problem;
    bool needs_publishing;

    pthread_mutex_t listing_lock; /* Of the next. */
    vk_log_listing *listing;
};

void vk_log_set_problem(char **problem, const char *message)
{
    if (message && (!*problem || strcmp(*problem, message) != 0)) {
        vk_buf safe = {0};
        vk_put_printable(&safe, message);
        vk_log(VK_LOG_WARN, "%s", vk_buf_text(&safe));
        vk_buf_free(&safe);
    }
    free(*problem);
    *problem = vk_strdup(message);
}

/* Noticing changes */

static void stop_following(event_log *log)
{
    vk_log_reader_free(log->reader);
    log->reader = NULL;
    vk_log_notes_free(&log->notes);
}

static void forget(vk_log_folder *folder, event_log *log)
{
    vk_strmap_remove(&folder->logs, log->path);
    folder->stale_count -= log->stale;
    folder->needs_publishing = true;
    stop_following(log);
    vk_arena_free(&log->texts);
    free(log->problem);
    free(log->path);
    free(log);
}

static void check_for_change(vk_log_folder *folder, const vk_file_info *entry)
{
    const char *name = vk_fs_name(entry->path);
    vk_file_infos files = {0};
    vk_error err;
    if (*name == '.' ||
        (!vk_log_files(folder->conf, entry, &files, &err) && err.code == VK_NOT_FOUND))
        return;
    int64_t size = 0, updated_ms = 0;
    VK_EACH (file, &files) {
        size += file->size;
        updated_ms = VK_MAX(updated_ms, file->modified_ms);
    }
    vk_file_infos_free(&files);

    event_log *log = vk_strmap_get(&folder->logs, entry->path);
    if (!log) {
        log = VK_NEW(event_log);
        log->path = vk_strdup(entry->path);
        log->size = -1;
        vk_strmap_put(&folder->logs, log->path, log);
    }
    log->seen = true;
    bool same = log->size == size && log->outline.updated_ms == updated_ms;
    if (same ? vk_steady_ms() - log->changed_ms > ABANDONED_MS : size <= log->size)
        stop_following(log);
    if (same) return;
    if (log->size >= 0) log->changed_ms = vk_steady_ms();
    log->serial = ++folder->changes;
    log->size = size;
    log->outline.updated_ms = updated_ms;
    folder->stale_count += !log->stale;
    log->stale = true;
}

static bool list_folder(vk_log_folder *folder, vk_error *err)
{
    int64_t start_ms = vk_steady_ms();
    vk_file_infos entries = {0};
    bool listed =
        vk_fs_list(folder->conf, vk_conf_text(folder->conf, VK_SET_HISTORY_DIR), &entries, err);
    if (listed) {
        VK_EACH (entry, &entries) check_for_change(folder, entry);
        for (vk_strmap_entry *entry = folder->logs.first, *next; entry; entry = next) {
            event_log *log = entry->value;
            next = entry->next;
            if (log->seen)
                log->seen = false;
            else
                forget(folder, log);
        }
    }
    vk_file_infos_free(&entries);
    folder->relist_after_ms = start_ms + (vk_steady_ms() - start_ms) * REST_FACTOR;
    return listed;
}

/* Outlines */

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

static bool read_outline(const vk_log_folder *folder, event_log *log, vk_error *err)
{
    if (log->reader && vk_log_reader_advance(log->reader, err)) return true;
    stop_following(log);
    vk_arena_free(&log->texts);
    log->outline =
        (vk_app_outline){.version = "", .updated_ms = log->outline.updated_ms, .owner = log};
    vk_log_reading reading = {folder->conf, take_outline, log, .outline_only = true};
    log->reader = vk_log_reader_new(log->path, reading, &log->notes);
    return vk_log_reader_advance(log->reader, err);
}

/* A log is listed once its opening lines, which say what it is, have been read without fault. */
static void outline_log(vk_log_folder *folder, event_log *log)
{
    vk_error err;
    bool ok = read_outline(folder, log, &err);
    const char *name = vk_fs_name(log->path);
    if (ok && log->notes.malformed_lines)
        ok = vk_fail(&err, VK_CORRUPT,
                     "%s is not listed, but `vonk report` can read the rest of it. %s", name,
                     log->notes.warnings.items[0]);
    else if (ok && !log->outline.id)
        ok = vk_fail(&err, VK_CORRUPT, "%s is incomplete: it lacks the application's start", name);
    if (!ok) log->outline.id = NULL;
    vk_log_set_problem(&log->problem, ok || !log->size ? NULL : err.message);
    if (!ok || log->outline.completed || !log->changed_ms) stop_following(log);
    log->stale = false;
    folder->stale_count--;
    folder->needs_publishing = true;
}

/* Listings */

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

static const char *keep(vk_log_listing *listing, const char *text)
{
    return text ? vk_arena_text(&listing->memory, text, strlen(text)) : NULL;
}

static void add_app(vk_log_listing *listing, vk_app_outline app)
{
    const event_log *log = app.owner;
    vk_log_version *version = vk_arena_alloc(&listing->memory, sizeof *version);
    *version = (vk_log_version){keep(listing, log->path), log->size, log->serial};
    app.owner = version;
    const char **texts[] = {&app.id, &app.attempt, &app.name, &app.user, &app.version};
    for (size_t i = 0; i < VK_COUNT(texts); i++) *texts[i] = keep(listing, *texts[i]);
    VK_PUSH(&listing->apps, app);
    vk_strmap_put(&listing->listed, log->path, version);
}

/* The application that ended last comes first. Of two logs of one attempt, the fuller is used. */
static void add_apps(vk_log_listing *listing, const vk_log_folder *folder)
{
    VK_VEC(vk_app_outline) all = {0};
    VK_VEC(attempt_run) runs = {0};
    VK_STRMAP_EACH (entry, &folder->logs) {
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
    VK_EACH (run, &runs)
        for (size_t i = 0; i < run->count; i++)
            if (i == 0 || !same_attempt(&run->first[i - 1], &run->first[i]))
                add_app(listing, run->first[i]);
    VK_VEC_FREE(&all);
    VK_VEC_FREE(&runs);
}

static void add_problem(vk_log_listing *listing, const char *path, const char *problem)
{
    if (problem)
        VK_PUSH(&listing->problems, (vk_pair){keep(listing, path), keep(listing, problem)});
}

void vk_log_listing_release(vk_log_listing *listing)
{
    if (!listing || atomic_fetch_sub(&listing->references, 1) > 1) return;
    VK_VEC_FREE(&listing->apps);
    VK_VEC_FREE(&listing->problems);
    vk_strmap_free(&listing->listed);
    vk_arena_free(&listing->memory);
    free(listing);
}

static void publish(vk_log_folder *folder)
{
    vk_log_listing *listing = VK_NEW(vk_log_listing);
    listing->references = 1;
    listing->pending = folder->stale_count;
    add_apps(listing, folder);
    add_problem(listing, vk_conf_text(folder->conf, VK_SET_HISTORY_DIR), folder->problem);
    VK_STRMAP_EACH (entry, &folder->logs)
        add_problem(listing, entry->key, ((event_log *)entry->value)->problem);
    folder->needs_publishing = false;

    pthread_mutex_lock(&folder->listing_lock);
    vk_log_listing *old = folder->listing;
    folder->listing = listing;
    pthread_mutex_unlock(&folder->listing_lock);
    vk_log_listing_release(old);
}

static void scan(vk_log_folder *folder, int64_t budget_ms)
{
    if (atomic_exchange(&folder->is_outdated, false) ||
        (!folder->stale_count && vk_steady_ms() >= folder->relist_after_ms)) {
        vk_error err;
        bool listed = list_folder(folder, &err);
        folder->needs_publishing |= !listed || folder->problem;
        vk_log_set_problem(&folder->problem, listed ? NULL : err.message);
    }
    int64_t listed_ms = vk_steady_ms();
    VK_STRMAP_EACH (entry, &folder->logs) {
        event_log *log = entry->value;
        if (!folder->stale_count || vk_steady_ms() - listed_ms > budget_ms) break;
        if (log->stale) outline_log(folder, log);
    }
    if (!folder->needs_publishing) return;
    publish(folder);
    /* Logs that keep growing must not take all the server's time. */
    int64_t now_ms = vk_steady_ms();
    int64_t rest_ms = VK_MIN((now_ms - listed_ms) * REST_FACTOR, LONGEST_REST_MS);
    folder->relist_after_ms = VK_MAX(folder->relist_after_ms, now_ms + rest_ms);
}

vk_log_listing *vk_log_folder_list(vk_log_folder *folder, int64_t wait_ms, int64_t budget_ms)
{
    int64_t until_ms = vk_wall_ms() + wait_ms;
    struct timespec deadline = {until_ms / 1000, until_ms % 1000 * 1000000};
    if (pthread_mutex_timedlock(&folder->scan_lock, &deadline) == 0) {
        scan(folder, budget_ms);
        pthread_mutex_unlock(&folder->scan_lock);
    }
    pthread_mutex_lock(&folder->listing_lock);
    vk_log_listing *listing = folder->listing;
    atomic_fetch_add(&listing->references, 1);
    pthread_mutex_unlock(&folder->listing_lock);
    return listing;
}

void vk_log_folder_mark_outdated(vk_log_folder *folder)
{
    atomic_store(&folder->is_outdated, true);
}

vk_log_folder *vk_log_folder_open(const vk_conf *conf, vk_error *err)
{
    vk_log_folder *folder = VK_NEW(vk_log_folder);
    folder->conf = conf;
    pthread_mutex_init(&folder->scan_lock, NULL);
    pthread_mutex_init(&folder->listing_lock, NULL);
    if (!list_folder(folder, err)) {
        vk_log_folder_close(folder);
        return NULL;
    }
    publish(folder);
    return folder;
}

void vk_log_folder_close(vk_log_folder *folder)
{
    while (folder->logs.first) forget(folder, folder->logs.first->value);
    vk_strmap_free(&folder->logs);
    vk_log_listing_release(folder->listing);
    pthread_mutex_destroy(&folder->scan_lock);
    pthread_mutex_destroy(&folder->listing_lock);
    free(folder->problem);
    free(folder);
}
