/* What a standalone master knows. Others may read it between steps; only a step changes it.
 * The master owns every record and string. */
#pragma once

#include "base/memory/list.h"
#include "base/memory/map.h"
#include "base/memory/vec.h"
#include "base/rng.h"
#include "sched/master/amounts.h"

/* The states of MST-1. Their numbers are stored and sent: add new ones at the end. */
typedef enum vk_master_status {
    VK_MASTER_STANDBY,
    VK_MASTER_RECOVERING,
    VK_MASTER_COMPLETING_RECOVERY,
    VK_MASTER_ALIVE,
} vk_master_status;

typedef enum vk_run_state {
    VK_STATE_UNKNOWN, /* Read from storage, and not heard from yet. */
    VK_STATE_ALIVE,
    VK_STATE_DEAD,
    VK_STATE_DECOMMISSIONED,
    VK_STATE_WAITING,
    VK_STATE_SUBMITTED,
    VK_STATE_LAUNCHING,
    VK_STATE_RUNNING,
    VK_STATE_FINISHED,
    VK_STATE_EXITED,
    VK_STATE_FAILED,
    VK_STATE_KILLED,
    VK_STATE_LOST,
    VK_STATE_ERROR,
    VK_STATE_RELAUNCHING,
    VK_STATE_LAST = VK_STATE_RELAUNCHING,
} vk_run_state;

const char *vk_master_status_name(vk_master_status status);
const char *vk_run_state_name(vk_run_state state);

static inline bool vk_run_state_is_over(vk_run_state state)
{
    return state >= VK_STATE_FINISHED;
}

typedef enum vk_worker_order {
    VK_ORDER_CORES_FREE_DESC,
    VK_ORDER_CORES_FREE_ASC,
    VK_ORDER_MEMORY_FREE_DESC,
    VK_ORDER_MEMORY_FREE_ASC,
    VK_ORDER_WORKER_ID,
} vk_worker_order;

typedef struct vk_master_config {
    int64_t worker_timeout_ms, recovery_timeout_ms;
    int64_t dead_worker_persistence;
    int64_t default_cores, max_drivers;
    int64_t max_executor_retries; /* Negative: no limit. */
    int64_t retained_apps, retained_drivers;
    bool spread_apps, spread_drivers;
    vk_worker_order worker_order;
} vk_master_config;

typedef struct vk_master_worker {
    char *id, *host, *url;
    int port;
    vk_run_state state;
    vk_amounts total, free;
    int64_t heard_ms, heard_wall_ms;
    vk_list processes;
} vk_master_worker;

enum { VK_DRIVER_NUMBER = -1 };

/* An executor or a driver on a worker. It holds its share until the worker says that it has
 * ended, so one with neither `app` nor `driver` is an orphan that is being killed. */
typedef struct vk_master_process {
    vk_link in_worker, in_app;
    char *owner;    /* The id of its application, or of the driver that it is. */
    int32_t number; /* The executor's id, or VK_DRIVER_NUMBER. */
    uint32_t profile;
    vk_amounts share;
    vk_run_state state;
    bool kill_sent;           /* Its worker was told to kill it. */
    bool confirmed;           /* Scratch, while a worker's list is compared with ours. */
    vk_master_worker *worker; /* NULL once it has ended. */
    char *worker_id;
    struct vk_master_app *app;
    struct vk_master_driver *driver;
} vk_master_process;

typedef struct vk_master_demand {
    uint32_t profile;
    int32_t count;   /* Negative: as many as fit. */
    vk_amounts each; /* With 0 cores, an executor takes what it can get on a worker (MST-8). */
    vk_strings excluded_hosts;
} vk_master_demand;

typedef struct vk_master_app {
    vk_link link;
    char *id, *name, *user, *ui_url;
    vk_run_state state;
    int64_t max_cores; /* 0: the master's default. */
    int64_t started_wall_ms, ended_wall_ms;
    vk_buf launch; /* What workers need to start its executors. Opaque, and a secret. */
    VK_VEC(vk_master_demand) demands;
    vk_list executors, ended_executors;
    int32_t next_executor;
    int64_t failures, backoff_until_ms;
    char *waiting;   /* Why it lacks executors, or NULL. */
    char *reason;    /* Why it ended, or NULL. */
    char *driver_id; /* NULL in client mode. */
} vk_master_app;

/* The files that came with a driver, as numbered pieces in the master's store. */
typedef struct vk_upload {
    uint64_t id;
    uint32_t pieces;
} vk_upload;

typedef struct vk_master_driver {
    vk_link link;
    char *id, *name, *program;
    vk_run_state state;
    vk_amounts need;
    bool supervised, kill_asked;
    vk_buf launch; /* What a worker needs to start it. Opaque, and a secret. */
    vk_upload upload;
    int64_t order; /* Of submission; it survives a restart. */
    int64_t submitted_wall_ms, started_wall_ms;
    vk_master_process *process;
    char *worker_id, *worker_address; /* Where it runs or ran, or NULL. */
    char *error;                      /* Why it ended or was last restarted, or NULL. */
    int32_t restarts;                 /* By its worker, under supervision. */
    char *successor;                  /* The id under which it was relaunched, or NULL. */
} vk_master_driver;

typedef struct vk_master {
    vk_master_config config;
    vk_master_status status;
    vk_strmap workers, apps, drivers; /* By id, history included. */
    vk_list active_apps, ended_apps;
    vk_list waiting_drivers, placed_drivers, ended_drivers;

    /* The rest is private. */
    const struct vk_master_event *event;
    struct vk_master_outcome *outcome;
    vk_rng rng;
    bool changed; /* Supply or demand did, so the step ends with a scheduling pass. */
    int64_t recovery_deadline_ms;
    int64_t next_app, next_driver, next_order;
    vk_arena texts; /* Of the last outcome. */
} vk_master;

int64_t vk_master_app_cores(const vk_master_app *app);
/* Why a SUBMITTED driver has no worker. True if none could take it even when idle. */
bool vk_master_explain_driver(const vk_master *master, const vk_master_driver *driver, vk_buf *out);
