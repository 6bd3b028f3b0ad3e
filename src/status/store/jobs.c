/* Jobs and stage attempts. */
#include "status/store/index.h"

static void set_rdds(vk_store *store, vk_stage_record *stage, const vk_status_rdd *rdds,
                     size_t count)
{
    size_t before = stage->rdds.count;
    for (size_t i = 0; i < count; i++) {
        VK_PUSH(&stage->rdds, vk_store_hold_rdd(store, &rdds[i]));
        stage->barrier |= rdds[i].barrier;
    }
    for (size_t i = 0; i < before; i++) vk_store_release_rdd(store, stage->rdds.items[i]);
    for (size_t i = 0; i < count; i++) stage->rdds.items[i] = stage->rdds.items[before + i];
    stage->rdds.count = count;
}

static void describe_stage(vk_store *store, vk_stage_record *stage, const vk_status_stage *info)
{
    stage->task_count = info->task_count;
    stage->profile = info->profile;
    stage->push_enabled = info->push_enabled;
    stage->push_mergers = info->push_mergers;
    if (info->submitted_ms) stage->submitted_ms = info->submitted_ms;
    if (info->name) vk_store_set_text(store, &stage->name, info->name);
    if (info->details) vk_store_set_text(store, &stage->details, info->details);
    if (info->parents.count) vk_store_set_ids(&stage->parents, info->parents);
    if (info->rdd_count) set_rdds(store, stage, info->rdds, info->rdd_count);
}

static vk_stage_record *need_stage(vk_store *store, const vk_status_stage *info)
{
    struct vk_store_index *index = store->index;
    vk_stage_record *stage = vk_map_get(&index->attempts, vk_store_key(info->id, info->attempt));
    if (stage) return stage;
    stage = VK_NEW(vk_stage_record);
    stage->id = info->id;
    stage->attempt = info->attempt;
    stage->status = VK_STAGE_STATUS_PENDING;
    vk_store_set_text(store, &stage->name, "");
    vk_store_set_text(store, &stage->details, "");
    vk_store_set_text(store, &stage->pool, "default");
    stage->earlier = vk_map_put(&index->stages, (uint32_t)info->id, stage);
    vk_map_put(&index->attempts, vk_store_key(info->id, info->attempt), stage);
    vk_list_append(&store->stages, &stage->link);
    return stage;
}

static void revive_stage(vk_store *store, vk_stage_record *stage, vk_stage_status status)
{
    vk_list *retired = &store->index->retired_stages;
    if (vk_list_holds(retired, &stage->retired)) vk_list_remove(retired, &stage->retired);
    stage->status = status;
}

void vk_store_drop_stage(vk_store *store, vk_stage_record *stage)
{
    struct vk_store_index *index = store->index;
    revive_stage(store, stage, stage->status);
    vk_list_remove(&store->stages, &stage->link);
    vk_map_remove(&index->attempts, vk_store_key(stage->id, stage->attempt));
    vk_stage_record *last = vk_map_remove(&index->stages, (uint32_t)stage->id), **link = &last;
    while (*link != stage) link = &(*link)->earlier;
    *link = stage->earlier;
    if (last) vk_map_put(&index->stages, (uint32_t)stage->id, last);

    vk_store_drop_rows(store, stage);
    VK_MAP_EACH (slot, &stage->shares) {
        vk_stage_share *share = slot->value;
        vk_store_release_executor(store, share->executor);
        free(share->peaks);
        free(share);
    }
    set_rdds(store, stage, NULL, 0);
    const char **texts[] = {&stage->name, &stage->details, &stage->pool, &stage->description,
                            &stage->failure};
    for (size_t i = 0; i < VK_COUNT(texts); i++) vk_store_set_text(store, texts[i], NULL);
    VK_VEC_FREE(&stage->rdds);
    VK_VEC_FREE(&stage->parents);
    VK_VEC_FREE(&stage->job_ids);
    vk_map_free(&stage->shares);
    vk_map_free(&stage->done_indices);
    vk_strmap_free(&stage->kills);
    free(stage->peaks);
    free(stage->accumulators);
    vk_store_set_pairs(&stage->functions, (vk_pairs){0});
    free(stage);
}

void vk_store_settle_stage(vk_store *store, vk_stage_record *stage)
{
    struct vk_store_index *index = store->index;
    vk_list *retired = &index->retired_stages;
    if (!vk_stage_is_over(stage) || stage->tasks.active || vk_list_holds(retired, &stage->retired))
        return;
    vk_map_free(&stage->done_indices);
    vk_list_append(retired, &stage->retired);
    while (retired->first != &stage->retired &&
           vk_store_over(store->stages.count, index->retention.stages)) {
        vk_stage_record *oldest = VK_LIST_ITEM(retired->first, vk_stage_record, retired);
        vk_store_count_forgotten_stage(store, oldest);
        vk_store_drop_stage(store, oldest);
    }
}

static vk_job_record *job_at(vk_store *store, const int32_t *id)
{
    return vk_map_get(&store->index->jobs, (uint32_t)*id);
}

void vk_store_stage_submitted(vk_store *store, const vk_status_event *event)
{
    vk_stage_record *stage = need_stage(store, &event->stage);
    if (stage->status == VK_STAGE_STATUS_ACTIVE) return;
    revive_stage(store, stage, VK_STAGE_STATUS_ACTIVE);
    describe_stage(store, stage, &event->stage);
    const char *pool = vk_pairs_get(event->properties, "spark.scheduler.pool");
    vk_store_set_text(store, &stage->pool, pool ? pool : "default");
    vk_store_set_text(store, &stage->description,
                      vk_pairs_get(event->properties, "spark.job.description"));
    VK_EACH (rdd, &stage->rdds) vk_store_persist(*rdd);

    const vk_id_vec *wanting = vk_map_get(&store->index->wanting_jobs, (uint32_t)stage->id);
    if (wanting) vk_store_set_ids(&stage->job_ids, (vk_ids){wanting->items, wanting->count});
    VK_EACH (id, &stage->job_ids) {
        vk_job_record *job = job_at(store, id);
        if (!job) continue;
        job->active_stages++;
        if (vk_map_remove(&job->done_stages, (uint32_t)stage->id)) job->completed_stages--;
    }
}

static void count_stage_end(vk_job_record *job, const vk_stage_record *stage)
{
    if (stage->status == VK_STAGE_STATUS_FAILED) {
        job->failed_stages++;
    } else if (stage->status == VK_STAGE_STATUS_SKIPPED) {
        job->skipped_stages++;
        job->skipped_tasks += stage->task_count;
    } else if (job->status != VK_JOB_STATUS_RUNNING ||
               !vk_map_put(&job->done_stages, (uint32_t)stage->id, job)) {
        job->completed_stages++;
    }
}

void vk_store_stage_completed(vk_store *store, const vk_status_stage *info)
{
    vk_stage_record *stage = need_stage(store, info);
    if (vk_stage_is_over(stage)) return;
    bool was_active = stage->status == VK_STAGE_STATUS_ACTIVE;
    describe_stage(store, stage, info);
    stage->completed_ms = info->completed_ms;
    stage->status = info->failure         ? VK_STAGE_STATUS_FAILED
                    : stage->submitted_ms ? VK_STAGE_STATUS_COMPLETE
                                          : VK_STAGE_STATUS_SKIPPED;
    vk_store_set_text(store, &stage->failure, info->failure);
    vk_store_set_pairs(&stage->functions, info->functions);
    if (info->accumulators.count) {
        vk_buf text = {0};
        vk_accumulators_write(info->accumulators, &text);
        free(stage->accumulators);
        stage->accumulators = vk_buf_take_text(&text);
    }
    VK_EACH (id, &stage->job_ids) {
        vk_job_record *job = job_at(store, id);
        if (!job) continue;
        count_stage_end(job, stage);
        if (was_active && job->active_stages) job->active_stages--;
    }
    VK_MAP_EACH (slot, &stage->shares) {
        vk_stage_share *share = slot->value;
        if (share->excluded) vk_ids_remove(&share->executor->excluded_stages, stage->id);
    }
    vk_store_settle_stage(store, stage);
}

static void list_stage(vk_store *store, vk_job_record *job, const vk_status_stage *info)
{
    vk_id_vec *wanting = vk_map_get(&store->index->wanting_jobs, (uint32_t)info->id);
    if (wanting && VK_LAST(wanting) == job->id) return;
    if (!wanting)
        vk_map_put(&store->index->wanting_jobs, (uint32_t)info->id, wanting = VK_NEW(vk_id_vec));
    VK_PUSH(wanting, job->id);
    VK_PUSH(&job->stage_ids, info->id);
    if (!info->completed_ms) job->task_count += info->task_count;

    vk_stage_record *stage = need_stage(store, info);
    if (stage->status == VK_STAGE_STATUS_SKIPPED) {
        revive_stage(store, stage, VK_STAGE_STATUS_PENDING);
        stage->job_ids.count = 0;
    }
    if (stage->status == VK_STAGE_STATUS_PENDING) describe_stage(store, stage, info);
    if (stage->status == VK_STAGE_STATUS_ACTIVE) job->active_stages++;
    if (vk_stage_is_over(stage)) return;
    VK_PUSH(&stage->job_ids, job->id);
    job->tasks.active += stage->tasks.active;
}

void vk_store_job_start(vk_store *store, const vk_status_event *event)
{
    if (job_at(store, &event->job.id)) return;
    vk_job_record *job = VK_NEW(vk_job_record);
    job->id = event->job.id;
    job->submitted_ms = event->time_ms;
    vk_map_put(&store->index->jobs, (uint32_t)job->id, job);
    vk_list_append(&store->jobs, &job->link);

    const vk_status_stage *last = NULL;
    for (size_t i = 0; i < event->job.stage_count; i++) {
        const vk_status_stage *info = &event->job.stages[i];
        list_stage(store, job, info);
        if (!last || info->id > last->id) last = info;
    }
    vk_pairs properties = event->properties;
    const char *pool = vk_pairs_get(properties, "spark.scheduler.pool");
    vk_store_set_text(store, &job->name, last && last->name ? last->name : "");
    vk_store_set_text(store, &job->pool, pool ? pool : "default");
    vk_store_set_text(store, &job->description, vk_pairs_get(properties, "spark.job.description"));
    vk_store_set_text(store, &job->group, vk_pairs_get(properties, "spark.jobGroup.id"));
    vk_store_set_text(store, &job->tags, vk_pairs_get(properties, "spark.job.tags"));
    vk_store_link_query(store, job, properties);
}

/* True if another running job lists the stage. */
static bool unlist_stage(vk_store *store, const vk_job_record *job, int32_t stage_id)
{
    vk_id_vec *wanting = vk_map_get(&store->index->wanting_jobs, (uint32_t)stage_id);
    vk_ids_remove(wanting, job->id);
    if (wanting->count) return true;
    VK_VEC_FREE(wanting);
    free(vk_map_remove(&store->index->wanting_jobs, (uint32_t)stage_id));
    return false;
}

void vk_store_drop_job(vk_store *store, vk_job_record *job)
{
    if (job->status == VK_JOB_STATUS_RUNNING) {
        VK_EACH (id, &job->stage_ids) unlist_stage(store, job, *id);
    } else {
        vk_list_remove(&store->index->retired_jobs, &job->retired);
    }
    vk_list_remove(&store->jobs, &job->link);
    vk_map_remove(&store->index->jobs, (uint32_t)job->id);
    const char **texts[] = {&job->name,  &job->pool, &job->description,
                            &job->group, &job->tags, &job->failure};
    for (size_t i = 0; i < VK_COUNT(texts); i++) vk_store_set_text(store, texts[i], NULL);
    VK_VEC_FREE(&job->stage_ids);
    vk_strmap_free(&job->kills);
    vk_map_free(&job->done_indices);
    vk_map_free(&job->done_stages);
    free(job);
}

/* A stage that was skipped at first, and ran after a loss, did so as a later attempt. */
static vk_stage_record *unused_attempt(vk_store *store, int32_t stage_id)
{
    vk_stage_record *last = vk_map_get(&store->index->stages, (uint32_t)stage_id);
    vk_stage_record *stage = last ? last->earlier : NULL;
    while (stage && stage->status != VK_STAGE_STATUS_PENDING) stage = stage->earlier;
    return stage;
}

/* What a finished job listed but did not run, it skipped. */
static void skip_unless_run(vk_store *store, vk_job_record *job, int32_t stage_id)
{
    bool still_wanted = unlist_stage(store, job, stage_id);
    vk_stage_record *stage = unused_attempt(store, stage_id);
    if (!stage) stage = vk_map_get(&store->index->stages, (uint32_t)stage_id);
    if (!stage) return;
    bool is_pending = stage->status == VK_STAGE_STATUS_PENDING;
    if (!is_pending && vk_ids_hold(&stage->job_ids, job->id)) return;
    job->skipped_stages++;
    job->skipped_tasks += stage->task_count;
    if (!is_pending || still_wanted) return;
    stage->status = VK_STAGE_STATUS_SKIPPED;
    vk_store_settle_stage(store, stage);
}

void vk_store_job_end(vk_store *store, const vk_status_event *event)
{
    vk_job_record *job = job_at(store, &event->job.id);
    if (!job || job->status != VK_JOB_STATUS_RUNNING) return;
    VK_EACH (id, &job->stage_ids) skip_unless_run(store, job, *id);
    job->status = event->job.failure ? VK_JOB_STATUS_FAILED : VK_JOB_STATUS_SUCCEEDED;
    job->completed_ms = event->time_ms;
    vk_store_set_text(store, &job->failure, event->job.failure);
    vk_map_free(&job->done_indices);
    vk_map_free(&job->done_stages);
    store->jobs_ended[event->job.failure != NULL]++;

    vk_list *retired = &store->index->retired_jobs;
    vk_list_append(retired, &job->retired);
    while (retired->count > 1 && vk_store_over(store->jobs.count, store->index->retention.jobs)) {
        vk_store_drop_job(store, VK_LIST_ITEM(retired->first, vk_job_record, retired));
        store->dropped_jobs++;
    }
}
