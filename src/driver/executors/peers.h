/* The driver's end of each executor's connection: registration, messages, decommission and loss.
 * Spark: DriverEndpoint and ExecutorData, in CoarseGrainedSchedulerBackend. */
#pragma once

#include "base/memory/list.h"
#include "driver/driver.h"
#include "driver/storage/file_server.h"
#include "executor/fetcher.h"

/* A connection, and the executor at its other end. One that has said hello is kept for good, since
 * map outputs can outlive it. */
typedef struct vk_peer {
    vk_link link; /* Among the connections, until it is closed. */
    vk_driver *driver;
    vk_channel *channel; /* NULL once it is closed. */
    uv_timer_t deadline; /* For its registration, its loss, or the end of its decommission. */
    char *name;          /* NULL before its hello. */
    uint32_t profile;

    /* From its registration. */
    uint32_t number; /* VK_NO_EXECUTOR before. */
    char *host, *address, *shuffle_address, *folder, *resources, *stdout_url, *stderr_url;
    int64_t storage_bytes;
    bool shares_folder; /* Its folder can be read here. */

    bool added;
    bool ended; /* Its process is known to be gone, or to be on its way. */
    bool dismissed, leaving, drained;
    char *complaint;        /* Its last words, or why its connection dropped. */
    vk_map tables;          /* The version, plus 1, of each shuffle's table that it has. */
    uint32_t transfers_out; /* Files of its own that others are still fetching. */
    vk_map transfers_in;    /* How many copies it is making from each other executor. */
} vk_peer;

typedef struct vk_peers {
    vk_listener *listener; /* These four are NULL under a local master. */
    char *address;
    vk_file_server *server; /* Started for its first reader. */
    vk_fetcher *fetcher;    /* Of large results. */
    vk_list connections;
    VK_VEC(vk_peer *) by_number;
    vk_strmap by_name;
    char *last_complaint;
    vk_list stack_requests; /* stacks.c, under the engine's lock. */
} vk_peers;

/* listen.c */
bool vk_peers_listen(vk_driver *driver, vk_error *err);

/* peers.c */
void vk_peers_accept(void *user, vk_channel *channel);            /* `user` is the driver. */
void vk_peers_send(vk_driver *driver, const vk_message *message); /* To all that were welcomed. */
bool vk_peers_server_is_gone(const vk_driver *driver, const char *address);
void vk_peers_close(vk_driver *driver);
void vk_peers_free(vk_peers *peers);

void vk_peer_send(vk_peer *peer, const vk_message *message); /* Nothing once it is closed. */
void vk_peer_refuse(vk_peer *peer, const char *reason);
void vk_peer_removed(vk_peer *peer, const char *reason);
void vk_peer_lose(vk_peer *peer, vk_loss_cause cause, const char *reason);
void vk_peer_dismiss(vk_peer *peer, const char *reason);
void vk_peer_decommission(vk_peer *peer);
void vk_peer_end_transfers(vk_peer *peer, uint32_t count);

/* registration.c */
bool vk_peer_take_hello(vk_peer *peer, const vk_message *message, vk_error *err);
void vk_peer_await_registration(vk_peer *peer); /* It has just been heard from. */
void vk_peer_register(vk_peer *peer, const vk_registration *given);
void vk_peer_added(vk_peer *peer);
void vk_peer_take_complaint(vk_peer *peer, const char *text);
