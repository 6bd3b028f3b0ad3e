/* A driver's parts. Spark: SparkContext and SparkEnv.
 *
 * Each module owns its part, and others change it only through the module's functions. Unless its
 * header says otherwise, a part belongs to the engine thread, the only one to step the scheduler.
 */
#pragma once

#include "driver/actions.h"
#include "driver/application.h"
#include "driver/engine.h"
#include "driver/executors/cluster.h"
#include "driver/executors/demand.h"
#include "driver/executors/peers.h"
#include "driver/executors/racks.h"
#include "driver/jobs/accumulators.h"
#include "driver/jobs/checkpoint.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/stages.h"
#include "driver/jobs/task_results.h"
#include "driver/status/listeners.h"
#include "driver/status/progress.h"
#include "driver/storage/blocks.h"
#include "driver/storage/broadcasts.h"
#include "driver/storage/files.h"

struct vk_driver {
    vk_application app;
    vk_graph graph;
    vk_sched *sched;
    vk_engine engine;
    vk_action_loop actions;

    vk_cluster cluster;
    vk_demand demand;
    vk_peers peers;
    vk_racks racks;

    vk_jobs jobs;
    vk_stages stages;
    vk_task_results task_results;
    vk_accumulators accumulators;
    vk_checkpoints checkpoints;

    vk_blocks blocks;
    vk_added_files files;
    vk_broadcast_tracker broadcasts;

    vk_listeners listeners;
    vk_progress_bar bar;
};
