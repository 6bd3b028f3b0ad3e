/* Second copies of slow tasks (SPEC-1 to SPEC-5, DEC-4). Running tasks are kept in order of launch,
 * so a check stops at the first that is too young (COST-6). */
#include "base/memory/heap.h"
#include "base/text/text.h"
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "TaskSetManager";

static int is_less(const void *a, const void *b, void *user)
{
    (void)user;
    return *(const int64_t *)a < *(const int64_t *)b;
}

static int64_t records_read(const vk_task_metrics *metrics)
{
    return metrics->input_records + metrics->shuffle_read_records;
}

/* `lower` ends with n / 2 durations, so the least of `upper` is the median of SPEC-2. */
void vk_speculation_note_success(vk_sched *sched, const struct task *task,
                                 const vk_task_metrics *metrics)
{
    struct durations *durations = &task->set->durations;
    VK_HEAP_PUSH(&durations->upper, is_less, sched->now_ms - task->info.launched_ms);
    VK_HEAP_PUSH(&durations->lower, is_less, -VK_HEAP_POP(&durations->upper, is_less));
    if (durations->lower.count > durations->upper.count)
        VK_HEAP_PUSH(&durations->upper, is_less, -VK_HEAP_POP(&durations->lower, is_less));
    if (!metrics) return;
    durations->records += records_read(metrics);
    durations->run_ns += metrics->run_ns;
}

void vk_speculation_note_progress(struct task *task, const vk_task_metrics *metrics)
{
    if (metrics && metrics->run_ns > 0)
        task->records_per_ns = (double)records_read(metrics) / (double)metrics->run_ns;
}

/* What makes a task of one set slow just now. */
struct threshold {
    double threshold_ms;
    double records_per_ns; /* A task that reaches this is spared for a while; 0 for no such rule. */
    int64_t median_ms;     /* -1 if too few tasks have finished. */
};

static bool find_threshold(const vk_speculation_config *config, const struct task_set *set,
                           struct threshold *out)
{
    const struct durations *durations = &set->durations;
    size_t finished = durations->lower.count + durations->upper.count;
    if (set->info.tasks > 1 && finished &&
        finished >= (size_t)(config->quantile * set->info.tasks)) {
        int64_t median_ms = durations->upper.items[0];
        bool by_rate = config->by_efficiency && durations->run_ns > 0;
        *out = (struct threshold){
            VK_MAX(config->multiplier * (double)median_ms, (double)config->min_runtime_ms),
            by_rate
                ? config->rate_multiplier * (double)durations->records / (double)durations->run_ns
                : 0,
            median_ms,
        };
        return true;
    }
    *out = (struct threshold){(double)config->duration_threshold_ms, 0, -1};
    return config->duration_threshold_ms != VK_NEVER &&
           set->info.tasks <= vk_profile_slots(&set->profile->spec);
}

static bool is_efficient(const vk_sched *sched, const struct task *task,
                         const struct threshold *threshold)
{
    double age_ms = (double)(sched->now_ms - task->info.launched_ms);
    return threshold->records_per_ns > 0 && task->records_per_ns >= threshold->records_per_ns &&
           age_ms <= sched->config->speculation.long_run_factor * threshold->threshold_ms;
}

static bool outlasts_its_executor(const vk_sched *sched, const struct task *task, int64_t median_ms)
{
    const struct executor *executor = task->executor;
    return executor->decommissioned && median_ms >= 0 &&
           task->info.launched_ms + median_ms >
               vk_time_after(executor->decommissioned_ms, sched->config->decommission_kill_ms);
}

/* `threshold_ms` is negative if it is not the task's age that calls for a copy. */
static void want_copy(vk_sched *sched, const struct task *task, double threshold_ms)
{
    struct task_set *set = task->set;
    const struct task_entry *entry = &set->entries[task->info.index];
    if (entry->done || entry->copies->sibling ||
        vk_pending_holds(&set->speculatable, task->info.index))
        return;
    vk_pending_add(set, &set->speculatable, task->info.index);
    VK_INFO(sched, set, "Marking %s on executor %s as speculatable because %s",
            vk_task_name(sched, &task->info), task->executor->info.name,
            threshold_ms < 0 ? "its executor will be gone before it ends"
                             : vk_sched_text(sched, "it ran more than %.0f ms", threshold_ms));
    vk_task_set_update_pending(sched, set);
    sched->revive.all = true;
    VK_EMIT(sched, VK_ACTION_TASK_SPECULATED,
            .copy = {&set->info, task->info.index, task->info.partition});
}

static void check_set(vk_sched *sched, struct task_set *set)
{
    struct threshold threshold;
    if (!find_threshold(&sched->config->speculation, set, &threshold)) return;
    VK_LIST_EACH (task, &set->durations.running, struct task, running_link) {
        bool old = (double)(sched->now_ms - task->info.launched_ms) > threshold.threshold_ms;
        if (!old && !sched->executors.decommissioning) break;
        if (old && !is_efficient(sched, task, &threshold))
            want_copy(sched, task, threshold.threshold_ms);
        else if (outlasts_its_executor(sched, task, threshold.median_ms))
            want_copy(sched, task, -1);
    }
}

void vk_speculation_check(vk_sched *sched)
{
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link) {
        if (set->zombie || set->info.stage->barrier) continue;
        check_set(sched, set);
        vk_sched_arm(sched, TIMER_SPECULATION, sched->config->speculation.interval_ms);
    }
}

static bool has_run_at(const struct task_set *set, uint32_t index, const struct location *location)
{
    const vk_past_attempts *past = vk_map_get(&set->history, index);
    if (past)
        VK_EACH (attempt, past)
            if (attempt->executor->self == location || attempt->executor->host == location)
                return true;
    for (const struct task *copy = set->entries[index].copies; copy; copy = copy->sibling)
        if (copy->executor->self == location || copy->executor->host == location) return true;
    return false;
}

/* A copy goes to a host that has not run the task or, if there is only one host, to such an
 * executor. */
bool vk_speculation_bars_copy(const vk_sched *sched, const struct task_set *set, uint32_t index,
                              const struct executor *executor)
{
    return has_run_at(set, index,
                      sched->executors.active_hosts > 1 ? executor->host : executor->self);
}
