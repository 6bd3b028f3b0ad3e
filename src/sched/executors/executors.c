/* Which executors there are, where they are, and which of them have a core to offer. */
#include "sched/executors/executors.h"

const vk_executor_info *vk_sched_executor(const vk_sched *sched, uint32_t id)
{
    const struct executor *executor = vk_map_get(&sched->executors.by_id, id);
    return executor && (executor->alive || executor->output_groups.count) ? &executor->info : NULL;
}

void vk_executor_update_offer(vk_sched *sched, struct executor *executor)
{
    bool offers =
        executor->free_cores >= (int64_t)sched->executors.fewest_task_cpus && executor->takes_tasks;
    if (offers == (executor->free_at != VK_NO_INDEX)) return;
    if (offers) {
        executor->free_at = (uint32_t)sched->executors.free.count;
        VK_PUSH(&sched->executors.free, executor);
        return;
    }
    struct executor *last = VK_POP(&sched->executors.free);
    sched->executors.free.items[executor->free_at] = last;
    last->free_at = executor->free_at;
    executor->free_at = VK_NO_INDEX;
}

void vk_executor_update_availability(vk_sched *sched, struct executor *executor)
{
    const struct location *rack = executor->host->rack;
    executor->takes_tasks = executor->active && !executor->excluded && !executor->host->excluded;
    executor->location_ids[VK_PROCESS_LOCAL] = executor->self->id;
    executor->location_ids[VK_NODE_LOCAL] = executor->host->id;
    executor->location_ids[VK_RACK_LOCAL] = rack ? rack->id : 0;
    vk_executor_update_offer(sched, executor);
}

static void enter_location(struct location *location, struct executor *executor)
{
    if (location) VK_PUSH(&location->executors, executor);
}

static void leave_location(struct location *location, const struct executor *executor)
{
    if (!location) return;
    size_t at = 0;
    while (location->executors.items[at] != executor) at++;
    VK_REMOVE(&location->executors, at);
}

void vk_executors_set_rack(vk_sched *sched, const char *host_name, const char *rack_name)
{
    struct location *host = vk_location_named(sched, VK_NODE_LOCAL, host_name);
    struct location *rack = rack_name ? vk_location_named(sched, VK_RACK_LOCAL, rack_name) : NULL;
    if (rack == host->rack) return;
    struct location *old = host->rack;
    host->rack = rack;
    VK_EACH (executor, &host->executors) {
        leave_location(old, *executor);
        enter_location(rack, *executor);
        vk_executor_update_availability(sched, *executor);
    }
    sched->executors.topology++;
}

static struct executor *record_for(vk_sched *sched, uint32_t id, struct location *name,
                                   struct location *host)
{
    struct executor *executor = vk_map_get(&sched->executors.by_id, id);
    if (!executor) {
        executor = VK_NEW(struct executor);
        VK_RESERVE(&executor->slots, 1); /* Now, so that they lie next to it. */
        vk_map_put(&sched->executors.by_id, id, executor);
    }
    if (executor->host != host) VK_PUSH(&host->members, executor);
    VK_PUSH(&name->members, executor);
    executor->self = name;
    executor->host = host;
    return executor;
}

static void activate(vk_sched *sched, struct executor *executor)
{
    VK_ASSERT(!executor->alive && vk_executor_is_idle(executor));
    executor->alive = executor->active = true;
    executor->dismissed = executor->decommissioned = false;
    executor->free_cores = (int32_t)executor->info.cores;
    executor->free_at = VK_NO_INDEX;
    executor->heard_ms = executor->idle_since_ms = sched->now_ms;
    executor->failed_epoch = executor->files_lost_epoch = -1;
    vk_list_append(&sched->executors.alive, &executor->link);
    sched->executors.cores += executor->info.cores;
    sched->executors.active_hosts += !executor->host->executors.count;
    sched->executors.topology++;
    vk_profiles_find(sched, executor->info.profile)->active++;
    enter_location(executor->self, executor);
    enter_location(executor->host, executor);
    enter_location(executor->host->rack, executor);
    vk_executor_update_availability(sched, executor);
}

struct executor *vk_executor_add(vk_sched *sched, const vk_event *event, struct location *name,
                                 struct location *host)
{
    if (event->executor.rack) vk_executors_set_rack(sched, host->name, event->executor.rack);
    struct executor *executor = record_for(sched, event->executor.info.id, name, host);
    executor->info = event->executor.info;
    executor->info.name = name->name;
    executor->info.host = host->name;
    vk_executor_set_resources(sched, executor, event->executor.resources,
                              event->executor.resource_count);
    activate(sched, executor);
    return executor;
}

void vk_executor_deactivate(vk_sched *sched, struct executor *executor)
{
    VK_ASSERT(executor->active);
    executor->active = false;
    leave_location(executor->self, executor);
    leave_location(executor->host, executor);
    leave_location(executor->host->rack, executor);
    sched->executors.active_hosts -= !executor->host->executors.count;
    sched->executors.topology++;
    sched->revive.all = true;
    vk_profiles_find(sched, executor->info.profile)->active--;
    vk_executor_update_availability(sched, executor);
}

void vk_executor_remove(vk_sched *sched, struct executor *executor)
{
    VK_ASSERT(executor->alive);
    executor->alive = false;
    if (executor->active) vk_executor_deactivate(sched, executor);
    vk_list_remove(&sched->executors.alive, &executor->link);
    sched->executors.cores -= executor->info.cores;
    sched->executors.decommissioning -= executor->decommissioned;
}

void vk_executors_free(vk_sched *sched)
{
    VK_MAP_EACH (pair, &sched->executors.by_id) {
        struct executor *executor = pair->value;
        vk_resource_list_free(&executor->resources);
        vk_map_free(&executor->blocks);
        VK_VEC_FREE(&executor->failures);
        VK_VEC_FREE(&executor->slots);
        free(executor);
    }
    vk_map_free(&sched->executors.by_id);
    VK_VEC_FREE(&sched->executors.free);
    VK_EACH (profile, &sched->executors.profiles) free(*profile);
    VK_VEC_FREE(&sched->executors.profiles);
    vk_locations_free(sched);
}
