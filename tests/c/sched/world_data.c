/* Random graphs, and what their tasks compute. */
#include "sched/world.h"

static world_dataset *model_of(const vk_dataset *dataset)
{
    return VK_CONTAINER(dataset, world_dataset, shape);
}

static uint64_t source_mass(const vk_dataset *dataset, uint32_t partition)
{
    return vk_mix(vk_map_key(dataset->id + 1, partition));
}

static world_dataset *add_dataset(world *w, vk_layout layout, uint32_t partitions,
                                  world_dataset *first, world_dataset *second)
{
    world_dataset *dataset = &w->datasets[w->dataset_count];
    dataset->shape = (vk_dataset){.id = w->dataset_count,
                                  .shuffle_id = w->dataset_count,
                                  .layout = layout,
                                  .partitions = partitions,
                                  .parents = dataset->parents,
                                  .starts = dataset->starts};
    w->dataset_count++;
    world_dataset *parents[] = {first, second};
    for (int i = 0; i < 2 && parents[i]; i++) {
        dataset->parents[dataset->shape.parent_count++] = &parents[i]->shape;
        dataset->total += parents[i]->total;
        dataset->shape.determinism =
            VK_MAX(dataset->shape.determinism, parents[i]->shape.determinism);
    }
    for (uint32_t p = 0; !first && p < partitions; p++)
        dataset->total += source_mass(&dataset->shape, p);
    return dataset;
}

static uint32_t random_width(world *w)
{
    return 1 + world_below(w, w->quick ? WORLD_WIDTH / 2 : 6);
}

static void add_source(world *w)
{
    world_dataset *source = add_dataset(w, VK_LAYOUT_SOURCE, random_width(w), NULL, NULL);
    if (world_one_in(w, 2)) return;
    source->shape.locations = source->locations;
    for (uint32_t p = 0; p < source->shape.partitions; p++) {
        for (uint32_t n = world_below(w, 3); n; n--) {
            uint32_t host = world_below(w, w->hosts + 1), form = world_below(w, 4);
            VK_PUSH(&source->locations[p],
                    form == 0 ? vk_format("executor_h%u_%u", host, world_below(w, 8))
                              : vk_format("%sh%u", form == 1 ? "hdfs_cache_" : "", host));
        }
    }
}

static world_dataset *pick(world *w)
{
    uint32_t back = world_below(w, world_one_in(w, 2) ? 1 : w->dataset_count);
    return &w->datasets[w->dataset_count - 1 - back];
}

static world_dataset *combine(world *w, world_dataset *a, world_dataset *b)
{
    uint32_t n = a->shape.partitions, m = b->shape.partitions;
    if (n == m) return add_dataset(w, VK_LAYOUT_ALIGNED, n, a, b);
    if (n * m <= 12) {
        world_dataset *cross = add_dataset(w, VK_LAYOUT_CROSS, n * m, a, b);
        cross->total = a->total * m + b->total * n;
        return cross;
    }
    if (n + m <= WORLD_WIDTH) {
        world_dataset *both = add_dataset(w, VK_LAYOUT_CONCAT, n + m, a, b);
        both->starts[1] = n;
        both->starts[2] = n + m;
        return both;
    }
    world_dataset *fewer = add_dataset(w, VK_LAYOUT_GROUPED, (n + 1) / 2, a, NULL);
    for (uint32_t p = 1; p <= fewer->shape.partitions; p++) fewer->starts[p] = VK_MIN(2 * p, n);
    return fewer;
}

/* Much is cached, and claims a lineage at which stages are truncated (COST-7). */
static void make_like_a_long_loop(world *w)
{
    for (uint32_t id = 0; id < w->dataset_count; id++) {
        w->datasets[id].shape.depth = 1000;
        w->datasets[id].shape.persisted |= world_one_in(w, 2);
    }
}

void world_make_graph(world *w)
{
    bool unrepeatable = world_one_in(w, 2), barriers = world_one_in(w, 4);
    add_source(w);
    if (unrepeatable && world_one_in(w, 2)) {
        /* Roll-backs need shuffles behind an output that varies, which chance seldom provides. */
        w->datasets[0].shape.determinism = VK_INDETERMINATE;
        for (uint32_t i = 0; i < 2; i++)
            add_dataset(w, VK_LAYOUT_SHUFFLE, random_width(w), &w->datasets[i], NULL)
                ->shape.persisted = world_one_in(w, 5);
    }
    for (uint32_t n = world_below(w, 10); n; n--) {
        world_dataset *parent = pick(w), *made;
        uint32_t kind = world_below(w, 10);
        if (kind == 0) {
            add_source(w);
            continue;
        }
        if (kind < 5) {
            made = add_dataset(w, VK_LAYOUT_SHUFFLE, random_width(w), parent, NULL);
        } else if (kind < 7) {
            made = combine(w, parent, pick(w));
        } else {
            made = add_dataset(w, VK_LAYOUT_ALIGNED, parent->shape.partitions, parent, NULL);
            made->shape.barrier = barriers && world_one_in(w, 2);
            made->shape.profile = !w->config.allocation.enabled && world_one_in(w, 6);
        }
        made->shape.persisted = world_one_in(w, 5);
        if (unrepeatable && world_one_in(w, 2)) made->shape.determinism = VK_INDETERMINATE;
    }
    if (world_one_in(w, 3)) make_like_a_long_loop(w);
}

const world_dataset *world_make_plain_graph(world *w)
{
    return add_dataset(w, VK_LAYOUT_SHUFFLE, 3, add_dataset(w, VK_LAYOUT_SOURCE, 4, NULL, NULL),
                       NULL);
}

/* The part of a map's mass that goes to one reducer. The parts add up to the mass. */
static uint64_t share(uint64_t mass, uint64_t split, uint32_t reducer, uint32_t reducers)
{
    uint64_t from = reducer ? vk_mix(split + reducer) : 0;
    return (reducer + 1 == reducers ? mass : vk_mix(split + reducer + 1)) - from;
}

static uint64_t determinate_split(const vk_dataset *shuffle, uint32_t map)
{
    return vk_mix(vk_map_key(shuffle->id, map));
}

struct reference {
    uint64_t mass[WORLD_DATASETS][WORLD_WIDTH]; /* 0 until it is known. */
};

static uint64_t expected(struct reference *known, const vk_dataset *dataset, uint32_t partition)
{
    uint64_t *mass = &known->mass[dataset->id][partition];
    if (*mass) return *mass;
    if (dataset->layout == VK_LAYOUT_SOURCE) *mass = source_mass(dataset, partition);
    if (dataset->layout == VK_LAYOUT_SHUFFLE)
        for (uint32_t map = 0; map < dataset->parents[0]->partitions; map++)
            *mass += share(expected(known, dataset->parents[0], map),
                           determinate_split(dataset, map), partition, dataset->partitions);
    for (uint32_t i = 0; i < vk_dataset_input_count(dataset, partition); i++) {
        vk_partition_ref input = vk_dataset_input(dataset, partition, i);
        *mass += expected(known, input.dataset, input.partition);
    }
    return *mass;
}

uint64_t world_expected_mass(const world_dataset *dataset, uint32_t partition)
{
    struct reference known = {0};
    return expected(&known, &dataset->shape, partition);
}

static bool serves(const world *w, const world_executor *executor, uint32_t id)
{
    return executor && executor->id == id && !executor->cut_off &&
           (!executor->dead || w->config.shuffle_service);
}

static bool read_shuffle(world *w, const world_task *task, const vk_dataset *shuffle,
                         uint32_t reducer, uint64_t *mass, vk_fetch_failure *fetch)
{
    uint32_t maps = shuffle->parents[0]->partitions;
    uint32_t unlucky = world_suffers(w, w->faults.failed_fetch) ? world_below(w, maps) : maps;
    for (uint32_t map = 0; map < maps; map++) {
        vk_map_output output = task->inputs[shuffle->id][map];
        const world_task *writer = vk_map_get(&w->tasks, (uint64_t)output.writer);
        *fetch = (vk_fetch_failure){shuffle->shuffle_id, map, output.executor, output.writer};
        if (!writer || map == unlucky ||
            (!serves(w, writer->file_at, output.executor) &&
             !serves(w, writer->file_moved_to, output.executor)))
            return false;
        world_require(w, writer->shuffle == model_of(shuffle) && writer->partition == map,
                      "task %lld is listed as a map that it did not run", (long long)writer->id);
        *mass += share(writer->mass, writer->split, reducer, shuffle->partitions);
    }
    return true;
}

/* A task reads its own executor's block, or that of one which the scheduler names. */
static const uint64_t *find_block(world *w, const world_task *task, vk_partition_ref at)
{
    uint64_t key = vk_map_key(at.dataset->id, at.partition);
    const uint64_t *block = vk_map_get(&task->executor->blocks, key);
    const uint32_t *holders;
    uint32_t count = vk_sched_block_holders(w->sched, at.dataset->id, at.partition, &holders);
    for (uint32_t i = 0; !block && i < count; i++) {
        const world_executor *holder = w->executors.items[holders[i]];
        if (!holder->dead && !holder->cut_off) block = vk_map_get(&holder->blocks, key);
    }
    return block;
}

static void store_block(world *w, const world_task *task, vk_partition_ref at, uint64_t mass)
{
    uint64_t *block = vk_arena_alloc(&w->arena, sizeof *block);
    *block = mass;
    vk_map_put(&task->executor->blocks, vk_map_key(at.dataset->id, at.partition), block);
    world_from_executor(w, task->executor,
                        (vk_event){VK_EVENT_BLOCK_ADDED,
                                   .block = {at.dataset->id, at.partition, task->executor->id}});
}

static bool compute(world *w, const world_task *task, vk_partition_ref at, uint64_t *sum,
                    vk_fetch_failure *fetch)
{
    const vk_dataset *dataset = at.dataset;
    const uint64_t *block = dataset->persisted ? find_block(w, task, at) : NULL;
    uint64_t mass = block ? *block : 0;
    if (!block && task->truncated[dataset->id]) {
        *fetch = (vk_fetch_failure){VK_NO_SHUFFLE, at.partition, VK_NO_EXECUTOR, VK_NO_TASK};
        return false;
    }
    if (!block) {
        if (dataset->layout == VK_LAYOUT_SOURCE) mass = source_mass(dataset, at.partition);
        if (dataset->layout == VK_LAYOUT_SHUFFLE &&
            !read_shuffle(w, task, dataset, at.partition, &mass, fetch))
            return false;
        for (uint32_t i = 0; i < vk_dataset_input_count(dataset, at.partition); i++)
            if (!compute(w, task, vk_dataset_input(dataset, at.partition, i), &mass, fetch))
                return false;
        if (dataset->persisted) store_block(w, task, at, mass);
    }
    *sum += mass;
    return true;
}

bool world_compute(world *w, world_task *task, vk_fetch_failure *fetch)
{
    const vk_dataset *dataset = &task->dataset->shape;
    if (!compute(w, task, (vk_partition_ref){dataset, task->partition}, &task->mass, fetch))
        return false;
    if (!task->shuffle) return true;
    bool varies = dataset->determinism == VK_INDETERMINATE && !world_one_in(w, 4);
    task->split =
        varies ? vk_rng_next(&w->rng) : determinate_split(&task->shuffle->shape, task->partition);
    task->file_at = task->executor;
    for (uint32_t reducer = 0; reducer < task->shuffle->shape.partitions; reducer++)
        task->reducer_bytes[reducer] = world_below(w, 100);
    return true;
}
