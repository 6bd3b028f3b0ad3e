/* How a listener makes channels. Private to net/. */
#pragma once

#include "net/channel.h"
#include "net/socket.h"

/* Takes a socket that is ready for frames. */
vk_channel *vk_channel_accepted(uv_loop_t *loop, vk_socket socket, const char *peer);
