/* TLS 1.3 with a pre-shared key and an ephemeral key exchange, by OpenSSL, which is loaded at first
 * use. There are no certificates: a peer that lacks the key is refused. Private to net/.
 * One thread at a time for each session. */
#pragma once

#include "base/memory/vec.h"
#include "net/socket.h"

typedef struct vk_tls vk_tls;

/* The keys that a server takes. A client names its key by a digest of it. */
typedef VK_VEC(vk_key) vk_keys;

/* Neither takes `fd`. `keys` is borrowed until the handshake is over. */
vk_tls *vk_tls_client(int fd, const vk_key *key, vk_error *err);
vk_tls *vk_tls_server(int fd, const vk_keys *keys, vk_error *err);
void vk_tls_free(vk_tls *tls);

vk_io vk_tls_handshake(vk_tls *tls, vk_error *err); /* Never VK_IO_CLOSED. */
/* True once a server has answered a client that holds one of its keys. */
bool vk_tls_client_is_known(const vk_tls *tls);
const vk_key *vk_tls_key(const vk_tls *tls);

/* Bytes may wait inside the session: read until VK_IO_WANTS_READ before polling. A write that
 * wanted to wait must be repeated with at least the same bytes. */
vk_io vk_tls_read(vk_tls *tls, void *into, size_t size, size_t *got, vk_error *err);
vk_io vk_tls_write(vk_tls *tls, vk_bytes bytes, size_t *sent, vk_error *err);
