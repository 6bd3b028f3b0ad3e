#include "executor/fetcher.h"

#include "base/file.h"
#include "base/list.h"
#include "base/map.h"
#include "base/text.h"

#include <fcntl.h>
#include <lz4.h>
#include <unistd.h>

struct vk_fetcher {
    uv_loop_t *loop;
    vk_key key;
    int64_t timeout_ms;
    vk_strmap servers;
    vk_buf plain;
};

typedef struct fetch {
    vk_link link;
    char *path;
    int fd;
    vk_error *failure; /* Of our own writing; the rest of the answer is then skipped. */
    vk_fetch_handler *on_done;
    void *user;
} fetch;

typedef struct server {
    vk_fetcher *fetcher;
    char *address;
    vk_channel *channel;
    uv_timer_t silence;
    vk_list fetches; /* In the order of their answers. */
} server;

static void store(fetch *self, vk_bytes bytes)
{
    if (self->failure) return;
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
    free(self->failure);
    free(self->path);
    free(self);
}

static void on_closed(uv_handle_t *timer)
{
    server *peer = timer->data;
    free(peer->address);
    free(peer);
}

static void drop_server(server *peer, vk_code code, const char *reason)
{
    vk_error err;
    vk_fail(&err, code, "cannot fetch from %s: %s", peer->address, reason);
    vk_strmap_remove(&peer->fetcher->servers, peer->address);
    vk_channel_abort(peer->channel);
    VK_LIST_EACH (each, &peer->fetches, fetch, link) finish(peer, each, &err, (vk_bytes){0});
    uv_close((uv_handle_t *)&peer->silence, on_closed);
}

static void on_silence(uv_timer_t *timer)
{
    server *peer = timer->data;
    if (!peer->fetches.count) return;
    vk_error err;
    vk_fail(&err, VK_FETCH, "no answer within %s (spark.network.timeout)",
            vk_show_time(peer->fetcher->timeout_ms).text);
    drop_server(peer, VK_FETCH, err.message);
}

static void expect_answer(server *peer)
{
    uv_timer_start(&peer->silence, on_silence, (uint64_t)peer->fetcher->timeout_ms, 0);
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
    drop_server(user, VK_FETCH, why->message);
}

static server *reach(vk_fetcher *fetcher, const char *address)
{
    static const vk_channel_handlers handlers = {on_frame, on_end};
    server *peer = vk_strmap_get(&fetcher->servers, address);
    if (peer) return peer;
    peer = VK_NEW(server);
    peer->fetcher = fetcher;
    peer->address = vk_strdup(address);
    uv_timer_init(fetcher->loop, &peer->silence);
    peer->silence.data = peer;
    peer->channel = vk_channel_connect(fetcher->loop, address, &fetcher->key, fetcher->timeout_ms);
    vk_channel_start(peer->channel, &handlers, peer);
    vk_send(peer->channel, &(vk_message){.type = VK_MSG_OPEN, .hello = {VK_PROTOCOL, VK_VERSION}});
    vk_strmap_put(&fetcher->servers, address, peer);
    return peer;
}

void vk_fetch(vk_fetcher *fetcher, const char *address, const vk_message *request,
              const char *to_path, vk_fetch_handler *on_done, void *user)
{
    server *peer = reach(fetcher, address);
    fetch *self = VK_NEW(fetch);
    *self = (fetch){.path = vk_strdup(to_path), .fd = -1, .on_done = on_done, .user = user};
    if (!peer->fetches.count) expect_answer(peer);
    vk_list_append(&peer->fetches, &self->link);
    vk_send(peer->channel, request);
}

void vk_fetch_file(vk_fetcher *fetcher, vk_place from, const char *name, const char *to_path,
                   vk_fetch_handler *on_done, void *user)
{
    vk_message request = {.type = VK_MSG_GET_FILE, .get = {from.folder, name}};
    vk_fetch(fetcher, from.address, &request, to_path, on_done, user);
}

vk_fetcher *vk_fetcher_new(uv_loop_t *loop, const vk_key *key, int64_t timeout_ms)
{
    vk_fetcher *fetcher = VK_NEW(vk_fetcher);
    *fetcher = (vk_fetcher){.loop = loop, .key = *key, .timeout_ms = timeout_ms};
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
