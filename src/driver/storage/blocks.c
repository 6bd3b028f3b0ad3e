#include "driver/context.h"

/* Persisting */

static void drop_blocks(vk_driver *driver, uint32_t dataset)
{
    if (!vk_map_remove(&driver->blocks.persisted, dataset)) return;
    vk_engine_tell(driver, VK_EVENT_DATASET_DROPPED, dataset);
    vk_peers_send(driver, &(vk_message){VK_MSG_DROP_DATASET, .id = dataset});
    vk_report_unpersist(driver, dataset);
}

void vk_blocks_set_level(vk_driver *driver, vk_node *node, vk_storage_level level)
{
    vk_node_persist(node, level);
    if (node->shape.persisted)
        vk_map_put(&driver->blocks.persisted, node->shape.id, driver);
    else
        drop_blocks(driver, node->shape.id);
}

typedef struct persisting {
    vk_node *node;
    vk_storage_level level;
} persisting;

static void persist(vk_driver *driver, void *user)
{
    const persisting *order = user;
    vk_blocks_set_level(driver, order->node,
                        vk_checkpoint_level(driver, order->node, order->level));
}

void vk_driver_persist(vk_driver *driver, vk_node *node, vk_storage_level level)
{
    vk_engine_run(driver, persist, &(persisting){node, level});
}

typedef struct freed_node {
    vk_engine_call call;
    uint32_t dataset, shuffle_id;
    bool was_shuffle;
} freed_node;

static void on_outputs_removed(void *user, const vk_error *failure, vk_bytes data)
{
    (void)user, (void)failure, (void)data; /* What is left goes when the application ends. */
}

/* A live executor removes its own outputs. Those of an ended one are left to its shuffle service.
 */
static void remove_orphaned_outputs(vk_driver *driver, uint32_t shuffle_id)
{
    const vk_shuffle_info *shuffle = vk_sched_shuffle(driver->sched, shuffle_id);
    if (!shuffle || !driver->peers.fetcher) return;
    vk_map by_holder = {0};
    for (uint32_t map = 0; map < shuffle->maps; map++) {
        vk_map_output output = shuffle->outputs[map];
        if (output.writer == VK_NO_TASK || driver->peers.by_number.items[output.executor]->channel)
            continue;
        vk_buf *maps = vk_map_get(&by_holder, output.executor);
        if (!maps) vk_map_put(&by_holder, output.executor, maps = VK_NEW(vk_buf));
        vk_output_id_put(maps, (vk_output_id){map, output.writer});
    }
    VK_MAP_EACH (slot, &by_holder) {
        const vk_peer *holder = driver->peers.by_number.items[slot->key];
        vk_get get = {holder->folder, .shuffle_id = shuffle_id, .maps = vk_buf_bytes(slot->value)};
        if (strcmp(holder->shuffle_address, holder->address) != 0)
            vk_fetch(driver->peers.fetcher, holder->shuffle_address,
                     &(vk_message){VK_MSG_REMOVE_OUTPUTS, .get = get}, NULL, on_outputs_removed,
                     NULL);
        vk_buf_free(slot->value);
        free(slot->value);
    }
    vk_map_free(&by_holder);
}

static void forget_node(vk_driver *driver, vk_engine_call *call)
{
    const freed_node *freed = (freed_node *)call;
    drop_blocks(driver, freed->dataset);
    vk_checkpoint_forget(driver, freed->dataset);
    if (freed->was_shuffle) {
        remove_orphaned_outputs(driver, freed->shuffle_id);
        vk_engine_tell(driver, VK_EVENT_SHUFFLE_DROPPED, freed->shuffle_id);
        vk_stages_forget_table(driver, freed->shuffle_id);
        vk_peers_send(driver, &(vk_message){VK_MSG_DROP_SHUFFLE, .id = freed->shuffle_id});
    }
    free(call);
}

void vk_blocks_on_free(vk_graph *graph, const vk_node *node)
{
    bool is_shuffle = node->shape.layout == VK_LAYOUT_SHUFFLE;
    if (!is_shuffle && !node->shape.persisted && node->params.op != VK_OP_CHECKPOINT) return;
    freed_node *freed = VK_NEW(freed_node);
    *freed = (freed_node){{.run = forget_node}, node->shape.id, node->shape.shuffle_id, is_shuffle};
    if (!vk_engine_post(VK_CONTAINER(graph, vk_driver, graph), &freed->call)) free(freed);
}

/* Where blocks are */

void vk_blocks_take_block(vk_peer *peer, const vk_block_state *block)
{
    vk_driver *driver = peer->driver;
    bool exists = block->memory || block->disk;
    if (!vk_map_get(&driver->blocks.persisted, block->dataset)) {
        /* A task that began before the dataset was dropped has cached it again. */
        if (exists) vk_peer_send(peer, &(vk_message){VK_MSG_DROP_DATASET, .id = block->dataset});
        return;
    }
    vk_engine_step(driver, &(vk_event){exists ? VK_EVENT_BLOCK_ADDED : VK_EVENT_BLOCK_REMOVED,
                                       .block = {block->dataset, block->partition, peer->number}});
    vk_report_block(peer, block);
}

/* Lists the other executors that hold the block, those on the reader's host first. */
void vk_blocks_locate(vk_peer *reader, const vk_call *call)
{
    vk_driver *driver = reader->driver;
    const uint32_t *numbers;
    uint32_t count =
        vk_sched_block_holders(driver->sched, (uint32_t)call->id, call->partition, &numbers);
    vk_buf *holders = &driver->engine.encoded;
    holders->size = 0;
    for (int near = 1; near >= 0; near--) {
        for (uint32_t i = 0; i < count; i++) {
            const vk_peer *holder = driver->peers.by_number.items[numbers[i]];
            if (holder != reader && holder->channel &&
                (strcmp(holder->host, reader->host) == 0) == near)
                vk_holder_put(holders,
                              (vk_holder){holder->number, {holder->address, holder->folder}});
        }
    }
    vk_peer_send(reader, &(vk_message){VK_MSG_ANSWER,
                                       .answer = {call->task, .data = vk_buf_bytes(holders)}});
}

/* Only the copy that was read goes: a replica may be sound. */
void vk_blocks_take_damage(vk_peer *reader, const vk_block_state *block)
{
    const vk_peers *peers = &reader->driver->peers;
    if (block->holder >= peers->by_number.count) return;
    vk_peer *holder = peers->by_number.items[block->holder];
    vk_block_state gone = {block->dataset, block->partition};
    vk_peer_send(holder, &(vk_message){VK_MSG_DROP_CACHED, .block = gone});
    if (holder->added) vk_blocks_take_block(holder, &gone);
}

/* Copies: replicas, and what leaves a decommissioned executor (DEC-2) */

static bool is_wanted(const vk_peer *source, const vk_block_transfer *copy)
{
    const vk_driver *driver = source->driver;
    if (!copy->is_map_output) return vk_map_get(&driver->blocks.persisted, copy->id) != NULL;
    const vk_shuffle_info *shuffle = vk_sched_shuffle(driver->sched, copy->id);
    return shuffle && copy->partition < shuffle->maps &&
           shuffle->outputs[copy->partition].writer == copy->writer;
}

static bool can_take(const vk_peer *target, const vk_peer *source, const vk_block_transfer *copy)
{
    if (target == source || !target->channel || !target->added || target->leaving) return false;
    if (copy->is_map_output) return true;
    const uint32_t *holders;
    uint32_t count =
        vk_sched_block_holders(source->driver->sched, copy->id, copy->partition, &holders);
    for (uint32_t i = 0; i < count; i++)
        if (holders[i] == target->number) return false;
    return true;
}

static void count_transfers_in(vk_peer *target, uint32_t source, intptr_t change)
{
    intptr_t count = (intptr_t)vk_map_remove(&target->transfers_in, source) + change;
    if (count) vk_map_put(&target->transfers_in, source, (void *)count);
}

/* Targets take turns, and those on other hosts come first. */
void vk_blocks_take_offer(vk_peer *source, const vk_block_transfer *copy)
{
    vk_driver *driver = source->driver;
    if (!is_wanted(source, copy)) return;
    vk_message order = {VK_MSG_COPY, .copy = *copy};
    order.copy.source = source->number;
    order.copy.from = (vk_location){source->address, source->folder};
    uint32_t missing = copy->count;
    size_t first = driver->blocks.next_copy_target;
    for (int near = 0; near <= 1; near++) {
        for (size_t i = first; missing && i < first + driver->peers.by_number.count; i++) {
            vk_peer *target = driver->peers.by_number.items[i % driver->peers.by_number.count];
            if (!can_take(target, source, copy) ||
                (strcmp(target->host, source->host) == 0) != near)
                continue;
            vk_peer_send(target, &order);
            count_transfers_in(target, source->number, 1);
            source->transfers_out++;
            missing--;
            driver->blocks.next_copy_target = (i + 1) % driver->peers.by_number.count;
        }
    }
}

void vk_blocks_take_copied(vk_peer *target, const vk_block_transfer *copy)
{
    vk_driver *driver = target->driver;
    if (!vk_map_get(&target->transfers_in, copy->source)) return;
    count_transfers_in(target, copy->source, -1);
    if (copy->is_map_output && copy->count) {
        driver->stages.outputs_stamp++;
        vk_engine_step(driver,
                       &(vk_event){VK_EVENT_OUTPUT_MOVED, .moved = {copy->id, copy->partition,
                                                                    copy->writer, target->number}});
    }
    vk_peer_end_transfers(driver->peers.by_number.items[copy->source], 1);
}

void vk_blocks_free(vk_blocks *blocks)
{
    vk_map_free(&blocks->persisted);
}
