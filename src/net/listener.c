#include "base/log.h"
#include "base/memory/list.h"
#include "net/accepted.h"
#include "net/dial.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HANDSHAKE_MS = 5000,
    MOST_STRANGERS = 2048,
    ACCEPTS_PER_TURN = 64,
    REST_MS = 100, /* When the process is out of descriptors. */
    WARNINGS_PER_MINUTE = 20,
};

/* A peer that has not proved a key yet. */
typedef struct stranger {
    vk_link link;
    vk_listener *listener;
    vk_dial *dial;
    vk_address address;
} stranger;

struct vk_listener {
    uv_poll_t poll;
    uv_timer_t rest;
    int open_handles;
    int fd, port;
    char *address;
    vk_keys keys;
    vk_list strangers;
    uint64_t warning_minute;
    int warnings;
    vk_accept_handler *on_accept; /* NULL once it is closed. */
    void *user;
};

/* Anyone who can reach the port can cause these, so they must not be able to fill the log. */
static void warn_of(vk_listener *listener, const char *peer, const char *reason)
{
    uint64_t minute = uv_now(listener->rest.loop) / 60000;
    if (minute != listener->warning_minute) listener->warnings = 0;
    listener->warning_minute = minute;
    if (listener->warnings == WARNINGS_PER_MINUTE) return;
    listener->warnings++;
    vk_log(VK_LOG_WARN, "refused a connection from %s to %s: %s", peer, listener->address, reason);
}

static void forget(stranger *peer)
{
    vk_list_remove(&peer->listener->strangers, &peer->link);
    free(peer);
}

static bool drop_oldest_stranger(vk_listener *listener)
{
    stranger *oldest = VK_LIST_ITEM(listener->strangers.first, stranger, link);
    if (!oldest) return false;
    vk_dial_cancel(oldest->dial);
    forget(oldest);
    return true;
}

static void on_handshake(void *user, vk_socket socket, const vk_error *failure)
{
    stranger *peer = user;
    vk_listener *listener = peer->listener;
    vk_address address = peer->address;
    forget(peer);
    if (failure)
        warn_of(listener, address.text, failure->message);
    else
        listener->on_accept(listener->user,
                            vk_channel_accepted(listener->rest.loop, socket, address.text));
}

static void greet_tcp(vk_listener *listener, int fd, const vk_endpoint *from)
{
    if (listener->strangers.count == MOST_STRANGERS) drop_oldest_stranger(listener);
    vk_tune_tcp(fd);
    stranger *peer = VK_NEW(stranger);
    peer->listener = listener;
    peer->address = vk_address_of(from->host, from->port);
    peer->dial =
        vk_dial_in(listener->rest.loop, fd, &listener->keys, HANDSHAKE_MS, on_handshake, peer);
    vk_list_append(&listener->strangers, &peer->link);
}

static void greet_unix(vk_listener *listener, int fd)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        (peer.uid != geteuid() && peer.uid != 0)) {
        warn_of(listener, "this machine", "it belongs to another user");
        close(fd);
        return;
    }
    char *name = vk_format("process %d", (int)peer.pid);
    vk_channel *channel = vk_channel_accepted(listener->rest.loop, (vk_socket){.fd = fd}, name);
    free(name);
    listener->on_accept(listener->user, channel);
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void on_rested(uv_timer_t *timer)
{
    vk_listener *listener = timer->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_connection);
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    vk_listener *listener = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN && listener->on_accept; i++) {
        struct sockaddr_storage address = {0};
        socklen_t size = sizeof address;
        int fd =
            accept4(listener->fd, (struct sockaddr *)&address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno != EMFILE && errno != ENFILE) return;
            warn_of(listener, "a new peer", "too many files are open (ulimit -n)");
            if (drop_oldest_stranger(listener)) return;
            uv_poll_stop(poll);
            uv_timer_start(&listener->rest, on_rested, REST_MS, 0);
            return;
        }
        vk_endpoint from = {"an unknown host", 0};
        if (listener->port) {
            vk_endpoint_from(&address, size, &from);
            greet_tcp(listener, fd, &from);
        } else {
            greet_unix(listener, fd);
        }
    }
}

static int listen_failed(int fd, vk_error *err)
{
    vk_fail(err, errno == EADDRINUSE ? VK_EXISTS : VK_IO, "%s", strerror(errno));
    if (fd >= 0) close(fd);
    return -1;
}

static int bind_unix(int fd, const struct sockaddr_un *address)
{
    return bind(fd, (const struct sockaddr *)address, sizeof *address);
}

static int listen_on_path(const char *path, vk_error *err)
{
    char *folder = vk_strndup(path, (size_t)(strrchr(path, '/') - path) + 1);
    struct stat status;
    int result = stat(folder, &status);
    free(folder);
    if (result != 0) return listen_failed(-1, err);
    if (status.st_mode & (S_IRWXG | S_IRWXO)) {
        vk_fail(err, VK_DENIED, "its folder is open to other users");
        return -1;
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || vk_call_with_path(bind_unix, fd, path) != 0 || listen(fd, SOMAXCONN) != 0)
        return listen_failed(fd, err);
    return fd;
}

static int listen_on(const struct addrinfo *address, int *port, vk_error *err)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    vk_endpoint actual;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        !vk_endpoint_from(&bound, size, &actual))
        return listen_failed(fd, err);
    *port = actual.port;
    return fd;
}

/* Fills in the port that it got. */
static int listen_on_tcp(vk_endpoint *endpoint, vk_error *err)
{
    struct addrinfo *found = vk_resolve(endpoint, 0, err);
    if (!found) return -1;
    int fd = listen_on(found, &endpoint->port, err);
    for (const struct addrinfo *next = found->ai_next; next && fd < 0 && err->code != VK_EXISTS;
         next = next->ai_next)
        fd = listen_on(next, &endpoint->port, err);
    freeaddrinfo(found);
    return fd;
}

vk_listener *vk_listen(uv_loop_t *loop, const char *address, const vk_key *key,
                       vk_accept_handler *on_accept, void *user, vk_error *err)
{
    vk_endpoint endpoint = {0};
    int fd = -1;
    if (vk_address_is_path(address))
        fd = listen_on_path(address, err);
    else if (vk_address_split(address, -1, &endpoint, err))
        fd = listen_on_tcp(&endpoint, err);
    if (fd < 0) {
        vk_error_wrap(err, "cannot listen on %s", address);
        return NULL;
    }

    vk_listener *listener = VK_NEW(vk_listener);
    listener->fd = fd;
    listener->port = endpoint.port;
    listener->address = endpoint.port ? vk_strdup(vk_address_of(endpoint.host, endpoint.port).text)
                                      : vk_strdup(address);
    listener->on_accept = on_accept;
    listener->user = user;
    if (key) vk_listener_add_key(listener, key);
    VK_ASSERT(uv_poll_init(loop, &listener->poll, fd) == 0);
    uv_timer_init(loop, &listener->rest);
    listener->poll.data = listener->rest.data = listener;
    listener->open_handles = 2;
    uv_poll_start(&listener->poll, UV_READABLE, on_connection);
    return listener;
}

const char *vk_listener_address(const vk_listener *listener)
{
    return listener->address;
}

int vk_listener_port(const vk_listener *listener)
{
    return listener->port;
}

void vk_listener_add_key(vk_listener *listener, const vk_key *key)
{
    VK_PUSH(&listener->keys, *key);
}

void vk_listener_remove_key(vk_listener *listener, const vk_key *key)
{
    for (size_t i = listener->keys.count; i-- > 0;)
        if (vk_key_equal(&listener->keys.items[i], key)) VK_REMOVE(&listener->keys, i);
}

static void on_handle_closed(uv_handle_t *handle)
{
    vk_listener *listener = handle->data;
    if (--listener->open_handles) return;
    VK_VEC_FREE(&listener->keys);
    free(listener->address);
    free(listener);
}

void vk_listener_close(vk_listener *listener)
{
    if (!listener) return;
    listener->on_accept = NULL;
    while (drop_oldest_stranger(listener)) continue;
    uv_close((uv_handle_t *)&listener->poll, on_handle_closed);
    uv_close((uv_handle_t *)&listener->rest, on_handle_closed);
    close(listener->fd);
    if (!listener->port) unlink(listener->address);
}
