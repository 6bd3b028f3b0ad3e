/* Finds the signs that events were lost before they reached a log. */
#include "status/store/index.h"

int64_t vk_job_end_ms(const vk_store *store, const vk_job_record *job)
{
    if (job->status != VK_JOB_STATUS_RUNNING) return job->completed_ms;
    int32_t last_id = -1;
    VK_EACH (id, &job->stage_ids) last_id = VK_MAX(last_id, *id);
    const vk_stage_record *last = vk_store_stage(store, last_id);
    return last && last->status == VK_STAGE_STATUS_COMPLETE ? last->completed_ms : 0;
}

bool vk_job_lacks_its_end(const vk_store *store, const vk_job_record *job)
{
    enum { SOON_MS = 1000 }; /* In a growing log, the job's end may be the next line. */
    int64_t end_ms = job->status == VK_JOB_STATUS_RUNNING ? vk_job_end_ms(store, job) : 0;
    return end_ms && (store->completed || store->latest_ms > end_ms + SOON_MS);
}

static bool is_unended_result(const vk_store *store, const vk_stage_record *stage)
{
    if (stage->status != VK_STAGE_STATUS_ACTIVE || !stage->job_ids.count) return false;
    const vk_job_record *job = vk_store_job(store, VK_LAST(&stage->job_ids));
    return job && job->status == VK_JOB_STATUS_SUCCEEDED &&
           stage->completed_indices == stage->task_count;
}

vk_gaps vk_store_gaps(const vk_store *store)
{
    vk_gaps gaps = store->index->gaps;
    bool is_timed = false; /* Before Spark 1.3, jobs have no times and executors no events. */
    VK_LIST_EACH (job, &store->jobs, vk_job_record, link) {
        gaps.unended_jobs += vk_job_lacks_its_end(store, job);
        is_timed |= job->submitted_ms != 0;
    }
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link) {
        gaps.unended_stages += is_unended_result(store, stage);
        /* A later attempt may finish on the strength of an earlier one's tasks. */
        if (stage->status != VK_STAGE_STATUS_COMPLETE || stage->attempt) continue;
        gaps.absent_tasks += VK_MAX(stage->task_count - stage->completed_indices, 0);
        gaps.stray_stages += !stage->job_ids.count;
    }
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        gaps.unadded_executors += is_timed && executor->total_tasks && !executor->cores;
    return gaps;
}
