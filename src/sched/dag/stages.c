/* A stage's life: idle, waiting for parents, running an attempt, or about to be retried.
 * A waiting stage is on the waiter list of each shuffle that it lacks (COST-6). */
#include "base/text/text.h"
#include "sched/dag/dag.h"
#include "sched/log.h"
#include "sched/outputs/outputs.h"
#include "sched/placement/placement.h"
#include "sched/tasks/tasks.h"

#include <inttypes.h>

static const char logger[] = "DAGScheduler";

enum {
    RETRY_DELAY_MS = 200,
    /* Up to this many blocks, map tasks report their sizes even if nobody has asked yet. */
    SMALL_SHUFFLE_BLOCKS = 1 << 20,
};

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

static void log_parent(vk_sched *sched, const struct stage *stage, const struct shuffle *input)
{
    const vk_shuffle_info *info = &input->info;
    const struct stage *parent = input->stage;
    if (info->available < info->maps)
        VK_INFO(sched, stage, "Missing parent of %s: %s, which lacks %u of %u map outputs",
                vk_stage_name(sched, &stage->info), vk_stage_name(sched, &parent->info),
                info->maps - info->available, info->maps);
    else if (stage->serial == 1 && parent && !parent->info.attempts)
        VK_INFO(sched, parent, "Skipping %s: all %u map outputs of shuffle %u are there already",
                vk_stage_name(sched, &parent->info), info->maps, info->id);
}

/* Makes the stage wait for the parents that it lacks, if any, and has them submitted (DAG-7). */
static bool wait_for_parents(vk_sched *sched, struct stage *stage)
{
    if (!stage->inputs.count) return false;
    vk_dataset_list needed = {0};
    vk_dag_list_uncached(sched, stage, &needed);
    stage->serial++;
    stage->awaited = 0;
    stage->losses_seen = sched->outputs.losses;
    VK_EACH (dataset, &needed) {
        if ((*dataset)->layout != VK_LAYOUT_SHUFFLE) continue;
        struct shuffle *shuffle = vk_outputs_shuffle_for(sched, *dataset);
        log_parent(sched, stage, shuffle);
        if (shuffle->info.available == shuffle->info.maps) continue;
        VK_PUSH(&shuffle->waiters, ((struct waiter){stage->info.id, stage->serial}));
        VK_PUSH(&sched->dag.to_submit, shuffle->stage->info.id);
        stage->awaited++;
    }
    if (needed.count < stage->datasets.count)
        VK_INFO(sched, stage, "%s reads a fully cached RDD, so the stages behind that are skipped",
                vk_stage_name(sched, &stage->info));
    VK_VEC_FREE(&needed);
    if (!stage->awaited) return false;
    qsort(sched->dag.to_submit.items + sched->dag.to_submit.count - stage->awaited, stage->awaited,
          sizeof(uint32_t), compare_falling);
    set_state(sched, stage, STAGE_WAITING);
    return true;
}

static bool is_finished(const struct stage *stage, uint32_t position)
{
    return stage->output ? stage->output->outputs[position].writer != VK_NO_TASK
                         : stage->jobs.items[0]->is_delivered[position];
}

static struct task_entry *missing_tasks(const struct stage *stage, uint32_t *count)
{
    uint32_t finished =
        stage->output ? stage->output->info.available : stage->jobs.items[0]->delivered;
    struct task_entry *entries =
        VK_NEW_ARRAY(struct task_entry, stage->info.partitions - finished + 1);
    for (uint32_t position = 0; position < stage->info.partitions; position++)
        if (!is_finished(stage, position)) entries[(*count)++].position = position;
    VK_ASSERT(*count == stage->info.partitions - finished);
    return entries;
}

static bool wants_reducer_bytes(const struct stage *stage)
{
    if (!stage->output) return false;
    VK_EACH (job, &stage->jobs)
        if ((*job)->final == stage) return true;
    return (uint64_t)stage->info.partitions * stage->output->reducers <= SMALL_SHUFFLE_BLOCKS;
}

/* DAG-8 */
static struct task_set *new_task_set(vk_sched *sched, struct stage *stage)
{
    struct job *job = stage->jobs.items[0];
    vk_attempt_info attempt = {
        .stage = &stage->info,
        .number = stage->info.attempts++,
        .job = &job->info,
        .epoch = sched->outputs.epoch,
        .wants_reducer_bytes = wants_reducer_bytes(stage),
        .submitted_ms = sched->now_ms,
    };
    struct task_entry *entries = missing_tasks(stage, &attempt.tasks);
    VK_INFO(sched, stage,
            "Submitting %u missing tasks from %s, which has no missing parents (attempt %u, epoch "
            "%" PRIu64 ")",
            attempt.tasks, vk_stage_name(sched, &stage->info), attempt.number, attempt.epoch);
    struct task_set *set = vk_task_set_new(sched, &attempt, entries, stage->profile);
    set->stage = stage;
    set->job = job;
    set->partitions = stage->output ? NULL : job->partitions;
    set->interrupt = job->interrupt;
    set->as_of = sched->outputs.changes;
    set->owner = (struct garbage){job, vk_dag_release_job};
    job->references++;
    vk_dag_locate_tasks(sched, set);
    return set;
}

/* Makes a task set of what the stage still lacks. Spark: submitMissingTasks. */
static void run_attempt(vk_sched *sched, struct stage *stage)
{
    VK_ASSERT(stage->state == STAGE_IDLE && !stage->live && stage->jobs.count);
    uint32_t limit =
        VK_MAX(sched->config->max_stage_attempts, sched->config->max_consecutive_stage_attempts);
    if (stage->info.attempts >= limit) {
        const char *reason = vk_sched_text(
            sched, "stage %u has used all %u attempts that spark.stage.maxAttempts allows",
            stage->info.label, limit);
        vk_dag_abort_stage(sched, stage, reason);
        return;
    }
    if (stage->output) vk_dag_drop_stale_outputs(sched, stage);
    if (stage->state == STAGE_FORGOTTEN) return;
    VK_EACH (id, &stage->inputs) {
        struct shuffle *input = vk_map_get(&sched->outputs.shuffles, *id);
        if (input) input->read = true;
    }
    set_state(sched, stage, STAGE_RUNNING);
    stage->live = new_task_set(sched, stage);
    stage->profile->used = true;
    VK_EMIT(sched, VK_ACTION_STAGE_SUBMITTED, .attempt = &stage->live->info);
    if (!stage->live->info.tasks) vk_dag_finish_stage(sched, stage);
}

void vk_dag_stage_encoded(vk_sched *sched, const vk_event *event)
{
    struct task_set *set = vk_task_set_find(sched, event->encoded.stage, event->encoded.attempt);
    const char *error = set ? vk_task_set_open(sched, set, event) : NULL;
    if (error) vk_dag_abort_stage(sched, set->stage, error);
}

static bool is_complete(const struct stage *stage)
{
    return stage->output && stage->output->info.available == stage->output->info.maps;
}

void vk_dag_submit_stages(vk_sched *sched)
{
    while (sched->dag.to_submit.count) {
        struct stage *stage = vk_map_get(&sched->dag.stages, VK_POP(&sched->dag.to_submit));
        if (stage && vk_dag_needs_lineage(sched, stage)) vk_dag_restore_lineages(sched);
        if (!stage || stage->state != STAGE_IDLE) continue;
        if (!vk_dag_drop_stale_caches(sched, stage))
            vk_dag_retry_stage_later(sched, stage);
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
    VK_EACH (stage, stages) VK_PUSH(&sched->dag.to_submit, (*stage)->info.id);
    VK_VEC_FREE(stages);
}

void vk_dag_retry_stage_later(vk_sched *sched, struct stage *stage)
{
    VK_ASSERT(stage->state == STAGE_IDLE);
    set_state(sched, stage, STAGE_RETRYING);
    VK_PUSH(&sched->dag.to_retry, stage->info.id);
    vk_sched_arm(sched, TIMER_RETRY, RETRY_DELAY_MS);
}

void vk_dag_resubmit_failed_stages(vk_sched *sched)
{
    vk_stage_list due = {0};
    VK_EACH (id, &sched->dag.to_retry) {
        struct stage *stage = vk_map_get(&sched->dag.stages, *id);
        if (!stage || stage->state != STAGE_RETRYING) continue;
        set_state(sched, stage, STAGE_IDLE);
        VK_INFO(sched, stage, "Resubmitting failed stage %s", vk_stage_name(sched, &stage->info));
        VK_PUSH(&due, stage);
    }
    sched->dag.to_retry.count = 0;
    submit_oldest_first(sched, &due);
}

/* A child looks at its parents again when the last has finished, or if outputs were lost. */
static void release_children(vk_sched *sched, struct shuffle *shuffle)
{
    vk_stage_list ready = {0};
    VK_EACH (waiter, &shuffle->waiters) {
        struct stage *child = vk_map_get(&sched->dag.stages, waiter->stage);
        if (!child || child->state != STAGE_WAITING || child->serial != waiter->serial) continue;
        if (--child->awaited && child->losses_seen == sched->outputs.losses) continue;
        set_state(sched, child, STAGE_IDLE);
        VK_PUSH(&ready, child);
    }
    shuffle->waiters.count = 0;
    submit_oldest_first(sched, &ready);
}

void vk_dag_end_attempt(vk_sched *sched, struct stage *stage, const char *failure)
{
    struct task_set *set = stage->live;
    if (!set) return;
    stage->live = NULL;
    set_state(sched, stage, STAGE_IDLE);
    set->failed = failure != NULL;
    VK_INFO(sched, set, "%s %s in %s%s%s", vk_stage_name(sched, &stage->info),
            failure ? "failed" : "finished",
            vk_show_time(sched->now_ms - set->info.submitted_ms).text, failure ? " due to " : "",
            failure ? failure : "");
    vk_task_set_make_zombie(sched, set);
    if (!failure) vk_health_charge_failures(sched, set);
    VK_EMIT(sched, VK_ACTION_STAGE_COMPLETED, failure, .attempt = &set->info);
    vk_task_set_release_if_over(sched, set);
}

void vk_dag_finish_stage(vk_sched *sched, struct stage *stage)
{
    VK_ASSERT(stage->state != STAGE_FORGOTTEN);
    vk_dag_end_attempt(sched, stage, NULL);
    stage->failures = 0;
    if (stage->output) {
        sched->outputs.epoch++;
        if (!is_complete(stage)) {
            VK_INFO(sched, stage,
                    "Resubmitting %s because %u of its map outputs were lost meanwhile",
                    vk_stage_name(sched, &stage->info),
                    stage->output->info.maps - stage->output->info.available);
            VK_PUSH(&sched->dag.to_submit, stage->info.id);
            return;
        }
        release_children(sched, stage->output);
    }
    for (size_t i = 0; i < stage->jobs.count;) {
        struct job *job = stage->jobs.items[i];
        if (job->final == stage)
            vk_dag_end_job(sched, job, VK_OK, NULL);
        else
            i++;
    }
}

void vk_dag_abort_stage(vk_sched *sched, struct stage *stage, const char *reason)
{
    const char *text = vk_sched_text(sched, "Job aborted due to stage failure: %s", reason);
    while (stage->jobs.count) vk_dag_end_job(sched, stage->jobs.items[0], VK_JOB, text);
}

void vk_dag_kill_stage(vk_sched *sched, struct stage *stage, bool interrupt, const char *reason)
{
    for (uint32_t attempt = 0; attempt < stage->info.attempts; attempt++) {
        struct task_set *set = vk_task_set_find(sched, stage->info.id, attempt);
        if (set) vk_task_set_kill(sched, set, interrupt, reason);
    }
}

/* DAG-13 */
void vk_dag_leave_stage(vk_sched *sched, struct stage *stage, struct job *job, const char *reason)
{
    size_t at = 0;
    while (stage->jobs.items[at] != job) at++;
    VK_REMOVE(&stage->jobs, at);
    if (stage->jobs.count) return;

    vk_dag_kill_stage(sched, stage, job->interrupt, reason);
    vk_dag_end_attempt(sched, stage, reason);
    set_state(sched, stage, STAGE_FORGOTTEN);
    vk_map_remove(&sched->dag.stages, stage->info.id);
    if (stage->output) {
        stage->output->stage = NULL;
        VK_VEC_FREE(&stage->output->waiters);
        stage->output = NULL;
    }
}
