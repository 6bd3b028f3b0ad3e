/* The step function, the action queue and the timers. A step handles its event, then submits the
 * stages and makes the offers that the handler asked for. */
#include "sched/backend/backend.h"
#include "sched/dag/dag.h"
#include "sched/executors/executors.h"
#include "sched/outputs/outputs.h"
#include "sched/placement/placement.h"
#include "sched/pools/pools.h"
#include "sched/tasks/tasks.h"
#include "sched/waits.h"

vk_sched *vk_sched_new(const vk_sched_config *config, int64_t now_ms)
{
    vk_sched *sched = VK_NEW(vk_sched);
    sched->config = config;
    sched->log_level = VK_SCHED_WARN;
    sched->now_ms = sched->born_ms = now_ms;
    sched->placement.rng.state = config->seed;
    sched->executors.fewest_task_cpus = UINT32_MAX;
    sched->next_due_ms = VK_NEVER;
    for (int timer = 0; timer < TIMER_COUNT; timer++) sched->due_ms[timer] = VK_NEVER;
    vk_pools_init(sched);
    vk_profiles_add(sched, &config->profile);
    vk_tasks_init(sched);
    vk_allocation_init(sched);
    return sched;
}

static void collect_garbage(vk_sched *sched)
{
    vk_tasks_recycle(sched);
    VK_EACH (garbage, &sched->queue.garbage) garbage->dispose(garbage->item);
    sched->queue.garbage.count = 0;
}

bool vk_sched_poll(vk_sched *sched, vk_action *action)
{
    if (sched->queue.polled < sched->queue.actions.count) {
        *action = sched->queue.actions.items[sched->queue.polled++];
        return true;
    }
    sched->queue.actions.count = sched->queue.polled = 0;
    collect_garbage(sched);
    return false;
}

void vk_sched_free(vk_sched *sched)
{
    if (!sched) return;
    vk_dag_stop(sched);
    collect_garbage(sched);
    vk_tasks_free(sched);
    vk_dag_free(sched);
    vk_placement_free(sched);
    vk_pools_free(sched);
    vk_outputs_free(sched);
    vk_outputs_free_caches(sched);
    vk_executors_free(sched);
    VK_VEC_FREE(&sched->queue.actions);
    VK_VEC_FREE(&sched->queue.garbage);
    free(sched);
}

int64_t vk_sched_next_timer(const vk_sched *sched)
{
    return sched->next_due_ms;
}

static void revive(vk_sched *sched)
{
    sched->revive.all = true;
    if (sched->tasks.pending_sets) vk_sched_arm(sched, TIMER_REVIVE, sched->config->revive_ms);
}

static void fire(vk_sched *sched, enum timer timer, int64_t late_ms)
{
    switch (timer) {
    case TIMER_HEARTBEATS:
        /* If it was the driver that slept, the heartbeats are still waiting to be read. */
        if (late_ms <= sched->config->silence_check_ms) vk_backend_expire_executors(sched);
        if (sched->executors.alive.count)
            vk_sched_arm(sched, timer, sched->config->silence_check_ms);
        break;
    case TIMER_RETRY: vk_dag_resubmit_failed_stages(sched); break;
    case TIMER_BARRIER_JOBS: vk_dag_retry_barrier_jobs(sched); break;
    case TIMER_BARRIER_FIT: vk_dag_check_barriers_fit(sched); break;
    case TIMER_SYNC: vk_barrier_expire_syncs(sched); break;
    case TIMER_UNSCHEDULABLE: sched->revive.all = true; break;
    case TIMER_QUEUES: vk_placement_revoke_stalled(sched); break;
    case TIMER_SPECULATION: vk_speculation_check(sched); break;
    case TIMER_ALLOCATION: vk_allocation_tick(sched); break;
    case TIMER_STARVATION: vk_sched_warn_of_starvation(sched); break;
    case TIMER_REVIVE: revive(sched); break;
    case TIMER_COUNT: break;
    }
}

static void fire_timers(vk_sched *sched)
{
    for (int timer = 0; timer < TIMER_COUNT; timer++) {
        int64_t due_ms = sched->due_ms[timer];
        if (due_ms > sched->now_ms) continue;
        sched->due_ms[timer] = VK_NEVER;
        fire(sched, timer, sched->now_ms - due_ms);
    }
    sched->next_due_ms = VK_NEVER;
    for (int timer = 0; timer < TIMER_COUNT; timer++)
        sched->next_due_ms = VK_MIN(sched->next_due_ms, sched->due_ms[timer]);
}

static void on_task_event(vk_sched *sched, vk_event_kind kind, const vk_task_end *report)
{
    if (kind == VK_EVENT_TASK_ENDED) vk_task_prefetch(sched, report->id);
    struct task *task = vk_task_find(sched, report->id);
    if (!task) return;
    if (kind == VK_EVENT_TASK_REVOKED) {
        if (task->state == TASK_QUEUED) vk_task_take_back(sched, task);
        return;
    }
    vk_task_running(sched, task);
    if (kind == VK_EVENT_TASK_ENDED) vk_dag_task_ended(sched, task, report);
    if (kind == VK_EVENT_TASK_FETCHING) vk_dag_task_fetching(sched, task, report->metrics);
    if (kind == VK_EVENT_TASK_PROGRESS) vk_speculation_note_progress(task, report->metrics);
}

static void on_kill_task(vk_sched *sched, const vk_event *event)
{
    struct task *task = vk_task_find(sched, event->kill.task);
    if (!task) return;
    const char *reason = event->kill.reason ? event->kill.reason : "killed on request";
    vk_task_kill(sched, task, event->kill.interrupt, vk_sched_text(sched, "%s", reason));
}

static void on_departure(vk_sched *sched, const vk_event *event)
{
    bool lost = event->kind == VK_EVENT_EXECUTOR_LOST;
    struct executor *executor =
        vk_map_get(&sched->executors.by_id, lost ? event->loss.executor : event->id);
    if (!executor || !executor->alive) return;
    if (lost)
        vk_backend_remove_executor(sched, executor, event->loss.cause, event->loss.reason);
    else if (event->kind == VK_EVENT_EXECUTOR_DECOMMISSIONED)
        vk_placement_decommission(sched, executor);
    else
        vk_placement_withdraw(sched, executor);
}

static void handle(vk_sched *sched, const vk_event *event)
{
    switch (event->kind) {
    case VK_EVENT_TIMER: fire_timers(sched); break;
    case VK_EVENT_STOP: vk_dag_stop(sched); break;
    case VK_EVENT_JOB_SUBMITTED: vk_dag_submit_job(sched, &event->job); break;
    case VK_EVENT_CANCEL: vk_dag_cancel(sched, event); break;
    case VK_EVENT_STAGE_ENCODED: vk_dag_stage_encoded(sched, event); break;
    case VK_EVENT_PROFILE_ADDED: vk_profiles_add(sched, event->profile); break;
    case VK_EVENT_SHUFFLE_DROPPED: vk_outputs_drop_shuffle(sched, event->id); break;
    case VK_EVENT_DATASET_DROPPED: vk_outputs_drop_cache(sched, event->id); break;
    case VK_EVENT_TASK_RUNNING:
    case VK_EVENT_TASK_REVOKED:
    case VK_EVENT_TASK_PROGRESS:
    case VK_EVENT_TASK_FETCHING:
    case VK_EVENT_TASK_ENDED: on_task_event(sched, event->kind, &event->task); break;
    case VK_EVENT_KILL_TASK: on_kill_task(sched, event); break;
    case VK_EVENT_BARRIER_CALLED: vk_barrier_called(sched, event); break;
    case VK_EVENT_EXECUTOR_ADDED: vk_backend_register_executor(sched, event); break;
    case VK_EVENT_HEARTBEAT: vk_backend_heartbeat(sched, event->id); break;
    case VK_EVENT_EXECUTOR_DISCONNECTED:
    case VK_EVENT_EXECUTOR_LOST:
    case VK_EVENT_EXECUTOR_DECOMMISSIONED: on_departure(sched, event); break;
    case VK_EVENT_WORKER_LOST:
        vk_dag_lose_host_outputs(sched, vk_location_named(sched, VK_NODE_LOCAL, event->host.name));
        break;
    case VK_EVENT_HOST_RACK:
        vk_executors_set_rack(sched, event->host.name, event->host.rack);
        break;
    case VK_EVENT_BLOCK_ADDED:
        vk_dag_block_added(sched, event->block.dataset, event->block.partition,
                           event->block.executor);
        break;
    case VK_EVENT_BLOCK_REMOVED:
        vk_outputs_remove_block(sched, event->block.dataset, event->block.partition,
                                event->block.executor);
        break;
    case VK_EVENT_OUTPUT_MOVED: vk_outputs_move(sched, event); break;
    }
}

/* An abort can end other sets too, so failures are asked for one at a time. */
static void make_offers(vk_sched *sched)
{
    bool full = vk_placement_offer_round(sched);
    for (struct set_failure failure; full && vk_placement_next_failure(sched, &failure);)
        vk_dag_abort_stage(sched, failure.set->stage, failure.reason);
}

void vk_sched_step(vk_sched *sched, const vk_event *event)
{
    sched->now_ms = VK_MAX(sched->now_ms, event->now_ms);
    handle(sched, event);
    if (sched->dag.to_submit.count) vk_dag_submit_stages(sched);
    while (sched->revive.all || sched->revive.one) make_offers(sched);
    if (sched->config->allocation.enabled) vk_allocation_follow_demand(sched);
}

vk_sched_totals vk_sched_count(const vk_sched *sched)
{
    const vk_sched_config *config = sched->config;
    return (vk_sched_totals){
        .jobs = (uint32_t)sched->dag.jobs.count,
        .stages = (uint32_t)sched->dag.stages.count,
        .task_sets = (uint32_t)sched->tasks.sets.count,
        .tasks = (uint32_t)sched->tasks.count,
        .shuffles = (uint32_t)sched->outputs.shuffles.count,
        .executors = (uint32_t)sched->executors.alive.count,
        .cores = sched->executors.cores,
        .slots = vk_executors_slots(sched, sched->executors.profiles.items[0]),
        .ready = sched->executors.cores >= config->expected_cores * config->ready_ratio ||
                 sched->now_ms - sched->born_ms >= config->ready_wait_ms,
    };
}
