/* Runners: the processes that run users' code, one task at a time.
 *
 * An executor starts one *template* with the command of a vk_runner_spec. That program loads its
 * language and calls vk_runner_main, which forks a runner whenever one is needed. A language only
 * supplies the hooks below; they run on the main thread, and all but `lang` may be NULL.
 * Spark: Executor.TaskRunner and pyspark.worker. The code is in runner/. */
#pragma once

#include "ops/task.h"
#include "sched/records.h"

/* Job properties that begin so override the settings for that job's tasks, and are never shown. */
#define VK_HADOOP_PREFIX "spark.hadoop."

/* How to start a template. */
typedef struct vk_runner_spec {
    const char *const *argv; /* Ends in NULL. */
    const char *const *env;  /* "KEY=VALUE", ending in NULL; may be NULL. */
    /* Such as "Python 3.11" or "build 5f3a...". A template with another one is refused. */
    const char *identity;
    bool ship_program; /* argv[0] is a file that executors on other machines need a copy of. */
    vk_bytes setup;    /* For the `start` hook. */
} vk_runner_spec;

/* The running task. All of it is borrowed until `end_task` returns. */
typedef struct vk_task_context {
    int64_t id;
    uint32_t stage, stage_attempt;
    uint32_t partition, partitions; /* The second is how many its stage's dataset has. */
    uint32_t attempt;               /* Earlier attempts at this task. */
    uint32_t cpus;
    const vk_conf *properties; /* The job's. */
    const vk_conf *conf;       /* The settings, with the job's own over them. */
    const vk_task_resource *resources;
    uint32_t resource_count;
    const char *const *peers; /* In a barrier stage, each task's "host:port"; otherwise NULL. */
    uint32_t peer_count;
    const _Atomic uint32_t *cancelled;
} vk_task_context;

/* What a language adds to a task's end. The buffers start empty. */
typedef struct vk_task_report {
    vk_buf accumulators; /* Reaches vk_driver_take_accumulators if the task counts (ACC-1). */
    vk_buf message;      /* After a failure, replaces `task->err.message`: a whole traceback. */
    /* Two strings for each function that was to be compiled: its name, and NULL or why it was not.
     */
    vk_buf function_notes;
    bool fatal;     /* A retry cannot help. It also fails a task that had succeeded. */
    bool last_task; /* The task left its mark on this runner, so later ones need a new one. */
} vk_task_report;

typedef struct vk_runner_hooks {
    const vk_lang *lang;
    const char *identity;

    void (*before_fork)(void);
    void (*after_fork)(bool in_runner);
    /* Once in each runner, before any task. A failure fails its tasks with that message. */
    bool (*start)(vk_bytes setup, vk_error *err);
    /* Between tasks, once for each file added as VK_FILE_CODE, in order. */
    void (*add_code)(const char *path);
    void (*forget_broadcast)(uint64_t id); /* Between tasks. */

    void (*begin_task)(const vk_task_context *context);
    /* Also the place to flush users' output: runners end by SIGKILL. A task for which a shuffle
     * block was missing is a fetch failure, whatever user code made of the error. */
    void (*end_task)(const vk_task *task, bool succeeded, vk_task_report *report);
    /* From a signal handler, which has broken off any blocking call: the running task is
     * cancelled with job.interruptOnCancel. One that runs on is killed with its runner. */
    void (*interrupt)(void);

    /* Once in each runner. Installs a handler of `signal` that writes the language's own stack to
     * `fd`, or gives false. It is called, not raised, on a crash and on request. */
    bool (*trace_on_signal)(int signal, int fd);
    /* A process that a task forked has returned into the operators, and is about to be ended.
     * The language may end it in its own way, as for an exception. */
    void (*end_fork)(void);

    /* Around each wait for the next task, so that users' threads can run meanwhile. */
    void (*before_wait)(void);
    void (*after_wait)(void);
} vk_runner_hooks;

/* True in a process that an executor started as a template. */
bool vk_runner_requested(void);
/* Call it while the process has one thread. */
_Noreturn void vk_runner_main(const vk_runner_hooks *hooks);

/* The rest is for tasks, on any thread, and for processes that they fork. Those that take `err`
 * block. */

bool vk_runner_is_forked(void);
_Noreturn void vk_runner_end_fork(const char *why); /* Says why, and exits with code 1. */

const vk_task_context *vk_runner_task(void); /* NULL outside a task, and in a driver. */
const char *vk_runner_executor_id(void);
const char *vk_runner_files_folder(void); /* Where added files are. */
const char *vk_runner_local_folder(void); /* The executor's scratch folder. */

/* A local file with a broadcast's bytes; the caller frees the path. VK_NOT_FOUND once destroyed. */
char *vk_runner_broadcast(uint64_t id, vk_error *err);

/* Returns when every task of the barrier stage has called (BAR-5). With `gather`, `out` gets each
 * task's message in partition order, as by vk_buf_put_bytes; otherwise it may be NULL. */
bool vk_runner_barrier(bool gather, vk_bytes message, vk_buf *out, vk_error *err);
