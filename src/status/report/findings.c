/* Looks for what cost an application time, and says it in sentences. */
#include "status/report/findings.h"

#include <inttypes.h>

void vk_finding_add(vk_report *report, const char *kind, double cost_ms,
                    const vk_stage_record *stage, char *text)
{
    double limit = (double)(report->end_ms - report->start_ms);
    VK_PUSH(&report->findings,
            (vk_finding){kind, (int64_t)VK_MIN(cost_ms, limit), stage ? stage->id : -1, text});
}

double vk_spread_over(const vk_report *report, int64_t task_ms, int64_t tasks)
{
    return (double)task_ms / (double)VK_MAX(VK_MIN(tasks, report->peak_slots), 1);
}

static void find_driver_time(vk_report *report)
{
    if (!report->driver_ms) return;
    vk_buf text = {0};
    vk_buf_printf(
        &text, "Only the driver worked for %s (%d%% of the run)", VK_TIME(report->driver_ms),
        vk_percent((double)report->driver_ms, (double)(report->end_ms - report->start_ms)));
    if (report->working_ms || report->waiting_ms)
        vk_buf_printf(&text, ": %s before the first job, %s between jobs and %s after the last",
                      VK_TIME(report->before_jobs_ms),
                      VK_TIME(report->driver_ms - report->before_jobs_ms - report->after_jobs_ms),
                      VK_TIME(report->after_jobs_ms));
    vk_buf_puts(&text, ".");
    VK_LIST_EACH (job, &report->store->jobs, vk_job_record, link) {
        if (report->longest_gap_ms < VK_NOTICEABLE_MS ||
            job->submitted_ms != report->longest_gap_end_ms)
            continue;
        vk_buf_printf(&text, " The longest gap, %s, came before job %d (%s).",
                      VK_TIME(report->longest_gap_ms), job->id, vk_short_name(job->name).text);
        break;
    }
    vk_finding_add(report, "driver_only", (double)report->driver_ms, NULL, vk_buf_take_text(&text));
}

static void find_idle_slots(vk_report *report)
{
    if (report->no_slots_ms >= VK_NOTICEABLE_MS)
        vk_finding_add(
            report, "no_executors", (double)report->no_slots_ms, NULL,
            vk_format("Jobs waited %s with no executor to run on.", VK_TIME(report->no_slots_ms)));
    double job_ms = (double)(report->working_ms + report->waiting_ms - report->no_slots_ms);
    double idle_ms = report->slot_ms - report->busy_ms;
    if (report->dropped_tasks || vk_percent(idle_ms, report->slot_ms) < 10) return;
    vk_finding_add(
        report, "idle_slots", job_ms * idle_ms / report->slot_ms, NULL,
        vk_format("While jobs ran, task slots were idle %d%% of the time: on average %.1f of %.1f "
                  "were busy.",
                  vk_percent(idle_ms, report->slot_ms), report->busy_ms / job_ms,
                  report->slot_ms / job_ms));
}

static int64_t slots_at(const vk_store *store, int64_t ms)
{
    int64_t slots = 0;
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        if (executor->added_ms <= ms && (!executor->removed_ms || executor->removed_ms > ms))
            slots += vk_store_slots(store, executor);
    return slots;
}

static void find_few_tasks(vk_report *report, const vk_path_step *step)
{
    const vk_stage_record *stage = step->stage;
    int64_t ms = step->end_ms - VK_MAX(step->start_ms, stage->first_launch_ms);
    if (ms < VK_NOTICEABLE_MS || ms * 50 < report->path_ms || !stage->first_launch_ms ||
        stage->attempt)
        return;
    int64_t slots = slots_at(report->store, stage->first_launch_ms);
    if (!slots || (int64_t)stage->task_count * 2 > slots) return;
    vk_finding_add(report, "few_tasks",
                   (double)ms * (1 - (double)stage->task_count / (double)slots), stage,
                   vk_format("%s ran for %s with only " VK_COUNTED_FORMAT " for %" PRId64
                             " slots. More partitions would use the idle ones.",
                             vk_stage_title(stage).text, VK_TIME(ms),
                             VK_COUNTED(stage->task_count, "task"), slots));
}

typedef struct lost_work {
    int64_t tasks, task_ms;
} lost_work;

static bool was_released(const char *reason)
{
    static const char *const signs[] = {"killed by driver", "explicit termination request", "idle",
                                        "no longer needed", "exited normally"};
    for (size_t i = 0; i < VK_COUNT(signs); i++)
        if (strcasestr(reason, signs[i])) return true;
    return false;
}

static void describe_loss(vk_report *report, const vk_executor_record *executor, lost_work lost)
{
    const char *reason = executor->remove_reason ? executor->remove_reason : "";
    if (!lost.tasks && (was_released(reason) || executor->removed_ms >= report->end_ms)) return;
    vk_buf text = {0};
    vk_buf_printf(&text, "Executor %s on %s was lost after %s", vk_shorten(executor->id, 40).text,
                  vk_shorten(executor->host, 80).text,
                  VK_TIME(VK_MAX(executor->removed_ms - report->start_ms, 0)));
    if (lost.tasks)
        vk_buf_printf(&text, ", and with it " VK_COUNTED_FORMAT " (%s of work)",
                      VK_COUNTED(lost.tasks, "task"), VK_TIME(lost.task_ms));
    vk_buf_printf(&text, ".%s%s", *reason ? " The reason given: " : "",
                  vk_error_summary(reason).text);
    vk_finding_add(report, "lost_executor", vk_spread_over(report, lost.task_ms, lost.tasks), NULL,
                   vk_buf_take_text(&text));
}

static void find_lost_executors(vk_report *report)
{
    vk_map losses = {0};
    vk_arena memory = {0};
    VK_LIST_EACH (stage, &report->store->stages, vk_stage_record, link)
        VK_EACH (task, &stage->task_rows) {
            if (!task->resubmitted && task->ending != VK_ENDING_EXECUTOR_LOST) continue;
            lost_work *lost = vk_map_get(&losses, (uint32_t)task->executor->number);
            if (!lost) {
                *(lost = vk_arena_alloc(&memory, sizeof *lost)) = (lost_work){0};
                vk_map_put(&losses, (uint32_t)task->executor->number, lost);
            }
            lost->tasks++;
            lost->task_ms = vk_add_capped(lost->task_ms, vk_task_ms(stage, task, report->end_ms));
        }
    VK_LIST_EACH (executor, &report->store->executors, vk_executor_record, link) {
        const lost_work *lost = vk_map_get(&losses, (uint32_t)executor->number);
        if (executor->removed_ms) describe_loss(report, executor, lost ? *lost : (lost_work){0});
    }
    vk_map_free(&losses);
    vk_arena_free(&memory);
}

static void find_exclusion(vk_report *report, const vk_executor_record *executor)
{
    int64_t until_ms = executor->removed_ms ? executor->removed_ms : report->end_ms;
    int64_t ms =
        vk_add_capped(executor->excluded_before_ms,
                      executor->excluded ? VK_MAX(until_ms - executor->excluded_since_ms, 0) : 0);
    if (!ms && !executor->excluded) return;
    double job_ms = (double)VK_MIN(ms, report->working_ms + report->waiting_ms);
    double share = vk_store_slots(report->store, executor) / (double)VK_MAX(report->peak_slots, 1);
    vk_finding_add(
        report, "exclusion", job_ms * share, NULL,
        vk_format(
            "Executor %s on %s was excluded for %s after tasks failed (spark.excludeOnFailure.*).",
            vk_shorten(executor->id, 40).text, vk_shorten(executor->host, 80).text, VK_TIME(ms)));
}

static void find_failed_job(vk_report *report, const vk_job_record *job)
{
    if (job->status != VK_JOB_STATUS_FAILED) return;
    int64_t ms = job->submitted_ms ? VK_MAX(job->completed_ms - job->submitted_ms, 0) : 0;
    vk_finding_add(report, "failed_job", (double)ms, NULL,
                   vk_format("Job %d (%s) failed%s%s: %s", job->id, vk_short_name(job->name).text,
                             ms ? " after " : "", ms ? VK_TIME(ms) : "",
                             vk_error_summary(job->failure).text));
}

static int by_cost(const void *a, const void *b)
{
    const vk_finding *left = a, *right = b;
    if (left->cost_ms != right->cost_ms) return left->cost_ms > right->cost_ms ? -1 : 1;
    return strcmp(left->text, right->text);
}

void vk_find_all(vk_report *report)
{
    find_driver_time(report);
    find_idle_slots(report);
    VK_EACH (step, &report->path) find_few_tasks(report, step);
    VK_LIST_EACH (stage, &report->store->stages, vk_stage_record, link)
        vk_find_in_stage(report, stage);
    VK_LIST_EACH (executor, &report->store->executors, vk_executor_record, link)
        find_exclusion(report, executor);
    find_lost_executors(report);
    VK_LIST_EACH (job, &report->store->jobs, vk_job_record, link) find_failed_job(report, job);
    VK_SORT(&report->findings, by_cost);
}
