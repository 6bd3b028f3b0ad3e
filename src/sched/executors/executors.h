/* What the cluster has to offer.
 *
 * Owns:  executors with their free cores and resources, hosts, racks and resource profiles.
 * Calls: no other module.
 * Spark: ExecutorData, ExecutorResourcesAmounts, TaskLocation, ResourceProfileManager. */
#pragma once

#include "sched/state.h"

/* executors.c */

/* Makes the executor of an EXECUTOR_ADDED event alive and active. */
struct executor *vk_executor_add(vk_sched *sched, const vk_event *event, struct location *name,
                                 struct location *host);
/* An active executor stops making offers and counting for locality. */
void vk_executor_deactivate(vk_sched *sched, struct executor *executor);
/* Its record stays, for the outputs that a shuffle service may still serve. */
void vk_executor_remove(vk_sched *sched, struct executor *executor);
/* Call this after its free cores change: it joins or leaves executors.free. */
void vk_executor_update_offer(vk_sched *sched, struct executor *executor);
/* Call this after it or its host is excluded or admitted. */
void vk_executor_update_availability(vk_sched *sched, struct executor *executor);
/* A NULL rack is none. */
void vk_executors_set_rack(vk_sched *sched, const char *host_name, const char *rack_name);
void vk_executors_free(vk_sched *sched);

static inline bool vk_executor_is_idle(const struct executor *executor)
{
    return !executor->running && !executor->queued.count;
}

/* locations.c */

/* Makes it at first mention. A new host may emit RESOLVE_RACK. */
struct location *vk_location_named(vk_sched *sched, vk_locality level, const char *name);
void vk_locations_free(vk_sched *sched);

/* profiles.c */

/* Adding an id again changes nothing. */
struct profile *vk_profiles_add(vk_sched *sched, const vk_profile *spec);
struct profile *vk_profiles_find(const vk_sched *sched, uint32_t id); /* NULL if unknown. */
/* The one profile of a stage's datasets, merged if the settings allow; else NULL (RES-4). */
struct profile *vk_profiles_for_stage(vk_sched *sched, const vk_dataset_list *datasets,
                                      vk_error *err);
/* Tasks that fit on one executor of the profile; at least 1. */
uint32_t vk_profile_slots(const vk_profile *profile);
/* Tasks of `profile` that would fit on an executor now, and if it were idle. */
uint32_t vk_executor_free_slots(const struct executor *executor, const struct profile *profile);
uint32_t vk_executor_all_slots(const struct executor *executor, const struct profile *profile);
/* The same, if idle, over all executors that take tasks. */
uint32_t vk_executors_slots(const vk_sched *sched, const struct profile *profile);
/* Copies the addresses, all of them free. */
void vk_executor_set_resources(vk_sched *sched, struct executor *executor,
                               const vk_executor_resource *resources, uint32_t count);
/* Books addresses for a task that fits, and lists them in `task`, which then owns the list. */
void vk_executor_take_resources(struct executor *executor, const vk_profile *profile,
                                vk_task_info *task);
void vk_executor_return_resources(struct executor *executor, const vk_profile *profile,
                                  const vk_task_info *task);
void vk_resource_list_free(vk_resource_list *resources);
