/* A backend for managers that start executors one by one and are reached by blocking calls.
 * The fleet keeps the executors at the driver's demand, replaces those that end, and gives up when
 * too many fail or none can start. A provider only talks to its manager.
 *
 * The provider's functions, and these unless they say otherwise, run on the fleet's own thread. */
#pragma once

#include "base/memory/list.h"
#include "base/os/exit_hook.h"
#include "cluster/backend.h"

enum { VK_FLEET_LIMIT = 100000 }; /* Executors of one profile; a larger demand is cut to this. */

typedef struct vk_fleet vk_fleet;

/* One executor. The fleet owns it, until vk_fleet_ended. */
typedef struct vk_member {
    vk_link link;
    char id[16];
    const vk_executor_demand *shape; /* With its cores filled in. The host lists are current. */
    int64_t launched_ms;             /* Steady time; 0 until `launch` has succeeded. */
    bool running;
    bool released; /* Its end has been asked for. */

    /* The provider's. The fleet frees the two texts. */
    char *handle;
    char *place; /* Its host. Left NULL, it is filled in when the executor registers. */
    void *data;
} vk_member;

typedef struct vk_provider {
    /* Checks that the manager can be used, and calls vk_fleet_ready then or later. */
    bool (*open)(vk_fleet *fleet, vk_error *err);
    /* A failure is tried again. VK_IO, VK_TIMEOUT and VK_LIMIT mean that this may well help. */
    bool (*launch)(vk_fleet *fleet, vk_member *member, vk_error *err);
    /* Must lead to vk_fleet_ended, now or later. A failure is tried again. */
    bool (*release)(vk_fleet *fleet, vk_member *member, vk_error *err);
    void (*tick)(vk_fleet *fleet); /* A few times a second. May be NULL. */
    /* Gives everything back and frees `state`, also after `open` failed. Handles that it leaves
     * on the loop must close by themselves. */
    void (*close)(vk_fleet *fleet);
} vk_provider;

struct vk_fleet {
    const vk_backend_host *host; /* For its data. The fleet makes the calls. */
    const vk_conf *conf;
    uv_loop_t *loop;
    vk_list members;
    char app_id[64]; /* Random, and fit to name anything. `open` may replace it. */

    /* `open` may change these. */
    uint32_t default_cores, default_count; /* 1 and 2, for an application that does not say. */
    size_t batch_size;                     /* Launches in a row, */
    int64_t batch_pause_ms;                /* and the pause after them. */
    size_t most_pending;                   /* Of one profile: launched, and not yet running. */

    vk_exit_hook exit_hook; /* The provider may start it. It is cancelled after `close`. */
    void *state;            /* The provider's. */
};

/* For a vk_manager's `start`, on the driver's thread. */
vk_backend *vk_fleet_start(vk_backend_host *host, const vk_provider *provider, vk_error *err);

/* From any thread that `close` joins: has the fleet's thread call `handler` with a copy of
 * `message`, unless the fleet closes first. */
typedef void vk_fleet_handler(vk_fleet *fleet, vk_bytes message);
void vk_fleet_post(vk_fleet *fleet, vk_fleet_handler *handler, vk_bytes message);
void vk_fleet_post_failure(vk_fleet *fleet, const vk_error *why);

/* Starts an exit hook that runs `vonk submit --kill` on the application's id. */
bool vk_fleet_add_exit_hook(vk_fleet *fleet, vk_error *err);

void vk_fleet_ready(vk_fleet *fleet);
void vk_fleet_fail(vk_fleet *fleet, const vk_error *why);

vk_member *vk_fleet_find(vk_fleet *fleet, const char *id); /* NULL if it has ended. */

/* Appends the executor's whole command, from the vonk command on. */
void vk_fleet_command(const vk_fleet *fleet, const vk_member *member, const char *vonk_path,
                      vk_strings *out);

/* Why a member has not started. These end the application only while no other executor runs
 * or is queued. */
typedef enum vk_hold_up {
    VK_HOLD_QUEUED,  /* Its turn will come, however long that takes. */
    VK_HOLD_REFUSED, /* It may pass; if not, the application ends at vonk.cluster.refusalTimeout. */
    VK_HOLD_HOPELESS, /* The same, but at once if no executor has ever run. */
} vk_hold_up;

void vk_fleet_held_up(vk_fleet *fleet, vk_member *member, vk_hold_up kind, const char *reason);
/* Queues a member that only others' work keeps out, and tells the user. */
#define VK_CLUSTER_IS_FULL "Waiting for room in a full cluster"
void vk_fleet_awaits_room(vk_fleet *fleet, vk_member *member, const char *reason);
bool vk_fleet_any_runs(const vk_fleet *fleet);
void vk_fleet_running(vk_fleet *fleet, vk_member *member);
/* Frees the member. `failed` is false if the manager took it away, as by preemption. */
void vk_fleet_ended(vk_fleet *fleet, vk_member *member, bool failed, const char *reason);
