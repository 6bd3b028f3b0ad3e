/* The tasks of one stage attempt: which are pending and which are done. */
#include "base/text/text.h"
#include "sched/log.h"
#include "sched/pools/pools.h"
#include "sched/tasks/tasks.h"

#include <stdio.h>

static const char logger[] = "TaskSetManager";

enum { LARGE_TASK_BYTES = 1000 << 10 };

struct task_set *vk_task_set_new(vk_sched *sched, const vk_attempt_info *attempt,
                                 struct task_entry *entries, struct profile *profile)
{
    struct task_set *set = VK_NEW(struct task_set);
    struct pool *pool = vk_pool_for_job(sched, attempt->job);
    uint32_t stage = attempt->stage->id;
    set->info = *attempt;
    set->info.pool = pool->schedulable.name;
    set->entries = entries;
    set->profile = profile;
    set->encoded = !attempt->tasks;
    snprintf(set->name, sizeof set->name, "TaskSet_%u.%u", attempt->stage->label, attempt->number);
    set->schedulable =
        (struct schedulable){.weight = 1,
                             .parent = pool,
                             .priority = vk_map_key(attempt->job->id, stage),
                             .name_prefix = vk_pools_name_prefix(set->name + strlen("TaskSet_")),
                             .name = set->name};
    pool->task_sets++;
    VK_INFO(sched, set, "Adding task set %u.%u with %u tasks and resource profile %u to %s%s",
            attempt->stage->label, attempt->number, attempt->tasks, profile->spec.id,
            set->info.pool ? "pool " : "the FIFO queue", set->info.pool ? set->info.pool : "");
    vk_list_append(&sched->tasks.sets, &set->link);
    vk_map_put(&sched->tasks.sets_by_id, vk_map_key(stage, attempt->number), set);
    return set;
}

struct task_set *vk_task_set_find(const vk_sched *sched, uint32_t stage, uint32_t attempt)
{
    return vk_map_get(&sched->tasks.sets_by_id, vk_map_key(stage, attempt));
}

struct task_set *vk_task_set_first_in_line(vk_sched *sched)
{
    struct schedulable *first = vk_pools_first(sched);
    return first ? VK_CONTAINER(first, struct task_set, schedulable) : NULL;
}

void vk_task_set_free(void *item)
{
    struct task_set *set = item;
    VK_MAP_EACH (pair, &set->history) {
        VK_VEC_FREE((vk_past_attempts *)pair->value);
        free(pair->value);
    }
    VK_STRMAP_EACH (entry, &set->errors) free(entry->value);
    vk_strmap_free(&set->errors);
    vk_map_free(&set->history);
    vk_map_free(&set->failed_at);
    vk_pending_free(&set->pending);
    vk_pending_free(&set->speculatable);
    VK_VEC_FREE(&set->preferences);
    VK_VEC_FREE(&set->durations.lower);
    VK_VEC_FREE(&set->durations.upper);
    free(set->preference_starts);
    free(set->entries);
    free((void *)set->peers);
    set->owner.dispose(set->owner.item);
    free(set);
}

void vk_task_set_release_if_over(vk_sched *sched, struct task_set *set)
{
    if (!set->zombie || !set->encoded || set->attempts_out) return;
    if (!vk_map_remove(&sched->tasks.sets_by_id, vk_map_key(set->info.stage->id, set->info.number)))
        return;
    vk_pools_sort(sched);
    set->schedulable.parent->task_sets--;
    vk_list_remove(&sched->tasks.sets, &set->link);
    VK_EMIT(sched, VK_ACTION_STAGE_RELEASED, .attempt = &set->info);
    vk_sched_free_later(sched, set, vk_task_set_free);
}

void vk_task_set_update_pending(vk_sched *sched, struct task_set *set)
{
    bool has_pending = !set->zombie && (set->pending.count || set->speculatable.count);
    if (has_pending == set->schedulable.has_pending) return;
    set->schedulable.has_pending = has_pending;
    vk_pools_note_change(sched, &set->schedulable);
    sched->tasks.pending_sets += has_pending ? 1 : -1;
    if (set->info.stage->barrier) sched->tasks.pending_barriers += has_pending ? 1 : -1;
    if (has_pending) {
        set->waiting_since_ms = sched->now_ms;
        vk_sched_arm(sched, TIMER_REVIVE, sched->config->revive_ms);
        vk_tasks_revoke_for(sched, set);
    } else {
        vk_exclusion_clear_unschedulable(sched, set);
    }
}

void vk_task_set_make_zombie(vk_sched *sched, struct task_set *set)
{
    VK_ASSERT(!set->zombie);
    set->zombie = true;
    vk_task_set_update_pending(sched, set);
    vk_tasks_revoke_set(sched, set);
    if (set->sync.arrived) vk_barrier_end_sync(sched, set, "the stage attempt has ended");
}

/* LIM-1. Returns why the tasks cannot be sent, or NULL. */
static const char *check_task_size(vk_sched *sched, const struct task_set *set, int64_t bytes)
{
    uint32_t stage = set->info.stage->label;
    int64_t limit = sched->config->max_message_bytes;
    if (bytes >= limit)
        return vk_sched_text(sched,
                             "a task of stage %u is %lld bytes when encoded, and must be below "
                             "spark.rpc.message.maxSize (%lld bytes). Raise that setting, use more "
                             "partitions, or broadcast large values",
                             stage, (long long)bytes, (long long)limit);
    if (bytes > LARGE_TASK_BYTES)
        VK_WARN(sched, set, "Stage %u has a very large task (%s); over %s is slow to send", stage,
                vk_show_size(bytes).text, vk_show_size(LARGE_TASK_BYTES).text);
    return NULL;
}

static void open_set(vk_sched *sched, struct task_set *set)
{
    const vk_sched_config *config = sched->config;
    vk_pending_fill(set);
    vk_delay_start(sched, set);
    vk_task_set_update_pending(sched, set);
    sched->revive.all = true;
    if (config->speculation.enabled)
        vk_sched_arm(sched, TIMER_SPECULATION, config->speculation.interval_ms);
    if (set->info.stage->barrier) vk_sched_arm(sched, TIMER_BARRIER_FIT, config->barrier_check_ms);
    if (!config->local && !sched->tasks.next_id)
        vk_sched_arm(sched, TIMER_STARVATION, config->starvation_ms);
}

const char *vk_task_set_open(vk_sched *sched, struct task_set *set, const vk_event *encoded)
{
    if (set->encoded) return NULL;
    set->encoded = true;
    set->info.user = encoded->encoded.user;
    if (set->zombie) {
        vk_task_set_release_if_over(sched, set);
        return NULL;
    }
    const char *error = encoded->encoded.error;
    if (!error) error = check_task_size(sched, set, encoded->encoded.task_bytes);
    if (!error) open_set(sched, set);
    return error;
}

void vk_task_set_kill(vk_sched *sched, struct task_set *set, bool interrupt, const char *reason)
{
    if (set->killed) return;
    set->killed = true;
    for (uint32_t index = 0; set->attempts_out && index < set->info.tasks; index++)
        for (struct task *task = set->entries[index].copies; task; task = task->sibling)
            vk_task_kill(sched, task, interrupt, reason);
}

void vk_task_set_requeue(vk_sched *sched, struct task_set *set, uint32_t index)
{
    const struct task_entry *entry = &set->entries[index];
    if (set->zombie || !set->encoded || entry->copies || entry->done) return;
    vk_pending_remove(set, &set->speculatable, index);
    vk_pending_add(set, &set->pending, index);
    vk_task_set_update_pending(sched, set);
    sched->revive.all = true;
}

void vk_task_set_mark_done(vk_sched *sched, struct task_set *set, uint32_t index)
{
    struct task_entry *entry = &set->entries[index];
    if (entry->done) return;
    entry->done = true;
    entry->failures = 0;
    set->info.succeeded++;
    if (!vk_pending_holds(&set->pending, index) && !vk_pending_holds(&set->speculatable, index))
        return;
    vk_pending_remove(set, &set->pending, index);
    vk_pending_remove(set, &set->speculatable, index);
    vk_task_set_update_pending(sched, set);
}

/* FAIL-11. The tasks of a barrier stage cannot run alone, so that one reruns when it ends. */
void vk_task_set_output_lost(vk_sched *sched, struct task_set *set, uint32_t map, vk_task_id writer,
                             struct executor *executor)
{
    uint32_t index = set->info.stage->barrier ? VK_NO_INDEX : vk_task_set_index_of(set, map);
    if (index == VK_NO_INDEX || !set->entries[index].done) return;
    struct task_entry *entry = &set->entries[index];
    if (entry->done_here) {
        struct task *task = vk_task_new(sched, set, index, executor);
        task->info.id = writer;
        task->info.number = entry->attempts - 1;
        VK_PUSH(&sched->tasks.ended, task);
        VK_EMIT(sched, VK_ACTION_TASK_ENDED, "its output was lost",
                .end = {&task->info, VK_TASK_RESUBMITTED});
    }
    VK_INFO(sched, set,
            "Resubmitting task %u in stage %u.%u, whose map output on executor %s was lost", index,
            set->info.stage->label, set->info.number, executor->info.name);
    entry->done = entry->done_here = false;
    set->info.succeeded--;
    vk_task_set_requeue(sched, set, index);
}

uint32_t vk_task_set_index_of(const struct task_set *set, uint32_t position)
{
    uint32_t low = 0, high = set->info.tasks;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (set->entries[middle].position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->info.tasks && set->entries[low].position == position ? low : VK_NO_INDEX;
}

uint32_t vk_task_set_partition_of(const struct task_set *set, uint32_t index)
{
    uint32_t position = set->entries[index].position;
    return set->partitions ? set->partitions[position] : position;
}

const vk_attempt_info *vk_sched_next_attempt(const vk_sched *sched, const vk_attempt_info *after)
{
    vk_link *link =
        after ? VK_CONTAINER(after, struct task_set, info)->link.next : sched->tasks.sets.first;
    for (; link; link = link->next) {
        const struct task_set *set = VK_CONTAINER(link, struct task_set, link);
        if (!set->zombie) return &set->info;
    }
    return NULL;
}
