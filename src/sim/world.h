/* The state of one simulation, shared by its parts: the driver (run.c), the datasets (shapes.c),
 * the cluster manager (cluster.c) and the executors (tasks.c). */
#pragma once

#include "sched/sched.h"
#include "sim/agenda.h"
#include "sim/run.h"

/* After each kind comes its subject. */
typedef enum vk_sim_happening {
    VK_SIM_JOB_IS_CALLED,    /* job */
    VK_SIM_JOB_SUBMITS,      /* job */
    VK_SIM_JOB_IS_CANCELLED, /* job */
    VK_SIM_JOB_RETURNS,      /* job */
    VK_SIM_STAGE_IS_READY,   /* position in `preparations` */
    VK_SIM_TASK_FREES_SLOT,  /* attempt */
    VK_SIM_TASK_SUCCEEDS,    /* attempt */
    VK_SIM_TASK_FAILS,       /* attempt */
    VK_SIM_TASK_LACKS_INPUT, /* attempt */
    VK_SIM_TASK_DIES,        /* attempt */
    VK_SIM_EXECUTOR_ARRIVES, /* executor */
    VK_SIM_EXECUTOR_LEAVES,  /* executor */
    VK_SIM_EXECUTOR_IS_SPARE,
    VK_SIM_MACHINE_FAILS,
} vk_sim_happening;

/* A shuffle as one stage reads it. */
typedef struct vk_sim_edge {
    vk_dataset dataset;
    const vk_sim_task *tasks;
    struct vk_sim_edge *next_reader;
} vk_sim_edge;

typedef struct vk_sim_progress {
    uint32_t failures, faults; /* Its own, and its executors'. */
    bool has_succeeded;
    bool was_lost; /* Its last attempt died with its executor. */
} vk_sim_progress;

/* A stage of the workload. Its position is its dataset's id and its shuffle's. */
typedef struct vk_sim_node {
    vk_dataset dataset;
    vk_dataset output;    /* For a job that ends with its shuffle. */
    vk_sim_edge *readers; /* Those that want to be near its output. */
    vk_sim_progress *tasks;
    uint32_t successes;
    vk_map warm;    /* The executors on which one of its tasks has ended. */
    vk_map faults;  /* How many have happened, by executor. */
    vk_map written; /* Bytes of output, by executor. */
} vk_sim_node;

typedef struct vk_sim_machine {
    bool is_alive, is_warm;
    uint32_t running, finished;
} vk_sim_machine;

typedef struct vk_sim_preparation {
    uint32_t stage, attempt; /* The scheduler's numbers. */
} vk_sim_preparation;

typedef struct vk_sim_world {
    const vk_sim_workload *workload;
    const vk_sim_setup *setup;
    vk_sim_outcome *outcome;
    vk_sched *sched;
    int64_t now_ms;
    vk_sim_agenda agenda;
    vk_arena arena;

    vk_sim_node *nodes;
    vk_dataset *caches;
    VK_VEC(vk_sim_preparation) preparations;
    int64_t driver_free_ms;

    VK_VEC(vk_sim_machine) machines; /* As in outcome->executors. */
    uint32_t alive, starting, target;
    size_t requests;
    vk_executor_resource resources[VK_PROFILE_RESOURCES_MAX];
    vk_sim_numbers requested_ms; /* VK_SIM_TIMING_STARTS only. */
} vk_sim_world;

#define VK_SIM_TELL(world, event_kind, ...) \
    vk_sched_step((world)->sched, &(vk_event){event_kind, (world)->now_ms, __VA_ARGS__})

static inline void vk_sim_after(vk_sim_world *world, int64_t delay_ms, vk_sim_happening what,
                                uint32_t subject)
{
    vk_sim_agenda_add(&world->agenda, world->now_ms + delay_ms, what, subject);
}

/* shapes.c */
void vk_sim_shape_datasets(vk_sim_world *world);
void vk_sim_note_output(vk_sim_world *world, const vk_sim_attempt *attempt);
char *vk_sim_name(vk_sim_world *world, uint32_t number); /* The number as a text. */
char *vk_sim_host_name(vk_sim_world *world, uint32_t host);
const char *vk_sim_rack_name(const vk_sim_world *world); /* The executors', or NULL. */

/* cluster.c */
void vk_sim_open_cluster(vk_sim_world *world);
void vk_sim_set_target(vk_sim_world *world, uint32_t target);
void vk_sim_executor_arrives(vk_sim_world *world, uint32_t number);
void vk_sim_dismiss(vk_sim_world *world, uint32_t executor, bool replace);
void vk_sim_offer_spare(vk_sim_world *world);
void vk_sim_machine_fails(vk_sim_world *world);
void vk_sim_close_cluster(vk_sim_world *world);

/* tasks.c */
void vk_sim_launch(vk_sim_world *world, const vk_task_info *info);
void vk_sim_task_moves(vk_sim_world *world, vk_sim_happening what, uint32_t id);
void vk_sim_task_ended(vk_sim_world *world, const vk_task_info *task, vk_task_outcome outcome);
