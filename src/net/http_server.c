#include "net/http_server.h"

#include "base/log.h"
#include "base/os/thread.h"
#include "base/text/text.h"
#include "net/address.h"
#include "net/http_daemon.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <uv.h>

struct vk_http_server {
    vk_http_daemon daemon;
    char *token, *host, *url;
    char machine_name[256];
    int port;
    int listener; /* -1 once the daemon has it. */

    /* On its own thread: */
    pthread_t thread;
    int stop;

    /* On a loop: */
    uv_loop_t *loop;
    uv_poll_t first_client, traffic;
    uv_timer_t timer;
    int open_handles;
};

static void destroy(vk_http_server *server)
{
    if (server->listener >= 0) close(server->listener);
    if (server->stop >= 0) close(server->stop);
    vk_strings_free(&server->daemon.viewers);
    free(server->token);
    free(server->host);
    free(server->url);
    free(server);
}

/* The first client has come. Returns the descriptor to watch from now on, or -1. */
static int wake(vk_http_server *server)
{
    vk_error err;
    int traffic = vk_http_daemon_start(&server->daemon, server->listener, &err);
    if (server->daemon.running) {
        server->listener = -1;
    } else {
        vk_log(VK_LOG_ERROR, "cannot serve %s: %s", server->url, err.message);
        shutdown(server->listener, SHUT_RDWR); /* So that clients are refused, not kept waiting. */
    }
    return traffic;
}

/* ---- On a thread ---- */

static void *serve(void *argument)
{
    vk_http_server *server = argument;
    struct pollfd watched[] = {{server->stop, POLLIN, 0}, {server->listener, POLLIN, 0}};
    for (int wait_ms = -1;;) {
        if (poll(watched, VK_COUNT(watched), wait_ms) < 0) continue;
        if (watched[0].revents) break;
        if (!server->daemon.running) watched[1].fd = wake(server);
        if (watched[1].fd >= 0) wait_ms = vk_http_daemon_run(&server->daemon);
    }
    vk_http_daemon_stop(&server->daemon);
    return NULL;
}

static bool start_thread(vk_http_server *server, vk_error *err)
{
    server->stop = eventfd(0, EFD_CLOEXEC);
    if (server->stop < 0) return vk_fail_errno(err, "cannot start the HTTP server");
    return vk_thread_start(&server->thread, serve, server, err);
}

/* ---- On a loop ---- */

static void on_timer(uv_timer_t *timer)
{
    vk_http_server *server = timer->data;
    int wait_ms = vk_http_daemon_run(&server->daemon);
    if (wait_ms < 0)
        uv_timer_stop(timer);
    else
        uv_timer_start(timer, on_timer, (uint64_t)VK_MAX(wait_ms, 1), 0);
}

static void on_traffic(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    on_timer(&((vk_http_server *)handle->data)->timer);
}

static bool watch(vk_http_server *server, uv_poll_t *handle, int fd, uv_poll_cb callback)
{
    if (fd < 0 || uv_poll_init(server->loop, handle, fd) != 0) return false;
    handle->data = server;
    server->open_handles++;
    uv_poll_start(handle, UV_READABLE, callback);
    return true;
}

static void on_closed(uv_handle_t *handle)
{
    vk_http_server *server = handle->data;
    if (--server->open_handles == 0) destroy(server);
}

static void close_handle(void *handle)
{
    if (((uv_handle_t *)handle)->data && !uv_is_closing(handle)) uv_close(handle, on_closed);
}

static void on_first_client(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    vk_http_server *server = handle->data;
    close_handle(handle);
    if (watch(server, &server->traffic, wake(server), on_traffic)) on_timer(&server->timer);
}

static bool join_loop(vk_http_server *server, vk_error *err)
{
    if (!watch(server, &server->first_client, server->listener, on_first_client))
        return vk_fail(err, VK_IO, "cannot watch the HTTP server's socket");
    uv_timer_init(server->loop, &server->timer);
    server->timer.data = server;
    server->open_handles++;
    return true;
}

/* ---- The port ---- */

typedef union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} socket_address;

static bool is_loopback(const socket_address *address)
{
    if (address->any.sa_family == AF_INET) return ntohl(address->four.sin_addr.s_addr) >> 24 == 127;
    const struct in6_addr *six = &address->six.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(six) || (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == 127);
}

/* Prefers IPv4. A literal address needs no resolver, which would cost a job's start. */
static bool resolve(const char *host, socket_address *address, vk_error *err)
{
    if (uv_ip4_addr(host, 0, &address->four) == 0 || uv_ip6_addr(host, 0, &address->six) == 0)
        return true;
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(host, NULL, &hints, &found);
    if (failure)
        return vk_fail(err, VK_INVALID, "cannot listen on %s: %s", host, gai_strerror(failure));
    const struct addrinfo *best = found;
    while (best->ai_family != AF_INET && best->ai_next) best = best->ai_next;
    memcpy(address, best->ai_addr, VK_MIN(best->ai_addrlen, sizeof *address));
    freeaddrinfo(found);
    return true;
}

/* Returns the socket and updates the address's port, or returns -1 with errno set. */
static int listen_at(socket_address *address, int port)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    address->four.sin_port = htons((uint16_t)port); /* Both families keep it in one place. */
    socklen_t size = address->any.sa_family == AF_INET ? sizeof address->four : sizeof address->six;
    if (bind(fd, &address->any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &address->any, &size) == 0)
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

static bool take_port(vk_http_server *server, const vk_http_server_options *options, vk_error *err)
{
    socket_address address;
    if (options->port < 0 || options->port > UINT16_MAX)
        return vk_fail(err, VK_INVALID, "the port %d is not in 0..65535", options->port);
    if (!resolve(server->host, &address, err)) return false;
    server->daemon.guard.beyond_loopback = !is_loopback(&address);
    if (server->daemon.guard.beyond_loopback && !server->token)
        return vk_fail(err, VK_INVALID,
                       "serving HTTP on %s, beyond loopback, needs a token (vonk.ui.token)",
                       server->host);
    if (server->daemon.guard.beyond_loopback && options->wants_https)
        return vk_fail(err, VK_UNSUPPORTED,
                       "the spark.ssl settings ask for TLS, but pages on %s would be plain HTTP: "
                       "put a TLS proxy before them, and turn those settings off",
                       server->host);

    int last = options->port + VK_MIN(VK_MAX(options->port_retries, 0), UINT16_MAX - options->port);
    for (int port = options->port; port <= last; port++) {
        server->listener = listen_at(&address, port);
        if (server->listener >= 0) {
            server->port = ntohs(address.four.sin_port);
            return true;
        }
        if (errno != EADDRINUSE)
            return vk_fail_errno(err, "cannot listen on port %d of %s", port, server->host);
    }
    if (last == options->port)
        return vk_fail(err, VK_EXISTS, "port %d of %s is in use", last, server->host);
    return vk_fail(err, VK_EXISTS, "ports %d to %d of %s are in use", options->port, last,
                   server->host);
}

static char *url_of(const vk_http_server *server, const char *public_host)
{
    if (!public_host || vk_host_is_loopback(public_host)) public_host = server->machine_name;
    const char *host = vk_host_is_wildcard(server->host) ? public_host : server->host;
    return vk_format(strchr(host, ':') ? "http://[%s]:%d" : "http://%s:%d", host, server->port);
}

vk_http_server *vk_http_server_open(const vk_http_server_options *options, vk_error *err)
{
    vk_endpoint place;
    if (!vk_host_read(options->host ? options->host : "127.0.0.1", &place, err)) return NULL;
    vk_http_server *server = VK_NEW(vk_http_server);
    server->listener = server->stop = -1;
    server->loop = options->loop;
    server->token = options->token && *options->token ? vk_strdup(options->token) : NULL;
    server->host = vk_strdup(place.host);
    gethostname(server->machine_name, sizeof server->machine_name - 1);
    server->daemon = (vk_http_daemon){{server->token, server->host, server->machine_name},
                                      options->handler,
                                      options->user,
                                      options->concurrent && !options->loop};
    server->daemon.guard.pages_change = options->pages_change;
    vk_split(options->viewers ? options->viewers : "", ',', &server->daemon.viewers);

    if (take_port(server, options, err)) {
        server->url = url_of(server, options->public_host);
        if (server->loop ? join_loop(server, err) : start_thread(server, err)) return server;
    }
    destroy(server);
    return NULL;
}

int vk_http_server_port(const vk_http_server *server)
{
    return server->port;
}

const char *vk_http_server_url(const vk_http_server *server)
{
    return server->url;
}

void vk_http_server_close(vk_http_server *server)
{
    if (!server) return;
    if (!server->loop) {
        eventfd_write(server->stop, 1);
        pthread_join(server->thread, NULL);
        destroy(server);
        return;
    }
    close_handle(&server->first_client);
    close_handle(&server->traffic);
    close_handle(&server->timer);
    vk_http_daemon_stop(&server->daemon);
}
