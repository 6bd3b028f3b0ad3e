/* Executors, the network between them and the driver, and the faults that strike both. */
#include "sched/world.h"

enum { TICK_MS = 500 };

static int64_t next_arrival(world *w, int64_t *last_ms)
{
    int64_t delay_ms = world_suffers(w, w->faults.straggler / 4) ? world_below(w, 1500)
                       : w->quick                                ? 0
                                                                 : world_below(w, 3);
    *last_ms = VK_MAX(*last_ms, w->now_ms + delay_ms);
    return *last_ms;
}

void world_to_executor(world *w, world_executor *executor, world_happening what, void *subject)
{
    if (!executor->cut_off) world_plan(w, next_arrival(w, &executor->inbound_ms), what, subject);
}

static bool may_repeat(vk_event_kind kind)
{
    return kind == VK_EVENT_TASK_ENDED || kind == VK_EVENT_TASK_RUNNING ||
           kind == VK_EVENT_TASK_REVOKED || kind == VK_EVENT_TASK_FETCHING ||
           kind == VK_EVENT_OUTPUT_MOVED;
}

void world_from_executor(world *w, world_executor *executor, vk_event event)
{
    if (executor->cut_off) return;
    int64_t at_ms = next_arrival(w, &executor->outbound_ms);
    world_plan(w, at_ms, TO_SCHEDULER, NULL)->event = event;
    if (may_repeat(event.kind) && world_suffers(w, w->faults.repeat))
        world_plan(w, at_ms + world_below(w, 400), TO_SCHEDULER, NULL)->event = event;
}

static void report(world *w, world_task *task, vk_event_kind kind)
{
    world_from_executor(w, task->executor,
                        (vk_event){kind, .task = {.id = task->id, .metrics = &task->metrics}});
}

static void work(world *w, world_task *task)
{
    int64_t run_ms = task->quick ? world_one_in(w, 3) : 20 + world_below(w, 200);
    if (!task->quick && world_one_in(w, 6)) run_ms *= 8;
    if (world_suffers(w, w->faults.straggler)) run_ms = 1000 + world_below(w, 4000);
    task->metrics = (vk_task_metrics){.run_ns = run_ms * 1000000 + 5000, .input_records = 100};
    task->state = WORKING;
    if (run_ms >= 1000) report(w, task, VK_EVENT_TASK_PROGRESS);
    world_plan(w, w->now_ms + run_ms, TASK_FINISHES, task);
}

static void start(world *w, world_task *task)
{
    world_executor *executor = task->executor;
    executor->free_cores -= (int32_t)task->cpus;
    world_require(w, executor->free_cores >= 0, "executor %u is over-booked", executor->id);
    if (task->gpu >= 0) {
        world_require(w, !executor->gpu_busy[task->gpu], "a GPU of %u is taken twice",
                      executor->id);
        executor->gpu_busy[task->gpu] = true;
    }
    report(w, task, VK_EVENT_TASK_RUNNING);
    if (!task->barrier) {
        work(w, task);
        return;
    }
    task->state = AT_BARRIER;
    world_from_executor(w, executor,
                        (vk_event){VK_EVENT_BARRIER_CALLED, .ask = {task->id, executor->id}});
}

static void advance_queue(world *w, world_executor *executor)
{
    while (executor->queue.count &&
           executor->free_cores >= (int32_t)executor->queue.items[0]->cpus) {
        world_task *task = executor->queue.items[0];
        VK_REMOVE(&executor->queue, 0);
        start(w, task);
    }
}

static void end(world *w, world_task *task, vk_task_end result)
{
    world_executor *executor = task->executor;
    task->state = OVER;
    executor->free_cores += (int32_t)task->cpus;
    if (task->gpu >= 0) executor->gpu_busy[task->gpu] = false;
    if (result.outcome == VK_TASK_SUCCEEDED && !task->shuffle && world_one_in(w, 5)) {
        report(w, task, VK_EVENT_TASK_FETCHING);
        if (world_suffers(w, w->faults.lost_result)) result.outcome = VK_TASK_RESULT_LOST;
    }
    result.id = task->id;
    result.metrics = &task->metrics;
    result.payload = task;
    result.checksum = vk_mix(task->mass + task->spill_point) ^ task->split;
    result.reducer_bytes = task->wants_sizes ? task->reducer_bytes : NULL;
    world_from_executor(w, executor, (vk_event){VK_EVENT_TASK_ENDED, .task = result});
    advance_queue(w, executor);
}

static void finish(world *w, world_task *task)
{
    vk_task_end result = {.outcome = VK_TASK_SUCCEEDED};
    if (world_suffers(w, w->faults.task_error))
        result = (vk_task_end){.outcome = VK_TASK_FAILED, .message = "a planted error"};
    else if (!world_compute(w, task, &result.fetch))
        result.outcome = VK_TASK_FETCH_FAILED;
    end(w, task, result);
}

static void revoke(world *w, world_task *task)
{
    world_executor *executor = task->executor;
    size_t at = 0;
    while (executor->queue.items[at] != task) at++;
    VK_REMOVE(&executor->queue, at);
    task->state = OVER;
    report(w, task, VK_EVENT_TASK_REVOKED);
    advance_queue(w, executor);
}

static void arrive(world *w, world_task *task)
{
    if (!task->queued) {
        start(w, task);
        return;
    }
    task->state = QUEUED;
    VK_PUSH(&task->executor->queue, task);
    advance_queue(w, task->executor);
}

void world_happen_at_executor(world *w, world_happening what, world_task *task)
{
    if (task->executor->dead || task->state == OVER) return;
    /* A task at work may not notice a kill before it has finished. */
    bool killed = what == KILL_ARRIVES && !(task->state == WORKING && world_one_in(w, 2));
    if (what == TASK_ARRIVES) arrive(w, task);
    if (what == REVOKE_ARRIVES && task->state == QUEUED) revoke(w, task);
    if (what == BARRIER_OPENS) work(w, task);
    if (what == TASK_FINISHES) finish(w, task);
    if (killed) end(w, task, (vk_task_end){.outcome = VK_TASK_KILLED});
    if (what == BARRIER_FAILS) end(w, task, (vk_task_end){.outcome = VK_TASK_FAILED});
}

/* The news travels apart from the executor's own messages, and may overtake them. */
void world_executor_exits(world *w, world_executor *executor, vk_loss_cause cause)
{
    if (executor->dead) return;
    executor->dead = true;
    if (executor->cut_off) return;
    if (world_one_in(w, 2))
        world_from_executor(w, executor,
                            (vk_event){VK_EVENT_EXECUTOR_DISCONNECTED, .id = executor->id});
    world_plan(w, w->now_ms + world_below(w, 300), TO_SCHEDULER, NULL)->event =
        (vk_event){VK_EVENT_EXECUTOR_LOST, .loss = {executor->id, cause, "it exited"}};
}

static bool is_well(const world_executor *executor)
{
    return !executor->dead && !executor->cut_off && !executor->leaving;
}

static world_executor *any_well_executor(world *w)
{
    world_executor *chosen = NULL;
    uint32_t seen = 0;
    VK_EACH (executor, &w->executors)
        if (is_well(*executor) && world_one_in(w, ++seen)) chosen = *executor;
    return chosen;
}

void world_retire_executor(world *w, world_executor *executor)
{
    executor->leaving = true;
    world_executor *peer = any_well_executor(w);
    VK_MAP_EACH (slot, &w->tasks) {
        world_task *task = slot->value;
        if (!peer || task->file_at != executor || world_one_in(w, 4)) continue;
        task->file_moved_to = peer;
        world_from_executor(
            w, executor,
            (vk_event){VK_EVENT_OUTPUT_MOVED, .moved = {task->shuffle->shape.shuffle_id,
                                                        task->partition, task->id, peer->id}});
    }
    world_plan(w, w->now_ms + world_below(w, 600), EXECUTOR_EXITS, executor);
}

static void start_executor(world *w)
{
    static const char *const addresses[WORLD_GPUS] = {"0", "1"};
    const vk_executor_resource gpus = {"gpu", addresses, WORLD_GPUS};
    world_executor *executor = VK_NEW(world_executor);
    executor->id = (uint32_t)w->executors.count;
    executor->host = world_below(w, w->hosts);
    executor->cores = w->cores;
    executor->free_cores = (int32_t)executor->cores;
    VK_PUSH(&w->executors, executor);
    char *name = vk_format("%u", executor->id), *host = vk_format("h%u", executor->host);
    world_step(w, (vk_event){VK_EVENT_EXECUTOR_ADDED,
                             .executor = {{executor->id, name, host, executor->cores, 0, executor},
                                          .resources = &gpus,
                                          .resource_count = w->gpus}});
    free(name);
    free(host);
}

/* The cluster manager and the heartbeats. */
void world_tend_cluster(world *w)
{
    uint32_t well = 0;
    VK_EACH (entry, &w->executors) {
        world_executor *executor = *entry;
        well += is_well(executor);
        if (!executor->dead)
            world_from_executor(w, executor, (vk_event){VK_EVENT_HEARTBEAT, .id = executor->id});
    }
    for (; well < w->cluster_size; well++) start_executor(w);
    world_plan(w, w->now_ms + TICK_MS, CLUSTER_TICKS, NULL);
}

static void cancel_something(world *w)
{
    vk_cancel_scope scope = (vk_cancel_scope)world_below(w, VK_CANCEL_ALL + 1);
    world_step(w, (vk_event){VK_EVENT_CANCEL, .cancel = {scope, world_below(w, 6), "a"}});
}

static void evict_block(world *w, world_executor *executor)
{
    VK_MAP_EACH (slot, &executor->blocks) {
        uint64_t key = slot->key;
        vk_map_remove(&executor->blocks, key);
        world_from_executor(
            w, executor,
            (vk_event){VK_EVENT_BLOCK_REMOVED, .block = {key >> 32, (uint32_t)key, executor->id}});
        return;
    }
}

void world_strike(world *w)
{
    const world_faults *faults = &w->faults;
    world_executor *victim = any_well_executor(w);
    world_task *task = vk_map_get(&w->tasks, world_below(w, (uint32_t)w->tasks.count + 1));
    uint32_t kind = world_below(w, 9);
    if (kind == 0 && faults->cancels) cancel_something(w);
    if (kind == 1 && faults->kills && task)
        world_step(w, (vk_event){VK_EVENT_KILL_TASK, .kill = {task->id, true}});
    if ((kind == 2 || kind == 3) && faults->corruption && task)
        task->file_at = task->file_moved_to = NULL;
    if (!victim) return;
    if ((kind == 4 || kind == 5) && faults->crashes)
        world_executor_exits(w, victim, (vk_loss_cause)world_below(w, VK_LOSS_WORKER + 1));
    if (kind == 6 && faults->partitions) victim->cut_off = true;
    if (kind == 7 && faults->evictions) evict_block(w, victim);
    if (kind == 8 && faults->decommission) {
        world_step(w, (vk_event){VK_EVENT_EXECUTOR_DECOMMISSIONED, .id = victim->id});
        world_retire_executor(w, victim);
    }
}
