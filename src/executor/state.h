/* What the parts of an executor share. */
#pragma once

#include "executor/block_server.h"
#include "executor/catalog.h"
#include "executor/executor.h"
#include "executor/fetcher.h"
#include "executor/mailbox.h"
#include "executor/scratch.h"

typedef struct vk_runner vk_runner;

typedef struct vk_held_stage {
    uint32_t references;
    vk_stage_code code; /* Borrows from `payload`. */
    size_t size;
    uint8_t payload[];
} vk_held_stage;

typedef struct vk_held_task {
    vk_link link; /* Among the waiting tasks, or else among its runner's. */
    vk_held_stage *stage;
    vk_runner *runner;
    char *kill_reason; /* Not NULL once it is cancelled. */
    uint64_t kill_at_ms, started_ms;
    vk_message message; /* The order, which borrows from `payload`. */
    uint8_t payload[];
} vk_held_task;

/* The answer that a runner is waiting for. Fetches and the driver may outlast that wait. */
typedef struct vk_open_call {
    uint32_t references;
    vk_executor *executor;
    vk_runner *runner; /* NULL once it is answered or the runner is gone. */
    vk_message_type type;
    vk_call request; /* Without its data. */
} vk_open_call;

struct vk_runner {
    vk_executor *executor;
    uint32_t number;
    vk_channel *tasks_channel, *calls_channel;
    vk_mailbox *mailbox;
    char *scratch;
    vk_list tasks; /* The first is running; the others were handed over ahead of time. */
    uint32_t free_ticket_count;
    uint16_t free_tickets[VK_TICKETS];
    vk_map known_stages;
    VK_VEC(uint64_t) stale_stages; /* It hears of these with its next task, not woken for them. */
    size_t files_told;
    vk_open_call *call;
    int64_t frozen_ms;
    bool has_run;
    bool retiring;  /* It is being killed, and gets no more tasks. */
    char *obituary; /* Why it was killed, if its task is to be blamed. */
};

typedef struct vk_held_file {
    vk_executor *executor;
    char *name, *unpack;
    uint32_t mode;
    bool is_code;
} vk_held_file;

struct vk_executor {
    uv_loop_t *loop;
    vk_executor_options options;
    vk_channel *driver;
    bool local, welcomed, registered, stopping;
    uint32_t holds; /* Handles and work that must end before it is freed. */
    int exit_code;
    vk_error *failure;

    /* From the driver's welcome. */
    vk_buf welcome_payload;
    vk_welcome welcome;
    vk_conf conf;

    char *host;
    vk_scratch scratch; /* Not used within the driver. */
    const char *folder;
    vk_listener *listener;
    vk_block_server *server;
    vk_fetcher *fetcher;
    uint64_t serial; /* For claims and the names of fetched files. */
    uv_timer_t heartbeat;
    int64_t unanswered_heartbeats;

    /* runners.c */
    vk_process *template_process;
    struct vk_template_link *template;
    VK_VEC(vk_runner *) runners;
    int64_t template_frozen_ms;
    uint32_t next_runner;
    bool reuse_runners;
    int64_t memory_limit_bytes; /* Of all runners together; 0 for none. */

    /* slots.c */
    vk_map stages, tasks;
    vk_list waiting;
    uint32_t busy_cpus;
    uint32_t handed_ahead;
    uv_timer_t collector, watchdog;
    vk_buf letter; /* The message last taken from an outbox. */

    /* files.c, broadcasts.c */
    char *files_folder;
    bool shares_driver_folder;
    VK_VEC(vk_held_file *) files;
    uint32_t files_missing;
    vk_map broadcasts;

    /* cache.c */
    vk_map datasets;
    vk_list memory_by_use;
    int64_t memory_used_bytes, storage_bytes;

    /* shuffles.c */
    vk_map shuffles;
    vk_catalogs catalogs;

    bool leaving, drained, migrate_cache, migrate_shuffles;
};

static inline vk_place vk_executor_driver_place(const vk_executor *self)
{
    return (vk_place){self->options.driver_address, self->welcome.folder};
}

/* executor.c */
void vk_executor_hold(vk_executor *self);
void vk_executor_release(vk_executor *self);
void vk_executor_fail(vk_executor *self, const vk_error *why); /* Tells the driver, and stops. */
void vk_executor_start_heartbeats(vk_executor *self);
char *vk_executor_path(const vk_executor *self, vk_file_name name); /* The caller frees it. */
void vk_executor_remove_file(const vk_executor *self, vk_file_name name);

/* startup.c */
bool vk_executor_take_welcome(vk_executor *self, vk_bytes payload, vk_error *err);
void vk_executor_advance(vk_executor *self); /* After files or the template have become ready. */

/* runners.c: the template and the runners' processes. */
bool vk_runners_start_template(vk_executor *self, vk_error *err);
bool vk_runners_template_is_ready(const vk_executor *self);
/* Counts time for which tasks have waited on it, and kills one that has taken too long. */
void vk_runners_await_template(vk_executor *self, int64_t waited_ms);
vk_runner *vk_runners_add(vk_executor *self, vk_error *err);
void vk_runners_interrupt(vk_runner *runner);
void vk_runners_retire(vk_runner *runner);
void vk_runners_stop(vk_executor *self);

/* health.c */
void vk_health_watch(vk_executor *self); /* A task has started. */

/* slots.c: which task runs where. */
void vk_slots_add_stage(vk_executor *self, vk_bytes payload);
void vk_slots_drop_stage(vk_executor *self, uint64_t key);
void vk_slots_add_task(vk_executor *self, vk_bytes payload);
void vk_slots_revoke(vk_executor *self, uint64_t task_id);
void vk_slots_kill(vk_executor *self, int64_t task_id, bool interrupt, const char *reason);
void vk_slots_dispatch(vk_executor *self);
/* Takes the ends in the runner's outbox, and `sent` too if that is not NULL. */
void vk_slots_collect(vk_runner *runner, const vk_bytes *sent);
/* The runner is gone. Its tasks go elsewhere, but for one that `outcome` and `why` then befall. */
void vk_slots_orphan(vk_runner *runner, vk_task_outcome outcome, const char *why);
/* Leaves it only its first task. False if it has gone on to another, which killing it would fail.
 */
bool vk_slots_take_back_line(vk_runner *runner);
void vk_slots_report_progress(vk_executor *self);
void vk_slots_free(vk_executor *self);

/* calls.c: what runners ask. */
void vk_calls_take(vk_runner *runner, const vk_message *message);
void vk_calls_take_answer(vk_executor *self, const vk_answer *answer); /* The driver's. */
vk_open_call *vk_call_hold(vk_open_call *call);
void vk_call_release(vk_open_call *call);
void vk_call_answer(vk_open_call *call, const vk_error *failure, vk_bytes data); /* At most once. */
char *vk_call_fetch_path(vk_open_call *call); /* A new name in the runner's folder, to be freed. */

/* files.c: added files. */
void vk_files_add(vk_executor *self, const vk_added_file *added);
void vk_files_tell(vk_runner *runner);
void vk_files_free(vk_executor *self);

/* broadcasts.c */
void vk_broadcasts_find(vk_open_call *call);
void vk_broadcasts_drop(vk_executor *self, uint64_t id);
void vk_broadcasts_free(vk_executor *self);

/* cache.c: cached partitions. */
void vk_cache_put(vk_executor *self, const vk_block_state *given);
bool vk_cache_find(vk_open_call *call); /* False if the driver must be asked. */
void vk_cache_find_at(vk_open_call *call, vk_bytes places);
/* False if it is not here. */
bool vk_cache_drop_block(vk_executor *self, uint32_t dataset, uint32_t partition);
void vk_cache_drop_dataset(vk_executor *self, uint32_t id);
void vk_cache_copy(vk_executor *self, const vk_handover *copy);
void vk_cache_offer_all(vk_executor *self);
void vk_cache_free(vk_executor *self);

/* shuffles.c: map outputs, here and elsewhere. */
void vk_shuffles_expect(vk_executor *self, uint32_t shuffle_id);
void vk_shuffles_keep(vk_executor *self, uint32_t shuffle_id, uint32_t map, int64_t writer,
                      int64_t size);
bool vk_shuffles_set_table(vk_executor *self, uint32_t shuffle_id, vk_bytes holders,
                           vk_bytes outputs);
void vk_shuffles_gather(vk_open_call *call);
void vk_shuffles_drop(vk_executor *self, uint32_t shuffle_id);
void vk_shuffles_copy(vk_executor *self, const vk_handover *copy);
void vk_shuffles_offer_all(vk_executor *self);
void vk_shuffles_free(vk_executor *self);
