#include "executor/block_server.h"

#include "base/io/file.h"
#include "base/os/work.h"
#include "base/text/text.h"
#include "executor/storage/catalog.h"
#include "proto/messages.h"

#include <fcntl.h>
#include <lz4.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REQUEST_LIMIT = 512 << 20 };

struct vk_block_server {
    uv_loop_t *loop;
    vk_list clients;
    vk_catalogs catalogs;
    vk_buf plain, packed;
};

typedef struct request {
    vk_link link;
    vk_message message; /* Borrows from `payload`. */
    uint8_t payload[];
} request;

/* The answer to a client's first request. A whole file counts as a single share. */
typedef struct transfer {
    bool begun;
    vk_shares shares;
    vk_buf held;  /* The shares' data. Other clients may push its catalog out meanwhile. */
    size_t next;  /* The share being sent... */
    int64_t sent; /* ...and how much of it. */
    char *path;   /* Of the open file, or NULL. */
    int fd;
    uint32_t map; /* Whose output is being read, and so to blame for a failure. */
} transfer;

typedef struct client {
    vk_link link;
    vk_block_server *server;
    vk_channel *channel;
    char *root;
    vk_list requests;
    transfer current;
} client;

static void close_file(transfer *current)
{
    if (current->path) close(current->fd);
    free(current->path);
    current->path = NULL;
}

static bool open_file(transfer *current, const char *folder, const char *name, vk_error *err)
{
    close_file(current);
    char *path = vk_format("%s/%s", folder, name);
    current->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (current->fd >= 0) {
        current->path = path;
        return true;
    }
    vk_fail_errno(err, "cannot open %s", path);
    free(path);
    return false;
}

static bool is_served(const char *root, const char *folder)
{
    if (!vk_starts_with(folder, root)) return false;
    const char *rest = folder + strlen(root);
    return !*rest || (*rest == '/' && vk_name_is_inside(rest + 1));
}

static bool find_shares(client *self, const vk_get *get, vk_error *err)
{
    transfer *current = &self->current;
    if (!vk_catalogs_find(&self->server->catalogs,
                          &(vk_output_set){get->folder, get->shuffle_id, get->maps}, get->reducer,
                          &current->shares, &current->map, err))
        return false;
    size_t total = 0;
    VK_EACH (share, &current->shares) total += share->data ? (size_t)share->extent.size : 0;
    if (!total) return true;
    uint8_t *at = vk_buf_reserve(&current->held, total);
    VK_EACH (share, &current->shares) {
        if (!share->data) continue;
        share->data = memcpy(at, share->data, (size_t)share->extent.size);
        at += share->extent.size;
    }
    return true;
}

static void remove_files(void *user)
{
    vk_strings *paths = user;
    VK_EACH (path, paths) unlink(*path);
    vk_strings_free(paths);
    free(paths);
}

static void remove_outputs(vk_block_server *server, const vk_get *get)
{
    vk_strings *paths = VK_NEW(vk_strings);
    vk_cursor maps = vk_cursor_over(get->maps);
    for (vk_output_id output; vk_output_id_next(&maps, &output);) {
        vk_file_name name = vk_map_output_name(get->shuffle_id, output.map, output.writer);
        VK_PUSH(paths, vk_format("%s/%s", get->folder, name.text));
    }
    vk_catalogs_forget(&server->catalogs, get->shuffle_id);
    vk_work_start(server->loop, remove_files, NULL, paths);
}

static bool begin(client *self, const vk_message *message, vk_error *err)
{
    transfer *current = &self->current;
    const vk_get *get = &message->get;
    current->begun = true;
    current->map = UINT32_MAX;
    bool whole_file = message->type == VK_MSG_GET_FILE;
    if (!is_served(self->root, get->folder) || (whole_file && !vk_name_is_inside(get->name)))
        return vk_fail(err, VK_DENIED, "%s/%s is outside the folder that is served", get->folder,
                       get->name);
    if (message->type == VK_MSG_REMOVE_OUTPUTS) {
        remove_outputs(self->server, get);
        return true;
    }
    if (!whole_file) return find_shares(self, get, err);
    struct stat status;
    if (!open_file(current, get->folder, get->name, err)) return false;
    if (fstat(current->fd, &status) != 0) return vk_fail_errno(err, "cannot read %s", get->name);
    VK_PUSH(&current->shares, (vk_share){.map = UINT32_MAX, .extent = {0, status.st_size}});
    return true;
}

static bool read_piece(transfer *current, const vk_get *get, vk_buf *piece, vk_error *err)
{
    while (current->next < current->shares.count && piece->size < VK_CHANNEL_PIECE) {
        const vk_share *share = &current->shares.items[current->next];
        if (!share->data && share->map != current->map) {
            current->map = share->map;
            vk_file_name name = vk_map_output_name(get->shuffle_id, share->map, share->writer);
            if (!open_file(current, get->folder, name.text, err)) return false;
        }
        size_t size =
            VK_MIN((size_t)(share->extent.size - current->sent), VK_CHANNEL_PIECE - piece->size);
        uint8_t *into = vk_buf_reserve(piece, size);
        if (share->data)
            memcpy(into, share->data + current->sent, size);
        else if (!vk_fd_read_at(current->fd, into, size, share->extent.offset + current->sent,
                                current->path, err))
            return false;
        piece->size += size;
        current->sent += (int64_t)size;
        if (current->sent == share->extent.size) {
            current->next++;
            current->sent = 0;
        }
    }
    return true;
}

static void send_piece(client *self, vk_bytes plain)
{
    vk_message message = {.type = VK_MSG_PIECE, .piece.data = plain};
    if (vk_channel_key(self->channel)) { /* Within one machine, packing costs more than it saves. */
        uint8_t *packed = vk_buf_reserve(&self->server->packed, plain.size);
        int size = LZ4_compress_default((const char *)plain.data, (char *)packed, (int)plain.size,
                                        (int)plain.size);
        if (size > 0) {
            message.piece.plain_size = (uint32_t)plain.size;
            message.piece.data = (vk_bytes){packed, (size_t)size};
        }
    }
    vk_send(self->channel, &message);
}

static void send_done(client *self, const vk_error *failure)
{
    vk_buf data = {0};
    if (failure) {
        vk_block_size_put(&data, (vk_block_size){self->current.map});
    } else {
        VK_EACH (share, &self->current.shares)
            vk_block_size_put(&data, (vk_block_size){share->map, (uint64_t)share->extent.size});
    }
    vk_send(self->channel, &(vk_message){.type = VK_MSG_DONE,
                                         .answer = {.code = failure ? failure->code : VK_OK,
                                                    .text = failure ? failure->message : NULL,
                                                    .data = vk_buf_bytes(&data)}});
    vk_buf_free(&data);
}

static void end_request(client *self, request *first)
{
    close_file(&self->current);
    VK_VEC_FREE(&self->current.shares);
    vk_buf_free(&self->current.held);
    self->current = (transfer){0};
    vk_list_remove(&self->requests, &first->link);
    free(first);
}

static void pump(client *self)
{
    vk_buf *piece = &self->server->plain;
    while (self->requests.first && !vk_channel_is_full(self->channel)) {
        request *first = VK_LIST_ITEM(self->requests.first, request, link);
        transfer *current = &self->current;
        vk_error err;
        piece->size = 0;
        bool ok = (current->begun || begin(self, &first->message, &err)) &&
                  read_piece(current, &first->message.get, piece, &err);
        if (ok && piece->size) send_piece(self, vk_buf_bytes(piece));
        if (ok && current->next < current->shares.count) continue;
        send_done(self, ok ? NULL : &err);
        end_request(self, first);
    }
}

static void drop_client(client *self)
{
    VK_LIST_EACH (each, &self->requests, request, link) end_request(self, each);

    vk_channel_close(self->channel);
    vk_list_remove(&self->server->clients, &self->link);
    if (!self->server->clients.count) vk_catalogs_free(&self->server->catalogs);
    free(self->root);
    free(self);
}

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    client *self = user;
    request *next = vk_alloc(sizeof *next + payload.size);
    if (payload.size) memcpy(next->payload, payload.data, payload.size);
    vk_error err;
    bool ok =
        vk_message_decode(type, (vk_bytes){next->payload, payload.size}, &next->message, &err);
    if (ok &&
        (type == VK_MSG_GET_FILE || type == VK_MSG_GET_SHUFFLE || type == VK_MSG_REMOVE_OUTPUTS)) {
        vk_list_append(&self->requests, &next->link);
        pump(self);
        return;
    }
    if (ok && type == VK_MSG_OPEN)
        ok = vk_protocol_check(&next->message, "the reader", &err);
    else if (ok)
        ok = vk_fail(&err, VK_INVALID, "a block server takes no message of type %u", type);
    free(next);
    if (ok) return;
    vk_send(channel, &(vk_message){.type = VK_MSG_REFUSED, .text = err.message});
    drop_client(self);
}

static void on_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel, (void)why;
    drop_client(user);
}

static void on_drain(void *user, vk_channel *channel)
{
    (void)channel;
    pump(user);
}

vk_block_server *vk_block_server_new(uv_loop_t *loop)
{
    vk_block_server *server = VK_NEW(vk_block_server);
    server->loop = loop;
    return server;
}

void vk_block_server_forget(vk_block_server *server, uint32_t shuffle_id)
{
    if (server) vk_catalogs_forget(&server->catalogs, shuffle_id);
}

void vk_block_server_free(vk_block_server *server)
{
    if (!server) return;
    VK_LIST_EACH (each, &server->clients, client, link) drop_client(each);
    vk_buf_free(&server->plain);
    vk_buf_free(&server->packed);
    free(server);
}

void vk_block_server_serve(vk_block_server *server, vk_channel *channel, const char *root)
{
    static const vk_channel_handlers handlers = {on_frame, on_end, .on_drain = on_drain};
    char *resolved = realpath(root, NULL); /* As scratch folders' own paths are. */
    client *self = VK_NEW(client);
    *self = (client){
        .server = server, .channel = channel, .root = resolved ? resolved : vk_strdup(root)};
    vk_list_append(&server->clients, &self->link);
    vk_channel_set_limits(channel, REQUEST_LIMIT, 0);
    vk_channel_start(channel, &handlers, self);
}
