/* The encoding: the goal, then the nodes with parents first. The last node is the program's
 * `last`, or in a map stage the shuffle that reads it. A shuffle that is read keeps no parent. */
#include "plan/program.h"

#include "data/block.h"
#include "plan/internal.h"

/* Opening and pulling recurse through the nodes, and a per-partition function adds frames of the
 * user's language. A node that would nest deeper than this is staged instead. */
enum { NESTING_LIMIT = 400, PARTITION_STEP_NESTING = 6 };

typedef VK_VEC(const vk_node *) node_list;

static uint32_t stage_parents(const vk_node *node)
{
    return node->shape.layout == VK_LAYOUT_SHUFFLE ? 0 : node->shape.parent_count;
}

/* The node itself, or a source with its id and level if the stage is truncated there. */
static const vk_node *or_stand_in(const vk_node *node, const vk_map *truncated, vk_arena *arena)
{
    if (!vk_map_get(truncated, node->shape.id)) return node;
    vk_node *stand_in = vk_arena_alloc(arena, sizeof *stand_in);
    *stand_in = (vk_node){{node->shape.id, node->shape.partitions}, {VK_OP_TRUNCATED}, node->level};
    return stand_in;
}

/* `places` maps each listed node's id to its position plus one. */
static void list_stage(const vk_node *last, const vk_map *truncated, vk_arena *arena,
                       node_list *nodes, vk_map *places)
{
    typedef struct visit {
        const vk_node *node;
        uint32_t next_parent;
    } visit;
    VK_VEC(visit) path = {0};
    VK_PUSH(&path, (visit){or_stand_in(last, truncated, arena), 0});
    while (path.count) {
        visit *top = &VK_LAST(&path);
        if (top->next_parent == stage_parents(top->node)) {
            VK_PUSH(nodes, top->node);
            vk_map_put(places, top->node->shape.id, (void *)nodes->count);
            path.count--;
            continue;
        }
        const vk_node *parent = vk_node_parent(top->node, top->next_parent++);
        if (!vk_map_get(places, parent->shape.id))
            VK_PUSH(&path, (visit){or_stand_in(parent, truncated, arena), 0});
    }
    VK_VEC_FREE(&path);
}

static void put_node(vk_buf *out, const vk_node *node, bool is_written, const vk_map *places)
{
    const vk_dataset *shape = &node->shape;
    const vk_params *params = &node->params;
    bool is_read = shape->layout == VK_LAYOUT_SHUFFLE && !is_written;
    uint32_t parents = stage_parents(node);
    const uint64_t numbers[] = {
        shape->id,          shape->partitions,  shape->layout,           shape->shuffle_id,
        node->level.memory, node->level.disk,   node->level.replication, params->op,
        params->mode,       params->descending, params->count,           parents,
    };
    for (size_t i = 0; i < VK_COUNT(numbers); i++) vk_buf_put_varint(out, numbers[i]);
    vk_buf_put_signed(out, params->start);
    vk_buf_put_signed(out, params->step);
    vk_buf_put_bytes(out, is_read ? (vk_bytes){0} : params->functions);
    vk_buf_put_bytes(out, is_read ? (vk_bytes){0} : params->data);
    for (uint32_t i = 0; i < parents; i++)
        vk_buf_put_varint(out, (uintptr_t)vk_map_get(places, shape->parents[i]->id) - 1);
    for (uint32_t i = 0; shape->layout == VK_LAYOUT_GROUPED && i < shape->partitions; i++)
        vk_buf_put_varint(out, shape->starts[i + 1] - shape->starts[i]);
}

/* Reads the parents, works out `starts`, and checks that no partition reads past a parent. */
static bool read_inputs(vk_cursor *in, vk_dataset *shape, vk_node *earlier, uint32_t earlier_count)
{
    uint32_t count = shape->parent_count;
    if (count && !earlier_count) return false;
    shape->parents = VK_NEW_ARRAY(vk_dataset *, count);
    for (uint32_t i = 0; i < count; i++)
        shape->parents[i] = &earlier[vk_read_at_most(in, earlier_count - 1)].shape;

    uint64_t total = 0;
    switch (shape->layout) {
    case VK_LAYOUT_SOURCE:
    case VK_LAYOUT_SHUFFLE: return count == 0;
    case VK_LAYOUT_ALIGNED:
        for (uint32_t i = 0; i < count; i++)
            total += shape->parents[i]->partitions == shape->partitions;
        return count > 0 && total == count;
    case VK_LAYOUT_CROSS:
        return count == 2 &&
               (uint64_t)shape->parents[0]->partitions * shape->parents[1]->partitions ==
                   shape->partitions;
    case VK_LAYOUT_CONCAT:
        shape->starts = VK_NEW_ARRAY(uint32_t, (size_t)count + 1);
        for (uint32_t i = 0; i < count; i++)
            shape->starts[i + 1] = (uint32_t)(total += shape->parents[i]->partitions);
        return total == shape->partitions;
    case VK_LAYOUT_GROUPED:
        if (count != 1 || shape->partitions > in->left) return false;
        shape->starts = VK_NEW_ARRAY(uint32_t, (size_t)shape->partitions + 1);
        for (uint32_t i = 0; i < shape->partitions; i++)
            shape->starts[i + 1] = (uint32_t)(total += vk_read_at_most(in, VK_PARTITION_LIMIT));
        return total == shape->parents[0]->partitions;
    }
    return false;
}

static bool read_node(vk_cursor *in, vk_node *nodes, uint32_t index)
{
    vk_node *node = &nodes[index];
    vk_dataset *shape = &node->shape;
    vk_params *params = &node->params;
    shape->id = (uint32_t)vk_read_at_most(in, UINT32_MAX);
    shape->partitions = (uint32_t)vk_read_at_most(in, VK_PARTITION_LIMIT);
    shape->layout = (vk_layout)vk_read_at_most(in, VK_LAYOUT_SHUFFLE);
    shape->shuffle_id = (uint32_t)vk_read_at_most(in, UINT32_MAX);
    vk_storage_level level;
    level.memory = vk_read_at_most(in, 1);
    level.disk = vk_read_at_most(in, 1);
    level.replication = (uint8_t)vk_read_at_most(in, UINT8_MAX);
    vk_node_persist(node, level);
    params->op = (vk_op)vk_read_at_most(in, VK_OP_SORT);
    params->mode = (uint32_t)vk_read_at_most(in, UINT8_MAX);
    params->descending = vk_read_at_most(in, 1);
    params->count = vk_read_varint(in);
    shape->parent_count = (uint32_t)vk_read_count(in);
    params->start = vk_read_signed(in);
    params->step = vk_read_signed(in);
    params->functions = vk_read_bytes(in);
    params->data = vk_read_bytes(in);
    return read_inputs(in, shape, nodes, index) && !in->failed;
}

static void choose_staged_nodes(vk_program *program)
{
    size_t *nesting = VK_NEW_ARRAY(size_t, program->node_count);
    for (uint32_t i = 0; i < program->node_count; i++) {
        vk_node *node = &program->nodes[i];
        for (uint32_t p = 0; p < node->shape.parent_count; p++)
            nesting[i] = VK_MAX(nesting[i], nesting[vk_node_parent(node, p) - program->nodes]);
        nesting[i]++;
        for (size_t s = 0; node->params.op == VK_OP_CHAIN && s < node->params.data.size; s++)
            if (node->params.data.data[s] >= VK_STEP_PARTITION)
                nesting[i] += PARTITION_STEP_NESTING;
        if (nesting[i] <= NESTING_LIMIT || node == program->last) continue;
        node->staged = program->has_staged = true;
        nesting[i] = 0;
    }
    free(nesting);
}

static bool read_program(vk_program *program)
{
    vk_cursor in = vk_cursor_over(vk_buf_bytes(&program->bytes));
    program->goal.kind = (vk_goal_kind)vk_read_at_most(&in, VK_GOAL_SAVE_RECORDS);
    program->goal.limit = vk_read_varint(&in);
    program->goal.output = vk_read_bytes(&in);
    uint32_t count = (uint32_t)vk_read_count(&in);
    bool is_map_stage = program->goal.kind == VK_GOAL_SHUFFLE;
    if (count < 1U + is_map_stage) return false;

    program->nodes = VK_NEW_ARRAY(vk_node, count);
    program->node_count = count;
    for (uint32_t i = 0; i < count; i++)
        if (!read_node(&in, program->nodes, i)) return false;
    program->last = &program->nodes[count - 1 - is_map_stage];
    program->shuffle = is_map_stage ? &program->nodes[count - 1] : NULL;
    choose_staged_nodes(program);
    return in.left == 0;
}

static bool read_bounds(vk_program *program, vk_error *err)
{
    if (!program->shuffle) return true;
    vk_block_reader reader = {vk_cursor_over(program->shuffle->params.data)};
    vk_record record;
    int more;
    while ((more = vk_block_reader_next(&reader, &record, err)) > 0) {
        const char *key =
            vk_arena_text(&program->arena, (const char *)record.value.data, record.value.size);
        VK_PUSH(&program->bounds, (vk_bytes){(const uint8_t *)key, record.value.size});
    }
    vk_block_reader_free(&reader);
    return more == 0 && program->bounds.count < program->shuffle->shape.partitions;
}

vk_program *vk_program_decode(vk_bytes bytes, vk_error *err)
{
    vk_program *program = VK_NEW(vk_program);
    vk_buf_put(&program->bytes, bytes.data, bytes.size);
    if (read_program(program) && read_bounds(program, err)) return program;
    vk_program_free(program);
    vk_fail(err, VK_CORRUPT, "a stage's program is malformed");
    return NULL;
}

static void hold_spill_histories(vk_program *program, const node_list *nodes,
                                 const vk_node *shuffle)
{
    VK_EACH (each, nodes) {
        const vk_node *node = *each;
        /* The shuffle comes last, and has nothing to keep unless another node has. */
        bool wanted = node == shuffle ? program->spills.count > 0
                                      : node->spills && node->params.op != VK_OP_SHUFFLE;
        if (wanted)
            vk_map_put(&program->spills, node->shape.id, vk_spill_history_hold(node->spills));
    }
}

static vk_program *capture(const vk_node *last, const vk_node *shuffle, const vk_map *truncated,
                           const vk_goal *goal)
{
    vk_program *program = VK_NEW(vk_program);
    node_list nodes = {0};
    vk_map places = {0};
    list_stage(last, truncated, &program->arena, &nodes, &places);
    if (shuffle) VK_PUSH(&nodes, shuffle);

    vk_buf_put_varint(&program->bytes, goal->kind);
    vk_buf_put_varint(&program->bytes, goal->limit);
    vk_buf_put_bytes(&program->bytes, goal->output);
    vk_buf_put_varint(&program->bytes, nodes.count);
    VK_EACH (node, &nodes) put_node(&program->bytes, *node, *node == shuffle, &places);
    VK_ASSERT(read_program(program));

    for (size_t i = 0; i < nodes.count; i++) {
        vk_shared_payload *shared = program->nodes[i].payload = nodes.items[i]->payload;
        if (!shared) continue;
        shared->references++;
        program->has_payload = true;
    }
    hold_spill_histories(program, &nodes, shuffle);
    vk_map_free(&places);
    VK_VEC_FREE(&nodes);
    return program;
}

vk_program *vk_program_for_result(const vk_node *last, const vk_map *truncated, const vk_goal *goal)
{
    VK_ASSERT(goal->kind != VK_GOAL_SHUFFLE);
    return capture(last, NULL, truncated, goal);
}

vk_program *vk_program_for_shuffle(const vk_node *shuffle, const vk_map *truncated)
{
    VK_ASSERT(shuffle->params.op == VK_OP_SHUFFLE);
    return capture(vk_node_parent(shuffle, 0), shuffle, truncated, &(vk_goal){VK_GOAL_SHUFFLE});
}

vk_bytes vk_program_bytes(const vk_program *program)
{
    return vk_buf_bytes(&program->bytes);
}

/* A task's input has a key and some bytes for each partition that needs any. */
typedef vk_bytes input_finder(const vk_program *program, vk_partition_ref at);

static void put_input(vk_partition_ref at, vk_bytes bytes, vk_buf *out)
{
    if (bytes.size == 0) return;
    vk_buf_put_varint(out, vk_map_key(at.dataset->id, at.partition));
    vk_buf_put_bytes(out, bytes);
}

static void put_reachable(const vk_program *program, uint32_t partition, input_finder *find,
                          vk_buf *out)
{
    vk_partition_ref at = {&program->last->shape, partition};
    while (vk_dataset_input_count(at.dataset, at.partition) == 1) {
        put_input(at, find(program, at), out);
        at = vk_dataset_input(at.dataset, at.partition, 0);
    }

    /* Most lineages have not branched by now, and so allocate nothing. */
    VK_VEC(vk_partition_ref) waiting = {0};
    vk_map seen = {0};
    for (;; at = VK_POP(&waiting)) {
        put_input(at, find(program, at), out);
        for (uint32_t i = vk_dataset_input_count(at.dataset, at.partition); i-- > 0;) {
            vk_partition_ref input = vk_dataset_input(at.dataset, at.partition, i);
            if (!vk_map_put(&seen, vk_map_key(input.dataset->id, input.partition), &seen))
                VK_PUSH(&waiting, input);
        }
        if (!waiting.count) break;
    }
    vk_map_free(&seen);
    VK_VEC_FREE(&waiting);
}

static vk_bytes find_payload(const vk_program *program, vk_partition_ref at)
{
    (void)program;
    const vk_shared_payload *shared = ((const vk_node *)at.dataset)->payload;
    if (!shared) return (vk_bytes){0};
    const size_t *ends = shared->payload.ends.items;
    size_t start = at.partition ? ends[at.partition - 1] : 0, size = ends[at.partition] - start;
    return (vk_bytes){size ? shared->payload.bytes.data + start : NULL, size};
}

void vk_program_task_input(const vk_program *program, uint32_t partition, vk_buf *out)
{
    if (program->has_payload) put_reachable(program, partition, find_payload, out);
}

static vk_bytes find_spill_points(const vk_program *program, vk_partition_ref at)
{
    return vk_spill_history_get(vk_map_get(&program->spills, at.dataset->id), at.partition);
}

void vk_program_keep_spill_points(vk_program *program, uint32_t partition, vk_bytes report)
{
    if (program->shuffle)
        vk_spill_history_add(vk_map_get(&program->spills, program->shuffle->shape.id), partition,
                             report);
    for (vk_cursor in = vk_cursor_over(report); in.left;) {
        uint64_t key = vk_read_varint(&in);
        vk_spill_history_add(vk_map_get(&program->spills, key >> 32), (uint32_t)key,
                             vk_read_bytes(&in));
    }
}

void vk_program_put_spill_points(const vk_program *program, uint32_t partition, vk_buf *out)
{
    if (!program->spills.count) return;
    put_reachable(program, partition, find_spill_points, out);
    if (!program->shuffle) return;
    /* Two stages may have computed a partition at once, so a map task's own report overrides. */
    vk_bytes own =
        find_spill_points(program, (vk_partition_ref){&program->shuffle->shape, partition});
    vk_buf_put(out, own.data, own.size);
}

void vk_program_free(vk_program *program)
{
    if (!program) return;
    for (uint32_t i = 0; i < program->node_count; i++) {
        free(program->nodes[i].shape.parents);
        free(program->nodes[i].shape.starts);
        vk_shared_payload_release(program->nodes[i].payload);
    }
    VK_MAP_EACH (slot, &program->spills) vk_spill_history_release(slot->value);
    vk_map_free(&program->spills);
    free(program->nodes);
    VK_VEC_FREE(&program->bounds);
    vk_arena_free(&program->arena);
    vk_buf_free(&program->bytes);
    free(program);
}
