/* Where a driver's executors come from: its own process, or a cluster manager (TSK-11). */
#include "driver/engine.h"

#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { START_CHECK_MS = 50 };

static vk_driver *driver_of(vk_backend_host *host)
{
    return VK_CONTAINER(host, vk_driver, host);
}

/* Start-up */

void vk_cluster_check_started(vk_driver *driver)
{
    if (driver->started || !driver->app_id || driver->failure) return;
    vk_sched_totals totals = vk_sched_count(driver->sched);
    bool patient = vk_engine_now(driver) - driver->start_ms < driver->config.ready_wait_ms;
    if (!totals.ready || (patient && totals.cores < driver->awaited_cores)) return;
    uv_timer_stop(&driver->ticker);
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
    if (driver->stopping) return;
    driver->app_id = vk_strdup(app_id);
    vk_conf_set(&driver->conf, "spark.app.id", app_id);
    vk_conf_set(&driver->conf, "spark.app.attempt.id", attempt_id);
    vk_conf_set(&driver->conf, "spark.executor.id", "driver");
    set_number(&driver->conf, "spark.app.startTime", driver->start_ms);
    vk_error err;
    if (!vk_cluster_check_profile(driver, &driver->config.profile, &err) ||
        !vk_watchers_start(driver, attempt_id, &err)) {
        vk_engine_abandon(driver, &err);
        return;
    }
    host->ui_url = driver->ui_url;
    vk_report_profile(driver, &driver->config.profile);
    vk_cluster_check_started(driver);
}

/* A local master (TSK-10) */

static void on_local_end(void *user, int exit_code, const vk_error *why)
{
    (void)exit_code;
    vk_driver *driver = user;
    driver->local_executor = NULL;
    if (driver->stopping)
        vk_engine_close(driver);
    else if (why)
        vk_engine_abandon(driver, why);
}

static void start_local(vk_driver *driver)
{
    /* Two contexts that start in the same millisecond must not share an event log. */
    static _Atomic int64_t last_ms;
    int64_t id_ms = VK_MAX(driver->start_ms, last_ms + 1);
    last_ms = id_ms;
    char app_id[32];
    snprintf(app_id, sizeof app_id, "local-%" PRId64, id_ms);
    vk_conf_set(&driver->conf, "spark.driver.host", "localhost");
    on_ready(&driver->host, app_id, NULL);
    if (driver->failure) return;

    const vk_conf *conf = &driver->given;
    bool by_executor =
        vk_conf_has(conf, VK_SET_EXECUTOR_MEMORY) && !vk_conf_has(conf, VK_SET_DRIVER_MEMORY);
    vk_executor_options options = {
        .id = "driver",
        .app_id = driver->app_id,
        .cores = driver->local_cores,
        .memory_bytes =
            vk_conf_int(conf, by_executor ? VK_SET_EXECUTOR_MEMORY : VK_SET_DRIVER_MEMORY),
        .warm = driver->runner.warm,
        .on_end = on_local_end,
        .user = driver};
    driver->runner.warm = (vk_template){0};
    vk_channel *ours, *theirs;
    vk_channel_pair(&driver->loop, &ours, &theirs);
    vk_peers_accept(driver, ours);
    driver->local_executor = vk_executor_start(&driver->loop, theirs, &options);
}

/* What a cluster manager tells */

static void on_failed(vk_backend_host *host, const vk_error *why)
{
    vk_engine_abandon(driver_of(host), why);
}

static void on_executor_ended(vk_backend_host *host, const char *id, const char *reason, bool blame)
{
    vk_driver *driver = driver_of(host);
    vk_peer *peer = vk_strmap_get(&driver->peers_by_name, id);
    if (driver->stopping) return;
    if (!peer) {
        vk_log(blame ? VK_LOG_WARN : VK_LOG_INFO,
               "Executor %s ended before it reached the driver at %s: %s", id, driver->address,
               reason);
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
    vk_peer *peer = vk_strmap_get(&driver_of(host)->peers_by_name, id);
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
    free(driver->why_waiting);
    driver->why_waiting = vk_strdup(reason);
}

static void on_stopped(vk_backend_host *host)
{
    driver_of(host)->backend = NULL;
    vk_engine_close(driver_of(host));
}

/* Listening */

static bool face(const char *address, vk_endpoint *local)
{
    vk_endpoint remote;
    vk_error ignored;
    if (vk_address_split(address, 1, &remote, &ignored) && !vk_host_is_loopback(remote.host))
        vk_route_to(vk_address_of(remote.host, remote.port).text, local);
    return !vk_host_is_loopback(local->host);
}

/* The address of this machine that faces the master, or failing that the one that its name has.
 * A master on loopback has its executors here too, unless they have networks of their own. */
static vk_endpoint own_endpoint(const char *master, const vk_manager *manager)
{
    vk_endpoint local = {"127.0.0.1"};
    char name[sizeof local.host] = "";
    const char *authority = strstr(master, "://");
    while (authority && strstr(authority + 1, "://")) authority = strstr(authority + 1, "://");
    if (authority) {
        snprintf(name, sizeof name, "%.*s", (int)strcspn(authority + 3, ",/"), authority + 3);
        if (face(name, &local) || !manager->own_networks) return local;
    }
    gethostname(name, sizeof name - 1);
    /* Many machines map their own name to loopback; the default route then knows better. Nothing
     * is sent to this address, which is set aside for documentation. */
    if (!face(name, &local)) face("192.0.2.1", &local);
    return local;
}

static const char *first_given(const char *one, const char *other)
{
    return one && *one ? one : other && *other ? other : NULL;
}

static bool listen_on_tcp(vk_driver *driver, vk_error *err)
{
    const vk_conf *conf = &driver->given;
    const char *local_ip = getenv("SPARK_LOCAL_IP");
    const char *bind = first_given(vk_conf_text(conf, VK_SET_DRIVER_BIND_ADDRESS), local_ip);
    const char *name = first_given(vk_conf_text(conf, VK_SET_DRIVER_HOST),
                                   first_given(getenv("SPARK_LOCAL_HOSTNAME"), local_ip));
    vk_endpoint plain_bind, plain_name;
    if (name && !vk_host_read(name, &plain_name, err))
        return vk_error_wrap(err, "spark.driver.host, SPARK_LOCAL_HOSTNAME or SPARK_LOCAL_IP");
    if (bind && !vk_host_read(bind, &plain_bind, err))
        return vk_error_wrap(err, "spark.driver.bindAddress or SPARK_LOCAL_IP");
    if (name) name = plain_name.host;
    if (bind) bind = plain_bind.host;
    if (!name && bind && !vk_host_is_wildcard(bind)) name = bind;
    vk_endpoint own;
    if (!name || vk_host_is_wildcard(name)) {
        own = own_endpoint(driver->host.master, driver->manager);
        name = own.host;
    }
    int64_t port = VK_MIN(vk_conf_int(conf, VK_SET_DRIVER_PORT), INT32_MAX / 2);
    int64_t last = port ? port + vk_conf_int(conf, VK_SET_PORT_RETRIES) : 0;
    do {
        driver->listener =
            vk_listen(&driver->loop, vk_address_of(bind ? bind : name, (int)port).text,
                      &driver->key, vk_peers_accept, driver, err);
    } while (!driver->listener && err->code == VK_EXISTS && port++ < last);
    if (!driver->listener)
        return vk_error_wrap(err, "the driver cannot listen (see spark.driver.bindAddress)");

    driver->address = vk_strdup(vk_address_of(name, vk_listener_port(driver->listener)).text);
    vk_conf_set(&driver->conf, "spark.driver.host", name);
    set_number(&driver->conf, "spark.driver.port", vk_listener_port(driver->listener));
    return true;
}

static bool listen_for_executors(vk_driver *driver, vk_error *err)
{
    if (!driver->manager->same_machine) return listen_on_tcp(driver, err);
    vk_conf_set(&driver->conf, "spark.driver.host", "localhost");
    driver->address = vk_format("%s/driver.sock", driver->scratch.path);
    driver->listener =
        vk_listen(&driver->loop, driver->address, NULL, vk_peers_accept, driver, err);
    return driver->listener != NULL;
}

/* Demand */

static vk_profile_state *state_of(const vk_driver *driver, uint32_t id)
{
    VK_EACH (state, &driver->profiles)
        if (state->profile.id == id) return state;
    return NULL;
}

const vk_profile *vk_cluster_profile(const vk_driver *driver, uint32_t id)
{
    const vk_profile_state *state = state_of(driver, id);
    return state ? &state->profile : NULL;
}

/* Where the settings do not size an executor, the manager may have. */
bool vk_cluster_check_profile(const vk_driver *driver, const vk_profile *profile, vk_error *err)
{
    vk_sched_config config = driver->config;
    if (!config.profile.executor_cores) config.profile.executor_cores = driver->host.default_cores;
    return vk_profile_check(&config, profile, err);
}

void vk_cluster_add_profile(vk_driver *driver, const vk_profile *profile)
{
    VK_PUSH(&driver->profiles, (vk_profile_state){*profile});
    vk_report_profile(driver, profile);
}

/* Finding where the waiting tasks' data is takes time, and matters only if the demand `grows`. */
static void send_demand(vk_driver *driver, const vk_profile_state *state, bool grows)
{
    if (!driver->backend || driver->stopping || !state->demanded) return;
    const vk_profile *profile = &state->profile;
    const vk_conf *conf = &driver->given;
    vk_resource_amount amounts[VK_PROFILE_RESOURCES_MAX];
    size_t count = 0;
    for (const vk_resource_need *need = profile->resources;
         need < profile->resources + profile->resource_count; need++)
        if (need->per_executor)
            amounts[count++] = (vk_resource_amount){need->name, need->per_executor};
    vk_wanted_hosts hosts = {0};
    if (grows && driver->manager->heeds_locality)
        vk_sched_wanted_hosts(driver->sched, profile->id, &hosts);
    bool own_cores = profile->id && profile->executor_cores;
    vk_executor_demand demand = {
        .profile = profile->id,
        .count = state->target,
        .cores = own_cores ? profile->executor_cores
                           : (uint32_t)vk_conf_int(conf, VK_SET_EXECUTOR_CORES),
        .memory_bytes = profile->executor_memory_bytes ? profile->executor_memory_bytes
                                                       : vk_conf_int(conf, VK_SET_EXECUTOR_MEMORY),
        .resources = amounts,
        .resource_count = count,
        .preferred_hosts = hosts.items,
        .preferred_host_count = hosts.count,
        .excluded_hosts = (const char *const *)driver->excluded_hosts.items,
        .excluded_host_count = driver->excluded_hosts.count};
    driver->backend->demand(driver->backend, &demand);
    VK_VEC_FREE(&hosts);
}

void vk_cluster_set_target(vk_driver *driver, uint32_t profile, int32_t count)
{
    vk_profile_state *state = state_of(driver, profile);
    bool grows = count > state->target;
    state->demanded = true;
    state->target = count;
    send_demand(driver, state, grows);
}

void vk_cluster_exclude_host(vk_driver *driver, const char *host, bool excluded)
{
    vk_strings *hosts = &driver->excluded_hosts;
    for (size_t i = hosts->count; i-- > 0;) {
        if (strcmp(hosts->items[i], host) != 0) continue;
        free(hosts->items[i]);
        VK_REMOVE(hosts, i);
    }
    if (excluded) VK_PUSH(hosts, vk_strdup(host));
    VK_EACH (state, &driver->profiles) send_demand(driver, state, false);
}

static int32_t first_target(const vk_driver *driver)
{
    int64_t count = -1;
    if (driver->config.allocation.enabled)
        count = driver->config.allocation.initial_executors;
    else if (vk_conf_has(&driver->given, VK_SET_EXECUTOR_INSTANCES))
        count = vk_conf_int(&driver->given, VK_SET_EXECUTOR_INSTANCES);
    return (int32_t)VK_MIN(count, INT32_MAX);
}

static void on_doubt(void *user, const char *address)
{
    vk_driver *driver = user;
    if (vk_peers_server_is_gone(driver, address)) vk_fetcher_give_up(driver->fetcher, address);
}

static bool start_backend(vk_driver *driver, vk_error *err)
{
    if (!listen_for_executors(driver, err)) return false;
    driver->server = vk_block_server_new(&driver->loop);
    driver->fetcher = vk_fetcher_new(&driver->loop, &driver->key, &driver->given, on_doubt, driver);
    driver->host.driver_address = driver->address;
    driver->backend = driver->manager->start(&driver->host, err);
    if (driver->backend) vk_cluster_set_target(driver, 0, first_target(driver));
    return driver->backend != NULL;
}

void vk_cluster_start(vk_driver *driver)
{
    const char *app_name = vk_conf_text(&driver->given, VK_SET_APP_NAME);
    driver->host = (vk_backend_host){.loop = &driver->loop,
                                     .conf = &driver->given,
                                     .master = vk_conf_text(&driver->given, VK_SET_MASTER),
                                     .app_name = app_name ? app_name : "vonk",
                                     .app_key = driver->key_text.text,
                                     .vonk_path = driver->vonk_path,
                                     .python_version = driver->python_version,
                                     .scratch_folder = driver->scratch.path,
                                     .ready = on_ready,
                                     .failed = on_failed,
                                     .executor_ended = on_executor_ended,
                                     .executor_leaving = on_executor_leaving,
                                     .host_lost = on_host_lost,
                                     .waiting = on_waiting,
                                     .stopped = on_stopped};
    VK_PUSH(&driver->profiles, (vk_profile_state){driver->config.profile});
    uv_timer_start(&driver->ticker, on_start_check, START_CHECK_MS, START_CHECK_MS);
    vk_error err;
    if (!driver->manager)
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
    uv_timer_stop(&driver->ticker);
    vk_peers_send(driver, &(vk_message){VK_MSG_STOP});
    if (driver->local_executor)
        vk_executor_stop(driver->local_executor);
    else if (driver->backend)
        driver->backend->stop(driver->backend, driver->succeeded);
    else
        uv_timer_start(&driver->ticker, close_engine, 0, 0);
}
