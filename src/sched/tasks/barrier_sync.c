/* barrier() and allGather() (BAR-5). Spark: BarrierCoordinator. */
#include "base/text/text.h"
#include "sched/tasks/tasks.h"

void vk_barrier_end_sync(vk_sched *sched, struct task_set *set, const char *failure)
{
    VK_ASSERT(set->sync.arrived && (failure || set->sync.arrived == set->info.tasks));
    struct barrier_sync *sync = &set->sync;
    for (uint32_t index = 0; index < set->info.tasks; index++) {
        struct task *task = set->entries[index].copies;
        if (sync->messages[index].data)
            vk_sched_free_later(sched, (void *)sync->messages[index].data, free);
        if (!task || !task->at_barrier) continue;
        task->at_barrier = false;
        VK_EMIT(sched, VK_ACTION_BARRIER_ANSWER, failure,
                .answer = {task->info.id, task->executor->info.id, sync->messages,
                           failure ? 0 : set->info.tasks});
    }
    vk_sched_free_later(sched, sync->messages, free);
    vk_list_remove(&sched->tasks.syncs, &sync->link);
    *sync = (struct barrier_sync){0};
}

static void begin_sync(vk_sched *sched, struct task_set *set, bool gather)
{
    set->sync.gather = gather;
    set->sync.deadline_ms = vk_time_after(sched->now_ms, sched->config->barrier_sync_ms);
    set->sync.messages = VK_NEW_ARRAY(vk_bytes, set->info.tasks);
    vk_list_append(&sched->tasks.syncs, &set->sync.link);
    vk_sched_arm(sched, TIMER_SYNC, sched->config->barrier_sync_ms);
}

void vk_barrier_check_sync(vk_sched *sched, struct task_set *set)
{
    if (set->info.succeeded)
        vk_barrier_end_sync(sched, set,
                            "another task of the stage has finished without this call; every task "
                            "must call barrier() and allGather() equally often");
    else if (set->sync.arrived == set->info.tasks)
        vk_barrier_end_sync(sched, set, NULL);
}

void vk_barrier_called(vk_sched *sched, const vk_event *event)
{
    struct task *task = vk_task_find(sched, event->ask.task);
    if (!task || task->set->zombie || !task->info.peers) {
        VK_EMIT(sched, VK_ACTION_BARRIER_ANSWER, "the task is not part of a running barrier stage",
                .answer = {event->ask.task, event->ask.executor});
        return;
    }
    if (task->at_barrier) return;
    struct task_set *set = task->set;
    vk_bytes message = event->ask.message;
    vk_task_running(sched, task);
    if (!set->sync.arrived++) begin_sync(sched, set, event->ask.gather);
    task->at_barrier = true;
    if (message.size)
        set->sync.messages[task->info.index] =
            (vk_bytes){vk_memdup(message.data, message.size), message.size};
    if (event->ask.gather != set->sync.gather)
        vk_barrier_end_sync(sched, set, "some tasks called barrier() and others allGather()");
    else
        vk_barrier_check_sync(sched, set);
}

void vk_barrier_expire_syncs(vk_sched *sched)
{
    VK_LIST_EACH (set, &sched->tasks.syncs, struct task_set, sync.link) {
        if (set->sync.deadline_ms > sched->now_ms) {
            vk_sched_arm(sched, TIMER_SYNC, set->sync.deadline_ms - sched->now_ms);
            return;
        }
        vk_barrier_end_sync(sched, set,
                            vk_sched_text(sched,
                                          "only %u of %u tasks reached the barrier within %s "
                                          "(spark.barrier.sync.timeout)",
                                          set->sync.arrived, set->info.tasks,
                                          vk_show_time(sched->config->barrier_sync_ms).text));
    }
}
