/* What the end of a task means for its stage and its job. Spark: handleTaskCompletion. */
#include "sched/dag/dag.h"
#include "sched/log.h"
#include "sched/outputs/outputs.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "DAGScheduler";

/* Whether a success of this set can still be used (FAIL-12). */
static bool is_wanted(const struct task_set *set)
{
    return set->stage->state != STAGE_FORGOTTEN && set->info.number >= set->stage->first_valid;
}

static uint32_t position_of(const struct task *task)
{
    return task->set->entries[task->info.index].position;
}

/* An earlier attempt's success spares the live set that task (FAIL-12). */
static void tell_live_set(vk_sched *sched, const struct task *task)
{
    struct task_set *live = task->set->stage->live;
    if (!live || live == task->set) return;
    uint32_t index = vk_task_set_index_of(live, position_of(task));
    if (index != VK_NO_INDEX) vk_task_set_mark_done(sched, live, index);
}

/* Whether a map task's output is to be registered (FAIL-8, FAIL-17). */
static bool is_usable_output(const struct task *task, const vk_task_end *end)
{
    const struct shuffle *shuffle = task->set->stage->output;
    uint32_t map = position_of(task);
    if (shuffle->outputs[map].writer != VK_NO_TASK) return false;
    if ((int64_t)task->set->info.epoch <= task->executor->failed_epoch) return false;
    /* A task is told where the map's first output spilled, so that it makes the same bytes. One
     * that was sent before that was known may differ for no other reason. */
    return task->info.id >= shuffle->repeatable_from[map] ||
           end->checksum == shuffle->checksums[map];
}

static void register_output(vk_sched *sched, const struct task *task, const vk_task_end *end)
{
    struct stage *stage = task->set->stage;
    uint32_t map = position_of(task);
    vk_task_id *repeatable_from = &stage->output->repeatable_from[map];
    if (!*repeatable_from) *repeatable_from = sched->tasks.next_id;
    bool changed = vk_outputs_register(sched, stage->output, map, task->executor, end);
    tell_live_set(sched, task);
    if (changed && sched->config->output_checksums) vk_dag_roll_back(sched, stage);
}

static void deliver(vk_sched *sched, const struct task *task, vk_action ended)
{
    struct job *job = task->set->job;
    ended.kind = VK_ACTION_RESULT;
    ended.end.position = position_of(task);
    VK_PUSH(&sched->queue.actions, ended);
    VK_ASSERT(!job->is_delivered[ended.end.position]);
    job->is_delivered[ended.end.position] = true;
    tell_live_set(sched, task);
    if (++job->delivered == job->positions) vk_dag_finish_stage(sched, task->set->stage);
}

/* An update cannot be taken back, so it waits for as long as its result can (ACC-1). */
static vk_merge merge_of_success(const struct task_set *set)
{
    const struct stage *stage = set->stage;
    bool may_read_shuffle = stage->inputs.count || stage->info.truncated.count;
    bool discardable = !stage->info.shuffle && may_read_shuffle && !set->job->streams_results;
    return discardable ? VK_MERGE_AT_END : VK_MERGE_ALL;
}

static void succeed(vk_sched *sched, const struct task *task, const vk_task_end *end)
{
    struct task_set *set = task->set;
    bool is_map = set->stage->info.shuffle != NULL;
    bool used = is_wanted(set) && (is_map || !set->job->is_delivered[position_of(task)]);
    vk_action ended = {VK_ACTION_TASK_ENDED,
                       .end = {.task = &task->info,
                               .outcome = VK_TASK_SUCCEEDED,
                               .merge = used ? merge_of_success(set) : VK_MERGE_NONE,
                               .registered = used && is_map && is_usable_output(task, end),
                               .metrics = end->metrics,
                               .payload = end->payload}};
    VK_PUSH(&sched->queue.actions, ended);
    vk_task_succeeded(sched, task, end->metrics);
    if (!used) return;
    if (!is_map) {
        deliver(sched, task, ended);
        return;
    }
    if (ended.end.registered)
        register_output(sched, task, end);
    else
        VK_INFO(sched, set,
                "Ignoring the map output of %s: there is one already, or it may be stale",
                vk_task_name(sched, &task->info));
    struct task_set *live = set->stage->live;
    if (live && live->info.succeeded == live->info.tasks) vk_dag_finish_stage(sched, set->stage);
}

static void retry_or_abort(vk_sched *sched, const struct task *task, const vk_action *ended)
{
    const char *reason = vk_task_retry(sched, task, ended);
    if (reason) vk_dag_abort_stage(sched, task->set->stage, reason);
}

/* Only an error of the task's own is retried in its set. Other failures are the stage's. */
static void fail(vk_sched *sched, const struct task *task, const vk_task_end *end, bool blamed)
{
    struct task_set *set = task->set;
    bool needed = !task->superseded && !set->entries[task->info.index].done;
    vk_action ended = {VK_ACTION_TASK_ENDED,
                       vk_sched_text(sched, "%s", end->message ? end->message : "no reason given"),
                       .end = {.task = &task->info,
                               .outcome = end->outcome,
                               .merge = VK_MERGE_FAILURE_COUNTING,
                               .counted = blamed && needed && !set->zombie,
                               .metrics = end->metrics,
                               .payload = end->payload}};
    if (end->outcome == VK_TASK_FETCH_FAILED) {
        vk_fetch_failure *fetch = vk_memdup(&end->fetch, sizeof *fetch);
        vk_sched_free_later(sched, fetch, free);
        ended.end.fetch = fetch;
    }
    VK_PUSH(&sched->queue.actions, ended);
    set->info.failed += end->outcome != VK_TASK_KILLED;
    if (!ended.end.counted) vk_task_log_uncounted(sched, task, ended.text);

    if (!needed)
        vk_task_set_requeue(sched, set, task->info.index); /* If the winner's output was lost. */
    else if (ended.end.fetch)
        vk_dag_fetch_failed(sched, set, &end->fetch,
                            vk_task_describe_failure(sched, task, ended.text));
    else if (set->zombie)
        return;
    else if (set->stage->info.barrier && end->outcome != VK_TASK_FATAL)
        vk_dag_barrier_failed(sched, set, vk_task_describe_failure(sched, task, ended.text));
    else
        retry_or_abort(sched, task, &ended);
}

static void finish(vk_sched *sched, struct task *task, const vk_task_end *end, bool blamed)
{
    vk_task_remove(sched, task);
    if (end->outcome == VK_TASK_SUCCEEDED)
        succeed(sched, task, end);
    else
        fail(sched, task, end, blamed);
    if (task->set->zombie) vk_task_set_release_if_over(sched, task->set);
}

/* Ends as killed a task that has in fact succeeded. */
static void discard(vk_sched *sched, struct task *task, const vk_task_metrics *metrics,
                    const char *reason)
{
    vk_task_end end = {task->info.id, VK_TASK_KILLED, reason, metrics};
    finish(sched, task, &end, false);
}

/* LIM-3. If the result is one too many, ends the task and aborts its stage. */
static bool admit_result(vk_sched *sched, struct task *task, const vk_task_metrics *metrics)
{
    const char *reason = vk_task_count_result(sched, task, metrics);
    if (!reason) return true;
    discard(sched, task, metrics, reason);
    vk_dag_abort_stage(sched, task->set->stage, reason);
    return false;
}

void vk_dag_task_fetching(vk_sched *sched, struct task *task, const vk_task_metrics *metrics)
{
    if (task->state == TASK_FETCHING || !admit_result(sched, task, metrics)) return;
    task->state = TASK_FETCHING;
    vk_task_free_cores(sched, task);
    VK_EMIT(sched, VK_ACTION_TASK_FETCHING, .task = &task->info);
}

void vk_dag_task_ended(vk_sched *sched, struct task *task, const vk_task_end *end)
{
    vk_task_outcome outcome = end->outcome;
    if (outcome != VK_TASK_SUCCEEDED)
        finish(sched, task, end,
               outcome == VK_TASK_FAILED || outcome == VK_TASK_FATAL ||
                   outcome == VK_TASK_RESULT_LOST);
    else if (task->superseded)
        discard(sched, task, end->metrics, "another attempt succeeded");
    else if (task->state == TASK_FETCHING || admit_result(sched, task, end->metrics))
        finish(sched, task, end, false);
}

void vk_dag_task_lost(vk_sched *sched, struct task *task, bool blamed, const char *reason)
{
    vk_task_end end = {task->info.id, VK_TASK_EXECUTOR_LOST, reason};
    finish(sched, task, &end, blamed && task->state != TASK_LAUNCHING);
}
