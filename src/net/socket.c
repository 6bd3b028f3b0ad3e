#include "net/socket.h"

#include "net/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

/* A host that vanishes without a word is noticed after two minutes, Spark's network timeout. */
enum { KEEPALIVE_IDLE_S = 60, KEEPALIVE_INTERVAL_S = 10, KEEPALIVE_PROBES = 6 };

static bool fail_plainly(vk_error *err)
{
    return vk_fail(err, VK_IO, "%s", strerror(errno));
}

static vk_io failure(vk_io blocked, vk_error *err)
{
    if (errno == EAGAIN) return blocked;
    if (errno == ECONNRESET || errno == EPIPE) return VK_IO_CLOSED;
    fail_plainly(err);
    return VK_IO_FAILED;
}

vk_io vk_fd_receive(int fd, void *into, size_t size, size_t *got, vk_error *err)
{
    ssize_t count;
    do count = recv(fd, into, size, MSG_DONTWAIT);
    while (count < 0 && errno == EINTR);
    if (count < 0) return failure(VK_IO_WANTS_READ, err);
    *got = (size_t)count;
    return count ? VK_IO_DONE : VK_IO_CLOSED;
}

vk_io vk_fd_send(int fd, vk_bytes bytes, size_t *sent, vk_error *err)
{
    ssize_t count;
    do count = send(fd, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    while (count < 0 && errno == EINTR);
    if (count < 0) return failure(VK_IO_WANTS_WRITE, err);
    *sent = (size_t)count;
    return VK_IO_DONE;
}

vk_io vk_socket_read(vk_socket *socket, void *into, size_t size, size_t *got, vk_error *err)
{
    return socket->tls ? vk_tls_read(socket->tls, into, size, got, err)
                       : vk_fd_receive(socket->fd, into, size, got, err);
}

vk_io vk_socket_write(vk_socket *socket, vk_bytes bytes, size_t *sent, vk_error *err)
{
    return socket->tls ? vk_tls_write(socket->tls, bytes, sent, err)
                       : vk_fd_send(socket->fd, bytes, sent, err);
}

void vk_socket_close(vk_socket *socket)
{
    vk_tls_free(socket->tls);
    if (socket->fd >= 0) close(socket->fd);
    *socket = (vk_socket){.fd = -1};
}

int vk_call_with_path(vk_socket_call *call, int fd, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t room = sizeof address.sun_path;
    if ((size_t)snprintf(address.sun_path, room, "%s", path) < room) return call(fd, &address);

    const char *name = strrchr(path, '/');
    char *folder = vk_strndup(path, (size_t)(name - path) + 1);
    int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    free(folder);
    if (folder_fd < 0) return -1;

    int result = -1;
    errno = ENAMETOOLONG;
    if ((size_t)snprintf(address.sun_path, room, "/proc/self/fd/%d%s", folder_fd, name) < room)
        result = call(fd, &address);
    int reason = errno;
    close(folder_fd);
    errno = reason;
    return result;
}

static int abandon(int fd, vk_error *err)
{
    fail_plainly(err);
    if (fd >= 0) close(fd);
    return -1;
}

static int connect_unix(int fd, const struct sockaddr_un *address)
{
    return connect(fd, (const struct sockaddr *)address, sizeof *address);
}

int vk_dial_path(const char *path, vk_error *err)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd < 0 || vk_call_with_path(connect_unix, fd, path) != 0 ? abandon(fd, err) : fd;
}

int vk_dial_tcp(const struct addrinfo *to, vk_error *err)
{
    int fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS))
        return abandon(fd, err);
    vk_tune_tcp(fd);
    return fd;
}

bool vk_dial_result(int fd, vk_error *err)
{
    int reason = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &reason, &(socklen_t){sizeof reason}) == 0)
        errno = reason;
    return errno == 0 || fail_plainly(err);
}

void vk_tune_tcp(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
}

struct addrinfo *vk_resolve(const vk_endpoint *endpoint, int flags, vk_error *err)
{
    char port[12];
    snprintf(port, sizeof port, "%d", endpoint->port);
    /* Machines disagree on which family localhost has first; this way both ends agree. */
    const char *host = strcmp(endpoint->host, "localhost") == 0 ? "127.0.0.1" : endpoint->host;
    struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int result = getaddrinfo(host, port, &hints, &found);
    if (result == 0) return found;
    vk_fail(err, VK_IO, "%s", gai_strerror(result));
    return NULL;
}

bool vk_endpoint_from(const struct sockaddr_storage *address, socklen_t size, vk_endpoint *out)
{
    if (address->ss_family != AF_INET && address->ss_family != AF_INET6) return false;
    out->port =
        ntohs(address->ss_family == AF_INET ? ((const struct sockaddr_in *)address)->sin_port
                                            : ((const struct sockaddr_in6 *)address)->sin6_port);
    return getnameinfo((const struct sockaddr *)address, size, out->host, sizeof out->host, NULL, 0,
                       NI_NUMERICHOST) == 0;
}
