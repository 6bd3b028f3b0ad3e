/* The blocking end of a channel, for runners and command-line clients: the same frames as in
 * net/channel.h, without a loop. One thread at a time. SIGPIPE is never raised. */
#pragma once

#include "net/frame.h"
#include "net/key.h"

typedef struct vk_wire vk_wire;

vk_wire *vk_wire_adopt(int fd); /* Takes a connected Unix socket. Its timeout is forever. */
/* A Unix socket needs no key. A flush or receive also gives VK_TIMEOUT after `timeout_ms` without
 * progress. */
vk_wire *vk_wire_connect(const char *address, const vk_key *key, int64_t timeout_ms, vk_error *err);
void vk_wire_close(vk_wire *wire); /* Does not flush. Takes NULL. */

/* Append the payload to the buffer returned, which may hold other bytes, and then end it.
 * Nothing is written before the next flush. */
vk_buf *vk_wire_begin(vk_wire *wire, uint8_t type);
void vk_wire_end(vk_wire *wire);
bool vk_wire_flush(vk_wire *wire, vk_error *err);
bool vk_wire_send(vk_wire *wire, uint8_t type, vk_bytes payload, vk_error *err); /* And flushes. */

/* The payload is borrowed until the next receive. A peer that closed between two frames gives
 * VK_CANCELLED. */
bool vk_wire_receive(vk_wire *wire, vk_frame *frame, vk_error *err);
bool vk_wire_has_frame(const vk_wire *wire); /* True if one is already buffered whole. */
