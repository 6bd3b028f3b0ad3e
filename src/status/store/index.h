/* What the store's own files share. */
#pragma once

#include "status/store/totals.h"

struct vk_store_index {
    vk_retention retention;
    vk_map texts;        /* Shared, counted copies of the texts in records, by hash. */
    vk_map jobs;         /* By id. */
    vk_map stages;       /* The last attempt, by id. */
    vk_map attempts;     /* By id and attempt. */
    vk_map wanting_jobs; /* A vk_id_vec of the running jobs that list a stage, by its id. */
    vk_map running_rows; /* A task's row in its stage, plus one, by its id. */
    vk_strmap executors;
    int32_t executor_count;
    vk_list retired_jobs, retired_stages, retired_executors; /* The first to end, first. */
    int64_t task_rows;
    vk_map queries;      /* By id. */
    vk_totals forgotten; /* Of the stages and executors that are no longer retained. */
    vk_gaps gaps;
    vk_arena profiles;
};

/* Replaces the text in a record's field. NULL lets go of it. */
void vk_store_set_text(vk_store *store, const char **field, const char *text);
void vk_store_set_pairs(vk_pairs *field, vk_pairs pairs);
void vk_store_set_ids(vk_id_vec *field, vk_ids ids);
void vk_ids_remove(vk_id_vec *ids, int32_t id);
void vk_accumulators_write(vk_status_accumulators list, vk_buf *out);

static inline uint64_t vk_store_key(int32_t high, int32_t low)
{
    return vk_map_key((uint32_t)high, (uint32_t)low);
}

static inline bool vk_store_over(size_t count, int64_t limit)
{
    return limit && count > (size_t)limit;
}

void vk_store_job_start(vk_store *store, const vk_status_event *event);
void vk_store_job_end(vk_store *store, const vk_status_event *event);
void vk_store_drop_job(vk_store *store, vk_job_record *job);

void vk_store_stage_submitted(vk_store *store, const vk_status_event *event);
void vk_store_stage_completed(vk_store *store, const vk_status_stage *info);
/* Lets a stage be forgotten in its turn, if it is over and none of its tasks runs. */
void vk_store_settle_stage(vk_store *store, vk_stage_record *stage);
void vk_store_drop_stage(vk_store *store, vk_stage_record *stage);

void vk_store_task_start(vk_store *store, const vk_status_task *task);
void vk_store_task_end(vk_store *store, const vk_status_task *task);
void vk_store_drop_rows(vk_store *store, vk_stage_record *stage);
vk_stage_share *vk_store_share(vk_stage_record *stage, vk_executor_record *executor);

/* Makes an unlisted record if there is none, which the caller must list or refer to. */
vk_executor_record *vk_store_need_executor(vk_store *store, const char *id);
void vk_store_release_executor(vk_store *store, vk_executor_record *executor);
void vk_store_free_executor(vk_store *store, vk_executor_record *executor);
void vk_store_executor_changed(vk_store *store, const vk_status_event *event);
void vk_store_exclusion(vk_store *store, const vk_status_event *event);
void vk_store_stage_peaks(vk_store *store, const vk_status_peaks *peaks);

void vk_store_count_forgotten_stage(vk_store *store, const vk_stage_record *stage);
void vk_store_count_forgotten_executor(vk_store *store, const vk_executor_record *executor);

void vk_store_query_changed(vk_store *store, const vk_status_event *event);
void vk_store_link_query(vk_store *store, vk_job_record *job, vk_pairs properties);
void vk_store_free_queries(vk_store *store);

vk_rdd_record *vk_store_hold_rdd(vk_store *store, const vk_status_rdd *info);
void vk_store_release_rdd(vk_store *store, vk_rdd_record *rdd);
void vk_store_persist(vk_rdd_record *rdd);
void vk_store_unpersist(vk_store *store, int32_t id);
void vk_store_block_updated(vk_store *store, const vk_status_block *block);
void vk_store_drop_blocks_of(vk_store *store, const vk_executor_record *executor);
