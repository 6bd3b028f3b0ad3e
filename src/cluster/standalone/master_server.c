#include "cluster/standalone/master_server.h"

#include "base/conf/advice.h"
#include "base/log.h"
#include "base/os/clock.h"
#include "base/text/text.h"
#include "fs/fs.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { TICK_MS = 200, PORT_RETRIES = 16 };
enum { RECOVERY_NONE, RECOVERY_FILESYSTEM, RECOVERY_ROCKSDB, RECOVERY_ZOOKEEPER };

typedef VK_VEC(vk_change) changes;

static uint64_t random_number(void)
{
    uint64_t number;
    memcpy(&number, vk_key_random().bytes, sizeof number);
    return number;
}

/* Storage */

const char *vk_master_server_kill(vk_master_server *server, const char *id)
{
    vk_master_event event = {
        vk_starts_with(id, "app-") ? VK_MASTER_KILL_APP : VK_MASTER_KILL_DRIVER, .id = id};
    return vk_master_server_step(server, event);
}

vk_piece_key vk_piece_key_of(uint64_t upload, uint32_t number)
{
    vk_piece_key key;
    snprintf(key.text, sizeof key.text, "piece.%016" PRIx64 ".%" PRIu32, upload, number);
    return key;
}

/* What this fails to erase goes at the next election. */
void vk_master_server_erase_upload(vk_master_server *server, vk_upload upload)
{
    vk_piece_key *keys = VK_NEW_ARRAY(vk_piece_key, upload.pieces);
    vk_change *erasures = VK_NEW_ARRAY(vk_change, upload.pieces);
    for (uint32_t i = 0; i < upload.pieces; i++) {
        keys[i] = vk_piece_key_of(upload.id, i);
        erasures[i].key = keys[i].text;
    }
    vk_error err;
    if (upload.pieces && !server->recovery->write(server->recovery, erasures, upload.pieces, &err))
        vk_log(VK_LOG_WARN, "cannot erase an upload from %s: %s", server->recovery->name,
               err.message);
    free(erasures);
    free(keys);
}

static bool save(vk_master_server *server, vk_error *err)
{
    if (!server->recovery->is_durable) return true;
    changes batch = {0};
    VK_EACH (action, &server->outcome.actions)
        if (action->kind == VK_MASTER_SAVE || action->kind == VK_MASTER_ERASE)
            VK_PUSH(&batch, (vk_change){action->key, action->record});
    bool ok =
        !batch.count || server->recovery->write(server->recovery, batch.items, batch.count, err);
    VK_VEC_FREE(&batch);
    return ok || vk_error_wrap(err, "cannot save the master's state in %s", server->recovery->name);
}

/* The time for which this master has been listening. A step comes at least every tick, so a longer
 * gap is a pause of this process, and nobody's silence during it counts against them. */
static int64_t advance_clock(vk_master_server *server)
{
    int64_t now_ms = (int64_t)uv_now(&server->daemon.loop);
    server->listened_ms += VK_MIN(now_ms - server->stepped_ms, (int64_t)2 * TICK_MS);
    server->stepped_ms = now_ms;
    return server->listened_ms;
}

/* A master that cannot save must not acknowledge, so it stops. */
const char *vk_master_server_decide(vk_master_server *server, vk_master_event *event)
{
    if (!server->daemon.is_stopping) {
        event->now_ms = advance_clock(server);
        event->wall_ms = vk_wall_ms();
        vk_stamp stamp = vk_stamp_of(event->wall_ms);
        event->stamp = stamp.text;
        vk_master_step(server->master, event, &server->outcome);
        event->stamp = NULL;
        vk_error err;
        if (save(server, &err)) return server->outcome.refusal;
        vk_daemon_stop(&server->daemon, &err);
    }
    server->outcome.actions.count = 0;
    return "this master is stopping";
}

const char *vk_master_server_step(vk_master_server *server, vk_master_event event)
{
    const char *refusal = vk_master_server_decide(server, &event);
    vk_master_server_act(server);
    return refusal;
}

/* Pieces that no driver claims are from uploads that a master's death cut short. */
static bool sweep_pieces(vk_master_server *server, const vk_strings *keys, vk_error *err)
{
    vk_map claimed = {0};
    VK_STRMAP_EACH (entry, &server->master->drivers)
        vk_map_put(&claimed, ((vk_master_driver *)entry->value)->upload.id, entry);
    changes erasures = {0};
    VK_EACH (key, keys)
        if (vk_starts_with(*key, "piece.") &&
            !vk_map_get(&claimed, strtoull(*key + strlen("piece."), NULL, 16)))
            VK_PUSH(&erasures, (vk_change){*key});
    bool ok = !erasures.count ||
              server->recovery->write(server->recovery, erasures.items, erasures.count, err);
    VK_VEC_FREE(&erasures);
    vk_map_free(&claimed);
    return ok;
}

static bool restore(vk_master_server *server, vk_error *err)
{
    vk_recovery *recovery = server->recovery;
    vk_strings keys = {0};
    vk_buf record = {0};
    bool ok = recovery->list(recovery, &keys, err);
    VK_EACH (key, &keys) {
        if (vk_starts_with(*key, "piece.")) continue;
        record.size = 0;
        ok = ok && recovery->read(recovery, *key, &record, err) &&
             vk_master_restore(server->master, *key, vk_buf_bytes(&record), err);
    }
    ok = ok && sweep_pieces(server, &keys, err);
    vk_buf_free(&record);
    vk_strings_free(&keys);
    return ok || vk_error_wrap(err, err->code == VK_CORRUPT ? VK_DAMAGED_STATE : "cannot use %s",
                               recovery->name);
}

static bool follow_election(vk_master_server *server, vk_error *err)
{
    vk_standing standing = server->recovery->standing(server->recovery, err);
    if (standing == VK_LEADING && server->master->status == VK_MASTER_STANDBY) {
        if (!restore(server, err)) return false;
        vk_master_server_step(server, (vk_master_event){VK_MASTER_ELECTED});
        vk_master_server_announce(server);
    }
    return standing != VK_DEPOSED;
}

static void on_tick(uv_timer_t *timer)
{
    vk_master_server *server = timer->data;
    vk_error err;
    if (!follow_election(server, &err)) vk_daemon_stop(&server->daemon, &err);
    vk_master_server_step(server, (vk_master_event){VK_MASTER_TICK});
}

/* Starting and stopping */

static vk_recovery *open_recovery(const vk_conf *conf, const vk_key *key, vk_error *err)
{
    int64_t mode = vk_conf_int(conf, VK_SET_RECOVERY_MODE);
    if (mode == RECOVERY_ZOOKEEPER) return vk_recovery_in_zookeeper(conf, key, err);
    if (mode == RECOVERY_NONE) return vk_recovery_in_sqlite(NULL, err);
    const char *folder = vk_conf_text(conf, VK_SET_RECOVERY_FOLDER);
    const char *local = folder ? vk_fs_local_path(folder) : "";
    if (local && *local) return vk_recovery_in_sqlite(local, err);
    vk_fail(
        err, VK_INVALID,
        "the recovery mode %s needs a local or mounted folder in spark.deploy.recoveryDirectory",
        vk_conf_text(conf, VK_SET_RECOVERY_MODE));
    return NULL;
}

static vk_http_server *open_http(vk_master_server *server, const vk_master_options *options,
                                 vk_setting_id port, vk_http_handler *handler, vk_error *err)
{
    vk_key_text token;
    vk_http_server_options http = {.host = options->host,
                                   .port_retries = PORT_RETRIES,
                                   .token = token.text,
                                   .viewers = vk_conf_text(options->conf, VK_SET_UI_VIEWERS),
                                   .wants_https = vk_conf_wants_https(options->conf, "standalone"),
                                   .pages_change = handler == vk_master_server_page,
                                   .loop = &server->daemon.loop,
                                   .handler = handler,
                                   .user = server};
    return vk_access_token(&server->access, &token, err) &&
                   vk_port_setting(options->conf, port, &http.port, err)
               ? vk_http_server_open(&http, err)
               : NULL;
}

static bool open_ports(vk_master_server *server, const vk_master_options *options, vk_error *err)
{
    server->listener =
        vk_listen(&server->daemon.loop, vk_address_of(options->host, options->port).text,
                  &server->access.key, vk_master_server_accept, server, err);
    if (!server->listener) return false;
    char name[256] = "";
    if (vk_host_is_wildcard(options->host)) gethostname(name, sizeof name - 1);
    server->address =
        vk_address_of(*name ? name : options->host, vk_listener_port(server->listener));

    server->may_kill = vk_conf_bool(options->conf, VK_SET_UI_KILL);
    server->page = open_http(server, options, VK_SET_MASTER_UI_PORT, vk_master_server_page, err);
    if (!server->page) return false;
    if (!vk_conf_bool(options->conf, VK_SET_REST_ENABLED)) return true;
    server->rest = open_http(server, options, VK_SET_REST_PORT, vk_master_server_rest, err);
    return server->rest != NULL;
}

static bool start(vk_master_server *server, const vk_master_options *options, vk_error *err)
{
    if (!vk_access_load(&server->access, options->conf, NULL, err) ||
        !(server->recovery = open_recovery(options->conf, &server->access.key, err)) ||
        !open_ports(server, options, err) || !follow_election(server, err))
        return false;
    vk_log(VK_LOG_INFO, "master at spark://%s, page at %s%s%s", server->address.text,
           vk_http_server_url(server->page), server->rest ? ", REST at " : "",
           server->rest ? vk_http_server_url(server->rest) : "");
    vk_log(VK_LOG_INFO, "the cluster's key is in %s", server->access.key_file);
    uv_timer_start(&server->ticker, on_tick, TICK_MS, TICK_MS);
    return true;
}

static void stop(vk_daemon *daemon)
{
    vk_master_server *server = VK_CONTAINER(daemon, vk_master_server, daemon);
    uv_close((uv_handle_t *)&server->ticker, NULL);
    vk_listener_close(server->listener);
    vk_http_server_close(server->page);
    vk_http_server_close(server->rest);
    vk_master_server_drop_peers(server);
    if (server->recovery) server->recovery->close(server->recovery);
}

bool vk_master_serve(const vk_master_options *options, vk_error *err)
{
    vk_master_server server = {.instance = random_number()};
    vk_master_config config = vk_master_config_from(options->conf);
    server.master = vk_master_new(&config, server.instance);
    vk_daemon_init(&server.daemon, stop);
    uv_timer_init(&server.daemon.loop, &server.ticker);
    server.ticker.data = &server;
    if (!start(&server, options, err)) vk_daemon_stop(&server.daemon, err);

    bool ok = vk_daemon_run(&server.daemon, err);
    vk_master_free(server.master);
    VK_VEC_FREE(&server.outcome.actions);
    vk_strmap_free(&server.workers);
    vk_strmap_free(&server.apps);
    vk_arena_free(&server.arena);
    vk_access_free(&server.access);
    return ok;
}
