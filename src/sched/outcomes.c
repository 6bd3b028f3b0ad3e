/* What the end of a task means for its set, its stage and its job. */
#include "base/text/text.h"
#include "sched/internal.h"

/* Whether a success of this set can still be used (FAIL-12). */
static bool is_wanted(const struct task_set *set)
{
    return set->stage->state != STAGE_FORGOTTEN && set->info.number >= set->stage->first_valid;
}

static uint32_t position_of(const struct task *task)
{
    return task->set->slots[task->info.index].position;
}

/* SPEC-5 */
static void win(vk_sched *sched, const struct task *task)
{
    struct task_set *set = task->set;
    struct slot *slot = &set->slots[task->info.index];
    if (slot->done) return;
    vk_sched_mark_done(sched, set, task->info.index);
    slot->done_here = true;
    for (struct task *copy = slot->copies; copy; copy = copy->sibling) {
        copy->beaten = true;
        vk_sched_kill(sched, copy, true, "another attempt succeeded");
    }
}

/* An earlier attempt's success spares the live set that task (FAIL-12). */
static void tell_live_set(vk_sched *sched, const struct task *task)
{
    struct task_set *live = task->set->stage->live;
    if (!live || live == task->set) return;
    uint32_t index = vk_sched_index_of(live, position_of(task));
    if (index != VK_NO_INDEX) vk_sched_mark_done(sched, live, index);
}

static void map_succeeded(vk_sched *sched, const struct task *task, const vk_task_end *end)
{
    struct stage *stage = task->set->stage;
    uint32_t map = position_of(task);
    bool suspect = (int64_t)task->set->info.epoch <= task->executor->failed_epoch; /* FAIL-8 */
    if (!suspect && stage->output->outputs[map].writer == VK_NO_TASK) {
        bool changed = vk_sched_add_output(sched, stage->output, map, task->executor, end);
        tell_live_set(sched, task);
        if (changed && sched->config->output_checksums) vk_sched_roll_back(sched, stage);
    }
    if (stage->live && stage->live->info.succeeded == stage->live->info.tasks)
        vk_sched_finish_stage(sched, stage);
}

static void deliver(vk_sched *sched, const struct task *task, vk_action ended)
{
    struct job *job = task->set->job;
    ended.kind = VK_ACTION_RESULT;
    ended.end.position = position_of(task);
    VK_PUSH(&sched->actions, ended);
    job->is_delivered[ended.end.position] = true;
    tell_live_set(sched, task);
    if (++job->delivered == job->positions) vk_sched_finish_stage(sched, task->set->stage);
}

static void succeed(vk_sched *sched, const struct task *task, const vk_task_end *end)
{
    struct task_set *set = task->set;
    bool is_map = set->stage->info.shuffle != NULL;
    bool used = is_wanted(set) && (is_map || !set->job->is_delivered[position_of(task)]);
    vk_action ended = {VK_ACTION_TASK_ENDED, .end = {.task = &task->info,
                                                     .outcome = VK_TASK_SUCCEEDED,
                                                     .merge = used ? VK_MERGE_ALL : VK_MERGE_NONE,
                                                     .metrics = end->metrics,
                                                     .payload = end->payload}};
    VK_PUSH(&sched->actions, ended);
    vk_sched_time_task(set, end->metrics);
    if (sched->config->speculation.enabled) vk_sched_note_success(sched, task, end->metrics);
    win(sched, task);
    if (set->sync.arrived) vk_sched_check_sync(sched, set);
    if (!used) return;
    if (is_map)
        map_succeeded(sched, task, end);
    else
        deliver(sched, task, ended);
}

struct seen_error {
    int64_t logged_ms;
    uint32_t repeats;
};

static const char *name_attempt(vk_sched *sched, const struct task *task)
{
    const vk_task_info *info = &task->info;
    return vk_sched_say(sched, "Lost task %u.%u in stage %u.%u (TID %lld) (%s executor %s)",
                        info->index, info->number, info->attempt->stage->id, info->attempt->number,
                        (long long)info->id, info->executor->host, info->executor->name);
}

/* FAIL-4 */
static void log_failure(vk_sched *sched, const struct task *task, const char *message)
{
    struct seen_error *seen = vk_strmap_get(&task->set->errors, message);
    const char *name = name_attempt(sched, task);
    if (seen && sched->now_ms - seen->logged_ms < sched->config->error_log_interval_ms) {
        VK_EMIT(sched, VK_ACTION_WARNING,
                vk_sched_say(sched, "%s: the same error [duplicate %u]", name, ++seen->repeats));
        return;
    }
    if (!seen) {
        seen = VK_NEW(struct seen_error);
        vk_strmap_put(&task->set->errors, message, seen);
    }
    *seen = (struct seen_error){sched->now_ms, 0};
    VK_EMIT(sched, VK_ACTION_WARNING, vk_sched_say(sched, "%s: %s", name, message));
}

static const char *describe_failure(vk_sched *sched, const struct task *task, const char *message)
{
    return vk_sched_say(sched, "%s on partition %u: %s", name_attempt(sched, task),
                        task->info.partition, message);
}

/* FAIL-1, for a task of a live set that still needs it. */
static void retry_or_abort(vk_sched *sched, const struct task *task, const vk_action *ended)
{
    struct task_set *set = task->set;
    struct slot *slot = &set->slots[task->info.index];
    slot->failures += ended->end.counted;
    if (slot->failures >= sched->config->max_task_failures || ended->end.outcome == VK_TASK_FATAL) {
        const char *reason =
            vk_sched_say(sched, "Task %u in stage %u.%u failed %u times, most recent failure: %s",
                         task->info.index, set->stage->info.id, set->info.number, slot->failures,
                         describe_failure(sched, task, ended->text));
        vk_sched_abort_stage(sched, set->stage, reason);
        return;
    }
    if (ended->end.counted) log_failure(sched, task, ended->text);
    vk_sched_remember_attempt(sched, task, ended->end.counted);
    vk_sched_requeue(sched, set, task->info.index);
}

static void fail(vk_sched *sched, const struct task *task, const vk_task_end *end, bool blamed)
{
    struct task_set *set = task->set;
    bool needed = !task->beaten && !set->slots[task->info.index].done;
    vk_action ended = {VK_ACTION_TASK_ENDED,
                       vk_sched_say(sched, "%s", end->message ? end->message : "no reason given"),
                       .end = {.task = &task->info,
                               .outcome = end->outcome,
                               .merge = VK_MERGE_FAILURE_COUNTING,
                               .counted = blamed && needed && !set->zombie,
                               .metrics = end->metrics,
                               .payload = end->payload}};
    if (end->outcome == VK_TASK_FETCH_FAILED) {
        vk_fetch_failure *fetch = vk_memdup(&end->fetch, sizeof *fetch);
        vk_sched_retire(sched, fetch, free);
        ended.end.fetch = fetch;
    }
    VK_PUSH(&sched->actions, ended);
    set->info.failed += end->outcome != VK_TASK_KILLED;

    if (!needed)
        vk_sched_requeue(sched, set, task->info.index); /* If the winner's output was lost. */
    else if (ended.end.fetch)
        vk_sched_fetch_failed(sched, set, &end->fetch, describe_failure(sched, task, ended.text));
    else if (set->zombie)
        return;
    else if (set->stage->info.barrier && end->outcome != VK_TASK_FATAL)
        vk_sched_barrier_failed(sched, set, describe_failure(sched, task, ended.text));
    else
        retry_or_abort(sched, task, &ended);
}

static void finish(vk_sched *sched, struct task *task, const vk_task_end *end, bool blamed)
{
    vk_sched_remove_task(sched, task);
    if (end->outcome == VK_TASK_SUCCEEDED)
        succeed(sched, task, end);
    else
        fail(sched, task, end, blamed);
    if (task->set->zombie) vk_sched_release_set_if_over(sched, task->set);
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
    struct task_set *set = task->set;
    int64_t limit = sched->config->max_result_bytes;
    if (!limit || !metrics || set->stage->info.shuffle || task->beaten) return true;
    set->results++;
    set->result_bytes += metrics->result_bytes;
    if (set->result_bytes <= limit) return true;
    const char *reason =
        vk_sched_say(sched,
                     "Total size of serialized results of %u tasks (%s) is bigger than "
                     "spark.driver.maxResultSize (%s)",
                     set->results, vk_show_size(set->result_bytes).text, vk_show_size(limit).text);
    discard(sched, task, metrics, reason);
    vk_sched_abort_stage(sched, set->stage, reason);
    return false;
}

void vk_sched_task_fetching(vk_sched *sched, struct task *task, const vk_task_metrics *metrics)
{
    if (task->state == TASK_FETCHING || !admit_result(sched, task, metrics)) return;
    task->state = TASK_FETCHING;
    vk_sched_free_slot(sched, task);
    VK_EMIT(sched, VK_ACTION_TASK_FETCHING, .task = &task->info);
}

void vk_sched_task_ended(vk_sched *sched, struct task *task, const vk_task_end *end)
{
    vk_task_outcome outcome = end->outcome;
    if (outcome != VK_TASK_SUCCEEDED)
        finish(sched, task, end,
               outcome == VK_TASK_FAILED || outcome == VK_TASK_FATAL ||
                   outcome == VK_TASK_RESULT_LOST);
    else if (task->beaten)
        discard(sched, task, end->metrics, "another attempt succeeded");
    else if (task->state == TASK_FETCHING || admit_result(sched, task, end->metrics))
        finish(sched, task, end, false);
}

void vk_sched_task_lost(vk_sched *sched, struct task *task, bool blamed, const char *reason)
{
    vk_task_end end = {task->info.id, VK_TASK_EXECUTOR_LOST, reason};
    finish(sched, task, &end, blamed && task->state != TASK_LAUNCHING);
}
