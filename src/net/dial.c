#include "net/dial.h"

#include "base/os/work.h"
#include "base/text/text.h"

/* When a whole cluster connects at once, timing its peers out would only make them all start over.
 */
enum { KNOWN_CLIENT_MS = 30000 };

struct vk_dial {
    uv_timer_t timer; /* The deadline, or the turn in which an early result is handed over. */
    uv_poll_t *poll;  /* A new one for each address tried. */
    vk_endpoint endpoint;
    struct addrinfo *addresses;
    const struct addrinfo *untried;
    vk_error lookup_failure; /* With `addresses`, another thread's while `looking_up`. */
    bool looking_up, timer_closed;

    vk_socket socket;
    vk_key key;
    int64_t timeout_ms;
    vk_error failure;
    vk_dial_done *done; /* NULL once it is over. */
    void *user;
};

static void free_if_unused(vk_dial *dial)
{
    if (dial->looking_up || !dial->timer_closed) return;
    if (dial->addresses) freeaddrinfo(dial->addresses);
    free(dial);
}

static void on_timer_closed(uv_handle_t *timer)
{
    vk_dial *dial = timer->data;
    dial->timer_closed = true;
    free_if_unused(dial);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void stop_polling(vk_dial *dial)
{
    if (dial->poll) uv_close((uv_handle_t *)dial->poll, free_handle);
    dial->poll = NULL;
}

void vk_dial_cancel(vk_dial *dial)
{
    dial->done = NULL;
    stop_polling(dial);
    vk_socket_close(&dial->socket);
    uv_close((uv_handle_t *)&dial->timer, on_timer_closed);
}

static void finish(vk_dial *dial, bool ok)
{
    vk_dial_done *done = dial->done;
    vk_socket socket = {.fd = -1};
    if (ok) {
        socket = dial->socket;
        dial->socket = (vk_socket){.fd = -1};
    }
    vk_dial_cancel(dial);
    done(dial->user, socket, ok ? NULL : &dial->failure);
}

static void on_result_due(uv_timer_t *timer)
{
    vk_dial *dial = timer->data;
    finish(dial, dial->socket.fd >= 0);
}

/* The outcome is whether there is a socket. */
static void finish_next_turn(vk_dial *dial)
{
    uv_timer_start(&dial->timer, on_result_due, 0, 0);
}

static void poll_for(vk_dial *dial, int events, uv_poll_cb callback)
{
    if (!dial->poll) {
        dial->poll = VK_NEW(uv_poll_t);
        VK_ASSERT(uv_poll_init(dial->timer.loop, dial->poll, dial->socket.fd) == 0);
        dial->poll->data = dial;
    }
    uv_poll_start(dial->poll, events, callback);
}

static void on_handshake_ready(uv_poll_t *poll, int status, int events);

static void shake_hands(vk_dial *dial)
{
    vk_io result = vk_tls_handshake(dial->socket.tls, &dial->failure);
    if (result == VK_IO_WANTS_READ || result == VK_IO_WANTS_WRITE)
        poll_for(dial, result == VK_IO_WANTS_READ ? UV_READABLE : UV_WRITABLE, on_handshake_ready);
    else
        finish(dial, result == VK_IO_DONE);
}

static void on_handshake_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    shake_hands(poll->data);
}

static void on_deadline(uv_timer_t *timer)
{
    vk_dial *dial = timer->data;
    /* If this loop was the one held up, the peer's answer is already here. */
    if (dial->socket.tls) shake_hands(dial);
    if (!dial->done) return;
    if (dial->socket.tls && vk_tls_client_is_known(dial->socket.tls) &&
        dial->timeout_ms < KNOWN_CLIENT_MS) {
        uv_timer_start(timer, on_deadline, (uint64_t)(KNOWN_CLIENT_MS - dial->timeout_ms), 0);
        dial->timeout_ms = KNOWN_CLIENT_MS;
        return;
    }
    vk_fail(&dial->failure, VK_TIMEOUT, "%s within %s",
            dial->socket.tls ? "no TLS handshake" : "no answer",
            vk_show_time(dial->timeout_ms).text);
    finish(dial, false);
}

static void try_next_address(vk_dial *dial);

static void on_connected(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    vk_dial *dial = poll->data;
    if (!vk_dial_result(dial->socket.fd, &dial->failure)) {
        stop_polling(dial);
        vk_socket_close(&dial->socket);
        try_next_address(dial);
    } else if ((dial->socket.tls = vk_tls_client(dial->socket.fd, &dial->key, &dial->failure))) {
        shake_hands(dial);
    } else {
        finish(dial, false);
    }
}

static void try_next_address(vk_dial *dial)
{
    for (; dial->untried && dial->socket.fd < 0; dial->untried = dial->untried->ai_next)
        dial->socket.fd = vk_dial_tcp(dial->untried, &dial->failure);
    if (dial->socket.fd >= 0)
        poll_for(dial, UV_WRITABLE, on_connected);
    else
        finish_next_turn(dial);
}

static void look_up(void *user)
{
    vk_dial *dial = user;
    dial->addresses = vk_resolve(&dial->endpoint, 0, &dial->lookup_failure);
}

static void on_looked_up(void *user)
{
    vk_dial *dial = user;
    dial->looking_up = false;
    if (!dial->done) {
        free_if_unused(dial);
        return;
    }
    dial->failure = dial->lookup_failure;
    dial->untried = dial->addresses;
    try_next_address(dial);
}

static vk_dial *new_dial(uv_loop_t *loop, int fd, int64_t timeout_ms, vk_dial_done *done,
                         void *user)
{
    vk_dial *dial = VK_NEW(vk_dial);
    dial->socket.fd = fd;
    dial->timeout_ms = timeout_ms;
    dial->done = done;
    dial->user = user;
    uv_timer_init(loop, &dial->timer);
    dial->timer.data = dial;
    uv_update_time(loop);
    uv_timer_start(&dial->timer, on_deadline, (uint64_t)timeout_ms, 0);
    return dial;
}

vk_dial *vk_dial_out(uv_loop_t *loop, const char *address, const vk_key *key, int64_t timeout_ms,
                     vk_dial_done *done, void *user)
{
    vk_dial *dial = new_dial(loop, -1, timeout_ms, done, user);
    if (vk_address_is_path(address)) {
        dial->socket.fd = vk_dial_path(address, &dial->failure);
        finish_next_turn(dial);
    } else if (!key) {
        vk_fail(&dial->failure, VK_INVALID, "TCP needs a key");
        finish_next_turn(dial);
    } else if (!vk_address_split(address, -1, &dial->endpoint, &dial->failure)) {
        finish_next_turn(dial);
    } else {
        /* A numeric host needs no lookup, and so no thread. */
        dial->key = *key;
        dial->addresses = vk_resolve(&dial->endpoint, AI_NUMERICHOST, &dial->failure);
        dial->untried = dial->addresses;
        dial->looking_up = !dial->addresses;
        if (dial->looking_up)
            vk_work_start(loop, look_up, on_looked_up, dial);
        else
            try_next_address(dial);
    }
    return dial;
}

vk_dial *vk_dial_in(uv_loop_t *loop, int fd, const vk_keys *keys, int64_t timeout_ms,
                    vk_dial_done *done, void *user)
{
    vk_dial *dial = new_dial(loop, fd, timeout_ms, done, user);
    dial->socket.tls = vk_tls_server(fd, keys, &dial->failure);
    if (dial->socket.tls) {
        poll_for(dial, UV_READABLE, on_handshake_ready);
    } else {
        vk_socket_close(&dial->socket);
        finish_next_turn(dial);
    }
    return dial;
}
