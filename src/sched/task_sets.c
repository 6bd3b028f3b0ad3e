/* The tasks of one stage attempt: which are pending and which are done. */
#include "base/text/text.h"
#include "sched/internal.h"

#include <stdio.h>

enum {
    LARGE_TASK_BYTES = 1000 << 10,
    /* Up to this many blocks, map tasks report their sizes even if nobody has asked yet. */
    SMALL_SHUFFLE_BLOCKS = 1 << 20,
};

static bool is_finished(const struct stage *stage, uint32_t position)
{
    return stage->output ? stage->output->outputs[position].writer != VK_NO_TASK
                         : stage->jobs.items[0]->is_delivered[position];
}

static void make_slots(struct task_set *set)
{
    const struct stage *stage = set->stage;
    uint32_t finished = stage->output ? stage->output->info.available : set->job->delivered;
    set->slots = VK_NEW_ARRAY(struct slot, stage->info.partitions - finished + 1);
    for (uint32_t position = 0; position < stage->info.partitions; position++)
        if (!is_finished(stage, position)) set->slots[set->info.tasks++].position = position;
}

static bool wants_reducer_bytes(const struct stage *stage)
{
    if (!stage->output) return false;
    VK_EACH (job, &stage->jobs)
        if ((*job)->final == stage) return true;
    return (uint64_t)stage->info.partitions * stage->output->reducers <= SMALL_SHUFFLE_BLOCKS;
}

struct task_set *vk_sched_new_set(vk_sched *sched, struct stage *stage)
{
    struct task_set *set = VK_NEW(struct task_set);
    struct job *job = stage->jobs.items[0];
    struct pool *pool = vk_sched_pool_for(sched, job);
    set->stage = stage;
    set->job = job;
    job->references++;
    set->profile = stage->profile;
    set->basis = sched->changes;
    set->info = (vk_attempt_info){
        .stage = &stage->info,
        .number = stage->info.attempts++,
        .job = &job->info,
        .pool = pool->rank.name,
        .epoch = sched->epoch,
        .wants_reducer_bytes = wants_reducer_bytes(stage),
        .submitted_ms = sched->now_ms,
    };
    snprintf(set->name, sizeof set->name, "TaskSet_%u.%u", stage->info.id, set->info.number);
    set->rank = (struct rank){.weight = 1,
                              .parent = pool,
                              .age = vk_map_key(job->info.id, stage->info.id),
                              .initials = vk_rank_initials(set->name + strlen("TaskSet_")),
                              .name = set->name};
    pool->task_sets++;
    make_slots(set);
    set->answered = !set->info.tasks;
    vk_sched_locate_tasks(sched, set);
    vk_list_append(&sched->sets, &set->link);
    vk_list_append(&stage->sets, &set->stage_link);
    vk_map_put(&sched->sets_by_id, vk_map_key(stage->info.id, set->info.number), set);
    return set;
}

void vk_sched_free_set(void *item)
{
    struct task_set *set = item;
    VK_MAP_EACH (slot, &set->history) {
        VK_VEC_FREE((vk_past_attempts *)slot->value);
        free(slot->value);
    }
    VK_STRMAP_EACH (entry, &set->errors) free(entry->value);
    vk_strmap_free(&set->errors);
    vk_map_free(&set->history);
    vk_map_free(&set->failed_at);
    vk_backlog_free(&set->pending);
    vk_backlog_free(&set->copies);
    VK_VEC_FREE(&set->preferences);
    VK_VEC_FREE(&set->pace.lower);
    VK_VEC_FREE(&set->pace.upper);
    free(set->preference_starts);
    free(set->slots);
    free((void *)set->peers);
    vk_sched_release_job(set->job); /* Which holds the stage. */
    free(set);
}

void vk_sched_release_set_if_over(vk_sched *sched, struct task_set *set)
{
    if (!set->zombie || !set->answered || set->attempts_out) return;
    if (!vk_map_remove(&sched->sets_by_id, vk_map_key(set->stage->info.id, set->info.number)))
        return;
    vk_sched_reorder(sched);
    set->rank.parent->task_sets--;
    vk_list_remove(&sched->sets, &set->link);
    vk_list_remove(&set->stage->sets, &set->stage_link);
    VK_EMIT(sched, VK_ACTION_STAGE_RELEASED, .attempt = &set->info);
    vk_sched_retire(sched, set, vk_sched_free_set);
}

void vk_sched_update_hunger(vk_sched *sched, struct task_set *set)
{
    bool hungry = !set->zombie && (set->pending.count || set->copies.count);
    if (hungry == set->rank.hungry) return;
    set->rank.hungry = hungry;
    vk_sched_rank_changed(sched, &set->rank);
    sched->hungry_sets += hungry ? 1 : -1;
    if (set->stage->info.barrier) sched->hungry_barriers += hungry ? 1 : -1;
    if (hungry) {
        set->waiting_since_ms = sched->now_ms;
        vk_sched_arm(sched, TIMER_REVIVE, sched->config->revive_ms);
        vk_sched_revoke_rivals(sched, set);
    } else {
        vk_sched_clear_unschedulable(sched, set);
    }
}

void vk_sched_make_zombie(vk_sched *sched, struct task_set *set)
{
    set->zombie = true;
    vk_sched_update_hunger(sched, set);
    vk_sched_backlog_changed(sched);
    vk_sched_revoke_set(sched, set);
    if (set->sync.arrived) vk_sched_end_sync(sched, set, "the stage attempt has ended");
}

/* LIM-1. Returns why the tasks cannot be sent, or NULL. */
static const char *check_task_size(vk_sched *sched, const struct task_set *set, int64_t bytes)
{
    uint32_t stage = set->stage->info.id;
    int64_t limit = sched->config->max_message_bytes;
    if (bytes >= limit)
        return vk_sched_say(sched,
                            "a task of stage %u is %lld bytes when encoded, and must be below "
                            "spark.rpc.message.maxSize (%lld bytes). Raise that setting, use more "
                            "partitions, or broadcast large values",
                            stage, (long long)bytes, (long long)limit);
    if (bytes > LARGE_TASK_BYTES)
        VK_EMIT(sched, VK_ACTION_WARNING,
                vk_sched_say(sched, "Stage %u has a very large task (%s); over %s is slow to send",
                             stage, vk_show_size(bytes).text, vk_show_size(LARGE_TASK_BYTES).text));
    return NULL;
}

static void open_set(vk_sched *sched, struct task_set *set)
{
    const vk_sched_config *config = sched->config;
    vk_backlog_fill(set);
    vk_delay_start(sched, set);
    vk_sched_update_hunger(sched, set);
    sched->offer_all = true;
    if (config->speculation.enabled)
        vk_sched_arm(sched, TIMER_SPECULATION, config->speculation.interval_ms);
    if (set->stage->info.barrier) vk_sched_arm(sched, TIMER_SHRUNK, config->barrier_check_ms);
    if (!config->local && !sched->next_task_id)
        vk_sched_arm(sched, TIMER_STARVATION, config->starvation_ms);
}

void vk_sched_stage_encoded(vk_sched *sched, const vk_event *event)
{
    struct task_set *set =
        vk_map_get(&sched->sets_by_id, vk_map_key(event->encoded.stage, event->encoded.attempt));
    if (!set || set->answered) return;
    set->answered = true;
    set->info.user = event->encoded.user;
    if (set->zombie) {
        vk_sched_release_set_if_over(sched, set);
        return;
    }
    const char *error = event->encoded.error;
    if (!error) error = check_task_size(sched, set, event->encoded.task_bytes);
    if (error)
        vk_sched_abort_stage(sched, set->stage, error);
    else
        open_set(sched, set);
}

/* Makes a task pending again, unless it is done or a copy of it is still out. */
void vk_sched_requeue(vk_sched *sched, struct task_set *set, uint32_t index)
{
    const struct slot *slot = &set->slots[index];
    if (set->zombie || !set->answered || slot->copies || slot->done) return;
    vk_backlog_remove(set, &set->copies, index);
    vk_backlog_add(set, &set->pending, index);
    vk_sched_update_hunger(sched, set);
    sched->offer_all = true;
}

void vk_sched_mark_done(vk_sched *sched, struct task_set *set, uint32_t index)
{
    struct slot *slot = &set->slots[index];
    if (slot->done) return;
    slot->done = true;
    slot->failures = 0;
    set->info.succeeded++;
    if (!vk_backlog_holds(&set->pending, index) && !vk_backlog_holds(&set->copies, index)) return;
    vk_backlog_remove(set, &set->pending, index);
    vk_backlog_remove(set, &set->copies, index);
    vk_sched_update_hunger(sched, set);
    vk_sched_backlog_changed(sched);
}

/* FAIL-11. The tasks of a barrier stage cannot run alone, so that one reruns when it ends. */
void vk_sched_output_lost(vk_sched *sched, struct stage *stage, uint32_t map, vk_task_id writer,
                          struct executor *executor)
{
    struct task_set *set = stage->live;
    uint32_t index = set && !stage->info.barrier ? vk_sched_index_of(set, map) : VK_NO_INDEX;
    if (index == VK_NO_INDEX || !set->slots[index].done) return;
    struct slot *slot = &set->slots[index];
    if (slot->done_here) {
        struct task *task = vk_sched_new_task(sched, set, index, executor);
        task->info.id = writer;
        task->info.number = slot->attempts - 1;
        VK_PUSH(&sched->ended_tasks, task);
        VK_EMIT(sched, VK_ACTION_TASK_ENDED, "its output was lost",
                .end = {&task->info, VK_TASK_RESUBMITTED});
    }
    slot->done = slot->done_here = false;
    set->info.succeeded--;
    vk_sched_requeue(sched, set, index);
}

uint32_t vk_sched_index_of(const struct task_set *set, uint32_t position)
{
    uint32_t low = 0, high = set->info.tasks;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (set->slots[middle].position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->info.tasks && set->slots[low].position == position ? low : VK_NO_INDEX;
}

uint32_t vk_sched_partition_of(const struct task_set *set, uint32_t index)
{
    uint32_t position = set->slots[index].position;
    bool listed = !set->stage->info.shuffle && set->job->partitions;
    return listed ? set->job->partitions[position] : position;
}
