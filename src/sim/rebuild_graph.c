/* The stage graph. Spark gives a stage a new id in each later job that reuses its output, and skips
 * it there. Those ids are traced back to the stage that did the work, which has the same last RDD.
 */
#include "sim/rebuild.h"

typedef struct graph {
    vk_sim_rebuild *rebuild;
    vk_sim_workload *workload;
    vk_map by_id;  /* Stages' positions. */
    vk_map by_rdd; /* The same for the latest that wrote a shuffle of each RDD. */
    vk_map vanished_rdds;
    vk_sim_numbers has_child_in; /* For each stage, the last job in which it got one. */
} graph;

static uint32_t stage_with_id(const graph *g, int64_t id)
{
    return vk_sim_position(vk_map_get(&g->by_id, (uint32_t)id));
}

static const vk_status_rdd *last_rdd(const vk_stage_record *record)
{
    return record->rdds.count ? &record->rdds.items[0]->info : NULL;
}

static bool has_run(const vk_stage_record *record)
{
    for (; record; record = record->earlier)
        if (record->task_rows.count ||
            (record->status == VK_STAGE_STATUS_COMPLETE && record->task_count > 0))
            return true;
    return false;
}

/* The stage whose output this one reused, or only repaired after a loss. */
static uint32_t original_of(const graph *g, const vk_stage_record *record, bool is_last)
{
    const vk_status_rdd *rdd = last_rdd(record);
    bool repairs = rdd && !is_last && g->workload->lost_work &&
                   vk_sim_first_attempt(record)->task_count < rdd->partitions;
    if (!rdd || (has_run(record) && !repairs)) return VK_SIM_NONE;
    return vk_sim_position(vk_map_get(&g->by_rdd, (uint32_t)rdd->id));
}

static void add_parent(graph *g, vk_sim_stage *stage, uint32_t position, int64_t job)
{
    if (position == VK_SIM_NONE || !g->workload->stages.items[position].writes_shuffle) return;
    g->has_child_in.items[position] = job;
    stage->recorded_ready_ms =
        VK_MAX(stage->recorded_ready_ms, g->workload->stages.items[position].recorded_end_ms);
    if (!vk_sim_ids_hold(&stage->parents, position)) VK_PUSH(&stage->parents, position);
}

static uint32_t append(graph *g, vk_sim_stage stage)
{
    stage.cache = stage.fills_cache = VK_SIM_NONE;
    VK_PUSH(&g->workload->stages, stage);
    VK_PUSH(&g->has_child_in, -1);
    return (uint32_t)g->workload->stages.count - 1;
}

/* `earlier` are the job's stages so far. Without parent ids, which Spark records since 1.4, a stage
 * follows those that had ended when it was submitted. */
static bool add_stage(graph *g, const vk_sim_job *job, const vk_stage_record *record, bool is_last,
                      const vk_sim_ids *earlier, vk_error *err)
{
    vk_sim_stage stage = {record, .recorded_ready_ms = job->recorded_start_ms};
    stage.writes_shuffle = !is_last || record->usage.write_ns > 0 || record->usage.write_bytes > 0;
    int64_t mark = job - g->workload->jobs.items;
    VK_EACH (id, &record->parents) add_parent(g, &stage, stage_with_id(g, *id), mark);
    if (!record->parents.count && (record->usage.local_bytes > 0 || record->usage.remote_bytes > 0))
        VK_EACH (other, earlier)
            if (g->has_child_in.items[*other] != mark &&
                g->workload->stages.items[*other].recorded_end_ms <=
                    vk_sim_moment(g->workload, record->submitted_ms))
                add_parent(g, &stage, *other, mark);

    uint32_t position = append(g, stage);
    vk_map_put(&g->by_id, (uint32_t)record->id, vk_sim_position_value(position));
    if (stage.writes_shuffle && last_rdd(record))
        vk_map_put(&g->by_rdd, (uint32_t)last_rdd(record)->id, vk_sim_position_value(position));
    return vk_sim_rebuild_tasks(g->rebuild, &VK_LAST(&g->workload->stages), err);
}

/* A job that failed early has no last stage, so an empty one waits for those that did run. */
static uint32_t tie_together(graph *g, const vk_sim_job *job, const vk_sim_ids *stages)
{
    vk_sim_stage stage = {.recorded_ready_ms = job->recorded_start_ms};
    VK_EACH (position, stages) add_parent(g, &stage, *position, -1);
    stage.recorded_end_ms = stage.recorded_ready_ms;
    VK_PUSH(&stage.tasks, (vk_sim_task){0});
    return append(g, stage);
}

static void note_vanished(graph *g, const vk_stage_record *record)
{
    const vk_status_rdd *rdd = record ? last_rdd(record) : NULL;
    if (record && record->task_count <= 0) return;
    if (rdd && vk_map_put(&g->vanished_rdds, (uint32_t)rdd->id, g)) return;
    g->rebuild->vanished_tasks += record ? record->task_count : 1;
}

static bool add_job(graph *g, vk_sim_job *job, vk_error *err)
{
    /* Parents have lower ids than their children. */
    vk_sim_numbers ids = {0};
    VK_EACH (id, &job->record->stage_ids) VK_PUSH(&ids, *id);
    int64_t last_id = vk_sim_quantile(&ids, 1);

    bool sound = true;
    vk_sim_ids ran = {0};
    VK_EACH (id, &ids) {
        const vk_stage_record *record = vk_store_stage(g->workload->store, (int32_t)*id);
        if (!sound || stage_with_id(g, *id) != VK_SIM_NONE) continue;
        uint32_t original = record ? original_of(g, record, *id == last_id) : VK_SIM_NONE;
        if (original != VK_SIM_NONE) {
            vk_map_put(&g->by_id, (uint32_t)*id, vk_sim_position_value(original));
        } else if (has_run(record)) {
            sound = add_stage(g, job, record, *id == last_id, &ran, err);
            VK_PUSH(&ran, stage_with_id(g, *id));
        } else if (job->record->status == VK_JOB_STATUS_SUCCEEDED) {
            note_vanished(g, record);
        }
    }
    job->stage = ids.count ? stage_with_id(g, last_id) : VK_SIM_NONE;
    if (job->stage == VK_SIM_NONE && ran.count) job->stage = tie_together(g, job, &ran);

    int64_t worked_until = job->recorded_start_ms;
    if (job->stage != VK_SIM_NONE)
        worked_until = VK_MAX(worked_until, g->workload->stages.items[job->stage].recorded_end_ms);
    job->finish_ms = VK_MAX(job->recorded_end_ms - worked_until, 0);
    VK_VEC_FREE(&ids);
    VK_VEC_FREE(&ran);
    return sound;
}

bool vk_sim_rebuild_graph(vk_sim_rebuild *rebuild, vk_error *err)
{
    graph g = {rebuild, rebuild->workload};
    bool sound = true;
    VK_EACH (job, &g.workload->jobs) sound = sound && add_job(&g, job, err);
    vk_map_free(&g.by_id);
    vk_map_free(&g.by_rdd);
    vk_map_free(&g.vanished_rdds);
    VK_VEC_FREE(&g.has_child_in);
    return sound;
}
