/* Which jobs waited for which. A log does not name the driver's threads, so this goes by timing and
 * by lanes: a thread keeps its pool and job group from one job to the next.
 *
 *  - A job submitted when none is running waited for all before it, and opens a new round.
 *  - Otherwise it continues the thread of a job that has ended and has no successor yet.
 *  - Failing that, it is a new thread: started with the last one, or on a timer of its own. */
#include "sim/agenda.h"
#include "sim/rebuild.h"

enum {
    NEAR_TIE_MS = 250, /* Ends this close do not say which of them a job followed. */
    LOOK_BACK = 256,   /* The most threads that are told apart. */
};

typedef struct lane {
    uint32_t first, last; /* Jobs. */
} lane;

typedef struct order {
    vk_sim_job *jobs;
    lane **lanes; /* By job. */
    vk_sim_agenda running;
    vk_sim_ids unclaimed; /* Jobs that ended and have no successor, the latest last. */
    uint32_t opener;      /* The round's first job. */
    bool has_several_lanes;
} order;

static bool is_named(const vk_job_record *job)
{
    return job->group || strcmp(job->pool, "default") != 0;
}

static bool looks_alike(const vk_job_record *a, const vk_job_record *b)
{
    if (a->description && b->description) return strcmp(a->description, b->description) == 0;
    return strcmp(a->name, b->name) == 0;
}

/* The place in `unclaimed` of the job whose thread `next` continues, or VK_SIM_NONE. */
static uint32_t find_forerunner(const order *o, uint32_t next)
{
    const vk_sim_job *job = &o->jobs[next];
    uint32_t own = VK_SIM_NONE, other = VK_SIM_NONE;
    int64_t own_end_ms = 0;
    for (uint32_t at = (uint32_t)o->unclaimed.count; at-- > 0;) {
        uint32_t position = o->unclaimed.items[at];
        const vk_sim_job *ended = &o->jobs[position];
        if (o->lanes[position] == o->lanes[next]) {
            if (own == VK_SIM_NONE) own = at, own_end_ms = ended->recorded_end_ms;
            if (own_end_ms - ended->recorded_end_ms > NEAR_TIE_MS) break;
            if (looks_alike(ended->record, job->record)) return at;
        } else if (other == VK_SIM_NONE && o->lanes[position]->last < next &&
                   job->recorded_call_ms - ended->recorded_end_ms <= VK_SIM_PROMPT_MS) {
            other = at;
        }
    }
    return own != VK_SIM_NONE ? own : other;
}

/* Threads in lanes of their own can all be between two jobs by chance. */
static bool only_seems_quiet(const order *o, uint32_t next, uint32_t forerunner)
{
    if (forerunner == VK_SIM_NONE || !o->has_several_lanes || !is_named(o->jobs[next].record))
        return false;
    uint32_t position = o->unclaimed.items[forerunner];
    int64_t lead_ms =
        o->jobs[VK_LAST(&o->unclaimed)].recorded_end_ms - o->jobs[position].recorded_end_ms;
    return o->lanes[position] == o->lanes[next] && lead_ms <= NEAR_TIE_MS;
}

static void await(order *o, vk_sim_job *job, uint32_t position)
{
    int64_t pause_ms = VK_MAX(job->recorded_call_ms - o->jobs[position].recorded_end_ms, 0);
    job->pause_ms = job->awaited.count ? VK_MIN(job->pause_ms, pause_ms) : pause_ms;
    VK_PUSH(&job->awaited, position);
}

static void place(order *o, uint32_t next)
{
    vk_sim_job *job = &o->jobs[next];
    while (vk_sim_agenda_next(&o->running) <= job->recorded_call_ms) {
        if (o->unclaimed.count == LOOK_BACK) VK_REMOVE(&o->unclaimed, 0);
        VK_PUSH(&o->unclaimed, vk_sim_agenda_take(&o->running).subject);
    }
    uint32_t forerunner = find_forerunner(o, next);

    if (!o->running.heap.count && !only_seems_quiet(o, next, forerunner)) {
        for (uint32_t earlier = o->opener; earlier < next; earlier++) await(o, job, earlier);
        o->opener = next;
        o->unclaimed.count = 0;
        o->has_several_lanes = false;
    } else if (forerunner != VK_SIM_NONE) {
        await(o, job, o->unclaimed.items[forerunner]);
        VK_REMOVE(&o->unclaimed, forerunner);
    } else {
        bool is_sibling =
            o->lanes[next - 1] == o->lanes[next] || o->lanes[next - 1]->first == next - 1;
        bool is_prompt = job->recorded_call_ms - job[-1].recorded_call_ms <= VK_SIM_PROMPT_MS;
        job->beside = is_sibling && is_prompt ? next - 1 : o->opener;
        job->pause_ms = job->recorded_call_ms - o->jobs[job->beside].recorded_call_ms;
    }
    o->has_several_lanes |= o->lanes[next] != o->lanes[o->opener];
    int64_t early_ms = job->record->status == VK_JOB_STATUS_FAILED ? VK_SIM_LATE_STAMP_MS : 0;
    vk_sim_agenda_add(&o->running, job->recorded_end_ms - early_ms, 0, next);
}

/* A job gets its id before its partitions are listed, and its submission time after. So it was
 * asked for no later than any job with a higher id was submitted. */
static void time_calls(vk_sim_workload *workload)
{
    int64_t call_ms = INT64_MAX;
    for (size_t i = workload->jobs.count; i-- > 0;) {
        vk_sim_job *job = &workload->jobs.items[i];
        job->recorded_call_ms = call_ms = VK_MIN(call_ms, job->recorded_start_ms);
        job->planning_ms = job->recorded_start_ms - call_ms;
    }
}

void vk_sim_rebuild_job_order(vk_sim_workload *workload)
{
    time_calls(workload);
    uint32_t count = (uint32_t)workload->jobs.count;
    order o = {workload->jobs.items, VK_NEW_ARRAY(lane *, count)};
    lane *lanes = VK_NEW_ARRAY(lane, count);
    vk_strmap by_name = {0};
    for (uint32_t i = 0; i < count; i++) {
        const vk_job_record *record = o.jobs[i].record;
        char *name = vk_format("%s\n%s", record->pool, record->group ? record->group : "");
        o.lanes[i] = vk_strmap_get(&by_name, name);
        if (!o.lanes[i]) {
            lanes[i].first = i;
            vk_strmap_put(&by_name, name, o.lanes[i] = &lanes[i]);
        }
        o.lanes[i]->last = i;
        free(name);
    }
    for (uint32_t i = 0; i < count; i++) place(&o, i);

    vk_strmap_free(&by_name);
    VK_VEC_FREE(&o.running.heap);
    VK_VEC_FREE(&o.unclaimed);
    free(o.lanes);
    free(lanes);
}
