/* Offer rounds: which set gets which free slot (TSK-3 to TSK-5, DLY-5, BAR-3).
 *
 * A round looks only at executors with a free core and at sets with something to launch, and ends
 * when it runs out of either. The offers are shuffled as they are drawn, so placing two tasks on
 * a large idle cluster costs two draws (COST-2). */
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/placement/placement.h"
#include "sched/pools/pools.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "TaskSchedulerImpl";

/* One set's part in a round. */
struct turn {
    vk_sched *sched;
    struct task_set *set;
    struct executor *only; /* NULL in a full round. */
    vk_locality sweep;
    vk_locality nearest; /* Of the tasks launched. */
    uint32_t placed;
};

static bool fits(const struct executor *executor, const struct profile *profile)
{
    if (executor->free_at == VK_NO_INDEX) return false;
    if (profile->spec.resource_count) return vk_executor_free_slots(executor, profile) > 0;
    return executor->info.profile == profile->executor_profile &&
           executor->free_cores >= (int32_t)profile->spec.task_cpus;
}

static bool is_usable(const struct turn *turn, const struct executor *executor)
{
    const struct task_set *set = turn->set;
    return fits(executor, set->profile) &&
           !(set->failed_at.count && vk_exclusion_bars_set(turn->sched, set, executor));
}

/* The farthest level that this sweep may launch at now (DLY-1, DLY-4). */
static vk_locality max_locality_of(const struct turn *turn)
{
    if (turn->sweep == VK_NO_PREF) return VK_NO_PREF;
    vk_locality allowed = vk_delay_allowed_level(turn->sched, turn->set);
    return VK_MIN(turn->sweep, allowed);
}

/* Offers one slot to the set, and returns whether it took it. Spark: resourceOffer. */
static bool offer(struct turn *turn, struct executor *executor)
{
    vk_sched *sched = turn->sched;
    struct task_set *set = turn->set;
    if (!set->schedulable.has_pending || !is_usable(turn, executor)) return false;
    vk_locality max_locality = max_locality_of(turn);
    struct choice choice;
    if (!vk_pending_choose(sched, set, &set->pending, executor, max_locality, &choice) &&
        !vk_pending_choose(sched, set, &set->speculatable, executor, max_locality, &choice)) {
        if (turn->sweep == VK_ANY) /* The earlier sweeps are not its last word. */
            VK_DEBUG(sched, set,
                     "%s refuses executor %s on %s: no pending task may run there within %s",
                     set->name, executor->info.name, executor->info.host,
                     vk_locality_name(max_locality));
        return false;
    }

    struct task *task = vk_task_assign(sched, set, executor, choice);
    if (set->info.stage->barrier)
        VK_PUSH(&sched->placement.assigned, task);
    else
        vk_task_launch(sched, task);
    turn->placed++;
    turn->nearest = VK_MIN(turn->nearest, choice.locality);
    if (sched->config->legacy_locality_reset && turn->sweep != VK_NO_PREF)
        vk_delay_restart(sched, set, choice.locality);
    return true;
}

/* Moves a random one of the executors from `at` on to `at`. */
static struct executor *draw(vk_sched *sched, vk_executor_list *list, size_t at)
{
    size_t drawn = at;
    if (!sched->config->offers_in_order)
        drawn += vk_rng_below(&sched->placement.rng, (uint32_t)(list->count - at));
    else
        for (size_t i = at; i < list->count; i++)
            if (list->items[i]->info.id < list->items[drawn]->info.id) drawn = i;
    struct executor *executor = list->items[drawn];
    list->items[drawn] = list->items[at];
    list->items[at] = executor;
    if (list == &sched->executors.free) {
        list->items[drawn]->free_at = (uint32_t)drawn;
        executor->free_at = (uint32_t)at;
    }
    return executor;
}

/* Lists the free executors at the locations that the set's pending tasks prefer, unless looking at
 * all free executors is less work. */
static bool gather_candidates(vk_sched *sched, const struct task_set *set, vk_locality max_locality)
{
    const struct pending_tasks *pending = &set->pending;
    bool goes_anywhere =
        max_locality == VK_ANY || (max_locality >= VK_NO_PREF && set->delay.pending_at[VK_NO_PREF]);
    if (goes_anywhere || set->speculatable.count ||
        pending->locations >= sched->executors.free.count)
        return false;
    size_t work = 0;
    uint64_t visit = ++sched->placement.visit;
    sched->placement.candidates.count = 0;
    for (uint32_t at = 0; at < pending->capacity; at++) {
        if (!pending->lists[at].head) continue;
        const struct location *location =
            sched->executors.locations.items[pending->lists[at].location - 1];
        if (location->level > max_locality) continue;
        work += location->executors.count;
        if (work > 4 * sched->executors.free.count) return false;
        VK_EACH (executor, &location->executors) {
            if ((*executor)->free_at == VK_NO_INDEX || (*executor)->visit == visit) continue;
            (*executor)->visit = visit;
            VK_PUSH(&sched->placement.candidates, *executor);
        }
    }
    return true;
}

/* TSK-5. An executor that is refused once would be again, so later sweeps leave it out. */
static void sweep_cluster(struct turn *turn, vk_locality max_locality)
{
    vk_sched *sched = turn->sched;
    vk_executor_list *accepted = &sched->placement.accepted;
    vk_executor_list *offers = gather_candidates(sched, turn->set, max_locality)
                                   ? &sched->placement.candidates
                                   : &sched->executors.free;
    accepted->count = 0;
    for (size_t at = 0; at < offers->count && turn->set->schedulable.has_pending;) {
        struct executor *executor = draw(sched, offers, at);
        if (offer(turn, executor)) VK_PUSH(accepted, executor);
        /* One that fills up leaves the free list, and another takes its index. */
        if (at < offers->count && offers->items[at] == executor) at++;
    }
    while (accepted->count && turn->set->schedulable.has_pending) {
        size_t kept = 0;
        VK_EACH (executor, accepted)
            if (offer(turn, *executor)) accepted->items[kept++] = *executor;
        accepted->count = kept;
    }
}

static bool has_offers(const vk_sched *sched, const struct executor *only)
{
    return only ? only->free_at != VK_NO_INDEX : sched->executors.free.count > 0;
}

/* Sweeps the offers at each valid level, so that near tasks are placed before far ones. */
static void sweep_levels(struct turn *turn)
{
    struct task_set *set = turn->set;
    for (turn->sweep = VK_PROCESS_LOCAL; turn->sweep <= VK_ANY; turn->sweep++) {
        if (!(set->delay.valid >> turn->sweep & 1)) continue;
        if (turn->only) {
            while (offer(turn, turn->only)) continue;
        } else {
            /* Launching the last task of a level allows a farther one, and the refused get a
             * chance. */
            for (int swept = -1;
                 set->schedulable.has_pending && swept != (int)max_locality_of(turn);) {
                swept = max_locality_of(turn);
                sweep_cluster(turn, swept);
            }
        }
        if (!set->schedulable.has_pending || !has_offers(turn->sched, turn->only)) return;
    }
}

static bool leaves_usable_offer(const struct turn *turn)
{
    if (turn->only) return is_usable(turn, turn->only);
    bool has_room = false;
    VK_EACH (executor, &turn->sched->executors.free) {
        if (is_usable(turn, *executor)) return true;
        has_room |= fits(*executor, turn->set->profile);
    }
    if (!has_room) turn->set->profile->full_round = turn->sched->placement.round;
    return false;
}

static bool has_room_for_all(const vk_sched *sched, const struct task_set *set)
{
    uint32_t slots = 0;
    VK_EACH (executor, &sched->executors.free) {
        slots += vk_executor_free_slots(*executor, set->profile);
        if (slots >= set->info.tasks) return true;
    }
    return false;
}

/* BAR-3 */
static void launch_all_or_none(struct turn *turn)
{
    vk_sched *sched = turn->sched;
    struct task_set *set = turn->set;
    if (turn->placed < set->info.tasks) {
        if (turn->placed && sched->config->legacy_locality_reset)
            VK_PUSH(&sched->placement.partly_placed, set);
        while (sched->placement.assigned.count)
            vk_task_unassign(sched, VK_POP(&sched->placement.assigned));
        turn->placed = 0;
        return;
    }
    set->peers = VK_NEW_ARRAY(const vk_executor_info *, set->info.tasks);
    for (uint32_t index = 0; index < set->info.tasks; index++) {
        struct task *task = set->entries[index].copies;
        set->peers[index] = task->info.executor;
        task->info.peers = set->peers;
        vk_task_launch(sched, task);
    }
    sched->placement.assigned.count = 0;
}

/* Whether the set has refused every executor that was free before this round, and would again.
 * Each was offered to it on coming free, so only a change in the set makes a sweep worth while. */
static bool is_settled(const struct turn *turn)
{
    const struct delay *delay = &turn->set->delay;
    return delay->settled && vk_delay_allowed_level(turn->sched, turn->set) <= delay->swept;
}

/* One set takes what it can of a round's offers: `only`, or all if that is NULL. */
static void take_turn(vk_sched *sched, struct task_set *set, struct executor *only)
{
    struct turn turn = {sched, set, only, .nearest = VK_ANY};
    struct delay *delay = &set->delay;
    if (!set->schedulable.has_pending || set->profile->full_round == sched->placement.round) return;
    if (delay->topology != sched->executors.topology) vk_delay_recompute(sched, set);

    if (set->info.stage->barrier) {
        if (!has_room_for_all(sched, set)) {
            VK_DEBUG(sched, set, "Skipping barrier %s, which needs %u free slots at once",
                     set->name, set->info.tasks);
            return;
        }
        sweep_levels(&turn);
        launch_all_or_none(&turn);
    } else if (only) {
        sweep_levels(&turn);
    } else if (!is_settled(&turn)) {
        sweep_levels(&turn);
        delay->settled = true;
        delay->swept = delay->level;
    } else if (sched->revive.one) {
        turn.only = sched->revive.one;
        sweep_levels(&turn);
        turn.only = NULL;
    }

    if (turn.placed) set->launched_round = sched->placement.launched_round = sched->placement.round;
    /* DLY-5: a set that leaves a slot idle may not restart its wait. */
    if (set->pending.count && leaves_usable_offer(&turn)) {
        delay->declined = true;
    } else if (turn.placed && !sched->config->legacy_locality_reset &&
               (!only || !delay->declined)) {
        vk_delay_restart(sched, set, turn.nearest);
        delay->declined = false;
    }
}

static void serve_pool(vk_sched *sched, const struct pool *pool, struct executor *only)
{
    for (size_t i = 0; i < pool->order.count && has_offers(sched, only); i++)
        take_turn(sched, VK_CONTAINER(pool->order.items[i], struct task_set, schedulable), only);
}

static void log_order(vk_sched *sched, const struct pool *pool)
{
    VK_EACH (child, &pool->order) {
        const struct task_set *set = VK_CONTAINER(*child, struct task_set, schedulable);
        const struct schedulable *parent = &pool->schedulable;
        VK_DEBUG(
            sched, set, "Next in line: %s with %u running tasks%s", set->name, set->info.running,
            parent->name
                ? vk_sched_text(sched, ", in pool %s (%u running, minShare %u, weight %u)",
                                parent->name, parent->running, parent->min_share, parent->weight)
                : "");
    }
}

static void log_round(vk_sched *sched, const struct executor *only)
{
    const struct pool *root = &sched->pools.root;
    if (only)
        VK_DEBUG(sched, NULL, "Offering %d free cores of executor %s", only->free_cores,
                 only->info.name);
    else
        VK_DEBUG(sched, NULL, "Offering all %zu executors that have free cores",
                 sched->executors.free.count);
    if (root->mode == VK_FIFO)
        log_order(sched, root);
    else
        VK_EACH (child, &root->order)
            log_order(sched, VK_CONTAINER(*child, struct pool, schedulable));
}

static void run_round(vk_sched *sched, struct executor *only)
{
    const struct pool *root = &sched->pools.root;
    vk_pools_sort(sched);
    if (VK_LOGS(sched, VK_SCHED_DEBUG)) log_round(sched, only);
    if (root->mode == VK_FIFO)
        serve_pool(sched, root, only);
    else
        for (size_t i = 0; i < root->order.count && has_offers(sched, only); i++)
            serve_pool(sched, VK_CONTAINER(root->order.items[i], struct pool, schedulable), only);
}

bool vk_placement_offer_round(vk_sched *sched)
{
    struct executor *freed = sched->revive.one;
    /* A barrier stage can start only in a round that sees every free slot. */
    bool full = sched->revive.all || sched->tasks.pending_barriers;
    sched->revive.all = false;
    sched->placement.round++;
    if (sched->placement.exclusions.count) vk_health_lift_exclusions(sched);

    if (sched->tasks.pending_sets && has_offers(sched, full ? NULL : freed))
        run_round(sched, full ? NULL : freed);
    sched->revive.one = NULL;
    if (freed && sched->tasks.pending_sets) vk_placement_fill_queue(sched, freed);

    if (sched->tasks.unschedulable_sets &&
        sched->placement.launched_round == sched->placement.round)
        VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link)
            vk_exclusion_clear_unschedulable(sched, set);
    return full;
}

bool vk_placement_next_failure(vk_sched *sched, struct set_failure *out)
{
    while (sched->placement.partly_placed.count) {
        *out =
            (struct set_failure){VK_POP(&sched->placement.partly_placed),
                                 "only some tasks of a barrier stage could be placed, and with "
                                 "spark.locality.wait.legacyResetOnTaskLaunch the rest never will"};
        if (!out->set->zombie) return true;
    }
    return vk_health_find_unschedulable(sched, out);
}

void vk_placement_free(vk_sched *sched)
{
    VK_VEC_FREE(&sched->placement.exclusions);
    VK_VEC_FREE(&sched->placement.candidates);
    VK_VEC_FREE(&sched->placement.accepted);
    VK_VEC_FREE(&sched->placement.assigned);
    VK_VEC_FREE(&sched->placement.partly_placed);
}
