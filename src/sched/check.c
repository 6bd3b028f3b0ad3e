/* The invariants that hold between any two steps. Each count and index that a module keeps for
 * speed is worked out again here the slow way. */
#include "sched/executors/executors.h"
#include "sched/tasks/tasks.h"

static void check_cores(const struct executor *executor)
{
    int64_t booked = 0;
    uint32_t running = 0;
    VK_EACH (slot, &executor->slots) {
        const struct task *task = slot->task;
        if (!task) continue;
        VK_ASSERT(task->executor == executor && task->state != TASK_QUEUED);
        running++;
        if (task->state != TASK_FETCHING) booked += task->info.cpus;
    }
    VK_LIST_EACH (task, &executor->queued, struct task, link) {
        VK_ASSERT(task->executor == executor && task->state == TASK_QUEUED);
        booked += task->info.cpus;
    }
    VK_ASSERT(running == executor->running);
    VK_ASSERT(executor->free_cores == executor->info.cores - booked);
}

static void check_executor(const vk_sched *sched, const struct executor *executor)
{
    const struct executors *executors = &sched->executors;
    VK_ASSERT(!executor->active ||
              (executor->alive && !executor->dismissed && !executor->decommissioned));
    VK_ASSERT(executor->takes_tasks ==
              (executor->active && !executor->excluded && !executor->host->excluded));
    bool offers =
        executor->takes_tasks && executor->free_cores >= (int64_t)executors->fewest_task_cpus;
    VK_ASSERT(offers == (executor->free_at != VK_NO_INDEX));
    VK_ASSERT(!offers || executors->free.items[executor->free_at] == executor);
    check_cores(executor);
    if (executor->alive) return;
    VK_ASSERT(vk_executor_is_idle(executor) && !executor->blocks.count);
    VK_ASSERT(sched->config->shuffle_service || !executor->output_groups.count); /* FAIL-10 */
}

static void check_executors(const vk_sched *sched)
{
    size_t alive = 0, cores = 0, offering = 0, queueing = 0, tasks = 0;
    VK_MAP_EACH (pair, &sched->executors.by_id) {
        const struct executor *executor = pair->value;
        check_executor(sched, executor);
        alive += executor->alive;
        cores += executor->alive ? executor->info.cores : 0;
        offering += executor->free_at != VK_NO_INDEX;
        queueing += executor->queued.count > 0;
        tasks += executor->running + executor->queued.count;
    }
    VK_ASSERT(alive == sched->executors.alive.count && cores == sched->executors.cores);
    VK_ASSERT(offering == sched->executors.free.count);
    VK_ASSERT(queueing == sched->tasks.queueing.count && tasks == sched->tasks.count);
}

static void check_shuffle(const struct shuffle *shuffle)
{
    uint32_t available = 0, grouped = 0;
    for (uint32_t map = 0; map < shuffle->info.maps; map++) {
        if (shuffle->outputs[map].writer == VK_NO_TASK) continue;
        VK_ASSERT(vk_map_get(&shuffle->output_groups, shuffle->outputs[map].executor));
        available++;
    }
    VK_MAP_EACH (pair, &shuffle->output_groups)
        grouped += ((const struct output_group *)pair->value)->count;
    VK_ASSERT(available == shuffle->info.available && available == grouped);
    VK_ASSERT(!shuffle->stage || shuffle->stage->output == shuffle); /* DAG-5 */
}

/* A live set never loses a task: each is done, pending or out. */
static void check_entry(const struct task_set *set, uint32_t index)
{
    const struct task_entry *entry = &set->entries[index];
    bool pending = vk_pending_holds(&set->pending, index);
    VK_ASSERT(!index || entry[-1].position < entry->position);
    VK_ASSERT(entry->done || !entry->done_here);
    VK_ASSERT(!pending || (!entry->done && !entry->copies));
    VK_ASSERT(set->zombie || !set->encoded || entry->done || pending || entry->copies);
}

static void check_set(const vk_sched *sched, const struct task_set *set)
{
    uint32_t done = 0, pending = 0, speculatable = 0, out = 0, running = 0;
    for (uint32_t index = 0; index < set->info.tasks; index++) {
        check_entry(set, index);
        done += set->entries[index].done;
        pending += vk_pending_holds(&set->pending, index);
        speculatable += vk_pending_holds(&set->speculatable, index);
        for (const struct task *task = set->entries[index].copies; task; task = task->sibling) {
            VK_ASSERT(task->set == set && task->info.index == index);
            VK_ASSERT(vk_task_find(sched, task->info.id) == task);
            out++;
            running += task->state != TASK_QUEUED;
        }
    }
    VK_ASSERT(done == set->info.succeeded && out == set->attempts_out);
    VK_ASSERT(pending == set->pending.count && speculatable == set->speculatable.count);
    VK_ASSERT(running == set->info.running && running == set->schedulable.running);
    VK_ASSERT(set->schedulable.has_pending == (!set->zombie && (pending || speculatable)));
    VK_ASSERT(set->schedulable.stale || set->schedulable.listed == set->schedulable.has_pending);
    VK_ASSERT(set->zombie == (set->stage->live != set)); /* TSK-1: one live set for a stage. */
    VK_ASSERT(!set->zombie || !set->encoded || out);     /* TSK-2: it leaves with its last task. */
}

static void check_sets(const vk_sched *sched)
{
    size_t pending = 0, barriers = 0, unschedulable = 0, out = 0;
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link) {
        check_set(sched, set);
        pending += set->schedulable.has_pending;
        barriers += set->schedulable.has_pending && set->info.stage->barrier;
        unschedulable += set->unschedulable;
        out += set->attempts_out;
    }
    const struct tasks *tasks = &sched->tasks;
    VK_ASSERT(pending == tasks->pending_sets && barriers == tasks->pending_barriers);
    VK_ASSERT(unschedulable == tasks->unschedulable_sets && out == tasks->count);
    VK_ASSERT(tasks->sets.count == tasks->sets_by_id.count);
    VK_ASSERT(!pending || sched->due_ms[TIMER_REVIVE] != VK_NEVER); /* TSK-3 */
}

/* FAIR-2 */
static void check_pool(const vk_sched *sched, const struct pool *pool)
{
    uint32_t running = 0, sets = 0;
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link) {
        if (set->schedulable.parent != pool) continue;
        running += set->info.running;
        sets++;
    }
    VK_ASSERT(running == pool->schedulable.running && sets == pool->task_sets);
}

static void check_stage(const vk_sched *sched, const struct stage *stage)
{
    VK_ASSERT(stage->jobs.count && stage->state != STAGE_FORGOTTEN); /* DAG-13 */
    VK_ASSERT((stage->state == STAGE_RUNNING) == (stage->live != NULL));
    VK_ASSERT(stage->state != STAGE_WAITING || stage->awaited);
    VK_ASSERT(stage->state != STAGE_RETRYING || sched->due_ms[TIMER_RETRY] != VK_NEVER);
    VK_EACH (job, &stage->jobs)
        VK_ASSERT(vk_map_get(&sched->dag.jobs_by_id, (*job)->info.id) == *job);
    VK_EACH (parent, &stage->parent_ids)
        VK_ASSERT(*parent < stage->info.id || stage->restored); /* DAG-4 */
    VK_ASSERT(!stage->info.truncated.count || !(stage->info.barrier || sched->outputs.changes));
}

/* An active job is never left with nothing that would move it on. */
static void check_job(const vk_sched *sched, const struct job *job)
{
    VK_ASSERT(job->started != vk_list_holds(&sched->dag.awaiting_slots, &job->slot_link));
    VK_ASSERT(!job->started || job->final->state != STAGE_IDLE);
    uint32_t delivered = 0;
    for (uint32_t position = 0; position < job->positions; position++)
        delivered += job->is_delivered[position];
    VK_ASSERT(delivered == job->delivered && (job->map_stage || delivered < job->positions));
}

void vk_sched_check(const vk_sched *sched)
{
    /* A step finishes what its event began. */
    VK_ASSERT(!sched->revive.all && !sched->revive.one && !sched->dag.to_submit.count);
    VK_ASSERT(!sched->outputs.lost.count);
    VK_ASSERT(!sched->placement.assigned.count && !sched->placement.partly_placed.count);
    for (int timer = 0; timer < TIMER_COUNT; timer++)
        VK_ASSERT(sched->next_due_ms <= sched->due_ms[timer]);

    check_executors(sched);
    VK_MAP_EACH (pair, &sched->outputs.shuffles) check_shuffle(pair->value);
    VK_EACH (pool, &sched->pools.named) check_pool(sched, *pool);
    check_sets(sched);
    VK_MAP_EACH (pair, &sched->dag.stages) check_stage(sched, pair->value);
    VK_LIST_EACH (job, &sched->dag.jobs, struct job, link) check_job(sched, job);
}
