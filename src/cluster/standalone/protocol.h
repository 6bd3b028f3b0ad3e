/* The messages between a master and its workers, applications and clients. Any thread.
 *
 * A peer opens with HELLO and the master answers WELCOME. The start of those two never changes,
 * so that any two releases can tell each other their protocol versions. */
#pragma once

#include "net/channel.h"
#include "sched/master/master.h"

enum {
    VK_CLUSTER_PROTOCOL = 2,
    VK_CLUSTER_MESSAGE_LIMIT = 4 * 1024 * 1024, /* Of what a master receives. */
    VK_LAUNCH_LIMIT = 256 * 1024, /* A driver's settings, arguments and environment. */
    VK_PIECE_BYTES = 512 * 1024,  /* Of an uploaded file. */
};

/* The numbers are the protocol: a change needs a new VK_CLUSTER_PROTOCOL. */
typedef enum vk_cluster_type {
    VK_CLUSTER_HELLO,   /* handshake */
    VK_CLUSTER_WELCOME, /* handshake. A new leader sends it again, and to workers' own ports. */
    VK_CLUSTER_REFUSED, /* text */
    VK_CLUSTER_BEAT,    /* The master sends each one back. */

    /* From a worker. */
    VK_CLUSTER_REGISTER_WORKER, /* id, offer */
    VK_CLUSTER_REPORT,          /* report */
    VK_CLUSTER_DECOMMISSION,    /* Also to a worker. */
    VK_CLUSTER_FETCH_PIECE,     /* id, number */
    /* To a worker. */
    VK_CLUSTER_WORKER_ACCEPTED,
    VK_CLUSTER_REGISTER_AGAIN,
    VK_CLUSTER_LAUNCH,      /* id, number, launch, bytes */
    VK_CLUSTER_KILL,        /* id, number */
    VK_CLUSTER_RELEASE_APP, /* id */
    VK_CLUSTER_PIECE,       /* id, number, bytes */

    /* From an application. */
    VK_CLUSTER_REGISTER_APP,    /* id or NULL, app */
    VK_CLUSTER_DEMAND,          /* demand */
    VK_CLUSTER_EXECUTOR_JOINED, /* number */
    VK_CLUSTER_KILL_EXECUTOR,   /* number */
    VK_CLUSTER_UI_URL,          /* text */
    VK_CLUSTER_UNREGISTER_APP,  /* id, state, text. Also from a client. APP_REMOVED answers it. */
    /* To an application. */
    VK_CLUSTER_APP_ACCEPTED,     /* id, executors */
    VK_CLUSTER_EXECUTOR_CHANGED, /* number, state, text */
    VK_CLUSTER_WORKER_LOST,      /* id (its host), text, flag (it was that host's last) */
    VK_CLUSTER_APP_WAITS,        /* text or NULL, flag (no worker could ever satisfy it) */
    VK_CLUSTER_APP_REMOVED,      /* state, text */

    /* From a client. All but the first are answered, by REFUSED at worst. */
    VK_CLUSTER_UPLOAD,      /* bytes: a piece for the next SUBMIT */
    VK_CLUSTER_SUBMIT,      /* driver */
    VK_CLUSTER_KILL_DRIVER, /* id, which may be an application's too */
    VK_CLUSTER_ASK_DRIVER,  /* id */
    VK_CLUSTER_ASK_STATE,
    /* To a client. */
    VK_CLUSTER_DRIVER_STATE, /* id, state, location, text (why it waits or failed), flag */
    VK_CLUSTER_STATE,        /* bytes: what /json/ gives */
} vk_cluster_type;

typedef struct vk_handshake {
    uint32_t protocol; /* If it is not ours, only `release` has been read besides. */
    const char *release;
    vk_master_status status;
    const char *address;
    uint64_t instance; /* Tells one run of a master from another. */
    int64_t timeout_ms;
} vk_handshake;

typedef struct vk_executor_state {
    int32_t number;
    vk_run_state state;
} vk_executor_state;

typedef struct vk_cluster_message {
    vk_cluster_type type;
    const char *id, *text;
    int32_t number;
    vk_run_state state;
    bool flag;
    vk_bytes bytes;
    union {
        vk_handshake handshake;
        vk_worker_offer offer;
        vk_process_report report;
        vk_app_request app;
        vk_demand_request demand;
        vk_driver_request driver; /* Without `upload`. */
        struct {
            uint32_t profile, pieces;
            vk_amounts share;
        } launch;
        struct {
            const vk_executor_state *items;
            size_t count;
        } executors;
        struct {
            const char *worker_id, *worker_address, *successor;
        } location;
    };
} vk_cluster_message;

void vk_cluster_encode(const vk_cluster_message *message, vk_buf *out);
/* The message borrows from `payload` and `arena`. Ids that name folders have been checked. */
bool vk_cluster_decode(uint8_t type, vk_bytes payload, vk_arena *arena, vk_cluster_message *message,
                       vk_error *err);
void vk_cluster_send(vk_channel *channel, const vk_cluster_message *message); /* Takes NULL. */

vk_cluster_message vk_cluster_hello(void);
/* The error gives both versions. */
bool vk_handshake_check(const vk_handshake *handshake, const char *peer, vk_error *err);

#define VK_ENV_DRIVER_ID "VONK_DRIVER_ID" /* Set for a driver that a worker runs. */

/* What passes through the master unread */

/* How to start an application's executors. */
typedef struct vk_executor_plan {
    const char *driver_address;
    vk_key key;
    bool uses_shuffle_service;
} vk_executor_plan;

void vk_executor_plan_encode(const vk_executor_plan *plan, vk_buf *out);
bool vk_executor_plan_decode(vk_bytes bytes, vk_executor_plan *plan, vk_error *err); /* Borrows. */

/* How to start a driver. Zeroed is empty; it owns everything. */
typedef struct vk_driver_plan {
    char *program; /* An uploaded file's name, or else a path or URL that workers can read. */
    bool uploaded;
    char *proxy_user; /* Or NULL. */
    vk_strings arguments;
    vk_conf conf, environment;
} vk_driver_plan;

bool vk_driver_plan_decode(vk_bytes bytes, vk_driver_plan *plan, vk_error *err);
void vk_driver_plan_free(vk_driver_plan *plan);
/* Checks a plan and works out what it asks of the master. The request borrows from the plan and
 * from `encoded`, which this fills. */
bool vk_driver_plan_request(const vk_driver_plan *plan, vk_buf *encoded, vk_driver_request *request,
                            vk_error *err);

/* A part of an uploaded file. */
typedef struct vk_upload_piece {
    const char *name; /* Relative to the driver's folder. */
    bool executable;
    int64_t offset;
    vk_bytes data;
} vk_upload_piece;

void vk_upload_piece_encode(const vk_upload_piece *piece, vk_buf *out);
/* Refuses a name that would leave the folder, or that the driver's logs have. Borrows. */
bool vk_upload_piece_decode(vk_bytes bytes, vk_upload_piece *piece, vk_error *err);
bool vk_upload_name_check(const char *name, vk_error *err);
