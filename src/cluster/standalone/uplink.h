/* A worker's or an application's connection to whichever master leads (REC-4). It tries them all,
 * stays connected to standbys, and seeks again when the leader is lost. The loop's thread only. */
#pragma once

#include "cluster/standalone/access.h"
#include "cluster/standalone/protocol.h"

typedef struct vk_uplink vk_uplink;

/* Any of these may close the uplink. */
typedef struct vk_uplink_handlers {
    void (*on_linked)(void *user); /* Register now: it is a new connection. */
    void (*on_message)(void *user, const vk_cluster_message *message);
    void (*on_failed)(void *user, const vk_error *why); /* It has stopped seeking. */
} vk_uplink_handlers;

enum { VK_UPLINK_FOREVER = 0 };

/* Borrows `access` and `handlers`. It seeks for `first_patience_ms` at first, and for
 * `later_patience_ms` after a loss. Masters that all have another key or protocol end the first
 * search at once. */
vk_uplink *vk_uplink_open(uv_loop_t *loop, const vk_access *access, int64_t first_patience_ms,
                          int64_t later_patience_ms, const vk_uplink_handlers *handlers,
                          void *user);
void vk_uplink_close(vk_uplink *uplink); /* Takes NULL. */

vk_channel *vk_uplink_channel(const vk_uplink *uplink); /* NULL while it seeks, and for NULL. */
void vk_uplink_restart(vk_uplink *uplink, const char *reason);
/* A new leader has announced itself, perhaps at an address that we were not given. */
void vk_uplink_follow(vk_uplink *uplink, const vk_greeting *leader);
char *vk_uplink_url(const vk_uplink *uplink); /* Names every master. The caller frees it. */
