/* An executor's hello and registration (REG-1). */
#include "driver/context.h"

#include "base/log.h"
#include "executor/identity.h"
#include "fs/fs.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static void send_welcome(vk_peer *peer, const vk_profile *profile)
{
    vk_driver *driver = peer->driver;
    vk_buf conf = {0}, needs = {0};
    vk_conf settings = {0};
    if (driver->app.manager) vk_fs_conf_for_executors(&driver->app.conf, &settings);
    vk_conf_encode(driver->app.manager ? &settings : &driver->app.conf, &conf);
    vk_conf_free(&settings);
    for (const vk_resource_need *need = profile->resources;
         need < profile->resources + profile->resource_count; need++)
        if (need->per_executor) vk_buf_printf(&needs, "%s=%u;", need->name, need->per_executor);
    char *own_program = vk_program_path(program_invocation_name, getpid());
    vk_welcome welcome = {.app_id = driver->app.id,
                          .conf = vk_buf_bytes(&conf),
                          .argv = vk_buf_bytes(&driver->app.runner.argv),
                          .env = vk_buf_bytes(&driver->app.runner.env),
                          .identity = driver->app.runner.identity,
                          .driver_program = own_program,
                          .setup = vk_buf_bytes(&driver->app.runner.setup),
                          .program = driver->app.runner.program,
                          .folder = driver->app.scratch.path,
                          .resources = vk_buf_text(&needs),
                          .file_count = (uint32_t)driver->files.shipped.count};
    vk_peer_send(peer, &(vk_message){VK_MSG_WELCOME, .welcome = welcome});
    VK_EACH (file, &driver->files.shipped) {
        vk_message message = vk_added_files_message(file);
        vk_peer_send(peer, &message);
    }
    free(own_program);
    vk_buf_free(&conf);
    vk_buf_free(&needs);
}

static void on_registration_overdue(uv_timer_t *timer)
{
    vk_peer *peer = timer->data;
    vk_log(VK_LOG_WARN, "Executor %s fell silent before it had registered", peer->name);
    vk_peer_dismiss(peer, "it fell silent");
}

/* The scheduler hears an executor's heartbeats only once it has registered. */
void vk_peer_await_registration(vk_peer *peer)
{
    const vk_driver *driver = peer->driver;
    if (!driver->app.manager || driver->app.config.silence_ms == VK_NEVER) return;
    uint64_t scripts = vk_demand_profile(driver, peer->profile)->resource_count;
    uv_timer_start(&peer->deadline, on_registration_overdue,
                   (uint64_t)driver->app.config.silence_ms + scripts * VK_DISCOVERY_TIMEOUT_MS, 0);
}

bool vk_peer_take_hello(vk_peer *peer, const vk_message *message, vk_error *err)
{
    vk_driver *driver = peer->driver;
    const char *id = message->hello.executor_id, *app_id = message->hello.app_id;
    if (!vk_protocol_check(message, "the executor", err)) return false;
    if (driver->engine.stopping || driver->engine.failure || !driver->app.id)
        return vk_fail(err, VK_INVALID, "the application is not running");
    if (*app_id && strcmp(app_id, driver->app.id) != 0)
        return vk_fail(err, VK_INVALID, "executor %s belongs to %s, not to %s", id, app_id,
                       driver->app.id);
    if (vk_strmap_get(&driver->peers.by_name, id))
        return vk_fail(err, VK_EXISTS, "Duplicate executor ID: %s", id);
    const vk_profile *profile = vk_demand_profile(driver, message->hello.profile);
    if (!profile)
        return vk_fail(err, VK_INVALID, "there is no resource profile %u", message->hello.profile);
    peer->name = vk_strdup(id);
    peer->profile = profile->id;
    vk_strmap_put(&driver->peers.by_name, id, peer);
    send_welcome(peer, profile);
    vk_peer_await_registration(peer);
    return true;
}

void vk_peer_register(vk_peer *peer, const vk_registration *given)
{
    vk_driver *driver = peer->driver;
    uv_timer_stop(&peer->deadline);
    peer->number = (uint32_t)driver->peers.by_number.count;
    VK_PUSH(&driver->peers.by_number, peer);
    peer->host = vk_strdup(given->host);
    peer->address = vk_strdup(given->location.address);
    peer->shuffle_address = vk_strdup(given->shuffle_address);
    peer->folder = vk_strdup(given->location.folder);
    peer->resources = vk_strdup(given->resources);
    peer->stdout_url = vk_strdup(given->stdout_url);
    peer->stderr_url = vk_strdup(given->stderr_url);
    peer->storage_bytes = given->storage_bytes;
    peer->shares_folder =
        !driver->app.manager || vk_scratch_is_shared(&driver->app.given, peer->folder);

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
    vk_backend *backend = peer->driver->cluster.backend;
    peer->added = true;
    if (backend && backend->executor_joined && !peer->driver->engine.stopping)
        backend->executor_joined(backend, peer->name, peer->host);
}

/* An executor that cannot work says why before it exits. */
void vk_peer_take_complaint(vk_peer *peer, const char *text)
{
    vk_driver *driver = peer->driver;
    bool repeated = driver->peers.last_complaint && strcmp(driver->peers.last_complaint, text) == 0;
    free(peer->complaint);
    free(driver->peers.last_complaint);
    peer->complaint = vk_strdup(text);
    driver->peers.last_complaint = vk_strdup(text);
    vk_error why;
    vk_fail(&why, VK_INVALID, "%s", text);
    /* On this machine the next executor would fare no better. */
    if (!driver->app.manager || (driver->app.manager->same_machine && !driver->engine.started))
        vk_engine_abandon(driver, &why);
    else if (!repeated)
        vk_log(VK_LOG_ERROR, "Executor %s cannot work: %s", peer->name, text);
}
