/* Checkpoints (DAG-14). A marked node is persisted, so the job that first reaches it computes it
 * once. That job then waits for a job of its own that writes the node out, or for a local
 * checkpoint fills in its missing blocks, and the lineage is cut. Spark: RDDCheckpointData. */
#pragma once

#include "driver/driver.h"

/* What a checkpoint cut off, kept for the jobs that were active then. */
typedef struct vk_old_lineage {
    vk_node *node;
    uint64_t next_arrival;
} vk_old_lineage;

typedef struct vk_checkpoints {
    vk_map marks; /* By dataset. */
    size_t unwritten;
    VK_VEC(vk_old_lineage) old_lineages;
} vk_checkpoints;

bool vk_checkpoint_next(vk_job *job); /* True if it has started a child job. */
void vk_checkpoint_conclude(vk_job *child);
/* The level to use for a node whose user wants `level`. */
vk_storage_level vk_checkpoint_level(vk_driver *driver, const vk_node *node,
                                     vk_storage_level level);
void vk_checkpoint_forget(vk_driver *driver, uint32_t dataset);
void vk_checkpoint_release_lineages(vk_driver *driver);
void vk_checkpoint_free(vk_driver *driver);
