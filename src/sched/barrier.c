/* Barrier stages: which graphs may be one (BAR-1), and barrier() and allGather() (BAR-5). */
#include "base/text/text.h"
#include "sched/internal.h"

static bool joins_two_barriers(const struct stage *stage)
{
    vk_map behind_barrier = {0};
    bool found = false;
    for (size_t i = stage->datasets.count; i-- && !found;) {
        const vk_dataset *dataset = stage->datasets.items[i];
        uint32_t parents = 0;
        for (uint32_t p = 0; dataset->layout != VK_LAYOUT_SHUFFLE && p < dataset->parent_count; p++)
            parents += vk_map_number(&behind_barrier, dataset->parents[p]->id) != 0;
        vk_map_set_number(&behind_barrier, dataset->id, dataset->barrier || parents);
        found = parents > 1;
    }
    vk_map_free(&behind_barrier);
    return found;
}

bool vk_sched_check_barrier(const vk_sched *sched, const struct stage *stage, vk_error *err)
{
    if (sched->config->allocation.enabled)
        return vk_fail(err, VK_UNSUPPORTED,
                       "a barrier stage cannot run with spark.dynamicAllocation.enabled");
    VK_EACH (dataset, &stage->datasets)
        if ((*dataset)->partitions != stage->info.partitions)
            return vk_fail(err, VK_UNSUPPORTED,
                           "a barrier stage must run every partition of its RDDs, but this one has "
                           "%u tasks and an RDD with %u partitions; union(), coalesce(), first() "
                           "and take() cannot be part of it",
                           stage->info.partitions, (*dataset)->partitions);
    if (joins_two_barriers(stage))
        return vk_fail(err, VK_UNSUPPORTED, "an RDD cannot read two barrier RDDs in one stage");
    return true;
}

bool vk_sched_barrier_fits(const vk_sched *sched, const struct stage *stage, vk_error *err)
{
    uint32_t slots = vk_sched_cluster_slots(sched, stage->profile);
    return slots >= stage->info.partitions ||
           vk_fail(err, VK_LIMIT,
                   "a barrier stage needs %u slots at once and the cluster has %u; "
                   "add executors or use fewer partitions",
                   stage->info.partitions, slots);
}

void vk_sched_end_sync(vk_sched *sched, struct task_set *set, const char *failure)
{
    struct barrier_sync *sync = &set->sync;
    for (uint32_t index = 0; index < set->info.tasks; index++) {
        struct task *task = set->slots[index].copies;
        if (sync->messages[index].data)
            vk_sched_retire(sched, (void *)sync->messages[index].data, free);
        if (!task || !task->at_barrier) continue;
        task->at_barrier = false;
        VK_EMIT(sched, VK_ACTION_BARRIER_ANSWER, failure,
                .answer = {task->info.id, task->executor->info.id, sync->messages,
                           failure ? 0 : set->info.tasks});
    }
    vk_sched_retire(sched, sync->messages, free);
    vk_list_remove(&sched->syncs, &sync->link);
    *sync = (struct barrier_sync){0};
}

static void begin_sync(vk_sched *sched, struct task_set *set, bool gather)
{
    set->sync.gather = gather;
    set->sync.deadline_ms = vk_time_after(sched->now_ms, sched->config->barrier_sync_ms);
    set->sync.messages = VK_NEW_ARRAY(vk_bytes, set->info.tasks);
    vk_list_append(&sched->syncs, &set->sync.link);
    vk_sched_arm(sched, TIMER_SYNC, sched->config->barrier_sync_ms);
}

void vk_sched_check_sync(vk_sched *sched, struct task_set *set)
{
    if (set->info.succeeded)
        vk_sched_end_sync(sched, set,
                          "another task of the stage has finished without this call; every task "
                          "must call barrier() and allGather() equally often");
    else if (set->sync.arrived == set->info.tasks)
        vk_sched_end_sync(sched, set, NULL);
}

void vk_sched_barrier_called(vk_sched *sched, const vk_event *event)
{
    struct task *task = vk_sched_find_task(sched, event->ask.task);
    if (!task || task->set->zombie || !task->info.peers) {
        VK_EMIT(sched, VK_ACTION_BARRIER_ANSWER, "the task is not part of a running barrier stage",
                .answer = {event->ask.task, event->ask.executor});
        return;
    }
    if (task->at_barrier) return;
    struct task_set *set = task->set;
    vk_bytes message = event->ask.message;
    vk_sched_task_running(sched, task);
    if (!set->sync.arrived++) begin_sync(sched, set, event->ask.gather);
    task->at_barrier = true;
    if (message.size)
        set->sync.messages[task->info.index] =
            (vk_bytes){vk_memdup(message.data, message.size), message.size};
    if (event->ask.gather != set->sync.gather)
        vk_sched_end_sync(sched, set, "some tasks called barrier() and others allGather()");
    else
        vk_sched_check_sync(sched, set);
}

void vk_sched_expire_syncs(vk_sched *sched)
{
    VK_LIST_EACH (set, &sched->syncs, struct task_set, sync.link) {
        if (set->sync.deadline_ms > sched->now_ms) {
            vk_sched_arm(sched, TIMER_SYNC, set->sync.deadline_ms - sched->now_ms);
            return;
        }
        vk_sched_end_sync(sched, set,
                          vk_sched_say(sched,
                                       "only %u of %u tasks reached the barrier within %s "
                                       "(spark.barrier.sync.timeout)",
                                       set->sync.arrived, set->info.tasks,
                                       vk_show_time(sched->config->barrier_sync_ms).text));
    }
}

/* The cluster can shrink after BAR-2 has let a job in. The stage gets as long again to fit. */
void vk_sched_check_barriers_fit(vk_sched *sched)
{
    if (!sched->hungry_barriers) return;
    vk_sched_arm(sched, TIMER_SHRUNK, sched->config->barrier_check_ms);
    VK_LIST_EACH (set, &sched->sets, struct task_set, link) {
        if (!set->stage->info.barrier || !set->rank.hungry) continue;
        vk_error err;
        if (vk_sched_barrier_fits(sched, set->stage, &err)) {
            set->slot_checks = 0;
        } else if (++set->slot_checks >= sched->config->barrier_max_checks) {
            vk_sched_abort_stage(sched, set->stage, err.message);
            return; /* That may have ended the next set too. */
        }
    }
}
