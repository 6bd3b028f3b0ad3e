/* The master's process: the pure master, and what connects it to peers, storage and HTTP.
 * Private to the master's files. The main thread only. */
#pragma once

#include "base/text/json.h"
#include "cluster/standalone/access.h"
#include "cluster/standalone/daemon.h"
#include "cluster/standalone/protocol.h"
#include "cluster/standalone/recovery.h"
#include "net/http_server.h"

typedef struct vk_master_server {
    vk_daemon daemon;
    vk_access access;
    vk_master *master;
    vk_master_outcome outcome;
    vk_recovery *recovery;
    vk_address address;
    uint64_t instance;

    uv_timer_t ticker;
    int64_t stepped_ms, listened_ms;
    vk_listener *listener;
    vk_http_server *page, *rest;
    bool may_kill; /* From its page. */
    vk_list peers;
    vk_strmap workers, apps; /* Peers, by id. */
    vk_arena arena;          /* For the message in hand. */
} vk_master_server;

/* master_server.c. Both return the refusal or NULL, which lasts until the next step. The first
 * only steps and saves, so that the caller can bind a peer to its id before the second sends. */
const char *vk_master_server_decide(vk_master_server *server, vk_master_event *event);
const char *vk_master_server_step(vk_master_server *server, vk_master_event event);
/* The step that kills a driver or an application, whichever has that id. */
const char *vk_master_server_kill(vk_master_server *server, const char *id);

typedef struct vk_piece_key {
    char text[48];
} vk_piece_key;

vk_piece_key vk_piece_key_of(uint64_t upload, uint32_t number);
void vk_master_server_erase_upload(vk_master_server *server, vk_upload upload);

/* master_peers.c */
vk_accept_handler vk_master_server_accept;
void vk_master_server_act(vk_master_server *server);      /* Sends what the last outcome says. */
void vk_master_server_announce(vk_master_server *server); /* To those who wait for a leader. */
void vk_master_server_drop_peers(vk_master_server *server);

/* master_http.c and master_rest.c */
vk_http_handler vk_master_server_page, vk_master_server_rest;
void vk_master_server_json(const vk_master_server *server, vk_buf *out);
