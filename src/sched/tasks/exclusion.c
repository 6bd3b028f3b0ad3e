/* Keeping one set's tasks away from where they have failed (EXC-2). Spark: TaskSetExcludelist. */
#include "sched/log.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "TaskSetExcludelist";

static uint32_t failures_at(const struct task_set *set, uint32_t index,
                            const struct location *location)
{
    const vk_past_attempts *past = vk_map_get(&set->history, index);
    uint32_t failures = 0;
    if (past)
        VK_EACH (attempt, past)
            failures += attempt->counted && (attempt->executor->self == location ||
                                             attempt->executor->host == location);
    return failures;
}

static uint32_t tally(struct task_set *set, const struct location *location)
{
    uint64_t count = vk_map_number(&set->failed_at, location->id) + 1;
    vk_map_set_number(&set->failed_at, location->id, count);
    return (uint32_t)count;
}

static void count_against_stage(vk_sched *sched, struct task_set *set,
                                const struct executor *executor)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    const char *host = executor->info.host;
    uint32_t tasks = tally(set, executor->self);
    if (tasks != config->stage_tasks_per_executor) return;
    VK_INFO(sched, set,
            "Excluding executor %s for stage %u, since %u of its tasks have failed there",
            executor->info.name, set->info.stage->label, tasks);
    VK_EMIT(sched, VK_ACTION_EXCLUDED, .exclusion = {executor->info.name, host, &set->info, tasks});
    uint32_t executors = tally(set, executor->host);
    if (executors != config->stage_executors_per_host) return;
    VK_INFO(sched, set, "Excluding node %s for stage %u, since %u of its executors are excluded",
            host, set->info.stage->label, executors);
    VK_EMIT(sched, VK_ACTION_EXCLUDED, .exclusion = {NULL, host, &set->info, executors});
}

/* The history also tells speculation where a task has been. */
void vk_exclusion_note_failure(vk_sched *sched, const struct task *task, bool counted)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    if (!config->in_stage && !config->in_application && !sched->config->speculation.enabled) return;
    struct task_set *set = task->set;
    vk_past_attempts *past = vk_map_get(&set->history, task->info.index);
    if (!past) {
        past = VK_NEW(vk_past_attempts);
        vk_map_put(&set->history, task->info.index, past);
    }
    VK_PUSH(past, ((struct past_attempt){task->executor, sched->now_ms, counted}));
    if (!counted || !config->in_stage) return;
    if (vk_exclusion_bars_task(sched, set, task->info.index, task->executor))
        VK_INFO(sched, set, "Task %u in stage %u.%u may not run on executor %s again",
                task->info.index, set->info.stage->label, set->info.number,
                task->executor->info.name);
    if (failures_at(set, task->info.index, task->executor->self) == 1)
        count_against_stage(sched, set, task->executor);
}

bool vk_exclusion_bars_set(const vk_sched *sched, const struct task_set *set,
                           const struct executor *executor)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    return set->failed_at.count &&
           (vk_map_number(&set->failed_at, executor->self->id) >=
                config->stage_tasks_per_executor ||
            vk_map_number(&set->failed_at, executor->host->id) >= config->stage_executors_per_host);
}

bool vk_exclusion_bars_task(const vk_sched *sched, const struct task_set *set, uint32_t index,
                            const struct executor *executor)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    return config->in_stage &&
           (failures_at(set, index, executor->self) >= config->task_attempts_per_executor ||
            failures_at(set, index, executor->host) >= config->task_attempts_per_host);
}

void vk_exclusion_clear_unschedulable(vk_sched *sched, struct task_set *set)
{
    if (!set->unschedulable) return;
    set->unschedulable = false;
    sched->tasks.unschedulable_sets--;
    VK_EMIT(sched, VK_ACTION_SCHEDULABLE_AGAIN, .attempt = &set->info);
}
