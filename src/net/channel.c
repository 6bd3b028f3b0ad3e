#include "net/channel.h"

#include "base/text/text.h"
#include "net/accepted.h"
#include "net/dial.h"

enum {
    FULL_BYTES = 4 * VK_CHANNEL_PIECE,
    ROOMY_BYTES = VK_CHANNEL_PIECE,
    MOST_KEPT_BYTES = 4 * FULL_BYTES,
    READ_BYTES_PER_TURN = FULL_BYTES, /* So that one busy peer cannot starve the others. */
    STALL_MS = 30 * 1000,
    STALL_BYTES = 64 * 1024,
    LINGER_WRITING_MS = 5000, /* For a closed channel's peer to take more of what is left. */
    LINGER_READING_MS = 250,
};

struct vk_channel {
    uv_idle_t turn; /* Active while there is work for the next turn of the loop. */
    uv_timer_t timer;
    uv_poll_t poll;
    int open_handles, polled_events;

    vk_socket socket;
    vk_dial *dial;     /* While connecting. */
    vk_channel *other; /* In memory: the other end, until it is closed. */
    bool in_memory;
    char *peer;

    vk_buf out; /* In memory, the other end writes here and this end reads it. */
    size_t written;
    vk_buf *building;
    size_t mark;
    vk_frame_reader in;
    size_t max_payload;
    int64_t stall_ms;
    size_t progress; /* Bytes received since the stall timer was set. */

    const vk_channel_handlers *handlers;
    void *user;
    vk_error *ending; /* Set once no more bytes will come. */
    bool wants_drain, may_read, blocked, unwritable, end_told, closed, shut_down;
};

static void on_turn(uv_idle_t *turn);
static void on_ready(uv_poll_t *poll, int status, int events);

static void wake(vk_channel *channel)
{
    if (!uv_is_closing((uv_handle_t *)&channel->turn)) uv_idle_start(&channel->turn, on_turn);
}

static bool is_listening(const vk_channel *channel)
{
    return channel->handlers && !channel->closed;
}

static size_t queued(const vk_channel *channel)
{
    if (channel->in_memory) return channel->other ? channel->other->out.size : 0;
    return channel->out.size - channel->written;
}

static void update_polling(vk_channel *channel)
{
    if (channel->socket.fd < 0) return;
    bool reads = !channel->ending && (is_listening(channel) || channel->closed);
    int events = (reads ? UV_READABLE : 0) | (channel->blocked ? UV_WRITABLE : 0);
    if (events == channel->polled_events) return;
    channel->polled_events = events;
    if (events)
        uv_poll_start(&channel->poll, events, on_ready);
    else
        uv_poll_stop(&channel->poll);
}

/* Letting go */

static void on_handle_closed(uv_handle_t *handle)
{
    vk_channel *channel = handle->data;
    if (--channel->open_handles) return;
    vk_buf_free(&channel->out);
    vk_buf_free(&channel->in.bytes);
    free(channel->ending);
    free(channel->peer);
    free(channel);
}

static void drop_socket(vk_channel *channel)
{
    channel->unwritable = true;
    if (channel->socket.fd < 0) return;
    uv_close((uv_handle_t *)&channel->poll, on_handle_closed);
    vk_socket_close(&channel->socket);
}

void vk_channel_abort(vk_channel *channel)
{
    if (!channel) return;
    channel->closed = true;
    if (channel->dial) vk_dial_cancel(channel->dial);
    channel->dial = NULL;
    if (channel->other) {
        channel->other->other = NULL;
        channel->other->unwritable = true;
        wake(channel->other);
        channel->other = NULL;
    }
    drop_socket(channel);
    uv_close((uv_handle_t *)&channel->timer, on_handle_closed);
    uv_close((uv_handle_t *)&channel->turn, on_handle_closed);
}

static void on_linger_over(uv_timer_t *timer)
{
    vk_channel_abort(timer->data);
}

/* Closing a TCP socket that has unread bytes resets it, which can destroy the last frames sent.
 * So a closed channel writes what is left, and reads until its peer has closed too. */
static void linger(vk_channel *channel)
{
    size_t before = queued(channel);
    vk_channel_flush(channel);
    uint8_t unwanted[16 * 1024];
    size_t got;
    vk_error err;
    vk_io read = channel->unwritable
                     ? VK_IO_CLOSED
                     : vk_fd_receive(channel->socket.fd, unwanted, sizeof unwanted, &got, &err);
    if (read == VK_IO_CLOSED || read == VK_IO_FAILED ||
        (!queued(channel) && !channel->socket.tls)) {
        vk_channel_abort(channel);
        return;
    }
    if (queued(channel)) {
        if (queued(channel) < before || !uv_is_active((uv_handle_t *)&channel->timer))
            uv_timer_start(&channel->timer, on_linger_over, LINGER_WRITING_MS, 0);
    } else if (!channel->shut_down) {
        channel->shut_down = true;
        shutdown(channel->socket.fd, SHUT_WR);
        uv_timer_start(&channel->timer, on_linger_over, LINGER_READING_MS, 0);
    }
    update_polling(channel);
}

void vk_channel_close(vk_channel *channel)
{
    if (!channel) return;
    VK_ASSERT(!channel->closed);
    channel->closed = true;
    uv_timer_stop(&channel->timer);
    if (channel->socket.fd >= 0)
        linger(channel);
    else if (channel->dial && queued(channel))
        uv_timer_start(&channel->timer, on_linger_over, LINGER_WRITING_MS, 0);
    else
        vk_channel_abort(channel);
}

/* Receiving */

static void end_with(vk_channel *channel, const vk_error *why)
{
    drop_socket(channel);
    uv_timer_stop(&channel->timer);
    free(channel->ending);
    channel->ending = vk_memdup(why, sizeof *why);
}

static void end_by_failure(vk_channel *channel, vk_error *why)
{
    vk_error_wrap(why, "the connection with %s failed", channel->peer);
    end_with(channel, why);
}

static void end_by_peer(vk_channel *channel)
{
    bool cut = vk_frame_reader_unread(&channel->in) > 0;
    vk_error why;
    vk_fail(&why, cut ? VK_IO : VK_OK, "%s closed the connection%s", channel->peer,
            cut ? " in the middle of a frame" : "");
    end_with(channel, &why);
}

/* True if every whole frame was handed over and the owner wants more. */
static bool deliver(vk_channel *channel)
{
    vk_frame frame;
    vk_error err;
    while (is_listening(channel) && !channel->ending) {
        switch (vk_frame_reader_next(&channel->in, channel->max_payload, &frame, &err)) {
        case VK_FRAME_INCOMPLETE: return true;
        case VK_FRAME_REFUSED: end_by_failure(channel, &err); break;
        case VK_FRAME_READY:
            channel->progress = STALL_BYTES;
            channel->handlers->on_frame(channel->user, channel, frame.type, frame.payload);
            break;
        }
    }
    return false;
}

static void receive_from_memory(vk_channel *channel)
{
    if (!deliver(channel)) return;
    vk_buf spent = channel->in.bytes;
    if (spent.capacity > MOST_KEPT_BYTES) vk_buf_free(&spent);
    spent.size = 0;
    channel->in = (vk_frame_reader){.bytes = channel->out};
    channel->out = spent;
    if (channel->other && channel->other->wants_drain) wake(channel->other);
    if (deliver(channel) && !channel->other && !channel->out.size) end_by_peer(channel);
}

static void receive_from_socket(vk_channel *channel)
{
    size_t total = 0;
    while (deliver(channel) && channel->may_read) {
        if (total >= READ_BYTES_PER_TURN) {
            wake(channel);
            return;
        }
        size_t room, got = 0;
        uint8_t *into = vk_frame_reader_room(&channel->in, &room);
        vk_error err;
        vk_io result = vk_socket_read(&channel->socket, into, room, &got, &err);
        channel->in.bytes.size += got;
        channel->progress += got;
        total += got;
        /* A short read has emptied a plain socket, which saves asking again. */
        channel->may_read = result == VK_IO_DONE && (got == room || channel->socket.tls);
        if (result == VK_IO_CLOSED) end_by_peer(channel);
        if (result == VK_IO_FAILED) end_by_failure(channel, &err);
    }
}

static void serve(vk_channel *channel);

static void on_stall(uv_timer_t *timer)
{
    vk_channel *channel = timer->data;
    channel->may_read = true; /* If this loop was the one held up, the bytes are here. */
    receive_from_socket(channel);
    if (channel->closed) return;
    if (channel->progress < STALL_BYTES && is_listening(channel) && !channel->ending) {
        vk_error why;
        vk_fail(&why, VK_TIMEOUT, "a frame stalled for %s", vk_show_time(channel->stall_ms).text);
        end_by_failure(channel, &why);
    }
    serve(channel);
}

static void watch_for_stall(vk_channel *channel)
{
    if (!channel->stall_ms || channel->ending || !is_listening(channel) ||
        !vk_frame_reader_unread(&channel->in)) {
        uv_timer_stop(&channel->timer);
    } else if (channel->progress >= STALL_BYTES || !uv_is_active((uv_handle_t *)&channel->timer)) {
        channel->progress = 0;
        uv_timer_start(&channel->timer, on_stall, (uint64_t)channel->stall_ms, 0);
    }
}

/* Sending */

vk_buf *vk_channel_begin(vk_channel *channel, uint8_t type)
{
    /* The frames of an orphaned end are built behind its unread input, and cut off again. */
    channel->building = channel->other ? &channel->other->out : &channel->out;
    channel->mark = vk_frame_begin(channel->building, type);
    return channel->building;
}

void vk_channel_end(vk_channel *channel)
{
    if (VK_UNLIKELY(channel->unwritable)) {
        channel->building->size = channel->mark;
        return;
    }
    vk_frame_end(channel->building, channel->mark);
    if (!channel->blocked) wake(channel->other ? channel->other : channel);
}

void vk_channel_send(vk_channel *channel, uint8_t type, vk_bytes payload)
{
    vk_buf_put(vk_channel_begin(channel, type), payload.data, payload.size);
    vk_channel_end(channel);
}

void vk_channel_flush(vk_channel *channel)
{
    if (channel->socket.fd < 0) return;
    vk_buf *out = &channel->out;
    vk_io result = VK_IO_DONE;
    while (result == VK_IO_DONE && channel->written < out->size) {
        size_t sent = 0;
        vk_error err;
        vk_bytes rest = {out->data + channel->written, out->size - channel->written};
        result = vk_socket_write(&channel->socket, rest, &sent, &err);
        channel->written += sent;
    }
    /* Reading goes on: the peer's last frames may be waiting, and then the reason. */
    if (result == VK_IO_CLOSED || result == VK_IO_FAILED) {
        channel->unwritable = true;
        channel->written = out->size;
    }
    channel->blocked = channel->written < out->size;
    if (!channel->blocked) {
        if (out->capacity > MOST_KEPT_BYTES) vk_buf_free(out);
        out->size = channel->written = 0;
    } else if (channel->written >= out->size / 2) {
        vk_buf_drop_front(out, channel->written);
        channel->written = 0;
    }
    if (channel->wants_drain && queued(channel) <= ROOMY_BYTES) wake(channel);
    update_polling(channel);
}

bool vk_channel_is_full(vk_channel *channel)
{
    if (channel->unwritable) return true;
    bool full = queued(channel) >= FULL_BYTES;
    channel->wants_drain |= full;
    return full;
}

/* Each turn */

static void serve(vk_channel *channel)
{
    if (channel->closed) {
        if (channel->socket.fd >= 0) linger(channel);
        return;
    }
    if (channel->in_memory)
        receive_from_memory(channel);
    else
        receive_from_socket(channel);
    if (channel->closed) return;

    if (channel->ending && !channel->end_told && is_listening(channel)) {
        channel->end_told = true;
        channel->handlers->on_end(channel->user, channel, channel->ending);
    } else if (channel->wants_drain && !channel->unwritable && queued(channel) <= ROOMY_BYTES) {
        channel->wants_drain = false;
        if (channel->handlers && channel->handlers->on_drain)
            channel->handlers->on_drain(channel->user, channel);
    }
    if (channel->closed) return;
    watch_for_stall(channel);
    update_polling(channel);
}

static void on_turn(uv_idle_t *turn)
{
    uv_idle_stop(turn);
    vk_channel *channel = turn->data;
    if (!channel->closed) vk_channel_flush(channel);
    serve(channel);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    vk_channel *channel = poll->data;
    /* libuv stops polling on an error; reading and writing find out which it was. */
    if (status < 0) {
        channel->polled_events = 0;
        events = UV_READABLE | UV_WRITABLE;
    }
    if (events & UV_READABLE) channel->may_read = true;
    if ((events & UV_WRITABLE) && !channel->closed) vk_channel_flush(channel);
    serve(channel);
}

/* Making channels */

static vk_channel *new_channel(uv_loop_t *loop, const char *peer, int64_t stall_ms)
{
    vk_channel *channel = VK_NEW(vk_channel);
    uv_idle_init(loop, &channel->turn);
    uv_timer_init(loop, &channel->timer);
    channel->turn.data = channel->timer.data = channel->poll.data = channel;
    channel->open_handles = 2;
    channel->socket.fd = -1;
    channel->peer = vk_strdup(peer);
    channel->max_payload = VK_FRAME_LIMIT;
    channel->stall_ms = stall_ms;
    return channel;
}

static void attach(vk_channel *channel, vk_socket socket)
{
    channel->socket = socket;
    channel->may_read = socket.tls != NULL; /* The handshake may have read ahead. */
    VK_ASSERT(uv_poll_init(channel->turn.loop, &channel->poll, socket.fd) == 0);
    channel->open_handles++;
}

vk_channel *vk_channel_accepted(uv_loop_t *loop, vk_socket socket, const char *peer)
{
    vk_channel *channel = new_channel(loop, peer, STALL_MS);
    attach(channel, socket);
    return channel;
}

vk_channel *vk_channel_adopt(uv_loop_t *loop, int fd)
{
    vk_channel *channel = new_channel(loop, "the other process", 0);
    attach(channel, (vk_socket){.fd = fd});
    return channel;
}

struct vk_detached_channel {
    vk_socket socket;
    char *peer;
    vk_frame_reader in;
};

vk_detached_channel *vk_channel_detach(vk_channel *channel)
{
    VK_ASSERT(channel->socket.fd >= 0 && !queued(channel));
    vk_detached_channel *detached = VK_NEW(vk_detached_channel);
    *detached = (vk_detached_channel){channel->socket, vk_strdup(channel->peer), channel->in};
    uv_close((uv_handle_t *)&channel->poll, on_handle_closed);
    channel->socket = (vk_socket){.fd = -1};
    channel->in = (vk_frame_reader){0};
    vk_channel_abort(channel);
    return detached;
}

vk_channel *vk_channel_attach(uv_loop_t *loop, vk_detached_channel *detached)
{
    vk_channel *channel = vk_channel_accepted(loop, detached->socket, detached->peer);
    channel->in = detached->in;
    free(detached->peer);
    free(detached);
    return channel;
}

void vk_channel_pair(uv_loop_t *loop, vk_channel **one, vk_channel **other)
{
    *one = new_channel(loop, "the other end", 0);
    *other = new_channel(loop, "the other end", 0);
    (*one)->other = *other;
    (*other)->other = *one;
    (*one)->in_memory = (*other)->in_memory = true;
}

static void on_dialled(void *user, vk_socket socket, const vk_error *failure)
{
    vk_channel *channel = user;
    channel->dial = NULL;
    if (failure && channel->closed) {
        vk_channel_abort(channel);
        return;
    }
    wake(channel);
    if (failure) {
        vk_error why = *failure;
        vk_error_wrap(&why, "cannot connect to %s", channel->peer);
        end_with(channel, &why);
        return;
    }
    attach(channel, socket);
}

vk_channel *vk_channel_connect(uv_loop_t *loop, const char *address, const vk_key *key,
                               int64_t timeout_ms)
{
    vk_channel *channel = new_channel(loop, address, STALL_MS);
    channel->dial = vk_dial_out(loop, address, key, timeout_ms, on_dialled, channel);
    return channel;
}

void vk_channel_start(vk_channel *channel, const vk_channel_handlers *handlers, void *user)
{
    channel->handlers = handlers;
    channel->user = user;
    wake(channel);
}

void vk_channel_set_limits(vk_channel *channel, size_t max_payload, int64_t stall_ms)
{
    channel->max_payload = VK_MIN(max_payload, VK_FRAME_LIMIT);
    channel->stall_ms = stall_ms;
}

const char *vk_channel_peer(const vk_channel *channel)
{
    return channel->peer;
}

bool vk_channel_local_endpoint(const vk_channel *channel, vk_endpoint *out)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    return channel->socket.fd >= 0 &&
           getsockname(channel->socket.fd, (struct sockaddr *)&address, &size) == 0 &&
           vk_endpoint_from(&address, size, out);
}

const vk_key *vk_channel_key(const vk_channel *channel)
{
    return channel->socket.tls ? vk_tls_key(channel->socket.tls) : NULL;
}
