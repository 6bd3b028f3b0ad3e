/* Executors as they register, fall silent and are lost (REG-1 to REG-3). */
#include "base/text/text.h"
#include "sched/backend/backend.h"
#include "sched/dag/dag.h"
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/placement/placement.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "SchedulerBackend";

/* REG-1 */
static const char *refusal(vk_sched *sched, const vk_executor_info *info,
                           const struct location *name, const struct location *host)
{
    const struct executor *same_id = vk_map_get(&sched->executors.by_id, info->id);
    const struct executor *same_name = name->members.count ? VK_LAST(&name->members) : NULL;
    if ((same_id && same_id->alive) || (same_name && same_name->alive && same_name->self == name))
        return vk_sched_text(sched, "executor %s is already registered", name->name);
    if ((same_id && same_id->excluded) || (same_name && same_name->excluded))
        return vk_sched_text(sched, "executor %s is excluded after failures", name->name);
    if (host->excluded)
        return vk_sched_text(sched, "host %s is excluded after failures", host->name);
    if (!vk_profiles_find(sched, info->profile))
        return vk_sched_text(sched, "there is no resource profile %u", info->profile);
    return NULL;
}

void vk_backend_register_executor(vk_sched *sched, const vk_event *event)
{
    const vk_executor_info *info = &event->executor.info;
    struct location *name = vk_location_named(sched, VK_PROCESS_LOCAL, info->name);
    struct location *host = vk_location_named(sched, VK_NODE_LOCAL, info->host);
    vk_health_lift_exclusions(sched);
    const char *reason = refusal(sched, info, name, host);
    if (reason) {
        VK_INFO(sched, NULL, "Refusing executor %s: %s", info->name, reason);
        VK_EMIT(sched, VK_ACTION_EXECUTOR_REFUSED, reason, .refused = {info->id, info->user});
        return;
    }
    /* An executor that comes back keeps the outputs that its host still serves. */
    struct executor *earlier = vk_map_get(&sched->executors.by_id, info->id);
    if (earlier && earlier->host != host) vk_dag_lose_outputs_of(sched, earlier);
    struct executor *executor = vk_executor_add(sched, event, name, host);
    VK_INFO(sched, NULL, "Registered executor %s on %s with %u cores and resource profile %u",
            name->name, host->name, info->cores, info->profile);
    VK_EMIT(sched, VK_ACTION_EXECUTOR_ADDED, .executor = &executor->info);
    if (!sched->config->local && sched->config->silence_ms != VK_NEVER)
        vk_sched_arm(sched, TIMER_HEARTBEATS, sched->config->silence_check_ms);
    sched->revive.one = executor;
    vk_dag_retry_barrier_jobs(sched);
}

void vk_backend_remove_executor(vk_sched *sched, struct executor *executor, vk_loss_cause cause,
                                const char *reason)
{
    bool blamed = cause == VK_LOSS_CRASH && !executor->dismissed && !executor->decommissioned;
    reason = vk_sched_text(sched, "%s", reason ? reason : "no reason given");
    VK_INFO(sched, NULL, "Removing executor %s on %s, with %u running tasks: %s",
            executor->info.name, executor->info.host, executor->running, reason);
    vk_executor_remove(sched, executor);
    vk_dag_executor_lost(sched, executor, cause == VK_LOSS_WORKER);

    const char *text =
        vk_sched_text(sched, "executor %s was lost: %s", executor->info.name, reason);
    while (executor->queued.count)
        vk_task_take_back(sched, VK_CONTAINER(executor->queued.last, struct task, link));
    VK_EACH (slot, &executor->slots)
        if (slot->task) vk_dag_task_lost(sched, slot->task, blamed, text);
    VK_EMIT(sched, VK_ACTION_EXECUTOR_REMOVED, reason, .executor = &executor->info);
}

void vk_backend_heartbeat(vk_sched *sched, uint32_t id)
{
    struct executor *executor = vk_map_get(&sched->executors.by_id, id);
    if (executor && executor->alive) executor->heard_ms = sched->now_ms;
}

void vk_backend_expire_executors(vk_sched *sched)
{
    VK_LIST_EACH (executor, &sched->executors.alive, struct executor, link) {
        int64_t silent_ms = sched->now_ms - executor->heard_ms;
        if (silent_ms <= sched->config->silence_ms) continue;
        const char *reason = vk_sched_text(sched, "no heartbeat for %s (spark.network.timeout)",
                                           vk_show_time(silent_ms).text);
        vk_placement_ask_to_leave(sched, executor, !executor->dismissed, false, reason);
        vk_backend_remove_executor(sched, executor, VK_LOSS_BLAMELESS, reason);
    }
}
