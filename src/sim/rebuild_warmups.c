/* Takes warm-up out of the recorded task times, so that a simulation can charge it to whichever
 * tasks come first. An executor is cold until a task has ended on it (classes load, Python starts),
 * and cold for a stage until one of that stage's has (its code and broadcasts arrive). */
#include "sim/rebuild.h"

/* Beyond this, a slower first wave is more likely to hold larger tasks. */
enum { LONGEST_HIDDEN_WARMUP_MS = 10000 };

/* Lowers each executor's entry to the first end of one of the stage's attempts there. */
static void note_first_ends(const vk_sim_stage *stage, vk_map *first_ends)
{
    for (const vk_stage_record *record = stage->record; record; record = record->earlier) {
        VK_EACH (row, &record->task_rows) {
            if (!row->ended || !row->executor) continue;
            const vk_task_record *known = vk_map_get(first_ends, (uint64_t)row->executor->number);
            if (!known || row->finished_ms < known->finished_ms)
                vk_map_put(first_ends, (uint64_t)row->executor->number, row);
        }
    }
}

static bool came_first(const vk_sim_task *task, const vk_map *first_ends)
{
    if (!vk_sim_is_placed(task)) return false;
    const vk_task_record *row = task->recorded_run;
    const vk_task_record *first = vk_map_get(first_ends, (uint64_t)row->executor->number);
    /* The task that took over the first one's slot may have started before that one's end. */
    return !first || first == row ||
           (double)row->launched_ms <
               0.2 * (double)first->launched_ms + 0.8 * (double)first->finished_ms;
}

/* How much longer the cold tasks took than the warm ones, if that is plain to see. */
static int64_t hidden_warmup(const vk_sim_stage *stage, const vk_map *first_ends)
{
    vk_sim_numbers times[2] = {0}, sizes[2] = {0};
    VK_EACH (task, &stage->tasks) {
        if (!vk_sim_is_placed(task)) continue;
        bool cold = came_first(task, first_ends);
        VK_PUSH(&times[cold], task->work_ms - task->recorded_load_ms);
        VK_PUSH(&sizes[cold], task->read_bytes);
    }
    int64_t warm_ms = vk_sim_quantile(&times[false], 0.5), extra_ms = 0;
    bool alike = vk_sim_quantile(&sizes[true], 0.5) / 2 <= vk_sim_quantile(&sizes[false], 0.5);
    if (times[false].count && alike && vk_sim_quantile(&times[true], 0.25) > warm_ms)
        extra_ms = vk_sim_quantile(&times[true], 0.5) - warm_ms;
    for (int cold = 0; cold < 2; cold++) {
        VK_VEC_FREE(&times[cold]);
        VK_VEC_FREE(&sizes[cold]);
    }
    return extra_ms <= LONGEST_HIDDEN_WARMUP_MS ? extra_ms : 0;
}

static void split_stage(vk_sim_stage *stage, const vk_map *first_of_all, vk_sim_numbers *starts)
{
    vk_map first_of_stage = {0};
    note_first_ends(stage, &first_of_stage);
    vk_sim_numbers warm_loads = {0}, extras = {0};
    VK_EACH (task, &stage->tasks)
        if (vk_sim_is_placed(task) && !came_first(task, &first_of_stage))
            VK_PUSH(&warm_loads, task->recorded_load_ms);
    int64_t usual_load_ms = vk_sim_quantile(&warm_loads, 0.5);
    int64_t hidden_ms = hidden_warmup(stage, first_of_all);

    VK_EACH (task, &stage->tasks) {
        task->stage_warmup_ms = task->executor_warmup_ms = VK_SIM_UNKNOWN;
        if (!came_first(task, &first_of_stage)) continue;
        int64_t extra_ms = VK_MAX(task->recorded_load_ms - usual_load_ms, 0);
        if (came_first(task, first_of_all)) {
            extra_ms = VK_MIN(extra_ms + hidden_ms, task->work_ms - task->tail_ms);
            task->executor_warmup_ms = extra_ms;
            VK_PUSH(starts, extra_ms);
        } else {
            task->stage_warmup_ms = extra_ms;
            VK_PUSH(&extras, extra_ms);
        }
        task->work_ms -= extra_ms;
    }
    stage->warmup_ms = vk_sim_quantile(&extras, 0.5);
    vk_map_free(&first_of_stage);
    VK_VEC_FREE(&warm_loads);
    VK_VEC_FREE(&extras);
}

void vk_sim_rebuild_warmups(vk_sim_workload *workload)
{
    vk_map first_of_all = {0};
    vk_sim_numbers starts = {0};
    VK_EACH (stage, &workload->stages) note_first_ends(stage, &first_of_all);
    VK_EACH (stage, &workload->stages) split_stage(stage, &first_of_all, &starts);
    workload->executor_warmup_ms = vk_sim_quantile(&starts, 0.5);
    vk_map_free(&first_of_all);
    VK_VEC_FREE(&starts);
}
