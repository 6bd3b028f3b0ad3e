/* Which hosts a request names. YARN grants any one of them, so the first requests name every host
 * that lacks executors, and later ones only those that lack the most. */
#include "cluster/yarn/yarn.h"

enum { HOSTS_A_REQUEST = 32 };

/* The instances of one profile. */
typedef struct instance_counts {
    size_t all, unplaced;
    size_t requested;  /* Of the unplaced. */
    vk_strmap by_host; /* To counts. */
} instance_counts;

static instance_counts count_instances(const vk_list *instances, const vk_executor_demand *shape)
{
    instance_counts found = {0};
    VK_LIST_EACH (each, instances, vk_instance, link) {
        if (each->shape != shape || each->released) continue;
        found.all++;
        found.unplaced += !each->host;
        found.requested += !each->host && each->launched_ms;
        if (each->host)
            vk_strmap_put(&found.by_host, each->host,
                          (void *)((uintptr_t)vk_strmap_get(&found.by_host, each->host) + 1));
    }
    return found;
}

void vk_yarn_choose_hosts(const vk_list *instances, const vk_instance *instance, vk_buf *out)
{
    const vk_wanted_host *hosts = instance->shape->preferred_hosts;
    size_t count = instance->shape->preferred_host_count;
    if (!count) return;
    instance_counts now = count_instances(instances, instance->shape);
    double *lacking = VK_NEW_ARRAY(double, count), tasks = 0, most = 0;
    for (size_t i = 0; i < count; i++) tasks += hosts[i].tasks;
    for (size_t i = 0; i < count; i++) {
        uintptr_t placed = (uintptr_t)vk_strmap_get(&now.by_host, hosts[i].name);
        lacking[i] = (double)now.all * hosts[i].tasks / tasks - (double)placed;
        most = VK_MAX(most, lacking[i]);
    }
    /* Where there are too many to name, each request starts at another. */
    for (size_t step = 0, named = 0; step < count && named < HOSTS_A_REQUEST; step++) {
        size_t i = (now.requested * HOSTS_A_REQUEST + step) % count;
        if (lacking[i] * (double)now.unplaced > most * (double)now.requested)
            vk_buf_printf(out, "%s%s", named++ ? "," : "", hosts[i].name);
    }
    free(lacking);
    vk_strmap_free(&now.by_host);
}
