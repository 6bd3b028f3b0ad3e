/* Getting a socket ready on a loop: the lookup, the connection and the TLS handshake.
 * Private to net/. The loop's thread only. */
#pragma once

#include "net/tls.h"

#include <uv.h>

typedef struct vk_dial vk_dial;

/* Called once, from the loop, after which the dial is gone. `failure` is NULL on success, and
 * then the callee owns the socket. */
typedef void vk_dial_done(void *user, vk_socket socket, const vk_error *failure);

vk_dial *vk_dial_out(uv_loop_t *loop, const char *address, const vk_key *key, int64_t timeout_ms,
                     vk_dial_done *done, void *user);
/* The server's side of the handshake. Takes `fd`, and borrows `keys` until it is over. */
vk_dial *vk_dial_in(uv_loop_t *loop, int fd, const vk_keys *keys, int64_t timeout_ms,
                    vk_dial_done *done, void *user);
void vk_dial_cancel(vk_dial *dial); /* `done` will not be called. */
