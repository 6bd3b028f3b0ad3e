/* Non-blocking sockets, plain or under TLS: what channels, listeners and wires share.
 * Private to net/. One thread at a time for each socket. */
#pragma once

#include "base/memory/buf.h"
#include "net/address.h"
#include "net/key.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef enum vk_io {
    VK_IO_DONE,
    VK_IO_WANTS_READ,
    VK_IO_WANTS_WRITE,
    VK_IO_CLOSED, /* By the peer. */
    VK_IO_FAILED, /* The error is filled. */
} vk_io;

typedef struct vk_socket {
    int fd;             /* -1 if there is none. */
    struct vk_tls *tls; /* NULL if it is plain. */
} vk_socket;

vk_io vk_socket_read(vk_socket *socket, void *into, size_t size, size_t *got, vk_error *err);
vk_io vk_socket_write(vk_socket *socket, vk_bytes bytes, size_t *sent, vk_error *err);
void vk_socket_close(vk_socket *socket);

/* The same beneath TLS. */
vk_io vk_fd_receive(int fd, void *into, size_t size, size_t *got, vk_error *err);
vk_io vk_fd_send(int fd, vk_bytes bytes, size_t *sent, vk_error *err);

/* These return a descriptor or -1. A TCP connection is complete when it becomes writable, and
 * vk_dial_result then says how it went. */
int vk_dial_path(const char *path, vk_error *err);
int vk_dial_tcp(const struct addrinfo *to, vk_error *err);
bool vk_dial_result(int fd, vk_error *err);
void vk_tune_tcp(int fd);

/* Blocks on a name, unless `flags` has AI_NUMERICHOST. Release with freeaddrinfo. */
struct addrinfo *vk_resolve(const vk_endpoint *endpoint, int flags, vk_error *err);
bool vk_endpoint_from(const struct sockaddr_storage *address, socklen_t size, vk_endpoint *out);

/* Calls bind or connect. A path too long for sockaddr_un goes through its folder's descriptor. */
typedef int vk_socket_call(int fd, const struct sockaddr_un *address);
int vk_call_with_path(vk_socket_call *call, int fd, const char *path);
