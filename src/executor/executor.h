/* An executor: runs a driver's tasks in runner processes, and keeps and serves what they leave.
 * It runs no user code. The same one lives in `vonk executor` and, for a local master, in the
 * driver. The loop's thread only, which must last as long as the executor does.
 * Spark: Executor with its CoarseGrainedExecutorBackend. The parts are listed in state.h. */
#pragma once

#include "executor/template.h"
#include "net/channel.h"

enum { VK_EXIT_NO_HEARTBEAT = 56 };

typedef struct vk_executor vk_executor;

/* Its texts are borrowed until `on_end`. */
typedef struct vk_executor_options {
    const char *id, *app_id;
    uint32_t profile, cores;    /* 0 cores: all that the process may use. */
    int64_t memory_bytes;       /* 0: spark.executor.memory. */
    const char *driver_address; /* NULL within the driver, whose folder it then shares. */
    vk_key key;
    const char *host, *work_dir, *resources, *shuffle_service; /* Each may be NULL. */
    const char *prefix; /* Holds lib/libvonk.so on this machine. May be NULL. */
    vk_template warm;   /* Taken; may be zeroed. */

    /* Once, when its processes have ended and it has freed itself. `why` is NULL, and the exit
     * code 0, if it was told to stop. */
    void (*on_end)(void *user, int exit_code, const vk_error *why);
    void *user;
} vk_executor_options;

/* Takes the channel to the driver, which has not been started. */
vk_executor *vk_executor_start(uv_loop_t *loop, vk_channel *driver,
                               const vk_executor_options *options);
void vk_executor_stop(vk_executor *self);
void vk_executor_decommission(vk_executor *self); /* Asks the driver for that (DEC-1). */
