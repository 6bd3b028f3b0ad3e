/* One stage's tasks: all the recorded attempts at a partition become one amount of work, the
 * failures that came before it, and the time of a speculative copy. */
#include "sim/rebuild.h"

enum { MOST_MISSING = 1000000, MOST_UNLAUNCHED = 100000 };

typedef struct attempt {
    const vk_stage_record *stage;
    const vk_task_record *row;
} attempt;

/* What the log has of one partition. */
typedef struct history {
    attempt original, copy;
    vk_sim_numbers failures_ms;
} history;

typedef struct reading {
    vk_sim_rebuild *rebuild;
    vk_sim_stage *stage;
    history *histories;
    size_t count;
    vk_map sound; /* The executors on which a task succeeded. */
} reading;

static uint32_t executor_of(const vk_sim_rebuild *rebuild, const vk_task_record *row)
{
    if (!row->executor) return VK_SIM_NONE;
    return vk_sim_position(vk_map_get(&rebuild->executors, (uint64_t)row->executor->number));
}

static bool succeeded(const vk_task_record *row)
{
    return row && row->ended && (row->ending == VK_ENDING_SUCCESS || row->resubmitted);
}

/* What ran on after its stage had ended delayed nothing in it. */
static int64_t end_of(const vk_sim_workload *workload, attempt run)
{
    int64_t end = run.row->ended ? run.row->finished_ms : INT64_MAX;
    if (run.stage->completed_ms > 0 && !succeeded(run.row))
        end = VK_MIN(end, run.stage->completed_ms);
    return vk_sim_moment(workload, VK_MAX(end, run.row->launched_ms));
}

static int64_t duration_of(const vk_sim_workload *workload, attempt run)
{
    return end_of(workload, run) - vk_sim_moment(workload, run.row->launched_ms);
}

/* Blames the executor if tasks only ever failed there, and otherwise the task. */
static void note_failure(reading *in, history *of)
{
    int64_t duration_ms = duration_of(in->rebuild->workload, of->original);
    uint32_t executor = executor_of(in->rebuild, of->original.row);
    vk_sim_numbers *failures_ms = &of->failures_ms;
    if (executor != VK_SIM_NONE && in->sound.count && !vk_map_get(&in->sound, executor)) {
        failures_ms = vk_map_get(&in->stage->faults, executor);
        if (!failures_ms)
            vk_map_put(&in->stage->faults, executor, failures_ms = VK_NEW(vk_sim_numbers));
    }
    VK_PUSH(failures_ms, duration_ms);
}

static void note(reading *in, history *of, attempt run)
{
    const vk_task_record *row = run.row;
    if (row->resubmitted || (row->ended && (row->ending == VK_ENDING_EXECUTOR_LOST ||
                                            row->ending == VK_ENDING_FETCH_FAILED)))
        in->rebuild->workload->lost_work = true;
    if (row->speculative) {
        if (!succeeded(of->copy.row)) of->copy = run;
    } else if (!succeeded(of->original.row)) {
        if (vk_sim_failed_by_itself(of->original.row)) note_failure(in, of);
        of->original = run;
    }
}

/* A later attempt of a stage numbers its tasks afresh, and logs before 3.3 do not give their
 * partitions. Such tasks stand in for those that have not succeeded yet. */
static void gather(reading *in, const vk_stage_record *record, bool is_first)
{
    history *histories = in->histories;
    size_t count = in->count, vacancy = 0;
    VK_EACH (row, &record->task_rows) {
        if (row->launched_ms <= 0) continue;
        size_t at = (size_t)(is_first ? row->index : row->partition);
        if (!is_first && at >= count && succeeded(row)) {
            while (vacancy < count && succeeded(histories[vacancy].original.row)) vacancy++;
            at = vacancy;
        }
        if (at < count) note(in, &histories[at], (attempt){record, row});
    }
}

static vk_sim_task task_of(vk_sim_rebuild *rebuild, vk_sim_stage *stage, history *of)
{
    vk_sim_workload *workload = rebuild->workload;
    attempt run = of->original.row ? of->original : of->copy;
    bool copy_won = of->original.row && succeeded(of->copy.row) && !succeeded(run.row);
    vk_usage used = vk_task_detail_of(run.stage, run.row).usage;
    vk_sim_task task = {
        .work_ms = duration_of(workload, run),
        .copy_ms = VK_SIM_UNKNOWN,
        .failures_ms = of->failures_ms,
        .read_bytes =
            vk_add_capped(used.input_bytes, vk_add_capped(used.local_bytes, used.remote_bytes)),
        .written_bytes = used.write_bytes,
        .recorded_run = run.row,
        .recorded_executor = executor_of(rebuild, run.row),
    };
    of->failures_ms = (vk_sim_numbers){0};
    task.recorded_load_ms = vk_sim_within(used.deserialize_ms, 0, task.work_ms);
    /* At most: vk_sim_rebuild_slot_times narrows it. */
    task.tail_ms = task.work_ms - task.recorded_load_ms -
                   vk_sim_within(used.run_ms, 0, task.work_ms - task.recorded_load_ms);

    /* A copy that lost the race shows that copying does not help this task. */
    if (of->original.row && of->copy.row)
        task.copy_ms = copy_won ? duration_of(workload, of->copy) : task.work_ms;
    workload->has_cut_stragglers |= copy_won;
    stage->recorded_end_ms =
        VK_MAX(stage->recorded_end_ms, end_of(workload, copy_won ? of->copy : run));
    return task;
}

/* Gives the tasks that the log lacks the stage's median, and the others a copy's time: that of a
 * usual task with as much to read. */
static void fill_unknowns(const vk_sim_workload *workload, vk_sim_stage *stage)
{
    vk_sim_numbers times = {0}, sizes = {0};
    VK_EACH (task, &stage->tasks) {
        if (!task->recorded_run) continue;
        VK_PUSH(&times, task->work_ms);
        VK_PUSH(&sizes, task->read_bytes);
    }
    int64_t usual_ms = vk_sim_quantile(&times, 0.5), usual_bytes = vk_sim_quantile(&sizes, 0.5);
    if (times.count < stage->tasks.count) {
        int64_t began = vk_sim_moment(workload, stage->record->submitted_ms);
        int64_t ended = vk_sim_moment(workload, stage->record->completed_ms);
        size_t slots = (size_t)workload->peak_executors * workload->executor_cores;
        if (!times.count)
            usual_ms = VK_MAX(ended - began, 0) / (int64_t)((stage->tasks.count - 1) / slots + 1);
        stage->recorded_end_ms = VK_MAX(stage->recorded_end_ms, ended);
    }
    VK_EACH (task, &stage->tasks) {
        if (!task->recorded_run) task->work_ms = usual_ms;
        if (task->copy_ms != VK_SIM_UNKNOWN) continue;
        double load = (double)task->read_bytes / (double)VK_MAX(usual_bytes, 1);
        task->copy_ms = (int64_t)VK_MIN((double)usual_ms * VK_MAX(load, 1), (double)task->work_ms);
    }
    VK_VEC_FREE(&times);
    VK_VEC_FREE(&sizes);
}

static void gather_attempts(reading *in)
{
    VK_VEC(const vk_stage_record *) attempts = {0};
    for (const vk_stage_record *record = in->stage->record; record; record = record->earlier) {
        VK_PUSH(&attempts, record);
        VK_EACH (row, &record->task_rows)
            if (succeeded(row)) vk_map_put(&in->sound, executor_of(in->rebuild, row), in);
    }
    const vk_stage_record *first = vk_sim_first_attempt(in->stage->record);
    for (size_t i = attempts.count; i-- > 0;)
        gather(in, attempts.items[i], attempts.items[i] == first);
    VK_MAP_EACH (slot, &in->stage->faults) vk_sim_quantile(slot->value, 0);
    vk_map_free(&in->sound);
    VK_VEC_FREE(&attempts);
}

/* A stage that completed has all its tasks. One that failed has those that were launched. */
bool vk_sim_rebuild_tasks(vk_sim_rebuild *rebuild, vk_sim_stage *stage, vk_error *err)
{
    const vk_stage_record *first = vk_sim_first_attempt(stage->record);
    size_t count = (size_t)VK_MAX(first->task_count, 1);
    bool is_whole = stage->record->status == VK_STAGE_STATUS_COMPLETE;
    if (!is_whole) count = VK_MIN(count, first->task_rows.count + MOST_UNLAUNCHED);
    if (count + (size_t)rebuild->guessed_tasks > first->task_rows.count + MOST_MISSING)
        return vk_fail(err, VK_INVALID,
                       "the log cannot be simulated: over a million tasks are missing");

    reading in = {rebuild, stage, VK_NEW_ARRAY(history, count), count};
    gather_attempts(&in);
    stage->recorded_end_ms = stage->recorded_ready_ms;
    for (history *of = in.histories; of < in.histories + count; of++) {
        bool has_succeeded = succeeded(of->original.row) || succeeded(of->copy.row);
        if (has_succeeded || (!is_whole && (of->original.row || of->copy.row))) {
            VK_PUSH(&stage->tasks, task_of(rebuild, stage, of));
        } else if (is_whole) {
            VK_PUSH(&stage->tasks, (vk_sim_task){.copy_ms = VK_SIM_UNKNOWN});
            rebuild->guessed_tasks++;
        }
        VK_VEC_FREE(&of->failures_ms);
    }
    free(in.histories);
    if (!stage->tasks.count) VK_PUSH(&stage->tasks, (vk_sim_task){.copy_ms = VK_SIM_UNKNOWN});
    rebuild->total_tasks += (int64_t)stage->tasks.count;
    fill_unknowns(rebuild->workload, stage);
    return true;
}
