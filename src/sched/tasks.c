/* A task attempt's bookkeeping, from the slot that it takes to the one that it frees. */
#include "sched/internal.h"

enum { CACHE_LINE = 64 };

static struct bucket *bucket_of(const vk_sched *sched, vk_task_id id)
{
    return &sched->tasks[(uint64_t)id & (sched->task_buckets - 1)];
}

static void prefetch(const void *memory, size_t size)
{
    for (size_t at = 0; at < size + CACHE_LINE - 1; at += CACHE_LINE)
        __builtin_prefetch((const char *)memory + VK_MIN(at, size - 1));
}

void vk_sched_expect_end(const vk_sched *sched, vk_task_id id)
{
    const struct bucket *bucket = bucket_of(sched, id);
    if (!bucket->first) return;
    prefetch(bucket->first, offsetof(struct task, pace_link));
    prefetch(bucket->executor, offsetof(struct executor, self));
    prefetch(bucket->slot, sizeof(struct slot));
    prefetch(bucket->set, offsetof(struct task_set, link));
}

struct task *vk_sched_find_task(const vk_sched *sched, vk_task_id id)
{
    struct task *task = bucket_of(sched, id)->first;
    while (task && task->info.id != id) task = task->next;
    return task;
}

static void index_task(vk_sched *sched, struct task *task)
{
    struct bucket *bucket = bucket_of(sched, task->info.id);
    task->next = bucket->first;
    *bucket = (struct bucket){task, task->executor, task->set, &task->set->slots[task->info.index]};
}

static void grow_index(vk_sched *sched)
{
    struct bucket *old = sched->tasks;
    size_t old_buckets = sched->task_buckets;
    sched->task_buckets *= 2;
    sched->tasks = VK_NEW_ARRAY(struct bucket, sched->task_buckets);
    for (size_t i = 0; i < old_buckets; i++) {
        for (struct task *task = old[i].first, *next; task; task = next) {
            next = task->next;
            index_task(sched, task);
        }
    }
    free(old);
}

static void enrol(vk_sched *sched, struct task *task)
{
    if (++sched->task_count * 3 / 2 > sched->task_buckets) grow_index(sched);
    task->info.id = sched->next_task_id++;
    index_task(sched, task);
    task->set->waiting_since_ms = sched->now_ms;
}

struct task *vk_sched_new_task(vk_sched *sched, struct task_set *set, uint32_t index,
                               struct executor *executor)
{
    struct task *task = sched->spare_tasks;
    if (task)
        sched->spare_tasks = task->next;
    else
        task = vk_arena_alloc(&sched->task_memory, sizeof *task);
    *task = (struct task){
        .info = {.id = VK_NO_TASK,
                 .attempt = &set->info,
                 .executor = &executor->info,
                 .index = index,
                 .partition = vk_sched_partition_of(set, index),
                 .number = set->slots[index].attempts,
                 .cpus = set->profile->spec.task_cpus,
                 .launched_ms = sched->now_ms},
        .set = set,
        .executor = executor,
    };
    return task;
}

void vk_sched_recycle_tasks(vk_sched *sched)
{
    VK_EACH (entry, &sched->ended_tasks) {
        struct task *task = *entry;
        if (task->info.resources) free((void *)task->info.resources);
        task->next = sched->spare_tasks;
        sched->spare_tasks = task;
    }
    sched->ended_tasks.count = 0;
}

void vk_sched_free_tasks(vk_sched *sched)
{
    for (size_t i = 0; i < sched->task_buckets; i++)
        for (struct task *task = sched->tasks[i].first; task; task = task->next)
            VK_PUSH(&sched->ended_tasks, task);
    vk_sched_recycle_tasks(sched);
    vk_arena_free(&sched->task_memory);
    VK_VEC_FREE(&sched->ended_tasks);
    free(sched->tasks);
}

struct task *vk_sched_place(vk_sched *sched, struct task_set *set, struct executor *executor,
                            struct choice choice)
{
    struct task *task = vk_sched_new_task(sched, set, choice.index, executor);
    task->info.locality = choice.locality;
    task->info.speculative = choice.speculative;
    struct slot *slot = &set->slots[choice.index];
    task->sibling = slot->copies;
    slot->copies = task;
    set->attempts_out++;
    vk_backlog_remove(set, choice.speculative ? &set->copies : &set->pending, choice.index);
    if (!set->pending.count) vk_sched_update_hunger(sched, set);

    executor->free_cores -= (int32_t)task->info.cpus;
    if (set->profile->spec.resource_count) vk_sched_take_resources(task);
    vk_sched_update_offer(sched, executor);
    return task;
}

static void return_cores(vk_sched *sched, struct task *task)
{
    task->executor->free_cores += (int32_t)task->info.cpus;
    if (task->info.resources) vk_sched_return_resources(task);
    vk_sched_update_offer(sched, task->executor);
}

void vk_sched_free_slot(vk_sched *sched, struct task *task)
{
    return_cores(sched, task);
    if (task->executor->working) sched->offer_one = task->executor;
}

static void leave_set(vk_sched *sched, struct task *task)
{
    struct task **link = &task->set->slots[task->info.index].copies;
    while (*link != task) link = &(*link)->sibling;
    *link = task->sibling;
    task->set->attempts_out--;
    VK_PUSH(&sched->ended_tasks, task);
}

void vk_sched_unplace(vk_sched *sched, struct task *task)
{
    struct task_set *set = task->set;
    int64_t waiting_since_ms = set->waiting_since_ms;
    return_cores(sched, task);
    leave_set(sched, task);
    vk_backlog_add(set, &set->pending, task->info.index);
    vk_sched_update_hunger(sched, set);
    set->waiting_since_ms = waiting_since_ms;
}

static void take_seat(struct task *task)
{
    struct executor *executor = task->executor;
    if (executor->running++ == executor->seats.count) {
        executor->vacant_seat = (uint32_t)executor->seats.count;
        VK_PUSH(&executor->seats, (struct seat){0});
    }
    task->seat = executor->vacant_seat;
    executor->vacant_seat = executor->seats.items[task->seat].next_vacant;
    executor->seats.items[task->seat].task = task;
}

static void leave_seat(const struct task *task)
{
    struct executor *executor = task->executor;
    executor->seats.items[task->seat] = (struct seat){NULL, executor->vacant_seat};
    executor->vacant_seat = task->seat;
    executor->running--;
}

static void start(vk_sched *sched, struct task *task, enum task_state state)
{
    struct task_set *set = task->set;
    task->state = state;
    task->info.launched_ms = sched->now_ms;
    set->slots[task->info.index].attempts++;
    take_seat(task);
    if (sched->config->speculation.enabled) vk_list_append(&set->pace.running, &task->pace_link);
    vk_sched_count_running(sched, set, 1);
    VK_EMIT(sched, VK_ACTION_TASK_STARTED, .task = &task->info);
}

void vk_sched_launch(vk_sched *sched, struct task *task)
{
    enrol(sched, task);
    VK_EMIT(sched, VK_ACTION_LAUNCH, .task = &task->info);
    start(sched, task, TASK_LAUNCHING);
}

void vk_sched_queue(vk_sched *sched, struct task *task)
{
    struct executor *executor = task->executor;
    enrol(sched, task);
    task->state = TASK_QUEUED;
    if (!executor->queued.count) {
        vk_list_append(&sched->queueing, &executor->queue_link);
        executor->advanced_ms = sched->now_ms;
    }
    vk_list_append(&executor->queued, &task->link);
    VK_EMIT(sched, VK_ACTION_QUEUE, .task = &task->info);
}

static void leave_queue(vk_sched *sched, struct task *task)
{
    struct executor *executor = task->executor;
    vk_list_remove(&executor->queued, &task->link);
    if (!executor->queued.count) vk_list_remove(&sched->queueing, &executor->queue_link);
}

void vk_sched_task_running(vk_sched *sched, struct task *task)
{
    if (task->state == TASK_LAUNCHING) task->state = TASK_RUNNING;
    if (task->state != TASK_QUEUED) return;
    leave_queue(sched, task);
    task->executor->advanced_ms = sched->now_ms;
    start(sched, task, TASK_RUNNING);
    if (task->set->killed)
        vk_sched_kill(sched, task, task->set->job->interrupt, "its stage was cancelled");
}

void vk_sched_kill(vk_sched *sched, struct task *task, bool interrupt, const char *reason)
{
    if (task->state == TASK_QUEUED)
        vk_sched_revoke(sched, task);
    else if (task->executor->alive && task->state != TASK_FETCHING)
        VK_EMIT(sched, VK_ACTION_KILL, reason, .kill = {&task->info, interrupt});
}

void vk_sched_remove_task(vk_sched *sched, struct task *task)
{
    struct executor *executor = task->executor;
    struct task **link = &bucket_of(sched, task->info.id)->first;
    while (*link != task) link = &(*link)->next;
    *link = task->next;
    sched->task_count--;

    if (task->state == TASK_QUEUED) {
        leave_queue(sched, task);
    } else {
        leave_seat(task);
        if (sched->config->speculation.enabled)
            vk_list_remove(&task->set->pace.running, &task->pace_link);
        vk_sched_count_running(sched, task->set, -1);
    }
    if (task->state != TASK_FETCHING) vk_sched_free_slot(sched, task);
    executor->idle_since_ms = sched->now_ms;
    leave_set(sched, task);
}

void vk_sched_take_back(vk_sched *sched, struct task *task)
{
    vk_sched_remove_task(sched, task);
    vk_sched_requeue(sched, task->set, task->info.index);
    vk_sched_release_set_if_over(sched, task->set);
}
