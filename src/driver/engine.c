/* The engine thread: its loop, the errands that other threads give it, and its start and end. */
#include "driver/engine.h"

#include "base/log.h"
#include "base/os/clock.h"

#include <sys/eventfd.h>
#include <unistd.h>

static _Thread_local const vk_driver *engine_of_thread;

/* Errands */

bool vk_engine_post(vk_driver *driver, vk_errand *errand)
{
    if (driver->pid != getpid()) return false;
    pthread_mutex_lock(&driver->lock);
    bool open = !driver->closed;
    if (open) vk_list_append(&driver->errands, &errand->link);
    bool wake = open && driver->errands.count == 1;
    pthread_mutex_unlock(&driver->lock);
    if (wake) eventfd_write(driver->wake_fd, 1);
    return open;
}

typedef struct awaited_errand {
    vk_errand errand;
    void (*function)(vk_driver *driver, void *user);
    void *user;
    bool done;
} awaited_errand;

static void run_awaited(vk_driver *driver, vk_errand *errand)
{
    awaited_errand *awaited = (awaited_errand *)errand;
    awaited->function(driver, awaited->user);
    pthread_mutex_lock(&driver->lock);
    awaited->done = true;
    pthread_mutex_unlock(&driver->lock);
    pthread_cond_broadcast(&driver->changed);
}

bool vk_engine_run(vk_driver *driver, void (*function)(vk_driver *, void *), void *user)
{
    if (engine_of_thread == driver) { /* A job's callback, which would wait for itself. */
        function(driver, user);
        return true;
    }
    awaited_errand awaited = {{.run = run_awaited}, function, user};
    if (!vk_engine_post(driver, &awaited.errand)) return false;
    pthread_mutex_lock(&driver->lock);
    while (!awaited.done) pthread_cond_wait(&driver->changed, &driver->lock);
    pthread_mutex_unlock(&driver->lock);
    return true;
}

static void run_errands(vk_driver *driver, bool last)
{
    pthread_mutex_lock(&driver->lock);
    vk_list errands = driver->errands;
    driver->errands = (vk_list){0};
    driver->closed = last;
    pthread_mutex_unlock(&driver->lock);
    VK_LIST_EACH (errand, &errands, vk_errand, link) errand->run(driver, errand);
}

static void on_wake(uv_poll_t *wake, int status, int events)
{
    (void)status, (void)events;
    vk_driver *driver = wake->data;
    eventfd_read(driver->wake_fd, &(eventfd_t){0});
    run_errands(driver, false);
}

bool vk_engine_is_usable(vk_driver *driver, vk_error *err)
{
    if (driver->pid != getpid())
        return vk_fail(err, VK_INVALID, "a context cannot be used in a forked copy of its process");
    if (atomic_load(&driver->stop_asked))
        return vk_fail(err, VK_INVALID, "Cannot call methods on a stopped SparkContext");
    return true;
}

/* The scheduler's timer */

static void on_sched_timer(uv_timer_t *timer)
{
    vk_driver *driver = timer->data;
    driver->timer_due_ms = VK_NEVER;
    vk_engine_tell(driver, VK_EVENT_TIMER, 0);
    vk_cluster_check_started(driver);
}

/* Done once for each turn of the loop, however many tasks ended in it. */
static void before_sleep(uv_prepare_t *prepare)
{
    vk_driver *driver = prepare->data;
    vk_jobs_wake(driver);
    int64_t due_ms = vk_sched_next_timer(driver->sched);
    if (due_ms >= driver->timer_due_ms) return; /* An early timer is harmless. */
    driver->timer_due_ms = due_ms;
    int64_t delay_ms = VK_MAX(due_ms - vk_engine_now(driver), 0);
    uv_timer_start(&driver->sched_timer, on_sched_timer, (uint64_t)delay_ms, 0);
}

/* Start and end */

void vk_engine_note_started(vk_driver *driver)
{
    pthread_mutex_lock(&driver->lock);
    driver->started = true;
    pthread_mutex_unlock(&driver->lock);
    pthread_cond_broadcast(&driver->changed);
}

void vk_engine_abandon(vk_driver *driver, const vk_error *why)
{
    if (driver->failure || driver->stopping) return;
    const char *complaint = driver->last_complaint;
    char *failure = complaint && !strstr(why->message, complaint)
                        ? vk_format("%s; an executor said: %s", why->message, complaint)
                        : vk_strdup(why->message);
    if (driver->started) vk_log(VK_LOG_ERROR, "The application cannot go on: %s", failure);
    pthread_mutex_lock(&driver->lock);
    driver->failure = failure;
    driver->failure_code = why->code;
    pthread_mutex_unlock(&driver->lock);
    pthread_cond_broadcast(&driver->changed);
    vk_engine_tell(driver, VK_EVENT_STOP, 0);
}

void vk_engine_stop(vk_driver *driver)
{
    driver->stopping = true;
    vk_engine_tell(driver, VK_EVENT_STOP, 0);
    vk_cluster_stop(driver);
}

/* The loop then runs on only until outputs have been committed or removed. */
void vk_engine_close(vk_driver *driver)
{
    run_errands(driver, true);
    vk_fetcher_free(driver->fetcher);
    driver->fetcher = NULL;
    vk_peers_close(driver);
    vk_listener_close(driver->listener);
    vk_block_server_free(driver->server);
    vk_stages_free(driver);
    vk_progress_clear(driver);
    uv_close((uv_handle_t *)&driver->wake, NULL);
    uv_close((uv_handle_t *)&driver->before_sleep, NULL);
    uv_close((uv_handle_t *)&driver->sched_timer, NULL);
    uv_close((uv_handle_t *)&driver->ticker, NULL);
}

static void *run_engine(void *user)
{
    vk_driver *driver = user;
    pthread_setname_np(pthread_self(), "vonk-engine");
    engine_of_thread = driver;
    vk_cluster_start(driver);
    uv_run(&driver->loop, UV_RUN_DEFAULT);
    vk_jobs_wake(driver);
    vk_sched_free(driver->sched);
    VK_ASSERT(uv_loop_close(&driver->loop) == 0);
    return NULL;
}

static void add_handles(vk_driver *driver)
{
    uv_loop_t *loop = &driver->loop;
    /* Not a uv_async_t, whose receiver spins while a sender is preempted. */
    VK_ASSERT(uv_poll_init(loop, &driver->wake, driver->wake_fd) == 0);
    uv_prepare_init(loop, &driver->before_sleep);
    uv_timer_init(loop, &driver->sched_timer);
    uv_timer_init(loop, &driver->ticker);
    driver->wake.data = driver->before_sleep.data = driver;
    driver->sched_timer.data = driver->ticker.data = driver;
    uv_poll_start(&driver->wake, UV_READABLE, on_wake);
    uv_prepare_start(&driver->before_sleep, before_sleep);
}

bool vk_engine_launch(vk_driver *driver, vk_error *err)
{
    driver->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (driver->wake_fd < 0) return vk_fail_errno(err, "cannot start the engine");
    int code = uv_loop_init(&driver->loop);
    if (code != 0) return vk_fail(err, VK_IO, "cannot start the engine: %s", uv_strerror(code));
    add_handles(driver);
    driver->clock_offset_ms = vk_wall_ms() - (int64_t)uv_now(&driver->loop);
    driver->timer_due_ms = VK_NEVER;
    driver->outputs_stamp = 1;
    driver->sched = vk_sched_new(&driver->config, vk_engine_now(driver));

    driver->closed = false;
    driver->running = vk_thread_start(&driver->thread, run_engine, driver, err);
    if (!driver->running) driver->closed = true;
    return driver->running;
}
