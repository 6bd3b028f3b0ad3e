/* Channels: ordered frames between two peers, on a libuv loop. The loop's thread only.
 *
 * A channel runs over an inherited socket, a Unix socket, memory, or TCP with TLS 1.3 and a
 * pre-shared key. Sending never blocks, fails or calls back: frames gather in one buffer that is
 * written once per turn of the loop, and are dropped once the channel has ended. Handlers run only
 * from the loop, and may call anything here, on any channel. SIGPIPE is never raised.
 *
 * The owner calls vk_channel_close or vk_channel_abort exactly once, whether or not on_end came.
 * No handler runs after that, and the memory goes in a later turn of the loop.
 * net/wire.h speaks the same frames without a loop. */
#pragma once

#include "net/address.h"
#include "net/frame.h"
#include "net/key.h"

#include <uv.h>

typedef struct vk_channel vk_channel;

typedef struct vk_channel_handlers {
    /* The payload is borrowed for the call. */
    void (*on_frame)(void *user, vk_channel *channel, uint8_t type, vk_bytes payload);
    /* Once, after the last frame. `why->code` is VK_OK if the peer closed between two frames;
     * `why->message` is always a clause that names the peer. */
    void (*on_end)(void *user, vk_channel *channel, const vk_error *why);
    /* Optional: vk_channel_is_full had said true, and there is room again. */
    void (*on_drain)(void *user, vk_channel *channel);
} vk_channel_handlers;

/* A new channel is silent until it is started. */
vk_channel *vk_channel_adopt(uv_loop_t *loop, int fd); /* Takes a connected Unix socket. */
void vk_channel_pair(uv_loop_t *loop, vk_channel **one, vk_channel **other); /* In memory. */
/* Frames may be sent at once. Every failure, a bad address included, arrives through on_end, at
 * the latest after `timeout_ms`: VK_DENIED for a wrong key. A Unix socket needs no key. */
vk_channel *vk_channel_connect(uv_loop_t *loop, const char *address, const vk_key *key,
                               int64_t timeout_ms);

/* `handlers` must outlive the channel. Calling it again, also from a handler, hands the following
 * frames to a new owner. */
void vk_channel_start(vk_channel *channel, const vk_channel_handlers *handlers, void *user);

void vk_channel_close(vk_channel *channel); /* Still sends what is queued. Takes NULL. */
void vk_channel_abort(vk_channel *channel); /* Drops it, for a peer given up on. Takes NULL. */

/* Moves a socket's channel, on which nothing has been sent, to another loop and so to another
 * thread. Detaching stands for its close, and may be done from a handler. Frames that were not yet
 * handed over go with it. */
typedef struct vk_detached_channel vk_detached_channel;
vk_detached_channel *vk_channel_detach(vk_channel *channel);
vk_channel *vk_channel_attach(uv_loop_t *loop, vk_detached_channel *detached); /* Takes it. */

/* Append the payload to the buffer returned, which already holds other bytes, and then end it. */
vk_buf *vk_channel_begin(vk_channel *channel, uint8_t type);
void vk_channel_end(vk_channel *channel);
void vk_channel_send(vk_channel *channel, uint8_t type, vk_bytes payload);
/* Writes what the socket takes now, ahead of slow work in this turn. */
void vk_channel_flush(vk_channel *channel);

/* Back-pressure. A streaming sender sends pieces of about VK_CHANNEL_PIECE bytes until the channel
 * is full, and goes on in on_drain. A channel that has ended stays full. */
enum { VK_CHANNEL_PIECE = 256 * 1024 };
bool vk_channel_is_full(vk_channel *channel);

/* A payload over `max_payload` [VK_FRAME_LIMIT] ends the channel as soon as its header arrives.
 * So does a frame that has begun and then brings under 64 KiB in `stall_ms` [30 s; 0, which means
 * never, for adopted sockets]. */
void vk_channel_set_limits(vk_channel *channel, size_t max_payload, int64_t stall_ms);

const char *vk_channel_peer(const vk_channel *channel); /* Its address, for messages. */
/* This end of an open TCP channel, which is a host that the peer can reach. False for others. */
bool vk_channel_local_endpoint(const vk_channel *channel, vk_endpoint *out);
const vk_key *
vk_channel_key(const vk_channel *channel); /* What the peer proved; NULL if not TLS. */

/* Listeners. A TCP peer is handed over only after it has proved a key; one that fails to, or
 * has shown none after 5 s, is dropped and logged. A Unix socket admits only this user. */
typedef struct vk_listener vk_listener;

/* The callee owns the channel, and starts it. */
typedef void vk_accept_handler(void *user, vk_channel *channel);

/* Port 0 picks a free one. A socket's folder must exist with mode 0700; its path may be of any
 * length. `key` may be NULL for a Unix socket, or if keys are added later. A port that is taken
 * gives VK_EXISTS. */
vk_listener *vk_listen(uv_loop_t *loop, const char *address, const vk_key *key,
                       vk_accept_handler *on_accept, void *user, vk_error *err);
const char *vk_listener_address(const vk_listener *listener); /* With the real port. */
int vk_listener_port(const vk_listener *listener);            /* 0 for a Unix socket. */
void vk_listener_add_key(vk_listener *listener, const vk_key *key);
void vk_listener_remove_key(vk_listener *listener, const vk_key *key);
/* Leaves accepted channels open, and removes a socket's file. Takes NULL. */
void vk_listener_close(vk_listener *listener);
