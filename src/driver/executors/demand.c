#include "driver/context.h"

static vk_profile_state *state_of(const vk_driver *driver, uint32_t id)
{
    VK_EACH (state, &driver->demand.profiles)
        if (state->profile.id == id) return state;
    return NULL;
}

const vk_profile *vk_demand_profile(const vk_driver *driver, uint32_t id)
{
    const vk_profile_state *state = state_of(driver, id);
    return state ? &state->profile : NULL;
}

/* Where the settings do not size an executor, the manager may have. */
bool vk_demand_check_profile(const vk_driver *driver, const vk_profile *profile, vk_error *err)
{
    vk_sched_config config = driver->app.config;
    if (!config.profile.executor_cores)
        config.profile.executor_cores = driver->cluster.host.default_cores;
    return vk_profile_check(&config, profile, err);
}

void vk_demand_add_profile(vk_driver *driver, const vk_profile *profile)
{
    VK_PUSH(&driver->demand.profiles, (vk_profile_state){*profile});
    vk_report_profile(driver, profile);
}

/* Finding where the waiting tasks' data is takes time, and matters only if the demand `grows`. */
static void send_demand(vk_driver *driver, const vk_profile_state *state, bool grows)
{
    if (!driver->cluster.backend || driver->engine.stopping || !state->demanded) return;
    const vk_profile *profile = &state->profile;
    const vk_conf *conf = &driver->app.given;
    vk_resource_amount amounts[VK_PROFILE_RESOURCES_MAX];
    size_t count = 0;
    for (const vk_resource_need *need = profile->resources;
         need < profile->resources + profile->resource_count; need++)
        if (need->per_executor)
            amounts[count++] = (vk_resource_amount){need->name, need->per_executor};
    vk_wanted_hosts hosts = {0};
    if (grows && driver->app.manager->heeds_locality)
        vk_sched_wanted_hosts(driver->sched, profile->id, &hosts);
    bool own_cores = profile->id && profile->executor_cores;
    vk_executor_demand demand = {
        .profile = profile->id,
        .count = state->target,
        .cores = own_cores ? profile->executor_cores
                           : (uint32_t)vk_conf_int(conf, VK_SET_EXECUTOR_CORES),
        .memory_bytes = profile->executor_memory_bytes ? profile->executor_memory_bytes
                                                       : vk_conf_int(conf, VK_SET_EXECUTOR_MEMORY),
        .resources = amounts,
        .resource_count = count,
        .preferred_hosts = hosts.items,
        .preferred_host_count = hosts.count,
        .excluded_hosts = (const char *const *)driver->demand.excluded_hosts.items,
        .excluded_host_count = driver->demand.excluded_hosts.count};
    driver->cluster.backend->demand(driver->cluster.backend, &demand);
    VK_VEC_FREE(&hosts);
}

void vk_demand_set_target(vk_driver *driver, uint32_t profile, int32_t count)
{
    vk_profile_state *state = state_of(driver, profile);
    bool grows = count > state->target;
    state->demanded = true;
    state->target = count;
    send_demand(driver, state, grows);
}

void vk_demand_exclude_host(vk_driver *driver, const char *host, bool excluded)
{
    vk_strings *hosts = &driver->demand.excluded_hosts;
    for (size_t i = hosts->count; i-- > 0;) {
        if (strcmp(hosts->items[i], host) != 0) continue;
        free(hosts->items[i]);
        VK_REMOVE(hosts, i);
    }
    if (excluded) VK_PUSH(hosts, vk_strdup(host));
    VK_EACH (state, &driver->demand.profiles) send_demand(driver, state, false);
}

void vk_demand_start(vk_driver *driver)
{
    int64_t count = -1;
    if (driver->app.config.allocation.enabled)
        count = driver->app.config.allocation.initial_executors;
    else if (vk_conf_has(&driver->app.given, VK_SET_EXECUTOR_INSTANCES))
        count = vk_conf_int(&driver->app.given, VK_SET_EXECUTOR_INSTANCES);
    vk_demand_set_target(driver, 0, (int32_t)VK_MIN(count, INT32_MAX));
}

static void add_profile(vk_driver *driver, void *user)
{
    vk_profile *profile = user;
    profile->id = ++driver->demand.next_profile;
    vk_demand_add_profile(driver, profile);
    vk_engine_step(driver, &(vk_event){VK_EVENT_PROFILE_ADDED, .profile = profile});
}

bool vk_driver_add_profile(vk_driver *driver, vk_profile *profile, vk_error *err)
{
    profile->id = 1; /* Any but the default's, for the check. */
    return vk_demand_check_profile(driver, profile, err) &&
           (vk_engine_run(driver, add_profile, profile) || vk_engine_is_usable(driver, err));
}

void vk_demand_free(vk_demand *demand)
{
    VK_VEC_FREE(&demand->profiles);
    vk_strings_free(&demand->excluded_hosts);
}
