/* Takes warm-up out of the recorded task times, so that a simulation can charge it to whichever
 * tasks come first. An executor is cold until a task has ended on it (classes load, Python starts),
 * and cold for a stage until one of that stage's has (its code and broadcasts arrive).
 *
 * The time to load a task is in the log. The rest of an executor's warm-up hides in the run time,
 * and shows only beside warm tasks that do the same work. */
#include "sim/rebuild.h"

enum {
    LONGEST_HIDDEN_MS = 10000, /* A first wave that is slower still more likely has larger tasks. */
    MOST_HIDDEN_PER_LOAD = 60, /* A cold start shows in the load time too, if faintly. */
    FEWEST_LONE_PEERS = 3,
    SLOW_START_FACTOR = 2,
};

/* Tasks that do the same work: those of a stage, or the lone tasks of one line of the program. */
typedef struct peers {
    vk_sim_numbers times_ms[2], loads_ms[2], sizes[2]; /* The warm ones', and the cold ones'. */
    size_t fewest_warm;
    int64_t hidden_ms;
} peers;

/* Keeps for each executor the attempt that ended first there. */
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
    if (!first || first == row) return true;
    /* The task that took over the first one's slot may have started just before that one's end. */
    double warm_ms = 0.2 * (double)first->launched_ms + 0.8 * (double)first->finished_ms;
    return (double)row->launched_ms < warm_ms;
}

static void join(peers *group, const vk_sim_stage *stage, const vk_map *first_of_all)
{
    VK_EACH (task, &stage->tasks) {
        if (!vk_sim_is_placed(task)) continue;
        bool cold = came_first(task, first_of_all);
        VK_PUSH(&group->times_ms[cold], task->work_ms - task->recorded_load_ms);
        VK_PUSH(&group->loads_ms[cold], task->recorded_load_ms);
        VK_PUSH(&group->sizes[cold], task->read_bytes);
    }
}

/* How much longer the cold tasks took than the warm ones. */
static int64_t find_hidden_ms(peers *group)
{
    vk_sim_numbers *warm = &group->times_ms[false], *cold = &group->times_ms[true];
    if (!cold->count || warm->count < group->fewest_warm) return VK_SIM_UNKNOWN;
    if (vk_sim_quantile(&group->sizes[true], 0.5) / 2 > vk_sim_quantile(&group->sizes[false], 0.5))
        return VK_SIM_UNKNOWN;
    int64_t warm_ms = vk_sim_quantile(warm, 0.5), extra_ms = vk_sim_quantile(cold, 0.5) - warm_ms;
    if (vk_sim_quantile(cold, 0.25) <= warm_ms || extra_ms > LONGEST_HIDDEN_MS) return 0;
    int64_t load_ms = vk_sim_quantile(&group->loads_ms[true], 0.5) -
                      vk_sim_quantile(&group->loads_ms[false], 0.5);
    return vk_sim_within(load_ms * MOST_HIDDEN_PER_LOAD, 0, extra_ms);
}

/* For each stage. Where its peers do not show it, it is what the others' do. */
static vk_sim_numbers find_hidden_times(vk_sim_workload *workload, const vk_map *first_of_all)
{
    size_t count = workload->stages.count;
    peers *groups = VK_NEW_ARRAY(peers, count + 1), **group_of = VK_NEW_ARRAY(peers *, count + 1);
    vk_strmap lone = {0};
    for (size_t i = 0; i < count; i++) {
        const vk_sim_stage *stage = &workload->stages.items[i];
        bool is_lone = stage->record && stage->tasks.count == 1;
        if (is_lone && !vk_strmap_get(&lone, stage->record->name))
            vk_strmap_put(&lone, stage->record->name, &groups[i]);
        group_of[i] = is_lone ? vk_strmap_get(&lone, stage->record->name) : &groups[i];
        group_of[i]->fewest_warm = is_lone ? FEWEST_LONE_PEERS : 1;
        join(group_of[i], stage, first_of_all);
    }

    vk_sim_numbers shown = {0}, result = {0};
    for (peers *group = groups; group < groups + count; group++) {
        group->hidden_ms = find_hidden_ms(group);
        if (group->hidden_ms != VK_SIM_UNKNOWN) VK_PUSH(&shown, group->hidden_ms);
        for (int cold = 0; cold < 2; cold++) {
            VK_VEC_FREE(&group->times_ms[cold]);
            VK_VEC_FREE(&group->loads_ms[cold]);
            VK_VEC_FREE(&group->sizes[cold]);
        }
    }
    workload->hides_warmup = !shown.count;
    int64_t usual_ms = vk_sim_quantile(&shown, 0.5);
    for (size_t i = 0; i < count; i++)
        VK_PUSH(&result,
                group_of[i]->hidden_ms == VK_SIM_UNKNOWN ? usual_ms : group_of[i]->hidden_ms);
    VK_VEC_FREE(&shown);
    vk_strmap_free(&lone);
    free(group_of);
    free(groups);
    return result;
}

static void split_stage(vk_sim_stage *stage, const vk_map *first_of_all, int64_t hidden_ms,
                        vk_sim_numbers *starts)
{
    vk_map first_of_stage = {0};
    note_first_ends(stage, &first_of_stage);
    vk_sim_numbers warm_loads = {0}, extras = {0};
    VK_EACH (task, &stage->tasks)
        if (vk_sim_is_placed(task) && !came_first(task, &first_of_stage))
            VK_PUSH(&warm_loads, task->recorded_load_ms);
    int64_t usual_load_ms = vk_sim_quantile(&warm_loads, 0.5);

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

/* An executor that was far slower to start than the others is so whichever task comes first. */
static void find_slow_starters(vk_sim_workload *workload)
{
    VK_EACH (executor, &workload->executors) executor->warmup_ms = workload->executor_warmup_ms;
    VK_EACH (stage, &workload->stages) {
        VK_EACH (task, &stage->tasks) {
            if (task->executor_warmup_ms <= SLOW_START_FACTOR * workload->executor_warmup_ms)
                continue;
            vk_sim_executor *executor = &workload->executors.items[task->recorded_executor];
            executor->warmup_ms = VK_MAX(executor->warmup_ms, task->executor_warmup_ms);
        }
    }
}

void vk_sim_rebuild_warmups(vk_sim_workload *workload)
{
    vk_map first_of_all = {0};
    VK_EACH (stage, &workload->stages) note_first_ends(stage, &first_of_all);
    vk_sim_numbers hidden = find_hidden_times(workload, &first_of_all), starts = {0};
    VK_EACH (hidden_ms, &hidden)
        split_stage(&workload->stages.items[hidden_ms - hidden.items], &first_of_all, *hidden_ms,
                    &starts);
    workload->executor_warmup_ms = vk_sim_quantile(&starts, 0.5);
    find_slow_starters(workload);
    vk_map_free(&first_of_all);
    VK_VEC_FREE(&hidden);
    VK_VEC_FREE(&starts);
}
