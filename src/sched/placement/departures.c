/* Executors that are to take no more tasks (REG-2, DEC-1, DYN-4). */
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/placement/placement.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "TaskSchedulerImpl";

void vk_placement_withdraw(vk_sched *sched, struct executor *executor)
{
    if (!executor->active) return;
    vk_executor_deactivate(sched, executor);
    vk_tasks_revoke_from_executor(sched, executor);
}

void vk_placement_decommission(vk_sched *sched, struct executor *executor)
{
    if (executor->decommissioned) return;
    executor->decommissioned = true;
    executor->decommissioned_ms = sched->now_ms;
    sched->executors.decommissioning++;
    VK_INFO(sched, NULL, "Decommissioning executor %s, which gets no more tasks",
            executor->info.name);
    vk_placement_withdraw(sched, executor);
}

void vk_placement_ask_to_leave(vk_sched *sched, struct executor *executor, bool replace,
                               bool decommission, const char *reason)
{
    executor->dismissed = true;
    VK_INFO(sched, NULL, "Requesting to %s executor %s: %s", replace ? "replace" : "remove",
            executor->info.name, reason);
    vk_placement_withdraw(sched, executor);
    if (decommission) vk_placement_decommission(sched, executor);
    VK_EMIT(sched, VK_ACTION_DISMISS_EXECUTOR, reason,
            .dismiss = {&executor->info, replace, decommission});
}

/* One that is merely not needed may move its blocks away first (DEC-1). */
void vk_placement_dismiss(vk_sched *sched, struct executor *executor, bool replace,
                          const char *reason)
{
    if (executor->alive && !executor->dismissed && !sched->config->local)
        vk_placement_ask_to_leave(sched, executor, replace, !replace && sched->config->decommission,
                                  reason);
}
