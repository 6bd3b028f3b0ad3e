/* The master's connections: messages become events, and actions become messages. */
#include "cluster/standalone/master_server.h"

#include "base/log.h"
#include "base/text/text.h"

enum { STALL_MS = 10000, NOTIFY_MS = 10000, PIECE_LIMIT = 10000 };

typedef enum role { STRANGER, CLIENT, WORKER, APP } role;

typedef struct peer {
    vk_link link;
    vk_master_server *server;
    vk_channel *channel;
    role role;
    char *id;         /* Of a worker or an application. */
    vk_upload upload; /* What a client has sent for its next submission. */
    int64_t uploaded_bytes;
} peer;

static vk_strmap *peers_like(const peer *from)
{
    return from->role == WORKER ? &from->server->workers : &from->server->apps;
}

/* Tells the master nothing. What was sent to the peer still goes out. */
static void drop(peer *gone)
{
    if (!gone) return;
    if (gone->id) vk_strmap_remove(peers_like(gone), gone->id);
    vk_master_server_erase_upload(gone->server, gone->upload);
    vk_list_remove(&gone->server->peers, &gone->link);
    vk_channel_close(gone->channel);
    free(gone->id);
    free(gone);
}

void vk_master_server_drop_peers(vk_master_server *server)
{
    VK_LIST_EACH (each, &server->peers, peer, link) drop(each);
}

static void part_with(peer *gone)
{
    vk_master_server *server = gone->server;
    vk_master_event event = {gone->role == WORKER ? VK_MASTER_WORKER_DISCONNECTS
                                                  : VK_MASTER_APP_LEAVES};
    char *id = vk_strdup(gone->id);
    drop(gone);
    event.id = id;
    if (id) vk_master_server_step(server, event);
    free(id);
}

static void refuse(const peer *to, const char *reason)
{
    vk_cluster_send(to->channel, &(vk_cluster_message){VK_CLUSTER_REFUSED, .text = reason});
}

static void throw_out(peer *offender, const char *reason)
{
    vk_log(VK_LOG_WARN, "dropped %s: %s", vk_channel_peer(offender->channel), reason);
    refuse(offender, reason);
    part_with(offender);
}

/* Actions */

static void send_to(const vk_strmap *peers, const char *id, vk_cluster_message message)
{
    const peer *to = vk_strmap_get(peers, id);
    if (to) vk_cluster_send(to->channel, &message);
}

static vk_cluster_message welcome(const vk_master_server *server)
{
    return (vk_cluster_message){
        VK_CLUSTER_WELCOME,
        .handshake = {VK_CLUSTER_PROTOCOL, VK_VERSION, server->master->status, server->address.text,
                      server->instance, server->master->config.worker_timeout_ms}};
}

void vk_master_server_announce(vk_master_server *server)
{
    vk_cluster_message message = welcome(server);
    VK_LIST_EACH (each, &server->peers, peer, link)
        if (each->role == CLIENT) vk_cluster_send(each->channel, &message);
}

static void notify_worker(vk_master_server *server, const char *address)
{
    vk_channel *channel =
        vk_channel_connect(&server->daemon.loop, address, &server->access.key, NOTIFY_MS);
    vk_cluster_message message = welcome(server);
    vk_cluster_send(channel, &message);
    vk_channel_close(channel);
}

static void accept_app(vk_master_server *server, const char *id)
{
    const vk_master_app *app = vk_strmap_get(&server->master->apps, id);
    if (!app) return;
    VK_VEC(vk_executor_state) executors = {0};
    VK_LIST_EACH (executor, &app->executors, vk_master_process, in_app)
        VK_PUSH(&executors, (vk_executor_state){executor->number, executor->state});
    send_to(&server->apps, id,
            (vk_cluster_message){VK_CLUSTER_APP_ACCEPTED, id,
                                 .executors = {executors.items, executors.count}});
    VK_VEC_FREE(&executors);
}

static void tell_worker(vk_master_server *server, const vk_master_action *action,
                        vk_cluster_type type)
{
    vk_cluster_message message = {type, action->owner, .number = action->number,
                                  .bytes = action->record};
    if (action->share) {
        message.launch.profile = action->profile;
        message.launch.pieces = action->upload.pieces;
        message.launch.share = *action->share;
    }
    if (action->worker) {
        send_to(&server->workers, action->worker, message);
        return;
    }
    VK_STRMAP_EACH (entry, &server->workers)
        vk_cluster_send(((peer *)entry->value)->channel, &message);
}

static void tell_app(vk_master_server *server, const vk_master_action *action, vk_cluster_type type)
{
    send_to(&server->apps, action->owner,
            (vk_cluster_message){type, action->key, action->text, action->number, action->state,
                                 action->unsatisfiable || action->last_on_host});
}

static void act(vk_master_server *server, const vk_master_action *action)
{
    switch (action->kind) {
    case VK_MASTER_SAVE:
    case VK_MASTER_ERASE: break;
    case VK_MASTER_ERASE_UPLOAD: vk_master_server_erase_upload(server, action->upload); break;
    case VK_MASTER_LOG: vk_log(VK_LOG_INFO, "%s", action->text); break;
    case VK_MASTER_WARN: vk_log(VK_LOG_WARN, "%s", action->text); break;
    case VK_MASTER_NOTIFY_WORKER: notify_worker(server, action->text); break;
    case VK_MASTER_FORGET_WORKER: drop(vk_strmap_get(&server->workers, action->worker)); break;
    case VK_MASTER_ACCEPT_WORKER: tell_worker(server, action, VK_CLUSTER_WORKER_ACCEPTED); break;
    case VK_MASTER_ASK_TO_REGISTER: tell_worker(server, action, VK_CLUSTER_REGISTER_AGAIN); break;
    case VK_MASTER_DECOMMISSION_WORKER: tell_worker(server, action, VK_CLUSTER_DECOMMISSION); break;
    case VK_MASTER_LAUNCH: tell_worker(server, action, VK_CLUSTER_LAUNCH); break;
    case VK_MASTER_KILL: tell_worker(server, action, VK_CLUSTER_KILL); break;
    case VK_MASTER_RELEASE_APP: tell_worker(server, action, VK_CLUSTER_RELEASE_APP); break;
    case VK_MASTER_ACCEPT_APP: accept_app(server, action->owner); break;
    case VK_MASTER_EXECUTOR_CHANGED: tell_app(server, action, VK_CLUSTER_EXECUTOR_CHANGED); break;
    case VK_MASTER_WORKER_LOST: tell_app(server, action, VK_CLUSTER_WORKER_LOST); break;
    case VK_MASTER_APP_WAITS: tell_app(server, action, VK_CLUSTER_APP_WAITS); break;
    case VK_MASTER_REMOVE_APP:
        tell_app(server, action, VK_CLUSTER_APP_REMOVED);
        drop(vk_strmap_get(&server->apps, action->owner));
        break;
    }
}

void vk_master_server_act(vk_master_server *server)
{
    VK_EACH (action, &server->outcome.actions) act(server, action);
}

/* Requests. A step may drop the peer that caused it, so none uses a worker or an application
 * afterwards. */

static void register_as(peer *from, role new_role, vk_master_event event)
{
    vk_master_server *server = from->server;
    const char *refusal = vk_master_server_decide(server, &event);
    if (server->daemon.is_stopping) return; /* A refusal is final, and another master may come. */
    if (refusal) {
        throw_out(from, refusal);
        return;
    }
    from->role = new_role;
    from->id = vk_strdup(event.id ? event.id : server->outcome.id);
    drop(vk_strmap_get(peers_like(from), from->id));
    vk_strmap_put(peers_like(from), from->id, from);
    vk_master_server_act(server);
}

static bool store_piece(peer *from, vk_bytes bytes, vk_error *err)
{
    vk_recovery *recovery = from->server->recovery;
    vk_upload_piece piece;
    if (from->server->master->status == VK_MASTER_STANDBY)
        return vk_fail(err, VK_DENIED, "this master is on STANDBY");
    if (!vk_upload_piece_decode(bytes, &piece, err)) return false;
    from->uploaded_bytes += (int64_t)piece.data.size;
    if (from->uploaded_bytes > recovery->upload_limit || from->upload.pieces == PIECE_LIMIT)
        return vk_fail(err, VK_LIMIT,
                       "this master takes up to %s in about %d files with a driver; name larger "
                       "ones by a URL that workers can read",
                       vk_show_size(recovery->upload_limit).text, PIECE_LIMIT);
    if (!from->upload.pieces)
        memcpy(&from->upload.id, vk_key_random().bytes, sizeof from->upload.id);
    vk_piece_key key = vk_piece_key_of(from->upload.id, from->upload.pieces++);
    return recovery->write(recovery, &(vk_change){key.text, bytes}, 1, err) ||
           vk_error_wrap(err, "cannot keep %s in %s", piece.name, recovery->name);
}

/* An empty piece tells the worker that the driver cannot be prepared. */
static void send_piece(const peer *to, const vk_cluster_message *request)
{
    vk_recovery *recovery = to->server->recovery;
    const vk_master_driver *driver = vk_strmap_get(&to->server->master->drivers, request->id);
    vk_buf piece = {0};
    vk_error err;
    if (driver && driver->upload.pieces &&
        !recovery->read(recovery,
                        vk_piece_key_of(driver->upload.id, (uint32_t)request->number).text, &piece,
                        &err))
        vk_log(VK_LOG_ERROR, "cannot read the files of %s from %s: %s", driver->id, recovery->name,
               err.message);
    vk_cluster_send(to->channel,
                    &(vk_cluster_message){VK_CLUSTER_PIECE, request->id, .number = request->number,
                                          .bytes = vk_buf_bytes(&piece)});
    vk_buf_free(&piece);
}

static void describe_driver(const peer *to, const char *id)
{
    const vk_master *master = to->server->master;
    const vk_master_driver *driver = vk_strmap_get(&master->drivers, id);
    vk_buf text = {0};
    if (master->status != VK_MASTER_ALIVE) {
        vk_buf_printf(&text, "this master is %s, not ALIVE", vk_master_status_name(master->status));
        refuse(to, vk_buf_text(&text));
    } else if (!driver) {
        vk_buf_printf(&text, "Driver %s does not exist, or has left the master's history", id);
        refuse(to, vk_buf_text(&text));
    } else {
        bool unsatisfiable =
            driver->state == VK_STATE_SUBMITTED && vk_master_explain_driver(master, driver, &text);
        vk_cluster_send(
            to->channel,
            &(vk_cluster_message){
                VK_CLUSTER_DRIVER_STATE, id, text.size ? vk_buf_text(&text) : driver->error,
                .state = driver->state, .flag = unsatisfiable,
                .location = {driver->worker_id, driver->worker_address, driver->successor}});
    }
    vk_buf_free(&text);
}

static void submit(peer *from, vk_driver_request request)
{
    vk_master_server *server = from->server;
    request.upload = from->upload;
    const char *refusal = vk_master_server_step(
        server, (vk_master_event){VK_MASTER_SUBMIT_DRIVER, .driver = request});
    /* After a failed save the driver may or may not be stored; the next election sweeps. */
    if (refusal && !server->daemon.is_stopping) vk_master_server_erase_upload(server, from->upload);
    from->upload = (vk_upload){0};
    from->uploaded_bytes = 0;
    if (refusal)
        refuse(from, refusal);
    else
        describe_driver(from, server->outcome.id);
}

static bool serve_client(peer *from, const vk_cluster_message *message)
{
    vk_error err;
    switch (message->type) {
    case VK_CLUSTER_REGISTER_WORKER:
        register_as(from, WORKER,
                    (vk_master_event){VK_MASTER_WORKER_REGISTERS, .id = message->id,
                                      .offer = message->offer});
        return true;
    case VK_CLUSTER_REGISTER_APP:
        register_as(
            from, APP,
            (vk_master_event){VK_MASTER_APP_REGISTERS, .id = message->id, .app = message->app});
        return true;
    case VK_CLUSTER_UPLOAD:
        if (!store_piece(from, message->bytes, &err)) throw_out(from, err.message);
        return true;
    case VK_CLUSTER_SUBMIT: submit(from, message->driver); return true;
    case VK_CLUSTER_KILL_DRIVER: {
        const char *refusal = vk_master_server_kill(from->server, message->id);
        if (refusal)
            refuse(from, refusal);
        else
            vk_cluster_send(from->channel,
                            &(vk_cluster_message){VK_CLUSTER_DRIVER_STATE, message->id});
        return true;
    }
    case VK_CLUSTER_UNREGISTER_APP:
        vk_master_server_step(from->server,
                              (vk_master_event){VK_MASTER_APP_ENDS, .id = message->id,
                                                .ending = {message->state, message->text}});
        vk_cluster_send(from->channel, &(vk_cluster_message){VK_CLUSTER_APP_REMOVED});
        return true;
    case VK_CLUSTER_ASK_DRIVER: describe_driver(from, message->id); return true;
    case VK_CLUSTER_ASK_STATE: {
        if (vk_channel_is_full(from->channel)) return false; /* It has not read the last one. */
        vk_buf json = {0};
        vk_master_server_json(from->server, &json);
        vk_cluster_send(from->channel,
                        &(vk_cluster_message){VK_CLUSTER_STATE, .bytes = vk_buf_bytes(&json)});
        vk_buf_free(&json);
        return true;
    }
    default: return false;
    }
}

static bool serve_member(peer *from, const vk_cluster_message *message)
{
    vk_master_event event = {.id = from->id};
    bool is_worker = from->role == WORKER;
    if (message->type == VK_CLUSTER_BEAT) {
        vk_cluster_send(from->channel, message);
        if (!is_worker) return true;
        event.kind = VK_MASTER_WORKER_BEATS;
    } else if (is_worker && message->type == VK_CLUSTER_FETCH_PIECE) {
        send_piece(from, message);
        return true;
    } else if (is_worker && message->type == VK_CLUSTER_REPORT) {
        event.kind = VK_MASTER_WORKER_REPORTS;
        event.report = message->report;
    } else if (is_worker && message->type == VK_CLUSTER_DECOMMISSION) {
        event.kind = VK_MASTER_WORKER_DECOMMISSIONS;
    } else if (!is_worker && message->type == VK_CLUSTER_DEMAND) {
        event.kind = VK_MASTER_APP_DEMANDS;
        event.demand = message->demand;
    } else if (!is_worker && message->type == VK_CLUSTER_EXECUTOR_JOINED) {
        event.kind = VK_MASTER_APP_GAINS_EXECUTOR;
        event.executor = message->number;
    } else if (!is_worker && message->type == VK_CLUSTER_KILL_EXECUTOR) {
        event.kind = VK_MASTER_APP_KILLS_EXECUTOR;
        event.executor = message->number;
    } else if (!is_worker && message->type == VK_CLUSTER_UI_URL) {
        event.kind = VK_MASTER_APP_SHOWS_UI;
        event.ui_url = message->text;
    } else if (!is_worker && message->type == VK_CLUSTER_UNREGISTER_APP) {
        event.kind = VK_MASTER_APP_ENDS;
        event.id = message->id;
        event.ending = (vk_app_ending){message->state, message->text};
    } else {
        return false;
    }
    vk_master_server_step(from->server, event);
    return true;
}

static bool greet(peer *from, const vk_cluster_message *hello)
{
    if (hello->type != VK_CLUSTER_HELLO) return false;
    vk_cluster_message answer = welcome(from->server);
    vk_cluster_send(from->channel, &answer);
    from->role = CLIENT;
    vk_error err;
    if (!vk_handshake_check(&hello->handshake, "it", &err)) throw_out(from, err.message);
    return true;
}

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    peer *from = user;
    vk_cluster_message message;
    vk_error err;
    (void)channel;
    if (from->server->daemon.is_stopping) return;
    vk_arena_reset(&from->server->arena);
    if (!vk_cluster_decode(type, payload, &from->server->arena, &message, &err))
        throw_out(from, err.message);
    else if (!(from->role == STRANGER ? greet
               : from->role == CLIENT ? serve_client
                                      : serve_member)(from, &message))
        throw_out(from, "it sent a message out of turn");
}

static void on_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel;
    if (why->code != VK_OK) vk_log(VK_LOG_WARN, "%s", why->message);
    part_with(user);
}

void vk_master_server_accept(void *user, vk_channel *channel)
{
    static const vk_channel_handlers handlers = {on_frame, on_end};
    peer *from = VK_NEW(peer);
    from->server = user;
    from->channel = channel;
    vk_list_append(&from->server->peers, &from->link);
    vk_channel_set_limits(channel, VK_CLUSTER_MESSAGE_LIMIT, STALL_MS);
    vk_channel_start(channel, &handlers, from);
}
