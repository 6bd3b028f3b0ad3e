/* A driver as other threads see it: its start, its stop, and small questions. */
#include "driver/context.h"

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
        pthread_mutex_lock(&driver->engine.lock);
        if (!driver->engine.started && !driver->engine.failure)
            pthread_cond_timedwait(&driver->engine.changed, &driver->engine.lock, &deadline);
        bool started = driver->engine.started;
        const char *failure = driver->engine.failure;
        pthread_mutex_unlock(&driver->engine.lock);
        if (started) return true;
        if (failure) return vk_fail(err, driver->engine.failure_code, "%s", failure);
        if (interrupted && interrupted())
            return vk_fail(err, VK_CANCELLED, "the start was interrupted");
    }
}

vk_driver *vk_driver_start(const vk_driver_options *options, vk_error *err)
{
    vk_driver *driver = VK_NEW(vk_driver);
    driver->app.pid = getpid();
    driver->graph.on_free = vk_blocks_on_free;
    vk_engine_init(&driver->engine);
    vk_accumulators_init(&driver->accumulators, options);
    pthread_mutex_init(&driver->files.lock, NULL);

    bool ok = vk_application_read(driver, options, err);
    if (ok) driver->app.runner.warm = take_warm();
    if (driver->app.manager) vk_template_discard(&driver->app.runner.warm);
    if (ok && vk_engine_launch(driver, err) && await_start(driver, options->interrupted, err))
        return driver;
    vk_driver_stop(driver, false);
    vk_driver_free(driver);
    return NULL;
}

static void stop_engine(vk_driver *driver, void *succeeded)
{
    driver->engine.succeeded = *(const bool *)succeeded;
    vk_engine_stop(driver);
}

void vk_driver_stop(vk_driver *driver, bool succeeded)
{
    if (driver->app.pid != getpid()) return;
    atomic_store(&driver->engine.stop_asked, true);
    pthread_mutex_lock(&driver->engine.stop_lock);
    if (driver->engine.running) {
        vk_engine_run(driver, stop_engine, &succeeded);
        pthread_join(driver->engine.thread, NULL);
        driver->engine.running = false;
    }
    vk_listeners_stop(driver, succeeded);
    vk_template_discard(&driver->app.runner.warm);
    vk_scratch_remove(&driver->app.scratch);
    vk_unique_time_release(&driver->app.unique_time);
    pthread_mutex_unlock(&driver->engine.stop_lock);
}

bool vk_driver_is_stopped(const vk_driver *driver)
{
    return atomic_load(&driver->engine.stop_asked);
}

void vk_driver_free(vk_driver *driver)
{
    /* In a forked copy, the engine's thread was frozen at some unknown point. */
    if (!driver || driver->app.pid != getpid()) return;
    vk_driver_stop(driver, true);
    vk_listeners_free(&driver->listeners);
    vk_added_files_free(&driver->files);
    vk_blocks_free(&driver->blocks);
    vk_checkpoint_free(driver);
    vk_accumulators_free(&driver->accumulators);
    vk_task_results_free(&driver->task_results);
    vk_jobs_free(&driver->jobs);
    vk_racks_free(&driver->racks);
    vk_peers_free(&driver->peers);
    vk_demand_free(&driver->demand);
    vk_cluster_free(&driver->cluster);
    vk_engine_free(&driver->engine);
    vk_application_free(&driver->app);
    free(driver);
}

/* What never changes */

vk_graph *vk_driver_graph(vk_driver *driver)
{
    return &driver->graph;
}

const vk_conf *vk_driver_conf(const vk_driver *driver)
{
    return &driver->app.conf;
}

const char *vk_driver_app_id(const vk_driver *driver)
{
    return driver->app.id;
}

int64_t vk_driver_start_time_ms(const vk_driver *driver)
{
    return driver->app.start_ms;
}

const char *vk_driver_files_folder(const vk_driver *driver)
{
    return driver->files.folder;
}

const char *vk_driver_scratch_folder(const vk_driver *driver)
{
    return driver->app.scratch.path;
}

const char *vk_driver_ui_url(const vk_driver *driver)
{
    return driver->listeners.ui_url;
}

struct vk_live *vk_driver_status(vk_driver *driver)
{
    return driver->app.pid == getpid() ? atomic_load(&driver->listeners.live) : NULL;
}

size_t vk_driver_resources(const vk_driver *driver, const vk_task_resource **resources)
{
    *resources = driver->app.own_addresses.items;
    return driver->app.own_addresses.count;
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
    bool forked = driver->app.pid != getpid();
    if (!forked) pthread_mutex_lock(&driver->engine.call_lock);
    function(user);
    if (!forked) pthread_mutex_unlock(&driver->engine.call_lock);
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

static void measure(vk_driver *driver, void *user)
{
    vk_sched_totals totals = vk_sched_count(driver->sched);
    *(vk_capacity *)user = (vk_capacity){totals.executors, totals.cores, totals.slots};
}

vk_capacity vk_driver_capacity(vk_driver *driver)
{
    vk_capacity capacity = {0};
    vk_engine_run(driver, measure, &capacity);
    int64_t given = vk_conf_int(&driver->app.conf, VK_SET_DEFAULT_PARALLELISM);
    if (given)
        capacity.default_parallelism = (uint32_t)VK_MIN(given, INT32_MAX);
    else
        capacity.default_parallelism =
            driver->app.manager
                ? VK_MAX(VK_MAX(capacity.cores, driver->cluster.host.planned_cores), 2U)
                : driver->app.local_cores;
    return capacity;
}
