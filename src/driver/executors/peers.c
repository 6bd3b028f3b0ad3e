/* The driver's side of its executors' connections: their messages, decommission and loss. */
#include "driver/context.h"

#include "base/log.h"
#include "driver/executors/stacks.h"

#include <inttypes.h>

void vk_peer_send(vk_peer *peer, const vk_message *message)
{
    if (peer->channel) vk_send(peer->channel, message);
}

void vk_peers_send(vk_driver *driver, const vk_message *message)
{
    VK_LIST_EACH (peer, &driver->peers.connections, vk_peer, link)
        if (peer->name) vk_peer_send(peer, message);
}

bool vk_peers_server_is_gone(const vk_driver *driver, const char *address)
{
    bool known = false;
    VK_EACH (each, &driver->peers.by_number) {
        const vk_peer *peer = *each;
        bool own = strcmp(peer->address, address) == 0;
        if (!own && strcmp(peer->shuffle_address, address) != 0) continue;
        /* A shuffle service is given up only with the last of the outputs that it serves. */
        if (own ? peer->channel != NULL : vk_sched_executor(driver->sched, peer->number) != NULL)
            return false;
        known = true;
    }
    return known;
}

/* Closing */

static void free_peer(vk_peer *peer)
{
    free(peer->name);
    free(peer->host);
    free(peer->address);
    free(peer->shuffle_address);
    free(peer->folder);
    free(peer->resources);
    free(peer->stdout_url);
    free(peer->stderr_url);
    free(peer->complaint);
    free(peer);
}

static void on_deadline_closed(uv_handle_t *timer)
{
    vk_peer *peer = timer->data;
    if (!peer->name) free_peer(peer);
}

/* It may be repeated. */
static void close_peer(vk_peer *peer)
{
    vk_driver *driver = peer->driver;
    if (!vk_list_holds(&driver->peers.connections, &peer->link)) return;
    vk_list_remove(&driver->peers.connections, &peer->link);
    if (peer->added && !peer->dismissed)
        vk_channel_abort(peer->channel); /* It may be frozen, and would never take the rest. */
    else
        vk_channel_close(peer->channel);
    peer->channel = NULL;
    peer->added = false;
    vk_map_free(&peer->tables);
    vk_broadcast_tracker_forget(peer);
    uv_close((uv_handle_t *)&peer->deadline, on_deadline_closed);

    vk_map transfers_in = peer->transfers_in;
    peer->transfers_in = (vk_map){0};
    VK_MAP_EACH (slot, &transfers_in)
        vk_peer_end_transfers(driver->peers.by_number.items[slot->key],
                              (uint32_t)(uintptr_t)slot->value);
    vk_map_free(&transfers_in);
}

/* An executor that is still starting would take a closed connection for a fault, and say so. */
static void send_stop(vk_peer *peer)
{
    if (!peer->name) vk_peer_send(peer, &(vk_message){VK_MSG_STOP});
    if (peer->channel) vk_channel_flush(peer->channel);
    close_peer(peer);
}

void vk_peers_close(vk_driver *driver)
{
    vk_fetcher_free(driver->peers.fetcher);
    driver->peers.fetcher = NULL;
    while (driver->peers.connections.first)
        send_stop(VK_LIST_ITEM(driver->peers.connections.first, vk_peer, link));
    vk_listener_close(driver->peers.listener);
    vk_stacks_close(driver);
    vk_file_server_stop(driver->peers.server);
    vk_broadcast_tracker_free(&driver->broadcasts);
}

void vk_peers_free(vk_peers *peers)
{
    VK_STRMAP_EACH (entry, &peers->by_name) free_peer(entry->value);
    vk_strmap_free(&peers->by_name);
    VK_VEC_FREE(&peers->by_number);
    free(peers->address);
    free(peers->last_complaint);
}

static void end_process(vk_peer *peer)
{
    vk_driver *driver = peer->driver;
    if (!peer->ended && driver->cluster.backend && !driver->engine.stopping)
        driver->cluster.backend->kill(driver->cluster.backend, peer->name);
    peer->ended = true;
}

void vk_peer_refuse(vk_peer *peer, const char *reason)
{
    vk_log(VK_LOG_WARN, "Refused an executor: %s", reason);
    free(peer->driver->peers.last_complaint);
    peer->driver->peers.last_complaint = vk_strdup(reason);
    vk_peer_send(peer, &(vk_message){VK_MSG_REFUSED, .text = reason});
    close_peer(peer);
}

void vk_peer_removed(vk_peer *peer, const char *reason)
{
    vk_log(peer->leaving || peer->dismissed ? VK_LOG_INFO : VK_LOG_WARN,
           "Lost executor %s on %s: %s", peer->name, peer->host, reason);
    end_process(peer);
    close_peer(peer);
}

void vk_peer_lose(vk_peer *peer, vk_loss_cause cause, const char *reason)
{
    if (!peer->added) {
        close_peer(peer);
        return;
    }
    char *whole =
        peer->complaint ? vk_format("%s (%s)", reason, peer->complaint) : vk_strdup(reason);
    vk_engine_step(peer->driver,
                   &(vk_event){VK_EVENT_EXECUTOR_LOST, .loss = {peer->number, cause, whole}});
    free(whole);
}

void vk_peer_dismiss(vk_peer *peer, const char *reason)
{
    peer->dismissed = true;
    vk_peer_send(peer, &(vk_message){VK_MSG_STOP}); /* Or it would report a lost driver. */
    end_process(peer);
    vk_peer_lose(peer, VK_LOSS_BLAMELESS, reason);
}

/* Decommission (DEC-1, DEC-2) */

static void release_if_done(vk_peer *peer)
{
    if (peer->added && peer->drained && !peer->transfers_out)
        vk_peer_dismiss(peer, "it was decommissioned");
}

void vk_peer_end_transfers(vk_peer *peer, uint32_t count)
{
    peer->transfers_out -= count;
    release_if_done(peer);
}

static void on_decommission_overdue(uv_timer_t *timer)
{
    vk_peer_dismiss(timer->data, "it was decommissioned, and its time ran out");
}

void vk_peer_decommission(vk_peer *peer)
{
    vk_driver *driver = peer->driver;
    if (!peer->added || !peer->channel || peer->leaving) return;
    peer->leaving = true;
    vk_engine_tell(driver, VK_EVENT_EXECUTOR_DECOMMISSIONED, peer->number);
    vk_peer_send(peer,
                 &(vk_message){VK_MSG_DECOMMISSION, .id = driver->app.config.migrate_shuffles});
    int64_t limit_ms = vk_conf_int(&driver->app.given, VK_SET_FORCE_KILL_TIMEOUT);
    if (limit_ms && peer->added)
        uv_timer_start(&peer->deadline, on_decommission_overdue, (uint64_t)limit_ms, 0);
}

/* Messages */

static void call_barrier(vk_peer *peer, const vk_call *call)
{
    vk_engine_step(peer->driver,
                   &(vk_event){VK_EVENT_BARRIER_CALLED,
                               .ask = {call->task, peer->number, call->gathers, call->data}});
}

static void tell_of_task(vk_driver *driver, vk_event_kind kind, int64_t id,
                         const vk_task_metrics *metrics)
{
    vk_engine_step(driver, &(vk_event){kind, .task = {.id = id, .metrics = metrics}});
}

static bool take_message(vk_peer *peer, const vk_message *message)
{
    vk_driver *driver = peer->driver;
    switch (message->type) {
    case VK_MSG_TASK_RUNNING:
        tell_of_task(driver, VK_EVENT_TASK_RUNNING, (int64_t)message->id, NULL);
        break;
    case VK_MSG_TASK_REVOKED:
        tell_of_task(driver, VK_EVENT_TASK_REVOKED, (int64_t)message->id, NULL);
        break;
    case VK_MSG_TASK_PROGRESS:
        tell_of_task(driver, VK_EVENT_TASK_PROGRESS, message->end.id, &message->end.metrics);
        break;
    case VK_MSG_TASK_ENDED:
        if (message->end.outcome >= VK_TASK_EXECUTOR_LOST) return false;
        vk_task_results_take(peer, &message->end);
        break;
    case VK_MSG_BLOCK: vk_blocks_take_block(peer, &message->block); break;
    case VK_MSG_FIND_CACHED: vk_blocks_locate(peer, &message->call); break;
    case VK_MSG_DROP_CACHED: vk_blocks_take_damage(peer, &message->block); break;
    case VK_MSG_OFFER: vk_blocks_take_offer(peer, &message->copy); break;
    case VK_MSG_COPIED: vk_blocks_take_copied(peer, &message->copy); break;
    case VK_MSG_BARRIER: call_barrier(peer, &message->call); break;
    case VK_MSG_FIND_BROADCAST: vk_broadcast_tracker_find(peer, message->id); break;
    case VK_MSG_BROADCAST_FETCHED:
        vk_broadcast_tracker_take_fetched(peer, &message->broadcast);
        break;
    case VK_MSG_STACK: vk_stacks_take_answer(driver, &message->answer); break;
    case VK_MSG_DRAINED:
        peer->drained = true;
        release_if_done(peer);
        break;
    default: return false;
    }
    return true;
}

/* What may also come before its registration. */
static bool take_preliminary(vk_peer *peer, const vk_message *message)
{
    vk_driver *driver = peer->driver;
    switch (message->type) {
    case VK_MSG_HEARTBEAT:
        vk_peer_send(peer, message);
        vk_broadcast_tracker_review(driver);
        if (peer->added)
            vk_engine_tell(driver, VK_EVENT_HEARTBEAT, peer->number);
        else
            vk_peer_await_registration(peer);
        return true;
    case VK_MSG_DECOMMISSION:
        if (driver->app.config.decommission)
            vk_peer_decommission(peer);
        else
            vk_log(VK_LOG_WARN, "Executor %s got SIGPWR, but spark.decommission.enabled is false",
                   peer->name);
        return true;
    case VK_MSG_SERVER_GONE:
        if (vk_peers_server_is_gone(driver, message->text)) vk_peer_send(peer, message);
        return true;
    case VK_MSG_REFUSED: vk_peer_take_complaint(peer, message->text); return true;
    case VK_MSG_REGISTER:
        if (peer->number != VK_NO_EXECUTOR || !message->registration.cores) return false;
        if (!driver->engine.stopping) vk_peer_register(peer, &message->registration);
        return true;
    default: return false;
    }
}

static bool take_first(vk_peer *peer, const vk_message *message, vk_error *err)
{
    vk_driver *driver = peer->driver;
    if (message->type == VK_MSG_HELLO) return vk_peer_take_hello(peer, message, err);
    if (message->type != VK_MSG_OPEN) return vk_fail(err, VK_CORRUPT, "it did not say hello");
    if (!vk_protocol_check(message, "the reader", err)) return false;
    vk_peers *peers = &driver->peers;
    if (!peers->server) peers->server = vk_file_server_start(driver->app.scratch.path, err);
    if (!peers->server) return vk_error_wrap(err, "the driver cannot serve files");
    vk_file_server_serve(peers->server, peer->channel);
    peer->channel = NULL;
    close_peer(peer);
    return true;
}

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)channel;
    vk_peer *peer = user;
    vk_message message;
    vk_error err;
    bool ok = vk_message_decode(type, payload, &message, &err);
    if (ok && !peer->name)
        ok = take_first(peer, &message, &err);
    else if (ok && !(peer->added && take_message(peer, &message)) &&
             !take_preliminary(peer, &message))
        ok = vk_fail(&err, VK_CORRUPT, "it sent an unexpected message of type %u", type);
    if (ok) return;
    if (peer->added)
        vk_peer_lose(peer, VK_LOSS_CRASH, err.message);
    else if (peer->driver->engine.stopping)
        send_stop(peer);
    else
        vk_peer_refuse(peer, err.message);
}

static void on_no_reason(uv_timer_t *timer)
{
    vk_peer_lose(timer->data, VK_LOSS_CRASH, "its connection dropped");
}

/* The cluster manager usually knows why, and is given a moment to say so (REG-2). */
static void on_disconnected(void *user, vk_channel *channel, const vk_error *why)
{
    vk_peer *peer = user;
    vk_driver *driver = peer->driver;
    if (!peer->added || driver->engine.stopping) {
        close_peer(peer);
        return;
    }
    if (!driver->app.manager) { /* A failed save waits for the ends of its tasks. */
        vk_peer_lose(peer, VK_LOSS_CRASH, why->message);
        return;
    }
    vk_channel_abort(channel);
    peer->channel = NULL;
    uv_timer_start(&peer->deadline, on_no_reason,
                   (uint64_t)vk_conf_int(&driver->app.given, VK_SET_REMOVE_DELAY), 0);
    vk_engine_tell(driver, VK_EVENT_EXECUTOR_DISCONNECTED, peer->number);
}

void vk_peers_accept(void *user, vk_channel *channel)
{
    static const vk_channel_handlers handlers = {on_frame, on_disconnected};
    vk_driver *driver = user;
    vk_peer *peer = VK_NEW(vk_peer);
    *peer = (vk_peer){.driver = driver, .channel = channel, .number = VK_NO_EXECUTOR};
    uv_timer_init(&driver->engine.loop, &peer->deadline);
    peer->deadline.data = peer;
    vk_list_append(&driver->peers.connections, &peer->link);
    vk_channel_set_limits(channel, VK_FRAME_LIMIT, 0); /* Heartbeats notice a stalled executor. */
    vk_channel_start(channel, &handlers, peer);
}
