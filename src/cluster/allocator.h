/* A backend for managers that start executors one by one and are reached by blocking calls.
 * The allocator keeps the executors at the driver's demand, replaces those that end, and gives up
 * when too many fail or none can start. A provider only talks to its manager.
 * Spark: ExecutorPodsAllocator and YarnAllocator.
 *
 * The provider's functions, and these unless they say otherwise, run on a thread of their own. */
#pragma once

#include "base/memory/list.h"
#include "base/os/exit_hook.h"
#include "cluster/backend.h"

/* Executors of one profile; a larger demand is cut to this. */
enum { VK_ALLOCATOR_LIMIT = 100000 };

typedef struct vk_allocator vk_allocator;

/* One executor. The allocator owns it, until vk_allocator_ended. */
typedef struct vk_instance {
    vk_link link;
    char id[16];
    const vk_executor_demand *shape; /* With its cores filled in. The host lists are current. */
    int64_t launched_ms;             /* Steady time; 0 until `launch` has succeeded. */
    bool running;
    bool released; /* Its end has been asked for. */

    /* The provider's. The allocator frees the two texts. */
    char *handle;
    char *host; /* Left NULL, it is filled in when the executor registers. */
    void *data;
} vk_instance;

typedef struct vk_provider {
    /* Checks that the manager can be used, and calls vk_allocator_ready then or later. */
    bool (*open)(vk_allocator *allocator, vk_error *err);
    /* A failure is tried again. VK_IO, VK_TIMEOUT and VK_LIMIT mean that this may well help.
     * One that waits for a quota that others hold calls vk_allocator_awaits_capacity first. */
    bool (*launch)(vk_allocator *allocator, vk_instance *instance, vk_error *err);
    /* Must lead to vk_allocator_ended, now or later. A failure is tried again. */
    bool (*release)(vk_allocator *allocator, vk_instance *instance, vk_error *err);
    void (*tick)(vk_allocator *allocator); /* A few times a second. May be NULL. */
    /* Gives everything back and frees `state`, also after `open` failed. Handles that it leaves
     * on the loop must close by themselves. */
    void (*close)(vk_allocator *allocator);
} vk_provider;

struct vk_allocator {
    const vk_backend_host *host; /* For its data. The allocator makes the calls. */
    const vk_conf *conf;
    uv_loop_t *loop;
    vk_list instances;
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
vk_backend *vk_allocator_start(vk_backend_host *host, const vk_provider *provider, vk_error *err);

/* From any thread that `close` joins: has the allocator's thread call `handler` with a copy of
 * `message`, unless the allocator closes first. */
typedef void vk_allocator_handler(vk_allocator *allocator, vk_bytes message);
void vk_allocator_post(vk_allocator *allocator, vk_allocator_handler *handler, vk_bytes message);
void vk_allocator_post_failure(vk_allocator *allocator, const vk_error *why);

/* Starts an exit hook that runs `vonk submit --kill` on the application's id. */
bool vk_allocator_add_exit_hook(vk_allocator *allocator, vk_error *err);

void vk_allocator_ready(vk_allocator *allocator);
void vk_allocator_fail(vk_allocator *allocator, const vk_error *why);

vk_instance *vk_allocator_find(vk_allocator *allocator, const char *id); /* NULL if it has ended. */

/* Appends the executor's whole command, from the vonk command on. */
void vk_allocator_command(const vk_allocator *allocator, const vk_instance *instance,
                          const char *vonk_path, vk_strings *out);

/* Why an instance has not started. These end the application only while no other executor runs
 * or is queued. */
typedef enum vk_pending {
    VK_PENDING_QUEUED,  /* Its turn will come, however long that takes. */
    VK_PENDING_REFUSED, /* It may pass, and has until vonk.cluster.refusalTimeout to do so. */
    VK_PENDING_FATAL,   /* The same, but at once if no executor has ever run. */
} vk_pending;

void vk_allocator_pending(vk_allocator *allocator, vk_instance *instance, vk_pending kind,
                          const char *reason);
/* Queues an instance that only others' work keeps out, and tells the user. */
#define VK_CLUSTER_IS_FULL "Waiting for room in a full cluster"
void vk_allocator_awaits_capacity(vk_allocator *allocator, vk_instance *instance,
                                  const char *reason);
bool vk_allocator_any_runs(const vk_allocator *allocator);
void vk_allocator_running(vk_allocator *allocator, vk_instance *instance);
/* Frees the instance. `failed` is false if the manager took it away, as by preemption. */
void vk_allocator_ended(vk_allocator *allocator, vk_instance *instance, bool failed,
                        const char *reason);
