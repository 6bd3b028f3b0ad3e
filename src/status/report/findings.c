/* Looks for what cost an application time, and says it in sentences. */
#include "status/report/report.h"

#include "base/text/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NOTICEABLE_MS = 100,
    SKEW_FACTOR = 2,
    SPILL_BYTES_PER_MS = 100000, /* To write and read back: a guess, for ranking only. */
};

#define TIME(ms) vk_show_time(ms).text
#define SIZE(bytes) vk_show_size(bytes).text

typedef struct phrase {
    char text[256];
} phrase;

/* The start of a line of users' text, cut between characters. */
static phrase shorten(const char *text, size_t limit)
{
    size_t whole = strcspn(text, "\r\n"), size = VK_MIN(whole, limit);
    while (size && size < whole && (text[size] & 0xc0) == 0x80) size--;
    phrase cut;
    snprintf(cut.text, sizeof cut.text, "%.*s%s", (int)size, text, size < whole ? "..." : "");
    return cut;
}

/* "count at /a/long/path/job.py:12" loses its folders rather than its end. */
static phrase short_name(const char *name)
{
    const char *path = strstr(name, " at /");
    if (!path) return shorten(name, 60);
    char *brief = vk_format("%.*s at %s", (int)(path - name), name, vk_fs_name(path));
    phrase cut = shorten(brief, 60);
    free(brief);
    return cut;
}

/* A Python traceback names its error after its frames; anything else names it first. */
static phrase gist_of(const char *error)
{
    const char *line = strstr(error, "Traceback (most recent call last)");
    while (line && (line = strchr(line, '\n')) && strchr(" \t\n", *++line) && *line) continue;
    return shorten(line && *line ? line : error, 160);
}

static phrase title_of(const vk_stage_record *stage)
{
    phrase title;
    if (stage->attempt)
        snprintf(title.text, sizeof title.text, "Stage %d.%d (%s)", stage->id, stage->attempt,
                 short_name(stage->name).text);
    else
        snprintf(title.text, sizeof title.text, "Stage %d (%s)", stage->id,
                 short_name(stage->name).text);
    return title;
}

/* Takes `text`. */
static void add(vk_report *report, const char *kind, double cost_ms, const vk_stage_record *stage,
                char *text)
{
    double limit = (double)(report->end_ms - report->start_ms);
    VK_PUSH(&report->findings,
            (vk_finding){kind, (int64_t)VK_MIN(cost_ms, limit), stage ? stage->id : -1, text});
}

static int percent(double part, double whole)
{
    return whole > 0 ? (int)(100 * VK_MIN(part / whole, 1) + 0.5) : 0;
}

/* The wall-clock time of work that `tasks` tasks shared. */
static double spread_over(const vk_report *report, int64_t task_ms, int64_t tasks)
{
    return (double)task_ms / (double)VK_MAX(VK_MIN(tasks, report->peak_slots), 1);
}

static void find_driver_time(vk_report *report)
{
    if (!report->driver_ms) return;
    vk_buf text = {0};
    vk_buf_printf(&text, "Only the driver worked for %s (%d%% of the run)", TIME(report->driver_ms),
                  percent((double)report->driver_ms, (double)(report->end_ms - report->start_ms)));
    if (report->working_ms || report->waiting_ms)
        vk_buf_printf(&text, ": %s before the first job, %s between jobs and %s after the last",
                      TIME(report->before_jobs_ms),
                      TIME(report->driver_ms - report->before_jobs_ms - report->after_jobs_ms),
                      TIME(report->after_jobs_ms));
    vk_buf_puts(&text, ".");
    VK_LIST_EACH (job, &report->store->jobs, vk_job_record, link) {
        if (report->longest_gap_ms < NOTICEABLE_MS ||
            job->submitted_ms != report->longest_gap_end_ms)
            continue;
        vk_buf_printf(&text, " The longest gap, %s, came before job %d (%s).",
                      TIME(report->longest_gap_ms), job->id, short_name(job->name).text);
        break;
    }
    add(report, "driver_only", (double)report->driver_ms, NULL, vk_buf_take_text(&text));
}

static void find_idle_slots(vk_report *report)
{
    if (report->no_slots_ms >= NOTICEABLE_MS)
        add(report, "no_executors", (double)report->no_slots_ms, NULL,
            vk_format("Jobs waited %s with no executor to run on.", TIME(report->no_slots_ms)));
    double job_ms = (double)(report->working_ms + report->waiting_ms - report->no_slots_ms);
    double idle_ms = report->slot_ms - report->busy_ms;
    if (report->dropped_tasks || percent(idle_ms, report->slot_ms) < 10) return;
    add(report, "idle_slots", job_ms * idle_ms / report->slot_ms, NULL,
        vk_format("While jobs ran, task slots were idle %d%% of the time: on average %.1f of %.1f "
                  "were busy.",
                  percent(idle_ms, report->slot_ms), report->busy_ms / job_ms,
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
    if (ms < NOTICEABLE_MS || ms * 50 < report->path_ms || !stage->first_launch_ms ||
        stage->attempt)
        return;
    int64_t slots = slots_at(report->store, stage->first_launch_ms);
    if (!slots || (int64_t)stage->task_count * 2 > slots) return;
    add(report, "few_tasks", (double)ms * (1 - (double)stage->task_count / (double)slots), stage,
        vk_format("%s ran for %s with only " VK_COUNTED_FORMAT " for %" PRId64
                  " slots. More partitions would use the idle ones.",
                  title_of(stage).text, TIME(ms), VK_COUNTED(stage->task_count, "task"), slots));
}

static bool succeeded(const vk_task_record *task)
{
    return task->ended && task->ending == VK_ENDING_SUCCESS;
}

static int64_t duration_of(const vk_stage_record *stage, const vk_task_record *task)
{
    (void)stage;
    return task->finished_ms - task->launched_ms;
}

static int64_t bytes_read_by(const vk_stage_record *stage, const vk_task_record *task)
{
    vk_usage usage = vk_task_detail_of(stage, task).usage;
    return usage.input_bytes + usage.local_bytes + usage.remote_bytes;
}

static int64_t median_of(const vk_stage_record *stage,
                         int64_t (*measure)(const vk_stage_record *, const vk_task_record *))
{
    VK_VEC(int64_t) values = {0};
    VK_EACH (task, &stage->task_rows)
        if (succeeded(task)) VK_PUSH(&values, measure(stage, task));
    vk_sort_amounts(values.items, values.count);
    int64_t median = values.count ? values.items[(values.count - 1) / 2] : 0;
    VK_VEC_FREE(&values);
    return median;
}

static void explain_skew(vk_buf *text, const vk_stage_record *stage, const vk_task_record *slowest)
{
    int64_t usual = median_of(stage, bytes_read_by), own = bytes_read_by(stage, slowest);
    if (own / SKEW_FACTOR > usual)
        vk_buf_printf(text, " It read %s against a median of %s, so the data is uneven.", SIZE(own),
                      SIZE(usual));
    else if (own)
        vk_buf_printf(
            text, " It read about as much as the others, so look at its records or at executor %s.",
            shorten(slowest->executor->id, 40).text);
}

/* The cost is how much sooner the stage would have ended had no task been much slower than most. */
static void find_skew(vk_report *report, const vk_stage_record *stage)
{
    if (stage->tasks.succeeded < 2) return;
    int64_t median_ms = median_of(stage, duration_of), end_ms = 0, even_end_ms = 0;
    const vk_task_record *slowest = NULL;
    VK_EACH (task, &stage->task_rows) {
        if (!succeeded(task)) continue;
        int64_t ms = duration_of(stage, task);
        end_ms = VK_MAX(end_ms, task->finished_ms);
        even_end_ms = VK_MAX(even_end_ms, task->launched_ms + VK_MIN(ms, median_ms * 3 / 2));
        if (!slowest || ms > duration_of(stage, slowest)) slowest = task;
    }
    int64_t cost_ms = end_ms - even_end_ms;
    if (!slowest || cost_ms < NOTICEABLE_MS ||
        duration_of(stage, slowest) < SKEW_FACTOR * median_ms)
        return;
    vk_buf text = {0};
    vk_buf_printf(&text,
                  "%s is skewed: its slowest task (partition %d) took %s against a median of %s, "
                  "and slow tasks held the stage up for %s.",
                  title_of(stage).text,
                  slowest->partition < 0 ? slowest->index : slowest->partition,
                  TIME(duration_of(stage, slowest)), TIME(median_ms), TIME(cost_ms));
    explain_skew(&text, stage, slowest);
    add(report, "skew", (double)cost_ms, stage, vk_buf_take_text(&text));
}

static void find_overheads(vk_report *report, const vk_stage_record *stage)
{
    const vk_usage *usage = &stage->usage;
    int64_t spilled = usage->spill_disk_bytes ? usage->spill_disk_bytes : usage->spill_memory_bytes;
    if (spilled)
        add(report, "spill",
            spread_over(report, VK_MIN(spilled / SPILL_BYTES_PER_MS, usage->run_ms),
                        stage->task_count),
            stage,
            vk_format(
                "%s spilled %s to disk. More partitions or more executor memory would avoid it.",
                title_of(stage).text, SIZE(spilled)));
    const struct {
        const char *kind, *doing;
        int64_t ms;
    } waits[] = {{"gc", "collecting garbage", usage->gc_ms},
                 {"fetch_wait", "waiting for shuffle blocks", usage->fetch_wait_ms}};
    for (size_t i = 0; i < VK_COUNT(waits); i++) {
        int share = percent((double)waits[i].ms, (double)usage->run_ms);
        double cost_ms = spread_over(report, waits[i].ms, stage->task_count);
        if (share >= 10 && cost_ms >= NOTICEABLE_MS)
            add(report, waits[i].kind, cost_ms, stage,
                vk_format("%s spent %d%% of its task time (%s) %s.", title_of(stage).text, share,
                          TIME(waits[i].ms), waits[i].doing));
    }
}

static void find_retries(vk_report *report, const vk_stage_record *stage)
{
    int64_t failures = 0, wasted_ms = 0;
    const char *error = NULL;
    VK_EACH (task, &stage->task_rows) {
        if (!task->error || vk_ending_is_kill(task->ending)) continue;
        failures++;
        wasted_ms = vk_add_capped(wasted_ms, duration_of(stage, task));
        if (!error) error = task->error;
    }
    if (failures)
        add(report, "retries", spread_over(report, wasted_ms, failures), stage,
            vk_format("%s had " VK_COUNTED_FORMAT
                      " fail%s, wasting %s of task time. The first error: %s",
                      title_of(stage).text, VK_COUNTED(failures, "task attempt"),
                      stage->status == VK_STAGE_STATUS_COMPLETE ? " and be retried" : "",
                      TIME(wasted_ms), gist_of(error).text));
    if (stage->attempt && stage->submitted_ms) {
        int64_t ms = VK_MAX(
            (stage->completed_ms ? stage->completed_ms : report->end_ms) - stage->submitted_ms, 0);
        add(report, "stage_retry", (double)ms, stage,
            vk_format("%s is a retry: it ran " VK_COUNTED_FORMAT
                      " again after shuffle output was lost, which took %s.",
                      title_of(stage).text, VK_COUNTED(stage->task_count, "task"), TIME(ms)));
    }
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
    vk_buf_printf(&text, "Executor %s on %s was lost after %s", shorten(executor->id, 40).text,
                  shorten(executor->host, 80).text,
                  TIME(VK_MAX(executor->removed_ms - report->start_ms, 0)));
    if (lost.tasks)
        vk_buf_printf(&text, ", and with it " VK_COUNTED_FORMAT " (%s of work)",
                      VK_COUNTED(lost.tasks, "task"), TIME(lost.task_ms));
    vk_buf_printf(&text, ".%s%s", *reason ? " The reason given: " : "", gist_of(reason).text);
    add(report, "lost_executor", spread_over(report, lost.task_ms, lost.tasks), NULL,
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
            lost->task_ms = vk_add_capped(lost->task_ms, VK_MAX(duration_of(stage, task), 0));
        }
    VK_LIST_EACH (executor, &report->store->executors, vk_executor_record, link) {
        const lost_work *lost = vk_map_get(&losses, (uint32_t)executor->number);
        if (executor->removed_ms) describe_loss(report, executor, lost ? *lost : (lost_work){0});
    }
    vk_map_free(&losses);
    vk_arena_free(&memory);
}

static void find_failed_job(vk_report *report, const vk_job_record *job)
{
    if (job->status != VK_JOB_STATUS_FAILED) return;
    int64_t ms = job->submitted_ms ? VK_MAX(job->completed_ms - job->submitted_ms, 0) : 0;
    add(report, "failed_job", (double)ms, NULL,
        vk_format("Job %d (%s) failed%s%s: %s", job->id, short_name(job->name).text,
                  ms ? " after " : "", ms ? TIME(ms) : "", gist_of(job->failure).text));
}

static int by_cost(const void *a, const void *b)
{
    const vk_finding *left = a, *right = b;
    if (left->cost_ms != right->cost_ms) return left->cost_ms > right->cost_ms ? -1 : 1;
    return strcmp(left->text, right->text);
}

void vk_report_find(vk_report *report)
{
    find_driver_time(report);
    find_idle_slots(report);
    VK_EACH (step, &report->path) find_few_tasks(report, step);
    VK_LIST_EACH (stage, &report->store->stages, vk_stage_record, link) {
        find_skew(report, stage);
        find_overheads(report, stage);
        find_retries(report, stage);
    }
    find_lost_executors(report);
    VK_LIST_EACH (job, &report->store->jobs, vk_job_record, link) find_failed_job(report, job);
    VK_SORT(&report->findings, by_cost);
}
