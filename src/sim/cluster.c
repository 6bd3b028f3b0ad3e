/* The virtual cluster manager. It grants every request, after a delay. */
#include "sim/world.h"

#include <stdio.h>

/* Executors take the recorded ones' hosts, and further ones fill new hosts just as densely. */
static uint32_t next_host(const vk_sim_world *world)
{
    const vk_sim_workload *workload = world->workload;
    size_t number = world->machines.count, recorded = workload->executors.count;
    if (number < recorded) return workload->executors.items[number].host;
    size_t density = (workload->peak_executors - 1) / workload->hosts.count + 1;
    return (uint32_t)(workload->hosts.count + (number - recorded) / density);
}

static uint32_t start_executor(vk_sim_world *world, int64_t delay_ms)
{
    const vk_sim_workload *workload = world->workload;
    uint32_t number = (uint32_t)world->machines.count, cores = world->setup->executor_cores;
    if (!cores)
        cores = number < workload->executors.count ? workload->executors.items[number].cores
                                                   : workload->executor_cores;
    vk_sim_executor executor = {next_host(world), cores, VK_SIM_NEVER, VK_SIM_NEVER};
    VK_PUSH(&world->outcome->executors, executor);
    VK_PUSH(&world->machines, (vk_sim_machine){0});
    world->starting++;
    vk_sim_after(world, delay_ms, VK_SIM_EXECUTOR_ARRIVES, number);
    return number;
}

void vk_sim_open_cluster(vk_sim_world *world)
{
    const vk_sim_workload *workload = world->workload;
    const vk_sim_setup *setup = world->setup;
    if (setup->supply == VK_SIM_AS_RECORDED || setup->supply == VK_SIM_TIMING_STARTS) {
        VK_EACH (recorded, &workload->executors) {
            uint32_t number = start_executor(world, recorded->arrival_ms);
            if (setup->supply == VK_SIM_AS_RECORDED && recorded->departure_ms != VK_SIM_NEVER)
                vk_sim_after(world, recorded->departure_ms, VK_SIM_EXECUTOR_LEAVES, number);
        }
    } else {
        for (uint32_t i = 0; i < setup->executors; i++) {
            const vk_sim_executor *model =
                &workload->executors.items[VK_MIN(i, workload->peak_executors - 1)];
            start_executor(world, setup->arrive_as_recorded ? model->arrival_ms : 0);
        }
    }
    if (setup->supply == VK_SIM_ON_DEMAND)
        VK_EACH (at_ms, &setup->grants->unasked_ms)
            vk_sim_after(world, *at_ms, VK_SIM_EXECUTOR_IS_SPARE, 0);
    if (setup->loss_at_ms != VK_SIM_NEVER)
        vk_sim_after(world, setup->loss_at_ms, VK_SIM_MACHINE_FAILS, 0);
}

static void request_executor(vk_sim_world *world)
{
    const vk_sim_numbers *known = &world->setup->grants->delays_ms;
    size_t nth = world->requests++;
    start_executor(world,
                   nth < known->count ? known->items[nth] : world->setup->grants->usual_delay_ms);
}

static void meet_target(vk_sim_world *world)
{
    if (world->setup->supply == VK_SIM_TIMING_STARTS) {
        /* The recorded arrivals still to come answer these. */
        while (world->alive + world->requested_ms.count - world->outcome->grants.delays_ms.count <
               world->target)
            VK_PUSH(&world->requested_ms, world->now_ms);
        if (world->target && !world->alive && !world->starting) request_executor(world);
        return;
    }
    while (world->alive + world->starting < world->target) request_executor(world);
}

void vk_sim_set_target(vk_sim_world *world, uint32_t target)
{
    world->target = VK_MIN(target, VK_SIM_MAX_EXECUTORS);
    meet_target(world);
}

/* As many addresses of each resource as the settings give an executor. */
static vk_executor_resource *resources_of(vk_sim_world *world)
{
    const vk_profile *profile = &world->setup->config.profile;
    for (uint32_t i = 0; i < profile->resource_count && !world->resources[i].name; i++) {
        uint32_t count = VK_MIN(profile->resources[i].per_executor, VK_SIM_MAX_CORES);
        const char **addresses = vk_arena_alloc(&world->arena, count * sizeof *addresses);
        for (uint32_t at = 0; at < count; at++) addresses[at] = vk_sim_name(world, at);
        world->resources[i] = (vk_executor_resource){profile->resources[i].name, addresses, count};
    }
    return world->resources;
}

/* An arrival answers the oldest open request. */
static void time_start(vk_sim_world *world)
{
    vk_sim_grants *grants = &world->outcome->grants;
    size_t answered = grants->delays_ms.count;
    if (answered < world->requested_ms.count)
        VK_PUSH(&grants->delays_ms, world->now_ms - world->requested_ms.items[answered]);
    else
        VK_PUSH(&grants->unasked_ms, world->now_ms);
}

void vk_sim_offer_spare(vk_sim_world *world)
{
    if (world->alive + world->starting < world->setup->config.allocation.max_executors)
        start_executor(world, 0);
}

static const char *executor_name(vk_sim_world *world, uint32_t number)
{
    const vk_sim_workload *workload = world->workload;
    if (number < workload->executors.count) return workload->executors.items[number].name;
    char name[32];
    return vk_arena_text(&world->arena, name,
                         (size_t)snprintf(name, sizeof name, "new %u", number));
}

void vk_sim_executor_arrives(vk_sim_world *world, uint32_t number)
{
    vk_sim_outcome *outcome = world->outcome;
    vk_sim_executor *executor = &outcome->executors.items[number];
    executor->arrival_ms = world->now_ms;
    world->machines.items[number].is_alive = true;
    world->starting--;
    world->alive++;
    outcome->peak_executors = VK_MAX(outcome->peak_executors, world->alive);
    if (world->setup->supply == VK_SIM_TIMING_STARTS && world->now_ms > 0) time_start(world);

    vk_executor_info info = {number, executor_name(world, number),
                             vk_sim_host_name(world, executor->host), executor->cores};
    VK_SIM_TELL(world, VK_EVENT_EXECUTOR_ADDED,
                .executor = {info, vk_sim_rack_name(world), resources_of(world),
                             world->setup->config.profile.resource_count});
}

static void remove_executor(vk_sim_world *world, uint32_t number, vk_loss_cause cause, bool replace)
{
    if (!world->machines.items[number].is_alive) return;
    world->machines.items[number].is_alive = false;
    world->outcome->executors.items[number].departure_ms = world->now_ms;
    world->alive--;
    VK_SIM_TELL(world, VK_EVENT_EXECUTOR_LOST, .loss = {number, cause, "it left the cluster"});
    if (world->setup->config.allocation.enabled)
        meet_target(world);
    else if (replace || world->alive + world->starting == 0)
        request_executor(world);
}

void vk_sim_dismiss(vk_sim_world *world, uint32_t executor, bool replace)
{
    remove_executor(world, executor, VK_LOSS_BLAMELESS, replace);
}

void vk_sim_machine_fails(vk_sim_world *world)
{
    const vk_sim_machine *busiest = NULL;
    VK_EACH (machine, &world->machines) {
        bool is_busier =
            !busiest || machine->running > busiest->running ||
            (machine->running == busiest->running && machine->finished > busiest->finished);
        if (machine->is_alive && is_busier) busiest = machine;
    }
    if (!busiest) return;
    world->outcome->lost_executor = true;
    /* A shuffle service goes down with its machine. */
    vk_loss_cause cause = world->setup->config.shuffle_service ? VK_LOSS_WORKER : VK_LOSS_BLAMELESS;
    remove_executor(world, (uint32_t)(busiest - world->machines.items), cause, true);
}

void vk_sim_close_cluster(vk_sim_world *world)
{
    vk_sim_outcome *outcome = world->outcome;
    VK_EACH (executor, &outcome->executors) {
        if (executor->arrival_ms == VK_SIM_NEVER) continue;
        int64_t held_ms = VK_MIN(executor->departure_ms, outcome->total_ms) - executor->arrival_ms;
        outcome->core_hours += (double)held_ms * executor->cores / 3.6e6;
    }
}
