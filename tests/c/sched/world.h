/* A simulated application: random graphs, pools, clusters and faults around the real scheduler,
 * all drawn from one seed.
 *
 * Tasks compute something. Each source partition has a mass, narrow datasets add up what they read,
 * and a map task splits its mass among the reducers: always the same way if its dataset is
 * determinate, and differently in each attempt if not. The masses of a job's results have a known
 * sum, which a stale, missing or doubled input anywhere would change.
 *
 * A map task also spills wherever its memory happens to run out, unless the driver tells it where
 * an earlier one did. That changes its checksum, and must never roll a deterministic job back. */
#pragma once

#include "base/rng.h"
#include "sched/sched.h"

enum { WORLD_DATASETS = 24, WORLD_WIDTH = 48, WORLD_JOBS = 8, WORLD_GPUS = 2 };

typedef struct world_dataset {
    vk_dataset shape;
    vk_dataset *parents[2];
    uint32_t starts[WORLD_WIDTH + 1];
    vk_strings locations[WORLD_WIDTH];
    uint64_t total;
    uint32_t spill_points[WORLD_WIDTH]; /* SHUFFLE: of each map's first output, or 0. */
} world_dataset;

typedef struct world_executor {
    uint32_t id, host, cores;
    int32_t free_cores;
    bool gpu_busy[WORLD_GPUS];
    bool dead, cut_off; /* What is true. A cut-off executor works on, and its messages are lost. */
    bool registered, leaving, excluded; /* What the scheduler has said or been told. */
    int64_t inbound_ms, outbound_ms;    /* Each direction keeps its order. */
    VK_VEC(struct world_task *) queue;
    vk_map blocks; /* (dataset, partition) to its mass. */
} world_executor;

typedef enum world_task_state { SENT, QUEUED, WORKING, AT_BARRIER, OVER } world_task_state;

typedef struct world_task {
    vk_task_id id;
    world_executor *executor;
    const world_dataset *dataset, *shuffle;
    uint32_t stage, partition, cpus;
    int gpu; /* -1 for none. */
    world_task_state state;
    bool queued, barrier, quick, wants_sizes;
    bool started, ended, failed;           /* As listeners have heard. */
    vk_map_output *inputs[WORLD_DATASETS]; /* What it was told of each shuffle that it reads. */
    bool truncated[WORLD_DATASETS];        /* It has no lineage for these. */
    uint64_t mass, split;
    uint32_t spill_point; /* It changes a map output's bytes, but not what they mean. */
    world_executor *file_at, *file_moved_to; /* Of its map output; NULL once that is damaged. */
    vk_task_metrics metrics;
    uint64_t reducer_bytes[WORLD_WIDTH];
} world_task;

typedef struct world_job {
    const world_dataset *dataset;
    uint32_t partitions[WORLD_WIDTH], count, results;
    bool whole, map_stage, started, ended, must_succeed;
    bool streams; /* The program sees its results as they come. */
    bool delivered[WORLD_WIDTH];
    uint64_t sum;                       /* Of the results that the driver would return or commit. */
    uint64_t accumulator, held_updates; /* Each result task adds its mass. */
} world_job;

typedef enum world_happening {
    TO_SCHEDULER,
    TASK_ARRIVES,
    TASK_FINISHES,
    REVOKE_ARRIVES,
    KILL_ARRIVES,
    BARRIER_OPENS,
    BARRIER_FAILS,
    EXECUTOR_EXITS,
    JOB_ARRIVES,
    FAULT_STRIKES,
    CLUSTER_TICKS,
} world_happening;

typedef struct world_item {
    int64_t at_ms;
    uint64_t order;
    world_happening what;
    void *subject;
    vk_event event;
} world_item;

/* Each is a chance in a thousand. A seed turns some of them on. */
typedef struct world_faults {
    uint32_t task_error, straggler, repeat, lost_result, encode_error, failed_fetch;
    bool crashes, partitions, corruption, decommission, cancels, kills, evictions;
} world_faults;

typedef struct world {
    uint64_t seed;
    bool logs, trace;
    vk_rng rng;
    int64_t now_ms, calm_ms; /* No fault strikes from calm_ms on. */
    uint64_t order, digest;
    VK_VEC(world_item) agenda;
    vk_sched_config config;
    vk_sched *sched;
    vk_arena arena;

    world_faults faults;
    bool faultless, gpus, quick;
    uint32_t hosts, cluster_size, cores;
    world_dataset datasets[WORLD_DATASETS];
    uint32_t dataset_count;
    world_job jobs[WORLD_JOBS];
    uint32_t job_count, jobs_ended;
    VK_VEC(world_executor *) executors;
    vk_map tasks;    /* By id. */
    vk_map attempts; /* (stage, attempt) to those not yet released. */
    vk_map live;     /* Stage to the attempt that is not completed. */
    uint32_t tasks_out;
    uint32_t *seen; /* Counts of each kind of action, across seeds. */
} world;

/* Whether the scheduler makes its DEBUG log, and whether that is printed with the actions. */
typedef enum world_voice { WORLD_QUIET, WORLD_LOGS, WORLD_PRINTS } world_voice;

/* world.c */
/* Runs one seed and returns a digest of every action but the log's lines. */
uint64_t world_run(uint64_t seed, world_voice voice, uint32_t *actions_seen);
void world_require(const world *w, bool condition, const char *format, ...) VK_PRINTF(3, 4);
world_item *world_plan(world *w, int64_t at_ms, world_happening what, void *subject);
void world_step(world *w, vk_event event);

static inline uint32_t world_below(world *w, uint32_t bound)
{
    return vk_rng_below(&w->rng, bound);
}

static inline bool world_one_in(world *w, uint32_t odds)
{
    return world_below(w, odds) == 0;
}

static inline bool world_suffers(world *w, uint32_t per_thousand)
{
    return w->now_ms < w->calm_ms && world_below(w, 1000) < per_thousand;
}

/* world_data.c */
void world_make_graph(world *w);
const world_dataset *world_make_plain_graph(world *w);
/* False after filling `fetch` if an input cannot be read. */
bool world_compute(world *w, world_task *task, vk_fetch_failure *fetch);
uint64_t world_expected_mass(const world_dataset *dataset, uint32_t partition);

/* world_cluster.c */
void world_to_executor(world *w, world_executor *executor, world_happening what, void *subject);
void world_from_executor(world *w, world_executor *executor, vk_event event);
void world_happen_at_executor(world *w, world_happening what, world_task *task);
void world_executor_exits(world *w, world_executor *executor, vk_loss_cause cause);
void world_retire_executor(world *w, world_executor *executor);
void world_tend_cluster(world *w);
void world_strike(world *w);

/* world_driver.c */
void world_carry_out(world *w, const vk_action *action);
void world_check_waits(world *w);
