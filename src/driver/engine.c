#include "driver/context.h"

#include "base/log.h"
#include "base/os/clock.h"

#include <unistd.h>

static _Thread_local const vk_driver *engine_of_thread;

/* Calls from other threads */

bool vk_engine_post(vk_driver *driver, vk_engine_call *call)
{
    return driver->app.pid == getpid() && vk_inbox_post(&driver->engine.inbox, &call->link);
}

typedef struct awaited_call {
    vk_engine_call call;
    void (*function)(vk_driver *driver, void *user);
    void *user;
    bool done;
} awaited_call;

static void run_awaited(vk_driver *driver, vk_engine_call *call)
{
    awaited_call *awaited = (awaited_call *)call;
    awaited->function(driver, awaited->user);
    pthread_mutex_lock(&driver->engine.lock);
    awaited->done = true;
    pthread_mutex_unlock(&driver->engine.lock);
    pthread_cond_broadcast(&driver->engine.changed);
}

bool vk_engine_run(vk_driver *driver, void (*function)(vk_driver *, void *), void *user)
{
    if (engine_of_thread == driver) { /* A job's callback, which would wait for itself. */
        function(driver, user);
        return true;
    }
    awaited_call awaited = {{.run = run_awaited}, function, user};
    if (!vk_engine_post(driver, &awaited.call)) return false;
    pthread_mutex_lock(&driver->engine.lock);
    while (!awaited.done) pthread_cond_wait(&driver->engine.changed, &driver->engine.lock);
    pthread_mutex_unlock(&driver->engine.lock);
    return true;
}

static void on_call(vk_inbox *inbox, vk_link *item)
{
    vk_engine_call *call = VK_CONTAINER(item, vk_engine_call, link);
    call->run(VK_CONTAINER(inbox, vk_driver, engine.inbox), call);
}

bool vk_engine_is_usable(vk_driver *driver, vk_error *err)
{
    if (driver->app.pid != getpid())
        return vk_fail(err, VK_INVALID, "a context cannot be used in a forked copy of its process");
    if (atomic_load(&driver->engine.stop_asked))
        return vk_fail(err, VK_INVALID, "Cannot call methods on a stopped SparkContext");
    return true;
}

/* The scheduler's timer */

static void on_sched_timer(uv_timer_t *timer)
{
    vk_driver *driver = timer->data;
    driver->engine.timer_due_ms = VK_NEVER;
    vk_engine_tell(driver, VK_EVENT_TIMER, 0);
    vk_cluster_check_started(driver);
}

/* Done once for each turn of the loop, however many tasks ended in it. */
static void before_sleep(uv_prepare_t *prepare)
{
    vk_driver *driver = prepare->data;
    vk_jobs_wake(driver);
    int64_t due_ms = vk_sched_next_timer(driver->sched);
    if (due_ms >= driver->engine.timer_due_ms) return; /* An early timer is harmless. */
    driver->engine.timer_due_ms = due_ms;
    int64_t delay_ms = VK_MAX(due_ms - vk_engine_now(driver), 0);
    uv_timer_start(&driver->engine.sched_timer, on_sched_timer, (uint64_t)delay_ms, 0);
}

int64_t vk_engine_now(const vk_driver *driver)
{
    return (int64_t)uv_now(&driver->engine.loop) + driver->engine.clock_offset_ms;
}

/* Start and end */

void vk_engine_init(vk_engine *engine)
{
    pthread_mutex_init(&engine->lock, NULL);
    pthread_mutex_init(&engine->stop_lock, NULL);
    pthread_mutex_init(&engine->call_lock, NULL);
    vk_cond_init(&engine->changed);
}

void vk_engine_note_started(vk_driver *driver)
{
    pthread_mutex_lock(&driver->engine.lock);
    driver->engine.started = true;
    pthread_mutex_unlock(&driver->engine.lock);
    pthread_cond_broadcast(&driver->engine.changed);
}

void vk_engine_abandon(vk_driver *driver, const vk_error *why)
{
    if (driver->engine.failure || driver->engine.stopping) return;
    const char *complaint = driver->peers.last_complaint;
    char *failure = complaint && !strstr(why->message, complaint)
                        ? vk_format("%s; an executor said: %s", why->message, complaint)
                        : vk_strdup(why->message);
    if (driver->engine.started) vk_log(VK_LOG_ERROR, "The application cannot go on: %s", failure);
    pthread_mutex_lock(&driver->engine.lock);
    driver->engine.failure = failure;
    driver->engine.failure_code = why->code;
    pthread_mutex_unlock(&driver->engine.lock);
    pthread_cond_broadcast(&driver->engine.changed);
    vk_engine_tell(driver, VK_EVENT_STOP, 0);
}

void vk_engine_stop(vk_driver *driver)
{
    driver->engine.stopping = true;
    vk_engine_tell(driver, VK_EVENT_STOP, 0);
    vk_racks_stop(&driver->racks);
    vk_cluster_stop(driver);
}

static void close_handles(vk_engine *engine)
{
    vk_inbox_close(&engine->inbox, NULL);
    uv_close((uv_handle_t *)&engine->before_sleep, NULL);
    uv_close((uv_handle_t *)&engine->sched_timer, NULL);
}

/* The loop then runs on only until outputs have been committed or removed. */
void vk_engine_close(vk_driver *driver)
{
    close_handles(&driver->engine);
    vk_peers_close(driver);
    vk_stages_free(driver);
    vk_progress_close(driver);
    vk_cluster_close(&driver->cluster);
}

static void *run_engine(void *user)
{
    vk_driver *driver = user;
    pthread_setname_np(pthread_self(), "vonk-engine");
    engine_of_thread = driver;
    vk_progress_open(driver);
    vk_cluster_start(driver);
    uv_run(&driver->engine.loop, UV_RUN_DEFAULT);
    vk_jobs_wake(driver);
    vk_sched_free(driver->sched);
    VK_ASSERT(uv_loop_close(&driver->engine.loop) == 0);
    return NULL;
}

static void add_handles(vk_driver *driver)
{
    uv_loop_t *loop = &driver->engine.loop;
    uv_prepare_init(loop, &driver->engine.before_sleep);
    uv_timer_init(loop, &driver->engine.sched_timer);
    driver->engine.before_sleep.data = driver;
    driver->engine.sched_timer.data = driver;
    uv_prepare_start(&driver->engine.before_sleep, before_sleep);
}

bool vk_engine_launch(vk_driver *driver, vk_error *err)
{
    int code = uv_loop_init(&driver->engine.loop);
    if (code != 0) return vk_fail(err, VK_IO, "cannot start the engine: %s", uv_strerror(code));
    if (!vk_inbox_open(&driver->engine.inbox, &driver->engine.loop, on_call, err)) {
        uv_loop_close(&driver->engine.loop);
        return vk_error_wrap(err, "cannot start the engine");
    }
    add_handles(driver);
    driver->engine.clock_offset_ms = vk_wall_ms() - (int64_t)uv_now(&driver->engine.loop);
    driver->engine.timer_due_ms = VK_NEVER;
    driver->stages.outputs_stamp = 1;
    driver->sched = vk_sched_new(&driver->app.config, vk_engine_now(driver));

    driver->engine.running = vk_thread_start(&driver->engine.thread, run_engine, driver, err);
    if (driver->engine.running) return true;
    close_handles(&driver->engine);
    uv_run(&driver->engine.loop, UV_RUN_DEFAULT);
    uv_loop_close(&driver->engine.loop);
    vk_sched_free(driver->sched);
    return false;
}

void vk_engine_free(vk_engine *engine)
{
    vk_inbox_free(&engine->inbox);
    free(engine->failure);
    vk_buf_free(&engine->encoded);
    pthread_mutex_destroy(&engine->lock);
    pthread_mutex_destroy(&engine->stop_lock);
    pthread_mutex_destroy(&engine->call_lock);
    pthread_cond_destroy(&engine->changed);
}
