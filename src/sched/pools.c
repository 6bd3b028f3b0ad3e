/* The order in which task sets are served (FAIR-2 to FAIR-6). Each pool keeps its hungry children
 * sorted, and moves only those whose standing has changed (COST-1). */
#include "sched/internal.h"

uint64_t vk_rank_initials(const char *name)
{
    uint64_t initials = 0;
    for (int i = 0; i < 8; i++) initials = initials << 8 | (*name ? (uint8_t)*name++ : 0);
    return initials;
}

static struct pool *add_pool(vk_sched *sched, const vk_pool_spec *spec)
{
    struct pool *pool = VK_NEW(struct pool);
    pool->mode = spec->mode;
    pool->rank = (struct rank){.min_share = spec->min_share,
                               .weight = spec->weight,
                               .parent = &sched->root,
                               .initials = vk_rank_initials(spec->name),
                               .name = vk_strdup(spec->name)};
    vk_strmap_put(&sched->pools_by_name, spec->name, pool);
    VK_PUSH(&sched->pools, pool);
    return pool;
}

void vk_sched_make_pools(vk_sched *sched)
{
    const vk_sched_config *config = sched->config;
    sched->root.mode = config->mode;
    if (config->mode == VK_FIFO) return;
    VK_EACH (spec, &config->pools) add_pool(sched, spec);
    if (!vk_strmap_get(&sched->pools_by_name, "default"))
        add_pool(sched,
                 &(vk_pool_spec){"default", config->has_pool_file ? VK_FIFO : VK_FAIR, 0, 1});
}

void vk_sched_free_pools(vk_sched *sched)
{
    VK_EACH (pool, &sched->pools) {
        VK_VEC_FREE(&(*pool)->order);
        free((void *)(*pool)->rank.name);
        free(*pool);
    }
    VK_VEC_FREE(&sched->pools);
    VK_VEC_FREE(&sched->root.order);
    VK_VEC_FREE(&sched->stale_ranks);
    vk_strmap_free(&sched->pools_by_name);
}

struct pool *vk_sched_pool_for(vk_sched *sched, const struct job *job)
{
    if (sched->root.mode == VK_FIFO) return &sched->root;
    const char *name = vk_conf_get(&job->info.properties, VK_PROPERTY_POOL);
    if (!name) name = "default";
    struct pool *pool = vk_strmap_get(&sched->pools_by_name, name);
    if (pool) return pool;
    VK_EMIT(sched, VK_ACTION_WARNING,
            vk_sched_say(sched,
                         "Job %u names the pool %s, which no pool file defines; "
                         "it gets FIFO order, minShare 0 and weight 1",
                         job->info.id, name));
    return add_pool(sched, &(vk_pool_spec){(char *)name, VK_FIFO, 0, 1});
}

bool vk_sched_pool(const vk_sched *sched, size_t index, vk_pool_info *out)
{
    if (index >= sched->pools.count) return false;
    const struct pool *pool = sched->pools.items[index];
    const struct rank *rank = &pool->rank;
    *out = (vk_pool_info){rank->name,   pool->mode,    rank->min_share,
                          rank->weight, rank->running, pool->task_sets};
    return true;
}

/* Ratios are compared by cross-multiplying, which is exact. */
static bool comes_before(vk_pool_mode mode, const struct rank *a, const struct rank *b)
{
    uint64_t left = a->age, right = b->age;
    if (mode == VK_FAIR) {
        bool needy = a->ranked_running < a->min_share;
        if (needy != (b->ranked_running < b->min_share)) return needy;
        left = (uint64_t)a->ranked_running * (needy ? b->min_share : b->weight);
        right = (uint64_t)b->ranked_running * (needy ? a->min_share : a->weight);
    }
    if (left != right) return left < right;
    if (a->initials != b->initials) return a->initials < b->initials;
    return a != b && strcmp(a->name, b->name) < 0;
}

static size_t position_for(const struct rank *rank)
{
    const struct pool *parent = rank->parent;
    size_t low = 0, high = parent->order.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (comes_before(parent->mode, parent->order.items[middle], rank))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void refresh(struct rank *rank)
{
    vk_rank_list *order = &rank->parent->order;
    rank->stale = false;
    if (rank->listed && rank->hungry && rank->ranked_running == rank->running) return;
    if (rank->listed) {
        size_t at = position_for(rank);
        VK_REMOVE(order, at);
    }
    rank->ranked_running = rank->running;
    rank->listed = rank->hungry;
    if (!rank->listed) return;
    size_t at = position_for(rank);
    VK_RESERVE(order, 1);
    memmove(order->items + at + 1, order->items + at, (order->count++ - at) * sizeof *order->items);
    order->items[at] = rank;
}

void vk_sched_rank_changed(vk_sched *sched, struct rank *rank)
{
    if (rank->stale) return;
    rank->stale = true;
    VK_PUSH(&sched->stale_ranks, rank);
}

void vk_sched_count_running(vk_sched *sched, struct task_set *set, int change)
{
    set->info.running += change;
    for (struct rank *rank = &set->rank; rank->parent; rank = &rank->parent->rank) {
        rank->running += change;
        if (rank->parent->mode == VK_FAIR) vk_sched_rank_changed(sched, rank);
    }
}

void vk_sched_reorder(vk_sched *sched)
{
    while (sched->stale_ranks.count) {
        struct rank *rank = VK_POP(&sched->stale_ranks);
        struct pool *pool = rank->parent;
        refresh(rank);
        if (pool == &sched->root || pool->rank.hungry == (pool->order.count > 0)) continue;
        pool->rank.hungry = pool->order.count > 0;
        vk_sched_rank_changed(sched, &pool->rank);
    }
}

struct task_set *vk_sched_first_in_line(vk_sched *sched)
{
    vk_sched_reorder(sched);
    if (!sched->root.order.count) return NULL;
    struct rank *first = sched->root.order.items[0];
    if (sched->root.mode == VK_FAIR) first = VK_CONTAINER(first, struct pool, rank)->order.items[0];
    return VK_CONTAINER(first, struct task_set, rank);
}
