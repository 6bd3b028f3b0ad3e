/* Carries out the scheduler's actions, and holds each to the invariants. */
#include "sched/world.h"

static const world_dataset *model_of(const vk_dataset *dataset)
{
    return dataset ? VK_CONTAINER(dataset, world_dataset, shape) : NULL;
}

static uint64_t key_of(const vk_attempt_info *attempt)
{
    return vk_map_key(attempt->stage->id, attempt->number);
}

static world_task *task_of(world *w, const vk_task_info *info)
{
    return vk_map_get(&w->tasks, (uint64_t)info->id);
}

static void note_inputs(world *w, world_task *task, const vk_stage_info *stage)
{
    for (uint32_t i = 0; i < stage->dataset_count; i++) {
        const vk_dataset *dataset = stage->datasets[i];
        task->truncated[dataset->id] = vk_map_get(&stage->truncated, dataset->id);
        if (!vk_stage_fetches(stage, dataset)) continue;
        const vk_shuffle_info *shuffle = vk_sched_shuffle(w->sched, dataset->shuffle_id);
        size_t size = shuffle->maps * sizeof *shuffle->outputs;
        task->inputs[dataset->id] = memcpy(vk_arena_alloc(&w->arena, size), shuffle->outputs, size);
    }
}

static void send_task(world *w, const vk_task_info *info, bool queued)
{
    const vk_stage_info *stage = info->attempt->stage;
    world_executor *executor = info->executor->user;
    world_require(w, executor->registered && !executor->leaving && !executor->excluded,
                  "a task went to executor %u, which takes none", executor->id);
    world_require(w, vk_map_get(&w->live, stage->id) == info->attempt && info->attempt->user,
                  "stage %u launched outside its live attempt", stage->id);
    world_require(w, !queued || !(stage->barrier || info->speculative || info->resource_count),
                  "a task was queued that never may be");
    world_task *task = vk_arena_alloc(&w->arena, sizeof *task);
    *task = (world_task){
        .id = info->id,
        .executor = executor,
        .dataset = model_of(stage->dataset),
        .shuffle = model_of(stage->shuffle),
        .stage = stage->id,
        .partition = info->partition,
        .cpus = info->cpus,
        .gpu = info->resource_count ? info->resources[0].address[0] - '0' : -1,
        .queued = queued,
        .barrier = stage->barrier,
        .quick = w->quick && stage->dataset->id % 4,
        .wants_sizes = info->attempt->wants_reducer_bytes,
    };
    if (task->shuffle) task->spill_point = task->shuffle->spill_points[task->partition];
    if (!task->spill_point) task->spill_point = 1 + world_below(w, 3);
    note_inputs(w, task, stage);
    world_require(w, !vk_map_put(&w->tasks, (uint64_t)task->id, task), "a task id was used twice");
    world_to_executor(w, executor, TASK_ARRIVES, task);
}

static void task_started(world *w, const vk_task_info *info)
{
    world_task *task = task_of(w, info);
    world_require(w, !task->started, "task %lld started twice", (long long)task->id);
    task->started = true;
    w->tasks_out++;
}

static void keep_spill_point(world *w, const world_task *task)
{
    uint32_t *kept = &w->datasets[task->shuffle->shape.id].spill_points[task->partition];
    if (!*kept) *kept = task->spill_point;
}

static void task_ended(world *w, const vk_action *action)
{
    world_task *task = task_of(w, action->end.task);
    bool again = action->end.outcome == VK_TASK_RESUBMITTED;
    world_require(w, task->started && task->ended == again, "task %lld ended out of turn",
                  (long long)task->id);
    world_require(w, vk_map_get(&w->attempts, key_of(action->end.task->attempt)),
                  "a task outlived the release of its stage");
    task->ended = true;
    task->failed = action->end.outcome != VK_TASK_SUCCEEDED;
    w->tasks_out -= !again;
    if (action->end.registered) keep_spill_point(w, task);
    if (task->shuffle) return;
    world_job *job = action->end.task->attempt->job->user;
    if (action->end.merge == VK_MERGE_ALL) job->accumulator += task->mass;
    if (action->end.merge == VK_MERGE_AT_END) job->held_updates += task->mass;
}

static void take_result(world *w, const vk_action *action)
{
    world_job *job = action->end.task->attempt->job->user;
    const world_task *task = action->end.payload;
    uint32_t position = action->end.position;
    world_require(w, !job->ended && !job->delivered[position], "a result came twice or too late");
    world_require(w, task->partition == job->partitions[position], "a result is misplaced");
    if (job->dataset->shape.determinism == VK_DETERMINATE)
        world_require(w, task->mass == world_expected_mass(job->dataset, task->partition),
                      "task %lld gave a wrong answer", (long long)task->id);
    job->delivered[position] = true;
    job->results++;
    job->sum += task->mass;
}

static void discard_results(world *w, world_job *job)
{
    world_require(w, !job->streams && !job->ended, "results were discarded after they were seen");
    world_require(w, job->dataset->shape.determinism != VK_DETERMINATE,
                  "a deterministic job was rolled back");
    memset(job->delivered, 0, sizeof job->delivered);
    job->results = 0;
    job->sum = job->held_updates = 0;
}

static void job_ended(world *w, const vk_action *action)
{
    world_job *job = action->job_end.job->user;
    uint32_t id = action->job_end.job->id;
    world_require(w, !job->ended && job->started == action->job_end.started,
                  "job %u ended out of turn", id);
    job->ended = true;
    w->jobs_ended++;
    world_require(w, job->accumulator + job->held_updates == job->sum,
                  "job %u did not count each result's updates once", id);
    if (action->job_end.code != VK_OK) {
        world_require(w,
                      !strstr(action->text, "indeterminate") ||
                          (job->streams && job->dataset->shape.determinism != VK_DETERMINATE),
                      "job %u could have been run again: %s", id, action->text);
        bool refused = action->job_end.code == VK_INVALID;
        world_require(w, !job->must_succeed && (!w->faultless || refused), "job %u failed: %s", id,
                      action->text);
    } else if (!job->map_stage) {
        world_require(w, job->results == job->count, "job %u lacks results", id);
        world_require(w, !job->whole || job->sum == job->dataset->total,
                      "job %u mixed stale and fresh outputs", id);
    }
}

static void stage_submitted(world *w, const vk_attempt_info *attempt)
{
    world_require(w, ((world_job *)attempt->job->user)->started, "a stage came before its job");
    world_require(w, !vk_map_put(&w->live, attempt->stage->id, (void *)attempt),
                  "stage %u has two live attempts", attempt->stage->id);
    vk_map_put(&w->attempts, key_of(attempt), (void *)attempt);
    vk_event encoded = {VK_EVENT_STAGE_ENCODED, w->now_ms,
                        .encoded = {attempt->stage->id, attempt->number, w}};
    if (world_suffers(w, w->faults.encode_error)) encoded.encoded.error = "it cannot be encoded";
    world_plan(w, w->now_ms + (world_one_in(w, 4) ? world_below(w, 50) : 0), TO_SCHEDULER, NULL)
        ->event = encoded;
}

static void answer_barrier(world *w, const vk_action *action)
{
    world_task *task = vk_map_get(&w->tasks, (uint64_t)action->answer.task);
    world_to_executor(w, task->executor, action->text ? BARRIER_FAILS : BARRIER_OPENS, task);
}

static void dismiss(world *w, const vk_action *action)
{
    world_executor *executor = action->dismiss.executor->user;
    if (action->dismiss.decommission) {
        world_retire_executor(w, executor);
        return;
    }
    executor->leaving = true;
    world_plan(w, w->now_ms + world_below(w, 100), EXECUTOR_EXITS, executor);
}

static void drop_cache(world *w, uint32_t dataset)
{
    VK_EACH (executor, &w->executors)
        for (uint32_t partition = 0; partition < WORLD_WIDTH; partition++)
            vk_map_remove(&(*executor)->blocks, vk_map_key(dataset, partition));
}

static void note_exclusion(world *w, const vk_action *action)
{
    if (action->exclusion.attempt || !action->exclusion.executor) return;
    world_executor *executor = w->executors.items[strtoul(action->exclusion.executor, NULL, 10)];
    executor->excluded = action->kind == VK_ACTION_EXCLUDED;
}

static void resolve_rack(world *w, const char *host)
{
    vk_event event = {VK_EVENT_HOST_RACK, w->now_ms, .host = {host, host[1] % 2 ? "r1" : "r0"}};
    vk_sched_step(w->sched, &event);
}

static void to_task(world *w, const vk_task_info *info, world_happening what)
{
    world_to_executor(w, info->executor->user, what, task_of(w, info));
}

void world_carry_out(world *w, const vk_action *action)
{
    switch (action->kind) {
    case VK_ACTION_JOB_STARTED: ((world_job *)action->job->user)->started = true; break;
    case VK_ACTION_RESULT: take_result(w, action); break;
    case VK_ACTION_DISCARD_RESULTS: discard_results(w, action->job->user); break;
    case VK_ACTION_JOB_ENDED: job_ended(w, action); break;
    case VK_ACTION_STAGE_SUBMITTED: stage_submitted(w, action->attempt); break;
    case VK_ACTION_STAGE_COMPLETED:
        world_require(w, vk_map_remove(&w->live, action->attempt->stage->id) == action->attempt,
                      "an attempt completed that was not live");
        break;
    case VK_ACTION_STAGE_RELEASED:
        world_require(w, vk_map_remove(&w->attempts, key_of(action->attempt)), "released twice");
        break;
    case VK_ACTION_LAUNCH: send_task(w, action->task, false); break;
    case VK_ACTION_QUEUE: send_task(w, action->task, true); break;
    case VK_ACTION_REVOKE: to_task(w, action->task, REVOKE_ARRIVES); break;
    case VK_ACTION_KILL: to_task(w, action->kill.task, KILL_ARRIVES); break;
    case VK_ACTION_TASK_STARTED: task_started(w, action->task); break;
    case VK_ACTION_TASK_ENDED: task_ended(w, action); break;
    case VK_ACTION_BARRIER_ANSWER: answer_barrier(w, action); break;
    case VK_ACTION_EXECUTOR_ADDED:
    case VK_ACTION_EXECUTOR_REMOVED:
        ((world_executor *)action->executor->user)->registered =
            action->kind == VK_ACTION_EXECUTOR_ADDED;
        break;
    case VK_ACTION_EXECUTOR_REFUSED: ((world_executor *)action->refused.user)->dead = true; break;
    case VK_ACTION_DISMISS_EXECUTOR: dismiss(w, action); break;
    case VK_ACTION_SET_TARGET: w->cluster_size = action->target.executors; break;
    case VK_ACTION_RESOLVE_RACK: resolve_rack(w, action->text); break;
    case VK_ACTION_DROP_CACHE: drop_cache(w, action->id); break;
    case VK_ACTION_EXCLUDED:
    case VK_ACTION_UNEXCLUDED: note_exclusion(w, action); break;
    default: break;
    }
}

/* Without locality waits, no slot may idle while a task could use it. */
void world_check_waits(world *w)
{
    vk_waits waits = {0};
    vk_sched_waits(w->sched, w->now_ms, &waits);
    VK_EACH (wait, &waits) {
        world_require(w, wait->since_ms <= w->now_ms && wait->text[0], "a wait is unexplained");
        world_require(w, wait->cause != VK_WAIT_LOCALITY || w->config.locality_wait_ms[0],
                      "stage %u leaves a slot idle: %s", wait->stage, wait->text);
    }
    VK_VEC_FREE(&waits);
}
