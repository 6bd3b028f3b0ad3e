#include "plan/internal.h"

#include <inttypes.h>

void vk_payload_cut(vk_payload *payload)
{
    VK_PUSH(&payload->ends, payload->bytes.size);
}

void vk_payload_free(vk_payload *payload)
{
    vk_buf_free(&payload->bytes);
    VK_VEC_FREE(&payload->ends);
}

void vk_shared_payload_release(vk_shared_payload *shared)
{
    if (!shared || --shared->references) return;
    vk_payload_free(&shared->payload);
    free(shared);
}

vk_node *vk_node_hold(vk_node *node)
{
    node->references++;
    return node;
}

static void free_node(vk_node *node)
{
    if (node->graph->on_free) node->graph->on_free(node->graph, node);
    for (uint32_t i = 0; node->shape.locations && i < node->shape.partitions; i++)
        vk_strings_free(&node->shape.locations[i]);
    free(node->shape.locations);
    free(node->shape.parents);
    free(node->shape.starts);
    free((void *)node->params.functions.data);
    free((void *)node->params.data.data);
    free(node->name);
    free(node->call_site);
    vk_shared_payload_release(node->payload);
    vk_spill_history_release(node->spills);
    free(node);
}

void vk_node_release(vk_node *node)
{
    if (!node || --node->references) return;
    VK_VEC(vk_node *) doomed = {0};
    VK_PUSH(&doomed, node);
    while (doomed.count) {
        node = VK_POP(&doomed);
        for (uint32_t i = 0; i < node->shape.parent_count; i++)
            if (--vk_node_parent(node, i)->references == 0)
                VK_PUSH(&doomed, vk_node_parent(node, i));
        free_node(node);
    }
    VK_VEC_FREE(&doomed);
}

static bool check_partitions(uint64_t partitions, const char *operation, vk_error *err)
{
    return partitions <= VK_PARTITION_LIMIT ||
           vk_fail(err, VK_LIMIT, "the %s would have %" PRIu64 " partitions; the limit is %d",
                   operation, partitions, VK_PARTITION_LIMIT);
}

static vk_bytes own(vk_bytes bytes)
{
    return (vk_bytes){bytes.size ? vk_memdup(bytes.data, bytes.size) : NULL, bytes.size};
}

static vk_node *make_source(vk_graph *graph, uint32_t partitions, vk_params params)
{
    VK_ASSERT(partitions <= VK_PARTITION_LIMIT);
    vk_node *node = VK_NEW(vk_node);
    node->graph = graph;
    node->references = 1;
    node->shape.id = graph->next_id++;
    node->shape.partitions = partitions;
    node->params = params;
    node->params.functions = own(params.functions);
    node->params.data = own(params.data);
    if (params.op == VK_OP_SHUFFLE || params.op == VK_OP_COMBINE || params.op == VK_OP_GROUP)
        node->spills = vk_spill_history_create();
    return node;
}

static vk_node *derive(vk_node *const *parents, uint32_t count, vk_layout layout,
                       uint32_t partitions, vk_params params)
{
    VK_ASSERT(count > 0);
    vk_node *node = make_source(parents[0]->graph, partitions, params);
    node->shape.layout = layout;
    node->shape.parent_count = count;
    node->shape.parents = VK_NEW_ARRAY(vk_dataset *, count);
    for (uint32_t i = 0; i < count; i++) {
        VK_ASSERT(parents[i]->graph == node->graph);
        VK_ASSERT(layout != VK_LAYOUT_ALIGNED || parents[i]->shape.partitions == partitions);
        node->shape.parents[i] = &vk_node_hold(parents[i])->shape;
        node->shape.determinism = VK_MAX(node->shape.determinism, parents[i]->shape.determinism);
        node->shape.depth = VK_MAX(node->shape.depth, parents[i]->shape.depth + 1);
    }
    return node;
}

static vk_node *derive_aligned(vk_node *const *parents, uint32_t count, vk_params params)
{
    return derive(parents, count, VK_LAYOUT_ALIGNED, parents[0]->shape.partitions, params);
}

static vk_node *make_fed_source(vk_graph *graph, vk_payload *payload, vk_params params)
{
    vk_node *node = make_source(graph, (uint32_t)payload->ends.count, params);
    node->payload = VK_NEW(vk_shared_payload);
    node->payload->references = 1;
    node->payload->payload = *payload;
    *payload = (vk_payload){0};
    return node;
}

vk_node *vk_plan_collection(vk_graph *graph, vk_payload *blocks)
{
    return make_fed_source(graph, blocks, (vk_params){VK_OP_COLLECTION});
}

vk_node *vk_plan_range(vk_graph *graph, int64_t start, int64_t step, uint64_t count,
                       uint32_t partitions)
{
    vk_params params = {VK_OP_RANGE, .start = start, .step = step, .count = count};
    return make_source(graph, partitions, params);
}

/* Takes the partitions' hosts. NULL if none has any. */
static vk_strings *take_locations(vk_input_partitions *partitions)
{
    vk_strings *locations = NULL;
    for (size_t i = 0; i < partitions->count; i++) {
        if (!partitions->items[i].hosts.count) continue;
        if (!locations) locations = VK_NEW_ARRAY(vk_strings, partitions->count);
        locations[i] = partitions->items[i].hosts;
        partitions->items[i].hosts = (vk_strings){0};
    }
    return locations;
}

vk_node *vk_plan_input(vk_graph *graph, const vk_conf *conf, const vk_input_spec *spec,
                       vk_entry_form form, vk_error *err)
{
    vk_input_partitions partitions = {0};
    vk_node *node = NULL;
    if (vk_input_plan(conf, spec, &partitions, err) &&
        check_partitions(partitions.count, "input", err)) {
        vk_payload splits = {0};
        VK_EACH (partition, &partitions) {
            vk_buf_put(&splits.bytes, partition->encoded.data, partition->encoded.size);
            vk_payload_cut(&splits);
        }
        node = make_fed_source(graph, &splits, (vk_params){VK_OP_FILES, form});
        node->shape.locations = take_locations(&partitions);
    }
    vk_input_partitions_free(&partitions);
    return node;
}

vk_node *vk_plan_chain(vk_node *parent, vk_bytes steps, vk_bytes functions)
{
    VK_ASSERT(steps.size > 0);
    return derive_aligned(&parent, 1,
                          (vk_params){VK_OP_CHAIN, .functions = functions, .data = steps});
}

vk_node *vk_plan_union(vk_node *const *parents, uint32_t count, vk_error *err)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < count; i++) total += parents[i]->shape.partitions;
    if (!check_partitions(total, "union", err)) return NULL;

    vk_node *node =
        derive(parents, count, VK_LAYOUT_CONCAT, (uint32_t)total, (vk_params){VK_OP_CONCAT});
    uint32_t *starts = node->shape.starts = VK_NEW_ARRAY(uint32_t, (size_t)count + 1);
    for (uint32_t i = 0; i < count; i++) starts[i + 1] = starts[i] + parents[i]->shape.partitions;
    return node;
}

vk_node *vk_plan_merge(vk_node *const *parents, uint32_t count)
{
    return derive_aligned(parents, count, (vk_params){VK_OP_CONCAT});
}

vk_node *vk_plan_coalesce(vk_node *parent, uint32_t partitions)
{
    VK_ASSERT(partitions > 0);
    uint64_t before = parent->shape.partitions;
    partitions = VK_MIN(partitions, (uint32_t)before);
    vk_node *node = derive(&parent, 1, VK_LAYOUT_GROUPED, partitions, (vk_params){VK_OP_CONCAT});
    node->shape.starts = VK_NEW_ARRAY(uint32_t, (size_t)partitions + 1);
    for (uint32_t i = 1; i <= partitions; i++)
        node->shape.starts[i] = (uint32_t)(i * before / partitions);
    return node;
}

vk_node *vk_plan_zip(vk_node *left, vk_node *right)
{
    return derive_aligned((vk_node *[]){left, right}, 2, (vk_params){VK_OP_ZIP});
}

vk_node *vk_plan_cartesian(vk_node *left, vk_node *right, vk_error *err)
{
    uint64_t total = (uint64_t)left->shape.partitions * right->shape.partitions;
    if (!check_partitions(total, "cartesian product", err)) return NULL;
    return derive((vk_node *[]){left, right}, 2, VK_LAYOUT_CROSS, (uint32_t)total,
                  (vk_params){VK_OP_CARTESIAN});
}

vk_node *vk_plan_shuffle(vk_node *parent, const vk_partitioning *partitioning)
{
    VK_ASSERT(partitioning->partitions > 0);
    vk_params params = {VK_OP_SHUFFLE, partitioning->placement, partitioning->descending,
                        .functions = partitioning->function, .data = partitioning->bounds};

    /* Dealing records out in turn makes their order matter, so the map side needs a node of its
     * own to say that a second run may differ (FAIL-13). */
    bool order_matters =
        partitioning->placement == VK_PLACE_EVENLY && parent->shape.determinism == VK_UNORDERED;
    vk_node *maps = order_matters ? vk_plan_merge(&parent, 1) : vk_node_hold(parent);
    if (order_matters) maps->shape.determinism = VK_INDETERMINATE;

    vk_node *node = derive(&maps, 1, VK_LAYOUT_SHUFFLE, partitioning->partitions, params);
    node->shape.shuffle_id = node->graph->next_shuffle_id++;
    node->shape.determinism = VK_MAX(node->shape.determinism, VK_UNORDERED);
    vk_node_release(maps);
    return node;
}

vk_node *vk_plan_combine(vk_node *parent, vk_bytes functions, bool partial)
{
    return derive_aligned(&parent, 1, (vk_params){VK_OP_COMBINE, partial, .functions = functions});
}

vk_node *vk_plan_group(vk_node *const *parents, uint32_t count, vk_grouping grouping)
{
    VK_ASSERT(grouping == VK_GROUP_SIDES || count == (grouping == VK_GROUP_VALUES ? 1 : 2));
    return derive_aligned(parents, count, (vk_params){VK_OP_GROUP, grouping});
}

vk_node *vk_plan_sort(vk_node *parent, vk_bytes function, bool descending)
{
    return derive_aligned(&parent, 1,
                          (vk_params){VK_OP_SORT, .descending = descending, .functions = function});
}

void vk_node_persist(vk_node *node, vk_storage_level level)
{
    node->level = level;
    node->shape.persisted = level.memory || level.disk;
}

vk_node *vk_node_checkpoint(vk_node *node, const char *folder)
{
    vk_node *old = VK_NEW(vk_node);
    old->graph = node->graph;
    old->references = 1;
    old->shape = node->shape;
    old->shape.id = node->graph->next_id++; /* The cached blocks stay with the node. */
    old->shape.persisted = false;
    old->params = node->params;
    old->payload = node->payload;
    old->spills = node->spills;

    node->shape = (vk_dataset){.id = node->shape.id,
                               .partitions = old->shape.partitions,
                               .determinism = folder ? VK_DETERMINATE : old->shape.determinism,
                               .profile = old->shape.profile,
                               .persisted = node->shape.persisted};
    node->params = (vk_params){VK_OP_CHECKPOINT};
    if (folder) node->params.data = own(vk_bytes_of(folder));
    node->payload = NULL;
    node->spills = NULL;
    return old;
}
