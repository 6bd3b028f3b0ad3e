/* A stage's life: idle, waiting for parents, running an attempt, or about to be retried.
 * A waiting stage is on the waiter list of each shuffle that it lacks (COST-6). */
#include "sched/internal.h"

enum { RETRY_DELAY_MS = 200 };

static void set_state(vk_sched *sched, struct stage *stage, enum stage_state state)
{
    stage->state = state;
    stage->state_ms = sched->now_ms;
}

static int compare_falling(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a < b) - (a > b);
}

/* Makes the stage wait for the parents that it lacks, if any, and has them submitted (DAG-7). */
static bool wait_for_parents(vk_sched *sched, struct stage *stage)
{
    if (!stage->inputs.count) return false;
    vk_dataset_list needed = {0};
    vk_sched_walk_stage(sched, stage->info.dataset, true, &needed);
    stage->serial++;
    stage->awaited = 0;
    stage->losses_seen = sched->losses;
    VK_EACH (dataset, &needed) {
        if ((*dataset)->layout != VK_LAYOUT_SHUFFLE) continue;
        struct shuffle *shuffle = vk_sched_shuffle_for(sched, *dataset);
        if (shuffle->info.available == shuffle->info.maps) continue;
        VK_PUSH(&shuffle->waiters, ((struct waiter){stage->info.id, stage->serial}));
        VK_PUSH(&sched->to_submit, shuffle->stage->info.id);
        stage->awaited++;
    }
    VK_VEC_FREE(&needed);
    if (!stage->awaited) return false;
    qsort(sched->to_submit.items + sched->to_submit.count - stage->awaited, stage->awaited,
          sizeof(uint32_t), compare_falling);
    set_state(sched, stage, STAGE_WAITING);
    return true;
}

static void run_attempt(vk_sched *sched, struct stage *stage)
{
    uint32_t limit =
        VK_MAX(sched->config->max_stage_attempts, sched->config->max_consecutive_stage_attempts);
    if (stage->info.attempts >= limit) {
        const char *reason = vk_sched_say(
            sched, "stage %u has used all %u attempts that spark.stage.maxAttempts allows",
            stage->info.id, limit);
        vk_sched_abort_stage(sched, stage, reason);
        return;
    }
    if (stage->output) vk_sched_drop_stale_outputs(sched, stage);
    if (stage->state == STAGE_FORGOTTEN) return;
    VK_EACH (id, &stage->inputs) {
        struct shuffle *input = vk_map_get(&sched->shuffles, *id);
        if (input) input->read = true;
    }
    set_state(sched, stage, STAGE_RUNNING);
    stage->live = vk_sched_new_set(sched, stage);
    vk_sched_request_profile(sched, stage->profile);
    sched->allocating = true;
    VK_EMIT(sched, VK_ACTION_STAGE_SUBMITTED, .attempt = &stage->live->info);
    if (!stage->live->info.tasks) vk_sched_finish_stage(sched, stage);
}

static bool is_complete(const struct stage *stage)
{
    return stage->output && stage->output->info.available == stage->output->info.maps;
}

void vk_sched_submit_stages(vk_sched *sched)
{
    while (sched->to_submit.count) {
        struct stage *stage = vk_map_get(&sched->stages, VK_POP(&sched->to_submit));
        if (!stage || stage->state != STAGE_IDLE) continue;
        if (!vk_sched_drop_stale_caches(sched, stage))
            vk_sched_retry_stage_later(sched, stage);
        else if (is_complete(stage) || !wait_for_parents(sched, stage))
            run_attempt(sched, stage);
    }
}

typedef VK_VEC(struct stage *) vk_stage_list;

static int compare_newest_first(const void *left, const void *right)
{
    const struct stage *a = *(struct stage *const *)left, *b = *(struct stage *const *)right;
    int order = compare_falling(&a->jobs.items[0]->info.id, &b->jobs.items[0]->info.id);
    return order ? order : compare_falling(&a->info.id, &b->info.id);
}

/* Takes `stages`. */
static void submit_oldest_first(vk_sched *sched, vk_stage_list *stages)
{
    VK_SORT(stages, compare_newest_first);
    VK_EACH (stage, stages) VK_PUSH(&sched->to_submit, (*stage)->info.id);
    VK_VEC_FREE(stages);
}

void vk_sched_retry_stage_later(vk_sched *sched, struct stage *stage)
{
    set_state(sched, stage, STAGE_RETRYING);
    VK_PUSH(&sched->to_retry, stage->info.id);
    vk_sched_arm(sched, TIMER_RETRY, RETRY_DELAY_MS);
}

void vk_sched_retry_stages(vk_sched *sched)
{
    vk_stage_list due = {0};
    VK_EACH (id, &sched->to_retry) {
        struct stage *stage = vk_map_get(&sched->stages, *id);
        if (!stage || stage->state != STAGE_RETRYING) continue;
        set_state(sched, stage, STAGE_IDLE);
        VK_PUSH(&due, stage);
    }
    sched->to_retry.count = 0;
    submit_oldest_first(sched, &due);
}

/* A child looks at its parents again when the last has finished, or if outputs were lost. */
static void release_children(vk_sched *sched, struct shuffle *shuffle)
{
    vk_stage_list ready = {0};
    VK_EACH (waiter, &shuffle->waiters) {
        struct stage *child = vk_map_get(&sched->stages, waiter->stage);
        if (!child || child->state != STAGE_WAITING || child->serial != waiter->serial) continue;
        if (--child->awaited && child->losses_seen == sched->losses) continue;
        set_state(sched, child, STAGE_IDLE);
        VK_PUSH(&ready, child);
    }
    shuffle->waiters.count = 0;
    submit_oldest_first(sched, &ready);
}

void vk_sched_end_attempt(vk_sched *sched, struct stage *stage, const char *failure)
{
    struct task_set *set = stage->live;
    if (!set) return;
    stage->live = NULL;
    set_state(sched, stage, STAGE_IDLE);
    set->failed = failure != NULL;
    vk_sched_make_zombie(sched, set);
    if (!failure) vk_sched_charge_failures(sched, set);
    VK_EMIT(sched, VK_ACTION_STAGE_COMPLETED, failure, .attempt = &set->info);
    vk_sched_release_set_if_over(sched, set);
}

/* Every task of the live attempt has reported, or the job has all its results (DAG-10). */
void vk_sched_finish_stage(vk_sched *sched, struct stage *stage)
{
    vk_sched_end_attempt(sched, stage, NULL);
    stage->failures = 0;
    if (stage->output) {
        sched->epoch++;
        if (!is_complete(stage)) {
            VK_PUSH(&sched->to_submit, stage->info.id);
            return;
        }
        release_children(sched, stage->output);
    }
    for (size_t i = 0; i < stage->jobs.count;) {
        struct job *job = stage->jobs.items[i];
        if (job->final == stage)
            vk_sched_end_job(sched, job, VK_OK, NULL);
        else
            i++;
    }
}

void vk_sched_abort_stage(vk_sched *sched, struct stage *stage, const char *reason)
{
    const char *text = vk_sched_say(sched, "Job aborted due to stage failure: %s", reason);
    while (stage->jobs.count) vk_sched_end_job(sched, stage->jobs.items[0], VK_JOB, text);
}

static void kill_set(vk_sched *sched, struct task_set *set, bool interrupt, const char *reason)
{
    if (set->killed) return;
    set->killed = true;
    for (uint32_t index = 0; set->attempts_out && index < set->info.tasks; index++)
        for (struct task *task = set->slots[index].copies; task; task = task->sibling)
            vk_sched_kill(sched, task, interrupt, reason);
}

void vk_sched_kill_stage(vk_sched *sched, struct stage *stage, bool interrupt, const char *reason)
{
    VK_LIST_EACH (set, &stage->sets, struct task_set, stage_link)
        kill_set(sched, set, interrupt, reason);
}

/* DAG-13 */
void vk_sched_leave_stage(vk_sched *sched, struct stage *stage, struct job *job, const char *reason)
{
    size_t at = 0;
    while (stage->jobs.items[at] != job) at++;
    VK_REMOVE(&stage->jobs, at);
    if (stage->jobs.count) return;

    vk_sched_kill_stage(sched, stage, job->interrupt, reason);
    vk_sched_end_attempt(sched, stage, reason);
    set_state(sched, stage, STAGE_FORGOTTEN);
    vk_map_remove(&sched->stages, stage->info.id);
    if (stage->output) {
        stage->output->stage = NULL;
        VK_VEC_FREE(&stage->output->waiters);
        stage->output = NULL;
    }
}
