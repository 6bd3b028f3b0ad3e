/* How the files of the scheduler call each other, from the top of the call graph down. */
#pragma once

#include "sched/state.h"

/* sched.c */
#define VK_EMIT(sched, ...) VK_PUSH(&(sched)->actions, ((vk_action){__VA_ARGS__}))
void vk_sched_retire(vk_sched *sched, void *item, void (*dispose)(void *item));
/* Text that lasts as long as the actions do. */
const char *vk_sched_say(vk_sched *sched, const char *format, ...) VK_PRINTF(2, 3);

static inline int64_t vk_time_after(int64_t from_ms, int64_t delay_ms)
{
    int64_t due_ms;
    return __builtin_add_overflow(from_ms, delay_ms, &due_ms) || delay_ms == VK_NEVER ? VK_NEVER
                                                                                      : due_ms;
}

/* A timer that is already due sooner stays so. */
static inline void vk_sched_arm(vk_sched *sched, enum timer timer, int64_t delay_ms)
{
    sched->due_ms[timer] = VK_MIN(sched->due_ms[timer], vk_time_after(sched->now_ms, delay_ms));
}

/* Numbers as the values of a vk_map, where absent reads as 0. */
static inline uint64_t vk_map_number(const vk_map *map, uint64_t key)
{
    return (uintptr_t)vk_map_get(map, key);
}

static inline void vk_map_set_number(vk_map *map, uint64_t key, uint64_t number)
{
    if (number)
        vk_map_put(map, key, (void *)(uintptr_t)number);
    else
        vk_map_remove(map, key);
}

/* jobs.c */
void vk_sched_submit_job(vk_sched *sched, const vk_job_spec *spec);
void vk_sched_end_job(vk_sched *sched, struct job *job, vk_code code, const char *reason);
void vk_sched_cancel(vk_sched *sched, const vk_event *event);
void vk_sched_stop(vk_sched *sched);
void vk_sched_retry_oversized(vk_sched *sched);
void vk_sched_release_job(void *item);

/* cutting.c */
/* Cuts the job's graph into stages. Fails with VK_LIMIT if a barrier stage needs more slots. */
bool vk_sched_cut_stages(vk_sched *sched, struct job *job, vk_error *err);
/* The datasets of the stage that computes `dataset`, each before those that it reads. */
void vk_sched_walk_stage(const vk_sched *sched, const vk_dataset *dataset, bool skip_cached,
                         vk_dataset_list *out);
void vk_sched_release_stage(void *item);

/* stages.c */
void vk_sched_submit_stages(vk_sched *sched); /* Those on vk_sched.to_submit. */
void vk_sched_retry_stages(vk_sched *sched);
void vk_sched_retry_stage_later(vk_sched *sched, struct stage *stage);
void vk_sched_end_attempt(vk_sched *sched, struct stage *stage, const char *failure);
void vk_sched_finish_stage(vk_sched *sched, struct stage *stage);
void vk_sched_abort_stage(vk_sched *sched, struct stage *stage, const char *reason);
void vk_sched_kill_stage(vk_sched *sched, struct stage *stage, bool interrupt, const char *reason);
void vk_sched_leave_stage(vk_sched *sched, struct stage *stage, struct job *job,
                          const char *reason);

/* recovery.c */
void vk_sched_fetch_failed(vk_sched *sched, struct task_set *set, const vk_fetch_failure *fetch,
                           const char *reason);
void vk_sched_barrier_failed(vk_sched *sched, struct task_set *set, const char *reason);
void vk_sched_lose_host_outputs(vk_sched *sched, struct place *host);
void vk_sched_lose_files(vk_sched *sched, struct executor *executor, int64_t epoch);
void vk_sched_roll_back(vk_sched *sched, struct stage *changed);
bool vk_sched_drop_stale_caches(vk_sched *sched, struct stage *stage); /* False: not yet. */
void vk_sched_drop_stale_outputs(vk_sched *sched, struct stage *stage);

/* task_sets.c */
struct task_set *vk_sched_new_set(vk_sched *sched, struct stage *stage);
void vk_sched_stage_encoded(vk_sched *sched, const vk_event *event);
void vk_sched_make_zombie(vk_sched *sched, struct task_set *set);
void vk_sched_release_set_if_over(vk_sched *sched, struct task_set *set);
void vk_sched_update_hunger(vk_sched *sched, struct task_set *set);
void vk_sched_requeue(vk_sched *sched, struct task_set *set, uint32_t index);
void vk_sched_mark_done(vk_sched *sched, struct task_set *set, uint32_t index);
void vk_sched_output_lost(vk_sched *sched, struct stage *stage, uint32_t map, vk_task_id writer,
                          struct executor *executor);
uint32_t vk_sched_index_of(const struct task_set *set, uint32_t position);
uint32_t vk_sched_partition_of(const struct task_set *set, uint32_t index);
void vk_sched_free_set(void *item);

/* tasks.c */
void vk_sched_expect_end(const vk_sched *sched, vk_task_id id); /* Only prefetches. */
struct task *vk_sched_find_task(const vk_sched *sched, vk_task_id id);
struct task *vk_sched_new_task(vk_sched *sched, struct task_set *set, uint32_t index,
                               struct executor *executor);

struct choice {
    uint32_t index;
    vk_locality locality;
    bool speculative;
};

/* Books a slot for the task, which nobody has heard of until it is launched or queued. */
struct task *vk_sched_place(vk_sched *sched, struct task_set *set, struct executor *executor,
                            struct choice choice);
void vk_sched_unplace(vk_sched *sched, struct task *task);
void vk_sched_launch(vk_sched *sched, struct task *task);
void vk_sched_queue(vk_sched *sched, struct task *task);
void vk_sched_task_running(vk_sched *sched, struct task *task);
void vk_sched_take_back(vk_sched *sched, struct task *task); /* A queued one. */
void vk_sched_kill(vk_sched *sched, struct task *task, bool interrupt, const char *reason);
void vk_sched_free_slot(vk_sched *sched, struct task *task);
void vk_sched_remove_task(vk_sched *sched, struct task *task);
void vk_sched_recycle_tasks(vk_sched *sched);
void vk_sched_free_tasks(vk_sched *sched);

/* outcomes.c */
void vk_sched_task_fetching(vk_sched *sched, struct task *task, const vk_task_metrics *metrics);
void vk_sched_task_ended(vk_sched *sched, struct task *task, const vk_task_end *end);
void vk_sched_task_lost(vk_sched *sched, struct task *task, bool blamed, const char *reason);

/* offers.c */
void vk_sched_make_offers(vk_sched *sched);

/* queue_ahead.c */
void vk_sched_fill_queue(vk_sched *sched, struct executor *executor);
void vk_sched_time_task(struct task_set *set, const vk_task_metrics *metrics);
void vk_sched_revoke(vk_sched *sched, struct task *task);
void vk_sched_revoke_executor(vk_sched *sched, struct executor *executor);
void vk_sched_revoke_set(vk_sched *sched, const struct task_set *set);
void vk_sched_revoke_rivals(vk_sched *sched, const struct task_set *set);
void vk_sched_revoke_stalled(vk_sched *sched);

/* backlog.c */
static inline bool vk_backlog_holds(const struct backlog *backlog, uint32_t index)
{
    return backlog->count && backlog->bits[index / 64] >> index % 64 & 1;
}

void vk_backlog_fill(struct task_set *set); /* With every task that is not done. */
void vk_backlog_add(struct task_set *set, struct backlog *backlog, uint32_t index);
void vk_backlog_remove(struct task_set *set, struct backlog *backlog, uint32_t index);
/* The nearest task that may run on `executor`, no farther than `reach` (DLY-1, TSK-6). */
bool vk_backlog_choose(const vk_sched *sched, struct task_set *set, struct backlog *backlog,
                       const struct executor *executor, vk_locality reach, struct choice *out);
/* The first pending task of a list, or VK_NO_INDEX. */
uint32_t vk_backlog_first(struct task_set *set, uint32_t *head);
void vk_backlog_free(struct backlog *backlog);

/* delay.c */
void vk_delay_start(const vk_sched *sched, struct task_set *set);
void vk_delay_recompute(const vk_sched *sched, struct task_set *set);
vk_locality vk_delay_reach(const vk_sched *sched, struct task_set *set);
void vk_delay_restart(const vk_sched *sched, struct task_set *set, vk_locality level);

/* pools.c */
void vk_sched_make_pools(vk_sched *sched);
struct pool *vk_sched_pool_for(vk_sched *sched, const struct job *job);
uint64_t vk_rank_initials(const char *name);
void vk_sched_rank_changed(vk_sched *sched, struct rank *rank);
void vk_sched_count_running(vk_sched *sched, struct task_set *set, int change);
void vk_sched_reorder(vk_sched *sched);
struct task_set *vk_sched_first_in_line(vk_sched *sched);
void vk_sched_free_pools(vk_sched *sched);

/* locations.c */
struct place *vk_sched_place_named(vk_sched *sched, vk_locality level, const char *name);
void vk_sched_locate_tasks(vk_sched *sched, struct task_set *set);
void vk_sched_free_places(vk_sched *sched);

/* outputs.c */
struct shuffle *vk_sched_shuffle_for(vk_sched *sched, const vk_dataset *dataset);
bool vk_sched_shuffle_has_locality(const vk_sched *sched, const struct shuffle *shuffle);
/* True if the output differs from the one that it replaces. */
bool vk_sched_add_output(vk_sched *sched, struct shuffle *shuffle, uint32_t map,
                         struct executor *executor, const vk_task_end *end);
void vk_sched_remove_output(vk_sched *sched, struct shuffle *shuffle, uint32_t map);
void vk_sched_remove_all_outputs(vk_sched *sched, struct shuffle *shuffle);
void vk_sched_remove_outputs_of(vk_sched *sched, struct executor *executor);
void vk_sched_move_output(vk_sched *sched, const vk_event *event);
void vk_sched_drop_shuffle(vk_sched *sched, uint32_t id);
void vk_sched_free_shuffle(void *item);

/* blocks.c */
void vk_sched_add_block(vk_sched *sched, uint32_t dataset, uint32_t partition, uint32_t id);
void vk_sched_remove_block(vk_sched *sched, uint32_t dataset, uint32_t partition, uint32_t id);
void vk_sched_remove_blocks_of(vk_sched *sched, struct executor *executor);
void vk_sched_drop_cache(vk_sched *sched, uint32_t dataset);
uint32_t vk_sched_cached_partitions(const vk_sched *sched, const vk_dataset *dataset);
bool vk_sched_cached_before(const vk_sched *sched, uint32_t dataset, uint64_t change);
void vk_sched_free_caches(vk_sched *sched);

/* executors.c */
void vk_sched_add_executor(vk_sched *sched, const vk_event *event);
void vk_sched_heartbeat(vk_sched *sched, uint32_t id);
void vk_sched_check_silence(vk_sched *sched);
void vk_sched_withdraw(vk_sched *sched, struct executor *executor); /* It takes no more tasks. */
void vk_sched_decommission(vk_sched *sched, struct executor *executor);
void vk_sched_dismiss(vk_sched *sched, struct executor *executor, bool replace, const char *reason);
void vk_sched_lose_executor(vk_sched *sched, struct executor *executor, vk_loss_cause cause,
                            const char *reason);
void vk_sched_set_rack(vk_sched *sched, const char *host_name, const char *rack_name);
void vk_sched_update_standing(vk_sched *sched, struct executor *executor);
void vk_sched_update_offer(vk_sched *sched, struct executor *executor);
void vk_sched_free_executors(vk_sched *sched);

static inline bool vk_executor_is_idle(const struct executor *executor)
{
    return !executor->running && !executor->queued.count;
}

/* profiles.c */
struct profile *vk_sched_add_profile(vk_sched *sched, const vk_profile *spec);
struct profile *vk_sched_find_profile(const vk_sched *sched, uint32_t id);
struct profile *vk_sched_stage_profile(vk_sched *sched, const struct stage *stage, vk_error *err);
uint32_t vk_profile_slots(const vk_profile *profile); /* On one of its executors; at least 1. */
/* Tasks of `profile` that would fit on an executor now, and if it were idle. */
uint32_t vk_sched_free_slots(const struct executor *executor, const struct profile *profile);
uint32_t vk_sched_all_slots(const struct executor *executor, const struct profile *profile);
uint32_t vk_sched_cluster_slots(const vk_sched *sched, const struct profile *profile);
void vk_sched_set_resources(vk_sched *sched, struct executor *executor,
                            const vk_executor_resource *resources, uint32_t count);
void vk_sched_free_resources(vk_resource_list *resources);
void vk_sched_take_resources(struct task *task);
void vk_sched_return_resources(struct task *task);

/* exclusion.c */
void vk_sched_remember_attempt(vk_sched *sched, const struct task *task, bool counted);
bool vk_sched_set_avoids(const vk_sched *sched, const struct task_set *set,
                         const struct executor *executor);
bool vk_sched_task_avoids(const vk_sched *sched, const struct task_set *set, uint32_t index,
                          const struct executor *executor);
void vk_sched_charge_failures(vk_sched *sched, const struct task_set *set);
void vk_sched_exclude_server(vk_sched *sched, struct executor *executor);
void vk_sched_lift_exclusions(vk_sched *sched);
void vk_sched_check_schedulable(vk_sched *sched);
void vk_sched_clear_unschedulable(vk_sched *sched, struct task_set *set);

/* speculation.c */
void vk_sched_note_progress(struct task *task, const vk_task_metrics *metrics);
void vk_sched_note_success(vk_sched *sched, const struct task *task,
                           const vk_task_metrics *metrics);
void vk_sched_speculate(vk_sched *sched);
bool vk_sched_copy_avoids(const vk_sched *sched, const struct task_set *set, uint32_t index,
                          const struct executor *executor);

/* barrier.c */
bool vk_sched_check_barrier(const vk_sched *sched, const struct stage *stage, vk_error *err);
bool vk_sched_barrier_fits(const vk_sched *sched, const struct stage *stage, vk_error *err);
void vk_sched_check_barriers_fit(vk_sched *sched);
void vk_sched_barrier_called(vk_sched *sched, const vk_event *event);
void vk_sched_end_sync(vk_sched *sched, struct task_set *set, const char *failure);
void vk_sched_check_sync(vk_sched *sched, struct task_set *set);
void vk_sched_expire_syncs(vk_sched *sched);

/* allocation.c */
void vk_sched_request_profile(vk_sched *sched, struct profile *profile);
void vk_sched_backlog_changed(vk_sched *sched);
void vk_sched_allocate(vk_sched *sched);

/* waits.c */
void vk_sched_warn_of_starvation(vk_sched *sched);
