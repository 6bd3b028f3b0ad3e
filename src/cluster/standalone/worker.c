/* The worker's registration (MST-3, MST-4), its ports, and its start and end. */
#include "cluster/standalone/worker.h"

#include "base/conf/advice.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/os/clock.h"

#include <unistd.h>

enum { SHORT_ROUND_MS = 10000, LONG_ROUND_MS = 60000, PORT_RETRIES = 16, NOTICE_LIMIT = 4096 };

/* The worker's own port: the shuffle service for applications' keys, and for the cluster's key
 * the word of a new leader (REC-2). */

typedef struct caller {
    vk_link link;
    vk_worker *worker;
    vk_channel *channel;
} caller;

static void dismiss(caller *from)
{
    vk_list_remove(&from->worker->callers, &from->link);
    vk_channel_abort(from->channel);
    free(from);
}

static void on_notice(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)channel;
    caller *from = user;
    vk_cluster_message message;
    vk_arena arena = {0};
    vk_error err;
    if (type == VK_CLUSTER_WELCOME && vk_cluster_decode(type, payload, &arena, &message, &err) &&
        vk_handshake_check(&message.handshake, "the new master", &err))
        vk_master_link_follow(from->worker->master_link, &message.handshake);
    vk_arena_free(&arena);
    dismiss(from);
}

static void on_caller_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel, (void)why;
    dismiss(user);
}

static void on_accept(void *user, vk_channel *channel)
{
    static const vk_channel_handlers handlers = {on_notice, on_caller_end};
    vk_worker *worker = user;
    const vk_key *key = vk_channel_key(channel);
    VK_STRMAP_EACH (entry, &worker->apps) {
        const vk_worker_app *app = entry->value;
        if (app->released || !vk_key_equal(key, &app->key)) continue;
        vk_block_server_serve(worker->blocks, channel, app->scratch.path);
        return;
    }
    if (!vk_key_equal(key, &worker->access.key)) {
        vk_channel_abort(channel);
        return;
    }
    caller *from = VK_NEW(caller);
    *from = (caller){.worker = worker, .channel = channel};
    vk_list_append(&worker->callers, &from->link);
    vk_channel_set_limits(channel, NOTICE_LIMIT, SHORT_ROUND_MS);
    vk_channel_start(channel, &handlers, from);
}

static bool open_page(vk_worker *worker, const char *bound_host, vk_error *err)
{
    vk_key_text token;
    vk_http_server_options http = {
        .host = bound_host,
        .port_retries = PORT_RETRIES,
        .token = token.text,
        .viewers = vk_conf_text(worker->options->conf, VK_SET_UI_VIEWERS),
        .wants_https = vk_conf_wants_https(worker->options->conf, "standalone"),
        .loop = &worker->daemon.loop,
        .handler = vk_worker_page,
        .user = worker};
    if (!vk_access_token(&worker->access, &token, err) ||
        !vk_port_setting(worker->options->conf, VK_SET_WORKER_UI_PORT, &http.port, err))
        return false;
    worker->page = vk_http_server_open(&http, err);
    if (!worker->page && err->code == VK_EXISTS) { /* The master knows where it is anyway. */
        http.port = 0;
        worker->page = vk_http_server_open(&http, err);
    }
    if (!worker->page) return false;
    int port = vk_http_server_port(worker->page);
    worker->url = vk_format("http://%s", vk_address_of(worker->endpoint.host, port).text);
    return true;
}

/* The address that reaches the master is the best guess at one that the cluster can reach. */
static bool open_ports(vk_worker *worker, vk_error *err)
{
    const char *given = worker->options->host;
    if (given && !vk_host_is_wildcard(given)) {
        if (!vk_address_split(vk_address_of(given, 0).text, -1, &worker->endpoint, err))
            return false;
    } else if (!vk_channel_local_endpoint(vk_master_link_channel(worker->master_link),
                                          &worker->endpoint)) {
        return vk_fail_errno(err, "cannot find this machine's address; give --host");
    }
    const char *host = worker->endpoint.host, *bound_host = given ? given : host;
    worker->listener =
        vk_listen(&worker->daemon.loop, vk_address_of(bound_host, worker->options->port).text,
                  &worker->access.key, on_accept, worker, err);
    if (!worker->listener || !open_page(worker, bound_host, err)) return false;
    worker->endpoint.port = vk_listener_port(worker->listener);
    worker->id =
        vk_format("worker-%s-%s-%d", vk_stamp_of(vk_wall_ms()).text, host, worker->endpoint.port);
    return vk_master_id_is_valid(worker->id) ||
           vk_fail(err, VK_INVALID, "'%s' cannot be a worker's host name", host);
}

/* The master */

static void send_registration(vk_worker *worker)
{
    VK_VEC(vk_process_report) processes = {0};
    VK_VEC(const char *) apps = {0};
    VK_EACH (ended, &worker->ended_drivers)
        VK_PUSH(&processes,
                (vk_process_report){ended->owner, ended->number, .state = ended->state,
                                    .message = ended->message, .restarts = ended->restarts});
    VK_LIST_EACH (child, &worker->children, vk_child, link)
        VK_PUSH(&processes,
                (vk_process_report){child->owner, child->number, child->profile, child->share,
                                    VK_STATE_RUNNING, child->last_failure, child->restarts});
    VK_STRMAP_EACH (entry, &worker->apps) VK_PUSH(&apps, entry->key);
    vk_cluster_send(
        vk_master_link_channel(worker->master_link),
        &(vk_cluster_message){VK_CLUSTER_REGISTER_WORKER, worker->id,
                              .offer = {worker->endpoint.host, worker->url, worker->endpoint.port,
                                        worker->total, worker->decommissioned, processes.items,
                                        processes.count, apps.items, apps.count}});
    VK_VEC_FREE(&processes);
    VK_VEC_FREE(&apps);
}

static void on_linked(void *user)
{
    vk_worker *worker = user;
    vk_error err;
    if (!worker->id && !open_ports(worker, &err)) vk_daemon_stop(&worker->daemon, &err);
    if (worker->daemon.is_stopping) return;
    worker->is_accepted = false;
    send_registration(worker);
    VK_LIST_EACH (child, &worker->children, vk_child, link)
        if (child->driver) vk_driver_run_resume(child);
}

static void on_refused(vk_worker *worker, const char *reason)
{
    vk_error err;
    vk_fail(&err, VK_DENIED, "the master refused this worker: %s", reason);
    if (worker->is_accepted)
        vk_master_link_restart(worker->master_link, reason);
    else
        vk_daemon_stop(&worker->daemon, &err);
}

static void on_message(void *user, const vk_cluster_message *message)
{
    vk_worker *worker = user;
    if (worker->daemon.is_stopping) return;
    int32_t number = message->type == VK_CLUSTER_PIECE ? VK_DRIVER_NUMBER : message->number;
    vk_child *child = message->id ? vk_child_find(worker, message->id, number) : NULL;
    switch (message->type) {
    case VK_CLUSTER_WORKER_ACCEPTED:
        worker->is_accepted = true;
        vk_log(VK_LOG_INFO, "%s registered with the master at %s; logs at %s", worker->id,
               vk_channel_peer(vk_master_link_channel(worker->master_link)), worker->url);
        break;
    case VK_CLUSTER_REFUSED: on_refused(worker, message->text); break;
    case VK_CLUSTER_REGISTER_AGAIN:
        vk_master_link_restart(worker->master_link, "it had given us up");
        break;
    case VK_CLUSTER_DECOMMISSION: worker->decommissioned = true; break;
    case VK_CLUSTER_RELEASE_APP: vk_worker_release_app(worker, message->id); break;
    case VK_CLUSTER_LAUNCH:
        if (child) break;
        (number == VK_DRIVER_NUMBER ? vk_worker_launch_driver : vk_worker_launch_executor)(worker,
                                                                                           message);
        break;
    case VK_CLUSTER_KILL:
        if (child) vk_child_kill(child);
        break;
    case VK_CLUSTER_PIECE:
        if (child) vk_driver_run_take_piece(child, message);
        break;
    default: vk_master_link_restart(worker->master_link, "it sent a message out of turn"); break;
    }
}

static void on_failed(void *user, const vk_error *why)
{
    vk_daemon_stop(&((vk_worker *)user)->daemon, why);
}

static void on_power_failing(uv_signal_t *handle, int number)
{
    (void)number;
    vk_worker *worker = handle->data;
    if (!vk_conf_bool(worker->options->conf, VK_SET_DECOMMISSION)) {
        vk_log(VK_LOG_WARN, "ignoring SIGPWR, because spark.decommission.enabled is false");
        return;
    }
    vk_log(VK_LOG_INFO, "decommissioning this worker");
    worker->decommissioned = true;
    vk_cluster_send(vk_master_link_channel(worker->master_link),
                    &(vk_cluster_message){VK_CLUSTER_DECOMMISSION});
}

/* Starting and stopping */

static void on_sweep_due(uv_timer_t *timer)
{
    vk_worker_sweep(timer->data);
}

static bool find_resources(vk_worker *worker, vk_error *err)
{
    worker->total = (vk_amounts){worker->options->cores, worker->options->memory_mib};
    const char *file = vk_conf_text(worker->options->conf, VK_SET_WORKER_RESOURCES_FILE);
    if (!vk_resources_discover_all(&worker->free_resources, worker->options->conf, "worker", err))
        return false;
    if (file && !worker->free_resources.count)
        vk_log(VK_LOG_WARN,
               "%s is unused: each resource also needs spark.worker.resource.NAME.amount", file);
    VK_EACH (resource, &worker->free_resources)
        if (!vk_amounts_set(&worker->total, resource->name, (int64_t)resource->addresses.count,
                            err))
            return false;
    return true;
}

static bool find_paths(vk_worker *worker, vk_error *err)
{
    const char *work_dir = worker->options->work_dir;
    if (!vk_make_folders(work_dir, 0700, err)) return false;
    if (access(work_dir, W_OK | X_OK) != 0 || !(worker->work_dir = realpath(work_dir, NULL)))
        return vk_fail_errno(err, "cannot use the work folder %s", work_dir);
    char *key_file = realpath(worker->access.key_file, NULL); /* Drivers run in other folders. */
    if (!key_file) return vk_fail_errno(err, "cannot find %s", worker->access.key_file);
    free(worker->access.key_file);
    worker->access.key_file = key_file;
    worker->vonk_path = realpath("/proc/self/exe", NULL);
    return worker->vonk_path || vk_fail_errno(err, "cannot find the vonk command");
}

/* As long as Spark's rounds of retries would take, but asking every second. */
static int64_t patience_ms(const vk_conf *conf)
{
    int64_t rounds = VK_MIN(vk_conf_int(conf, VK_SET_WORKER_MAX_RETRIES), INT32_MAX);
    int64_t short_rounds = VK_MIN(vk_conf_int(conf, VK_SET_WORKER_INITIAL_RETRIES), rounds);
    return short_rounds * SHORT_ROUND_MS + (rounds - short_rounds) * LONG_ROUND_MS;
}

static bool start(vk_worker *worker, vk_error *err)
{
    static const vk_master_link_handlers handlers = {on_linked, on_message, on_failed};
    const vk_conf *conf = worker->options->conf;
    if (!vk_access_load(&worker->access, conf, worker->options->master, err) ||
        !find_paths(worker, err) || !find_resources(worker, err))
        return false;
    vk_buf has = {0};
    vk_amounts_describe(&worker->total, &has);
    vk_log(VK_LOG_INFO, "worker with %s, working in %s", vk_buf_text(&has), worker->work_dir);
    vk_buf_free(&has);

    worker->blocks = vk_block_server_new(&worker->daemon.loop);
    worker->master_link =
        vk_master_link_open(&worker->daemon.loop, &worker->access, patience_ms(conf),
                            patience_ms(conf), &handlers, worker);
    uv_signal_start(&worker->power, on_power_failing, SIGPWR);
    uint64_t interval_ms = (uint64_t)vk_conf_int(conf, VK_SET_WORKER_CLEANUP_INTERVAL);
    if (vk_conf_bool(conf, VK_SET_WORKER_CLEANUP))
        uv_timer_start(&worker->sweeper, on_sweep_due, interval_ms, interval_ms);
    return true;
}

/* The master hears only that we are gone, so that it moves supervised drivers elsewhere. */
static void stop(vk_daemon *daemon)
{
    vk_worker *worker = VK_CONTAINER(daemon, vk_worker, daemon);
    vk_master_link_close(worker->master_link);
    worker->master_link = NULL;
    VK_LIST_EACH (from, &worker->callers, caller, link) dismiss(from);
    VK_LIST_EACH (child, &worker->children, vk_child, link) vk_child_kill(child);
    for (vk_strmap_entry *entry = worker->apps.first, *next; entry; entry = next) {
        next = entry->next;
        vk_worker_release_app(worker, entry->key);
    }
    vk_listener_close(worker->listener);
    worker->listener = NULL;
    vk_http_server_close(worker->page);
    vk_block_server_free(worker->blocks);
    uv_close((uv_handle_t *)&worker->power, NULL);
    uv_close((uv_handle_t *)&worker->sweeper, NULL);
}

bool vk_worker_serve(const vk_worker_options *options, vk_error *err)
{
    vk_worker worker = {.options = options};
    vk_daemon_init(&worker.daemon, stop);
    uv_signal_init(&worker.daemon.loop, &worker.power);
    uv_timer_init(&worker.daemon.loop, &worker.sweeper);
    worker.power.data = worker.sweeper.data = &worker;
    if (!start(&worker, err)) vk_daemon_stop(&worker.daemon, err);

    bool ok = vk_daemon_run(&worker.daemon, err);
    vk_ended_children_free(&worker.ended_drivers);
    vk_ended_children_free(&worker.ended_executors);
    vk_strmap_free(&worker.apps);
    vk_resources_free(&worker.free_resources);
    vk_access_free(&worker.access);
    free(worker.id);
    free(worker.url);
    free(worker.vonk_path);
    free(worker.work_dir);
    return ok;
}
