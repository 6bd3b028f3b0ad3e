/* Taking back tasks that wait in an executor's queue. See placement/queue_ahead.c. */
#include "sched/tasks/tasks.h"

void vk_task_revoke(vk_sched *sched, struct task *task)
{
    VK_ASSERT(task->state == TASK_QUEUED);
    if (task->revoked || !task->executor->alive) return;
    task->revoked = true;
    VK_EMIT(sched, VK_ACTION_REVOKE, .task = &task->info);
}

/* Last first: those are the likeliest to be caught, and they return to the pending lists in order.
 */
static void revoke_where(vk_sched *sched, struct executor *executor, const struct task_set *set,
                         bool (*matches)(const struct task_set *queued, const struct task_set *set))
{
    for (vk_link *link = executor->queued.last; link; link = link->previous) {
        struct task *task = VK_CONTAINER(link, struct task, link);
        if (!matches || matches(task->set, set)) vk_task_revoke(sched, task);
    }
}

void vk_tasks_revoke_from_executor(vk_sched *sched, struct executor *executor)
{
    revoke_where(sched, executor, NULL, NULL);
}

static bool is_same(const struct task_set *queued, const struct task_set *set)
{
    return queued == set;
}

void vk_tasks_revoke_set(vk_sched *sched, const struct task_set *set)
{
    if (set->attempts_out == set->info.running) return;
    VK_LIST_EACH (executor, &sched->tasks.queueing, struct executor, queue_link)
        revoke_where(sched, executor, set, is_same);
}

static bool may_yield_to(const struct task_set *queued, const struct task_set *set)
{
    bool shared = set->schedulable.parent->schedulable.parent != NULL;
    return queued != set && (shared || set->schedulable.priority < queued->schedulable.priority);
}

void vk_tasks_revoke_for(vk_sched *sched, const struct task_set *set)
{
    if (sched->tasks.sets.count == 1) return;
    VK_LIST_EACH (executor, &sched->tasks.queueing, struct executor, queue_link)
        revoke_where(sched, executor, set, may_yield_to);
}
