/* What cost one stage time. */
#include "status/report/findings.h"

#include "sched/config.h"
#include "status/report/skew.h"

enum { SPILL_BYTES_PER_MS = 100000 }; /* To write and read back: a guess, for ranking only. */

static void find_skew(vk_report *report, const vk_stage_record *stage)
{
    vk_skew skew = vk_skew_of(stage, report->end_ms);
    if (skew.is_skewed)
        vk_finding_add(report, "skew", (double)skew.cost_ms, stage, vk_skew_describe(stage, &skew));
}

static void find_overheads(vk_report *report, const vk_stage_record *stage)
{
    const vk_usage *usage = &stage->usage;
    int64_t spilled = usage->spill_disk_bytes ? usage->spill_disk_bytes : usage->spill_memory_bytes;
    if (spilled)
        vk_finding_add(
            report, "spill",
            vk_spread_over(report, VK_MIN(spilled / SPILL_BYTES_PER_MS, usage->run_ms),
                           stage->task_count),
            stage,
            vk_format(
                "%s spilled %s to disk. More partitions or more executor memory would avoid it.",
                vk_stage_title(stage).text, VK_SIZE(spilled)));
    const struct {
        const char *kind, *doing;
        int64_t ms;
    } waits[] = {{"gc", "collecting garbage", usage->gc_ms},
                 {"fetch_wait", "waiting for shuffle blocks", usage->fetch_wait_ms}};
    vk_stage_sums sums = {0};
    vk_stage_sums_add(&sums, stage, report->end_ms);
    for (size_t i = 0; i < VK_COUNT(waits); i++) {
        int share = vk_percent((double)waits[i].ms, (double)sums.task_ms);
        double cost_ms = vk_spread_over(report, waits[i].ms, stage->task_count);
        if (share >= 10 && cost_ms >= VK_NOTICEABLE_MS)
            vk_finding_add(report, waits[i].kind, cost_ms, stage,
                           vk_format("%s spent %d%% of its task time (%s) %s.",
                                     vk_stage_title(stage).text, share, VK_TIME(waits[i].ms),
                                     waits[i].doing));
    }
}

/* As everywhere in Spark, a task whose output was lost counts as failed. */
static void find_failures(vk_report *report, const vk_stage_record *stage)
{
    int64_t failures = 0, lost = 0, wasted_ms = 0;
    const char *error = NULL;
    VK_EACH (task, &stage->task_rows) {
        if (!task->resubmitted && (!task->error || vk_ending_is_kill(task->ending))) continue;
        failures++;
        lost += task->resubmitted;
        wasted_ms = vk_add_capped(wasted_ms, vk_task_ms(stage, task, report->end_ms));
        if (!error) error = task->error;
    }
    if (!failures) return;
    vk_buf text = {0};
    vk_buf_printf(&text, "%s had " VK_COUNTED_FORMAT " fail%s, wasting %s of task time.",
                  vk_stage_title(stage).text, VK_COUNTED(failures, "task attempt"),
                  stage->status == VK_STAGE_STATUS_COMPLETE ? " and be retried" : "",
                  VK_TIME(wasted_ms));
    if (lost)
        vk_buf_printf(&text, " Of those, %lld had succeeded and then lost their output.",
                      (long long)lost);
    if (error) vk_buf_printf(&text, " The first error: %s", vk_error_summary(error).text);
    vk_finding_add(report, "retries", vk_spread_over(report, wasted_ms, failures), stage,
                   vk_buf_take_text(&text));
}

static void find_stage_retry(vk_report *report, const vk_stage_record *stage)
{
    if (stage->attempt && stage->submitted_ms) {
        int64_t ms = VK_MAX(
            (stage->completed_ms ? stage->completed_ms : report->end_ms) - stage->submitted_ms, 0);
        vk_finding_add(report, "stage_retry", (double)ms, stage,
                       vk_format("%s is a retry: it ran " VK_COUNTED_FORMAT
                                 " again after shuffle output was lost, which took %s.",
                                 vk_stage_title(stage).text, VK_COUNTED(stage->task_count, "task"),
                                 VK_TIME(ms)));
    }
}

static void find_speculation(vk_report *report, const vk_stage_record *stage)
{
    if (!stage->speculative_count) return;
    int64_t wasted_ms = 0;
    VK_EACH (task, &stage->task_rows)
        if (task->ended && vk_ending_is_kill(task->ending))
            wasted_ms = vk_add_capped(wasted_ms, vk_task_ms(stage, task, report->end_ms));
    vk_finding_add(
        report, "speculation", vk_spread_over(report, wasted_ms, report->peak_slots), stage,
        vk_format("%s ran " VK_COUNTED_FORMAT " through speculation, of which %d succeeded. The "
                  "attempts that were killed took %s of task time.",
                  vk_stage_title(stage).text, VK_COUNTED(stage->speculative_count, "extra attempt"),
                  stage->speculative.succeeded, VK_TIME(wasted_ms)));
}

static int64_t excluded_from(const vk_stage_record *stage)
{
    int64_t count = 0;
    VK_MAP_EACH (slot, &stage->shares) count += ((vk_stage_share *)slot->value)->excluded;
    return count;
}

/* Spark records a task without preferences as PROCESS_LOCAL, so that says nothing by itself. */
static bool has_preferences(const vk_stage_record *stage)
{
    bool is_cached = false;
    VK_EACH (rdd, &stage->rdds) is_cached |= (*rdd)->info.level.memory || (*rdd)->info.level.disk;
    VK_EACH (task, &stage->task_rows)
        if (task->locality == VK_NODE_LOCAL || task->locality == VK_RACK_LOCAL ||
            (task->locality == VK_PROCESS_LOCAL && is_cached))
            return true;
    return false;
}

/* The time from a stage's first launch to its last, in which it had tasks for any free slot. */
typedef struct launching {
    int64_t ms;
    int idle_percent;
} launching;

static launching launching_of(const vk_report *report, const vk_stage_record *stage)
{
    int64_t last_ms = stage->first_launch_ms;
    VK_EACH (task, &stage->task_rows)
        if (!task->attempt) last_ms = VK_MAX(last_ms, task->launched_ms);
    vk_slot_use use = vk_slot_use_between(report, stage->first_launch_ms, last_ms);
    return (launching){last_ms - stage->first_launch_ms, vk_percent(use.idle_ms, use.slot_ms)};
}

/* A log does not say why a task waited. It was for locality if slots were free, the scheduler was
 * not busy launching, and nothing else kept the task from them. */
static bool waited_for_locality(const vk_report *report, const vk_stage_record *stage,
                                launching time)
{
    enum { LONG_WAIT_MS = 1000, BUSY_LAUNCH_MS = 10, MANY_IDLE_PERCENT = 20 };
    const char *setting = vk_store_setting(report->store, "spark.locality.wait");
    int64_t wait_ms;
    if (setting && vk_parse_time(setting, 1, &wait_ms) && !wait_ms) return false;
    return time.idle_percent >= MANY_IDLE_PERCENT &&
           time.ms >= VK_MAX(LONG_WAIT_MS, (int64_t)stage->task_count * BUSY_LAUNCH_MS) &&
           !stage->barrier && !stage->profile && has_preferences(stage);
}

static void find_refused_slots(vk_report *report, const vk_stage_record *stage)
{
    if (!stage->first_launch_ms || report->dropped_tasks) return;
    launching time = launching_of(report, stage);
    double cost_ms = (double)time.ms * time.idle_percent / 100;
    int64_t excluded = excluded_from(stage);
    if (excluded)
        vk_finding_add(report, "exclusion", cost_ms, stage,
                       vk_format("%s could not use " VK_COUNTED_FORMAT
                                 " after tasks failed there (spark.excludeOnFailure.*).",
                                 vk_stage_title(stage).text,
                                 VK_COUNTED(excluded, "excluded executor")));
    else if (waited_for_locality(report, stage, time))
        vk_finding_add(
            report, "locality", cost_ms, stage,
            vk_format("%s waited for locality: for %s it had tasks to launch while %d%% of the "
                      "slots were idle. A shorter spark.locality.wait would use them.",
                      vk_stage_title(stage).text, VK_TIME(time.ms), time.idle_percent));
}

void vk_find_in_stage(vk_report *report, const vk_stage_record *stage)
{
    find_skew(report, stage);
    find_overheads(report, stage);
    find_failures(report, stage);
    find_stage_retry(report, stage);
    find_speculation(report, stage);
    find_refused_slots(report, stage);
}
