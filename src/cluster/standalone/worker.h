/* The worker's process. Private to the worker's files. The main thread only. */
#pragma once

#include "base/os/process.h"
#include "cluster/standalone/daemon.h"
#include "cluster/standalone/master_link.h"
#include "executor/block_server.h"
#include "executor/resources.h"
#include "executor/scratch.h"
#include "net/http_server.h"

typedef struct vk_worker vk_worker;

/* An application that has had executors here, until the master releases it. */
typedef struct vk_worker_app {
    char *id;
    vk_scratch
        scratch; /* Its executors' files, which the shuffle service may serve after their end. */
    int folder_lock;
    vk_key key;
    bool uses_shuffle_service, released;
    size_t executors;
} vk_worker_app;

/* An executor or a driver, from the master's order until its end. */
typedef struct vk_child {
    vk_link link;
    vk_worker *worker;
    char *owner;
    int32_t number; /* Or VK_DRIVER_NUMBER. */
    uint32_t profile;
    vk_amounts share;
    vk_resources resources;
    char *folder;
    vk_process *process; /* NULL while a driver is prepared, or waits for its restart. */
    bool kill_asked;
    int32_t restarts;
    char *last_failure;           /* Why it was last restarted, or NULL. */
    vk_worker_app *app;           /* An executor's. */
    struct vk_driver_run *driver; /* A driver's. */
} vk_child;

typedef struct vk_ended_child {
    char *owner, *message;
    vk_run_state state;
    int32_t number, restarts;
} vk_ended_child;

typedef VK_VEC(vk_ended_child) vk_ended_children; /* The latest, oldest first. */

struct vk_worker {
    vk_daemon daemon;
    const vk_worker_options *options;
    vk_access access;
    char *vonk_path, *work_dir;
    vk_amounts total;
    vk_resources free_resources;

    vk_master_link *master_link;
    char *id, *url; /* NULL, like the ports, until a master has been reached. */
    vk_endpoint endpoint;
    vk_listener *listener;
    vk_http_server *page;
    vk_block_server *blocks;
    vk_list callers;
    bool is_accepted, decommissioned;

    vk_list children;
    vk_strmap apps;
    vk_ended_children ended_drivers; /* A new master learns their fate from these. */
    vk_ended_children ended_executors;
    uv_signal_t power;
    uv_timer_t sweeper;
};

/* worker_children.c */
vk_child *vk_child_new(vk_worker *worker, const vk_cluster_message *launch);
vk_child *vk_child_find(const vk_worker *worker, const char *owner, int32_t number);
bool vk_child_take_resources(vk_child *child, vk_error *err);
/* Runs `vonk WORDS` in the child's folder, with its output appended to stdout and stderr there.
 * Takes the contents of `words` and `environment`. */
bool vk_child_start(vk_child *child, vk_strings *words, vk_strings *environment, int passed_fd,
                    vk_exit_handler *on_exit, vk_error *err);
char *vk_child_describe_exit(const vk_child *child, vk_exit status); /* The caller frees it. */
void vk_child_report(const vk_child *child, vk_run_state state,
                     const char *message); /* To the master. */
void vk_child_end(vk_child *child, vk_run_state state,
                  const char *message); /* Reports and frees it. */
void vk_child_kill(vk_child *child);
void vk_ended_children_free(vk_ended_children *ended);

void vk_worker_launch_executor(vk_worker *worker, const vk_cluster_message *launch);
void vk_worker_release_app(vk_worker *worker, const char *id);

/* worker_drivers.c */
void vk_worker_launch_driver(vk_worker *worker, const vk_cluster_message *launch);
void vk_driver_run_resume(
    vk_child *child); /* Asks a new connection for the piece that it awaits. */
void vk_driver_run_take_piece(vk_child *child, const vk_cluster_message *message);
void vk_driver_run_kill(vk_child *child);

/* worker_folders.c. A folder in use holds a shared lock, because workers may share a work folder.
 */
int vk_worker_lock_folder(const char *folder, vk_error *err);       /* Makes it. -1 on failure. */
void vk_worker_unlock_folder(int lock);                             /* Its age counts from now. */
void vk_worker_remove_later(vk_worker *worker, vk_scratch scratch); /* Takes it. */
void vk_worker_sweep(vk_worker *worker);

/* worker_http.c */
vk_http_handler vk_worker_page;
