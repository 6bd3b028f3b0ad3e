/* The standalone master and worker as whole processes. Each runs on the main thread until SIGTERM
 * or SIGINT, which is a success, or until it cannot go on. */
#pragma once

#include "base/conf/conf.h"
#include "net/http_server.h"

#include <uv.h>

typedef struct vk_master_options {
    const vk_conf *conf;
    const char *host;
    int port;
} vk_master_options;

typedef struct vk_worker_options {
    const vk_conf *conf;
    const char *master; /* A URL. */
    const char *host;   /* NULL: its end of the connection with the master. */
    int port;
    int64_t cores, memory_mib;
    const char *work_dir;
} vk_worker_options;

bool vk_master_serve(const vk_master_options *options, vk_error *err);
bool vk_worker_serve(const vk_worker_options *options, vk_error *err);

/* What the two share. */

typedef struct vk_daemon {
    uv_loop_t loop;
    uv_signal_t terminate, interrupt;
    bool is_stopping;
    vk_error failure;                       /* VK_OK unless it stops for a failure. */
    void (*stop)(struct vk_daemon *daemon); /* Closes the daemon's own handles. */
    uv_timer_t stopper;
} vk_daemon;

void vk_daemon_init(vk_daemon *daemon, void (*stop)(vk_daemon *daemon));
/* `stop` runs in the loop's next turn, so this is safe anywhere. `failure` may be NULL. */
void vk_daemon_stop(vk_daemon *daemon, const vk_error *failure);
bool vk_daemon_run(vk_daemon *daemon, vk_error *err); /* Until every handle has closed. */

typedef struct vk_stamp {
    char text[16];
} vk_stamp;

vk_stamp vk_stamp_of(int64_t wall_ms); /* yyyyMMddHHmmss, in local time. */
/* A port setting, checked. */
bool vk_port_setting(const vk_conf *conf, vk_setting_id id, int *port, vk_error *err);
