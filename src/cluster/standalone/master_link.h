/* A worker's or an application's connection to whichever master leads (REC-4). It tries them all,
 * stays connected to standbys, and seeks again when the leader is lost. The loop's thread only.
 * Spark: tryRegisterAllMasters, in Worker and StandaloneAppClient. */
#pragma once

#include "cluster/standalone/access.h"
#include "cluster/standalone/protocol.h"

typedef struct vk_master_link vk_master_link;

/* Any of these may close the link. */
typedef struct vk_master_link_handlers {
    void (*on_linked)(void *user); /* Register now: it is a new connection. */
    void (*on_message)(void *user, const vk_cluster_message *message);
    void (*on_failed)(void *user, const vk_error *why); /* It has stopped seeking. */
} vk_master_link_handlers;

enum { VK_MASTER_LINK_FOREVER = 0 };

/* Borrows `access` and `handlers`. It seeks for `first_patience_ms` at first, and for
 * `later_patience_ms` after a loss. Masters that all have another key or protocol end the first
 * search at once. */
vk_master_link *vk_master_link_open(uv_loop_t *loop, const vk_access *access,
                                    int64_t first_patience_ms, int64_t later_patience_ms,
                                    const vk_master_link_handlers *handlers, void *user);
void vk_master_link_close(vk_master_link *link); /* Takes NULL. */

vk_channel *
vk_master_link_channel(const vk_master_link *link); /* NULL while it seeks, and for NULL. */
void vk_master_link_restart(vk_master_link *link, const char *reason);
/* A new leader has announced itself, perhaps at an address that we were not given. */
void vk_master_link_follow(vk_master_link *link, const vk_handshake *leader);
char *vk_master_link_url(const vk_master_link *link); /* Names every master. The caller frees it. */
