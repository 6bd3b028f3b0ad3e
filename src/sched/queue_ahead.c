/* Queueing ahead. A round trip to the driver takes longer than a very short task, so such tasks
 * wait at the executor behind a busy slot. Only the set that would get that slot anyway may queue,
 * only at its best locality, and only while its tasks have been short. The queue is taken back as
 * soon as a rival appears or it stops moving, so long tasks are placed as if it did not exist. */
#include "sched/internal.h"

enum {
    STALL_FACTOR = 5, /* A queue has stalled after this many times the work that it may hold. */
    NS_PER_MS = 1000000,
};

static int64_t stall_ms(const vk_sched *sched)
{
    return sched->config->queue_ahead_ms * STALL_FACTOR;
}

/* A moving average that forgets quickly. */
void vk_sched_time_task(struct task_set *set, const vk_task_metrics *metrics)
{
    int64_t run_ns = metrics ? metrics->run_ns : 0;
    if (run_ns <= 0) return;
    set->typical_ns += set->typical_ns ? (run_ns - set->typical_ns) / 4 : run_ns;
}

/* The set that is first in line whatever else finishes, if there is one. */
static struct task_set *undisputed_set(vk_sched *sched)
{
    if (sched->root.mode == VK_FAIR && sched->hungry_sets > 1) return NULL;
    return vk_sched_first_in_line(sched);
}

static bool may_queue(const vk_sched *sched, const struct task_set *set,
                      const struct executor *executor)
{
    const struct profile *profile = set->profile;
    return set->typical_ns && !set->stage->info.barrier && !profile->spec.resource_count &&
           executor->info.profile == profile->executor_profile &&
           executor->info.cores >= profile->spec.task_cpus &&
           !vk_sched_set_avoids(sched, set, executor);
}

static size_t queue_limit(const vk_sched *sched, const struct task_set *set,
                          const struct executor *executor)
{
    const vk_sched_config *config = sched->config;
    uint32_t cpus = set->profile->spec.task_cpus;
    uint64_t depth = (uint64_t)(config->queue_ahead_ms * NS_PER_MS / set->typical_ns);
    /* No more than an even share of what is left, or the last tasks would pile up in one place. */
    uint64_t share = (uint64_t)set->pending.count * cpus / sched->cores + 1;
    return VK_MIN(VK_MIN(depth, share), config->queue_depth) * (executor->info.cores / cpus);
}

void vk_sched_fill_queue(vk_sched *sched, struct executor *executor)
{
    /* A queued task cannot be copied, and a frozen executor would never give it back. */
    if (!sched->config->queue_depth || sched->config->speculation.enabled) return;
    if (executor->free_at != VK_NO_INDEX || !executor->takes_tasks) return;
    struct task_set *set = undisputed_set(sched);
    if (!set || !may_queue(sched, set, executor)) return;
    if (set->delay.topology != sched->topology) vk_delay_recompute(sched, set);

    size_t limit = queue_limit(sched, set, executor);
    vk_locality best = (vk_locality)__builtin_ctz(set->delay.valid);
    struct choice choice;
    while (executor->queued.count < limit &&
           vk_backlog_choose(sched, set, &set->pending, executor, best, &choice)) {
        vk_sched_queue(sched, vk_sched_place(sched, set, executor, choice));
        vk_sched_arm(sched, TIMER_QUEUES, stall_ms(sched));
        if (!set->delay.declined || sched->config->legacy_locality_reset)
            vk_delay_restart(sched, set, best);
    }
}

void vk_sched_revoke(vk_sched *sched, struct task *task)
{
    if (task->revoked || !task->executor->alive) return;
    task->revoked = true;
    VK_EMIT(sched, VK_ACTION_REVOKE, .task = &task->info);
}

/* Last first: those are the likeliest to be caught, and they return to the backlog in order. */
static void revoke_where(vk_sched *sched, struct executor *executor, const struct task_set *set,
                         bool (*matches)(const struct task_set *queued, const struct task_set *set))
{
    for (vk_link *link = executor->queued.last; link; link = link->previous) {
        struct task *task = VK_CONTAINER(link, struct task, link);
        if (!matches || matches(task->set, set)) vk_sched_revoke(sched, task);
    }
}

void vk_sched_revoke_executor(vk_sched *sched, struct executor *executor)
{
    revoke_where(sched, executor, NULL, NULL);
}

static bool is_same(const struct task_set *queued, const struct task_set *set)
{
    return queued == set;
}

void vk_sched_revoke_set(vk_sched *sched, const struct task_set *set)
{
    if (set->attempts_out == set->info.running) return;
    VK_LIST_EACH (executor, &sched->queueing, struct executor, queue_link)
        revoke_where(sched, executor, set, is_same);
}

static bool may_yield_to(const struct task_set *queued, const struct task_set *set)
{
    bool shared = set->rank.parent->rank.parent != NULL;
    return queued != set && (shared || set->rank.age < queued->rank.age);
}

void vk_sched_revoke_rivals(vk_sched *sched, const struct task_set *set)
{
    if (sched->sets.count == 1) return;
    VK_LIST_EACH (executor, &sched->queueing, struct executor, queue_link)
        revoke_where(sched, executor, set, may_yield_to);
}

void vk_sched_revoke_stalled(vk_sched *sched)
{
    VK_LIST_EACH (executor, &sched->queueing, struct executor, queue_link) {
        int64_t still_ms = sched->now_ms - executor->advanced_ms;
        if (still_ms < stall_ms(sched)) {
            vk_sched_arm(sched, TIMER_QUEUES, stall_ms(sched) - still_ms);
            continue;
        }
        /* Otherwise the tasks would be queued again as they came back. */
        VK_LIST_EACH (task, &executor->queued, struct task, link)
            if (!task->revoked) task->set->typical_ns = stall_ms(sched) * NS_PER_MS;
        vk_sched_revoke_executor(sched, executor);
    }
}
