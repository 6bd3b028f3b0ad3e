/* Map outputs: which task wrote each, and which executor holds it. A shuffle costs a few dozen
 * bytes for each map, whatever the number of reducers (COST-4), and each executor knows what it
 * holds (COST-3). */
#include "sched/outputs/outputs.h"

enum { LOCALITY_LIMIT = 1000 }; /* Of maps and of reducers (LOC-5). */
enum { MARK_HAS_CHECKSUM = 1, MARK_SIZED = 2 };

static const vk_map_output missing = {VK_NO_TASK, VK_NO_EXECUTOR};

struct shuffle *vk_outputs_shuffle_for(vk_sched *sched, const vk_dataset *dataset)
{
    struct shuffle *shuffle = vk_map_get(&sched->outputs.shuffles, dataset->shuffle_id);
    if (shuffle) return shuffle;
    size_t maps = dataset->parents[0]->partitions;
    shuffle = VK_NEW(struct shuffle);
    shuffle->reducers = dataset->partitions;
    shuffle->outputs = VK_NEW_ARRAY(vk_map_output, maps + 1);
    shuffle->checksums = VK_NEW_ARRAY(uint64_t, maps + 1);
    shuffle->repeatable_from = VK_NEW_ARRAY(vk_task_id, maps + 1);
    shuffle->marks = VK_NEW_ARRAY(uint8_t, maps + 1);
    for (size_t map = 0; map < maps; map++) shuffle->outputs[map] = missing;
    shuffle->info = (vk_shuffle_info){
        .id = dataset->shuffle_id, .maps = (uint32_t)maps, .outputs = shuffle->outputs};
    vk_map_put(&sched->outputs.shuffles, dataset->shuffle_id, shuffle);
    return shuffle;
}

const vk_shuffle_info *vk_sched_shuffle(const vk_sched *sched, uint32_t shuffle_id)
{
    const struct shuffle *shuffle = vk_map_get(&sched->outputs.shuffles, shuffle_id);
    return shuffle ? &shuffle->info : NULL;
}

bool vk_outputs_have_locality(const vk_sched *sched, const struct shuffle *shuffle)
{
    return sched->config->reduce_locality && !sched->config->local &&
           shuffle->info.maps < LOCALITY_LIMIT && shuffle->reducers < LOCALITY_LIMIT;
}

static void free_group(struct output_group *group)
{
    vk_list_remove(&group->executor->output_groups, &group->link);
    VK_VEC_FREE(&group->maps);
    free(group->reducer_bytes);
    free(group);
}

static void free_shuffle(struct shuffle *shuffle)
{
    VK_MAP_EACH (pair, &shuffle->output_groups) free_group(pair->value);
    vk_map_free(&shuffle->output_groups);
    VK_VEC_FREE(&shuffle->waiters);
    free(shuffle->outputs);
    free(shuffle->checksums);
    free(shuffle->repeatable_from);
    free(shuffle->marks);
    free(shuffle->reducer_bytes);
    free(shuffle);
}

void vk_outputs_drop_shuffle(vk_sched *sched, uint32_t id)
{
    struct shuffle *shuffle = vk_map_get(&sched->outputs.shuffles, id);
    if (!shuffle || shuffle->stage) return;
    vk_map_remove(&sched->outputs.shuffles, id);
    free_shuffle(shuffle);
}

static struct output_group *add_to_group(struct shuffle *shuffle, uint32_t map, vk_task_id writer,
                                         struct executor *executor)
{
    VK_ASSERT(shuffle->outputs[map].writer == VK_NO_TASK);
    struct output_group *group = vk_map_get(&shuffle->output_groups, executor->info.id);
    if (!group) {
        group = VK_NEW(struct output_group);
        group->shuffle = shuffle;
        group->executor = executor;
        vk_list_append(&executor->output_groups, &group->link);
        vk_map_put(&shuffle->output_groups, executor->info.id, group);
    }
    VK_PUSH(&group->maps, map);
    group->count++;
    shuffle->outputs[map] = (vk_map_output){writer, executor->info.id};
    shuffle->info.available++;
    shuffle->info.version++;
    return group;
}

/* Returns who held it. */
static struct executor *remove_from_group(struct shuffle *shuffle, uint32_t map)
{
    VK_ASSERT(shuffle->outputs[map].writer != VK_NO_TASK);
    struct output_group *group =
        vk_map_get(&shuffle->output_groups, shuffle->outputs[map].executor);
    struct executor *executor = group->executor;
    if (!--group->count) free_group(vk_map_remove(&shuffle->output_groups, executor->info.id));
    shuffle->outputs[map] = missing;
    shuffle->info.available--;
    shuffle->info.version++;
    return executor;
}

static void add_bytes(uint64_t **sums, const uint64_t *bytes, uint32_t reducers)
{
    if (!*sums) *sums = VK_NEW_ARRAY(uint64_t, (size_t)reducers + 1);
    for (uint32_t reducer = 0; reducer < reducers; reducer++) (*sums)[reducer] += bytes[reducer];
}

bool vk_outputs_register(vk_sched *sched, struct shuffle *shuffle, uint32_t map,
                         struct executor *executor, const vk_task_end *end)
{
    struct output_group *group = add_to_group(shuffle, map, end->id, executor);
    uint8_t *marks = &shuffle->marks[map];
    bool changed = *marks & MARK_HAS_CHECKSUM && shuffle->checksums[map] != end->checksum;
    shuffle->checksums[map] = end->checksum;
    *marks |= MARK_HAS_CHECKSUM;
    if (!end->reducer_bytes) return changed;

    if (vk_outputs_have_locality(sched, shuffle))
        add_bytes(&group->reducer_bytes, end->reducer_bytes, shuffle->reducers);
    /* A changed output is added on top of the old: too much, but never empty where it is not. */
    if (changed || !(*marks & MARK_SIZED))
        add_bytes(&shuffle->reducer_bytes, end->reducer_bytes, shuffle->reducers);
    shuffle->sized += !(*marks & MARK_SIZED);
    *marks |= MARK_SIZED;
    return changed;
}

static void lose(vk_sched *sched, struct shuffle *shuffle, uint32_t map)
{
    vk_task_id writer = shuffle->outputs[map].writer;
    if (writer == VK_NO_TASK) return;
    struct executor *executor = remove_from_group(shuffle, map);
    sched->outputs.losses++;
    if (shuffle->stage)
        VK_PUSH(&sched->outputs.lost, ((struct lost_output){shuffle, map, writer, executor}));
}

void vk_outputs_unregister(vk_sched *sched, struct shuffle *shuffle, uint32_t map)
{
    lose(sched, shuffle, map);
    sched->outputs.epoch++;
}

void vk_outputs_unregister_all(vk_sched *sched, struct shuffle *shuffle)
{
    if (shuffle->info.available) sched->outputs.epoch++;
    for (uint32_t map = 0; map < shuffle->info.maps; map++) {
        lose(sched, shuffle, map);
        shuffle->marks[map] &= (uint8_t)~MARK_SIZED;
    }
    free(shuffle->reducer_bytes);
    shuffle->reducer_bytes = NULL;
    shuffle->sized = 0;
}

void vk_outputs_unregister_executor(vk_sched *sched, struct executor *executor)
{
    VK_LIST_EACH (group, &executor->output_groups, struct output_group, link) {
        struct shuffle *shuffle = group->shuffle;
        vk_id_list maps = group->maps; /* The group is freed with its last output. */
        group->maps = (vk_id_list){0};
        while (maps.count) {
            uint32_t map = VK_POP(&maps);
            if (shuffle->outputs[map].executor == executor->info.id) lose(sched, shuffle, map);
        }
        VK_VEC_FREE(&maps);
    }
    sched->outputs.epoch++;
}

void vk_outputs_move(vk_sched *sched, const vk_event *event)
{
    struct shuffle *shuffle = vk_map_get(&sched->outputs.shuffles, event->moved.shuffle_id);
    struct executor *executor = vk_map_get(&sched->executors.by_id, event->moved.executor);
    uint32_t map = event->moved.map;
    vk_task_id writer = event->moved.writer;
    if (!shuffle || !executor || !executor->alive || map >= shuffle->info.maps) return;
    if (writer == VK_NO_TASK || shuffle->outputs[map].writer != writer) return;
    remove_from_group(shuffle, map);
    add_to_group(shuffle, map, writer, executor);
}

void vk_outputs_free(vk_sched *sched)
{
    VK_MAP_EACH (pair, &sched->outputs.shuffles) free_shuffle(pair->value);
    vk_map_free(&sched->outputs.shuffles);
    VK_VEC_FREE(&sched->outputs.lost);
}
