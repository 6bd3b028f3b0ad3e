/* Where computed data is.
 *
 * Owns:  each shuffle's map outputs, the epoch, and the holders of cached blocks.
 * Calls: executors, only to look them up.
 * Spark: MapOutputTrackerMaster, BlockManagerMaster. */
#pragma once

#include "sched/state.h"

/* map_outputs.c */

/* The shuffle that a SHUFFLE dataset reads, made at first mention with no outputs. */
struct shuffle *vk_outputs_shuffle_for(vk_sched *sched, const vk_dataset *dataset);
/* Whether its reducers prefer the hosts that hold most of their input (LOC-5). */
bool vk_outputs_have_locality(const vk_sched *sched, const struct shuffle *shuffle);
/* For a map that has no output. True if this one differs from the one that was lost. */
bool vk_outputs_register(vk_sched *sched, struct shuffle *shuffle, uint32_t map,
                         struct executor *executor, const vk_task_end *end);
/* These three raise the epoch and add to outputs.lost, which the caller must empty. */
void vk_outputs_unregister(vk_sched *sched, struct shuffle *shuffle, uint32_t map);
void vk_outputs_unregister_all(vk_sched *sched, struct shuffle *shuffle);
void vk_outputs_unregister_executor(vk_sched *sched, struct executor *executor);
/* An OUTPUT_MOVED event, which is ignored if that output has been replaced (DEC-3). */
void vk_outputs_move(vk_sched *sched, const vk_event *event);
/* Forgets a shuffle, unless an active job reaches it. */
void vk_outputs_drop_shuffle(vk_sched *sched, uint32_t id);
void vk_outputs_free(vk_sched *sched);

/* blocks.c */

/* `as_of` is outputs.changes when the block's task was begun, or earlier. */
void vk_outputs_add_block(vk_sched *sched, uint32_t dataset, uint32_t partition,
                          struct executor *executor, uint64_t as_of);
/* Forget one executor's copy of a block, all of an executor's blocks, or all of a dataset's. */
void vk_outputs_remove_block(vk_sched *sched, uint32_t dataset, uint32_t partition, uint32_t id);
void vk_outputs_remove_blocks_of(vk_sched *sched, struct executor *executor);
void vk_outputs_drop_cache(vk_sched *sched, uint32_t dataset);
uint32_t vk_outputs_cached_partitions(const vk_sched *sched, const vk_dataset *dataset);
/* Whether any block of the dataset is older than that change of a shuffle. */
bool vk_outputs_cached_before(const vk_sched *sched, uint32_t dataset, uint64_t change);
void vk_outputs_free_caches(vk_sched *sched);
