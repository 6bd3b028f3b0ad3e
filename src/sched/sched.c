/* The step function, the action queue and the timers. A step handles its event, then submits the
 * stages and makes the offers that the handler asked for. */
#include "sched/internal.h"

enum { FIRST_TASK_BUCKETS = 64 };

vk_sched *vk_sched_new(const vk_sched_config *config, int64_t now_ms)
{
    vk_sched *sched = VK_NEW(vk_sched);
    sched->config = config;
    sched->now_ms = sched->born_ms = now_ms;
    sched->rng.state = config->seed;
    sched->add_executors_ms = VK_NEVER;
    sched->fewest_task_cpus = UINT32_MAX;
    sched->task_buckets = FIRST_TASK_BUCKETS;
    sched->tasks = VK_NEW_ARRAY(struct bucket, sched->task_buckets);
    for (int timer = 0; timer < TIMER_COUNT; timer++) sched->due_ms[timer] = VK_NEVER;
    vk_sched_make_pools(sched);
    vk_sched_request_profile(sched, vk_sched_add_profile(sched, &config->profile));
    return sched;
}

void vk_sched_retire(vk_sched *sched, void *item, void (*dispose)(void *item))
{
    VK_PUSH(&sched->garbage, ((struct garbage){item, dispose}));
}

const char *vk_sched_say(vk_sched *sched, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vk_vformat(format, arguments);
    va_end(arguments);
    vk_sched_retire(sched, text, free);
    return text;
}

static void collect_garbage(vk_sched *sched)
{
    vk_sched_recycle_tasks(sched);
    VK_EACH (garbage, &sched->garbage) garbage->dispose(garbage->item);
    sched->garbage.count = 0;
}

bool vk_sched_poll(vk_sched *sched, vk_action *action)
{
    if (sched->actions_polled < sched->actions.count) {
        *action = sched->actions.items[sched->actions_polled++];
        return true;
    }
    sched->actions.count = sched->actions_polled = 0;
    collect_garbage(sched);
    return false;
}

void vk_sched_free(vk_sched *sched)
{
    if (!sched) return;
    vk_sched_stop(sched);
    collect_garbage(sched);
    vk_sched_free_tasks(sched);
    VK_LIST_EACH (set, &sched->sets, struct task_set, link) vk_sched_free_set(set);
    VK_MAP_EACH (slot, &sched->shuffles) vk_sched_free_shuffle(slot->value);
    VK_EACH (profile, &sched->profiles) free(*profile);
    vk_sched_free_caches(sched);
    vk_sched_free_executors(sched);
    vk_sched_free_places(sched);
    vk_sched_free_pools(sched);
    vk_map_free(&sched->jobs_by_id);
    vk_map_free(&sched->stages);
    vk_map_free(&sched->shuffles);
    vk_map_free(&sched->sets_by_id);
    vk_strmap_free(&sched->cancelled_groups);
    VK_VEC_FREE(&sched->actions);
    VK_VEC_FREE(&sched->garbage);
    VK_VEC_FREE(&sched->to_submit);
    VK_VEC_FREE(&sched->to_retry);
    VK_VEC_FREE(&sched->to_abort);
    VK_VEC_FREE(&sched->exclusions);
    VK_VEC_FREE(&sched->profiles);
    VK_VEC_FREE(&sched->candidates);
    VK_VEC_FREE(&sched->takers);
    VK_VEC_FREE(&sched->placed);
    free(sched);
}

int64_t vk_sched_next_timer(const vk_sched *sched)
{
    int64_t due_ms = VK_NEVER;
    for (int timer = 0; timer < TIMER_COUNT; timer++) due_ms = VK_MIN(due_ms, sched->due_ms[timer]);
    return due_ms;
}

static void revive(vk_sched *sched)
{
    sched->offer_all = true;
    if (sched->hungry_sets) vk_sched_arm(sched, TIMER_REVIVE, sched->config->revive_ms);
}

static void fire(vk_sched *sched, enum timer timer, int64_t late_ms)
{
    switch (timer) {
    case TIMER_SILENCE:
        /* If it was the driver that slept, the heartbeats are still waiting to be read. */
        if (late_ms <= sched->config->silence_check_ms) vk_sched_check_silence(sched);
        if (sched->executors.count) vk_sched_arm(sched, timer, sched->config->silence_check_ms);
        break;
    case TIMER_RETRY: vk_sched_retry_stages(sched); break;
    case TIMER_OVERSIZED: vk_sched_retry_oversized(sched); break;
    case TIMER_SHRUNK: vk_sched_check_barriers_fit(sched); break;
    case TIMER_SYNC: vk_sched_expire_syncs(sched); break;
    case TIMER_UNSCHEDULABLE: sched->offer_all = true; break;
    case TIMER_QUEUES: vk_sched_revoke_stalled(sched); break;
    case TIMER_SPECULATION: vk_sched_speculate(sched); break;
    case TIMER_ALLOCATION: vk_sched_allocate(sched); break;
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
}

static void on_task_event(vk_sched *sched, vk_event_kind kind, const vk_task_end *report)
{
    if (kind == VK_EVENT_TASK_ENDED) vk_sched_expect_end(sched, report->id);
    struct task *task = vk_sched_find_task(sched, report->id);
    if (!task) return;
    if (kind == VK_EVENT_TASK_REVOKED) {
        if (task->state == TASK_QUEUED) vk_sched_take_back(sched, task);
        return;
    }
    vk_sched_task_running(sched, task);
    if (kind == VK_EVENT_TASK_ENDED) vk_sched_task_ended(sched, task, report);
    if (kind == VK_EVENT_TASK_FETCHING) vk_sched_task_fetching(sched, task, report->metrics);
    if (kind == VK_EVENT_TASK_PROGRESS) vk_sched_note_progress(task, report->metrics);
}

static void on_kill_task(vk_sched *sched, const vk_event *event)
{
    struct task *task = vk_sched_find_task(sched, event->kill.task);
    if (!task) return;
    const char *reason = event->kill.reason ? event->kill.reason : "killed on request";
    vk_sched_kill(sched, task, event->kill.interrupt, vk_sched_say(sched, "%s", reason));
}

static void on_departure(vk_sched *sched, const vk_event *event)
{
    bool lost = event->kind == VK_EVENT_EXECUTOR_LOST;
    struct executor *executor =
        vk_map_get(&sched->executors_by_id, lost ? event->loss.executor : event->id);
    if (!executor || !executor->alive) return;
    if (lost)
        vk_sched_lose_executor(sched, executor, event->loss.cause, event->loss.reason);
    else if (event->kind == VK_EVENT_EXECUTOR_DECOMMISSIONED)
        vk_sched_decommission(sched, executor);
    else
        vk_sched_withdraw(sched, executor);
}

static void handle(vk_sched *sched, const vk_event *event)
{
    switch (event->kind) {
    case VK_EVENT_TIMER: fire_timers(sched); break;
    case VK_EVENT_STOP: vk_sched_stop(sched); break;
    case VK_EVENT_JOB_SUBMITTED: vk_sched_submit_job(sched, &event->job); break;
    case VK_EVENT_CANCEL: vk_sched_cancel(sched, event); break;
    case VK_EVENT_STAGE_ENCODED: vk_sched_stage_encoded(sched, event); break;
    case VK_EVENT_PROFILE_ADDED: vk_sched_add_profile(sched, event->profile); break;
    case VK_EVENT_SHUFFLE_DROPPED: vk_sched_drop_shuffle(sched, event->id); break;
    case VK_EVENT_DATASET_DROPPED: vk_sched_drop_cache(sched, event->id); break;
    case VK_EVENT_TASK_RUNNING:
    case VK_EVENT_TASK_REVOKED:
    case VK_EVENT_TASK_PROGRESS:
    case VK_EVENT_TASK_FETCHING:
    case VK_EVENT_TASK_ENDED: on_task_event(sched, event->kind, &event->task); break;
    case VK_EVENT_KILL_TASK: on_kill_task(sched, event); break;
    case VK_EVENT_BARRIER_CALLED: vk_sched_barrier_called(sched, event); break;
    case VK_EVENT_EXECUTOR_ADDED: vk_sched_add_executor(sched, event); break;
    case VK_EVENT_HEARTBEAT: vk_sched_heartbeat(sched, event->id); break;
    case VK_EVENT_EXECUTOR_DISCONNECTED:
    case VK_EVENT_EXECUTOR_LOST:
    case VK_EVENT_EXECUTOR_DECOMMISSIONED: on_departure(sched, event); break;
    case VK_EVENT_WORKER_LOST:
        vk_sched_lose_host_outputs(sched,
                                   vk_sched_place_named(sched, VK_NODE_LOCAL, event->host.name));
        break;
    case VK_EVENT_HOST_RACK: vk_sched_set_rack(sched, event->host.name, event->host.rack); break;
    case VK_EVENT_BLOCK_ADDED:
        vk_sched_add_block(sched, event->block.dataset, event->block.partition,
                           event->block.executor);
        break;
    case VK_EVENT_BLOCK_REMOVED:
        vk_sched_remove_block(sched, event->block.dataset, event->block.partition,
                              event->block.executor);
        break;
    case VK_EVENT_OUTPUT_MOVED: vk_sched_move_output(sched, event); break;
    }
}

void vk_sched_step(vk_sched *sched, const vk_event *event)
{
    sched->now_ms = VK_MAX(sched->now_ms, event->now_ms);
    handle(sched, event);
    if (sched->to_submit.count) vk_sched_submit_stages(sched);
    while (sched->offer_all || sched->offer_one) vk_sched_make_offers(sched);
}

const vk_task_info *vk_sched_task(const vk_sched *sched, vk_task_id id)
{
    const struct task *task = vk_sched_find_task(sched, id);
    return task ? &task->info : NULL;
}

vk_sched_totals vk_sched_count(const vk_sched *sched)
{
    const vk_sched_config *config = sched->config;
    return (vk_sched_totals){
        .jobs = (uint32_t)sched->jobs.count,
        .stages = (uint32_t)sched->stages.count,
        .task_sets = (uint32_t)sched->sets.count,
        .tasks = (uint32_t)sched->task_count,
        .shuffles = (uint32_t)sched->shuffles.count,
        .executors = (uint32_t)sched->executors.count,
        .cores = sched->cores,
        .slots = vk_sched_cluster_slots(sched, sched->profiles.items[0]),
        .ready = sched->cores >= config->expected_cores * config->ready_ratio ||
                 sched->now_ms - sched->born_ms >= config->ready_wait_ms,
    };
}

const vk_attempt_info *vk_sched_next_attempt(const vk_sched *sched, const vk_attempt_info *after)
{
    vk_link *link =
        after ? VK_CONTAINER(after, struct task_set, info)->link.next : sched->sets.first;
    for (; link; link = link->next) {
        const struct task_set *set = VK_CONTAINER(link, struct task_set, link);
        if (!set->zombie) return &set->info;
    }
    return NULL;
}
