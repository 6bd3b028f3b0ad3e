/* Jobs, and the stages that they are cut into.
 *
 * Owns:  jobs and stages. It decides which stage runs next and where its tasks would like to run,
 *        and what is run again when outputs are lost or change.
 * Calls: placement, tasks, outputs, executors.
 * Spark: DAGScheduler. */
#pragma once

#include "sched/state.h"

/* jobs.c */

/* Cuts the job into stages and submits the last. Spark: handleJobSubmitted. */
void vk_dag_submit_job(vk_sched *sched, const vk_job_spec *spec);
/* Emits JOB_ENDED, and forgets the stages that no other job needs (DAG-13). */
void vk_dag_end_job(vk_sched *sched, struct job *job, vk_code code, const char *reason);
void vk_dag_cancel(vk_sched *sched, const vk_event *event);
/* Cancels every job, now and later. */
void vk_dag_stop(vk_sched *sched);
/* Tries again the jobs whose barrier stage was too large for the cluster (BAR-2). */
void vk_dag_retry_barrier_jobs(vk_sched *sched);
void vk_dag_release_job(void *item); /* Drops a reference. */
void vk_dag_free(vk_sched *sched);

/* cutting.c */

/* Fills the job's `stages`. Fails with VK_LIMIT if a barrier stage needs more slots.
 * Spark: createResultStage and getOrCreateShuffleMapStage. */
bool vk_dag_cut_stages(vk_sched *sched, struct job *job, vk_error *err);
/* Gives every truncated stage its lineage back, and its jobs the stages behind that (COST-7).
 * A job whose whole graph cannot be cut ends. */
void vk_dag_restore_lineages(vk_sched *sched);
void vk_dag_release_stage(void *item); /* Drops a reference. */

/* stage_datasets.c */

/* Fills the stage's `datasets`, each before those that it reads. With `may_truncate` a long lineage
 * is left out where a fully cached dataset hides it; without, only what was left out before. */
void vk_dag_list_datasets(vk_sched *sched, struct stage *stage, bool may_truncate);
/* Those of them that its tasks would have to compute, in the same order (DAG-7). */
void vk_dag_list_uncached(const vk_sched *sched, struct stage *stage, vk_dataset_list *out);
/* Whether a dataset at which it is truncated is no longer fully cached. */
bool vk_dag_needs_lineage(const vk_sched *sched, const struct stage *stage);

/* stages.c */

/* Runs each stage of dag.to_submit, or its missing parents first (DAG-6). Spark: submitStage. */
void vk_dag_submit_stages(vk_sched *sched);
/* The driver's answer lets the attempt's tasks be launched, or aborts the stage (DAG-9). */
void vk_dag_stage_encoded(vk_sched *sched, const vk_event *event);
/* Every task of the live attempt has reported, or the job has all its results (DAG-10). */
void vk_dag_finish_stage(vk_sched *sched, struct stage *stage);
/* Makes the live set, if any, a zombie. `failure` is NULL for a success. */
void vk_dag_end_attempt(vk_sched *sched, struct stage *stage, const char *failure);
/* Failures that come close together share one resubmission, which the timer makes (FAIL-5). */
void vk_dag_retry_stage_later(vk_sched *sched, struct stage *stage);
void vk_dag_resubmit_failed_stages(vk_sched *sched);
/* Fails every job that needs the stage (DAG-12). */
void vk_dag_abort_stage(vk_sched *sched, struct stage *stage, const char *reason);
/* Kills the tasks of all its attempts. */
void vk_dag_kill_stage(vk_sched *sched, struct stage *stage, bool interrupt, const char *reason);
/* The job no longer needs the stage, which is forgotten if no other does. */
void vk_dag_leave_stage(vk_sched *sched, struct stage *stage, struct job *job, const char *reason);

/* preferred_locations.c */

/* Appends where a partition would like to be computed (LOC-1). Spark: getPreferredLocs. */
void vk_dag_preferred_locations(vk_sched *sched, vk_partition_ref start, vk_location_list *out);
/* Fills a new set's `preferences`. */
void vk_dag_locate_tasks(vk_sched *sched, struct task_set *set);

/* completions.c */

/* Registers a map output, delivers a result, or handles a failure. Spark: handleTaskCompletion. */
void vk_dag_task_ended(vk_sched *sched, struct task *task, const vk_task_end *end);
/* Its large result is ready to be fetched, and its cores are free (LIM-2). */
void vk_dag_task_fetching(vk_sched *sched, struct task *task, const vk_task_metrics *metrics);
/* Its executor is gone. With `blamed` that counts as a failure of the task (FAIL-3). */
void vk_dag_task_lost(vk_sched *sched, struct task *task, bool blamed, const char *reason);

/* recovery.c */

/* Forgets the server's outputs, fails the attempt, and has it submitted again (FAIL-5). */
void vk_dag_fetch_failed(vk_sched *sched, struct task_set *set, const vk_fetch_failure *fetch,
                         const char *reason);
/* One task's failure fails the whole attempt (BAR-4). */
void vk_dag_barrier_failed(vk_sched *sched, struct task_set *set, const char *reason);
/* Forgets its blocks, and the outputs that nobody serves now. Spark: handleExecutorLost. */
void vk_dag_executor_lost(vk_sched *sched, struct executor *executor, bool with_worker);
/* Forget map outputs. A running map stage makes them again at once, others when next needed. */
void vk_dag_lose_outputs_of(vk_sched *sched, struct executor *executor);
void vk_dag_lose_host_outputs(vk_sched *sched, struct location *host);
void vk_dag_lose_all_outputs(vk_sched *sched, struct shuffle *shuffle);
/* Kills the stage's attempts so far, whose late results must not mix with those of the next. */
void vk_dag_ignore_attempts(vk_sched *sched, struct stage *stage, const char *reason);

/* rollback.c */

/* The map stage's output has changed, so the stages that have read it start again. */
void vk_dag_roll_back(vk_sched *sched, struct stage *changed);
/* Before a stage runs, these drop what an earlier rollback has made stale. The first is false
 * while a killed task may still add to the caches: try later. */
bool vk_dag_drop_stale_caches(vk_sched *sched, struct stage *stage);
void vk_dag_drop_stale_outputs(vk_sched *sched, struct stage *stage);
/* Notes a cached block, and how old the outputs behind it may be. */
void vk_dag_block_added(vk_sched *sched, uint32_t dataset, uint32_t partition, uint32_t id);

/* barrier_stages.c */

/* Whether its graph and the settings allow a barrier stage (BAR-1). */
bool vk_dag_check_barrier(const vk_sched *sched, const struct stage *stage, vk_error *err);
/* Fails with VK_LIMIT if the cluster, even idle, has too few slots. */
bool vk_dag_barrier_fits(const vk_sched *sched, const struct stage *stage, vk_error *err);
/* The timer: aborts a stage that has not fitted for too long. */
void vk_dag_check_barriers_fit(vk_sched *sched);
