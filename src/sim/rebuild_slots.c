/* What the recorded use of slots reveals: how long tasks really held them, and how much of the time
 * before a stage's first task was the driver's own rather than a wait for a slot. */
#include "sched/config.h"
#include "sim/agenda.h"
#include "sim/rebuild.h"

enum { SHORTEST_LOCALITY_WAIT_MS = 500 };

typedef struct launch {
    int64_t at_ms;
    vk_sim_task *task;
} launch;

static int by_launch(const void *a, const void *b)
{
    const launch *x = a, *y = b;
    if (x->at_ms != y->at_ms) return x->at_ms < y->at_ms ? -1 : 1;
    return (x->task->recorded_run->id > y->task->recorded_run->id) -
           (x->task->recorded_run->id < y->task->recorded_run->id);
}

static uint32_t slots_of(const vk_sim_workload *workload, const vk_sim_executor *executor)
{
    return VK_MAX(executor->cores / workload->task_cpus, 1);
}

/* Spark frees a slot before it handles the result and stamps the task's end. That shows where a
 * task starts on an executor whose slots all seem taken. */
static void find_tails(vk_sim_workload *workload)
{
    VK_VEC(launch) launches = {0};
    VK_EACH (stage, &workload->stages)
        VK_EACH (task, &stage->tasks)
            if (vk_sim_is_placed(task))
                VK_PUSH(&launches,
                        (launch){vk_sim_moment(workload, task->recorded_run->launched_ms), task});
    VK_SORT(&launches, by_launch);

    int64_t *overlaps = VK_NEW_ARRAY(int64_t, launches.count + 1);
    vk_sim_agenda *ends = VK_NEW_ARRAY(vk_sim_agenda, workload->executors.count);
    VK_EACH (next, &launches) {
        uint32_t executor = next->task->recorded_executor;
        if (ends[executor].heap.count == slots_of(workload, &workload->executors.items[executor])) {
            vk_sim_due freed = vk_sim_agenda_take(&ends[executor]);
            overlaps[freed.subject] = freed.at_ms - next->at_ms;
        }
        vk_sim_agenda_add(&ends[executor], next->at_ms + next->task->work_ms, 0,
                          (uint32_t)(next - launches.items));
    }
    for (size_t i = 0; i < launches.count; i++) {
        vk_sim_task *task = launches.items[i].task;
        task->tail_ms = vk_sim_within(overlaps[i], 0, task->tail_ms);
    }
    for (size_t i = 0; i < workload->executors.count; i++) VK_VEC_FREE(&ends[i].heap);
    free(ends);
    free(overlaps);
    VK_VEC_FREE(&launches);
}

enum { GAIN, LOSS }; /* Of free slots. */

/* Attempts that failed, were killed or were copies held a slot like the others. */
static void add_attempts(const vk_sim_workload *workload, const vk_sim_stage *stage,
                         vk_sim_agenda *changes)
{
    vk_map tasks = {0};
    VK_EACH (task, &stage->tasks)
        if (task->recorded_run) vk_map_put(&tasks, (uintptr_t)task->recorded_run, task);
    for (const vk_stage_record *record = stage->record; record; record = record->earlier) {
        VK_EACH (row, &record->task_rows) {
            const vk_sim_task *task = vk_map_get(&tasks, (uintptr_t)row);
            if (row->launched_ms <= 0 || (!task && !row->ended)) continue;
            int64_t start_ms = vk_sim_moment(workload, row->launched_ms);
            int64_t end_ms = task ? start_ms + task->work_ms - task->tail_ms
                                  : vk_sim_moment(workload, row->finished_ms);
            vk_sim_agenda_add(changes, start_ms, LOSS, 1);
            vk_sim_agenda_add(changes, VK_MAX(end_ms, start_ms), GAIN, 1);
        }
    }
    vk_map_free(&tasks);
}

/* The moments at which a cluster without a free slot got one, in order. */
static vk_sim_numbers find_times_freed(const vk_sim_workload *workload)
{
    vk_sim_agenda changes = {0};
    VK_EACH (executor, &workload->executors) {
        vk_sim_agenda_add(&changes, executor->arrival_ms, GAIN, slots_of(workload, executor));
        vk_sim_agenda_add(&changes, executor->departure_ms, LOSS, slots_of(workload, executor));
    }
    VK_EACH (stage, &workload->stages) add_attempts(workload, stage, &changes);
    vk_sim_numbers freed_ms = {0};
    for (int64_t free_slots = 0, was_free = 0, at_ms = 0; changes.heap.count;) {
        vk_sim_due change = vk_sim_agenda_take(&changes);
        if (change.at_ms != at_ms) was_free = free_slots;
        at_ms = change.at_ms;
        if (change.kind == GAIN && was_free <= 0) VK_PUSH(&freed_ms, at_ms);
        free_slots += change.kind == GAIN ? (int64_t)change.subject : -(int64_t)change.subject;
    }
    VK_VEC_FREE(&changes.heap);
    return freed_ms;
}

static bool any_between(const vk_sim_numbers *sorted, int64_t after, int64_t until)
{
    size_t low = 0, high = sorted->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sorted->items[middle] <= after)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sorted->count && sorted->items[low] <= until;
}

typedef struct opening {
    int64_t submitted_ms, launched_ms;
    bool was_held_up;
} opening;

static opening opening_of(const vk_sim_workload *workload, const vk_sim_stage *stage,
                          const vk_sim_numbers *freed_ms)
{
    if (!stage->record) return (opening){stage->recorded_ready_ms, stage->recorded_ready_ms, true};
    const vk_stage_record *record = vk_sim_first_attempt(stage->record);

    const vk_task_record *first = NULL;
    VK_EACH (row, &record->task_rows)
        if (row->launched_ms > 0 && (!first || row->launched_ms < first->launched_ms)) first = row;
    opening open = {
        VK_MAX(vk_sim_moment(workload, record->submitted_ms), stage->recorded_ready_ms)};
    open.launched_ms =
        VK_MAX(vk_sim_moment(workload, first ? first->launched_ms : 0), open.submitted_ms);
    open.was_held_up = !first || any_between(freed_ms, open.submitted_ms, open.launched_ms) ||
                       (first->locality >= VK_RACK_LOCAL &&
                        open.launched_ms - open.submitted_ms >= SHORTEST_LOCALITY_WAIT_MS);
    return open;
}

void vk_sim_rebuild_slot_times(vk_sim_workload *workload)
{
    find_tails(workload);
    vk_sim_numbers freed_ms = find_times_freed(workload), unhindered = {0};
    VK_VEC(opening) openings = {0};
    VK_EACH (stage, &workload->stages) {
        opening open = opening_of(workload, stage, &freed_ms);
        VK_PUSH(&openings, open);
        if (!open.was_held_up) VK_PUSH(&unhindered, open.launched_ms - open.submitted_ms);
    }

    int64_t usual_ms = vk_sim_quantile(&unhindered, 0.5);
    VK_EACH (open, &openings) {
        vk_sim_stage *stage = &workload->stages.items[open - openings.items];
        if (open->was_held_up)
            open->launched_ms = VK_MIN(open->launched_ms, open->submitted_ms + usual_ms);
        stage->prepare_ms = open->launched_ms - stage->recorded_ready_ms;
    }
    VK_VEC_FREE(&freed_ms);
    VK_VEC_FREE(&unhindered);
    VK_VEC_FREE(&openings);
}
