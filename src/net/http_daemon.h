/* The part of the HTTP server that talks to libmicrohttpd. It has no thread of its own: its owner
 * watches one descriptor and calls it back, always from the same thread. */
#pragma once

#include "base/memory/vec.h"
#include "net/http_guard.h"
#include "net/http_server.h"

typedef struct vk_http_daemon {
    vk_http_guard guard;
    vk_http_handler *handler;
    void *user;
    bool concurrent; /* It then has threads of its own, and needs neither watching nor running. */
    vk_strings viewers; /* Names or numbers of users, or "*". */
    struct MHD_Daemon *running;
} vk_http_daemon;

/* Loads the library and takes `listener`, unless it fails and so leaves `running` NULL. Returns the
 * descriptor to watch, or -1. */
int vk_http_daemon_start(vk_http_daemon *daemon, int listener, vk_error *err);
/* Serves what is ready. Returns the milliseconds until it is due again, or -1 for no limit. */
int vk_http_daemon_run(vk_http_daemon *daemon);
void vk_http_daemon_stop(vk_http_daemon *daemon);
