/* The inside of an executor. Each part below is written only by the module that declares it, and
 * that module's header says what it may call. The loop's thread only.
 *
 *     executor.c   the driver's messages, heartbeats, decommission and the end
 *     startup.c    from the driver's welcome to the registration
 *     tasks/       which task runs in which runner, and the runners' processes
 *     storage/     what tasks leave and need: cached blocks, map outputs, broadcasts, added files
 *     runner/      the other side: code that runs in the template and the runners */
#pragma once

#include "executor/block_server.h"
#include "executor/fetcher.h"
#include "executor/memory.h"
#include "executor/scratch.h"
#include "executor/startup.h"
#include "executor/storage/broadcasts.h"
#include "executor/storage/cache.h"
#include "executor/storage/files.h"
#include "executor/storage/shuffles.h"
#include "executor/tasks/slots.h"
#include "executor/tasks/template_link.h"
#include "executor/tasks/watchdog.h"

/* Where its blocks are, and how they travel. Set once, by startup.c. Within the driver only
 * `folder` and `shares_driver_folder` are set. */
typedef struct vk_block_store {
    const char *folder;
    bool shares_driver_folder; /* It can read the driver's files in place. */
    vk_scratch scratch;
    vk_listener *listener;
    vk_block_server *server;
    vk_fetcher *fetcher;
} vk_block_store;

typedef struct vk_executor_life {
    uint32_t references; /* Handles and work that must end before it is freed. */
    bool stopping;
    int exit_code;
    vk_error *failure;
    uv_timer_t heartbeat;
    int64_t unanswered_heartbeats;
    bool decommissioning, drained, migrate_cache, migrate_shuffles;
} vk_executor_life;

struct vk_executor {
    uv_loop_t *loop;
    vk_executor_options options;
    vk_conf conf;
    vk_memory_plan memory;
    vk_channel *driver;
    bool local;      /* It lives in the driver's process. */
    uint64_t serial; /* For claims and the names of fetched files. */

    vk_executor_life life;
    vk_startup startup;
    vk_slots slots;
    vk_runner_pool pool;
    vk_watchdog watchdog;
    vk_block_store store;
    vk_block_cache cache;
    vk_shuffles shuffles;
    vk_broadcasts broadcasts;
    vk_executor_files files;
};

/* What any part may ask of executor.c. */
void vk_executor_hold(vk_executor *self);
void vk_executor_release(vk_executor *self);
void vk_executor_fail(vk_executor *self, const vk_error *why); /* Tells the driver, and stops. */
void vk_executor_start_heartbeats(vk_executor *self);
void vk_executor_note_idle(vk_executor *self);                      /* It has no task left. */
char *vk_executor_path(const vk_executor *self, vk_file_name name); /* The caller frees it. */
void vk_executor_remove_file(const vk_executor *self, vk_file_name name);

static inline vk_location vk_executor_driver_location(const vk_executor *self)
{
    return (vk_location){self->options.driver_address, self->startup.welcome.folder};
}
