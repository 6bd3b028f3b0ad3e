#include "executor/fetcher.h"

#include "base/io/file.h"
#include "base/log.h"
#include "base/memory/list.h"
#include "base/memory/map.h"
#include "base/text/text.h"

#include <fcntl.h>
#include <lz4.h>
#include <unistd.h>

enum { FIRST_INQUIRY_MS = 20, LONGEST_INQUIRY_MS = 5000 };

struct vk_fetcher {
    uv_loop_t *loop;
    vk_key key;
    int64_t timeout_ms, retries, retry_wait_ms;
    vk_unreachable_handler *on_unreachable;
    void *user;
    vk_strmap servers;
    vk_buf plain;
};

typedef struct fetch {
    vk_link link;
    uint8_t type;
    vk_buf request;
    int64_t retries;
    char *path;
    int fd;
    vk_error *failure; /* Of our own writing; the rest of the answer is then skipped. */
    vk_fetch_handler *on_done;
    void *user;
} fetch;

typedef struct server {
    vk_fetcher *fetcher;
    char *address;
    vk_channel *channel; /* NULL between two tries. */
    uv_timer_t timer;    /* For its silence, or for the pause between two tries. */
    char *last_failure;  /* Why its last connection failed, until it answers again. */
    uint64_t retry_at_ms, inquiry_ms;
    vk_list fetches; /* In the order of their answers. */
} server;

static void store(fetch *self, vk_bytes bytes)
{
    if (self->failure || !self->path) return;
    vk_error err;
    if (self->fd < 0) self->fd = open(self->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = self->fd >= 0 ? vk_fd_write(self->fd, bytes, self->path, &err)
                            : vk_fail_errno(&err, "cannot create %s", self->path);
    if (!ok) self->failure = vk_memdup(&err, sizeof err);
}

static void finish(server *peer, fetch *self, const vk_error *failure, vk_bytes data)
{
    vk_list_remove(&peer->fetches, &self->link);
    if (!failure) store(self, (vk_bytes){0}); /* An empty answer still makes a file. */
    if (!failure) failure = self->failure;
    if (self->fd >= 0) close(self->fd);
    if (self->fd >= 0 && failure) unlink(self->path);
    self->on_done(self->user, failure, data);
    vk_buf_free(&self->request);
    free(self->failure);
    free(self->path);
    free(self);
}

static void on_closed(uv_handle_t *timer)
{
    server *peer = timer->data;
    free(peer->address);
    free(peer->last_failure);
    free(peer);
}

static void drop_server(server *peer, vk_code code, const char *reason)
{
    vk_error err;
    vk_fail(&err, code, "cannot fetch from %s: %s", peer->address, reason);
    vk_strmap_remove(&peer->fetcher->servers, peer->address);
    vk_channel_abort(peer->channel);
    VK_LIST_EACH (each, &peer->fetches, fetch, link) finish(peer, each, &err, (vk_bytes){0});
    uv_close((uv_handle_t *)&peer->timer, on_closed);
}

static void connect_to(server *peer);

static void on_pause(uv_timer_t *timer)
{
    server *peer = timer->data;
    uint64_t now_ms = uv_now(timer->loop);
    if (now_ms >= peer->retry_at_ms) {
        connect_to(peer);
    } else {
        uv_timer_start(timer, on_pause, VK_MIN(peer->inquiry_ms, peer->retry_at_ms - now_ms), 0);
        peer->inquiry_ms = VK_MIN(2 * peer->inquiry_ms, LONGEST_INQUIRY_MS);
    }
    peer->fetcher->on_unreachable(peer->fetcher->user, peer->address);
}

/* Answers come in order, so only the first fetch can have stored anything. */
static void start_over(fetch *first)
{
    if (first->fd < 0) return;
    close(first->fd);
    unlink(first->path);
    first->fd = -1;
}

/* The first fetch has waited longest, and the others share its fate: one failure makes the driver
 * write off all that the server holds. */
static void lose_connection(server *peer, const char *reason)
{
    const vk_fetcher *fetcher = peer->fetcher;
    fetch *first = VK_LIST_ITEM(peer->fetches.first, fetch, link);
    if (!first || first->retries++ == fetcher->retries) {
        drop_server(peer, VK_FETCH, reason);
        return;
    }
    free(peer->last_failure);
    peer->last_failure = vk_strdup(reason);
    vk_channel_abort(peer->channel);
    peer->channel = NULL;
    start_over(first);
    peer->retry_at_ms = uv_now(fetcher->loop) + (uint64_t)fetcher->retry_wait_ms;
    peer->inquiry_ms = FIRST_INQUIRY_MS;
    uv_timer_start(&peer->timer, on_pause, 0, 0);
}

void vk_fetcher_give_up(vk_fetcher *fetcher, const char *address)
{
    server *peer = vk_strmap_get(&fetcher->servers, address);
    if (peer && peer->last_failure) drop_server(peer, VK_FETCH, peer->last_failure);
}

static void on_silence(uv_timer_t *timer)
{
    server *peer = timer->data;
    if (!peer->fetches.count) return;
    vk_error err;
    vk_fail(&err, VK_FETCH, "no answer within %s (spark.network.timeout)",
            vk_show_time(peer->fetcher->timeout_ms).text);
    lose_connection(peer, err.message);
}

static void expect_answer(server *peer)
{
    uv_timer_start(&peer->timer, on_silence, (uint64_t)peer->fetcher->timeout_ms, 0);
}

static bool take_piece(server *peer, fetch *first, const vk_message *message)
{
    vk_bytes data = message->piece.data;
    uint32_t size = message->piece.plain_size;
    if (size > VK_CHANNEL_PIECE || data.size > VK_CHANNEL_PIECE) return false;
    if (size) {
        uint8_t *plain = vk_buf_reserve(&peer->fetcher->plain, size);
        if (LZ4_decompress_safe((const char *)data.data, (char *)plain, (int)data.size,
                                (int)size) != (int)size)
            return false;
        data = (vk_bytes){plain, size};
    }
    store(first, data);
    return true;
}

static void take_done(server *peer, fetch *first, const vk_answer *answer)
{
    vk_error err;
    if (answer->code) vk_fail(&err, VK_FETCH, "%s says: %s", peer->address, answer->text);
    finish(peer, first, answer->code ? &err : NULL, answer->data);
}

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)channel;
    server *peer = user;
    fetch *first = VK_LIST_ITEM(peer->fetches.first, fetch, link);
    expect_answer(peer);
    free(peer->last_failure);
    peer->last_failure = NULL;
    vk_message message;
    vk_error err;
    if (!vk_message_decode(type, payload, &message, &err))
        drop_server(peer, VK_FETCH, err.message);
    else if (type == VK_MSG_REFUSED)
        drop_server(peer, VK_FETCH, message.text);
    else if (first && type == VK_MSG_DONE)
        take_done(peer, first, &message.answer);
    else if (!first || type != VK_MSG_PIECE || !take_piece(peer, first, &message))
        drop_server(peer, VK_FETCH, "its answer is malformed");
}

static void on_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel;
    if (why->code == VK_DENIED) /* Another application has the address now. */
        drop_server(user, VK_FETCH, why->message);
    else
        lose_connection(user, why->message);
}

static void ask(const server *peer, const fetch *self)
{
    vk_channel_send(peer->channel, self->type, vk_buf_bytes(&self->request));
}

static void connect_to(server *peer)
{
    static const vk_channel_handlers handlers = {on_frame, on_end};
    const vk_fetcher *fetcher = peer->fetcher;
    if (peer->last_failure) vk_log(VK_LOG_WARN, "Trying again to fetch: %s", peer->last_failure);
    peer->channel =
        vk_channel_connect(fetcher->loop, peer->address, &fetcher->key, fetcher->timeout_ms);
    vk_channel_start(peer->channel, &handlers, peer);
    vk_send(peer->channel, &(vk_message){.type = VK_MSG_OPEN, .hello = {VK_PROTOCOL, VK_VERSION}});
    VK_LIST_EACH (each, &peer->fetches, fetch, link) ask(peer, each);
    expect_answer(peer);
}

static server *reach(vk_fetcher *fetcher, const char *address)
{
    server *peer = vk_strmap_get(&fetcher->servers, address);
    if (peer) return peer;
    peer = VK_NEW(server);
    peer->fetcher = fetcher;
    peer->address = vk_strdup(address);
    uv_timer_init(fetcher->loop, &peer->timer);
    peer->timer.data = peer;
    vk_strmap_put(&fetcher->servers, address, peer);
    connect_to(peer);
    return peer;
}

void vk_fetch(vk_fetcher *fetcher, const char *address, const vk_message *request,
              const char *to_path, vk_fetch_handler *on_done, void *user)
{
    server *peer = reach(fetcher, address);
    fetch *self = VK_NEW(fetch);
    *self = (fetch){.type = (uint8_t)request->type,
                    .path = to_path ? vk_strdup(to_path) : NULL,
                    .fd = -1,
                    .on_done = on_done,
                    .user = user};
    vk_message_encode(request, &self->request);
    if (!peer->fetches.count) expect_answer(peer);
    vk_list_append(&peer->fetches, &self->link);
    if (peer->channel) ask(peer, self);
}

void vk_fetch_file(vk_fetcher *fetcher, vk_location from, const char *name, const char *to_path,
                   vk_fetch_handler *on_done, void *user)
{
    vk_message request = {.type = VK_MSG_GET_FILE, .get = {from.folder, name}};
    vk_fetch(fetcher, from.address, &request, to_path, on_done, user);
}

vk_fetcher *vk_fetcher_new(uv_loop_t *loop, const vk_key *key, const vk_conf *conf,
                           vk_unreachable_handler *on_unreachable, void *user)
{
    vk_fetcher *fetcher = VK_NEW(vk_fetcher);
    *fetcher = (vk_fetcher){.loop = loop,
                            .key = *key,
                            .timeout_ms = vk_conf_int(conf, VK_SET_NETWORK_TIMEOUT),
                            .retries = vk_conf_int(conf, VK_SET_FETCH_RETRIES),
                            .retry_wait_ms = vk_conf_int(conf, VK_SET_FETCH_RETRY_WAIT),
                            .on_unreachable = on_unreachable,
                            .user = user};
    return fetcher;
}

void vk_fetcher_free(vk_fetcher *fetcher)
{
    if (!fetcher) return;
    while (fetcher->servers.first)
        drop_server(fetcher->servers.first->value, VK_CANCELLED, "this process is stopping");
    vk_strmap_free(&fetcher->servers);
    vk_buf_free(&fetcher->plain);
    free(fetcher);
}
