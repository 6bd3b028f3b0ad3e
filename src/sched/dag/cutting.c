/* Cuts a job's graph into stages at its shuffles (DAG-4, DAG-5). The walk keeps its own stack
 * and visits each stage once, so neither depth nor diamonds cost more than size (COST-5). */
#include "sched/dag/dag.h"
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/outputs/outputs.h"

static const char logger[] = "DAGScheduler";

void vk_dag_release_stage(void *item)
{
    struct stage *stage = item;
    if (--stage->references) return;
    VK_VEC_FREE(&stage->datasets);
    vk_map_free(&stage->info.truncated);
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

static bool is_new(const struct stage *stage)
{
    return stage->info.id == VK_NO_INDEX;
}

static void join_stage(struct stage *stage, struct job *job)
{
    VK_EACH (other, &stage->jobs)
        if (*other == job) return;
    VK_PUSH(&job->stages, stage);
    stage->references++;
    size_t at = stage->jobs.count;
    VK_PUSH(&stage->jobs, job);
    for (; at && stage->jobs.items[at - 1]->info.id > job->info.id; at--)
        stage->jobs.items[at] = stage->jobs.items[at - 1];
    stage->jobs.items[at] = job;
}

struct stage_frame {
    struct stage *stage;
    size_t next_dataset;
};

/* A stage that exists already is walked again, since a checkpoint may have cut its lineage. */
static struct stage_frame enter_stage(vk_sched *sched, struct stage *stage, const struct job *job)
{
    stage->visit = sched->dag.visit;
    vk_dag_list_datasets(sched, stage, is_new(stage) && !job->started);
    return (struct stage_frame){stage, 0};
}

/* Adds `last` and the stages behind it to the job, with parents first. */
static void find_stages(vk_sched *sched, struct job *job, struct stage *last)
{
    if (last->visit == sched->dag.visit) return;
    VK_VEC(struct stage_frame) stack = {0};
    VK_PUSH(&stack, enter_stage(sched, last, job));
    while (stack.count) {
        struct stage_frame *top = &VK_LAST(&stack);
        if (top->next_dataset == top->stage->datasets.count) {
            join_stage(VK_POP(&stack).stage, job);
            continue;
        }
        const vk_dataset *dataset = top->stage->datasets.items[top->next_dataset++];
        if (!vk_stage_fetches(&top->stage->info, dataset)) continue;
        struct stage *parent = map_stage_for(sched, dataset);
        if (parent->visit != sched->dag.visit) VK_PUSH(&stack, enter_stage(sched, parent, job));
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
    VK_MAP_EACH (pair, &stage->info.truncated)
        vk_buf_printf(&text, "; it leaves out the long lineage of the fully cached RDD %u",
                      (uint32_t)pair->key);
    VK_INFO(sched, stage, "Registering %s, which computes %u partitions%s",
            vk_stage_name(sched, &stage->info), stage->info.partitions,
            vk_sched_keep_text(sched, &text));
}

static void link_parents(vk_sched *sched, struct stage *stage)
{
    VK_EACH (dataset, &stage->datasets) {
        if (!vk_stage_fetches(&stage->info, *dataset)) continue;
        VK_PUSH(&stage->inputs, (*dataset)->shuffle_id);
        VK_PUSH(&stage->parent_ids, vk_outputs_shuffle_for(sched, *dataset)->stage->info.id);
    }
    sort_distinct(&stage->inputs);
    sort_distinct(&stage->parent_ids);
    stage->info.parent_ids = stage->parent_ids.items;
    stage->info.parent_count = (uint32_t)stage->parent_ids.count;
}

static void register_stage(vk_sched *sched, struct stage *stage)
{
    stage->info.id = sched->dag.next_stage_id++;
    const uint32_t *label = stage->info.dataset->stage_label;
    stage->info.label = label ? *label : stage->info.id;
    vk_map_put(&sched->dag.stages, stage->info.id, stage);
    link_parents(sched, stage);
    if (VK_LOGS(sched, VK_SCHED_INFO)) log_new_stage(sched, stage);
}

static int compare_stages(const void *left, const void *right)
{
    return compare_ids(&(*(struct stage *const *)left)->info.id,
                       &(*(struct stage *const *)right)->info.id);
}

static bool register_new_stages(vk_sched *sched, struct job *job, vk_error *err)
{
    VK_EACH (stage, &job->stages)
        if (is_new(*stage) && !check_stage(sched, *stage, job, err)) return false;
    VK_EACH (stage, &job->stages)
        if (is_new(*stage)) register_stage(sched, *stage);
    VK_SORT(&job->stages, compare_stages);
    return true;
}

bool vk_dag_cut_stages(vk_sched *sched, struct job *job, vk_error *err)
{
    sched->dag.visit++;
    job->final = job->map_stage ? map_stage_for(sched, job->dataset)
                                : new_stage(job->dataset, job->positions);
    find_stages(sched, job, job->final);
    return register_new_stages(sched, job, err);
}

static void cut_again(vk_sched *sched, struct job *job)
{
    sched->dag.visit++;
    for (size_t i = job->stages.count; i--;) find_stages(sched, job, job->stages.items[i]);
    vk_error err;
    if (register_new_stages(sched, job, &err))
        VK_EACH (stage, &job->stages) link_parents(sched, *stage);
    else
        vk_dag_end_job(sched, job, VK_INVALID, vk_sched_text(sched, "%s", err.message));
}

void vk_dag_restore_lineages(vk_sched *sched)
{
    bool any = false;
    VK_MAP_EACH (pair, &sched->dag.stages) {
        struct stage *stage = pair->value;
        if (!stage->info.truncated.count) continue;
        VK_INFO(sched, stage, "Restoring the lineage that %s left out",
                vk_stage_name(sched, &stage->info));
        vk_map_free(&stage->info.truncated);
        any = stage->restored = true;
    }
    if (any)
        VK_LIST_EACH (job, &sched->dag.jobs, struct job, link) cut_again(sched, job);
}
