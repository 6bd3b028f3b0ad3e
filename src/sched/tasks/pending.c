/* A set's pending tasks, listed under each location that they prefer. Adding a task and finding the
 * next one for an executor both take constant time on average. On a large cluster that time is
 * cache misses, so the table is small, each list starts out contiguous, and whether a task is
 * still pending is one bit. */
#include "sched/tasks/tasks.h"

static uint32_t first_probe(const struct pending_tasks *pending, uint32_t location)
{
    return (uint32_t)((uint64_t)(location * 0x9e3779b9U) * pending->capacity >> 32);
}

/* The location's list, or the unused entry where it belongs. */
static struct pending_list *probe(const struct pending_tasks *pending, uint32_t location)
{
    uint32_t at = first_probe(pending, location);
    while (pending->lists[at].location && pending->lists[at].location != location)
        at = at + 1 == pending->capacity ? 0 : at + 1;
    return &pending->lists[at];
}

static void resize_table(struct pending_tasks *pending, size_t locations)
{
    struct pending_list *old = pending->lists;
    uint32_t old_capacity = pending->capacity;
    pending->capacity = (uint32_t)(locations * 2 + 4);
    pending->lists = VK_NEW_ARRAY(struct pending_list, pending->capacity);
    for (uint32_t at = 0; at < old_capacity; at++)
        if (old[at].location) *probe(pending, old[at].location) = old[at];
    free(old);
}

static uint32_t *head_for(struct pending_tasks *pending, const struct location *location)
{
    if (pending->locations >= pending->capacity / 4 * 3)
        resize_table(pending, pending->locations + 1);
    struct pending_list *list = probe(pending, location->id);
    pending->locations += !list->location;
    list->location = location->id;
    return &list->head;
}

static void push(struct pending_tasks *pending, uint32_t *head, uint32_t index)
{
    if (*head && pending->nodes.items[*head - 1].index == index) return;
    uint32_t link = pending->spare;
    if (link) {
        pending->spare = pending->nodes.items[link - 1].next;
    } else {
        VK_RESERVE(&pending->nodes, 1);
        link = (uint32_t)++pending->nodes.count;
    }
    pending->nodes.items[link - 1] = (struct pending_node){index, *head};
    *head = link;
}

/* Each location that a task prefers, and the racks of the hosts among them. */
#define EACH_LOCATION(location, set, index)                                      \
    for (uint32_t at = (set)->preference_starts[index];                          \
         at < (set)->preference_starts[(index) + 1]; at++)                       \
        for (struct location *location = (set)->preferences.items[at]; location; \
             location = location->rack)

static void count_pending(struct task_set *set, uint32_t index, int change)
{
    for (unsigned levels = set->entries[index].levels; levels; levels &= levels - 1)
        set->delay.pending_at[__builtin_ctz(levels)] += change;
}

/* `levels` has a bit for each level at which the task has been listed by location. */
static void enter(struct task_set *set, struct pending_tasks *pending, uint32_t index,
                  unsigned levels)
{
    pending->bits[index / 64] |= UINT64_C(1) << index % 64;
    pending->count++;
    push(pending, &pending->all, index);
    if (!levels && set->preference_starts) push(pending, &pending->no_prefs, index);
    set->delay.settled = false;
    if (pending != &set->pending) return;
    set->entries[index].levels = (uint8_t)(levels ? levels : 1U << VK_NO_PREF);
    count_pending(set, index, 1);
}

static void make_bits(const struct task_set *set, struct pending_tasks *pending)
{
    if (!pending->bits) pending->bits = VK_NEW_ARRAY(uint64_t, set->info.tasks / 64 + 1);
}

void vk_pending_add(struct task_set *set, struct pending_tasks *pending, uint32_t index)
{
    if (vk_pending_holds(pending, index)) return;
    make_bits(set, pending);
    unsigned levels = 0;
    if (set->preference_starts) {
        EACH_LOCATION(location, set, index)
        {
            push(pending, head_for(pending, location), index);
            levels |= 1U << location->level;
        }
    }
    enter(set, pending, index, levels);
}

/* A counting sort: gives each location a run of linked nodes, and leaves in its `cursor` the link
 * of the last one. */
static void lay_out_lists(struct task_set *set, vk_location_list *locations)
{
    struct pending_tasks *pending = &set->pending;
    size_t nodes = 0;
    for (uint32_t index = 0; index < set->info.tasks; index++) {
        EACH_LOCATION(location, set, index)
        {
            if (!location->cursor++) VK_PUSH(locations, location);
            nodes++;
        }
    }
    resize_table(pending, locations->count);
    VK_RESERVE(&pending->nodes, nodes + set->info.tasks);
    VK_EACH (entry, locations) {
        *head_for(pending, *entry) = (uint32_t)pending->nodes.count + 1;
        for (uint32_t left = (*entry)->cursor; left--;) {
            uint32_t link = (uint32_t)++pending->nodes.count;
            pending->nodes.items[link - 1].next = left ? link + 1 : 0;
        }
        (*entry)->cursor = (uint32_t)pending->nodes.count;
    }
}

void vk_pending_fill(struct task_set *set)
{
    struct pending_tasks *pending = &set->pending;
    vk_location_list locations = {0};
    make_bits(set, pending);
    if (set->preference_starts) lay_out_lists(set, &locations);
    VK_RESERVE(&pending->nodes, set->info.tasks);
    for (uint32_t index = set->info.tasks; index--;) {
        unsigned levels = 0;
        if (set->preference_starts) {
            EACH_LOCATION(location, set, index)
            {
                pending->nodes.items[--location->cursor].index = index;
                levels |= 1U << location->level;
            }
        }
        if (!set->entries[index].done) enter(set, pending, index, levels);
    }
    VK_EACH (location, &locations) (*location)->cursor = 0;
    VK_VEC_FREE(&locations);
}

void vk_pending_remove(struct task_set *set, struct pending_tasks *pending, uint32_t index)
{
    if (!vk_pending_holds(pending, index)) return;
    pending->bits[index / 64] &= ~(UINT64_C(1) << index % 64);
    pending->count--;
    if (pending == &set->pending) count_pending(set, index, -1);
}

struct search {
    const vk_sched *sched;
    const struct task_set *set;
    struct pending_tasks *pending;
    const struct executor *executor; /* NULL if any task will do. */
};

static bool may_run(const struct search *search, uint32_t index)
{
    const struct task_set *set = search->set;
    if (!search->executor) return true;
    if (set->history.count && vk_exclusion_bars_task(search->sched, set, index, search->executor))
        return false;
    return search->pending == &set->pending ||
           !vk_speculation_bars_copy(search->sched, set, index, search->executor);
}

static uint32_t search_list(const struct search *search, uint32_t *link)
{
    struct pending_tasks *pending = search->pending;
    while (*link) {
        uint32_t at = *link;
        struct pending_node *node = &pending->nodes.items[at - 1];
        if (!vk_pending_holds(pending, node->index)) {
            *link = node->next;
            node->next = pending->spare;
            pending->spare = at;
        } else if (may_run(search, node->index)) {
            return node->index;
        } else {
            link = &node->next;
        }
    }
    return VK_NO_INDEX;
}

static bool search_from(const struct search *search, uint32_t *head, vk_locality reported,
                        struct choice *out)
{
    out->index = search_list(search, head);
    out->locality = reported;
    return out->index != VK_NO_INDEX;
}

static bool search_near(const struct search *search, vk_locality level, struct choice *out)
{
    struct pending_tasks *pending = search->pending;
    uint32_t location = search->executor->location_ids[level];
    bool possible = out->speculative || search->set->delay.pending_at[level];
    return possible && location && pending->locations &&
           search_from(search, &probe(pending, location)->head, level, out);
}

bool vk_pending_choose(const vk_sched *sched, struct task_set *set, struct pending_tasks *pending,
                       const struct executor *executor, vk_locality max_locality,
                       struct choice *out)
{
    if (!pending->count) return false;
    const struct search search = {sched, set, pending, executor};
    out->speculative = pending == &set->speculatable;
    /* A task without a preference is reported as process-local (DLY-4). */
    if (!set->preference_starts) return search_from(&search, &pending->all, VK_PROCESS_LOCAL, out);
    if (pending->locations) /* If the host has nothing, the rack is next. */
        __builtin_prefetch(
            &pending->lists[first_probe(pending, executor->location_ids[VK_RACK_LOCAL])]);
    return search_near(&search, VK_PROCESS_LOCAL, out) ||
           (max_locality >= VK_NODE_LOCAL && search_near(&search, VK_NODE_LOCAL, out)) ||
           (max_locality >= VK_NO_PREF &&
            search_from(&search, &pending->no_prefs, VK_PROCESS_LOCAL, out)) ||
           (max_locality >= VK_RACK_LOCAL && search_near(&search, VK_RACK_LOCAL, out)) ||
           (max_locality == VK_ANY && search_from(&search, &pending->all, VK_ANY, out));
}

uint32_t vk_pending_first(struct task_set *set, uint32_t *head)
{
    const struct search search = {.set = set, .pending = &set->pending};
    return search_list(&search, head);
}

void vk_pending_free(struct pending_tasks *pending)
{
    free(pending->lists);
    free(pending->bits);
    VK_VEC_FREE(&pending->nodes);
}
