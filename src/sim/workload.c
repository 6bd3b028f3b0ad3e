#include "sim/rebuild.h"

#include <inttypes.h>

#define LONGEST_MS ((int64_t)366 * 24 * 3600 * 1000)
#define MOST_MISSING 0.25

#define warn(workload, ...) VK_PUSH(&(workload)->warnings, vk_format(__VA_ARGS__))

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

int64_t vk_sim_quantile(vk_sim_numbers *numbers, double share)
{
    if (!numbers->count) return 0;
    VK_SORT(numbers, by_value);
    return numbers->items[VK_MIN((size_t)(share * (double)numbers->count), numbers->count - 1)];
}

static int by_id(const void *a, const void *b)
{
    const vk_job_record *x = ((const vk_sim_job *)a)->record, *y = ((const vk_sim_job *)b)->record;
    return (x->id > y->id) - (x->id < y->id);
}

static void warn_of_jobs(vk_sim_workload *workload, size_t unfinished, size_t untimed)
{
    const vk_store *store = workload->store;
    size_t total = store->jobs.count, failed = 0;
    int64_t highest_id = 0;
    VK_EACH (job, &workload->jobs) failed += job->record->status == VK_JOB_STATUS_FAILED;
    VK_LIST_EACH (job, &store->jobs, vk_job_record, link) highest_id = VK_MAX(highest_id, job->id);

    if (unfinished)
        warn(workload,
             "%zu of %zu jobs are unfinished and left out: the answer holds only for the finished "
             "ones, and the whole application takes longer",
             unfinished, total);
    else if (!store->completed)
        warn(workload,
             "the log is incomplete: the answer holds for the jobs that it has, and later "
             "ones may be missing");
    if (untimed)
        warn(workload, "%zu of %zu jobs have no usable times and are left out", untimed, total);
    if (highest_id >= (int64_t)total)
        warn(workload,
             "%" PRId64 " of %" PRId64
             " job ids are missing from the log: any time that those jobs "
             "took counts as the driver's, which no setting changes",
             highest_id + 1 - (int64_t)total, highest_id + 1);
    if (failed)
        warn(workload,
             "%zu of %zu jobs failed or were cancelled: they replay only the work that they did, "
             "though under other settings they could end at another point",
             failed, total);
}

static bool choose_jobs(vk_sim_workload *workload, vk_error *err)
{
    size_t unfinished = 0, untimed = 0;
    VK_LIST_EACH (job, &workload->store->jobs, vk_job_record, link) {
        if (job->status != VK_JOB_STATUS_SUCCEEDED && job->status != VK_JOB_STATUS_FAILED)
            unfinished++;
        else if (job->submitted_ms <= 0 || job->completed_ms < job->submitted_ms)
            untimed++;
        else
            VK_PUSH(&workload->jobs, (vk_sim_job){job, VK_SIM_NONE, .beside = VK_SIM_NONE,
                                                  .cancelled_by = VK_SIM_NONE});
    }
    if (!workload->jobs.count) {
        const char *cause = untimed      ? "it has no job times, which Spark records since 1.3"
                            : unfinished ? "it is incomplete, and no job in it has finished"
                                         : "it has no jobs";
        return vk_fail(err, VK_INVALID, "the log cannot be simulated: %s", cause);
    }

    VK_SORT(&workload->jobs, by_id);
    workload->origin_ms = INT64_MAX;
    VK_EACH (job, &workload->jobs)
        workload->origin_ms = VK_MIN(workload->origin_ms, job->record->submitted_ms);
    VK_EACH (job, &workload->jobs) {
        job->recorded_start_ms = job->record->submitted_ms - workload->origin_ms;
        job->recorded_end_ms = job->record->completed_ms - workload->origin_ms;
        workload->recorded_ms = VK_MAX(workload->recorded_ms, job->recorded_end_ms);
    }
    if (workload->recorded_ms > LONGEST_MS)
        return vk_fail(err, VK_LIMIT, "the log's jobs span more than a year, which is the limit");
    warn_of_jobs(workload, unfinished, untimed);
    return true;
}

static bool judge_guesses(const vk_sim_rebuild *rebuild, vk_error *err)
{
    int64_t guessed = rebuild->guessed_tasks, missing = guessed + rebuild->vanished_tasks;
    int64_t total = rebuild->total_tasks + rebuild->vanished_tasks;
    if ((double)missing > MOST_MISSING * (double)total)
        return vk_fail(err, VK_INVALID,
                       "the log cannot be simulated: %" PRId64 " of its %" PRId64
                       " tasks are missing, so events were dropped or removed",
                       missing, total);
    if (guessed)
        warn(rebuild->workload,
             "%" PRId64 " of %" PRId64 " tasks are missing from the log and get their stage's "
             "typical time: expect an error of up to %.1f%%, or more if they were the slow ones",
             guessed, total, VK_MAX(100 * (double)guessed / (double)total, 0.1));
    if (rebuild->vanished_tasks)
        warn(rebuild->workload,
             "%" PRId64 " of %" PRId64
             " tasks are missing from the log with their whole stage: any "
             "time that they took counts as the driver's, which no setting changes",
             rebuild->vanished_tasks, total);
    return true;
}

bool vk_sim_workload_build(vk_sim_workload *workload, const vk_store *store, vk_error *err)
{
    *workload = (vk_sim_workload){.store = store};
    vk_sim_rebuild rebuild = {workload};
    bool sound = choose_jobs(workload, err) && vk_sim_rebuild_executors(&rebuild, err) &&
                 vk_sim_rebuild_graph(&rebuild, err) && judge_guesses(&rebuild, err);
    vk_map_free(&rebuild.executors);
    if (!sound) return false;

    vk_sim_rebuild_slot_times(workload);
    vk_sim_rebuild_warmups(workload);
    vk_sim_rebuild_locality(workload);
    vk_sim_rebuild_job_order(workload);
    vk_sim_rebuild_cancellations(workload);
    if (store->profiles.count > 1)
        warn(workload, "the application has several resource profiles, but every stage is "
                       "simulated with the default one");
    return true;
}

void vk_sim_workload_free(vk_sim_workload *workload)
{
    VK_EACH (job, &workload->jobs) VK_VEC_FREE(&job->awaited);
    VK_EACH (stage, &workload->stages) {
        VK_EACH (task, &stage->tasks) VK_VEC_FREE(&task->failures_ms);
        VK_VEC_FREE(&stage->tasks);
        VK_MAP_EACH (slot, &stage->faults) {
            free(((vk_sim_numbers *)slot->value)->items);
            free(slot->value);
        }
        vk_map_free(&stage->faults);
        VK_VEC_FREE(&stage->parents);
    }
    VK_VEC_FREE(&workload->jobs);
    VK_VEC_FREE(&workload->stages);
    VK_VEC_FREE(&workload->caches);
    VK_VEC_FREE(&workload->executors);
    VK_VEC_FREE(&workload->hosts);
    vk_strings_free(&workload->warnings);
}
