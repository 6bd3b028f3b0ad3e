#include "cluster/backend.h"

#include "base/text/text.h"

#include <inttypes.h>

static const struct {
    const vk_manager *manager;
    const char *form;
} managers[] = {
#define VK_MANAGER(name, form) {&vk_manager_##name, form},
#include "cluster/managers.def"
#undef VK_MANAGER
};

const vk_manager vk_manager_none = {.master = "local["};

static bool serves(const vk_manager *manager, const char *master)
{
    bool is_prefix = vk_ends_with(manager->master, "/") || vk_ends_with(manager->master, "[");
    return is_prefix ? vk_starts_with(master, manager->master)
                     : strcmp(master, manager->master) == 0;
}

const vk_manager *vk_manager_find(const char *master, vk_error *err)
{
    if (strcmp(master, "local") == 0 || serves(&vk_manager_none, master)) return &vk_manager_none;
    for (size_t i = 0; i < VK_COUNT(managers); i++)
        if (serves(managers[i].manager, master)) return managers[i].manager;

    vk_buf forms = {0};
    for (size_t i = 0; i < VK_COUNT(managers); i++) vk_buf_printf(&forms, ", %s", managers[i].form);
    vk_fail(err, VK_INVALID,
            "Could not parse Master URL: '%s'; use local, local[N], local[*], local[N,FAILURES]%s",
            master, vk_buf_text(&forms));
    vk_buf_free(&forms);
    return NULL;
}

static const char *copy_text(vk_arena *arena, const char *text)
{
    return vk_arena_text(arena, text, strlen(text));
}

vk_executor_demand vk_demand_copy(const vk_executor_demand *demand, vk_arena *arena)
{
    vk_resource_amount *amounts = vk_arena_alloc(arena, demand->resource_count * sizeof *amounts);
    for (size_t i = 0; i < demand->resource_count; i++) {
        amounts[i] = demand->resources[i];
        amounts[i].name = copy_text(arena, amounts[i].name);
    }
    vk_wanted_host *wanted = vk_arena_alloc(arena, demand->preferred_host_count * sizeof *wanted);
    for (size_t i = 0; i < demand->preferred_host_count; i++) {
        wanted[i] = demand->preferred_hosts[i];
        wanted[i].name = copy_text(arena, wanted[i].name);
    }
    const char **excluded = vk_arena_alloc(arena, demand->excluded_host_count * sizeof *excluded);
    for (size_t i = 0; i < demand->excluded_host_count; i++)
        excluded[i] = copy_text(arena, demand->excluded_hosts[i]);

    vk_executor_demand copy = *demand;
    copy.resources = amounts;
    copy.preferred_hosts = wanted;
    copy.excluded_hosts = excluded;
    return copy;
}

bool vk_demand_excludes(const vk_executor_demand *demand, const char *host)
{
    for (size_t i = 0; i < demand->excluded_host_count; i++)
        if (strcmp(demand->excluded_hosts[i], host) == 0) return true;
    return false;
}

static void add_option(vk_strings *out, const char *name, const char *value)
{
    if (!value) return;
    VK_PUSH(out, vk_strdup(name));
    VK_PUSH(out, vk_strdup(value));
}

static void add_number(vk_strings *out, const char *name, int64_t value, const char *unit)
{
    if (!value) return;
    VK_PUSH(out, vk_strdup(name));
    VK_PUSH(out, vk_format("%" PRId64 "%s", value, unit));
}

void vk_executor_command(const vk_executor_launch *launch, vk_strings *out)
{
    VK_PUSH(out, vk_strdup("executor"));
    add_option(out, "--driver", launch->driver_address);
    add_option(out, "--app-id", launch->app_id);
    add_option(out, "--executor-id", launch->id);
    add_number(out, "--cores", launch->cores, "");
    add_number(out, "--memory", (launch->memory_bytes + VK_MIB - 1) / VK_MIB, "m");
    add_number(out, "--profile", launch->profile, "");
    add_option(out, "--host", launch->host);
    add_option(out, "--work-dir", launch->work_dir);
    add_option(out, "--resources", launch->resources);
    add_option(out, "--shuffle-service", launch->shuffle_service);
}
