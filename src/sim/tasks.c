/* The virtual executors: how long an attempt takes, and how it ends. */
#include "sim/world.h"

static int64_t known_or(int64_t ms, int64_t usual_ms)
{
    return ms == VK_SIM_UNKNOWN ? usual_ms : ms;
}

/* The shuffle that has lost an output, or VK_SIM_NONE. */
static uint32_t broken_input(const vk_sim_world *world, const vk_sim_stage *stage)
{
    if (world->alive == world->machines.count - world->starting) return VK_SIM_NONE;
    VK_EACH (parent, &stage->parents) {
        const vk_shuffle_info *shuffle = vk_sched_shuffle(world->sched, *parent);
        if (shuffle && shuffle->available < shuffle->maps) return *parent;
    }
    return VK_SIM_NONE;
}

/* A cached partition that went with its executor is computed again by the task that needs it. */
static int64_t refill_ms(vk_sim_world *world, const vk_sim_attempt *attempt, uint32_t cache)
{
    if (cache == VK_SIM_NONE) return 0;
    uint32_t filler = world->workload->caches.items[cache].filled_by,
             dataset = world->caches[cache].id;
    const uint32_t *holders;
    if (!world->nodes[filler].tasks[attempt->partition].has_succeeded ||
        vk_sched_block_holders(world->sched, dataset, attempt->partition, &holders))
        return 0;
    VK_SIM_TELL(world, VK_EVENT_BLOCK_ADDED,
                .block = {dataset, attempt->partition, attempt->executor});
    world->outcome->reruns++;
    return world->workload->stages.items[filler].tasks.items[attempt->partition].work_ms;
}

/* For a task that was warm in the recording, on a cold executor. */
static int64_t executor_warmup_ms(const vk_sim_world *world, uint32_t executor)
{
    const vk_sim_workload *workload = world->workload;
    bool is_first = world->machines.items[executor].running == 1;
    if (!is_first || executor >= workload->executors.count) return workload->executor_warmup_ms;
    return workload->executors.items[executor].warmup_ms;
}

static int64_t duration_of(vk_sim_world *world, const vk_sim_attempt *attempt, bool is_copy)
{
    const vk_sim_stage *stage = &world->workload->stages.items[attempt->stage];
    const vk_sim_task *task = &stage->tasks.items[attempt->partition];
    int64_t warmup_ms = 0;
    if (!stage->record) return 0;
    if (!world->machines.items[attempt->executor].is_warm)
        warmup_ms =
            known_or(task->executor_warmup_ms, executor_warmup_ms(world, attempt->executor));
    else if (!vk_map_get(&world->nodes[attempt->stage].warm, attempt->executor))
        warmup_ms = known_or(task->stage_warmup_ms, stage->warmup_ms);
    int64_t work_ms = is_copy ? VK_MIN(task->copy_ms, task->work_ms) : task->work_ms;
    return warmup_ms + work_ms + refill_ms(world, attempt, stage->cache);
}

/* How long the attempt runs until it fails, or VK_SIM_UNKNOWN if it does not. An executor's longest
 * faults come first, as they held its warm-up, and none is left to fail the whole job. */
static int64_t failure_of(vk_sim_world *world, const vk_sim_attempt *attempt)
{
    const vk_sim_stage *stage = &world->workload->stages.items[attempt->stage];
    const vk_sim_numbers *own = &stage->tasks.items[attempt->partition].failures_ms;
    vk_sim_node *node = &world->nodes[attempt->stage];
    vk_sim_progress *progress = &node->tasks[attempt->partition];
    if (progress->failures < own->count) return own->items[progress->failures++];

    const vk_sim_numbers *faults = vk_map_get(&stage->faults, attempt->executor);
    if (!faults) return VK_SIM_UNKNOWN;
    uintptr_t past = (uintptr_t)vk_map_get(&node->faults, attempt->executor);
    if (past == faults->count ||
        progress->failures + progress->faults + 1 >= world->setup->config.max_task_failures)
        return VK_SIM_UNKNOWN;
    progress->faults++;
    vk_map_put(&node->faults, attempt->executor, (void *)(past + 1));
    return faults->items[faults->count - 1 - past];
}

void vk_sim_launch(vk_sim_world *world, const vk_task_info *info)
{
    vk_sim_outcome *outcome = world->outcome;
    uint32_t id = (uint32_t)outcome->attempts.count;
    VK_ASSERT(info->id == id); /* Nothing is queued ahead, so there are no gaps. */
    vk_sim_attempt attempt = {
        world->now_ms,   world->now_ms,      info->attempt->stage->dataset->id,
        info->partition, info->executor->id, VK_SIM_RUNNING};
    VK_PUSH(&outcome->attempts, attempt);
    world->machines.items[attempt.executor].running++;

    const vk_sim_stage *stage = &world->workload->stages.items[attempt.stage];
    const vk_sim_task *task = &stage->tasks.items[attempt.partition];
    vk_sim_progress *progress = &world->nodes[attempt.stage].tasks[attempt.partition];
    bool is_copy = info->speculative;
    outcome->copies += is_copy;
    outcome->reruns += !is_copy && (progress->has_succeeded || progress->was_lost);
    progress->was_lost = false;
    VK_SIM_TELL(world, VK_EVENT_TASK_RUNNING, .task.id = id);

    if (broken_input(world, stage) != VK_SIM_NONE) {
        vk_sim_after(world, 0, VK_SIM_TASK_LACKS_INPUT, id);
        return;
    }
    int64_t failure_ms = is_copy || info->peers ? VK_SIM_UNKNOWN : failure_of(world, &attempt);
    if (failure_ms != VK_SIM_UNKNOWN) {
        vk_sim_after(world, failure_ms, VK_SIM_TASK_FAILS, id);
    } else {
        int64_t duration_ms = duration_of(world, &attempt, is_copy);
        if (task->tail_ms && !is_copy)
            vk_sim_after(world, duration_ms - task->tail_ms, VK_SIM_TASK_FREES_SLOT, id);
        vk_sim_after(world, duration_ms, VK_SIM_TASK_SUCCEEDS, id);
    }
}

static void warm_up(vk_sim_world *world, const vk_sim_attempt *attempt)
{
    world->machines.items[attempt->executor].is_warm = true;
    vk_map_put(&world->nodes[attempt->stage].warm, attempt->executor, world);
}

void vk_sim_task_moves(vk_sim_world *world, vk_sim_happening what, uint32_t id)
{
    const vk_sim_attempt *attempt = &world->outcome->attempts.items[id];
    if (attempt->ending != VK_SIM_RUNNING) return;
    static const vk_task_metrics none;
    vk_task_end end = {id, VK_TASK_KILLED};
    if (what == VK_SIM_TASK_SUCCEEDS) {
        end.outcome = VK_TASK_SUCCEEDED;
        vk_sim_note_output(world, attempt);
    } else if (what == VK_SIM_TASK_FAILS) {
        end = (vk_task_end){id, VK_TASK_FAILED, "it failed in the recording too"};
    } else if (what == VK_SIM_TASK_LACKS_INPUT) {
        uint32_t shuffle = broken_input(world, &world->workload->stages.items[attempt->stage]);
        end = (vk_task_end){id, VK_TASK_FETCH_FAILED, "its input went with an executor",
                            .fetch = {shuffle, UINT32_MAX, VK_NO_EXECUTOR, VK_NO_TASK}};
    } else if (what == VK_SIM_TASK_FREES_SLOT) {
        end.metrics = &none;
    }
    if (what != VK_SIM_TASK_LACKS_INPUT) warm_up(world, attempt);
    VK_SIM_TELL(world,
                what == VK_SIM_TASK_FREES_SLOT ? VK_EVENT_TASK_FETCHING : VK_EVENT_TASK_ENDED,
                .task = end);
}

void vk_sim_task_ended(vk_sim_world *world, const vk_task_info *task, vk_task_outcome outcome)
{
    if (outcome == VK_TASK_RESUBMITTED) return;
    vk_sim_attempt *attempt = &world->outcome->attempts.items[task->id];
    attempt->end_ms = world->now_ms;
    attempt->ending = outcome == VK_TASK_SUCCEEDED ? VK_SIM_SUCCEEDED
                      : outcome == VK_TASK_KILLED  ? VK_SIM_KILLED
                                                   : VK_SIM_FAILED;
    world->nodes[attempt->stage].tasks[attempt->partition].was_lost =
        outcome == VK_TASK_EXECUTOR_LOST;
    world->machines.items[attempt->executor].running--;
    world->machines.items[attempt->executor].finished++;
}
