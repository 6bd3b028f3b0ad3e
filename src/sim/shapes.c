/* The workload's stages as the scheduler's datasets, and where their partitions prefer to run. */
#include "sim/world.h"

#include <stdio.h>

enum {
    /* LOC-5. The scheduler's own version needs bytes for each reducer, which logs lack. */
    MOST_LOCAL_PARTITIONS = 1000,
    SHARE_DIVISOR = 5,
};

static void *zeroed(vk_sim_world *world, size_t count, size_t size)
{
    return memset(vk_arena_alloc(&world->arena, count * size), 0, count * size);
}

#define NEW(world, type, count) ((type *)zeroed(world, count, sizeof(type)))

char *vk_sim_name(vk_sim_world *world, uint32_t number)
{
    char name[16];
    return vk_arena_text(&world->arena, name, (size_t)snprintf(name, sizeof name, "%u", number));
}

char *vk_sim_host_name(vk_sim_world *world, uint32_t host)
{
    if (host < world->workload->hosts.count) return (char *)world->workload->hosts.items[host];
    if (host == VK_SIM_NEARBY_HOST) return "a host nearby";
    if (host == VK_SIM_DISTANT_HOST) return "another host";
    char name[32];
    return vk_arena_text(&world->arena, name,
                         (size_t)snprintf(name, sizeof name, "new host %u", host));
}

/* A log does not name racks, so the executors share one. */
const char *vk_sim_rack_name(const vk_sim_world *world)
{
    return world->workload->has_racks ? "the executors' rack" : NULL;
}

/* Tasks wait at the rack level as long as any of them has a rack, even one without executors. */
static void place_other_hosts(vk_sim_world *world)
{
    VK_SIM_TELL(world, VK_EVENT_HOST_RACK,
                .host = {vk_sim_host_name(world, VK_SIM_NEARBY_HOST), vk_sim_rack_name(world)});
    VK_SIM_TELL(world, VK_EVENT_HOST_RACK,
                .host = {vk_sim_host_name(world, VK_SIM_DISTANT_HOST), "another rack"});
}

static void place_inputs(vk_sim_world *world, const vk_sim_stage *stage, vk_dataset *dataset)
{
    VK_EACH (task, &stage->tasks) {
        if (!task->input_host_count) continue;
        if (!dataset->locations) dataset->locations = NEW(world, vk_strings, stage->tasks.count);
        vk_strings *wanted = &dataset->locations[task - stage->tasks.items];
        wanted->items = NEW(world, char *, task->input_host_count);
        for (uint32_t i = 0; i < task->input_host_count; i++)
            wanted->items[wanted->count++] = vk_sim_host_name(world, task->input_hosts[i]);
    }
}

static vk_dataset shuffle_of(vk_sim_world *world, uint32_t writer, uint32_t id, uint32_t partitions)
{
    vk_dataset **parents = NEW(world, vk_dataset *, 1);
    *parents = &world->nodes[writer].dataset;
    return (vk_dataset){id, partitions, VK_LAYOUT_SHUFFLE, 1, parents, .shuffle_id = writer};
}

static void shape_stage(vk_sim_world *world, uint32_t position, uint32_t *next_id)
{
    const vk_sim_stage *stage = &world->workload->stages.items[position];
    vk_sim_node *node = &world->nodes[position];
    vk_dataset *dataset = &node->dataset;
    *dataset = (vk_dataset){position, (uint32_t)stage->tasks.count};
    dataset->barrier = stage->record && stage->record->barrier;
    if (stage->record) dataset->stage_label = (const uint32_t *)&stage->record->id;
    dataset->parents = NEW(world, vk_dataset *, stage->parents.count + 1);
    if (stage->cache != VK_SIM_NONE)
        dataset->parents[dataset->parent_count++] = &world->caches[stage->cache];

    bool seeks_output = stage->preference == VK_SIM_NEAR_SHUFFLE &&
                        world->setup->config.reduce_locality &&
                        stage->tasks.count < MOST_LOCAL_PARTITIONS;
    VK_EACH (parent, &stage->parents) {
        vk_sim_edge *edge = NEW(world, vk_sim_edge, 1);
        edge->dataset = shuffle_of(world, *parent, (*next_id)++, dataset->partitions);
        dataset->parents[dataset->parent_count++] = &edge->dataset;
        if (!seeks_output || world->nodes[*parent].dataset.partitions >= MOST_LOCAL_PARTITIONS)
            continue;
        edge->tasks = stage->tasks.items;
        edge->next_reader = world->nodes[*parent].readers;
        world->nodes[*parent].readers = edge;
    }
    dataset->layout = dataset->parent_count ? VK_LAYOUT_ALIGNED : VK_LAYOUT_SOURCE;
    place_inputs(world, stage, dataset);
    node->output = shuffle_of(world, position, (*next_id)++, 1);
    node->tasks = NEW(world, vk_sim_progress, stage->tasks.count);
}

void vk_sim_shape_datasets(vk_sim_world *world)
{
    const vk_sim_workload *workload = world->workload;
    world->nodes = NEW(world, vk_sim_node, workload->stages.count);
    world->caches = NEW(world, vk_dataset, workload->caches.count);
    if (workload->has_racks) place_other_hosts(world);
    uint32_t next_id = (uint32_t)workload->stages.count;
    for (size_t i = 0; i < workload->caches.count; i++) {
        size_t partitions = workload->stages.items[workload->caches.items[i].filled_by].tasks.count;
        world->caches[i] = (vk_dataset){next_id++, (uint32_t)partitions, .persisted = true};
    }
    for (uint32_t i = 0; i < workload->stages.count; i++) shape_stage(world, i, &next_id);
}

static void draw_readers(vk_sim_world *world, vk_sim_node *node)
{
    uintptr_t total = 0;
    VK_MAP_EACH (slot, &node->written) total += (uintptr_t)slot->value;
    vk_strings hosts = {NEW(world, char *, SHARE_DIVISOR)};
    VK_MAP_EACH (slot, &node->written)
        if ((uintptr_t)slot->value * SHARE_DIVISOR >= total)
            hosts.items[hosts.count++] =
                vk_sim_host_name(world, world->outcome->executors.items[slot->key].host);

    for (vk_sim_edge *edge = node->readers; edge && hosts.count; edge = edge->next_reader) {
        edge->dataset.locations = NEW(world, vk_strings, edge->dataset.partitions);
        for (uint32_t i = 0; i < edge->dataset.partitions; i++)
            if (!edge->tasks[i].is_indifferent) edge->dataset.locations[i] = hosts;
    }
}

void vk_sim_note_output(vk_sim_world *world, const vk_sim_attempt *attempt)
{
    const vk_sim_stage *stage = &world->workload->stages.items[attempt->stage];
    vk_sim_node *node = &world->nodes[attempt->stage];
    bool is_last =
        !node->tasks[attempt->partition].has_succeeded && ++node->successes == stage->tasks.count;
    node->tasks[attempt->partition].has_succeeded = true;

    uint32_t cache = stage->fills_cache;
    if (cache != VK_SIM_NONE)
        VK_SIM_TELL(world, VK_EVENT_BLOCK_ADDED,
                    .block = {world->caches[cache].id, attempt->partition, attempt->executor});
    uint32_t used[] = {stage->cache, stage->fills_cache};
    for (size_t i = 0; is_last && i < VK_COUNT(used); i++) {
        const vk_sim_cache *plan =
            used[i] == VK_SIM_NONE ? NULL : &world->workload->caches.items[used[i]];
        if (plan && plan->is_dropped && plan->last_reader == attempt->stage)
            VK_SIM_TELL(world, VK_EVENT_DATASET_DROPPED, .id = world->caches[used[i]].id);
    }

    if (!node->readers) return;
    int64_t bytes = stage->tasks.items[attempt->partition].written_bytes;
    uintptr_t held = (uintptr_t)vk_map_get(&node->written, attempt->executor);
    vk_map_put(&node->written, attempt->executor,
               (void *)(held + (uintptr_t)VK_MIN(VK_MAX(bytes, 1), VK_GIB * 64)));
    if (is_last) draw_readers(world, node);
}
