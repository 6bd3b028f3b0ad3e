#include "status/live.h"

#include "base/log.h"
#include "base/os/clock.h"
#include "status/bus.h"
#include "status/driver_ui.h"
#include "status/eventlog/writer.h"
#include "status/redact.h"

#include <pthread.h>
#include <sys/utsname.h>

/* Listeners may wait for the engine, so it cannot wait for them. An event takes up to 500 bytes. */
enum { LISTENERS_BACKLOG = 1000000 };

typedef struct subscriber {
    vk_status_listener *listener;
    void *user;
} subscriber;

struct vk_live {
    vk_conf conf;
    vk_bus *bus; /* To the store, the log, and then the listeners' bus. */
    vk_log_writer *log;
    vk_redactor *redactor;

    pthread_mutex_t store_lock;
    vk_store *store;

    /* Users' listeners get a thread of their own, since they may be slow or call the engine. */
    _Atomic(vk_bus *) listeners_bus;
    pthread_mutex_t listeners_lock; /* Recursive; held during each call. */
    VK_VEC(subscriber) listeners;

    vk_driver_ui *ui;
};

static void apply_redacted(vk_live *live, vk_status_event event)
{
    vk_arena arena = {0};
    vk_redact_event(live->redactor, &event, &arena);
    vk_store_apply(live->store, &event);
    vk_arena_free(&arena);
}

static void receive(void *user, const vk_status_event *events, size_t count)
{
    vk_live *live = user;
    pthread_mutex_lock(&live->store_lock);
    for (size_t i = 0; i < count; i++)
        if (VK_UNLIKELY(events[i].kind == VK_STATUS_ENVIRONMENT))
            apply_redacted(live, events[i]);
        else
            vk_store_apply(live->store, &events[i]);
    pthread_mutex_unlock(&live->store_lock);

    if (live->log) vk_log_writer_add(live->log, events, count);
    vk_bus *onward = live->listeners_bus;
    for (size_t i = 0; onward && i < count; i++) vk_bus_post(onward, &events[i]);
}

void vk_live_post(vk_live *live, const vk_status_event *event)
{
    vk_bus_post(live->bus, event);
}

const vk_store *vk_live_lock(vk_live *live)
{
    vk_bus_drain(live->bus);
    pthread_mutex_lock(&live->store_lock);
    return live->store;
}

void vk_live_unlock(vk_live *live)
{
    pthread_mutex_unlock(&live->store_lock);
}

static void call_listeners(void *user, const vk_status_event *events, size_t count)
{
    vk_live *live = user;
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_lock(&live->listeners_lock);
        for (size_t at = 0; at < live->listeners.count; at++) {
            subscriber next = live->listeners.items[at];
            next.listener(next.user, &events[i]);
        }
        pthread_mutex_unlock(&live->listeners_lock);
    }
}

static size_t capacity_of(const vk_live *live)
{
    return (size_t)vk_conf_int(&live->conf, VK_SET_BUS_CAPACITY);
}

void vk_live_wait_for_listeners(vk_live *live)
{
    vk_bus_drain(live->bus);
    if (live->listeners_bus) vk_bus_drain(live->listeners_bus);
}

bool vk_live_add_listener(vk_live *live, vk_status_listener *listener, void *user, vk_error *err)
{
    vk_live_wait_for_listeners(live);
    pthread_mutex_lock(&live->listeners_lock);
    vk_bus_options options = {.capacity = vk_conf_has(&live->conf, VK_SET_BUS_CAPACITY)
                                              ? capacity_of(live)
                                              : LISTENERS_BACKLOG,
                              .may_drop = true,
                              .receive = call_listeners,
                              .user = live};
    if (!live->listeners_bus) live->listeners_bus = vk_bus_start(&options, err);
    bool ok = live->listeners_bus != NULL;
    if (ok) VK_PUSH(&live->listeners, (subscriber){listener, user});
    pthread_mutex_unlock(&live->listeners_lock);
    return ok;
}

const char *vk_live_ui_url(const vk_live *live)
{
    return live->ui ? vk_driver_ui_address(live->ui) : NULL;
}

static void post_opening(vk_live *live, const vk_live_options *options)
{
    vk_live_post(live, &(vk_status_event){VK_STATUS_LOG_START, .app.version = VK_SPARK_VERSION});

    VK_VEC(vk_pair) settings = {0};
    VK_STRMAP_EACH (entry, &live->conf.entries)
        VK_PUSH(&settings, (vk_pair){entry->key, entry->value});
    if (!vk_conf_get(&live->conf, "spark.app.id"))
        VK_PUSH(&settings, (vk_pair){"spark.app.id", options->app_id});
    if (!vk_conf_get(&live->conf, "spark.scheduler.mode"))
        VK_PUSH(&settings, (vk_pair){"spark.scheduler.mode", "FIFO"});
    struct utsname system = {0};
    uname(&system);
    const vk_pair facts[] = {{"os.arch", system.machine},
                             {"os.name", system.sysname},
                             {"os.version", system.release},
                             {"vonk.version", VK_VERSION}};
    vk_status_event environment = {
        VK_STATUS_ENVIRONMENT,
        .environment = {[VK_SECTION_SPARK] = {settings.items, settings.count},
                        [VK_SECTION_SYSTEM] = {facts, VK_COUNT(facts)}}};
    vk_live_post(live, &environment);
    VK_VEC_FREE(&settings);

    vk_status_app app = {.id = options->app_id,
                         .attempt = options->app_attempt,
                         .name = options->app_name ? options->app_name : "",
                         .user = options->user ? options->user : ""};
    vk_live_post(live, &(vk_status_event){VK_STATUS_APP_START, options->start_ms, .app = app});
}

static vk_live *new_live(const vk_conf *conf)
{
    vk_live *live = VK_NEW(vk_live);
    vk_conf_merge(&live->conf, conf);
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&live->listeners_lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
    pthread_mutex_init(&live->store_lock, NULL);
    live->redactor = vk_redactor_new(conf);
    live->store = vk_store_new(vk_retention_of(conf));
    return live;
}

/* False if the event log is incomplete. */
static bool free_live(vk_live *live, vk_error *err)
{
    vk_bus_stop(live->bus);
    vk_bus_stop(live->listeners_bus);
    bool ok = vk_log_writer_close(live->log, err);
    vk_store_free(live->store);
    vk_redactor_free(live->redactor);
    pthread_mutex_destroy(&live->store_lock);
    pthread_mutex_destroy(&live->listeners_lock);
    VK_VEC_FREE(&live->listeners);
    vk_conf_free(&live->conf);
    free(live);
    return ok;
}

vk_live *vk_live_start(const vk_live_options *options, vk_error *err)
{
    vk_live *live = new_live(options->conf);
    const vk_conf *conf = &live->conf;
    bool logs = vk_conf_bool(conf, VK_SET_EVENT_LOG);
    live->bus = vk_bus_start(
        &(vk_bus_options){.capacity = capacity_of(live), .receive = receive, .user = live}, err);
    if (live->bus && logs)
        live->log = vk_log_writer_open(conf, options->app_id, options->app_attempt, err);
    if (!live->bus || (logs && !live->log)) {
        free_live(live, err);
        return NULL;
    }
    post_opening(live, options);
    vk_error fault;
    if (vk_conf_bool(conf, VK_SET_UI_ENABLED) &&
        !(live->ui = vk_driver_ui_open(live, conf, options, &fault)))
        vk_log(VK_LOG_WARN, "this application has no web UI (spark.ui.port, vonk.ui.host): %s",
               fault.message);
    return live;
}

bool vk_live_stop(vk_live *live, int exit_code, vk_error *err)
{
    if (!live) return true;
    vk_driver_ui_close(live->ui);
    live->ui = NULL;
    vk_live_post(live,
                 &(vk_status_event){VK_STATUS_APP_END, vk_wall_ms(), .app.exit_code = exit_code});
    vk_live_wait_for_listeners(live); /* They may still read the store. */
    return free_live(live, err);
}
