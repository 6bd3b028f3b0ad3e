/* Queueing ahead. A round trip to the driver takes longer than a very short task, so such tasks
 * wait at the executor behind a busy slot. Only the set that would get that slot anyway may queue,
 * only at its best locality, and only while its tasks have been short. The queue is taken back as
 * soon as a rival appears or it stops moving, so long tasks are placed as if it did not exist. */
#include "sched/placement/placement.h"
#include "sched/tasks/tasks.h"

enum {
    STALL_FACTOR = 5, /* A queue has stalled after this many times the work that it may hold. */
    NS_PER_MS = 1000000,
};

static int64_t stall_ms(const vk_sched *sched)
{
    return sched->config->queue_ahead_ms * STALL_FACTOR;
}

/* The set that is first in line whatever else finishes, if there is one. */
static struct task_set *undisputed_set(vk_sched *sched)
{
    if (sched->pools.root.mode == VK_FAIR && sched->tasks.pending_sets > 1) return NULL;
    return vk_task_set_first_in_line(sched);
}

static bool may_queue(const vk_sched *sched, const struct task_set *set,
                      const struct executor *executor)
{
    const struct profile *profile = set->profile;
    bool is_short = set->typical_ns && set->typical_ns <= sched->config->queue_ahead_ms * NS_PER_MS;
    return is_short && !set->info.stage->barrier && !profile->spec.resource_count &&
           executor->info.profile == profile->executor_profile &&
           executor->info.cores >= profile->spec.task_cpus &&
           !vk_exclusion_bars_set(sched, set, executor);
}

static size_t queue_limit(const vk_sched *sched, const struct task_set *set,
                          const struct executor *executor)
{
    const vk_sched_config *config = sched->config;
    uint32_t cpus = set->profile->spec.task_cpus;
    uint64_t depth = (uint64_t)(config->queue_ahead_ms * NS_PER_MS / set->typical_ns);
    /* No more than an even share of what is left, or the last tasks would pile up in one place. */
    uint64_t share = (uint64_t)set->pending.count * cpus / sched->executors.cores + 1;
    return VK_MIN(VK_MIN(depth, share), config->queue_depth) * (executor->info.cores / cpus);
}

void vk_placement_fill_queue(vk_sched *sched, struct executor *executor)
{
    /* A queued task cannot be copied, and a frozen executor would never give it back. */
    if (!sched->config->queue_depth || sched->config->speculation.enabled) return;
    if (executor->free_at != VK_NO_INDEX || !executor->takes_tasks) return;
    struct task_set *set = undisputed_set(sched);
    if (!set || !may_queue(sched, set, executor)) return;
    if (set->delay.topology != sched->executors.topology) vk_delay_recompute(sched, set);

    size_t limit = queue_limit(sched, set, executor);
    vk_locality best = (vk_locality)__builtin_ctz(set->delay.valid);
    struct choice choice;
    while (executor->queued.count < limit &&
           vk_pending_choose(sched, set, &set->pending, executor, best, &choice)) {
        vk_task_queue(sched, vk_task_assign(sched, set, executor, choice));
        vk_sched_arm(sched, TIMER_QUEUES, stall_ms(sched));
        if (!set->delay.declined || sched->config->legacy_locality_reset)
            vk_delay_restart(sched, set, best);
    }
}

void vk_placement_revoke_stalled(vk_sched *sched)
{
    VK_LIST_EACH (executor, &sched->tasks.queueing, struct executor, queue_link) {
        int64_t still_ms = sched->now_ms - executor->advanced_ms;
        if (still_ms < stall_ms(sched)) {
            vk_sched_arm(sched, TIMER_QUEUES, stall_ms(sched) - still_ms);
            continue;
        }
        /* Otherwise the tasks would be queued again as they came back. */
        VK_LIST_EACH (task, &executor->queued, struct task, link)
            if (!task->revoked) task->set->typical_ns = stall_ms(sched) * NS_PER_MS;
        vk_tasks_revoke_from_executor(sched, executor);
    }
}
