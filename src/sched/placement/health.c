/* Executors and hosts that the whole application avoids, and sets that exclusion leaves nowhere to
 * run (EXC-3 to EXC-6). Spark: HealthTracker. */
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/placement/placement.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "HealthTracker";

static void apply(vk_sched *sched, struct executor *executor)
{
    vk_executor_update_availability(sched, executor);
    if (executor->takes_tasks) return;
    vk_tasks_revoke_from_executor(sched, executor);
    if (sched->config->exclusion.kill_executors)
        vk_placement_dismiss(sched, executor, true, "it is excluded after failures");
}

/* Excludes or admits an executor, or its host if `entry->executor` is NULL. */
static void set_excluded(vk_sched *sched, const struct exclusion *entry, bool excluded,
                         uint32_t failures)
{
    struct executor *executor = entry->executor;
    *(executor ? &executor->excluded : &entry->host->excluded) = excluded;
    const char *name = executor ? executor->info.name : entry->host->name;
    if (excluded)
        VK_INFO(sched, NULL, "Excluding %s %s for the whole application, because %u %s",
                executor ? "executor" : "node", name, failures,
                executor ? "tasks or fetches failed there" : "of its executors are excluded");
    else
        VK_INFO(sched, NULL, "Admitting %s %s again, because its exclusion has timed out",
                executor ? "executor" : "node", name);
    VK_EMIT(
        sched, excluded ? VK_ACTION_EXCLUDED : VK_ACTION_UNEXCLUDED,
        .exclusion = {executor ? executor->info.name : NULL, entry->host->name, NULL, failures});
    VK_EACH (member, &entry->host->members)
        if ((*member)->host == entry->host && (!executor || *member == executor))
            apply(sched, *member);
    sched->executors.topology++;
}

static void exclude(vk_sched *sched, struct executor *executor, struct location *host,
                    uint32_t failures)
{
    if (executor ? executor->excluded : host->excluded) return;
    int64_t until_ms = vk_time_after(sched->now_ms, sched->config->exclusion.timeout_ms);
    struct exclusion entry = {executor, host, until_ms};
    VK_PUSH(&sched->placement.exclusions, entry);
    set_excluded(sched, &entry, true, failures);
}

void vk_health_lift_exclusions(vk_sched *sched)
{
    while (sched->placement.exclusions.count &&
           sched->placement.exclusions.items[0].until_ms <= sched->now_ms) {
        set_excluded(sched, &sched->placement.exclusions.items[0], false, 0);
        VK_REMOVE(&sched->placement.exclusions, 0);
        sched->revive.all = true;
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
    VK_EACH (member, &executor->host->members) excluded += (*member)->excluded;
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
void vk_health_charge_failures(vk_sched *sched, const struct task_set *set)
{
    if (!sched->config->exclusion.in_application) return;
    VK_MAP_EACH (pair, &set->history) {
        const vk_past_attempts *past = pair->value;
        VK_EACH (attempt, past)
            if (attempt->counted && !failed_there_again(past, attempt))
                charge(sched, attempt->executor, attempt->ended_ms);
    }
}

void vk_health_fetch_failed(vk_sched *sched, struct executor *executor)
{
    const vk_sched_config *config = sched->config;
    if (config->exclusion.in_application && config->exclusion.on_fetch_failure)
        exclude(sched, config->shuffle_service ? NULL : executor, executor->host, 1);
}

/* Whether there are executors for the task and it is barred from them all. */
static bool is_barred_everywhere(const vk_sched *sched, const struct task_set *set, uint32_t index,
                                 struct executor **idle)
{
    bool barred = false;
    VK_LIST_EACH (executor, &sched->executors.alive, struct executor, link) {
        if (!executor->active || !vk_executor_all_slots(executor, set->profile)) continue;
        if (executor->takes_tasks && !vk_exclusion_bars_set(sched, set, executor) &&
            !vk_exclusion_bars_task(sched, set, index, executor))
            return false;
        barred = true;
        if (!*idle && vk_executor_is_idle(executor) && !sched->config->local) *idle = executor;
    }
    return barred;
}

/* EXC-6. Returns the index of a task that has no hope left, or VK_NO_INDEX. */
static uint32_t check_set(vk_sched *sched, struct task_set *set)
{
    uint32_t index = vk_pending_first(set, &set->pending.all);
    struct executor *idle = NULL;
    bool barred = is_barred_everywhere(sched, set, index, &idle);
    if (set->unschedulable && sched->now_ms >= set->unschedulable_until_ms) {
        /* With no executor at all, the replacement has not come. */
        if (barred || !vk_executors_slots(sched, set->profile)) return index;
        vk_exclusion_clear_unschedulable(sched, set);
    }
    if (barred && !set->unschedulable) {
        if (!idle && !sched->config->allocation.enabled) return index;
        set->unschedulable = true;
        set->unschedulable_until_ms =
            vk_time_after(sched->now_ms, sched->config->exclusion.unschedulable_timeout_ms);
        sched->tasks.unschedulable_sets++;
        VK_INFO(sched, set, "Task %u of %s is excluded from every executor; waiting for a new one",
                index, set->name);
        VK_EMIT(sched, VK_ACTION_UNSCHEDULABLE, .attempt = &set->info);
        /* Once for each attempt. If the host is what is barred, a second replacement would only
         * lose map outputs, whose reruns would restart the timer for ever. */
        uint64_t attempt = vk_map_key(index + 1, set->entries[index].attempts);
        if (idle && set->replaced_for != attempt) {
            set->replaced_for = attempt;
            vk_placement_dismiss(sched, idle, true, "a task is barred from every executor");
        }
    }
    if (set->unschedulable)
        vk_sched_arm(sched, TIMER_UNSCHEDULABLE, set->unschedulable_until_ms - sched->now_ms);
    return VK_NO_INDEX;
}

bool vk_health_find_unschedulable(vk_sched *sched, struct set_failure *out)
{
    if (!sched->config->exclusion.in_stage && !sched->config->exclusion.in_application)
        return false;
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link) {
        if (set->zombie || !set->pending.count || set->launched_round == sched->placement.round)
            continue;
        uint32_t index = check_set(sched, set);
        if (index == VK_NO_INDEX) continue;
        const char *last_error = set->errors.last ? set->errors.last->key : "in an earlier stage";
        const char *reason = vk_sched_text(
            sched,
            "task %u (partition %u) of stage %u.%u cannot run anywhere, because failures have "
            "excluded every executor (spark.excludeOnFailure.*). Most recent failure: %s",
            index, vk_task_set_partition_of(set, index), set->info.stage->label, set->info.number,
            last_error);
        *out = (struct set_failure){set, reason};
        return true;
    }
    return false;
}
