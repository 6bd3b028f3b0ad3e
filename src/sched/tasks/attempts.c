/* A task attempt's bookkeeping, from the slot that it takes to the one that it frees. */
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/pools/pools.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "TaskSetManager";

enum { CACHE_LINE = 64, FIRST_BUCKETS = 64 };

void vk_tasks_init(vk_sched *sched)
{
    sched->tasks.bucket_count = FIRST_BUCKETS;
    sched->tasks.buckets = VK_NEW_ARRAY(struct bucket, sched->tasks.bucket_count);
}

static struct bucket *bucket_of(const vk_sched *sched, vk_task_id id)
{
    return &sched->tasks.buckets[(uint64_t)id & (sched->tasks.bucket_count - 1)];
}

/* Inlined with a constant size, this is a few instructions and no loop. */
static inline __attribute__((always_inline)) void prefetch(const void *memory, size_t size)
{
#pragma GCC unroll 16
    for (size_t at = 0; at < size; at += CACHE_LINE) __builtin_prefetch((const char *)memory + at);
    __builtin_prefetch((const char *)memory + size - 1);
}

void vk_task_prefetch(const vk_sched *sched, vk_task_id id)
{
    const struct bucket *bucket = bucket_of(sched, id);
    if (!bucket->first) return;
    prefetch(bucket->first, offsetof(struct task, running_link));
    prefetch(bucket->executor, offsetof(struct executor, self));
    prefetch(bucket->entry, sizeof(struct task_entry));
    prefetch(bucket->set, offsetof(struct task_set, link));
}

struct task *vk_task_find(const vk_sched *sched, vk_task_id id)
{
    struct task *task = bucket_of(sched, id)->first;
    while (task && task->info.id != id) task = task->next;
    return task;
}

static void index_task(vk_sched *sched, struct task *task)
{
    struct bucket *bucket = bucket_of(sched, task->info.id);
    task->next = bucket->first;
    *bucket =
        (struct bucket){task, task->executor, task->set, &task->set->entries[task->info.index]};
}

static void grow_index(vk_sched *sched)
{
    struct bucket *old = sched->tasks.buckets;
    size_t old_buckets = sched->tasks.bucket_count;
    sched->tasks.bucket_count *= 2;
    sched->tasks.buckets = VK_NEW_ARRAY(struct bucket, sched->tasks.bucket_count);
    for (size_t i = 0; i < old_buckets; i++) {
        for (struct task *task = old[i].first, *next; task; task = next) {
            next = task->next;
            index_task(sched, task);
        }
    }
    free(old);
}

static void assign_id(vk_sched *sched, struct task *task)
{
    if (++sched->tasks.count * 3 / 2 > sched->tasks.bucket_count) grow_index(sched);
    task->info.id = sched->tasks.next_id++;
    index_task(sched, task);
    task->set->waiting_since_ms = sched->now_ms;
}

struct task *vk_task_new(vk_sched *sched, struct task_set *set, uint32_t index,
                         struct executor *executor)
{
    struct task *task = sched->tasks.spare;
    if (task)
        sched->tasks.spare = task->next;
    else
        task = vk_arena_alloc(&sched->tasks.memory, sizeof *task);
    *task = (struct task){
        .info = {.id = VK_NO_TASK,
                 .attempt = &set->info,
                 .executor = &executor->info,
                 .index = index,
                 .partition = vk_task_set_partition_of(set, index),
                 .number = set->entries[index].attempts,
                 .cpus = set->profile->spec.task_cpus,
                 .launched_ms = sched->now_ms},
        .set = set,
        .executor = executor,
    };
    return task;
}

void vk_tasks_recycle(vk_sched *sched)
{
    VK_EACH (entry, &sched->tasks.ended) {
        struct task *task = *entry;
        if (task->info.resources) free((void *)task->info.resources);
        task->next = sched->tasks.spare;
        sched->tasks.spare = task;
    }
    sched->tasks.ended.count = 0;
}

void vk_tasks_free(vk_sched *sched)
{
    for (size_t i = 0; i < sched->tasks.bucket_count; i++)
        for (struct task *task = sched->tasks.buckets[i].first; task; task = task->next)
            VK_PUSH(&sched->tasks.ended, task);
    vk_tasks_recycle(sched);
    vk_arena_free(&sched->tasks.memory);
    VK_VEC_FREE(&sched->tasks.ended);
    free(sched->tasks.buckets);
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link) vk_task_set_free(set);
    vk_map_free(&sched->tasks.sets_by_id);
}

struct task *vk_task_assign(vk_sched *sched, struct task_set *set, struct executor *executor,
                            struct choice choice)
{
    VK_ASSERT(set->encoded && !set->zombie && executor->takes_tasks);
    VK_ASSERT(!set->entries[choice.index].done);
    struct task *task = vk_task_new(sched, set, choice.index, executor);
    task->info.locality = choice.locality;
    task->info.speculative = choice.speculative;
    struct task_entry *entry = &set->entries[choice.index];
    task->sibling = entry->copies;
    entry->copies = task;
    set->attempts_out++;
    vk_pending_remove(set, choice.speculative ? &set->speculatable : &set->pending, choice.index);
    if (!set->pending.count) vk_task_set_update_pending(sched, set);

    executor->free_cores -= (int32_t)task->info.cpus;
    if (set->profile->spec.resource_count)
        vk_executor_take_resources(executor, &set->profile->spec, &task->info);
    vk_executor_update_offer(sched, executor);
    return task;
}

static void return_cores(vk_sched *sched, struct task *task)
{
    task->executor->free_cores += (int32_t)task->info.cpus;
    if (task->info.resources)
        vk_executor_return_resources(task->executor, &task->set->profile->spec, &task->info);
    vk_executor_update_offer(sched, task->executor);
}

void vk_task_free_cores(vk_sched *sched, struct task *task)
{
    return_cores(sched, task);
    if (task->executor->active) sched->revive.one = task->executor;
}

static void leave_set(vk_sched *sched, struct task *task)
{
    struct task **link = &task->set->entries[task->info.index].copies;
    while (*link != task) link = &(*link)->sibling;
    *link = task->sibling;
    task->set->attempts_out--;
    VK_PUSH(&sched->tasks.ended, task);
}

void vk_task_unassign(vk_sched *sched, struct task *task)
{
    VK_ASSERT(task->info.id == VK_NO_TASK);
    struct task_set *set = task->set;
    int64_t waiting_since_ms = set->waiting_since_ms;
    return_cores(sched, task);
    leave_set(sched, task);
    vk_pending_add(set, &set->pending, task->info.index);
    vk_task_set_update_pending(sched, set);
    set->waiting_since_ms = waiting_since_ms;
}

static void take_slot(struct task *task)
{
    struct executor *executor = task->executor;
    if (executor->running++ == executor->slots.count) {
        executor->vacant_slot = (uint32_t)executor->slots.count;
        VK_PUSH(&executor->slots, (struct slot){0});
    }
    task->slot = executor->vacant_slot;
    executor->vacant_slot = executor->slots.items[task->slot].next_vacant;
    executor->slots.items[task->slot].task = task;
}

static void leave_slot(const struct task *task)
{
    struct executor *executor = task->executor;
    executor->slots.items[task->slot] = (struct slot){NULL, executor->vacant_slot};
    executor->vacant_slot = task->slot;
    executor->running--;
}

static const char *why_there(vk_sched *sched, const struct task *task)
{
    const struct task_set *set = task->set;
    const char *names = vk_preference_names(sched, set, task->info.index);
    if (!names) return "it has no preference";
    const struct location *first = set->preferences.items[set->preference_starts[task->info.index]];
    if (task->info.locality == VK_NODE_LOCAL && first->level == VK_PROCESS_LOCAL)
        return vk_sched_text(sched, "it prefers %s, and settles for the same host", names);
    if (task->info.locality <= VK_NODE_LOCAL) return vk_sched_text(sched, "it prefers %s", names);
    if (task->info.locality == VK_RACK_LOCAL)
        return vk_sched_text(sched, "it prefers %s, and settles for the same rack", names);
    bool could_wait = set->delay.valid & ~(1U << VK_ANY | 1U << VK_NO_PREF);
    return vk_sched_text(sched, "it prefers %s, %s", names,
                         could_wait ? "but the locality wait is over"
                                    : "where there is no executor");
}

static void log_start(vk_sched *sched, const struct task *task)
{
    const vk_task_info *info = &task->info;
    VK_INFO(sched, task->set, "Starting %s (%s, executor %s, partition %u, %s%s): %s",
            vk_task_name(sched, info), info->executor->host, info->executor->name, info->partition,
            vk_locality_name(info->locality), info->speculative ? ", speculative" : "",
            why_there(sched, task));
}

static void start(vk_sched *sched, struct task *task, enum task_state state)
{
    struct task_set *set = task->set;
    task->state = state;
    task->info.launched_ms = sched->now_ms;
    set->entries[task->info.index].attempts++;
    take_slot(task);
    if (sched->config->speculation.enabled)
        vk_list_append(&set->durations.running, &task->running_link);
    set->info.running++;
    vk_pools_count_running(sched, &set->schedulable, 1);
    if (VK_LOGS(sched, VK_SCHED_INFO)) log_start(sched, task);
    VK_EMIT(sched, VK_ACTION_TASK_STARTED, .task = &task->info);
}

void vk_task_launch(vk_sched *sched, struct task *task)
{
    VK_ASSERT(task->info.id == VK_NO_TASK);
    assign_id(sched, task);
    VK_EMIT(sched, VK_ACTION_LAUNCH, .task = &task->info);
    start(sched, task, TASK_LAUNCHING);
}

void vk_task_queue(vk_sched *sched, struct task *task)
{
    VK_ASSERT(!task->info.speculative && !task->info.resources);
    struct executor *executor = task->executor;
    assign_id(sched, task);
    task->state = TASK_QUEUED;
    if (!executor->queued.count) {
        vk_list_append(&sched->tasks.queueing, &executor->queue_link);
        executor->advanced_ms = sched->now_ms;
    }
    vk_list_append(&executor->queued, &task->link);
    VK_DEBUG(sched, task->set, "Queueing %s behind the busy slots of executor %s",
             vk_task_name(sched, &task->info), executor->info.name);
    VK_EMIT(sched, VK_ACTION_QUEUE, .task = &task->info);
}

static void leave_queue(vk_sched *sched, struct task *task)
{
    struct executor *executor = task->executor;
    vk_list_remove(&executor->queued, &task->link);
    if (!executor->queued.count) vk_list_remove(&sched->tasks.queueing, &executor->queue_link);
}

void vk_task_running(vk_sched *sched, struct task *task)
{
    if (task->state == TASK_LAUNCHING) task->state = TASK_RUNNING;
    if (task->state != TASK_QUEUED) return;
    leave_queue(sched, task);
    task->executor->advanced_ms = sched->now_ms;
    start(sched, task, TASK_RUNNING);
    if (task->set->killed)
        vk_task_kill(sched, task, task->set->interrupt, "its stage was cancelled");
}

void vk_task_kill(vk_sched *sched, struct task *task, bool interrupt, const char *reason)
{
    if (task->state == TASK_QUEUED) {
        vk_task_revoke(sched, task);
    } else if (task->executor->alive && task->state != TASK_FETCHING) {
        VK_INFO(sched, task->set, "Killing %s on executor %s: %s", vk_task_name(sched, &task->info),
                task->executor->info.name, reason);
        VK_EMIT(sched, VK_ACTION_KILL, reason, .kill = {&task->info, interrupt});
    }
}

void vk_task_remove(vk_sched *sched, struct task *task)
{
    struct executor *executor = task->executor;
    struct task **link = &bucket_of(sched, task->info.id)->first;
    while (*link != task) link = &(*link)->next;
    *link = task->next;
    sched->tasks.count--;

    if (task->state == TASK_QUEUED) {
        leave_queue(sched, task);
    } else {
        leave_slot(task);
        if (sched->config->speculation.enabled)
            vk_list_remove(&task->set->durations.running, &task->running_link);
        task->set->info.running--;
        vk_pools_count_running(sched, &task->set->schedulable, -1);
    }
    if (task->state != TASK_FETCHING) vk_task_free_cores(sched, task);
    executor->idle_since_ms = sched->now_ms;
    leave_set(sched, task);
}

void vk_task_take_back(vk_sched *sched, struct task *task)
{
    VK_ASSERT(task->state == TASK_QUEUED);
    vk_task_remove(sched, task);
    vk_task_set_requeue(sched, task->set, task->info.index);
    vk_task_set_release_if_over(sched, task->set);
}

const vk_task_info *vk_sched_task(const vk_sched *sched, vk_task_id id)
{
    const struct task *task = vk_task_find(sched, id);
    return task ? &task->info : NULL;
}
