/* Keeping tasks away from where tasks have failed (EXC-2 to EXC-6). */
#include "sched/internal.h"

static uint32_t failures_at(const struct task_set *set, uint32_t index, const struct place *place)
{
    const vk_past_attempts *past = vk_map_get(&set->history, index);
    uint32_t failures = 0;
    if (past)
        VK_EACH (attempt, past)
            failures += attempt->counted &&
                        (attempt->executor->self == place || attempt->executor->host == place);
    return failures;
}

static uint32_t tally(struct task_set *set, const struct place *place)
{
    uint64_t count = vk_map_number(&set->failed_at, place->id) + 1;
    vk_map_set_number(&set->failed_at, place->id, count);
    return (uint32_t)count;
}

static void count_against_stage(vk_sched *sched, struct task_set *set,
                                const struct executor *executor)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    const char *host = executor->info.host;
    uint32_t tasks = tally(set, executor->self);
    if (tasks != config->stage_tasks_per_executor) return;
    VK_EMIT(sched, VK_ACTION_EXCLUDED, .exclusion = {executor->info.name, host, &set->info, tasks});
    uint32_t executors = tally(set, executor->host);
    if (executors == config->stage_executors_per_host)
        VK_EMIT(sched, VK_ACTION_EXCLUDED, .exclusion = {NULL, host, &set->info, executors});
}

/* The history also tells speculation where a task has been. */
void vk_sched_remember_attempt(vk_sched *sched, const struct task *task, bool counted)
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
    if (counted && config->in_stage &&
        failures_at(set, task->info.index, task->executor->self) == 1)
        count_against_stage(sched, set, task->executor);
}

bool vk_sched_set_avoids(const vk_sched *sched, const struct task_set *set,
                         const struct executor *executor)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    return set->failed_at.count &&
           (vk_map_number(&set->failed_at, executor->self->id) >=
                config->stage_tasks_per_executor ||
            vk_map_number(&set->failed_at, executor->host->id) >= config->stage_executors_per_host);
}

bool vk_sched_task_avoids(const vk_sched *sched, const struct task_set *set, uint32_t index,
                          const struct executor *executor)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    return config->in_stage &&
           (failures_at(set, index, executor->self) >= config->task_attempts_per_executor ||
            failures_at(set, index, executor->host) >= config->task_attempts_per_host);
}

static void apply(vk_sched *sched, struct executor *executor)
{
    vk_sched_update_standing(sched, executor);
    if (executor->takes_tasks) return;
    vk_sched_revoke_executor(sched, executor);
    if (sched->config->exclusion.kill_executors)
        vk_sched_dismiss(sched, executor, true, "it is excluded after failures");
}

/* Excludes or admits an executor, or its host if `entry->executor` is NULL. */
static void set_excluded(vk_sched *sched, const struct exclusion *entry, bool excluded,
                         uint32_t failures)
{
    struct executor *executor = entry->executor;
    *(executor ? &executor->excluded : &entry->host->excluded) = excluded;
    VK_EMIT(
        sched, excluded ? VK_ACTION_EXCLUDED : VK_ACTION_UNEXCLUDED,
        .exclusion = {executor ? executor->info.name : NULL, entry->host->name, NULL, failures});
    VK_EACH (resident, &entry->host->residents)
        if ((*resident)->host == entry->host && (!executor || *resident == executor))
            apply(sched, *resident);
    sched->topology++;
}

static void exclude(vk_sched *sched, struct executor *executor, struct place *host,
                    uint32_t failures)
{
    if (executor ? executor->excluded : host->excluded) return;
    int64_t until_ms = vk_time_after(sched->now_ms, sched->config->exclusion.timeout_ms);
    struct exclusion entry = {executor, host, until_ms};
    VK_PUSH(&sched->exclusions, entry);
    set_excluded(sched, &entry, true, failures);
}

void vk_sched_lift_exclusions(vk_sched *sched)
{
    while (sched->exclusions.count && sched->exclusions.items[0].until_ms <= sched->now_ms) {
        set_excluded(sched, &sched->exclusions.items[0], false, 0);
        VK_REMOVE(&sched->exclusions, 0);
        sched->offer_all = true;
    }
}

static void charge(vk_sched *sched, struct executor *executor, int64_t failed_ms)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    vk_time_list *failures = &executor->failures;
    VK_PUSH(failures, failed_ms);
    size_t kept = 0;
    VK_EACH (time_ms, failures)
        if (sched->now_ms - *time_ms < config->timeout_ms) failures->items[kept++] = *time_ms;
    failures->count = kept;
    if (kept < config->application_tasks_per_executor || executor->excluded) return;
    failures->count = 0;
    exclude(sched, executor, executor->host, (uint32_t)kept);

    uint32_t excluded = 0;
    VK_EACH (resident, &executor->host->residents) excluded += (*resident)->excluded;
    if (excluded >= config->application_executors_per_host)
        exclude(sched, NULL, executor->host, excluded);
}

static bool failed_there_again(const vk_past_attempts *past, const struct past_attempt *attempt)
{
    for (const struct past_attempt *later = attempt + 1; later < past->items + past->count; later++)
        if (later->counted && later->executor == attempt->executor) return true;
    return false;
}

/* EXC-3. A set that fails says more about its code than about the executors. */
void vk_sched_charge_failures(vk_sched *sched, const struct task_set *set)
{
    if (!sched->config->exclusion.in_application) return;
    VK_MAP_EACH (slot, &set->history) {
        const vk_past_attempts *past = slot->value;
        VK_EACH (attempt, past)
            if (attempt->counted && !failed_there_again(past, attempt))
                charge(sched, attempt->executor, attempt->ended_ms);
    }
}

void vk_sched_exclude_server(vk_sched *sched, struct executor *executor)
{
    const vk_sched_config *config = sched->config;
    if (config->exclusion.in_application && config->exclusion.on_fetch_failure)
        exclude(sched, config->shuffle_service ? NULL : executor, executor->host, 1);
}

void vk_sched_clear_unschedulable(vk_sched *sched, struct task_set *set)
{
    if (!set->unschedulable) return;
    set->unschedulable = false;
    sched->unschedulable_sets--;
    VK_EMIT(sched, VK_ACTION_SCHEDULABLE_AGAIN, .attempt = &set->info);
}

/* Whether there are executors for the task and it is barred from them all. */
static bool is_barred_everywhere(const vk_sched *sched, const struct task_set *set, uint32_t index,
                                 struct executor **idle)
{
    bool barred = false;
    VK_LIST_EACH (executor, &sched->executors, struct executor, link) {
        if (!executor->working || !vk_sched_all_slots(executor, set->profile)) continue;
        if (executor->takes_tasks && !vk_sched_set_avoids(sched, set, executor) &&
            !vk_sched_task_avoids(sched, set, index, executor))
            return false;
        barred = true;
        if (!*idle && vk_executor_is_idle(executor) && !sched->config->local) *idle = executor;
    }
    return barred;
}

/* EXC-6. Returns the index of a task that has no hope left, or VK_NO_INDEX. */
static uint32_t check_set(vk_sched *sched, struct task_set *set)
{
    uint32_t index = vk_backlog_first(set, &set->pending.anywhere);
    struct executor *idle = NULL;
    bool barred = is_barred_everywhere(sched, set, index, &idle);
    if (set->unschedulable && sched->now_ms >= set->unschedulable_until_ms) {
        /* With no executor at all, the replacement has not come. */
        if (barred || !vk_sched_cluster_slots(sched, set->profile)) return index;
        vk_sched_clear_unschedulable(sched, set);
    }
    if (barred && !set->unschedulable) {
        if (!idle && !sched->config->allocation.enabled) return index;
        set->unschedulable = true;
        set->unschedulable_until_ms =
            vk_time_after(sched->now_ms, sched->config->exclusion.unschedulable_timeout_ms);
        sched->unschedulable_sets++;
        VK_EMIT(sched, VK_ACTION_UNSCHEDULABLE, .attempt = &set->info);
        /* Once for each attempt. If the host is what is barred, a second replacement would only
         * lose map outputs, whose reruns would restart the timer for ever. */
        uint64_t attempt = vk_map_key(index + 1, set->slots[index].attempts);
        if (idle && set->replaced_for != attempt) {
            set->replaced_for = attempt;
            vk_sched_dismiss(sched, idle, true, "a task is barred from every executor");
        }
    }
    if (set->unschedulable)
        vk_sched_arm(sched, TIMER_UNSCHEDULABLE, set->unschedulable_until_ms - sched->now_ms);
    return VK_NO_INDEX;
}

static bool abort_one_unschedulable(vk_sched *sched)
{
    VK_LIST_EACH (set, &sched->sets, struct task_set, link) {
        if (set->zombie || !set->pending.count || set->launched_round == sched->round) continue;
        uint32_t index = check_set(sched, set);
        if (index == VK_NO_INDEX) continue;
        const char *last_error = set->errors.last ? set->errors.last->key : "in an earlier stage";
        const char *reason = vk_sched_say(
            sched,
            "task %u (partition %u) of stage %u.%u cannot run anywhere, because failures have "
            "excluded every executor (spark.excludeOnFailure.*). Most recent failure: %s",
            index, vk_sched_partition_of(set, index), set->stage->info.id, set->info.number,
            last_error);
        vk_sched_abort_stage(sched, set->stage, reason);
        return true;
    }
    return false;
}

/* An abort can end other sets too, so the search starts again after each. */
void vk_sched_check_schedulable(vk_sched *sched)
{
    const vk_exclusion_config *config = &sched->config->exclusion;
    if (config->in_stage || config->in_application)
        while (abort_one_unschedulable(sched)) continue;
}
