/* Who is at the other end of a TCP connection. Any thread. */
#pragma once

#include "base/core.h"

#include <sys/types.h>

/* Asks the kernel which user made the peer's socket. False if that socket is on another machine or
 * in another network namespace, or has been closed. */
bool vk_peer_user(int fd, uid_t *user);
