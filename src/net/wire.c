#include "net/wire.h"

#include "base/os/clock.h"
#include "base/text/text.h"
#include "net/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>

enum { MOST_KEPT_BYTES = 4 * 1024 * 1024, FOREVER = -1 };

struct vk_wire {
    vk_socket socket;
    char *peer;
    int64_t timeout_ms;
    vk_buf out;
    size_t mark;
    vk_frame_reader in;
};

static bool wait_for(const vk_wire *wire, vk_io wanted, vk_error *err)
{
    struct pollfd watched = {wire->socket.fd, wanted == VK_IO_WANTS_READ ? POLLIN : POLLOUT, 0};
    bool forever = wire->timeout_ms < 0;
    int64_t deadline_ms = forever ? 0 : vk_steady_ms() + wire->timeout_ms;
    for (;;) {
        int64_t left_ms = forever ? -1 : deadline_ms - vk_steady_ms();
        if (!forever && left_ms < 0) left_ms = 0;
        int ready = poll(&watched, 1, (int)VK_MIN(left_ms, INT_MAX));
        if (ready > 0) return true;
        if (ready < 0 && errno != EINTR) return vk_fail_errno(err, "cannot wait");
        if (ready == 0 && left_ms <= INT_MAX)
            return vk_fail(err, VK_TIMEOUT, "no answer within %s",
                           vk_show_time(wire->timeout_ms).text);
    }
}

/* True if the call that gave `result` may go on. */
static bool settle(const vk_wire *wire, vk_io result, vk_error *err)
{
    if (result == VK_IO_DONE) return true;
    if (result == VK_IO_CLOSED) {
        bool cut = vk_frame_reader_unread(&wire->in) > 0;
        return vk_fail(err, cut ? VK_IO : VK_CANCELLED, "%s closed the connection%s", wire->peer,
                       cut ? " in the middle of a frame" : "");
    }
    return (result != VK_IO_FAILED && wait_for(wire, result, err)) ||
           vk_error_wrap(err, "the connection with %s failed", wire->peer);
}

static vk_wire *new_wire(int fd, const char *peer, int64_t timeout_ms)
{
    vk_wire *wire = VK_NEW(vk_wire);
    wire->socket.fd = fd;
    wire->peer = vk_strdup(peer);
    wire->timeout_ms = timeout_ms;
    return wire;
}

vk_wire *vk_wire_adopt(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
    return new_wire(fd, "the other process", FOREVER);
}

static bool connect_tcp(vk_wire *wire, const char *address, vk_error *err)
{
    vk_endpoint endpoint;
    if (!vk_address_split(address, -1, &endpoint, err)) return false;
    struct addrinfo *found = vk_resolve(&endpoint, 0, err);
    if (!found) return false;
    for (const struct addrinfo *next = found; next && wire->socket.fd < 0; next = next->ai_next) {
        wire->socket.fd = vk_dial_tcp(next, err);
        if (wire->socket.fd >= 0 &&
            !(wait_for(wire, VK_IO_WANTS_WRITE, err) && vk_dial_result(wire->socket.fd, err)))
            vk_socket_close(&wire->socket);
    }
    freeaddrinfo(found);
    return wire->socket.fd >= 0;
}

static bool shake_hands(vk_wire *wire, const vk_key *key, vk_error *err)
{
    wire->socket.tls = vk_tls_client(wire->socket.fd, key, err);
    if (!wire->socket.tls) return false;
    for (;;) {
        vk_io result = vk_tls_handshake(wire->socket.tls, err);
        if (result == VK_IO_DONE) return true;
        if (result == VK_IO_FAILED || !wait_for(wire, result, err)) return false;
    }
}

vk_wire *vk_wire_connect(const char *address, const vk_key *key, int64_t timeout_ms, vk_error *err)
{
    vk_wire *wire = new_wire(-1, address, timeout_ms);
    bool ok;
    if (vk_address_is_path(address))
        ok = (wire->socket.fd = vk_dial_path(address, err)) >= 0;
    else if (!key)
        ok = vk_fail(err, VK_INVALID, "TCP needs a key");
    else
        ok = connect_tcp(wire, address, err) && shake_hands(wire, key, err);
    if (ok) return wire;
    vk_error_wrap(err, "cannot connect to %s", address);
    vk_wire_close(wire);
    return NULL;
}

void vk_wire_close(vk_wire *wire)
{
    if (!wire) return;
    vk_socket_close(&wire->socket);
    vk_buf_free(&wire->out);
    vk_buf_free(&wire->in.bytes);
    free(wire->peer);
    free(wire);
}

vk_buf *vk_wire_begin(vk_wire *wire, uint8_t type)
{
    wire->mark = vk_frame_begin(&wire->out, type);
    return &wire->out;
}

void vk_wire_end(vk_wire *wire)
{
    vk_frame_end(&wire->out, wire->mark);
}

bool vk_wire_flush(vk_wire *wire, vk_error *err)
{
    vk_buf *out = &wire->out;
    size_t written = 0;
    while (written < out->size) {
        size_t sent = 0;
        vk_bytes rest = {out->data + written, out->size - written};
        if (!settle(wire, vk_socket_write(&wire->socket, rest, &sent, err), err)) {
            vk_buf_drop_front(out, written);
            return false;
        }
        written += sent;
    }
    if (out->capacity > MOST_KEPT_BYTES) vk_buf_free(out);
    out->size = 0;
    return true;
}

bool vk_wire_send(vk_wire *wire, uint8_t type, vk_bytes payload, vk_error *err)
{
    vk_buf_put(vk_wire_begin(wire, type), payload.data, payload.size);
    vk_wire_end(wire);
    return vk_wire_flush(wire, err);
}

static bool read_more(vk_wire *wire, vk_error *err)
{
    size_t room, got = 0;
    uint8_t *into = vk_frame_reader_room(&wire->in, &room);
    /* A runner waits here for every task: on a blocking socket that is one call, not three. */
    if (!wire->socket.tls && wire->timeout_ms < 0) {
        ssize_t count = recv(wire->socket.fd, into, room, 0);
        if (count > 0) {
            wire->in.bytes.size += (size_t)count;
            return true;
        }
    }
    vk_io result = vk_socket_read(&wire->socket, into, room, &got, err);
    wire->in.bytes.size += got;
    return settle(wire, result, err);
}

bool vk_wire_receive(vk_wire *wire, vk_frame *frame, vk_error *err)
{
    for (;;) {
        vk_frame_result result = vk_frame_reader_next(&wire->in, VK_FRAME_LIMIT, frame, err);
        if (result == VK_FRAME_READY) return true;
        if (result == VK_FRAME_REFUSED) return settle(wire, VK_IO_FAILED, err);
        if (!read_more(wire, err)) return false;
    }
}

bool vk_wire_has_frame(const vk_wire *wire)
{
    vk_frame_reader preview = wire->in;
    vk_frame frame;
    vk_error err;
    return vk_frame_reader_next(&preview, VK_FRAME_LIMIT, &frame, &err) != VK_FRAME_INCOMPLETE;
}
