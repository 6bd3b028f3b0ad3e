/* Running one task attempt: the operators' only door. It runs in a runner, on one thread, and
 * touches only local files and users' storage; the rest it asks of its host. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/map.h"
#include "base/metrics.h"
#include "data/map_output.h"
#include "plan/program.h"

typedef struct vk_lang vk_lang;
typedef struct vk_task vk_task;

/* Some of one map task's blocks for this reducer, in a file on this machine. */
typedef struct vk_segment {
    uint32_t map;
    bool remote; /* It is another executor's; for the metrics. */
    const char *path;
    vk_extent extent;
    const uint8_t *data; /* The extent's bytes, in place of a path; or NULL. */
} vk_segment;

/* Failures are reported through `task->err`. What is returned lives in `task->arena`. */
typedef struct vk_task_host {
    /* In map order. A failure is VK_FETCH, with `task->failed_fetch` set. */
    bool (*shuffle_input)(vk_task *task, uint32_t shuffle_id, uint32_t reducer,
                          const vk_segment **segments, size_t *count);
    /* Sets `*path` to a local file of the partition's blocks, or to NULL if nobody has it. */
    bool (*find_cached)(vk_task *task, const vk_node *node, uint32_t partition, const char **path);
    /* Gives the file at `path` away. The task keeps it open, so it may be removed at once. */
    bool (*put_cached)(vk_task *task, const vk_node *node, uint32_t partition, const char *path,
                       int64_t size);
    /* The file that find_cached gave is damaged. */
    void (*drop_cached)(vk_task *task, const vk_node *node, uint32_t partition);
} vk_task_host;

struct vk_task {
    /* Set by the runner. */
    const vk_lang *lang;
    const vk_task_host *host;
    void *user; /* The host's. */
    const vk_conf *conf;
    const vk_program *program;
    vk_bytes input; /* From vk_program_task_input. */
    uint32_t partition;
    uint64_t id;                 /* Unique in the application. */
    const char *scratch;         /* A folder for spills and unfinished files. */
    const char *map_output_path; /* Where a map task publishes its file. */
    int64_t memory_budget;       /* VK_SET_TASK_MEMORY. */
    int64_t result_limit;        /* A larger result ends the task early as VK_LIMIT; 0 for none. */
    const _Atomic uint32_t *cancelled; /* Polled; not 0 ends the task as VK_CANCELLED. */

    /* Set by vk_task_run. The runner adds the times of the whole task. */
    vk_buf result;
    vk_map_summary map_summary;
    vk_buf spill_points; /* For vk_program_keep_spill_points. */
    vk_task_metrics metrics;
    vk_error err;     /* For VK_USER, the language still holds the details. */
    vk_buf last_read; /* For VK_USER, a line for each input file that was being read. */
    struct {
        uint32_t shuffle_id, map, reducer;
    } failed_fetch;

    /* Private to the operators and the host. */
    vk_arena arena;
    int64_t memory_held;
    int64_t resident_limit;
    uint32_t files_made;
    vk_map payloads;
    vk_map staged;
};

/* Start with a zeroed task and reuse it: each run resets the outputs but keeps their memory. */
bool vk_task_run(vk_task *task);
void vk_task_free(vk_task *task);
