/* The driver's block server, which gives executors the added files and broadcasts. Reading,
 * compressing and encrypting those would hold up the scheduler, so it has a thread of its own.
 * Spark: the driver's NettyBlockTransferService and NettyStreamManager. */
#pragma once

#include "net/channel.h"

typedef struct vk_file_server vk_file_server;

vk_file_server *vk_file_server_start(const char *folder, vk_error *err);
/* Takes an accepted socket's channel, on which nothing has been sent, from the calling loop. */
void vk_file_server_serve(vk_file_server *server, vk_channel *channel);
void vk_file_server_stop(vk_file_server *server); /* Waits, and frees it. Accepts NULL. */
