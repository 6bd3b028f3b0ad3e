/* A set's pending tasks, listed under each place that they prefer. Adding a task and finding the
 * next one for an executor both take constant time on average. On a large cluster that time is
 * cache misses, so the table is small, each list starts out contiguous, and whether a task is
 * still pending is one bit. */
#include "sched/internal.h"

static uint32_t home_of(const struct backlog *backlog, uint32_t place)
{
    return (uint32_t)((uint64_t)(place * 0x9e3779b9U) * backlog->capacity >> 32);
}

/* The place's list, or the unused entry where it belongs. */
static struct place_list *probe(const struct backlog *backlog, uint32_t place)
{
    uint32_t at = home_of(backlog, place);
    while (backlog->lists[at].place && backlog->lists[at].place != place)
        at = at + 1 == backlog->capacity ? 0 : at + 1;
    return &backlog->lists[at];
}

static void make_room(struct backlog *backlog, size_t places)
{
    struct place_list *old = backlog->lists;
    uint32_t old_capacity = backlog->capacity;
    backlog->capacity = (uint32_t)(places * 2 + 4);
    backlog->lists = VK_NEW_ARRAY(struct place_list, backlog->capacity);
    for (uint32_t at = 0; at < old_capacity; at++)
        if (old[at].place) *probe(backlog, old[at].place) = old[at];
    free(old);
}

static uint32_t *head_for(struct backlog *backlog, const struct place *place)
{
    if (backlog->places >= backlog->capacity / 4 * 3) make_room(backlog, backlog->places + 1);
    struct place_list *list = probe(backlog, place->id);
    backlog->places += !list->place;
    list->place = place->id;
    return &list->head;
}

static void push(struct backlog *backlog, uint32_t *head, uint32_t index)
{
    if (*head && backlog->nodes.items[*head - 1].index == index) return;
    uint32_t link = backlog->spare;
    if (link) {
        backlog->spare = backlog->nodes.items[link - 1].next;
    } else {
        VK_RESERVE(&backlog->nodes, 1);
        link = (uint32_t)++backlog->nodes.count;
    }
    backlog->nodes.items[link - 1] = (struct backlog_node){index, *head};
    *head = link;
}

/* Each place that a task prefers, and the racks of the hosts among them. */
#define EACH_PLACE(place, set, index)                      \
    for (uint32_t at = (set)->preference_starts[index];    \
         at < (set)->preference_starts[(index) + 1]; at++) \
        for (struct place *place = (set)->preferences.items[at]; place; place = place->rack)

static void count_pending(struct task_set *set, uint32_t index, int change)
{
    for (unsigned levels = set->slots[index].levels; levels; levels &= levels - 1)
        set->delay.pending_at[__builtin_ctz(levels)] += change;
}

/* `levels` has a bit for each level at which the task has been listed by place. */
static void enter(struct task_set *set, struct backlog *backlog, uint32_t index, unsigned levels)
{
    backlog->bits[index / 64] |= UINT64_C(1) << index % 64;
    backlog->count++;
    push(backlog, &backlog->anywhere, index);
    if (!levels && set->preference_starts) push(backlog, &backlog->indifferent, index);
    set->delay.settled = false;
    if (backlog != &set->pending) return;
    set->slots[index].levels = (uint8_t)(levels ? levels : 1U << VK_NO_PREF);
    count_pending(set, index, 1);
}

static void make_bits(const struct task_set *set, struct backlog *backlog)
{
    if (!backlog->bits) backlog->bits = VK_NEW_ARRAY(uint64_t, set->info.tasks / 64 + 1);
}

void vk_backlog_add(struct task_set *set, struct backlog *backlog, uint32_t index)
{
    if (vk_backlog_holds(backlog, index)) return;
    make_bits(set, backlog);
    unsigned levels = 0;
    if (set->preference_starts) {
        EACH_PLACE(place, set, index)
        {
            push(backlog, head_for(backlog, place), index);
            levels |= 1U << place->level;
        }
    }
    enter(set, backlog, index, levels);
}

/* A counting sort: gives each place a run of linked nodes, and leaves in its `cursor` the link
 * of the last one. */
static void lay_out_lists(struct task_set *set, vk_place_list *places)
{
    struct backlog *backlog = &set->pending;
    size_t nodes = 0;
    for (uint32_t index = 0; index < set->info.tasks; index++) {
        EACH_PLACE(place, set, index)
        {
            if (!place->cursor++) VK_PUSH(places, place);
            nodes++;
        }
    }
    make_room(backlog, places->count);
    VK_RESERVE(&backlog->nodes, nodes + set->info.tasks);
    VK_EACH (entry, places) {
        *head_for(backlog, *entry) = (uint32_t)backlog->nodes.count + 1;
        for (uint32_t left = (*entry)->cursor; left--;) {
            uint32_t link = (uint32_t)++backlog->nodes.count;
            backlog->nodes.items[link - 1].next = left ? link + 1 : 0;
        }
        (*entry)->cursor = (uint32_t)backlog->nodes.count;
    }
}

void vk_backlog_fill(struct task_set *set)
{
    struct backlog *backlog = &set->pending;
    vk_place_list places = {0};
    make_bits(set, backlog);
    if (set->preference_starts) lay_out_lists(set, &places);
    VK_RESERVE(&backlog->nodes, set->info.tasks);
    for (uint32_t index = set->info.tasks; index--;) {
        unsigned levels = 0;
        if (set->preference_starts) {
            EACH_PLACE(place, set, index)
            {
                backlog->nodes.items[--place->cursor].index = index;
                levels |= 1U << place->level;
            }
        }
        if (!set->slots[index].done) enter(set, backlog, index, levels);
    }
    VK_EACH (place, &places) (*place)->cursor = 0;
    VK_VEC_FREE(&places);
}

void vk_backlog_remove(struct task_set *set, struct backlog *backlog, uint32_t index)
{
    if (!vk_backlog_holds(backlog, index)) return;
    backlog->bits[index / 64] &= ~(UINT64_C(1) << index % 64);
    backlog->count--;
    if (backlog == &set->pending) count_pending(set, index, -1);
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
        if (!vk_backlog_holds(backlog, node->index)) {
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

static bool search_from(const struct search *search, uint32_t *head, vk_locality reported,
                        struct choice *out)
{
    out->index = search_list(search, head);
    out->locality = reported;
    return out->index != VK_NO_INDEX;
}

static bool search_near(const struct search *search, vk_locality level, struct choice *out)
{
    struct backlog *backlog = search->backlog;
    uint32_t place = search->executor->place_ids[level];
    bool possible = out->speculative || search->set->delay.pending_at[level];
    return possible && place && backlog->places &&
           search_from(search, &probe(backlog, place)->head, level, out);
}

bool vk_backlog_choose(const vk_sched *sched, struct task_set *set, struct backlog *backlog,
                       const struct executor *executor, vk_locality reach, struct choice *out)
{
    if (!backlog->count) return false;
    const struct search search = {sched, set, backlog, executor};
    out->speculative = backlog == &set->copies;
    /* A task without a preference is reported as process-local (DLY-4). */
    if (!set->preference_starts)
        return search_from(&search, &backlog->anywhere, VK_PROCESS_LOCAL, out);
    if (backlog->places) /* If the host has nothing, the rack is next. */
        __builtin_prefetch(&backlog->lists[home_of(backlog, executor->place_ids[VK_RACK_LOCAL])]);
    return search_near(&search, VK_PROCESS_LOCAL, out) ||
           (reach >= VK_NODE_LOCAL && search_near(&search, VK_NODE_LOCAL, out)) ||
           (reach >= VK_NO_PREF &&
            search_from(&search, &backlog->indifferent, VK_PROCESS_LOCAL, out)) ||
           (reach >= VK_RACK_LOCAL && search_near(&search, VK_RACK_LOCAL, out)) ||
           (reach == VK_ANY && search_from(&search, &backlog->anywhere, VK_ANY, out));
}

uint32_t vk_backlog_first(struct task_set *set, uint32_t *head)
{
    const struct search search = {.set = set, .backlog = &set->pending};
    return search_list(&search, head);
}

void vk_backlog_free(struct backlog *backlog)
{
    free(backlog->lists);
    free(backlog->bits);
    VK_VEC_FREE(&backlog->nodes);
}
