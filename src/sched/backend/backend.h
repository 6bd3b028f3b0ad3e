/* Executors coming and going. This is the deciding half of Spark's backend. The sockets are in
 * src/driver/executors, and each cluster manager is in src/cluster.
 *
 * Owns:  registration, heartbeats, the order of events when an executor is lost, and how many
 *        executors to ask for.
 * Calls: dag, placement, tasks, executors.
 * Spark: SchedulerBackend (CoarseGrainedSchedulerBackend), HeartbeatReceiver,
 *        ExecutorAllocationManager. */
#pragma once

#include "sched/state.h"

/* registration.c */

/* Emits EXECUTOR_ADDED and offers its cores, or emits EXECUTOR_REFUSED (REG-1). */
void vk_backend_register_executor(vk_sched *sched, const vk_event *event);
/* A live executor is lost, with its tasks, blocks and perhaps outputs (FAIL-10). */
void vk_backend_remove_executor(vk_sched *sched, struct executor *executor, vk_loss_cause cause,
                                const char *reason);
void vk_backend_heartbeat(vk_sched *sched, uint32_t id);
/* The timer: removes and replaces those that have been silent too long (REG-3). */
void vk_backend_expire_executors(vk_sched *sched);

/* allocation.c */

/* Asks for the initial executors, if dynamic allocation is on. */
void vk_allocation_init(vk_sched *sched);
/* Call this after each step while it is on: it notices new profiles, and times the backlog. */
void vk_allocation_follow_demand(vk_sched *sched);
/* The timer: moves the targets and dismisses idle executors. */
void vk_allocation_tick(vk_sched *sched);
