/* Cuts a job's graph into stages at its shuffles (DAG-4, DAG-5). Both walks keep their own stack
 * and visit each node once, so neither depth nor diamonds cost more than size (COST-5). */
#include "sched/dag/dag.h"
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/outputs/outputs.h"

static const char logger[] = "DAGScheduler";

struct dataset_frame {
    const vk_dataset *dataset;
    uint32_t parents_left;
};

static bool is_cached(const vk_sched *sched, const vk_dataset *dataset)
{
    return dataset->persisted &&
           vk_outputs_cached_partitions(sched, dataset) >= dataset->partitions;
}

static struct dataset_frame enter_dataset(const vk_dataset *dataset)
{
    return (struct dataset_frame){dataset,
                                  dataset->layout == VK_LAYOUT_SHUFFLE ? 0 : dataset->parent_count};
}

void vk_dag_walk_stage(const vk_sched *sched, const vk_dataset *dataset, bool skip_cached,
                       vk_dataset_list *out)
{
    out->count = 0;
    if (skip_cached && is_cached(sched, dataset)) return;
    VK_VEC(struct dataset_frame) stack = {0};
    vk_map seen = {0};
    VK_PUSH(&stack, enter_dataset(dataset));
    while (stack.count) {
        struct dataset_frame *top = &VK_LAST(&stack);
        if (!top->parents_left) {
            VK_PUSH(out, VK_POP(&stack).dataset);
            continue;
        }
        /* Last parent first, so that the reversed result has them in declared order. */
        vk_dataset *parent = top->dataset->parents[--top->parents_left];
        if (vk_map_put(&seen, (uintptr_t)parent, parent)) continue;
        if (!skip_cached || !is_cached(sched, parent)) VK_PUSH(&stack, enter_dataset(parent));
    }
    for (size_t low = 0, high = out->count - 1; low < high; low++, high--) {
        const vk_dataset *swapped = out->items[low];
        out->items[low] = out->items[high];
        out->items[high] = swapped;
    }
    vk_map_free(&seen);
    VK_VEC_FREE(&stack);
}

void vk_dag_release_stage(void *item)
{
    struct stage *stage = item;
    if (--stage->references) return;
    VK_VEC_FREE(&stage->datasets);
    VK_VEC_FREE(&stage->inputs);
    VK_VEC_FREE(&stage->parent_ids);
    VK_VEC_FREE(&stage->jobs);
    free(stage);
}

static struct stage *new_stage(const vk_dataset *dataset, uint32_t partitions)
{
    struct stage *stage = VK_NEW(struct stage);
    stage->info = (vk_stage_info){.id = VK_NO_INDEX, .dataset = dataset, .partitions = partitions};
    return stage;
}

static struct stage *map_stage_for(vk_sched *sched, const vk_dataset *dataset)
{
    struct shuffle *shuffle = vk_outputs_shuffle_for(sched, dataset);
    if (!shuffle->stage) {
        shuffle->stage = new_stage(dataset->parents[0], shuffle->info.maps);
        shuffle->stage->output = shuffle;
        shuffle->stage->info.shuffle = dataset;
    }
    return shuffle->stage;
}

/* A stage that exists already is walked again, since a checkpoint may have cut its lineage. */
static void join_stage(vk_sched *sched, struct stage *stage, struct job *job)
{
    stage->visit = sched->dag.visit;
    stage->references++;
    size_t at = stage->jobs.count;
    VK_PUSH(&stage->jobs, job);
    for (; at && stage->jobs.items[at - 1]->info.id > job->info.id; at--)
        stage->jobs.items[at] = stage->jobs.items[at - 1];
    stage->jobs.items[at] = job;

    vk_dag_walk_stage(sched, stage->info.dataset, false, &stage->datasets);
    stage->info.datasets = stage->datasets.items;
    stage->info.dataset_count = (uint32_t)stage->datasets.count;
}

struct stage_frame {
    struct stage *stage;
    size_t next_dataset;
};

/* Lists the job's stages with parents first. */
static void find_stages(vk_sched *sched, struct job *job)
{
    sched->dag.visit++;
    job->final = job->map_stage ? map_stage_for(sched, job->dataset)
                                : new_stage(job->dataset, job->positions);
    join_stage(sched, job->final, job);
    VK_VEC(struct stage_frame) stack = {0};
    VK_PUSH(&stack, ((struct stage_frame){job->final, 0}));
    while (stack.count) {
        struct stage_frame *top = &VK_LAST(&stack);
        if (top->next_dataset == top->stage->datasets.count) {
            VK_PUSH(&job->stages, VK_POP(&stack).stage);
            continue;
        }
        const vk_dataset *dataset = top->stage->datasets.items[top->next_dataset++];
        if (dataset->layout != VK_LAYOUT_SHUFFLE) continue;
        struct stage *parent = map_stage_for(sched, dataset);
        if (parent->visit == sched->dag.visit) continue;
        join_stage(sched, parent, job);
        VK_PUSH(&stack, ((struct stage_frame){parent, 0}));
    }
    VK_VEC_FREE(&stack);
}

static bool check_stage(vk_sched *sched, struct stage *stage, struct job *job, vk_error *err)
{
    stage->profile = vk_profiles_for_stage(sched, &stage->datasets, err);
    if (!stage->profile) return false;
    stage->info.profile = stage->profile->spec.id;
    VK_EACH (dataset, &stage->datasets) stage->info.barrier |= (*dataset)->barrier;
    if (!stage->info.barrier) return true;
    job->slots_needed = stage->info.partitions;
    return vk_dag_check_barrier(sched, stage, err) && vk_dag_barrier_fits(sched, stage, err);
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void sort_distinct(vk_id_list *ids)
{
    VK_SORT(ids, compare_ids);
    size_t kept = 0;
    VK_EACH (id, ids)
        if (!kept || ids->items[kept - 1] != *id) ids->items[kept++] = *id;
    ids->count = kept;
}

static void log_new_stage(vk_sched *sched, const struct stage *stage)
{
    vk_buf text = {0};
    if (stage->output) vk_buf_printf(&text, ", writes shuffle %u", stage->output->info.id);
    vk_buf_puts(&text, stage->parent_ids.count ? " and has the parents" : " and has no parents");
    VK_EACH (id, &stage->parent_ids) {
        const struct stage *parent = vk_map_get(&sched->dag.stages, *id);
        vk_buf_printf(&text, "%s %s", id == stage->parent_ids.items ? "" : ",",
                      vk_stage_name(sched, &parent->info));
    }
    VK_INFO(sched, stage, "Registering %s, which computes %u partitions%s",
            vk_stage_name(sched, &stage->info), stage->info.partitions,
            vk_sched_keep_text(sched, &text));
}

static void register_stage(vk_sched *sched, struct stage *stage)
{
    stage->info.id = sched->dag.next_stage_id++;
    const uint32_t *label = stage->info.dataset->stage_label;
    stage->info.label = label ? *label : stage->info.id;
    vk_map_put(&sched->dag.stages, stage->info.id, stage);
    VK_EACH (dataset, &stage->datasets) {
        if ((*dataset)->layout != VK_LAYOUT_SHUFFLE) continue;
        VK_PUSH(&stage->inputs, (*dataset)->shuffle_id);
        VK_PUSH(&stage->parent_ids, vk_outputs_shuffle_for(sched, *dataset)->stage->info.id);
    }
    sort_distinct(&stage->inputs);
    sort_distinct(&stage->parent_ids);
    stage->info.parent_ids = stage->parent_ids.items;
    stage->info.parent_count = (uint32_t)stage->parent_ids.count;
    if (VK_LOGS(sched, VK_SCHED_INFO)) log_new_stage(sched, stage);
}

static int compare_stages(const void *left, const void *right)
{
    return compare_ids(&(*(struct stage *const *)left)->info.id,
                       &(*(struct stage *const *)right)->info.id);
}

bool vk_dag_cut_stages(vk_sched *sched, struct job *job, vk_error *err)
{
    find_stages(sched, job);
    VK_EACH (stage, &job->stages)
        if ((*stage)->info.id == VK_NO_INDEX && !check_stage(sched, *stage, job, err)) return false;
    VK_EACH (stage, &job->stages)
        if ((*stage)->info.id == VK_NO_INDEX) register_stage(sched, *stage);
    VK_SORT(&job->stages, compare_stages);
    return true;
}
