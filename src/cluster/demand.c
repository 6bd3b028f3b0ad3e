#include "cluster/demand.h"

void vk_demand_pack(const vk_executor_demand *demand, vk_buf *out)
{
    vk_buf_put(out, demand, sizeof *demand);
    for (size_t i = 0; i < demand->resource_count; i++) {
        vk_buf_put_string(out, demand->resources[i].name);
        vk_buf_put_u32(out, demand->resources[i].amount);
    }
    for (size_t i = 0; i < demand->preferred_host_count; i++) {
        vk_buf_put_string(out, demand->preferred_hosts[i].name);
        vk_buf_put_u32(out, demand->preferred_hosts[i].tasks);
    }
    for (size_t i = 0; i < demand->excluded_host_count; i++)
        vk_buf_put_string(out, demand->excluded_hosts[i]);
}

vk_executor_demand vk_demand_unpack(vk_bytes packed, vk_arena *arena)
{
    const char *copy = vk_arena_text(arena, (const char *)packed.data, packed.size);
    vk_cursor in = vk_cursor_over((vk_bytes){(const uint8_t *)copy, packed.size});
    vk_executor_demand demand;
    vk_read_into(&in, &demand, sizeof demand);

    vk_resource_amount *amounts = vk_arena_alloc(arena, demand.resource_count * sizeof *amounts);
    for (size_t i = 0; i < demand.resource_count; i++) {
        amounts[i].name = vk_read_string(&in);
        amounts[i].amount = vk_read_u32(&in);
    }
    vk_wanted_host *wanted = vk_arena_alloc(arena, demand.preferred_host_count * sizeof *wanted);
    for (size_t i = 0; i < demand.preferred_host_count; i++) {
        wanted[i].name = vk_read_string(&in);
        wanted[i].tasks = vk_read_u32(&in);
    }
    const char **excluded = vk_arena_alloc(arena, demand.excluded_host_count * sizeof *excluded);
    for (size_t i = 0; i < demand.excluded_host_count; i++) excluded[i] = vk_read_string(&in);

    demand.resources = amounts;
    demand.preferred_hosts = wanted;
    demand.excluded_hosts = excluded;
    return demand;
}
