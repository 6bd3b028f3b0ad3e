/* A driver as other threads see it: its start, its stop, and small questions. */
#include "driver/engine.h"

#include "base/log.h"

#include <unistd.h>

enum { INTERRUPT_CHECK_MS = 100 };

/* The warm template */

static pthread_mutex_t warm_lock = PTHREAD_MUTEX_INITIALIZER;
static vk_template warm;
static pid_t warm_owner;

void vk_driver_warm_up(const vk_runner_spec *runner)
{
    pthread_mutex_lock(&warm_lock);
    if (warm_owner != getpid()) warm = (vk_template){0};
    warm_owner = getpid();
    vk_template_start(&warm, runner, NULL, NULL, &(vk_error){0}); /* A driver will try again. */
    pthread_mutex_unlock(&warm_lock);
}

static vk_template take_warm(void)
{
    pthread_mutex_lock(&warm_lock);
    vk_template taken = warm_owner == getpid() ? warm : (vk_template){0};
    warm = (vk_template){0};
    pthread_mutex_unlock(&warm_lock);
    if (taken.pid && !vk_template_is_alive(&taken)) vk_template_discard(&taken);
    return taken;
}

/* Start and stop */

static bool await_start(vk_driver *driver, bool (*interrupted)(void), vk_error *err)
{
    for (;;) {
        struct timespec deadline = vk_cond_deadline(INTERRUPT_CHECK_MS);
        pthread_mutex_lock(&driver->lock);
        if (!driver->started && !driver->failure)
            pthread_cond_timedwait(&driver->changed, &driver->lock, &deadline);
        bool started = driver->started;
        const char *failure = driver->failure;
        pthread_mutex_unlock(&driver->lock);
        if (started) return true;
        if (failure) return vk_fail(err, driver->failure_code, "%s", failure);
        if (interrupted && interrupted())
            return vk_fail(err, VK_CANCELLED, "the start was interrupted");
    }
}

vk_driver *vk_driver_start(const vk_driver_options *options, vk_error *err)
{
    vk_driver *driver = VK_NEW(vk_driver);
    driver->pid = getpid();
    driver->closed = true;
    driver->wake_fd = -1;
    driver->graph.on_free = vk_storage_on_free;
    driver->merge_updates = options->merge_updates;
    driver->user = options->user;
    pthread_mutex_init(&driver->lock, NULL);
    pthread_mutex_init(&driver->stop_lock, NULL);
    pthread_mutex_init(&driver->call_lock, NULL);
    pthread_mutex_init(&driver->files_lock, NULL);
    vk_cond_init(&driver->changed);

    bool ok = vk_setup_read(driver, options, err);
    if (ok) driver->runner.warm = take_warm();
    if (driver->manager) vk_template_discard(&driver->runner.warm);
    if (ok && vk_engine_launch(driver, err) && await_start(driver, options->interrupted, err))
        return driver;
    vk_driver_stop(driver, false);
    vk_driver_free(driver);
    return NULL;
}

static void stop_engine(vk_driver *driver, void *succeeded)
{
    driver->succeeded = *(const bool *)succeeded;
    vk_engine_stop(driver);
}

void vk_driver_stop(vk_driver *driver, bool succeeded)
{
    if (driver->pid != getpid()) return;
    atomic_store(&driver->stop_asked, true);
    pthread_mutex_lock(&driver->stop_lock);
    if (driver->running) {
        vk_engine_run(driver, stop_engine, &succeeded);
        pthread_join(driver->thread, NULL);
        driver->running = false;
    }
    vk_watchers_stop(driver, succeeded);
    vk_template_discard(&driver->runner.warm);
    vk_scratch_remove(&driver->scratch);
    pthread_mutex_unlock(&driver->stop_lock);
}

bool vk_driver_is_stopped(const vk_driver *driver)
{
    return atomic_load(&driver->stop_asked);
}

static void free_files(vk_driver *driver)
{
    VK_EACH (file, &driver->files) {
        free(file->name);
        free(file->unpack);
    }
    VK_EACH (file, &driver->sources) {
        free(file->source);
        free(file->name);
    }
    VK_VEC_FREE(&driver->files);
    VK_VEC_FREE(&driver->sources);
}

static void free_members(vk_driver *driver)
{
    char *texts[] = {driver->scratch.path,    driver->files_folder,   driver->vonk_path,
                     driver->app_id,          driver->ui_url,         driver->python_version,
                     driver->runner.identity, driver->runner.program, driver->failure,
                     driver->address,         driver->why_waiting,    driver->last_complaint};
    for (size_t i = 0; i < VK_COUNT(texts); i++) free(texts[i]);
    vk_buf *buffers[] = {&driver->runner.argv, &driver->runner.env, &driver->runner.setup,
                         &driver->updates, &driver->encoded};
    for (size_t i = 0; i < VK_COUNT(buffers); i++) vk_buf_free(buffers[i]);
    vk_conf_free(&driver->given);
    vk_conf_free(&driver->conf);
    vk_sched_config_free(&driver->config);
    vk_resources_free(&driver->own_resources);
    VK_VEC_FREE(&driver->own_addresses);
    VK_VEC_FREE(&driver->profiles);
    VK_VEC_FREE(&driver->jobs_to_wake);
    VK_VEC_FREE(&driver->reducer_bytes);
    vk_strings_free(&driver->excluded_hosts);
    VK_STRMAP_EACH (entry, &driver->racks) free(entry->value);
    vk_strmap_free(&driver->racks);
    vk_map_free(&driver->persisted);
    VK_VEC_FREE(&driver->named.list);
    vk_arena_free(&driver->named.texts);
    vk_arena_free(&driver->report_arena);
}

void vk_driver_free(vk_driver *driver)
{
    /* In a forked copy, the engine's thread was frozen at some unknown point. */
    if (!driver || driver->pid != getpid()) return;
    vk_driver_stop(driver, true);
    if (driver->wake_fd >= 0) close(driver->wake_fd);
    vk_peers_free(driver);
    vk_checkpoint_free(driver);
    free_files(driver);
    free_members(driver);
    pthread_mutex_destroy(&driver->lock);
    pthread_mutex_destroy(&driver->stop_lock);
    pthread_mutex_destroy(&driver->call_lock);
    pthread_mutex_destroy(&driver->files_lock);
    pthread_cond_destroy(&driver->changed);
    free(driver);
}

/* What never changes */

vk_graph *vk_driver_graph(vk_driver *driver)
{
    return &driver->graph;
}

const vk_conf *vk_driver_conf(const vk_driver *driver)
{
    return &driver->conf;
}

const char *vk_driver_app_id(const vk_driver *driver)
{
    return driver->app_id;
}

int64_t vk_driver_start_time_ms(const vk_driver *driver)
{
    return driver->start_ms;
}

const char *vk_driver_files_folder(const vk_driver *driver)
{
    return driver->files_folder;
}

const char *vk_driver_scratch_folder(const vk_driver *driver)
{
    return driver->scratch.path;
}

const char *vk_driver_ui_url(const vk_driver *driver)
{
    return driver->ui_url;
}

struct vk_live *vk_driver_status(vk_driver *driver)
{
    return driver->pid == getpid() ? atomic_load(&driver->live) : NULL;
}

size_t vk_driver_resources(const vk_driver *driver, const vk_task_resource **resources)
{
    *resources = driver->own_addresses.items;
    return driver->own_addresses.count;
}

/* Questions for the engine */

typedef struct user_call {
    void (*function)(void *user);
    void *user;
} user_call;

static void make_call(vk_driver *driver, void *user)
{
    (void)driver;
    const user_call *call = user;
    call->function(call->user);
}

void vk_driver_call(vk_driver *driver, void (*function)(void *user), void *user)
{
    if (vk_engine_run(driver, make_call, &(user_call){function, user})) return;
    bool forked = driver->pid != getpid();
    if (!forked) pthread_mutex_lock(&driver->call_lock);
    function(user);
    if (!forked) pthread_mutex_unlock(&driver->call_lock);
}

typedef struct killing {
    vk_event event;
    bool found;
} killing;

static void kill_task(vk_driver *driver, void *user)
{
    killing *order = user;
    order->found = vk_sched_task(driver->sched, order->event.kill.task) != NULL;
    vk_engine_step(driver, &order->event);
}

bool vk_driver_kill_task(vk_driver *driver, int64_t task_id, bool interrupt, const char *reason)
{
    killing order = {
        {VK_EVENT_KILL_TASK, .kill = {task_id, interrupt, reason ? reason : "it was killed"}}};
    vk_engine_run(driver, kill_task, &order);
    return order.found;
}

static void add_profile(vk_driver *driver, void *user)
{
    vk_profile *profile = user;
    profile->id = ++driver->next_profile;
    vk_cluster_add_profile(driver, profile);
    vk_engine_step(driver, &(vk_event){VK_EVENT_PROFILE_ADDED, .profile = profile});
}

bool vk_driver_add_profile(vk_driver *driver, vk_profile *profile, vk_error *err)
{
    profile->id = 1; /* Any but the default's, for the check. */
    return vk_cluster_check_profile(driver, profile, err) &&
           (vk_engine_run(driver, add_profile, profile) || vk_engine_is_usable(driver, err));
}

static void measure(vk_driver *driver, void *user)
{
    vk_sched_totals totals = vk_sched_count(driver->sched);
    *(vk_capacity *)user = (vk_capacity){totals.executors, totals.cores, totals.slots};
}

vk_capacity vk_driver_capacity(vk_driver *driver)
{
    vk_capacity capacity = {0};
    vk_engine_run(driver, measure, &capacity);
    int64_t given = vk_conf_int(&driver->conf, VK_SET_DEFAULT_PARALLELISM);
    if (given)
        capacity.default_parallelism = (uint32_t)VK_MIN(given, INT32_MAX);
    else
        capacity.default_parallelism =
            driver->manager ? VK_MAX(VK_MAX(capacity.cores, driver->host.planned_cores), 2U)
                            : driver->local_cores;
    return capacity;
}
