/* What the parts of a driver share. Unless a comment says otherwise, all of it belongs to the
 * engine thread, which runs the loop and is the only one to step the scheduler. */
#pragma once

#include "cluster/backend.h"
#include "driver/driver.h"
#include "executor/block_server.h"
#include "executor/executor.h"
#include "executor/fetcher.h"
#include "executor/resources.h"
#include "executor/scratch.h"
#include "plan/program.h"

#include "base/memory/list.h"
#include "base/os/thread.h"

#include <pthread.h>

/* Work for the engine thread. Embed it first in whatever the work needs. */
typedef struct vk_errand vk_errand;
struct vk_errand {
    vk_link link;
    void (*run)(vk_driver *driver, vk_errand *errand);
};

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
    bool in_reach; /* Its folder can be read here. */

    bool added;
    bool ended; /* Its process is known to be gone, or to be on its way. */
    bool dismissed, leaving, drained;
    char *complaint;  /* Its last words, or why its connection dropped. */
    vk_map tables;    /* The version, plus 1, of each shuffle's table that it has. */
    uint32_t lent;    /* Files of its own that others are still fetching. */
    vk_map borrowing; /* How many copies it is making from each other executor. */
} vk_peer;

/* A stage attempt, encoded. */
typedef struct vk_stage_run {
    vk_link link;
    uint64_t key;
    vk_job *job; /* Held by a result stage; otherwise NULL. */
    vk_program *program;
    vk_buf message;
    VK_VEC(uint32_t) inputs; /* The shuffles that it reads. */
    uint32_t reducers;       /* Of the shuffle that it writes. */
    vk_map told;             /* For each executor that has it, `outputs_stamp` when last checked. */
    char *name;
    vk_map accumulators; /* The latest value of each named one that its tasks have updated. */
} vk_stage_run;

/* A large result, mapped from its file. Any thread. */
typedef struct vk_mapped {
    _Atomic uint32_t references;
    vk_bytes bytes;
} vk_mapped;

/* What is echoed with a task's end. */
typedef struct vk_task_payload {
    const vk_task_ending *end;
    vk_mapped *mapped; /* Or NULL if the result is in `end`. */
    int64_t fetch_began_ms;
} vk_task_payload;

struct vk_job {
    vk_errand errand;
    vk_driver *driver;
    _Atomic uint32_t references;
    uint32_t id;
    vk_job_request request; /* Its pointers lead to the copies below. */
    vk_goal goal;
    vk_conf properties, output_conf;
    vk_output *output;

    vk_link link; /* Among the active jobs. */
    uint64_t arrival;
    int64_t started_ms;
    uint32_t live_attempts;
    bool scheduled; /* The scheduler still has it. */
    bool waking;    /* It is among `driver->jobs_to_wake`. */
    bool busy;      /* Its output is being committed or removed. */
    vk_error work_error;
    /* Checkpoints are written by jobs of their own, while the job that reached them waits. */
    bool marks_sought;
    bool cancelled; /* For such a job, which the scheduler may not have yet. */
    VK_VEC(vk_node *) marked;
    vk_job *parent, *child;
    const char *checkpoint_folder;

    /* The engine writes these, and others read them only once it has ended. */
    vk_code code;
    char *failure;
    uint64_t *reducer_bytes;

    pthread_mutex_t lock; /* Of this group. */
    pthread_cond_t changed;
    vk_buf arrived;
    bool ended;
    bool wants_results; /* Someone has waited for them, so each batch is worth a wake-up. */

    /* The taker's. */
    vk_buf taken;
    size_t taken_at;
    vk_mapped *lent;
};

typedef struct vk_shipped_file {
    char *name, *unpack;
    uint32_t mode;
    bool is_code;
} vk_shipped_file;

typedef struct vk_file_source {
    char *source, *name;
    vk_file_kind kind;
} vk_file_source;

/* What a checkpoint cut off, kept for the jobs that were active then. */
typedef struct vk_old_lineage {
    vk_node *node;
    uint64_t next_arrival;
} vk_old_lineage;

typedef struct vk_profile_state {
    vk_profile profile;
    bool demanded;
    int32_t target;
} vk_profile_state;

struct vk_driver {
    /* Fixed once it has started; any thread. */
    pid_t pid;
    pthread_t thread;
    vk_graph graph;
    vk_conf given; /* As executors and the cluster manager first saw the settings. */
    vk_conf conf;
    vk_sched_config config;
    const vk_manager *manager; /* NULL for a local master. */
    uint32_t local_cores, awaited_cores;
    vk_scratch scratch;
    char *files_folder, *vonk_path, *app_id, *ui_url, *python_version;
    int64_t start_ms;
    vk_key key;
    vk_key_text key_text;
    vk_resources own_resources;
    VK_VEC(vk_task_resource) own_addresses;
    struct {
        vk_buf argv, env, setup;
        char *identity, *program;
        vk_template warm;
    } runner;
    struct vk_live *_Atomic live;
    void (*merge_updates)(void *user, vk_bytes updates, vk_named_updates *named);
    void *user;

    /* Any thread. */
    _Atomic uint32_t next_job;
    _Atomic uint64_t next_broadcast;
    _Atomic bool stop_asked, has_updates;
    pthread_mutex_t call_lock;  /* Stands in for the engine thread once that has closed. */
    pthread_mutex_t stop_lock;  /* Of the next. */
    bool running;               /* The thread is there to be joined. */
    pthread_mutex_t files_lock; /* Of the next, and held while a file is added. */
    VK_VEC(vk_file_source) sources;

    pthread_mutex_t lock; /* Of this group. */
    pthread_cond_t changed;
    vk_list errands;
    bool closed, started;
    char *failure; /* Why the application cannot go on. Set once. */
    vk_code failure_code;
    vk_buf updates; /* Of accumulators. */

    uv_loop_t loop;
    int wake_fd;
    uv_poll_t wake;
    uv_prepare_t before_sleep;
    uv_timer_t sched_timer, ticker;
    int64_t clock_offset_ms, timer_due_ms;
    vk_sched *sched;
    bool acting; /* The scheduler's actions are being carried out. */
    bool stopping, succeeded;
    vk_list late_errands; /* To run once the actions are done. */
    vk_buf encoded;       /* For whoever needs a buffer for a moment. */

    /* cluster.c */
    vk_backend_host host;
    vk_backend *backend;
    vk_executor *local_executor;
    vk_listener *listener;
    char *address;
    VK_VEC(vk_profile_state) profiles;
    uint32_t next_profile;
    vk_strings excluded_hosts;
    char *why_waiting, *last_complaint;
    vk_strmap racks;

    /* peers.c */
    vk_list connections;
    VK_VEC(vk_peer *) peers; /* By number. */
    vk_strmap peers_by_name;
    vk_block_server *server;
    vk_fetcher *fetcher;
    VK_VEC(vk_shipped_file) files;

    /* job.c, stages.c, task_ends.c */
    vk_list jobs, stage_runs;
    VK_VEC(vk_job *) jobs_to_wake;
    uint64_t next_arrival, next_stage_key;
    uintptr_t outputs_stamp; /* Rises when a table of map outputs may have become complete. */
    vk_map tables;
    vk_task_id wanted_result; /* The last that the scheduler asked to have fetched. */
    VK_VEC(uint64_t) reducer_bytes;

    /* storage.c, checkpoint.c */
    vk_map persisted;
    size_t next_copy_target;
    vk_map marks;
    size_t unwritten_marks;
    VK_VEC(vk_old_lineage) old_lineages;

    /* accumulators.c, report.c, progress.c */
    vk_named_updates named; /* Of the task that has just ended. */
    vk_arena report_arena;
    bool draws_bar, bar_is_shown;
};

/* engine.c. The first three are for any thread, and are false once the engine has closed. */
bool vk_engine_post(vk_driver *driver, vk_errand *errand); /* The errand frees itself. */
bool vk_engine_run(vk_driver *driver, void (*function)(vk_driver *, void *),
                   void *user); /* Waits. */
bool vk_engine_is_usable(vk_driver *driver, vk_error *err);
bool vk_engine_launch(vk_driver *driver, vk_error *err);
void vk_engine_stop(vk_driver *driver);
void vk_engine_close(vk_driver *driver);                        /* Once the executors are gone. */
void vk_engine_abandon(vk_driver *driver, const vk_error *why); /* Fails all jobs, now and later. */
void vk_engine_note_started(vk_driver *driver);

/* Milliseconds since 1970 at the start, and steady from then on. */
static inline int64_t vk_engine_now(const vk_driver *driver)
{
    return (int64_t)uv_now(&driver->loop) + driver->clock_offset_ms;
}

/* actions.c. Carries out what follows too, unless it is called while that is being done. */
void vk_engine_step(vk_driver *driver, vk_event *event);
void vk_engine_tell(vk_driver *driver, vk_event_kind kind, uint32_t id);
void vk_engine_defer(vk_driver *driver, vk_errand *errand); /* From an action, to after the last. */

/* setup.c: on the starting thread. */
bool vk_setup_read(vk_driver *driver, const vk_driver_options *options, vk_error *err);

/* cluster.c */
void vk_cluster_start(vk_driver *driver);
void vk_cluster_stop(vk_driver *driver);
void vk_cluster_check_started(vk_driver *driver);
bool vk_cluster_check_profile(const vk_driver *driver, const vk_profile *profile, vk_error *err);
void vk_cluster_add_profile(vk_driver *driver, const vk_profile *profile);
const vk_profile *vk_cluster_profile(const vk_driver *driver, uint32_t id);
void vk_cluster_set_target(vk_driver *driver, uint32_t profile, int32_t count);
void vk_cluster_exclude_host(vk_driver *driver, const char *host, bool excluded);

/* racks.c */
bool vk_racks_load(vk_driver *driver, vk_error *err);
const char *vk_racks_find(vk_driver *driver, const char *host); /* NULL if it is unknown. */

/* peers.c */
void vk_peers_accept(void *user, vk_channel *channel);            /* `user` is the driver. */
void vk_peers_send(vk_driver *driver, const vk_message *message); /* To all that were welcomed. */
void vk_peer_send(vk_peer *peer, const vk_message *message);      /* Nothing once it is closed. */
bool vk_peers_server_is_gone(const vk_driver *driver, const char *address);

void vk_peer_refuse(vk_peer *peer, const char *reason);
void vk_peer_removed(vk_peer *peer, const char *reason);
void vk_peer_lose(vk_peer *peer, vk_loss_cause cause, const char *reason);
void vk_peer_dismiss(vk_peer *peer, const char *reason);
void vk_peer_decommission(vk_peer *peer);
void vk_peer_return_loan(vk_peer *peer, uint32_t count);
void vk_peers_close(vk_driver *driver);
void vk_peers_free(vk_driver *driver);

/* greeting.c */
bool vk_peer_greet(vk_peer *peer, const vk_message *message, vk_error *err);
void vk_peer_await_registration(vk_peer *peer); /* It has just been heard from. */
void vk_peer_register(vk_peer *peer, const vk_registration *given);
void vk_peer_added(vk_peer *peer);
void vk_peer_take_complaint(vk_peer *peer, const char *text);

/* job.c */
vk_job *vk_job_new(vk_driver *driver, const vk_job_request *request);
vk_job *vk_job_hold(vk_job *job);
void vk_job_settings(const vk_job *job, vk_conf *out); /* As its tasks will see them. */
void vk_job_begin(vk_job *job);
void vk_job_deliver(vk_job *job, uint32_t position, const vk_task_payload *payload);
void vk_job_take_end(vk_job *job, const vk_action *action);
void vk_job_set_failure(vk_job *job, vk_code code, const char *message); /* The first one stays. */
void vk_job_advance(vk_job *job); /* Towards its end, after the scheduler is done with it. */
void vk_jobs_wake(vk_driver *driver);

/* results.c */
vk_mapped *vk_mapped_open(const char *path, int64_t size, vk_error *err);
void vk_mapped_release(vk_mapped *mapped);
/* True if a waiter should be woken. */
bool vk_results_put(vk_job *job, uint32_t position, vk_bytes bytes, vk_mapped *mapped);
void vk_results_free(vk_job *job);

/* stages.c */
void vk_stages_encode(vk_driver *driver, const vk_attempt_info *attempt);
void vk_stages_release(vk_driver *driver, vk_stage_run *run);
void vk_stages_send_task(vk_driver *driver, const vk_task_info *task, bool queued);
void vk_stages_forget_table(vk_driver *driver, uint32_t shuffle_id);
void vk_stages_free(vk_driver *driver);

/* task_ends.c */
void vk_task_ends_take(vk_peer *peer, const vk_task_ending *end);

/* accumulators.c */
void vk_accumulators_merge(vk_driver *driver, const vk_action *task_ended);
vk_status_accumulators vk_accumulators_of_stage(const vk_stage_run *run, vk_arena *arena);

/* storage.c */
void vk_storage_on_free(vk_graph *graph, const vk_node *node); /* Any thread. */
void vk_storage_set_level(vk_driver *driver, vk_node *node, vk_storage_level level);
void vk_storage_take_block(vk_peer *peer, const vk_block_state *block);
void vk_storage_locate(vk_peer *peer, const vk_call *call);
void vk_storage_take_damage(vk_peer *reader, const vk_block_state *block);
void vk_storage_take_offer(vk_peer *source, const vk_handover *copy);
void vk_storage_take_copied(vk_peer *target, const vk_handover *copy);

/* checkpoint.c */
bool vk_checkpoint_next(vk_job *job); /* True if it has started a child job. */
void vk_checkpoint_conclude(vk_job *child);
/* The level to use for a node whose user wants `level`. */
vk_storage_level vk_checkpoint_level(vk_driver *driver, const vk_node *node,
                                     vk_storage_level level);
void vk_checkpoint_forget(vk_driver *driver, uint32_t dataset);
void vk_checkpoint_release_lineages(vk_driver *driver);
void vk_checkpoint_free(vk_driver *driver);

/* files.c: on the starting thread. */
bool vk_files_add_initial(vk_driver *driver, const vk_runner_spec *runner, vk_error *err);
vk_message vk_files_message(const vk_shipped_file *file);

/* report.c: the scheduler's actions and the driver's own news, as listener events. */

void vk_report_action(vk_driver *driver, const vk_action *action);
void vk_report_profile(vk_driver *driver, const vk_profile *profile);
void vk_report_block(vk_peer *peer, const vk_block_state *block);
void vk_report_unpersist(vk_driver *driver, uint32_t dataset);
void vk_report_stage_names(const vk_stage_info *stage, const vk_job_info *job, const char **name,
                           const char **details);
const char *vk_report_node_name(const vk_node *node);

/* watchers.c */
bool vk_watchers_start(vk_driver *driver, const char *attempt_id, vk_error *err);
void vk_watchers_stop(vk_driver *driver, bool succeeded); /* Once the engine has ended. */

/* progress.c */
void vk_progress_watch(vk_driver *driver); /* A job has started. */
void vk_progress_clear(vk_driver *driver);
