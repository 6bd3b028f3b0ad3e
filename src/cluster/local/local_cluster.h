/* local-cluster[N,CORES,MB]: real executor processes beside the driver, placed on N imagined
 * workers of that size and replaced when they die. */
#pragma once

#include "cluster/backend.h"

/* In the driver's scratch folder. With the UI on, it has each executor's output as ID/stderr. */
#define VK_LOCAL_CLUSTER_LOGS "logs"

typedef struct vk_local_cluster_size {
    uint32_t workers, cores;
    int64_t memory_bytes;
} vk_local_cluster_size;

bool vk_local_cluster_parse(const char *master, vk_local_cluster_size *size, vk_error *err);
/* How many cores its executors will have in all, without dynamic allocation. */
uint32_t vk_local_cluster_cores(const vk_local_cluster_size *size, const vk_conf *conf);
