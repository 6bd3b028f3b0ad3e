/* Resource profiles, and the GPUs and such that tasks hold (RES-1 to RES-5). */
#include "sched/executors/executors.h"

#include <math.h>

/* Shares of an address are whole numbers, so that taking and returning them is exact. */
#define WHOLE_ADDRESS INT64_C(1000000000000)

static int64_t share_of(const vk_resource_need *need)
{
    return need->per_task >= 1 ? WHOLE_ADDRESS
                               : VK_MAX((int64_t)(need->per_task * WHOLE_ADDRESS), 1);
}

static uint32_t addresses_of(const vk_resource_need *need)
{
    return need->per_task >= 1 ? (uint32_t)need->per_task : need->per_task > 0;
}

/* NULL if it is not there and there is no room for it. */
static vk_resource_need *need_named(vk_profile *profile, const char *name)
{
    for (uint32_t i = 0; i < profile->resource_count; i++)
        if (strcmp(profile->resources[i].name, name) == 0) return &profile->resources[i];
    if (profile->resource_count == VK_PROFILE_RESOURCES_MAX) return NULL;
    vk_resource_need *need = &profile->resources[profile->resource_count++];
    *need = (vk_resource_need){0};
    memcpy(need->name, name, strlen(name));
    return need;
}

static vk_profile complete(const vk_sched_config *config, const vk_profile *spec)
{
    const vk_profile *base = &config->profile;
    vk_profile profile = *spec;
    if (!profile.task_cpus) profile.task_cpus = base->task_cpus;
    if (!profile.executor_cores) profile.executor_cores = base->executor_cores;
    if (!profile.executor_memory_bytes) profile.executor_memory_bytes = base->executor_memory_bytes;
    for (uint32_t i = 0; spec->task_only && i < base->resource_count; i++) {
        vk_resource_need *need = need_named(&profile, base->resources[i].name);
        if (need) need->per_executor = base->resources[i].per_executor;
    }
    return profile;
}

static bool check_need(const vk_resource_need *need, vk_error *err)
{
    const char *name = need->name;
    if (!(need->per_task >= 0) || (need->per_task > 1 && need->per_task != floor(need->per_task)))
        return vk_fail(err, VK_INVALID,
                       "spark.task.resource.%s.amount is %g, and must be a whole number or a "
                       "fraction of one address",
                       name, need->per_task);
    if (need->per_task > need->per_executor)
        return vk_fail(err, VK_INVALID,
                       "a task needs %g of %s (spark.task.resource.%s.amount), but an executor "
                       "has %u (spark.executor.resource.%s.amount)",
                       need->per_task, name, name, need->per_executor, name);
    return true;
}

bool vk_profile_check(const vk_sched_config *config, const vk_profile *spec, vk_error *err)
{
    vk_profile profile = complete(config, spec);
    if (profile.id && !profile.task_only && !config->allocation.enabled)
        return vk_fail(err, VK_INVALID,
                       "a resource profile that asks for its own executors needs a cluster with "
                       "spark.dynamicAllocation.enabled");
    if (profile.executor_cores && profile.task_cpus > profile.executor_cores)
        return vk_fail(err, VK_INVALID,
                       "a task needs %u cores (spark.task.cpus), but an executor has %u (%s)",
                       profile.task_cpus, profile.executor_cores,
                       config->local ? "spark.master" : "spark.executor.cores");
    for (uint32_t i = 0; i < profile.resource_count; i++)
        if (!check_need(&profile.resources[i], err)) return false;
    return true;
}

struct profile *vk_profiles_find(const vk_sched *sched, uint32_t id)
{
    VK_EACH (profile, &sched->executors.profiles)
        if ((*profile)->spec.id == id) return *profile;
    return NULL;
}

struct profile *vk_profiles_add(vk_sched *sched, const vk_profile *spec)
{
    struct profile *profile = vk_profiles_find(sched, spec->id);
    if (profile) return profile;
    profile = VK_NEW(struct profile);
    profile->spec = complete(sched->config, spec);
    profile->executor_profile = sched->config->allocation.enabled ? spec->id : 0;
    VK_PUSH(&sched->executors.profiles, profile);
    if (profile->spec.task_cpus < sched->executors.fewest_task_cpus) {
        sched->executors.fewest_task_cpus = profile->spec.task_cpus;
        VK_LIST_EACH (executor, &sched->executors.alive, struct executor, link)
            vk_executor_update_offer(sched, executor);
    }
    return profile;
}

/* Returns whether `into` had to grow. */
static bool merge(vk_profile *into, const vk_profile *other)
{
    bool grew = other->executor_cores > into->executor_cores ||
                other->executor_memory_bytes > into->executor_memory_bytes ||
                other->task_cpus > into->task_cpus;
    into->task_only &= other->task_only;
    into->executor_cores = VK_MAX(into->executor_cores, other->executor_cores);
    into->executor_memory_bytes = VK_MAX(into->executor_memory_bytes, other->executor_memory_bytes);
    into->task_cpus = VK_MAX(into->task_cpus, other->task_cpus);
    for (uint32_t i = 0; i < other->resource_count; i++) {
        const vk_resource_need *theirs = &other->resources[i];
        vk_resource_need *need = need_named(into, theirs->name);
        grew |=
            !need || theirs->per_executor > need->per_executor || theirs->per_task > need->per_task;
        if (!need) continue;
        need->per_executor = VK_MAX(need->per_executor, theirs->per_executor);
        need->per_task = VK_MAX(need->per_task, theirs->per_task);
    }
    return grew;
}

static bool covers(vk_profile profile, const vk_profile *other)
{
    return !merge(&profile, other);
}

/* An equal profile is used again, so that its executors are too. */
static struct profile *profile_like(vk_sched *sched, vk_profile *wanted)
{
    VK_EACH (known, &sched->executors.profiles)
        if (covers((*known)->spec, wanted) && covers(*wanted, &(*known)->spec)) return *known;
    wanted->id = VK_FIRST_MERGED_PROFILE + (uint32_t)sched->executors.profiles.count;
    struct profile *profile = vk_profiles_add(sched, wanted);
    VK_EMIT(sched, VK_ACTION_PROFILE_MERGED, .profile = &profile->spec);
    return profile;
}

struct profile *vk_profiles_for_stage(vk_sched *sched, const vk_dataset_list *datasets,
                                      vk_error *err)
{
    struct profile *first = NULL;
    vk_profile merged;
    bool several = false;
    VK_EACH (dataset, datasets) {
        uint32_t id = (*dataset)->profile;
        if (!id || (first && id == first->spec.id)) continue;
        struct profile *profile = vk_profiles_find(sched, id);
        if (!profile) {
            vk_fail(err, VK_INVALID, "there is no resource profile %u", id);
            return NULL;
        }
        if (!first) {
            first = profile;
            merged = profile->spec;
            continue;
        }
        if (!sched->config->merge_profiles) {
            vk_fail(err, VK_INVALID,
                    "one stage has the resource profiles %u and %u; use one, or set "
                    "spark.scheduler.resource.profileMergeConflicts",
                    first->spec.id, id);
            return NULL;
        }
        merge(&merged, &profile->spec);
        several = true;
    }
    if (several) return profile_like(sched, &merged);
    return first ? first : sched->executors.profiles.items[0];
}

static uint32_t tasks_served(const vk_resource_need *need, int64_t shares)
{
    return (uint32_t)VK_MIN(shares / addresses_of(need), UINT32_MAX);
}

uint32_t vk_profile_slots(const vk_profile *profile)
{
    uint32_t slots =
        profile->executor_cores ? profile->executor_cores / profile->task_cpus : UINT32_MAX;
    for (uint32_t i = 0; i < profile->resource_count; i++) {
        const vk_resource_need *need = &profile->resources[i];
        if (!addresses_of(need)) continue;
        uint32_t served = tasks_served(need, need->per_executor * (WHOLE_ADDRESS / share_of(need)));
        slots = VK_MIN(slots, served);
    }
    return slots == UINT32_MAX ? 1 : VK_MAX(slots, 1);
}

static struct resource *resource_named(const struct executor *executor, const char *name)
{
    VK_EACH (resource, &executor->resources)
        if (strcmp(resource->name, name) == 0) return resource;
    return NULL;
}

static uint32_t count_slots(const struct executor *executor, const struct profile *profile,
                            bool idle)
{
    if (executor->info.profile != profile->executor_profile) return 0;
    uint32_t cores = idle ? executor->info.cores : (uint32_t)VK_MAX(executor->free_cores, 0);
    uint32_t slots = cores / profile->spec.task_cpus;
    for (uint32_t i = 0; i < profile->spec.resource_count; i++) {
        const vk_resource_need *need = &profile->spec.resources[i];
        if (!addresses_of(need)) continue;
        const struct resource *resource = resource_named(executor, need->name);
        int64_t shares = 0;
        for (size_t at = 0; resource && at < resource->addresses.count; at++)
            shares += (idle ? WHOLE_ADDRESS : resource->left[at]) / share_of(need);
        uint32_t served = tasks_served(need, shares);
        slots = VK_MIN(slots, served);
    }
    return slots;
}

uint32_t vk_executor_free_slots(const struct executor *executor, const struct profile *profile)
{
    return count_slots(executor, profile, false);
}

uint32_t vk_executor_all_slots(const struct executor *executor, const struct profile *profile)
{
    return count_slots(executor, profile, true);
}

uint32_t vk_executors_slots(const vk_sched *sched, const struct profile *profile)
{
    uint32_t slots = 0;
    VK_LIST_EACH (executor, &sched->executors.alive, struct executor, link)
        if (executor->takes_tasks) slots += vk_executor_all_slots(executor, profile);
    return slots;
}

void vk_resource_list_free(vk_resource_list *resources)
{
    VK_EACH (resource, resources) {
        free(resource->name);
        vk_strings_free(&resource->addresses);
        free(resource->left);
    }
    VK_VEC_FREE(resources);
}

static void dispose_resources(void *resources)
{
    vk_resource_list_free(resources);
    free(resources);
}

void vk_executor_set_resources(vk_sched *sched, struct executor *executor,
                               const vk_executor_resource *resources, uint32_t count)
{
    /* Actions about the tasks of its earlier life may still point at the old names. */
    if (executor->resources.count)
        vk_sched_free_later(sched, vk_memdup(&executor->resources, sizeof executor->resources),
                            dispose_resources);
    executor->resources = (vk_resource_list){0};
    for (uint32_t i = 0; i < count; i++) {
        struct resource resource = {.name = vk_strdup(resources[i].name),
                                    .left = VK_NEW_ARRAY(int64_t, resources[i].address_count + 1)};
        for (uint32_t at = 0; at < resources[i].address_count; at++) {
            VK_PUSH(&resource.addresses, vk_strdup(resources[i].addresses[at]));
            resource.left[at] = WHOLE_ADDRESS;
        }
        VK_PUSH(&executor->resources, resource);
    }
}

void vk_executor_take_resources(struct executor *executor, const vk_profile *profile,
                                vk_task_info *task)
{
    VK_VEC(vk_task_resource) taken = {0};
    for (uint32_t i = 0; i < profile->resource_count; i++) {
        const vk_resource_need *need = &profile->resources[i];
        struct resource *resource = resource_named(executor, need->name);
        for (uint32_t at = 0, wanted = addresses_of(need); wanted; at++) {
            if (resource->left[at] < share_of(need)) continue;
            resource->left[at] -= share_of(need);
            VK_PUSH(&taken, ((vk_task_resource){resource->name, resource->addresses.items[at]}));
            wanted--;
        }
    }
    task->resources = taken.items;
    task->resource_count = (uint32_t)taken.count;
}

void vk_executor_return_resources(struct executor *executor, const vk_profile *profile,
                                  const vk_task_info *task)
{
    const vk_task_resource *held = task->resources;
    for (uint32_t i = 0; i < profile->resource_count; i++) {
        const vk_resource_need *need = &profile->resources[i];
        struct resource *resource = resource_named(executor, need->name);
        for (uint32_t at = 0, owed = addresses_of(need); owed; at++) {
            if (resource->addresses.items[at] != held->address) continue;
            resource->left[at] += share_of(need);
            held++;
            owed--;
        }
    }
}
