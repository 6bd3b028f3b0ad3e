/* The virtual driver and its clock. */
#include "sim/world.h"

/* Timers that fire while nothing else happens: a month of speculation's or allocation's ticks. */
enum { MOST_IDLE_TICKS = 26000000 };

typedef struct job_state {
    vk_sim_ids after_call, after_end; /* The jobs that follow. */
    vk_sim_ids cancels;
    size_t awaited;
    uint32_t number; /* The scheduler's id. */
    enum { UNSUBMITTED, RUNNING, OUT_OF_WORK } phase;
    bool is_cancelled;
} job_state;

typedef struct driver {
    vk_sim_world world;
    job_state *jobs;
    size_t unfinished;
    uint32_t *by_number; /* The scheduler's job ids follow the order of the calls here. */
    uint32_t called;
    vk_sim_tracer tracer;
} driver;

static void call(driver *d, uint32_t position)
{
    const vk_sim_job *jobs = d->world.workload->jobs.items;
    d->by_number[d->called] = position;
    d->jobs[position].number = d->called++;
    vk_sim_after(&d->world, jobs[position].planning_ms, VK_SIM_JOB_SUBMITS, position);
    VK_EACH (next, &d->jobs[position].after_call)
        vk_sim_after(&d->world, jobs[*next].pause_ms, VK_SIM_JOB_IS_CALLED, *next);
}

/* A job that another cancels waits for that: the log has only the part of its work that was done.
 */
static void wind_up(driver *d, uint32_t position)
{
    const vk_sim_job *job = &d->world.workload->jobs.items[position];
    d->jobs[position].phase = OUT_OF_WORK;
    if (job->cancelled_by == VK_SIM_NONE)
        vk_sim_after(&d->world, job->finish_ms, VK_SIM_JOB_RETURNS, position);
    else if (d->jobs[position].is_cancelled)
        vk_sim_after(&d->world, 0, VK_SIM_JOB_RETURNS, position);
}

static void cancel(driver *d, uint32_t position)
{
    job_state *state = &d->jobs[position];
    state->is_cancelled = true;
    if (state->phase == RUNNING)
        VK_SIM_TELL(&d->world, VK_EVENT_CANCEL, .cancel = {VK_CANCEL_JOB, state->number});
    else if (state->phase == OUT_OF_WORK)
        wind_up(d, position);
}

static void submit(driver *d, uint32_t position)
{
    vk_sim_world *world = &d->world;
    const vk_sim_job *job = &world->workload->jobs.items[position];
    job_state *state = &d->jobs[position];
    world->outcome->jobs.items[position].start_ms = world->now_ms;
    if (job->stage == VK_SIM_NONE || state->is_cancelled) {
        wind_up(d, position);
        return;
    }

    const vk_sim_node *node = &world->nodes[job->stage];
    bool map_stage = world->workload->stages.items[job->stage].writes_shuffle;
    vk_conf properties = {0};
    vk_conf_set(&properties, VK_PROPERTY_POOL, job->record->pool);
    vk_conf_set(&properties, "callSite.short", job->record->name);
    state->phase = RUNNING;
    VK_SIM_TELL(world, VK_EVENT_JOB_SUBMITTED,
                .job = {state->number, map_stage ? &node->output : &node->dataset, map_stage, NULL,
                        node->dataset.partitions, &properties,
                        .label = (const uint32_t *)&job->record->id});
    vk_conf_free(&properties);
}

static void finish(driver *d, uint32_t position)
{
    vk_sim_world *world = &d->world;
    world->outcome->jobs.items[position].end_ms = world->outcome->total_ms = world->now_ms;
    d->unfinished--;
    const vk_sim_job *jobs = world->workload->jobs.items;
    VK_EACH (other, &d->jobs[position].cancels)
        vk_sim_after(world, jobs[*other].finish_ms, VK_SIM_JOB_IS_CANCELLED, *other);
    VK_EACH (next, &d->jobs[position].after_end)
        if (--d->jobs[*next].awaited == 0)
            vk_sim_after(world, jobs[*next].pause_ms, VK_SIM_JOB_IS_CALLED, *next);
}

/* The driver prepares one stage at a time, so they become ready in order. */
static void prepare(vk_sim_world *world, const vk_attempt_info *attempt)
{
    if (!attempt->tasks) return;
    int64_t prepare_ms = world->workload->stages.items[attempt->stage->dataset->id].prepare_ms;
    world->driver_free_ms = VK_MAX(world->driver_free_ms, world->now_ms + prepare_ms);
    vk_sim_after(world, world->driver_free_ms - world->now_ms, VK_SIM_STAGE_IS_READY,
                 (uint32_t)world->preparations.count);
    VK_PUSH(&world->preparations, (vk_sim_preparation){attempt->stage->id, attempt->number});
}

static bool end_job(driver *d, const vk_action *action, vk_error *err)
{
    uint32_t position = d->by_number[action->job_end.job->id];
    const vk_sim_job *job = &d->world.workload->jobs.items[position];
    if (action->job_end.code != VK_OK && !d->jobs[position].is_cancelled)
        return vk_fail(err, VK_JOB, "job %d would fail: %s", job->record->id, action->text);
    wind_up(d, position);
    return true;
}

static bool carry_out(driver *d, const vk_action *action, vk_error *err)
{
    vk_sim_world *world = &d->world;
    if (d->tracer.trace) vk_sim_trace_action(&d->tracer, world->now_ms, action);
    switch (action->kind) {
    case VK_ACTION_LAUNCH: vk_sim_launch(world, action->task); break;
    case VK_ACTION_TASK_ENDED:
        vk_sim_task_ended(world, action->end.task, action->end.outcome);
        break;
    case VK_ACTION_KILL:
        vk_sim_after(world, 0, VK_SIM_TASK_DIES, (uint32_t)action->kill.task->id);
        break;
    case VK_ACTION_STAGE_SUBMITTED: prepare(world, action->attempt); break;
    case VK_ACTION_JOB_ENDED: return end_job(d, action, err);
    case VK_ACTION_SET_TARGET: vk_sim_set_target(world, action->target.executors); break;
    case VK_ACTION_DISMISS_EXECUTOR:
        vk_sim_dismiss(world, action->dismiss.executor->id, action->dismiss.replace);
        break;
    case VK_ACTION_EXECUTOR_REFUSED:
        return vk_fail(err, VK_INVALID, "an executor would be refused: %s", action->text);
    default: break; /* The rest is for listeners and for real executors. */
    }
    return true;
}

static void happen(driver *d, vk_sim_due due)
{
    vk_sim_world *world = &d->world;
    switch ((vk_sim_happening)due.kind) {
    case VK_SIM_JOB_IS_CALLED: call(d, due.subject); break;
    case VK_SIM_JOB_SUBMITS: submit(d, due.subject); break;
    case VK_SIM_JOB_IS_CANCELLED: cancel(d, due.subject); break;
    case VK_SIM_JOB_RETURNS: finish(d, due.subject); break;
    case VK_SIM_STAGE_IS_READY: {
        vk_sim_preparation ready = world->preparations.items[due.subject];
        VK_SIM_TELL(world, VK_EVENT_STAGE_ENCODED, .encoded = {ready.stage, ready.attempt});
        break;
    }
    case VK_SIM_TASK_FREES_SLOT:
    case VK_SIM_TASK_SUCCEEDS:
    case VK_SIM_TASK_FAILS:
    case VK_SIM_TASK_LACKS_INPUT:
    case VK_SIM_TASK_DIES: vk_sim_task_moves(world, (vk_sim_happening)due.kind, due.subject); break;
    case VK_SIM_EXECUTOR_ARRIVES: vk_sim_executor_arrives(world, due.subject); break;
    case VK_SIM_EXECUTOR_LEAVES: vk_sim_dismiss(world, due.subject, false); break;
    case VK_SIM_EXECUTOR_IS_SPARE: vk_sim_offer_spare(world); break;
    case VK_SIM_MACHINE_FAILS: vk_sim_machine_fails(world); break;
    }
}

static bool explain_stall(vk_sim_world *world, vk_error *err)
{
    vk_waits waits = {0};
    vk_sched_waits(world->sched, world->now_ms, &waits);
    vk_fail(err, VK_JOB, "the application would never end: %s",
            waits.count ? waits.items[0].text : "nothing happens for a month");
    VK_VEC_FREE(&waits);
    return false;
}

static bool play(driver *d, vk_error *err)
{
    vk_sim_world *world = &d->world;
    for (int64_t ticks = 0; d->unfinished;) {
        int64_t due_ms = vk_sim_agenda_next(&world->agenda);
        int64_t timer_ms = vk_sched_next_timer(world->sched);
        if (VK_MIN(due_ms, timer_ms) == VK_NEVER || ticks > MOST_IDLE_TICKS)
            return explain_stall(world, err);
        world->now_ms = VK_MAX(world->now_ms, VK_MIN(due_ms, timer_ms));
        if (due_ms <= timer_ms) {
            happen(d, vk_sim_agenda_take(&world->agenda));
        } else {
            ticks++;
            VK_SIM_TELL(world, VK_EVENT_TIMER, .id = 0);
        }
        for (vk_action action; vk_sched_poll(world->sched, &action);)
            if (!carry_out(d, &action, err)) return false;
    }
    return true;
}

static void link_jobs(driver *d)
{
    const vk_sim_workload *workload = d->world.workload;
    for (uint32_t i = 0; i < workload->jobs.count; i++) {
        const vk_sim_job *job = &workload->jobs.items[i];
        VK_PUSH(&d->world.outcome->jobs, (vk_sim_span){0});
        d->jobs[i].awaited = job->awaited.count;
        VK_EACH (earlier, &job->awaited) VK_PUSH(&d->jobs[*earlier].after_end, i);
        if (job->beside != VK_SIM_NONE) VK_PUSH(&d->jobs[job->beside].after_call, i);
        if (job->cancelled_by != VK_SIM_NONE) VK_PUSH(&d->jobs[job->cancelled_by].cancels, i);
    }
}

static void driver_free(driver *d)
{
    vk_sim_world *world = &d->world;
    vk_sched_free(world->sched);
    for (size_t i = 0; i < world->workload->jobs.count; i++) {
        VK_VEC_FREE(&d->jobs[i].after_call);
        VK_VEC_FREE(&d->jobs[i].cancels);
        VK_VEC_FREE(&d->jobs[i].after_end);
    }
    for (size_t i = 0; i < world->workload->stages.count; i++) {
        vk_map_free(&world->nodes[i].warm);
        vk_map_free(&world->nodes[i].faults);
        vk_map_free(&world->nodes[i].written);
    }
    free(d->jobs);
    free(d->by_number);
    VK_VEC_FREE(&world->agenda.heap);
    VK_VEC_FREE(&world->preparations);
    VK_VEC_FREE(&world->machines);
    VK_VEC_FREE(&world->requested_ms);
    vk_arena_free(&world->arena);
}

bool vk_sim_run(const vk_sim_workload *workload, const vk_sim_setup *setup, vk_sim_outcome *outcome,
                vk_error *err)
{
    *outcome = (vk_sim_outcome){0};
    vk_sched_config config = setup->config;
    config.reduce_locality = false; /* shapes.c stands in for it. */
    size_t count = workload->jobs.count;
    driver d = {{workload, setup, outcome, vk_sched_new(&config, 0)},
                VK_NEW_ARRAY(job_state, count),
                count,
                VK_NEW_ARRAY(uint32_t, count)};
    if (setup->trace.write) {
        d.tracer.trace = &setup->trace;
        vk_sched_set_log_level(d.world.sched,
                               setup->trace.with_offers ? VK_SCHED_DEBUG : VK_SCHED_INFO);
    }
    link_jobs(&d);
    vk_sim_shape_datasets(&d.world);
    vk_sim_open_cluster(&d.world);
    vk_sim_after(&d.world, 0, VK_SIM_JOB_IS_CALLED, 0);

    bool ended = play(&d, err);
    vk_sim_close_cluster(&d.world);
    driver_free(&d);
    return ended;
}

void vk_sim_outcome_free(vk_sim_outcome *outcome)
{
    VK_VEC_FREE(&outcome->jobs);
    VK_VEC_FREE(&outcome->executors);
    VK_VEC_FREE(&outcome->attempts);
    VK_VEC_FREE(&outcome->grants.delays_ms);
    VK_VEC_FREE(&outcome->grants.unasked_ms);
}
