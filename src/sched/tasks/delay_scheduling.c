/* Delay scheduling: how far from its data a set will run just now (DLY-2 to DLY-7).
 *
 * Tasks are short, so a slot near the data usually comes free soon, and it pays to refuse a worse
 * one for a while. Each set has a level and a timer. When the timer passes spark.locality.wait, the
 * level moves out: PROCESS_LOCAL, NODE_LOCAL, RACK_LOCAL, ANY. placement/offers.c asks for the
 * level at each offer, and restarts the timer after a round in which the set refused nothing
 * (DLY-5).
 *
 * A set catches up with the clock and the cluster only when it is offered something, so neither the
 * passing of time nor a new executor costs work for each set (COST-3). Sets of levels are bits. */
#include "base/text/text.h"
#include "sched/log.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "TaskSetManager";

const char *vk_locality_name(vk_locality level)
{
    static const char *const names[] = {"PROCESS_LOCAL", "NODE_LOCAL", "NO_PREF", "RACK_LOCAL",
                                        "ANY"};
    return names[level];
}

/* The levels worth waiting at: a pending task prefers a location there that has an executor. */
static uint8_t valid_levels(const vk_sched *sched, struct task_set *set)
{
    unsigned valid = 1U << VK_ANY, possible = 0;
    for (int level = 0; level < VK_ANY; level++)
        if (set->delay.pending_at[level]) possible |= 1U << level;
    valid |= possible & 1U << VK_NO_PREF;
    for (uint32_t at = 0; at < set->pending.capacity && possible & ~valid; at++) {
        struct pending_list *list = &set->pending.lists[at];
        if (!list->head) continue;
        const struct location *location = sched->executors.locations.items[list->location - 1];
        if (!(valid >> location->level & 1) && location->executors.count &&
            vk_pending_first(set, &list->head) != VK_NO_INDEX)
            valid |= 1U << location->level;
    }
    return (uint8_t)valid;
}

/* The nearest of `levels` that is no nearer than `level`. */
static vk_locality first_from(unsigned levels, unsigned level)
{
    VK_ASSERT(levels >> level);
    return (vk_locality)(level + (unsigned)__builtin_ctz(levels >> level));
}

static int levels_before(unsigned levels, vk_locality level)
{
    return __builtin_popcount(levels & ((1U << level) - 1));
}

static const char *level_names(vk_sched *sched, unsigned levels)
{
    vk_buf names = {0};
    for (vk_locality level = VK_PROCESS_LOCAL; level <= VK_ANY; level++)
        if (levels >> level & 1)
            vk_buf_printf(&names, "%s%s", names.size ? ", " : "", vk_locality_name(level));
    return vk_sched_keep_text(sched, &names);
}

void vk_delay_restart(vk_sched *sched, struct task_set *set, vk_locality level)
{
    struct delay *delay = &set->delay;
    level = first_from(delay->valid, level);
    if (level < delay->level)
        VK_INFO(sched, set, "Moving %s back to locality level %s after a launch there", set->name,
                vk_locality_name(level));
    delay->level = level;
    delay->swept = VK_MIN(delay->swept, delay->level);
    delay->since_ms = sched->now_ms;
}

void vk_delay_start(vk_sched *sched, struct task_set *set)
{
    set->delay.valid = valid_levels(sched, set);
    set->delay.topology = sched->executors.topology;
    VK_INFO(sched, set, "Valid locality levels for %s: %s", set->name,
            level_names(sched, set->delay.valid));
    vk_delay_restart(sched, set, VK_PROCESS_LOCAL);
}

void vk_delay_recompute(vk_sched *sched, struct task_set *set)
{
    struct delay *delay = &set->delay;
    uint8_t valid = valid_levels(sched, set);
    vk_locality level = first_from(valid, delay->level);
    /* If a nearer level has become valid, the set goes back to it (DLY-7). */
    if (levels_before(valid, level) > levels_before(delay->valid, delay->level))
        level = first_from(valid & ~delay->valid, 0);
    if (valid != delay->valid)
        VK_INFO(
            sched, set,
            "Valid locality levels for %s are now %s, since executors came or went; it is at %s",
            set->name, level_names(sched, valid), vk_locality_name(level));
    delay->level = level;
    delay->valid = valid;
    delay->topology = sched->executors.topology;
    delay->settled = false;
}

vk_locality vk_delay_allowed_level(vk_sched *sched, struct task_set *set)
{
    struct delay *delay = &set->delay;
    while (delay->level != VK_ANY) {
        int64_t wait_ms = sched->config->locality_wait_ms[delay->level];
        bool empty = !delay->pending_at[delay->level];
        if (!empty && sched->now_ms - delay->since_ms < wait_ms) break;
        vk_locality next = first_from(delay->valid, delay->level + 1);
        if (!empty && delay->level != VK_NO_PREF)
            VK_INFO(sched, set, "Moving %s to locality level %s after waiting for %s at %s",
                    set->name, vk_locality_name(next), vk_show_time(wait_ms).text,
                    vk_locality_name(delay->level));
        else if (empty)
            VK_INFO(sched, set, "No tasks of %s are left at locality level %s, so moving to %s",
                    set->name, vk_locality_name(delay->level), vk_locality_name(next));
        /* Not to now: time beyond this level's wait counts towards the next one's (DLY-3). */
        delay->since_ms = empty ? sched->now_ms : delay->since_ms + wait_ms;
        delay->level = next;
    }
    return delay->level;
}
