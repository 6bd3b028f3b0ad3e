/* Map outputs: which task wrote each, and which executor holds it. A shuffle costs a few dozen
 * bytes for each map, whatever the number of reducers (COST-4), and each executor knows what it
 * holds (COST-3). */
#include "sched/internal.h"

enum { LOCALITY_LIMIT = 1000 }; /* Of maps and of reducers (LOC-5). */
enum { MARK_HAS_CHECKSUM = 1, MARK_SIZED = 2 };

static const vk_map_output missing = {VK_NO_TASK, VK_NO_EXECUTOR};

struct shuffle *vk_sched_shuffle_for(vk_sched *sched, const vk_dataset *dataset)
{
    struct shuffle *shuffle = vk_map_get(&sched->shuffles, dataset->shuffle_id);
    if (shuffle) return shuffle;
    size_t maps = dataset->parents[0]->partitions;
    shuffle = VK_NEW(struct shuffle);
    shuffle->reducers = dataset->partitions;
    shuffle->outputs = VK_NEW_ARRAY(vk_map_output, maps + 1);
    shuffle->checksums = VK_NEW_ARRAY(uint64_t, maps + 1);
    shuffle->marks = VK_NEW_ARRAY(uint8_t, maps + 1);
    for (size_t map = 0; map < maps; map++) shuffle->outputs[map] = missing;
    shuffle->info = (vk_shuffle_info){
        .id = dataset->shuffle_id, .maps = (uint32_t)maps, .outputs = shuffle->outputs};
    vk_map_put(&sched->shuffles, dataset->shuffle_id, shuffle);
    return shuffle;
}

const vk_shuffle_info *vk_sched_shuffle(const vk_sched *sched, uint32_t shuffle_id)
{
    const struct shuffle *shuffle = vk_map_get(&sched->shuffles, shuffle_id);
    return shuffle ? &shuffle->info : NULL;
}

bool vk_sched_shuffle_has_locality(const vk_sched *sched, const struct shuffle *shuffle)
{
    return sched->config->reduce_locality && !sched->config->local &&
           shuffle->info.maps < LOCALITY_LIMIT && shuffle->reducers < LOCALITY_LIMIT;
}

static void free_holding(struct holding *holding)
{
    vk_list_remove(&holding->executor->holdings, &holding->link);
    VK_VEC_FREE(&holding->maps);
    free(holding->reducer_bytes);
    free(holding);
}

void vk_sched_free_shuffle(void *item)
{
    struct shuffle *shuffle = item;
    VK_MAP_EACH (slot, &shuffle->holdings) free_holding(slot->value);
    vk_map_free(&shuffle->holdings);
    VK_VEC_FREE(&shuffle->waiters);
    free(shuffle->outputs);
    free(shuffle->checksums);
    free(shuffle->marks);
    free(shuffle->reducer_bytes);
    free(shuffle);
}

void vk_sched_drop_shuffle(vk_sched *sched, uint32_t id)
{
    struct shuffle *shuffle = vk_map_get(&sched->shuffles, id);
    if (!shuffle || shuffle->stage) return;
    vk_map_remove(&sched->shuffles, id);
    vk_sched_free_shuffle(shuffle);
}

static struct holding *hold(struct shuffle *shuffle, uint32_t map, vk_task_id writer,
                            struct executor *executor)
{
    struct holding *holding = vk_map_get(&shuffle->holdings, executor->info.id);
    if (!holding) {
        holding = VK_NEW(struct holding);
        holding->shuffle = shuffle;
        holding->executor = executor;
        vk_list_append(&executor->holdings, &holding->link);
        vk_map_put(&shuffle->holdings, executor->info.id, holding);
    }
    VK_PUSH(&holding->maps, map);
    holding->count++;
    shuffle->outputs[map] = (vk_map_output){writer, executor->info.id};
    shuffle->info.available++;
    shuffle->info.version++;
    return holding;
}

/* Returns who held it. */
static struct executor *let_go(struct shuffle *shuffle, uint32_t map)
{
    struct holding *holding = vk_map_get(&shuffle->holdings, shuffle->outputs[map].executor);
    struct executor *executor = holding->executor;
    if (!--holding->count) free_holding(vk_map_remove(&shuffle->holdings, executor->info.id));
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

bool vk_sched_add_output(vk_sched *sched, struct shuffle *shuffle, uint32_t map,
                         struct executor *executor, const vk_task_end *end)
{
    struct holding *holding = hold(shuffle, map, end->id, executor);
    uint8_t *marks = &shuffle->marks[map];
    bool changed = *marks & MARK_HAS_CHECKSUM && shuffle->checksums[map] != end->checksum;
    shuffle->checksums[map] = end->checksum;
    *marks |= MARK_HAS_CHECKSUM;
    if (!end->reducer_bytes) return changed;

    if (vk_sched_shuffle_has_locality(sched, shuffle))
        add_bytes(&holding->reducer_bytes, end->reducer_bytes, shuffle->reducers);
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
    struct executor *executor = let_go(shuffle, map);
    sched->losses++;
    if (shuffle->stage) vk_sched_output_lost(sched, shuffle->stage, map, writer, executor);
}

void vk_sched_remove_output(vk_sched *sched, struct shuffle *shuffle, uint32_t map)
{
    lose(sched, shuffle, map);
    sched->epoch++;
}

void vk_sched_remove_all_outputs(vk_sched *sched, struct shuffle *shuffle)
{
    if (shuffle->info.available) sched->epoch++;
    for (uint32_t map = 0; map < shuffle->info.maps; map++) {
        lose(sched, shuffle, map);
        shuffle->marks[map] &= (uint8_t)~MARK_SIZED;
    }
    free(shuffle->reducer_bytes);
    shuffle->reducer_bytes = NULL;
    shuffle->sized = 0;
}

void vk_sched_remove_outputs_of(vk_sched *sched, struct executor *executor)
{
    VK_LIST_EACH (holding, &executor->holdings, struct holding, link) {
        struct shuffle *shuffle = holding->shuffle;
        vk_id_list maps = holding->maps; /* The holding is freed with its last output. */
        holding->maps = (vk_id_list){0};
        while (maps.count) {
            uint32_t map = VK_POP(&maps);
            if (shuffle->outputs[map].executor == executor->info.id) lose(sched, shuffle, map);
        }
        VK_VEC_FREE(&maps);
    }
    sched->epoch++;
}

void vk_sched_move_output(vk_sched *sched, const vk_event *event)
{
    struct shuffle *shuffle = vk_map_get(&sched->shuffles, event->moved.shuffle_id);
    struct executor *executor = vk_map_get(&sched->executors_by_id, event->moved.executor);
    uint32_t map = event->moved.map;
    vk_task_id writer = event->moved.writer;
    if (!shuffle || !executor || !executor->alive || map >= shuffle->info.maps) return;
    if (writer == VK_NO_TASK || shuffle->outputs[map].writer != writer) return;
    let_go(shuffle, map);
    hold(shuffle, map, writer, executor);
}
