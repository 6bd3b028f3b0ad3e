/* The order in which task sets are served (FAIR-2 to FAIR-6). Each pool keeps the children that
 * have pending tasks sorted, and moves only those whose share has changed (COST-1). */
#include "sched/pools/pools.h"
#include "sched/log.h"

static const char logger[] = "FairSchedulableBuilder";

uint64_t vk_pools_name_prefix(const char *name)
{
    uint64_t name_prefix = 0;
    for (int i = 0; i < 8; i++) name_prefix = name_prefix << 8 | (*name ? (uint8_t)*name++ : 0);
    return name_prefix;
}

static struct pool *add_pool(vk_sched *sched, const vk_pool_spec *spec)
{
    struct pool *pool = VK_NEW(struct pool);
    pool->mode = spec->mode;
    pool->schedulable = (struct schedulable){.min_share = spec->min_share,
                                             .weight = spec->weight,
                                             .parent = &sched->pools.root,
                                             .name_prefix = vk_pools_name_prefix(spec->name),
                                             .name = vk_strdup(spec->name)};
    vk_strmap_put(&sched->pools.by_name, spec->name, pool);
    VK_PUSH(&sched->pools.named, pool);
    return pool;
}

void vk_pools_init(vk_sched *sched)
{
    const vk_sched_config *config = sched->config;
    sched->pools.root.mode = config->mode;
    if (config->mode == VK_FIFO) return;
    VK_EACH (spec, &config->pools) add_pool(sched, spec);
    if (!vk_strmap_get(&sched->pools.by_name, "default"))
        add_pool(sched,
                 &(vk_pool_spec){"default", config->has_pool_file ? VK_FIFO : VK_FAIR, 0, 1});
}

void vk_pools_free(vk_sched *sched)
{
    VK_EACH (pool, &sched->pools.named) {
        VK_VEC_FREE(&(*pool)->order);
        free((void *)(*pool)->schedulable.name);
        free(*pool);
    }
    VK_VEC_FREE(&sched->pools.named);
    VK_VEC_FREE(&sched->pools.root.order);
    VK_VEC_FREE(&sched->pools.changed);
    vk_strmap_free(&sched->pools.by_name);
}

struct pool *vk_pool_for_job(vk_sched *sched, const vk_job_info *job)
{
    if (sched->pools.root.mode == VK_FIFO) return &sched->pools.root;
    const char *name = vk_conf_get(&job->properties, VK_PROPERTY_POOL);
    if (!name) name = "default";
    struct pool *pool = vk_strmap_get(&sched->pools.by_name, name);
    if (pool) return pool;
    VK_WARN(sched, NULL,
            "Job %u names the pool %s, which no pool file defines; "
            "it gets FIFO order, minShare 0 and weight 1",
            job->label, name);
    return add_pool(sched, &(vk_pool_spec){(char *)name, VK_FIFO, 0, 1});
}

bool vk_sched_pool(const vk_sched *sched, size_t index, vk_pool_info *out)
{
    if (index >= sched->pools.named.count) return false;
    const struct pool *pool = sched->pools.named.items[index];
    const struct schedulable *schedulable = &pool->schedulable;
    *out = (vk_pool_info){schedulable->name,   pool->mode,           schedulable->min_share,
                          schedulable->weight, schedulable->running, pool->task_sets};
    return true;
}

/* Seldom needed, so it is kept out of the search's loop. A replay's names may repeat. */
static __attribute__((noinline, pure)) bool has_lower_name(const struct schedulable *a,
                                                           const struct schedulable *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order < 0 : a->priority < b->priority;
}

/* Ratios are compared by cross-multiplying, which is exact. */
static bool comes_before(vk_pool_mode mode, const struct schedulable *a,
                         const struct schedulable *b)
{
    uint64_t left = a->priority, right = b->priority;
    if (mode == VK_FAIR) {
        bool needy = a->sorted_running < a->min_share;
        if (needy != (b->sorted_running < b->min_share)) return needy;
        left = (uint64_t)a->sorted_running * (needy ? b->min_share : b->weight);
        right = (uint64_t)b->sorted_running * (needy ? a->min_share : a->weight);
    }
    if (left != right) return left < right;
    if (a->name_prefix != b->name_prefix) return a->name_prefix < b->name_prefix;
    return a != b && has_lower_name(a, b);
}

static size_t position_for(const struct schedulable *schedulable)
{
    const struct pool *parent = schedulable->parent;
    size_t low = 0, high = parent->order.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (comes_before(parent->mode, parent->order.items[middle], schedulable))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void refresh(struct schedulable *schedulable)
{
    vk_schedulable_list *order = &schedulable->parent->order;
    schedulable->stale = false;
    if (schedulable->listed && schedulable->has_pending &&
        schedulable->sorted_running == schedulable->running)
        return;
    if (schedulable->listed) {
        size_t at = position_for(schedulable);
        VK_ASSERT(order->items[at] == schedulable);
        VK_REMOVE(order, at);
    }
    schedulable->sorted_running = schedulable->running;
    schedulable->listed = schedulable->has_pending;
    if (!schedulable->listed) return;
    size_t at = position_for(schedulable);
    VK_RESERVE(order, 1);
    memmove(order->items + at + 1, order->items + at, (order->count++ - at) * sizeof *order->items);
    order->items[at] = schedulable;
}

void vk_pools_note_change(vk_sched *sched, struct schedulable *schedulable)
{
    if (schedulable->stale) return;
    schedulable->stale = true;
    VK_PUSH(&sched->pools.changed, schedulable);
}

void vk_pools_count_running(vk_sched *sched, struct schedulable *set, int change)
{
    for (struct schedulable *schedulable = set; schedulable->parent;
         schedulable = &schedulable->parent->schedulable) {
        schedulable->running += change;
        if (schedulable->parent->mode == VK_FAIR) vk_pools_note_change(sched, schedulable);
    }
}

void vk_pools_sort(vk_sched *sched)
{
    while (sched->pools.changed.count) {
        struct schedulable *schedulable = VK_POP(&sched->pools.changed);
        struct pool *pool = schedulable->parent;
        refresh(schedulable);
        if (pool == &sched->pools.root || pool->schedulable.has_pending == (pool->order.count > 0))
            continue;
        pool->schedulable.has_pending = pool->order.count > 0;
        vk_pools_note_change(sched, &pool->schedulable);
    }
}

struct schedulable *vk_pools_first(vk_sched *sched)
{
    vk_pools_sort(sched);
    if (!sched->pools.root.order.count) return NULL;
    struct schedulable *first = sched->pools.root.order.items[0];
    if (sched->pools.root.mode == VK_FAIR)
        first = VK_CONTAINER(first, struct pool, schedulable)->order.items[0];
    return first;
}
