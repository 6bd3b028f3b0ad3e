/* Measures an application: its time by what was running, and its critical path. */
#include "status/report/findings.h"

typedef enum level { JOBS, SLOTS, TASKS, LEVEL_COUNT } level;

typedef struct change {
    int64_t at_ms;
    int32_t by;
    level level;
} change;

typedef VK_VEC(change) change_list;

static int by_time(const void *a, const void *b)
{
    const change *left = a, *right = b;
    return (left->at_ms > right->at_ms) - (left->at_ms < right->at_ms);
}

static int64_t clip(const vk_report *report, int64_t ms)
{
    return VK_MIN(VK_MAX(ms, report->start_ms), report->end_ms);
}

/* An end of 0 has not come yet. */
static void add_span(const vk_report *report, change_list *changes, level what, int32_t size,
                     int64_t start_ms, int64_t end_ms)
{
    start_ms = clip(report, start_ms);
    end_ms = end_ms ? clip(report, end_ms) : report->end_ms;
    if (end_ms <= start_ms || size <= 0) return;
    VK_PUSH(changes, (change){start_ms, size, what});
    VK_PUSH(changes, (change){end_ms, -size, what});
}

static void list_changes(vk_report *report, change_list *changes)
{
    const vk_store *store = report->store;
    VK_LIST_EACH (job, &store->jobs, vk_job_record, link)
        if (job->submitted_ms)
            add_span(report, changes, JOBS, 1, job->submitted_ms, vk_job_end_ms(store, job));
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        add_span(report, changes, SLOTS, vk_store_slots(store, executor), executor->added_ms,
                 executor->removed_ms);
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link) {
        /* Spark 1.2 records no times for jobs. */
        if (stage->submitted_ms && stage->completed_ms)
            add_span(report, changes, JOBS, 1, stage->submitted_ms, stage->completed_ms);
        report->dropped_tasks += stage->dropped_rows;
        VK_EACH (task, &stage->task_rows)
            add_span(report, changes, TASKS, 1, task->launched_ms,
                     task->ended ? task->finished_ms : stage->completed_ms);
    }
    VK_SORT(changes, by_time);
}

static void count_gap(vk_report *report, int64_t from_ms, int64_t to_ms)
{
    report->driver_ms += to_ms - from_ms;
    if (from_ms == report->start_ms) {
        report->before_jobs_ms = to_ms - from_ms;
    } else if (to_ms == report->end_ms) {
        report->after_jobs_ms = to_ms - from_ms;
    } else if (to_ms - from_ms > report->longest_gap_ms) {
        report->longest_gap_ms = to_ms - from_ms;
        report->longest_gap_end_ms = to_ms;
    }
}

static void count_job_time(vk_report *report, const int64_t *levels, int64_t ms)
{
    /* A task's end is recorded a little after its slot is free, so tasks can outnumber slots. */
    int64_t slots = levels[SLOTS] ? levels[SLOTS] : levels[TASKS];
    *(levels[TASKS] ? &report->working_ms : &report->waiting_ms) += ms;
    if (!slots) report->no_slots_ms += ms;
    report->slot_ms += (double)slots * (double)ms;
    report->busy_ms += (double)VK_MIN(levels[TASKS], slots) * (double)ms;
    report->peak_slots = VK_MAX(report->peak_slots, slots);
}

static void divide_time(vk_report *report)
{
    change_list changes = {0};
    list_changes(report, &changes);
    int64_t levels[LEVEL_COUNT] = {0}, at_ms = report->start_ms, idle_from_ms = at_ms;
    bool knows_slots = false;
    VK_EACH (next, &changes) {
        if (next->at_ms > at_ms && levels[JOBS]) {
            if (idle_from_ms < at_ms) count_gap(report, idle_from_ms, at_ms);
            count_job_time(report, levels, next->at_ms - at_ms);
            idle_from_ms = next->at_ms;
        }
        if (next->at_ms > at_ms || !report->slot_use.count)
            VK_PUSH(&report->slot_use,
                    (vk_slot_use){next->at_ms, report->slot_ms, report->slot_ms - report->busy_ms});
        at_ms = next->at_ms;
        levels[next->level] += next->by;
        knows_slots |= next->level == SLOTS;
    }
    if (idle_from_ms < report->end_ms) count_gap(report, idle_from_ms, report->end_ms);
    if (!knows_slots && report->working_ms) report->no_slots_ms = 0; /* Spark 1.2 again. */
    VK_VEC_FREE(&changes);
}

/* Tasks and stages start at changes, so the last change up to `ms` will do. */
static vk_slot_use slot_use_at(const vk_report *report, int64_t ms)
{
    size_t low = 0, high = report->slot_use.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (report->slot_use.items[middle].at_ms <= ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? report->slot_use.items[low - 1] : (vk_slot_use){0};
}

vk_slot_use vk_slot_use_between(const vk_report *report, int64_t from_ms, int64_t to_ms)
{
    vk_slot_use from = slot_use_at(report, from_ms), to = slot_use_at(report, to_ms);
    return (vk_slot_use){to_ms, to.slot_ms - from.slot_ms, to.idle_ms - from.idle_ms};
}

static int by_end(const void *a, const void *b)
{
    const vk_path_step *left = a, *right = b;
    if (left->end_ms != right->end_ms) return left->end_ms < right->end_ms ? -1 : 1;
    return (left->start_ms > right->start_ms) - (left->start_ms < right->start_ms);
}

static bool is_parent(const vk_stage_record *stage, const vk_stage_record *child)
{
    VK_EACH (id, &child->parents)
        if (*id == stage->id) return true;
    return false;
}

/* What `steps[at]` waited for: the last stage to end before it began, and among those that ended
 * at about that moment, one of its parents. Returns its position plus one, or 0. */
static size_t find_cause(const vk_path_step *steps, size_t at)
{
    enum { ABOUT_MS = 100, CANDIDATES = 64 };
    size_t low = 0, high = at;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (steps[middle].end_ms <= steps[at].start_ms)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low;
         i > 0 && low - i < CANDIDATES && steps[low - 1].end_ms - steps[i - 1].end_ms <= ABOUT_MS;
         i--)
        if (is_parent(steps[i - 1].stage, steps[at].stage)) return i;
    return low;
}

static void trace_path(vk_report *report)
{
    VK_VEC(vk_path_step) steps = {0};
    VK_LIST_EACH (stage, &report->store->stages, vk_stage_record, link) {
        if (!stage->submitted_ms) continue;
        int64_t start_ms = clip(report, stage->submitted_ms);
        int64_t end_ms = stage->completed_ms ? clip(report, stage->completed_ms) : report->end_ms;
        VK_PUSH(&steps, (vk_path_step){stage, start_ms, VK_MAX(end_ms, start_ms)});
    }
    VK_SORT(&steps, by_end);
    for (size_t position = steps.count; position;
         position = find_cause(steps.items, position - 1)) {
        vk_path_step step = steps.items[position - 1];
        VK_PUSH(&report->path, step);
        report->path_ms += step.end_ms - step.start_ms;
    }
    VK_SORT(&report->path, by_end);
    VK_VEC_FREE(&steps);
}

/* Once jobs are forgotten, only the time since the first that is left can be explained. */
static int64_t known_start(const vk_report *report)
{
    const vk_store *store = report->store;
    if (store->start_ms && !report->is_partial) return store->start_ms;
    int64_t start_ms = report->end_ms;
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link)
        if (stage->submitted_ms) start_ms = VK_MIN(start_ms, stage->submitted_ms);
    return start_ms;
}

vk_report vk_report_make(const vk_store *store, const vk_log_notes *notes, int64_t now_ms)
{
    vk_report report = {.store = store, .notes = notes};
    report.end_ms = vk_store_present_ms(store, now_ms);
    report.totals = vk_store_totals(store, now_ms);
    report.is_partial =
        store->dropped_jobs || store->dropped_stages || (notes && notes->is_compacted);
    report.start_ms = VK_MIN(known_start(&report), report.end_ms);
    divide_time(&report);
    trace_path(&report);
    vk_find_all(&report);
    return report;
}

void vk_report_free(vk_report *report)
{
    VK_EACH (finding, &report->findings) free(finding->text);
    VK_VEC_FREE(&report->findings);
    VK_VEC_FREE(&report->slot_use);
    VK_VEC_FREE(&report->path);
}
