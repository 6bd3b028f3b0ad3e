#include "status/store/totals.h"

#include "status/store/index.h"

static void add(int64_t *sum, int64_t amount)
{
    *sum = vk_add_capped(*sum, amount);
}

int64_t vk_task_ms(const vk_stage_record *stage, const vk_task_record *task, int64_t now_ms)
{
    int64_t end_ms = task->ended           ? task->finished_ms
                     : stage->completed_ms ? stage->completed_ms
                                           : now_ms;
    return VK_MAX(end_ms - task->launched_ms, 0);
}

int64_t vk_running_ms(const vk_stage_record *stage, int64_t now_ms)
{
    int64_t sum = 0;
    VK_EACH (task, &stage->task_rows)
        if (!task->ended) add(&sum, vk_task_ms(stage, task, now_ms));
    return sum;
}

void vk_stage_sums_add(vk_stage_sums *sums, const vk_stage_record *stage, int64_t now_ms)
{
    sums->stages += stage->submitted_ms != 0;
    sums->skipped_stages += stage->status == VK_STAGE_STATUS_SKIPPED;
    sums->running_tasks += stage->tasks.active;
    sums->succeeded_tasks += stage->tasks.succeeded;
    sums->failed_tasks += stage->tasks.failed;
    sums->killed_tasks += stage->tasks.killed;
    add(&sums->shuffled_bytes, stage->usage.write_bytes);
    add(&sums->spilled_bytes, stage->usage.spill_disk_bytes);
    VK_MAP_EACH (slot, &stage->shares)
        add(&sums->task_ms, ((vk_stage_share *)slot->value)->task_ms);
    if (stage->tasks.active) add(&sums->task_ms, vk_running_ms(stage, now_ms));
}

void vk_store_count_forgotten_stage(vk_store *store, const vk_stage_record *stage)
{
    vk_stage_sums *pool = vk_strmap_get(&store->forgotten_by_pool, stage->pool);
    if (!pool) vk_strmap_put(&store->forgotten_by_pool, stage->pool, pool = VK_NEW(vk_stage_sums));
    vk_stage_sums_add(pool, stage, 0);
    vk_stage_sums_add(&store->index->forgotten.work, stage, 0);
    VK_EACH (id, &stage->job_ids) {
        vk_job_record *job = vk_map_get(&store->index->jobs, (uint32_t)*id);
        if (job) vk_stage_sums_add(&job->forgotten, stage, 0);
    }
    store->dropped_stages++;
}

static void add_executor(vk_totals *totals, const vk_store *store,
                         const vk_executor_record *executor, int64_t now_ms)
{
    add(&totals->cached_memory_bytes, executor->memory_used);
    add(&totals->cached_disk_bytes, executor->disk_used);
    if (!executor->cores && !executor->total_tasks) return;
    int32_t slots = vk_store_slots(store, executor);
    int64_t end_ms = executor->removed_ms ? VK_MIN(executor->removed_ms, now_ms) : now_ms;
    totals->slot_ms +=
        slots * (double)VK_MAX(end_ms - VK_MAX(executor->added_ms, store->start_ms), 0);
    totals->executors++;
    if (executor->removed_ms) {
        totals->removed_executors++;
        return;
    }
    totals->cores += executor->cores;
    totals->slots += slots;
    add(&totals->cache_capacity, executor->max_memory);
}

void vk_store_count_forgotten_executor(vk_store *store, const vk_executor_record *executor)
{
    add_executor(&store->index->forgotten, store, executor, INT64_MAX);
    store->dropped_executors++;
}

int64_t vk_store_present_ms(const vk_store *store, int64_t now_ms)
{
    return store->completed && store->end_ms ? store->end_ms : now_ms;
}

vk_totals vk_store_totals(const vk_store *store, int64_t now_ms)
{
    now_ms = vk_store_present_ms(store, now_ms);
    vk_totals totals = store->index->forgotten;
    totals.jobs = (int64_t)store->jobs.count + store->dropped_jobs;
    totals.failed_jobs = store->jobs_ended[1];
    totals.running_jobs = totals.jobs - store->jobs_ended[0] - totals.failed_jobs;
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link)
        vk_stage_sums_add(&totals.work, stage, now_ms);
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        if (executor->listed || !executor->removed_ms)
            add_executor(&totals, store, executor, now_ms);
    return totals;
}
