/* The driver: one application's engine, in no language. Every function may be called on any
 * thread. Those marked "blocks" wait for the engine's thread or for files. A job's callbacks may
 * call those, except to stop the driver or add a file. After a stop, those that can fail give
 * VK_INVALID and the others do nothing. */
#pragma once

#include "driver/job.h"
#include "executor/runner.h"
#include "sched/sched.h"
#include "status/event.h"

/* Starts a template now, so that it is warm when a driver with a local master asks for the same
 * command in the same environment and folder. Otherwise it is dropped. Only `argv` and `env` are
 * read. Costs a spawn and waits for nothing. */
void vk_driver_warm_up(const vk_runner_spec *runner);

/* One task's updates of the accumulators that have names, which listeners are told of. */
typedef struct vk_named_updates {
    VK_VEC(vk_status_accumulator) list;
    vk_arena texts;
    bool held; /* List them but do not merge: they come again, unless the result is discarded. */
} vk_named_updates;

typedef struct vk_driver_options {
    const vk_conf *conf; /* The final settings. Copied, and validated here. */
    vk_runner_spec runner;
    const char *vonk_path; /* The vonk command. NULL: beside this library, or else in PATH. */
    /* Optional. Polled on the calling thread while start-up waits; true gives VK_CANCELLED. */
    bool (*interrupted)(void);
    /* Optional. Gets each task's accumulator updates on the engine's thread, so it must not block.
     * With it, none are left for vk_driver_take_accumulators. */
    void (*merge_updates)(void *user, vk_bytes updates, vk_named_updates *named);
    void *user;
} vk_driver_options;

/* Blocks until the cluster has accepted the application (REG-4). Adds spark.files, spark.archives
 * and spark.submit.pyFiles. The caller has set the log's sink. */
vk_driver *vk_driver_start(const vk_driver_options *options, vk_error *err);
/* Blocks. Fails active jobs, ends every process and removes scratch files. It may be repeated, and
 * does nothing in a forked copy of the process. `succeeded` is for the cluster manager. */
void vk_driver_stop(vk_driver *driver, bool succeeded);
bool vk_driver_is_stopped(const vk_driver *driver);
/* Stops it. Release its nodes and jobs first. Accepts NULL. */
void vk_driver_free(vk_driver *driver);

/* These never change, and last until the driver is freed. */
vk_graph *vk_driver_graph(vk_driver *driver);
const vk_conf *vk_driver_conf(const vk_driver *driver); /* With spark.app.id and the like. */
const char *vk_driver_app_id(const vk_driver *driver);
int64_t vk_driver_start_time_ms(const vk_driver *driver);
const char *vk_driver_files_folder(const vk_driver *driver);
const char *vk_driver_scratch_folder(const vk_driver *driver); /* Removed at the stop. */
const char *vk_driver_ui_url(const vk_driver *driver);         /* NULL without a UI. */
/* For listeners and the status store: see status/live.h. NULL after a stop, during which it must
 * not be in use. */
struct vk_live *vk_driver_status(vk_driver *driver);

/* Blocks. Runs `function` while no other thread reads or changes nodes: the way to rename a node
 * that a job has seen, or to walk a lineage that a checkpoint may cut. Works after a stop too. */
void vk_driver_call(vk_driver *driver, void (*function)(void *user), void *user);

/* Cancelling. `id` is a job's or a stage's, and `name` a group's or a tag's. */
typedef struct vk_cancellation {
    vk_cancel_scope scope;
    uint32_t id;
    const char *name;
    bool future_jobs;   /* CAN-2 */
    const char *reason; /* May be NULL. */
} vk_cancellation;

void vk_driver_cancel(vk_driver *driver, const vk_cancellation *what);
/* Blocks. The attempt is retried (CAN-3). False if it is not running. */
bool vk_driver_kill_task(vk_driver *driver, int64_t task_id, bool interrupt, const char *reason);

/* Appends the accumulator updates that have come since the last call, each as by vk_buf_put_bytes.
 * A job's are here before it has ended. False, and cheap, if there were none. */
bool vk_driver_take_accumulators(vk_driver *driver, vk_buf *out);

/* Storage. What no node refers to any more is freed by itself. All of these block. */

/* A level with neither memory nor disk removes the node's blocks. */
void vk_driver_persist(vk_driver *driver, vk_node *node, vk_storage_level level);

/* Marks a node. The next job that reaches it also writes it to a folder of its own in `folder`, or
 * with NULL keeps it on the executors, and cuts its lineage before that job ends. */
void vk_driver_checkpoint(vk_driver *driver, vk_node *node, const char *folder);
/* True once that has happened. If `path` is not NULL it gets the folder, to be freed, or NULL. */
bool vk_driver_is_checkpointed(vk_driver *driver, const vk_node *node, char **path);

/* Stores the bytes for vk_runner_broadcast. Ids count from 0. */
bool vk_driver_broadcast(vk_driver *driver, vk_bytes value, uint64_t *id, vk_error *err);
char *vk_driver_broadcast_path(const vk_driver *driver, uint64_t id); /* The caller frees it. */
/* Executors and runners drop their copies; with `destroy` the driver does too. Does not block. */
void vk_driver_drop_broadcast(vk_driver *driver, uint64_t id, bool destroy);

typedef enum vk_file_kind {
    VK_FILE_PLAIN,
    VK_FILE_TREE,    /* A file, or a folder with all in it. */
    VK_FILE_CODE,    /* Runners are told of it: see `add_code`. */
    VK_FILE_ARCHIVE, /* Unpacked into a folder that has its name, or the name after a '#'. */
} vk_file_kind;

/* Blocks. Puts a path or URL in the files folder, here and for all later tasks. The same source
 * again changes nothing; other contents under a name that is taken are VK_EXISTS. */
bool vk_driver_add_file(vk_driver *driver, const char *source, vk_file_kind kind, vk_error *err);
/* Appends the sources that were added as `kind`, in order; PLAIN and TREE count as one. */
void vk_driver_list_files(vk_driver *driver, vk_file_kind kind, vk_strings *out);

/* Resources. All of these block. */

/* Checks the profile and sets `profile->id`, which goes in a node's `shape.profile`. */
bool vk_driver_add_profile(vk_driver *driver, vk_profile *profile, vk_error *err);
/* The driver's own (spark.driver.resource.*). They last until the driver is freed. */
size_t vk_driver_resources(const vk_driver *driver, const vk_task_resource **resources);

typedef struct vk_capacity {
    uint32_t executors, cores;
    uint32_t slots; /* Tasks that can run at once. */
    uint32_t default_parallelism;
} vk_capacity;

vk_capacity vk_driver_capacity(vk_driver *driver);

typedef struct vk_stage_progress {
    uint32_t job, stage, attempt;
    uint32_t tasks, running, succeeded, failed;
    int64_t age_ms;
    char name[120];
    char waiting[240]; /* Why none of its tasks is running, or "". */
} vk_stage_progress;

typedef VK_VEC(vk_stage_progress) vk_progress;

/* Blocks. Replaces the contents of `out` with the active stages, oldest first. Ask a few times a
 * second at most. With spark.ui.showConsoleProgress the engine draws the same on a terminal. */
void vk_driver_progress(vk_driver *driver, vk_progress *out);
