/* A set's pending tasks, listed under each place that they prefer. Adding a task and finding the
 * next one for an executor both take constant time on average. */
#include "sched/internal.h"

static uint32_t push(struct backlog *backlog, uint32_t head, uint32_t index)
{
    uint32_t link = backlog->spare;
    if (!link) {
        VK_PUSH(&backlog->nodes, ((struct backlog_node){index, head}));
        return (uint32_t)backlog->nodes.count;
    }
    struct backlog_node *node = &backlog->nodes.items[link - 1];
    backlog->spare = node->next;
    *node = (struct backlog_node){index, head};
    return link;
}

static void list_under(struct backlog *backlog, const struct place *place, uint32_t index)
{
    uint32_t head = (uint32_t)vk_map_number(&backlog->by_place, place->id);
    if (head && backlog->nodes.items[head - 1].index == index) return;
    vk_map_set_number(&backlog->by_place, place->id, push(backlog, head, index));
}

/* Returns a bit for each level at which the task was listed. */
static uint8_t list_by_preference(const struct task_set *set, struct backlog *backlog,
                                  uint32_t index)
{
    unsigned levels = 0;
    for (uint32_t i = set->preference_starts[index]; i < set->preference_starts[index + 1]; i++) {
        const struct place *place = set->preferences.items[i];
        for (; place; place = place->rack) {
            list_under(backlog, place, index);
            levels |= 1U << place->level;
        }
    }
    if (levels) return (uint8_t)levels;
    backlog->indifferent = push(backlog, backlog->indifferent, index);
    return 1U << VK_NO_PREF;
}

static void count_pending(struct task_set *set, unsigned levels, int change)
{
    for (; levels; levels &= levels - 1) set->delay.pending_at[__builtin_ctz(levels)] += change;
}

void vk_backlog_add(struct task_set *set, struct backlog *backlog, uint32_t index)
{
    struct slot *slot = &set->slots[index];
    if (slot->flags & backlog->flag) return;
    slot->flags |= backlog->flag;
    backlog->count++;
    backlog->anywhere = push(backlog, backlog->anywhere, index);
    set->delay.settled = false;
    uint8_t levels =
        set->preference_starts ? list_by_preference(set, backlog, index) : 1U << VK_NO_PREF;
    if (backlog != &set->pending) return;
    slot->levels = levels;
    count_pending(set, levels, 1);
}

void vk_backlog_remove(struct task_set *set, struct backlog *backlog, uint32_t index)
{
    struct slot *slot = &set->slots[index];
    if (!(slot->flags & backlog->flag)) return;
    slot->flags &= (uint8_t)~backlog->flag;
    backlog->count--;
    if (backlog == &set->pending) count_pending(set, slot->levels, -1);
}

struct search {
    const vk_sched *sched;
    const struct task_set *set;
    struct backlog *backlog;
    const struct executor *executor; /* NULL if any task will do. */
};

static bool may_run(const struct search *search, uint32_t index)
{
    const struct task_set *set = search->set;
    if (!search->executor) return true;
    if (set->history.count && vk_sched_task_avoids(search->sched, set, index, search->executor))
        return false;
    return search->backlog == &set->pending ||
           !vk_sched_copy_avoids(search->sched, set, index, search->executor);
}

static uint32_t search_list(const struct search *search, uint32_t *link)
{
    struct backlog *backlog = search->backlog;
    while (*link) {
        uint32_t at = *link;
        struct backlog_node *node = &backlog->nodes.items[at - 1];
        if (!(search->set->slots[node->index].flags & backlog->flag)) {
            *link = node->next;
            node->next = backlog->spare;
            backlog->spare = at;
        } else if (may_run(search, node->index)) {
            return node->index;
        } else {
            link = &node->next;
        }
    }
    return VK_NO_INDEX;
}

static bool search_place(const struct search *search, const struct place *place, struct choice *out)
{
    vk_map *lists = &search->backlog->by_place;
    uint32_t first = place ? (uint32_t)vk_map_number(lists, place->id) : 0, head = first;
    if (!head) return false;
    out->index = search_list(search, &head);
    out->locality = place->level;
    if (head != first) vk_map_set_number(lists, place->id, head);
    return out->index != VK_NO_INDEX;
}

static bool search_general(const struct search *search, uint32_t *head, vk_locality reported,
                           struct choice *out)
{
    out->index = search_list(search, head);
    out->locality = reported;
    return out->index != VK_NO_INDEX;
}

bool vk_backlog_choose(const vk_sched *sched, struct task_set *set, struct backlog *backlog,
                       const struct executor *executor, vk_locality reach, struct choice *out)
{
    if (!backlog->count) return false;
    const struct search search = {sched, set, backlog, executor};
    out->speculative = backlog == &set->copies;
    /* A task without a preference is reported as process-local (DLY-4). */
    if (!set->preference_starts)
        return search_general(&search, &backlog->anywhere, VK_PROCESS_LOCAL, out);
    return ((out->speculative || set->delay.pending_at[VK_PROCESS_LOCAL]) &&
            search_place(&search, executor->self, out)) ||
           (reach >= VK_NODE_LOCAL && search_place(&search, executor->host, out)) ||
           (reach >= VK_NO_PREF &&
            search_general(&search, &backlog->indifferent, VK_PROCESS_LOCAL, out)) ||
           (reach >= VK_RACK_LOCAL && search_place(&search, executor->host->rack, out)) ||
           (reach == VK_ANY && search_general(&search, &backlog->anywhere, VK_ANY, out));
}

uint32_t vk_backlog_first(struct task_set *set)
{
    const struct search search = {.set = set, .backlog = &set->pending};
    return search_list(&search, &set->pending.anywhere);
}

bool vk_backlog_leads_to_task(const struct task_set *set, uint32_t link)
{
    const struct backlog_node *nodes = set->pending.nodes.items;
    for (; link; link = nodes[link - 1].next)
        if (set->slots[nodes[link - 1].index].flags & SLOT_PENDING) return true;
    return false;
}

void vk_backlog_free(struct backlog *backlog)
{
    vk_map_free(&backlog->by_place);
    VK_VEC_FREE(&backlog->nodes);
}
