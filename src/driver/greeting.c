/* An executor's hello and registration (REG-1). */
#include "driver/engine.h"

#include "base/log.h"
#include "fs/fs.h"

#include <inttypes.h>

static void send_welcome(vk_peer *peer, const vk_profile *profile)
{
    vk_driver *driver = peer->driver;
    vk_buf conf = {0}, needs = {0};
    vk_conf settings = {0};
    if (driver->manager) vk_fs_conf_for_executors(&driver->conf, &settings);
    vk_conf_encode(driver->manager ? &settings : &driver->conf, &conf);
    vk_conf_free(&settings);
    for (const vk_resource_need *need = profile->resources;
         need < profile->resources + profile->resource_count; need++)
        if (need->per_executor) vk_buf_printf(&needs, "%s=%u;", need->name, need->per_executor);
    vk_welcome welcome = {.app_id = driver->app_id,
                          .conf = vk_buf_bytes(&conf),
                          .argv = vk_buf_bytes(&driver->runner.argv),
                          .env = vk_buf_bytes(&driver->runner.env),
                          .identity = driver->runner.identity,
                          .setup = vk_buf_bytes(&driver->runner.setup),
                          .program = driver->runner.program,
                          .folder = driver->scratch.path,
                          .resources = vk_buf_text(&needs),
                          .file_count = (uint32_t)driver->files.count};
    vk_peer_send(peer, &(vk_message){VK_MSG_WELCOME, .welcome = welcome});
    VK_EACH (file, &driver->files) {
        vk_message message = vk_files_message(file);
        vk_peer_send(peer, &message);
    }
    vk_buf_free(&conf);
    vk_buf_free(&needs);
}

static void on_silent_newcomer(uv_timer_t *timer)
{
    vk_peer *peer = timer->data;
    vk_log(VK_LOG_WARN, "Executor %s fell silent before it had registered", peer->name);
    vk_peer_dismiss(peer, "it fell silent");
}

/* The scheduler hears an executor's heartbeats only once it has registered. */
void vk_peer_await_registration(vk_peer *peer)
{
    const vk_driver *driver = peer->driver;
    if (!driver->manager || driver->config.silence_ms == VK_NEVER) return;
    uint64_t scripts = vk_cluster_profile(driver, peer->profile)->resource_count;
    uv_timer_start(&peer->deadline, on_silent_newcomer,
                   (uint64_t)driver->config.silence_ms + scripts * VK_DISCOVERY_TIMEOUT_MS, 0);
}

bool vk_peer_greet(vk_peer *peer, const vk_message *message, vk_error *err)
{
    vk_driver *driver = peer->driver;
    const char *id = message->hello.executor_id, *app_id = message->hello.app_id;
    if (!vk_protocol_check(message, "the executor", err)) return false;
    if (driver->stopping || driver->failure || !driver->app_id)
        return vk_fail(err, VK_INVALID, "the application is not running");
    if (*app_id && strcmp(app_id, driver->app_id) != 0)
        return vk_fail(err, VK_INVALID, "executor %s belongs to %s, not to %s", id, app_id,
                       driver->app_id);
    if (vk_strmap_get(&driver->peers_by_name, id))
        return vk_fail(err, VK_EXISTS, "Duplicate executor ID: %s", id);
    const vk_profile *profile = vk_cluster_profile(driver, message->hello.profile);
    if (!profile)
        return vk_fail(err, VK_INVALID, "there is no resource profile %u", message->hello.profile);
    peer->name = vk_strdup(id);
    peer->profile = profile->id;
    vk_strmap_put(&driver->peers_by_name, id, peer);
    send_welcome(peer, profile);
    vk_peer_await_registration(peer);
    return true;
}

void vk_peer_register(vk_peer *peer, const vk_registration *given)
{
    vk_driver *driver = peer->driver;
    uv_timer_stop(&peer->deadline);
    peer->number = (uint32_t)driver->peers.count;
    VK_PUSH(&driver->peers, peer);
    peer->host = vk_strdup(given->host);
    peer->address = vk_strdup(given->place.address);
    peer->shuffle_address = vk_strdup(given->shuffle_address);
    peer->folder = vk_strdup(given->place.folder);
    peer->resources = vk_strdup(given->resources);
    peer->stdout_url = vk_strdup(given->stdout_url);
    peer->stderr_url = vk_strdup(given->stderr_url);
    peer->storage_bytes = given->storage_bytes;
    peer->in_reach = !driver->manager || vk_scratch_is_shared(&driver->given, peer->folder);

    vk_resources parsed = {0};
    vk_resources_parse(given->resources, &parsed);
    VK_VEC(vk_executor_resource) resources = {0};
    VK_EACH (each, &parsed)
        VK_PUSH(&resources,
                (vk_executor_resource){each->name, (const char *const *)each->addresses.items,
                                       (uint32_t)each->addresses.count});
    vk_executor_info info = {peer->number, peer->name,    peer->host,
                             given->cores, peer->profile, peer};
    vk_engine_step(driver, &(vk_event){VK_EVENT_EXECUTOR_ADDED,
                                       .executor = {info, vk_racks_find(driver, peer->host),
                                                    resources.items, (uint32_t)resources.count}});
    VK_VEC_FREE(&resources);
    vk_resources_free(&parsed);
    vk_cluster_check_started(driver);
}

void vk_peer_added(vk_peer *peer)
{
    vk_backend *backend = peer->driver->backend;
    peer->added = true;
    if (backend && backend->executor_joined && !peer->driver->stopping)
        backend->executor_joined(backend, peer->name, peer->host);
}

/* An executor that cannot work says why before it exits. */
void vk_peer_take_complaint(vk_peer *peer, const char *text)
{
    vk_driver *driver = peer->driver;
    bool repeated = driver->last_complaint && strcmp(driver->last_complaint, text) == 0;
    free(peer->complaint);
    free(driver->last_complaint);
    peer->complaint = vk_strdup(text);
    driver->last_complaint = vk_strdup(text);
    vk_error why;
    vk_fail(&why, VK_INVALID, "%s", text);
    /* On this machine the next executor would fare no better. */
    if (!driver->manager || (driver->manager->same_machine && !driver->started))
        vk_engine_abandon(driver, &why);
    else if (!repeated)
        vk_log(VK_LOG_ERROR, "Executor %s cannot work: %s", peer->name, text);
}
