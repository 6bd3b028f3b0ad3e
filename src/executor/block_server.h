/* A block server: streams files and reducers' shares of map outputs to peers. Executors and the
 * driver each have one, and a worker hosts one as the shuffle service. The loop's thread only.
 * Spark: NettyBlockRpcServer and ExternalBlockHandler. */
#pragma once

#include "net/channel.h"

typedef struct vk_block_server vk_block_server;

vk_block_server *vk_block_server_new(uv_loop_t *loop);
void vk_block_server_free(vk_block_server *server); /* Closes its channels. Accepts NULL. */
/* Frees what it remembers of a shuffle. Accepts NULL. */
void vk_block_server_forget(vk_block_server *server, uint32_t shuffle_id);

/* Takes an accepted channel, whose peer may read what is in the folder `root` and below it,
 * and remove the map outputs there. */
void vk_block_server_serve(vk_block_server *server, vk_channel *channel, const char *root);
