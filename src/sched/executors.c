/* Executors as they register, fall silent, wind down and are lost. */
#include "base/text/text.h"
#include "sched/internal.h"

const vk_executor_info *vk_sched_executor(const vk_sched *sched, uint32_t id)
{
    const struct executor *executor = vk_map_get(&sched->executors_by_id, id);
    return executor && (executor->alive || executor->holdings.count) ? &executor->info : NULL;
}

void vk_sched_update_offer(vk_sched *sched, struct executor *executor)
{
    bool offers = executor->free_cores >= (int64_t)sched->fewest_task_cpus && executor->takes_tasks;
    if (offers == (executor->free_at != VK_NO_INDEX)) return;
    if (offers) {
        executor->free_at = (uint32_t)sched->free.count;
        VK_PUSH(&sched->free, executor);
        return;
    }
    struct executor *last = VK_POP(&sched->free);
    sched->free.items[executor->free_at] = last;
    last->free_at = executor->free_at;
    executor->free_at = VK_NO_INDEX;
}

void vk_sched_update_standing(vk_sched *sched, struct executor *executor)
{
    const struct place *rack = executor->host->rack;
    executor->takes_tasks = executor->working && !executor->excluded && !executor->host->excluded;
    executor->place_ids[VK_PROCESS_LOCAL] = executor->self->id;
    executor->place_ids[VK_NODE_LOCAL] = executor->host->id;
    executor->place_ids[VK_RACK_LOCAL] = rack ? rack->id : 0;
    vk_sched_update_offer(sched, executor);
}

static void enter_place(struct place *place, struct executor *executor)
{
    if (place) VK_PUSH(&place->executors, executor);
}

static void leave_place(struct place *place, const struct executor *executor)
{
    if (!place) return;
    size_t at = 0;
    while (place->executors.items[at] != executor) at++;
    VK_REMOVE(&place->executors, at);
}

void vk_sched_set_rack(vk_sched *sched, const char *host_name, const char *rack_name)
{
    struct place *host = vk_sched_place_named(sched, VK_NODE_LOCAL, host_name);
    struct place *rack = rack_name ? vk_sched_place_named(sched, VK_RACK_LOCAL, rack_name) : NULL;
    if (rack == host->rack) return;
    struct place *old = host->rack;
    host->rack = rack;
    VK_EACH (executor, &host->executors) {
        leave_place(old, *executor);
        enter_place(rack, *executor);
        vk_sched_update_standing(sched, *executor);
    }
    sched->topology++;
}

/* REG-1 */
static const char *refusal(vk_sched *sched, const vk_executor_info *info, const struct place *name,
                           const struct place *host)
{
    const struct executor *same_id = vk_map_get(&sched->executors_by_id, info->id);
    const struct executor *namesake = name->residents.count ? VK_LAST(&name->residents) : NULL;
    if ((same_id && same_id->alive) || (namesake && namesake->alive && namesake->self == name))
        return vk_sched_say(sched, "executor %s is already registered", name->name);
    if ((same_id && same_id->excluded) || (namesake && namesake->excluded))
        return vk_sched_say(sched, "executor %s is excluded after failures", name->name);
    if (host->excluded)
        return vk_sched_say(sched, "host %s is excluded after failures", host->name);
    if (!vk_sched_find_profile(sched, info->profile))
        return vk_sched_say(sched, "there is no resource profile %u", info->profile);
    return NULL;
}

/* An executor that comes back keeps the outputs that its host still serves. */
static struct executor *record_for(vk_sched *sched, uint32_t id, struct place *name,
                                   struct place *host)
{
    struct executor *executor = vk_map_get(&sched->executors_by_id, id);
    if (!executor) {
        executor = VK_NEW(struct executor);
        VK_RESERVE(&executor->seats, 1); /* Now, so that they lie next to it. */
        vk_map_put(&sched->executors_by_id, id, executor);
    } else if (executor->host != host) {
        vk_sched_remove_outputs_of(sched, executor);
    }
    if (executor->host != host) VK_PUSH(&host->residents, executor);
    VK_PUSH(&name->residents, executor);
    executor->self = name;
    executor->host = host;
    return executor;
}

static void start_working(vk_sched *sched, struct executor *executor)
{
    executor->alive = executor->working = true;
    executor->dismissed = executor->decommissioned = false;
    executor->free_cores = (int32_t)executor->info.cores;
    executor->free_at = VK_NO_INDEX;
    executor->heard_ms = executor->idle_since_ms = sched->now_ms;
    executor->failed_epoch = executor->files_lost_epoch = -1;
    vk_list_append(&sched->executors, &executor->link);
    sched->cores += executor->info.cores;
    sched->working_hosts += !executor->host->executors.count;
    sched->topology++;
    vk_sched_find_profile(sched, executor->info.profile)->working++;
    enter_place(executor->self, executor);
    enter_place(executor->host, executor);
    enter_place(executor->host->rack, executor);
    vk_sched_update_standing(sched, executor);
}

void vk_sched_add_executor(vk_sched *sched, const vk_event *event)
{
    const vk_executor_info *info = &event->executor.info;
    struct place *name = vk_sched_place_named(sched, VK_PROCESS_LOCAL, info->name);
    struct place *host = vk_sched_place_named(sched, VK_NODE_LOCAL, info->host);
    vk_sched_lift_exclusions(sched);
    const char *reason = refusal(sched, info, name, host);
    if (reason) {
        VK_EMIT(sched, VK_ACTION_EXECUTOR_REFUSED, reason, .refused = {info->id, info->user});
        return;
    }
    if (event->executor.rack) vk_sched_set_rack(sched, host->name, event->executor.rack);
    struct executor *executor = record_for(sched, info->id, name, host);
    executor->info = *info;
    executor->info.name = name->name;
    executor->info.host = host->name;
    vk_sched_set_resources(sched, executor, event->executor.resources,
                           event->executor.resource_count);
    start_working(sched, executor);
    VK_EMIT(sched, VK_ACTION_EXECUTOR_ADDED, .executor = &executor->info);
    if (!sched->config->local && sched->config->silence_ms != VK_NEVER)
        vk_sched_arm(sched, TIMER_SILENCE, sched->config->silence_check_ms);
    sched->offer_one = executor;
    vk_sched_retry_oversized(sched);
}

void vk_sched_withdraw(vk_sched *sched, struct executor *executor)
{
    if (!executor->working) return;
    executor->working = false;
    leave_place(executor->self, executor);
    leave_place(executor->host, executor);
    leave_place(executor->host->rack, executor);
    sched->working_hosts -= !executor->host->executors.count;
    sched->topology++;
    sched->offer_all = true;
    vk_sched_find_profile(sched, executor->info.profile)->working--;
    vk_sched_update_standing(sched, executor);
    vk_sched_revoke_executor(sched, executor);
}

void vk_sched_decommission(vk_sched *sched, struct executor *executor)
{
    if (executor->decommissioned) return;
    executor->decommissioned = true;
    executor->decommissioned_ms = sched->now_ms;
    sched->decommissioning++;
    vk_sched_withdraw(sched, executor);
}

static void ask_to_leave(vk_sched *sched, struct executor *executor, bool replace, bool gently,
                         const char *reason)
{
    executor->dismissed = true;
    vk_sched_withdraw(sched, executor);
    if (gently) vk_sched_decommission(sched, executor);
    VK_EMIT(sched, VK_ACTION_DISMISS_EXECUTOR, reason,
            .dismiss = {&executor->info, replace, gently});
}

/* One that is merely not needed may move its blocks away first (DEC-1). */
void vk_sched_dismiss(vk_sched *sched, struct executor *executor, bool replace, const char *reason)
{
    if (executor->alive && !executor->dismissed && !sched->config->local)
        ask_to_leave(sched, executor, replace, !replace && sched->config->decommission, reason);
}

void vk_sched_lose_executor(vk_sched *sched, struct executor *executor, vk_loss_cause cause,
                            const char *reason)
{
    bool blamed = cause == VK_LOSS_CRASH && !executor->dismissed && !executor->decommissioned;
    reason = vk_sched_say(sched, "%s", reason ? reason : "no reason given");
    executor->alive = false;
    vk_sched_withdraw(sched, executor);
    vk_list_remove(&sched->executors, &executor->link);
    sched->cores -= executor->info.cores;
    sched->decommissioning -= executor->decommissioned;

    executor->failed_epoch = (int64_t)sched->epoch;
    vk_sched_remove_blocks_of(sched, executor);
    if (cause == VK_LOSS_WORKER || !sched->config->shuffle_service)
        vk_sched_lose_files(sched, executor, (int64_t)sched->epoch);
    if (cause == VK_LOSS_WORKER) vk_sched_lose_host_outputs(sched, executor->host);

    const char *text = vk_sched_say(sched, "executor %s was lost: %s", executor->info.name, reason);
    while (executor->queued.count)
        vk_sched_take_back(sched, VK_CONTAINER(executor->queued.last, struct task, link));
    VK_EACH (seat, &executor->seats)
        if (seat->task) vk_sched_task_lost(sched, seat->task, blamed, text);
    VK_EMIT(sched, VK_ACTION_EXECUTOR_REMOVED, reason, .executor = &executor->info);
}

void vk_sched_heartbeat(vk_sched *sched, uint32_t id)
{
    struct executor *executor = vk_map_get(&sched->executors_by_id, id);
    if (executor && executor->alive) executor->heard_ms = sched->now_ms;
}

void vk_sched_check_silence(vk_sched *sched)
{
    VK_LIST_EACH (executor, &sched->executors, struct executor, link) {
        int64_t silent_ms = sched->now_ms - executor->heard_ms;
        if (silent_ms <= sched->config->silence_ms) continue;
        const char *reason = vk_sched_say(sched, "no heartbeat for %s (spark.network.timeout)",
                                          vk_show_time(silent_ms).text);
        ask_to_leave(sched, executor, !executor->dismissed, false, reason);
        vk_sched_lose_executor(sched, executor, VK_LOSS_BLAMELESS, reason);
    }
}

void vk_sched_free_executors(vk_sched *sched)
{
    VK_MAP_EACH (slot, &sched->executors_by_id) {
        struct executor *executor = slot->value;
        vk_sched_free_resources(&executor->resources);
        vk_map_free(&executor->blocks);
        VK_VEC_FREE(&executor->failures);
        VK_VEC_FREE(&executor->seats);
        free(executor);
    }
    vk_map_free(&sched->executors_by_id);
    VK_VEC_FREE(&sched->free);
}
