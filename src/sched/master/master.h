/* The standalone master's logic, as a second pure state machine: no I/O, clock, thread or global.
 * Equal events give equal actions. One thread at a time.
 *
 * Owns:  workers, applications and cluster-mode drivers, and which worker runs each process.
 * Calls: no other module. src/cluster/standalone carries out its actions.
 * Spark: deploy.master.Master.
 *
 * Carry out an outcome's SAVE and ERASE actions as one durable change before any other of its
 * actions, and before answering the request. */
#pragma once

#include "base/conf/conf.h"
#include "sched/master/state.h"

/* A worker's word on one of its processes. Any state that is not over means that it is there. */
typedef struct vk_process_report {
    const char *owner;
    int32_t number;
    uint32_t profile;
    vk_amounts share;
    vk_run_state state;
    const char *message; /* Why it ended, or why a supervised driver last did. */
    int32_t restarts;
} vk_process_report;

typedef struct vk_worker_offer {
    const char *host, *url;
    int port;
    vk_amounts total;
    bool decommissioned;
    const vk_process_report *processes; /* All that run, and the drivers that have ended. */
    size_t process_count;
    const char *const *apps; /* Those whose scratch files it keeps. */
    size_t app_count;
} vk_worker_offer;

typedef struct vk_app_request {
    const char *name, *user;
    int64_t max_cores;
    int32_t next_executor; /* Above every id that the application has heard of. */
    vk_bytes launch;
    const char *driver_id; /* NULL in client mode. */
} vk_app_request;

typedef struct vk_app_ending {
    vk_run_state state; /* FINISHED or FAILED. */
    const char *reason;
} vk_app_ending;

typedef struct vk_demand_request {
    uint32_t profile;
    int32_t count;
    vk_amounts each;
    const char *const *excluded_hosts;
    size_t excluded_host_count;
} vk_demand_request;

typedef struct vk_driver_request {
    const char *name, *program;
    vk_amounts need;
    bool supervised;
    vk_bytes launch;
    vk_upload upload;
} vk_driver_request;

typedef enum vk_master_event_kind {
    VK_MASTER_ELECTED, /* After every stored record has been restored. */
    VK_MASTER_TICK,    /* A few times a second. */
    VK_MASTER_CLEAR,   /* Forget finished work. */

    /* `id` is a worker. It registers once on each connection. */
    VK_MASTER_WORKER_REGISTERS, /* offer */
    VK_MASTER_WORKER_BEATS,
    VK_MASTER_WORKER_REPORTS, /* report */
    VK_MASTER_WORKER_DECOMMISSIONS,
    VK_MASTER_WORKER_DISCONNECTS,

    /* `id` is an application; NULL for one that registers for the first time. */
    VK_MASTER_APP_REGISTERS,      /* app */
    VK_MASTER_APP_DEMANDS,        /* demand */
    VK_MASTER_APP_GAINS_EXECUTOR, /* executor, which has registered with it */
    VK_MASTER_APP_KILLS_EXECUTOR, /* executor */
    VK_MASTER_APP_SHOWS_UI,       /* ui_url */
    VK_MASTER_APP_ENDS,           /* ending. It may come again, when its program has exited. */
    VK_MASTER_APP_LEAVES,         /* Its connection ended. */
    VK_MASTER_KILL_APP,

    VK_MASTER_SUBMIT_DRIVER, /* driver */
    VK_MASTER_KILL_DRIVER,   /* `id` is a driver. */
} vk_master_event_kind;

/* Borrowed for the step. */
typedef struct vk_master_event {
    vk_master_event_kind kind;
    int64_t now_ms;    /* Steady. */
    int64_t wall_ms;   /* For people only. */
    const char *stamp; /* The wall time as yyyyMMddHHmmss, for ids. */
    const char *id;
    union {
        vk_worker_offer offer;
        vk_process_report report;
        vk_app_request app;
        vk_app_ending ending;
        vk_demand_request demand;
        vk_driver_request driver;
        int32_t executor;
        const char *ui_url;
    };
} vk_master_event;

typedef enum vk_master_action_kind {
    VK_MASTER_SAVE,         /* `record` under `key` */
    VK_MASTER_ERASE,        /* `key` */
    VK_MASTER_ERASE_UPLOAD, /* `upload` */
    VK_MASTER_LOG,          /* `text` */
    VK_MASTER_WARN,         /* `text` */

    /* To `worker`. */
    VK_MASTER_ACCEPT_WORKER,
    VK_MASTER_NOTIFY_WORKER, /* Tell it, at the address `text`, that we lead now. */
    VK_MASTER_ASK_TO_REGISTER,
    VK_MASTER_FORGET_WORKER,
    VK_MASTER_DECOMMISSION_WORKER,
    VK_MASTER_LAUNCH,      /* `owner`, `number`, `profile`, `share`, `record`, `upload` */
    VK_MASTER_KILL,        /* `owner`, `number` */
    VK_MASTER_RELEASE_APP, /* `owner`. A NULL `worker` means all. */

    /* To the application `owner`. */
    VK_MASTER_ACCEPT_APP,       /* May be repeated; the executors that it then has are all. */
    VK_MASTER_EXECUTOR_CHANGED, /* `number`, `life`, `worker`, `text` */
    VK_MASTER_WORKER_LOST,      /* The host `key`, and `text`. With `last_on_host`. */
    VK_MASTER_APP_WAITS,        /* `text` or NULL. `unsatisfiable` if no worker ever could. */
    VK_MASTER_REMOVE_APP,       /* `life`, `text` */
} vk_master_action_kind;

/* What it points to lasts until the next step. */
typedef struct vk_master_action {
    vk_master_action_kind kind;
    const char *worker, *owner, *key, *text;
    int32_t number;
    uint32_t profile;
    vk_run_state state;
    bool unsatisfiable, last_on_host;
    const vk_amounts *share;
    vk_bytes record;
    vk_upload upload;
} vk_master_action;

/* Zeroed is empty. Reuse it for each step, and free `actions` at the end. */
typedef struct vk_master_outcome {
    const char *refusal; /* Why the event's request was turned down, or NULL. */
    const char *id;      /* Of the application or driver that it added. */
    VK_VEC(vk_master_action) actions;
} vk_master_outcome;

vk_master_config vk_master_config_from(const vk_conf *conf);

vk_master *vk_master_new(const vk_master_config *config, uint64_t seed); /* On STANDBY. */
void vk_master_free(vk_master *master);

/* Takes back one saved record, on STANDBY. */
bool vk_master_restore(vk_master *master, const char *key, vk_bytes record, vk_error *err);
void vk_master_step(vk_master *master, const vk_master_event *event, vk_master_outcome *outcome);

/* Ids name folders on workers: letters, digits and "-_.:", starting with a letter. */
bool vk_master_id_is_valid(const char *id);
