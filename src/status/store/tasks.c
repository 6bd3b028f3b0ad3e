/* Task attempts: their rows, and the sums in their stages, jobs and executors. */
#include "status/store/index.h"

#include <inttypes.h>

enum { HAS_USAGE = 1, HAS_GETTING_RESULT = 2, HAS_ACCUMULATORS = 4 };

vk_stage_share *vk_store_share(vk_stage_record *stage, vk_executor_record *executor)
{
    vk_stage_share *share = vk_map_get(&stage->shares, (uint32_t)executor->number);
    if (share) return share;
    share = VK_NEW(vk_stage_share);
    share->executor = executor;
    executor->references++;
    vk_map_put(&stage->shares, (uint32_t)executor->number, share);
    return share;
}

static void write_detail(vk_stage_record *stage, vk_task_record *row, const vk_status_task *task)
{
    vk_buf *out = &stage->task_details;
    if (out->size >= UINT32_MAX) return;
    row->detail_at = (uint32_t)out->size + 1;
    vk_buf_put_u8(out, (task->usage ? HAS_USAGE : 0) |
                           (task->getting_result_ms ? HAS_GETTING_RESULT : 0) |
                           (task->accumulators.count ? HAS_ACCUMULATORS : 0));
    if (task->usage) vk_usage_pack(task->usage, out);
    if (task->getting_result_ms) vk_buf_put_signed(out, task->getting_result_ms);
    if (task->accumulators.count) {
        vk_buf text = {0};
        vk_accumulators_write(task->accumulators, &text);
        vk_buf_put_bytes(out, vk_buf_bytes(&text));
        vk_buf_free(&text);
    }
}

/* Returns the packed bytes. */
static vk_bytes read_detail(const vk_stage_record *stage, const vk_task_record *row,
                            vk_task_detail *detail)
{
    *detail = (vk_task_detail){0};
    if (!row->detail_at) return (vk_bytes){0};
    vk_cursor in = vk_cursor_over(vk_buf_bytes(&stage->task_details));
    vk_read_raw(&in, row->detail_at - 1);
    const uint8_t *start = in.at;
    uint8_t parts = vk_read_u8(&in);
    if (parts & HAS_USAGE) vk_usage_unpack(&detail->usage, &in);
    if (parts & HAS_GETTING_RESULT) detail->getting_result_ms = vk_read_signed(&in);
    if (parts & HAS_ACCUMULATORS) detail->accumulators = vk_read_bytes(&in);
    return (vk_bytes){start, (size_t)(in.at - start)};
}

vk_task_detail vk_task_detail_of(const vk_stage_record *stage, const vk_task_record *task)
{
    vk_task_detail detail;
    read_detail(stage, task, &detail);
    return detail;
}

static void remember_row(vk_store *store, int64_t task_id, size_t row)
{
    vk_map_put(&store->index->running_rows, (uint64_t)task_id, (void *)(uintptr_t)(row + 1));
}

void vk_store_drop_rows(vk_store *store, vk_stage_record *stage)
{
    VK_EACH (row, &stage->task_rows) {
        if (!row->ended) vk_map_remove(&store->index->running_rows, (uint64_t)row->id);
        if (row->error) vk_store_set_text(store, &row->error, NULL);
    }
    store->index->task_rows -= (int64_t)stage->task_rows.count;
    stage->dropped_rows += (int64_t)stage->task_rows.count;
    VK_VEC_FREE(&stage->task_rows);
    vk_buf_free(&stage->task_details);
}

/* Drops the `count` oldest finished rows. Failures go last, being what people look for. */
static void trim_rows(vk_store *store, vk_stage_record *stage, size_t count)
{
    size_t successes = 0, kept = 0;
    VK_EACH (row, &stage->task_rows) successes += row->ended && !row->error;
    size_t left[2] = {VK_MIN(count, successes), count - VK_MIN(count, successes)};
    vk_buf details = {0};
    VK_EACH (row, &stage->task_rows) {
        if (row->ended && left[row->error != NULL]) {
            left[row->error != NULL]--;
            if (row->error) vk_store_set_text(store, &row->error, NULL);
            continue;
        }
        vk_task_detail unused;
        vk_bytes packed = read_detail(stage, row, &unused);
        if (packed.size) row->detail_at = (uint32_t)details.size + 1;
        vk_buf_put(&details, packed.data, packed.size);
        if (!row->ended) remember_row(store, row->id, kept);
        stage->task_rows.items[kept++] = *row;
    }
    store->index->task_rows -= (int64_t)(stage->task_rows.count - kept);
    stage->dropped_rows += (int64_t)(stage->task_rows.count - kept);
    stage->task_rows.count = kept;
    vk_buf_free(&stage->task_details);
    stage->task_details = details;
}

/* Each trim takes a good part of the rows at once, so that its cost for each task is constant. */
static void make_room(vk_store *store, vk_stage_record *stage)
{
    struct vk_store_index *index = store->index;
    size_t rows = stage->task_rows.count, step = rows / 4 + 1;
    if (vk_store_over(rows + 1, index->retention.tasks_per_stage) &&
        rows - (size_t)stage->tasks.active >= step)
        trim_rows(store, stage, step);

    int64_t limit = index->retention.tasks;
    if (!vk_store_over((size_t)index->task_rows + 1, limit) || index->task_rows % 64 != limit % 64)
        return;
    VK_LIST_EACH (old, &index->retired_stages, vk_stage_record, retired) {
        if (index->task_rows < limit - limit / 8) break;
        vk_store_drop_rows(store, old);
    }
}

static vk_task_record *add_row(vk_store *store, vk_stage_record *stage, const vk_status_task *task)
{
    vk_executor_record *executor = vk_store_need_executor(store, task->executor);
    if (task->host) vk_store_set_text(store, &executor->host, task->host);
    vk_stage_share *share = vk_store_share(stage, executor);
    make_room(store, stage);
    VK_PUSH(&stage->task_rows, (vk_task_record){.id = task->id,
                                                .launched_ms = task->launched_ms,
                                                .executor = executor,
                                                .index = task->index,
                                                .attempt = task->attempt,
                                                .partition = task->partition,
                                                .locality = task->locality,
                                                .speculative = task->speculative});
    store->index->task_rows++;
    if (!stage->first_launch_ms || task->launched_ms < stage->first_launch_ms)
        stage->first_launch_ms = task->launched_ms;
    stage->tasks.active++;
    share->tasks.active++;
    executor->tasks.active++;
    executor->total_tasks++;
    stage->speculative.active += task->speculative;
    stage->speculative_count += task->speculative;
    VK_EACH (id, &stage->job_ids) {
        vk_job_record *job = vk_map_get(&store->index->jobs, (uint32_t)*id);
        if (job) job->tasks.active++;
    }
    return &VK_LAST(&stage->task_rows);
}

static vk_stage_record *stage_of(vk_store *store, const vk_status_task *task)
{
    return vk_map_get(&store->index->attempts, vk_store_key(task->stage, task->stage_attempt));
}

void vk_store_task_start(vk_store *store, const vk_status_task *task)
{
    vk_stage_record *stage = stage_of(store, task);
    if (!stage || vk_map_get(&store->index->running_rows, (uint64_t)task->id)) return;
    add_row(store, stage, task);
    remember_row(store, task->id, stage->task_rows.count - 1);
}

static vk_task_record *take_running_row(vk_store *store, vk_stage_record *stage, int64_t task_id)
{
    size_t at = (uintptr_t)vk_map_remove(&store->index->running_rows, (uint64_t)task_id);
    vk_task_record *row =
        at && at <= stage->task_rows.count ? &stage->task_rows.items[at - 1] : NULL;
    return row && row->id == task_id && !row->ended ? row : NULL;
}

/* Rows are in order of id, give or take tasks that were queued ahead on a slot. */
static void mark_resubmitted(vk_stage_record *stage, int64_t task_id)
{
    enum { DISORDER = 256 };
    size_t low = 0, high = stage->task_rows.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(stage->task_rows.items[middle].id <= task_id ? &low : &high) = middle;
    }
    size_t end = VK_MIN(low + DISORDER, stage->task_rows.count);
    for (size_t i = low > DISORDER ? low - DISORDER : 0; i < end; i++)
        if (stage->task_rows.items[i].id == task_id) stage->task_rows.items[i].resubmitted = true;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* The API's errorMessage, in the forms that tools which read Spark's API look for. */
static char *error_text(const vk_status_task *task)
{
    const vk_status_failure *failure = task->failure ? task->failure : &(vk_status_failure){0};
    const char *message = or_empty(failure->message);
    switch (task->ending) {
    case VK_ENDING_EXCEPTION:
        if (failure->trace) return vk_strdup(failure->trace);
        return failure->type ? vk_format("%s: %s", failure->type, message) : vk_strdup(message);
    case VK_ENDING_FETCH_FAILED: {
        char *owner = failure->executor
                          ? vk_format("BlockManagerId(%s, %s, %d, None)", failure->executor,
                                      or_empty(failure->host), failure->port)
                          : vk_strdup("null");
        char *text = vk_format("FetchFailed(%s, shuffleId=%d, mapIndex=%d, mapId=%" PRId64
                               ", reduceId=%d, message=\n%s\n)",
                               owner, failure->shuffle, failure->map_index, failure->map_task,
                               failure->reduce, message);
        free(owner);
        return text;
    }
    case VK_ENDING_EXECUTOR_LOST:
        return vk_format("ExecutorLostFailure (executor %s exited %s)%s%s",
                         or_empty(task->executor),
                         failure->caused_by_app ? "caused by one of the running tasks"
                                                : "unrelated to the running tasks",
                         *message ? " Reason: " : "", message);
    case VK_ENDING_KILLED: return vk_strdup(*message ? message : "unknown reason");
    case VK_ENDING_COMMIT_DENIED:
        return vk_format("TaskCommitDenied (Driver denied task commit) for job: %d, partition: %d, "
                         "attemptNumber: %d",
                         task->stage, task->partition < 0 ? task->index : task->partition,
                         task->attempt);
    case VK_ENDING_RESULT_LOST: return vk_strdup("TaskResultLost (result lost from block manager)");
    default: return vk_strdup(vk_ending_name(task->ending));
    }
}

static void count_ending(vk_task_counts *counts, vk_ending ending)
{
    if (ending != VK_ENDING_RESUBMITTED && counts->active) counts->active--;
    if (ending == VK_ENDING_SUCCESS)
        counts->succeeded++;
    else if (vk_ending_is_kill(ending))
        counts->killed++;
    else
        counts->failed++;
}

/* True if the bit was not set yet. */
static bool set_bit(vk_map *words, int32_t stage, int32_t index)
{
    uint64_t key = vk_map_key((uint32_t)stage, (uint32_t)index / 32);
    uintptr_t word = (uintptr_t)vk_map_get(words, key), bit = (uintptr_t)1 << (uint32_t)index % 32;
    vk_map_put(words, key, (void *)(word | bit));
    return !(word & bit);
}

static void tally(vk_tally *counts, const char *text)
{
    vk_strmap_put(counts, text, (void *)((uintptr_t)vk_strmap_get(counts, text) + 1));
}

static void count_in_stage_and_jobs(vk_store *store, vk_stage_record *stage,
                                    const vk_status_task *task, const char *error)
{
    bool succeeded = task->ending == VK_ENDING_SUCCESS;
    bool killed = vk_ending_is_kill(task->ending);
    count_ending(&stage->tasks, task->ending);
    if (task->speculative) count_ending(&stage->speculative, task->ending);
    if (succeeded) stage->completed_indices += set_bit(&stage->done_indices, 0, task->index);
    if (killed) tally(&stage->kills, error);
    VK_EACH (id, &stage->job_ids) {
        vk_job_record *job = vk_map_get(&store->index->jobs, (uint32_t)*id);
        if (!job) continue;
        count_ending(&job->tasks, task->ending);
        if (succeeded && job->status == VK_JOB_STATUS_RUNNING)
            job->completed_indices += set_bit(&job->done_indices, stage->id, task->index);
        if (killed) tally(&job->kills, error);
    }
}

static void add(int64_t *sum, int64_t amount)
{
    *sum = vk_add_capped(*sum, amount);
}

static void add_usage(vk_stage_record *stage, vk_stage_share *share, const vk_usage *usage)
{
    int64_t read_bytes = vk_add_capped(usage->local_bytes, usage->remote_bytes);
    vk_usage_add(&stage->usage, usage);
    add(&share->input_bytes, usage->input_bytes);
    add(&share->input_records, usage->input_records);
    add(&share->output_bytes, usage->output_bytes);
    add(&share->output_records, usage->output_records);
    add(&share->read_bytes, read_bytes);
    add(&share->read_records, usage->read_records);
    add(&share->write_bytes, usage->write_bytes);
    add(&share->write_records, usage->write_records);
    add(&share->spill_memory_bytes, usage->spill_memory_bytes);
    add(&share->spill_disk_bytes, usage->spill_disk_bytes);
    add(&share->executor->gc_ms, usage->gc_ms);
    add(&share->executor->input_bytes, usage->input_bytes);
    add(&share->executor->shuffle_read_bytes, read_bytes);
    add(&share->executor->shuffle_write_bytes, usage->write_bytes);
}

static vk_task_record *end_row(vk_store *store, vk_stage_record *stage, const vk_status_task *task)
{
    vk_task_record *row = take_running_row(store, stage, task->id);
    if (!row) {
        store->index->gaps.unstarted_tasks++;
        row = add_row(store, stage, task);
    }
    row->ended = true;
    row->ending = (uint8_t)task->ending;
    row->finished_ms = VK_MAX(task->finished_ms, row->launched_ms);
    write_detail(stage, row, task);
    if (task->ending != VK_ENDING_SUCCESS) {
        char *error = error_text(task);
        vk_store_set_text(store, &row->error, error);
        free(error);
    }
    return row;
}

void vk_store_task_end(vk_store *store, const vk_status_task *task)
{
    vk_stage_record *stage = stage_of(store, task);
    if (!stage) {
        store->index->gaps.stray_tasks += !store->dropped_stages;
        return;
    }
    vk_task_record *row = NULL;
    if (task->ending == VK_ENDING_RESUBMITTED)
        mark_resubmitted(stage, task->id);
    else
        row = end_row(store, stage, task);
    count_in_stage_and_jobs(store, stage, task, row ? row->error : NULL);

    vk_executor_record *executor =
        row ? row->executor : vk_store_need_executor(store, task->executor);
    vk_stage_share *share = vk_store_share(stage, executor);
    int64_t duration_ms = VK_MAX(task->finished_ms - task->launched_ms, 0);
    count_ending(&share->tasks, task->ending);
    count_ending(&executor->tasks, task->ending);
    add(&share->task_ms, duration_ms);
    add(&executor->task_ms, duration_ms);
    if (row && task->usage) add_usage(stage, share, task->usage);
    if (task->peaks) {
        vk_peaks_raise(&stage->peaks, task->peaks);
        vk_peaks_raise(&share->peaks, task->peaks);
        vk_peaks_raise(&executor->peaks, task->peaks);
    }
    vk_store_settle_stage(store, stage);
}
