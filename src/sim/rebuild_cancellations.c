/* Which jobs ended only because another did. A query cancels its other jobs when one fails or makes
 * them needless, and a program that stops cancels all. Such a job lasts as long as that other one,
 * however much of its own work gets done. */
#include "sim/agenda.h"
#include "sim/rebuild.h"

enum { LOOK_BACK = 256 }; /* The most jobs that are tried as the cause. */

static bool has_failed(const vk_sim_job *job)
{
    return job->record->status == VK_JOB_STATUS_FAILED;
}

/* Its end came with the failure of one of its tasks. */
static bool was_aborted(const vk_store *store, const vk_job_record *job)
{
    VK_EACH (id, &job->stage_ids) {
        const vk_stage_record *stage = vk_store_stage(store, *id);
        if (!stage || stage->status == VK_STAGE_STATUS_COMPLETE) continue;
        VK_EACH (row, &stage->task_rows)
            if (vk_sim_failed_by_itself(row) && row->finished_ms <= job->completed_ms &&
                row->finished_ms >= job->completed_ms - VK_SIM_PROMPT_MS)
                return true;
    }
    return false;
}

static bool could_cancel(const vk_sim_workload *workload, const vk_sim_job *cause,
                         const vk_sim_job *job)
{
    /* One that was asked for later may be waiting for `job`. */
    if (cause->recorded_call_ms >= job->recorded_end_ms - VK_SIM_LATE_STAMP_MS ||
        cause->recorded_end_ms < job->recorded_start_ms)
        return false;
    bool shares_query = job->record->query && job->record->query == cause->record->query;
    bool ends_program = job->recorded_end_ms >= workload->recorded_ms - VK_SIM_PROMPT_MS;
    return has_failed(cause) || shares_query || ends_program;
}

/* `causes` have ended, the latest last. A failure is likelier than a success. */
static uint32_t find_cause(const vk_sim_workload *workload, const vk_sim_ids *causes,
                           const vk_sim_job *job)
{
    uint32_t found = VK_SIM_NONE;
    for (size_t back = 1; back <= VK_MIN(causes->count, LOOK_BACK); back++) {
        uint32_t position = causes->items[causes->count - back];
        const vk_sim_job *cause = &workload->jobs.items[position];
        if (job->recorded_end_ms - cause->recorded_end_ms > VK_SIM_PROMPT_MS) break;
        if (!could_cancel(workload, cause, job)) continue;
        if (has_failed(cause)) return position;
        if (found == VK_SIM_NONE) found = position;
    }
    return found;
}

void vk_sim_rebuild_cancellations(vk_sim_workload *workload)
{
    vk_sim_agenda own_ends = {0}, cancellations = {0};
    VK_EACH (job, &workload->jobs) {
        bool was_cancelled = has_failed(job) && !was_aborted(workload->store, job->record);
        vk_sim_agenda_add(was_cancelled ? &cancellations : &own_ends, job->recorded_end_ms, 0,
                          (uint32_t)(job - workload->jobs.items));
    }
    vk_sim_ids causes = {0};
    while (cancellations.heap.count) {
        vk_sim_job *job = &workload->jobs.items[vk_sim_agenda_take(&cancellations).subject];
        while (vk_sim_agenda_next(&own_ends) <= job->recorded_end_ms)
            VK_PUSH(&causes, vk_sim_agenda_take(&own_ends).subject);
        job->cancelled_by = find_cause(workload, &causes, job);
        if (job->cancelled_by != VK_SIM_NONE)
            job->finish_ms =
                job->recorded_end_ms - workload->jobs.items[job->cancelled_by].recorded_end_ms;
    }
    VK_VEC_FREE(&causes);
    VK_VEC_FREE(&own_ends.heap);
    VK_VEC_FREE(&cancellations.heap);
}
