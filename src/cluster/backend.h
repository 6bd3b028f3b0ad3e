/* Cluster managers. One only answers "give me N executors", "take this one back" and "launch
 * this driver"; tasks and data never pass through it.
 *
 * A backend lives on the driver's engine thread and must not block it: slow calls go on a thread
 * of its own, which comes back through the loop. Executors are started with the words that
 * vk_executor_command gives, and then register with the driver by themselves. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"
#include "sched/sched.h"

#include <uv.h>

/* An executor finds the application's key in one of these, never on its command line. */
#define VK_ENV_APP_KEY "VONK_APP_KEY"
#define VK_ENV_APP_KEY_FILE "VONK_APP_KEY_FILE"

typedef struct vk_resource_amount {
    const char *name;
    uint32_t amount;
} vk_resource_amount;

/* How many executors of one profile the driver wants in all, those that run included. */
typedef struct vk_executor_demand {
    uint32_t profile;
    int32_t count;  /* Negative: the manager's own rule (spark.cores.max, or its default). */
    uint32_t cores; /* Of each. 0: the manager's default. */
    int64_t memory_bytes;
    const vk_resource_amount *resources;
    size_t resource_count;
    const vk_wanted_host *preferred_hosts; /* Only for a manager that `heeds_locality`. */
    size_t preferred_host_count;
    const char *const *excluded_hosts;
    size_t excluded_host_count;
} vk_executor_demand;

vk_executor_demand vk_demand_copy(const vk_executor_demand *demand, vk_arena *arena);
bool vk_demand_excludes(const vk_executor_demand *demand, const char *host);

/* The driver, as a backend sees it. It outlives the backend. Callbacks run on the loop. */
typedef struct vk_backend_host vk_backend_host;
struct vk_backend_host {
    uv_loop_t *loop;
    const vk_conf *conf;
    const char *master; /* The master URL. */
    const char *app_name;
    const char *driver_address; /* Where executors register. */
    const char *app_key;        /* In hex. A secret. */
    const char *vonk_path;      /* The vonk command on the driver's machine. */
    const char *python_version; /* Such as "3.11"; NULL for a C program. */
    const char *ui_url;         /* NULL without a UI, and until `ready` has returned. */
    const char *scratch_folder; /* Private to the application, and removed when it stops. */
    int64_t unique_ms;          /* About now, and no other application's on this machine. */
    /* The backend may set these before `ready`: the cores that it is going to ask for, and those of
     * an executor whose demand names none. */
    uint32_t planned_cores, default_cores;

    /* Once, when the manager has accepted the application. `attempt_id` may be NULL. */
    void (*ready)(vk_backend_host *host, const char *app_id, const char *attempt_id);
    /* The application cannot go on, for the manager's own reason. Before or after `ready`. */
    void (*failed)(vk_backend_host *host, const vk_error *why);
    /* Also for one that never registered. The backend replaces it while it is below demand. */
    void (*executor_ended)(vk_backend_host *host, const char *id, const char *reason,
                           bool blame_application);
    void (*executor_leaving)(vk_backend_host *host, const char *id, const char *reason);
    /* The map outputs on that host are gone (FAIL-10). Report its executors' ends as well. */
    void (*host_lost)(vk_backend_host *host, const char *name, const char *reason);
    /* Why executors are still missing, for the starvation warning; NULL clears it. */
    void (*waiting)(vk_backend_host *host, const char *reason);
    /* Once, after `stop`: the backend has closed its handles and freed itself. */
    void (*stopped)(vk_backend_host *host);
};

/* An implementation embeds this as its first member. */
typedef struct vk_backend vk_backend;
struct vk_backend {
    /* First called right after `start`, perhaps before `ready`. A lower count kills nothing. */
    void (*demand)(vk_backend *backend, const vk_executor_demand *demand);
    /* By force if need be. Lower the demand first unless a replacement is wanted. */
    void (*kill)(vk_backend *backend, const char *executor_id);
    /* Gives everything back, in bounded time. */
    void (*stop)(vk_backend *backend, bool succeeded);
    /* Optional: the executor has registered with the driver. */
    void (*executor_joined)(vk_backend *backend, const char *executor_id, const char *host);
};

/* A program for cluster deploy mode. */
typedef struct vk_submission {
    const vk_conf *conf; /* Resolved; it names the files to take along. */
    const char *master;
    const char *program;
    const char *const *arguments;
    size_t argument_count;
    const char *proxy_user; /* Or NULL. */
} vk_submission;

typedef struct vk_manager {
    /* "slurm" matches exactly; one that ends in '/' or '[' is a prefix of master URLs. */
    const char *master;
    vk_backend *(*start)(vk_backend_host *host, vk_error *err);

    /* For `vonk submit`: these block and print for the user. NULL without a cluster mode. */
    bool (*submit)(const vk_submission *submission, vk_error *err);
    bool (*kill)(const vk_conf *conf, const char *master, const char *id, vk_error *err);
    bool (*status)(const vk_conf *conf, const char *master, const char *id, vk_error *err);

    bool same_machine; /* Its executors run beside the driver, so nothing listens on TCP. */
    bool own_networks; /* They cannot reach loopback, even if they run on this machine. */
    bool heeds_locality;
    bool needs_supervisor; /* Its drivers in cluster mode do; see supervisor.h. */
    bool in_users_folder;  /* They run where they were submitted, not in a folder of their own. */
} vk_manager;

/* Each has a row in managers.def. */
#define VK_MANAGER(name, form) extern const vk_manager vk_manager_##name;
#include "cluster/managers.def"
#undef VK_MANAGER
extern const vk_manager vk_manager_none; /* Of local[N], whose executor the driver runs itself. */

/* The manager of a master URL. The error lists the forms that exist. */
const vk_manager *vk_manager_find(const char *master, vk_error *err);

typedef struct vk_executor_launch {
    const char *driver_address;
    const char *app_id;
    const char *id; /* Unique in the application; the backend chooses it. */
    uint32_t profile;
    uint32_t cores;
    int64_t memory_bytes;
    const char *host;      /* The name that it goes by; NULL lets it find out. */
    const char *work_dir;  /* NULL for the usual scratch folder. */
    const char *resources; /* Such as "gpu=0,1;fpga=a", or NULL. */
    /* The address of a block server for `work_dir` that outlives the executor, or NULL. */
    const char *shuffle_service;
} vk_executor_launch;

/* Appends the words that follow `vonk`: "executor", "--driver", and so on. */
void vk_executor_command(const vk_executor_launch *launch, vk_strings *out);
