#include "driver/context.h"

#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { START_CHECK_MS = 50 };

static vk_driver *driver_of(vk_backend_host *host)
{
    return VK_CONTAINER(host, vk_driver, cluster.host);
}

/* Start-up */

void vk_cluster_check_started(vk_driver *driver)
{
    if (driver->engine.started || !driver->app.id || driver->engine.failure) return;
    vk_sched_totals totals = vk_sched_count(driver->sched);
    bool patient = vk_engine_now(driver) - driver->app.start_ms < driver->app.config.ready_wait_ms;
    if (!totals.ready || (patient && totals.cores < driver->app.awaited_cores)) return;
    uv_timer_stop(&driver->cluster.timer);
    vk_engine_note_started(driver);
}

static void on_start_check(uv_timer_t *timer)
{
    vk_engine_tell(timer->data, VK_EVENT_TIMER, 0);
    vk_cluster_check_started(timer->data);
}

static void set_number(vk_conf *conf, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    vk_conf_set(conf, key, text);
}

static void on_ready(vk_backend_host *host, const char *app_id, const char *attempt_id)
{
    vk_driver *driver = driver_of(host);
    if (driver->engine.stopping) return;
    driver->app.id = vk_strdup(app_id);
    vk_conf_set(&driver->app.conf, "spark.app.id", app_id);
    vk_conf_set(&driver->app.conf, "spark.app.attempt.id", attempt_id);
    vk_conf_set(&driver->app.conf, "spark.executor.id", "driver");
    set_number(&driver->app.conf, "spark.app.startTime", driver->app.start_ms);
    vk_error err;
    if (!vk_demand_check_profile(driver, &driver->app.config.profile, &err) ||
        !vk_listeners_start(driver, attempt_id, &err)) {
        vk_engine_abandon(driver, &err);
        return;
    }
    host->ui_url = driver->listeners.ui_url;
    vk_report_profile(driver, &driver->app.config.profile);
    vk_cluster_check_started(driver);
}

/* A local master (TSK-10) */

static void on_local_end(void *user, int exit_code, const vk_error *why)
{
    (void)exit_code;
    vk_driver *driver = user;
    driver->cluster.local_executor = NULL;
    if (driver->engine.stopping)
        vk_engine_close(driver);
    else if (why)
        vk_engine_abandon(driver, why);
}

static void start_local(vk_driver *driver)
{
    char app_id[32];
    snprintf(app_id, sizeof app_id, "local-%" PRId64, driver->app.unique_time.ms);
    vk_conf_set(&driver->app.conf, "spark.driver.host", "localhost");
    on_ready(&driver->cluster.host, app_id, NULL);
    if (driver->engine.failure) return;

    const vk_conf *conf = &driver->app.given;
    bool by_executor =
        vk_conf_has(conf, VK_SET_EXECUTOR_MEMORY) && !vk_conf_has(conf, VK_SET_DRIVER_MEMORY);
    vk_executor_options options = {
        .id = "driver",
        .app_id = driver->app.id,
        .cores = driver->app.local_cores,
        .memory_bytes =
            vk_conf_int(conf, by_executor ? VK_SET_EXECUTOR_MEMORY : VK_SET_DRIVER_MEMORY),
        .warm = driver->app.runner.warm,
        .on_end = on_local_end,
        .user = driver};
    driver->app.runner.warm = (vk_template){0};
    vk_channel *ours, *theirs;
    vk_channel_pair(&driver->engine.loop, &ours, &theirs);
    vk_peers_accept(driver, ours);
    driver->cluster.local_executor = vk_executor_start(&driver->engine.loop, theirs, &options);
}

/* What a cluster manager tells */

static void on_failed(vk_backend_host *host, const vk_error *why)
{
    vk_engine_abandon(driver_of(host), why);
}

static void on_executor_ended(vk_backend_host *host, const char *id, const char *reason, bool blame)
{
    vk_driver *driver = driver_of(host);
    vk_peer *peer = vk_strmap_get(&driver->peers.by_name, id);
    if (driver->engine.stopping) return;
    if (!peer) {
        vk_log(blame ? VK_LOG_WARN : VK_LOG_INFO,
               "Executor %s ended before it reached the driver at %s: %s", id,
               driver->peers.address, reason);
        return;
    }
    if (peer->number == VK_NO_EXECUTOR && !peer->complaint)
        vk_log(blame ? VK_LOG_WARN : VK_LOG_INFO, "Executor %s ended while starting: %s", id,
               reason);
    peer->ended = true;
    vk_peer_lose(peer, blame ? VK_LOSS_CRASH : VK_LOSS_BLAMELESS, reason);
}

static void on_executor_leaving(vk_backend_host *host, const char *id, const char *reason)
{
    vk_peer *peer = vk_strmap_get(&driver_of(host)->peers.by_name, id);
    vk_log(VK_LOG_INFO, "Executor %s is leaving: %s", id, reason);
    if (peer) vk_peer_decommission(peer);
}

static void on_host_lost(vk_backend_host *host, const char *name, const char *reason)
{
    vk_driver *driver = driver_of(host);
    vk_log(VK_LOG_INFO, "The map outputs on %s are lost: %s", name, reason);
    vk_engine_step(driver, &(vk_event){VK_EVENT_WORKER_LOST, .host.name = name});
}

static void on_waiting(vk_backend_host *host, const char *reason)
{
    vk_driver *driver = driver_of(host);
    free(driver->cluster.why_waiting);
    driver->cluster.why_waiting = vk_strdup(reason);
}

static void on_stopped(vk_backend_host *host)
{
    driver_of(host)->cluster.backend = NULL;
    vk_engine_close(driver_of(host));
}

/* Start and stop */

static bool start_backend(vk_driver *driver, vk_error *err)
{
    if (!vk_peers_listen(driver, err)) return false;
    driver->cluster.host.driver_address = driver->peers.address;
    driver->cluster.backend = driver->app.manager->start(&driver->cluster.host, err);
    if (driver->cluster.backend) vk_demand_start(driver);
    return driver->cluster.backend != NULL;
}

void vk_cluster_start(vk_driver *driver)
{
    const char *app_name = vk_conf_text(&driver->app.given, VK_SET_APP_NAME);
    driver->cluster.host =
        (vk_backend_host){.loop = &driver->engine.loop,
                          .conf = &driver->app.given,
                          .master = vk_conf_text(&driver->app.given, VK_SET_MASTER),
                          .app_name = app_name ? app_name : "vonk",
                          .app_key = driver->app.key_text.text,
                          .vonk_path = driver->app.vonk_path,
                          .python_version = driver->app.python_version,
                          .scratch_folder = driver->app.scratch.path,
                          .unique_ms = driver->app.unique_time.ms,
                          .ready = on_ready,
                          .failed = on_failed,
                          .executor_ended = on_executor_ended,
                          .executor_leaving = on_executor_leaving,
                          .host_lost = on_host_lost,
                          .waiting = on_waiting,
                          .stopped = on_stopped};
    VK_PUSH(&driver->demand.profiles, (vk_profile_state){driver->app.config.profile});
    uv_timer_init(&driver->engine.loop, &driver->cluster.timer);
    driver->cluster.timer.data = driver;
    uv_timer_start(&driver->cluster.timer, on_start_check, START_CHECK_MS, START_CHECK_MS);
    vk_error err;
    if (!driver->app.manager)
        start_local(driver);
    else if (!start_backend(driver, &err))
        vk_engine_abandon(driver, &err);
}

static void close_engine(uv_timer_t *timer)
{
    vk_engine_close(timer->data);
}

void vk_cluster_stop(vk_driver *driver)
{
    uv_timer_stop(&driver->cluster.timer);
    vk_peers_send(driver, &(vk_message){VK_MSG_STOP});
    if (driver->cluster.local_executor)
        vk_executor_stop(driver->cluster.local_executor);
    else if (driver->cluster.backend)
        driver->cluster.backend->stop(driver->cluster.backend, driver->engine.succeeded);
    else
        uv_timer_start(&driver->cluster.timer, close_engine, 0, 0);
}

void vk_cluster_close(vk_cluster *cluster)
{
    uv_close((uv_handle_t *)&cluster->timer, NULL);
}

void vk_cluster_free(vk_cluster *cluster)
{
    free(cluster->why_waiting);
}
