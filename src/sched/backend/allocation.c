/* Dynamic allocation: how many executors to ask for, and which to give back (DYN-1 to DYN-5).
 * Demand is read from the task sets at each tick, so it cannot drift from the truth. */
#include "base/text/text.h"
#include "sched/backend/backend.h"
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/placement/placement.h"
#include "sched/tasks/tasks.h"

#include <math.h>

static const char logger[] = "ExecutorAllocationManager";

enum { TICK_MS = 100 };

static void set_target(vk_sched *sched, struct profile *profile, uint64_t wanted, const char *why)
{
    const vk_allocation_config *config = &sched->config->allocation;
    uint32_t target =
        (uint32_t)VK_MAX(VK_MIN(wanted, config->max_executors), config->min_executors);
    if (profile->requested && target == profile->target) return;
    profile->requested = true;
    profile->target = target;
    VK_INFO(sched, NULL, "Requesting a total of %u executors for resource profile %u because %s",
            target, profile->spec.id, why);
    VK_EMIT(sched, VK_ACTION_SET_TARGET, .target = {&profile->spec, target});
}

static void request_profile(vk_sched *sched, struct profile *profile)
{
    profile->step = 1;
    set_target(sched, profile, sched->config->allocation.initial_executors,
               "that is the initial number");
    vk_sched_arm(sched, TIMER_ALLOCATION, TICK_MS);
}

void vk_allocation_init(vk_sched *sched)
{
    sched->allocation.add_executors_ms = VK_NEVER;
    if (sched->config->allocation.enabled)
        request_profile(sched, sched->executors.profiles.items[0]);
}

void vk_allocation_follow_demand(vk_sched *sched)
{
    VK_EACH (profile, &sched->executors.profiles) {
        if (!(*profile)->used) continue;
        sched->allocation.started = true;
        if (!(*profile)->requested) request_profile(sched, *profile);
    }
    bool backlogged = sched->tasks.pending_sets > 0;
    if (backlogged == (sched->allocation.add_executors_ms != VK_NEVER)) return;
    sched->allocation.add_executors_ms =
        backlogged ? sched->now_ms + sched->config->allocation.backlog_ms : VK_NEVER;
    VK_EACH (profile, &sched->executors.profiles) (*profile)->step = 1;
}

static uint64_t executors_needed(const vk_sched *sched, const struct profile *profile)
{
    uint64_t tasks = 0, copies = 0, stuck = 0;
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link) {
        if (set->profile != profile) continue;
        tasks += set->attempts_out;
        if (set->zombie) continue;
        tasks += set->encoded ? set->pending.count : set->info.tasks;
        copies += set->speculatable.count;
        stuck += set->unschedulable;
    }
    uint32_t slots = vk_profile_slots(&profile->spec);
    double ratio = sched->config->allocation.ratio;
    uint64_t need = (uint64_t)ceil((double)(tasks + copies) * ratio / slots);
    if (need == 1 && copies && slots > 1) need = 2;
    uint64_t unstuck = stuck ? profile->active + (uint64_t)ceil((double)stuck * ratio / slots) : 0;
    return VK_MAX(need, unstuck);
}

static void count_preferences(const struct task_set *set, vk_location_list *hosts)
{
    for (uint32_t index = 0; index < set->info.tasks; index++) {
        if (set->encoded && !vk_pending_holds(&set->pending, index)) continue;
        for (uint32_t at = set->preference_starts[index]; at < set->preference_starts[index + 1];
             at++) {
            struct location *location = set->preferences.items[at];
            if (location->level == VK_NODE_LOCAL && !location->excluded && !location->cursor++)
                VK_PUSH(hosts, location);
        }
    }
}

void vk_sched_wanted_hosts(vk_sched *sched, uint32_t profile, vk_wanted_hosts *out)
{
    vk_location_list hosts = {0};
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link)
        if (set->preference_starts && !set->zombie && set->profile->spec.id == profile)
            count_preferences(set, &hosts);
    VK_EACH (host, &hosts) {
        VK_PUSH(out, (vk_wanted_host){(*host)->name, (*host)->cursor});
        (*host)->cursor = 0;
    }
    VK_VEC_FREE(&hosts);
}

/* Returns whether the target rose. */
static bool adjust_target(vk_sched *sched, struct profile *profile)
{
    uint64_t need = executors_needed(sched, profile);
    uint32_t before = profile->target;
    if (need < before) {
        set_target(sched, profile, need, "the tasks that are left need no more");
        profile->step = 1;
    } else if (sched->now_ms >= sched->allocation.add_executors_ms) {
        set_target(sched, profile,
                   VK_MIN(need, (uint64_t)VK_MAX(before, profile->active) + profile->step),
                   "tasks are backlogged");
        profile->step = profile->target - before == profile->step ? profile->step * 2 : 1;
    }
    return profile->target > before;
}

static int64_t idle_limit_ms(const vk_sched *sched, const struct executor *executor)
{
    const vk_allocation_config *config = &sched->config->allocation;
    int64_t limit_ms = config->idle_ms;
    if (executor->blocks.count) limit_ms = VK_MAX(limit_ms, config->cached_idle_ms);
    if (!config->track_shuffles || sched->config->shuffle_service) return limit_ms;
    VK_LIST_EACH (group, &executor->output_groups, struct output_group, link) {
        limit_ms = group->shuffle->stage ? VK_NEVER : VK_MAX(limit_ms, config->shuffle_idle_ms);
        if (limit_ms == VK_NEVER) break;
    }
    return limit_ms;
}

static bool has_idled_out(const vk_sched *sched, const struct executor *executor)
{
    int64_t idle_ms = sched->now_ms - executor->idle_since_ms;
    return executor->active && vk_executor_is_idle(executor) &&
           idle_ms >= sched->config->allocation.idle_ms &&
           idle_ms >= idle_limit_ms(sched, executor);
}

void vk_allocation_tick(vk_sched *sched)
{
    if (sched->dag.stopped) return;
    vk_sched_arm(sched, TIMER_ALLOCATION, TICK_MS);
    if (!sched->allocation.started)
        VK_LIST_EACH (executor, &sched->executors.alive, struct executor, link)
            sched->allocation.started |= has_idled_out(sched, executor);
    if (!sched->allocation.started) return;

    bool rose = false, surplus = false;
    VK_EACH (profile, &sched->executors.profiles) {
        if ((*profile)->requested) rose |= adjust_target(sched, *profile);
        surplus |= (*profile)->active > (*profile)->target;
    }
    if (rose)
        sched->allocation.add_executors_ms =
            sched->now_ms + sched->config->allocation.sustained_backlog_ms;
    if (!surplus) return;
    VK_LIST_EACH (executor, &sched->executors.alive, struct executor, link) {
        const struct profile *profile = vk_profiles_find(sched, executor->info.profile);
        if (profile->active <= profile->target || !has_idled_out(sched, executor)) continue;
        vk_label idle = vk_show_time(sched->now_ms - executor->idle_since_ms);
        vk_placement_dismiss(sched, executor, false,
                             vk_sched_text(sched, "idle for %s", idle.text));
    }
}
