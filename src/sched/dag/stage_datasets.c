/* Which datasets a stage holds: those from its last one back to the shuffles that it reads.
 *
 * A loop that caches each iteration has a lineage as long as its past, and Spark walks, describes
 * and ships all of it for every job. Here a new stage is truncated at a fully cached dataset with
 * a long lineage, and gets the rest back only if a block is lost (COST-7). */
#include "sched/dag/dag.h"
#include "sched/outputs/outputs.h"

/* Shorter lineages cost little, and give the stage ids and skipped stages that Spark would. */
enum { TRUNCATION_DEPTH = 200 };

typedef enum walk_kind { WALK_HELD, WALK_TRUNCATING, WALK_UNCACHED } walk_kind;

struct frame {
    const vk_dataset *dataset;
    uint32_t parents_left;
};

static bool is_cached(const vk_sched *sched, const vk_dataset *dataset)
{
    return dataset->persisted &&
           vk_outputs_cached_partitions(sched, dataset) >= dataset->partitions;
}

static struct frame enter(const vk_sched *sched, struct stage *stage, walk_kind kind,
                          const vk_dataset *dataset)
{
    vk_map *truncated = &stage->info.truncated;
    if (kind == WALK_TRUNCATING && dataset->depth >= TRUNCATION_DEPTH && is_cached(sched, dataset))
        vk_map_put(truncated, dataset->id, (void *)dataset);
    bool stops = dataset->layout == VK_LAYOUT_SHUFFLE || vk_map_get(truncated, dataset->id);
    return (struct frame){dataset, stops ? 0 : dataset->parent_count};
}

static void reverse(vk_dataset_list *list)
{
    for (size_t low = 0, high = list->count - 1; low < high; low++, high--) {
        const vk_dataset *swapped = list->items[low];
        list->items[low] = list->items[high];
        list->items[high] = swapped;
    }
}

/* It keeps its own stack and visits each dataset once (COST-5). */
static void walk(const vk_sched *sched, struct stage *stage, walk_kind kind, vk_dataset_list *out)
{
    out->count = 0;
    if (kind == WALK_UNCACHED && is_cached(sched, stage->info.dataset)) return;
    VK_VEC(struct frame) stack = {0};
    vk_map seen = {0};
    VK_PUSH(&stack, enter(sched, stage, kind, stage->info.dataset));
    while (stack.count) {
        struct frame *top = &VK_LAST(&stack);
        if (!top->parents_left) {
            VK_PUSH(out, VK_POP(&stack).dataset);
            continue;
        }
        /* Last parent first, so that the reversed result has them in declared order. */
        vk_dataset *parent = top->dataset->parents[--top->parents_left];
        if (vk_map_put(&seen, (uintptr_t)parent, parent)) continue;
        if (kind != WALK_UNCACHED || !is_cached(sched, parent))
            VK_PUSH(&stack, enter(sched, stage, kind, parent));
    }
    reverse(out);
    vk_map_free(&seen);
    VK_VEC_FREE(&stack);
}

/* A stage inherits these even from behind a cache. Whatever is cached has been in some stage, so
 * they are seen before a truncation could hide them. */
static bool has_barrier_or_profile(const struct stage *stage)
{
    VK_EACH (dataset, &stage->datasets)
        if ((*dataset)->barrier || (*dataset)->profile) return true;
    return false;
}

void vk_dag_list_datasets(vk_sched *sched, struct stage *stage, bool may_truncate)
{
    bool truncating = may_truncate && !sched->dag.keeps_lineages;
    walk(sched, stage, truncating ? WALK_TRUNCATING : WALK_HELD, &stage->datasets);
    if (truncating && has_barrier_or_profile(stage)) {
        sched->dag.keeps_lineages = true;
        vk_map_free(&stage->info.truncated);
        walk(sched, stage, WALK_HELD, &stage->datasets);
    }
    stage->info.datasets = stage->datasets.items;
    stage->info.dataset_count = (uint32_t)stage->datasets.count;
}

void vk_dag_list_uncached(const vk_sched *sched, struct stage *stage, vk_dataset_list *out)
{
    walk(sched, stage, WALK_UNCACHED, out);
}

bool vk_dag_needs_lineage(const vk_sched *sched, const struct stage *stage)
{
    VK_MAP_EACH (pair, &stage->info.truncated)
        if (!is_cached(sched, pair->value)) return true;
    return false;
}
