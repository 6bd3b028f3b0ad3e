/* Where executors come from: this process, or a cluster manager. Starts and stops either, and
 * hears what the manager tells. Spark: LocalSchedulerBackend, and the subclasses of
 * CoarseGrainedSchedulerBackend. */
#pragma once

#include "cluster/backend.h"
#include "driver/driver.h"
#include "executor/executor.h"

typedef struct vk_cluster {
    vk_backend_host host;
    vk_backend *backend; /* One of these two, until it has stopped. */
    vk_executor *local_executor;
    uv_timer_t timer;  /* For the start, and for the stop. */
    char *why_waiting; /* As the manager last said. */
} vk_cluster;

void vk_cluster_start(vk_driver *driver);
void vk_cluster_check_started(vk_driver *driver);
void vk_cluster_stop(vk_driver *driver);
void vk_cluster_close(vk_cluster *cluster);
void vk_cluster_free(vk_cluster *cluster);
