/* What the end of a task means for its set: the first success wins, and a failure is retried until
 * there have been too many. */
#include "base/text/text.h"
#include "sched/log.h"
#include "sched/tasks/tasks.h"

#include <inttypes.h>

static const char logger[] = "TaskSetManager";

/* A moving average that forgets quickly. */
static void time_task(struct task_set *set, const vk_task_metrics *metrics)
{
    int64_t run_ns = metrics ? metrics->run_ns : 0;
    if (run_ns <= 0) return;
    set->typical_ns += set->typical_ns ? (run_ns - set->typical_ns) / 4 : run_ns;
}

/* SPEC-5 */
static void win(vk_sched *sched, const struct task *task)
{
    struct task_set *set = task->set;
    struct task_entry *entry = &set->entries[task->info.index];
    if (entry->done) return;
    vk_task_set_mark_done(sched, set, task->info.index);
    entry->done_here = true;
    VK_INFO(sched, set, "Finished %s in %" PRId64 " ms on %s (executor %s) (%u/%u)",
            vk_task_name(sched, &task->info), sched->now_ms - task->info.launched_ms,
            task->info.executor->host, task->info.executor->name, set->info.succeeded,
            set->info.tasks);
    for (struct task *copy = entry->copies; copy; copy = copy->sibling) {
        copy->superseded = true;
        vk_task_kill(sched, copy, true, "another attempt succeeded");
    }
}

void vk_task_succeeded(vk_sched *sched, const struct task *task, const vk_task_metrics *metrics)
{
    time_task(task->set, metrics);
    if (sched->config->speculation.enabled) vk_speculation_note_success(sched, task, metrics);
    win(sched, task);
    if (task->set->sync.arrived) vk_barrier_check_sync(sched, task->set);
}

struct seen_error {
    int64_t logged_ms;
    uint32_t repeats;
};

static const char *name_attempt(vk_sched *sched, const struct task *task)
{
    const vk_executor_info *executor = task->info.executor;
    return vk_sched_text(sched, "Lost %s (%s executor %s)", vk_task_name(sched, &task->info),
                         executor->host, executor->name);
}

void vk_task_log_uncounted(vk_sched *sched, const struct task *task, const char *message)
{
    VK_INFO(sched, task->set, "%s, which does not count towards spark.task.maxFailures: %s",
            name_attempt(sched, task), message);
}

/* FAIL-4 */
static void log_failure(vk_sched *sched, const struct task *task, const char *message)
{
    struct seen_error *seen = vk_strmap_get(&task->set->errors, message);
    const char *name = name_attempt(sched, task);
    if (seen && sched->now_ms - seen->logged_ms < sched->config->error_log_interval_ms) {
        VK_WARN(sched, task->set, "%s: the same error [duplicate %u]", name, ++seen->repeats);
        return;
    }
    if (!seen) {
        seen = VK_NEW(struct seen_error);
        vk_strmap_put(&task->set->errors, message, seen);
    }
    *seen = (struct seen_error){sched->now_ms, 0};
    VK_WARN(sched, task->set, "%s: %s", name, message);
}

const char *vk_task_describe_failure(vk_sched *sched, const struct task *task, const char *message)
{
    return vk_sched_text(sched, "%s on partition %u: %s", name_attempt(sched, task),
                         task->info.partition, message);
}

/* FAIL-1 */
const char *vk_task_retry(vk_sched *sched, const struct task *task, const vk_action *ended)
{
    VK_ASSERT(!task->set->zombie && !task->set->entries[task->info.index].done);
    struct task_set *set = task->set;
    struct task_entry *entry = &set->entries[task->info.index];
    entry->failures += ended->end.counted;
    if (entry->failures >= sched->config->max_task_failures || ended->end.outcome == VK_TASK_FATAL)
        return vk_sched_text(sched,
                             "Task %u in stage %u.%u failed %u times, most recent failure: %s",
                             task->info.index, set->info.stage->label, set->info.number,
                             entry->failures, vk_task_describe_failure(sched, task, ended->text));
    if (ended->end.counted) log_failure(sched, task, ended->text);
    VK_INFO(sched, set, "Retrying task %u in stage %u.%u, which has used %u of its %u failures",
            task->info.index, set->info.stage->label, set->info.number, entry->failures,
            sched->config->max_task_failures);
    vk_exclusion_note_failure(sched, task, ended->end.counted);
    vk_task_set_requeue(sched, set, task->info.index);
    return NULL;
}

/* LIM-3 */
const char *vk_task_count_result(vk_sched *sched, const struct task *task,
                                 const vk_task_metrics *metrics)
{
    struct task_set *set = task->set;
    int64_t limit = sched->config->max_result_bytes;
    if (!limit || !metrics || set->info.stage->shuffle || task->superseded) return NULL;
    set->results++;
    set->result_bytes += metrics->result_bytes;
    if (set->result_bytes <= limit) return NULL;
    return vk_sched_text(sched,
                         "Total size of serialized results of %u tasks (%s) is bigger than "
                         "spark.driver.maxResultSize (%s)",
                         set->results, vk_show_size(set->result_bytes).text,
                         vk_show_size(limit).text);
}
