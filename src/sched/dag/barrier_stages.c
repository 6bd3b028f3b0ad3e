/* Which graphs may be a barrier stage (BAR-1), and whether one fits the cluster (BAR-2). */
#include "sched/dag/dag.h"
#include "sched/executors/executors.h"

static bool joins_two_barriers(const struct stage *stage)
{
    vk_map behind_barrier = {0};
    bool found = false;
    for (size_t i = stage->datasets.count; i-- && !found;) {
        const vk_dataset *dataset = stage->datasets.items[i];
        uint32_t parents = 0;
        for (uint32_t p = 0; dataset->layout != VK_LAYOUT_SHUFFLE && p < dataset->parent_count; p++)
            parents += vk_map_number(&behind_barrier, dataset->parents[p]->id) != 0;
        vk_map_set_number(&behind_barrier, dataset->id, dataset->barrier || parents);
        found = parents > 1;
    }
    vk_map_free(&behind_barrier);
    return found;
}

bool vk_dag_check_barrier(const vk_sched *sched, const struct stage *stage, vk_error *err)
{
    if (sched->config->allocation.enabled)
        return vk_fail(err, VK_UNSUPPORTED,
                       "a barrier stage cannot run with spark.dynamicAllocation.enabled");
    VK_EACH (dataset, &stage->datasets)
        if ((*dataset)->partitions != stage->info.partitions)
            return vk_fail(err, VK_UNSUPPORTED,
                           "a barrier stage must run every partition of its RDDs, but this one has "
                           "%u tasks and an RDD with %u partitions; union(), coalesce(), first() "
                           "and take() cannot be part of it",
                           stage->info.partitions, (*dataset)->partitions);
    if (joins_two_barriers(stage))
        return vk_fail(err, VK_UNSUPPORTED, "an RDD cannot read two barrier RDDs in one stage");
    return true;
}

bool vk_dag_barrier_fits(const vk_sched *sched, const struct stage *stage, vk_error *err)
{
    uint32_t slots = vk_executors_slots(sched, stage->profile);
    return slots >= stage->info.partitions ||
           vk_fail(err, VK_LIMIT,
                   "a barrier stage needs %u slots at once and the cluster has %u; "
                   "add executors or use fewer partitions",
                   stage->info.partitions, slots);
}

/* The cluster can shrink after BAR-2 has let a job in. The stage gets as long again to fit. */
void vk_dag_check_barriers_fit(vk_sched *sched)
{
    if (!sched->tasks.pending_barriers) return;
    vk_sched_arm(sched, TIMER_BARRIER_FIT, sched->config->barrier_check_ms);
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link) {
        if (!set->stage->info.barrier || !set->schedulable.has_pending) continue;
        vk_error err;
        if (vk_dag_barrier_fits(sched, set->stage, &err)) {
            set->slot_checks = 0;
        } else if (++set->slot_checks >= sched->config->barrier_max_checks) {
            vk_dag_abort_stage(sched, set->stage, err.message);
            return; /* That may have ended the next set too. */
        }
    }
}
