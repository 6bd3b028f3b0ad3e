#include "executor/storage/cache.h"

#include "executor/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct dataset {
    uint32_t id;
    vk_map blocks;
    int64_t memory_bytes;
} dataset;

typedef struct block {
    vk_link link; /* In `memory_by_use`, while it is in memory. */
    dataset *owner;
    uint32_t partition;
    int64_t size;
    bool may_use_memory, may_use_disk, in_memory;
} block;

static block *find(const vk_executor *self, uint32_t dataset_id, uint32_t partition)
{
    const dataset *owner = vk_map_get(&self->cache.datasets, dataset_id);
    return owner ? vk_map_get(&owner->blocks, partition) : NULL;
}

static void report(vk_executor *self, const block *changed, bool exists)
{
    vk_block_state state = {changed->owner->id, changed->partition, changed->size,
                            exists && changed->in_memory, exists && !changed->in_memory};
    vk_send(self->driver, &(vk_message){VK_MSG_BLOCK, .block = state});
}

static void offer(vk_executor *self, const block *offered, uint32_t count)
{
    vk_block_transfer copy = {.id = offered->owner->id,
                              .partition = offered->partition,
                              .memory = offered->may_use_memory,
                              .disk = offered->may_use_disk,
                              .count = count};
    vk_send(self->driver, &(vk_message){VK_MSG_OFFER, .copy = copy});
}

static void leave_memory(vk_executor *self, block *leaving)
{
    if (!leaving->in_memory) return;
    vk_list_remove(&self->cache.memory_by_use, &leaving->link);
    self->cache.used_bytes -= leaving->size;
    leaving->owner->memory_bytes -= leaving->size;
    leaving->in_memory = false;
}

static void delete_block(vk_executor *self, block *deleted)
{
    leave_memory(self, deleted);
    vk_executor_remove_file(self, vk_cached_name(deleted->owner->id, deleted->partition));
    free(deleted);
}

static void evict(vk_executor *self, block *victim, bool to_disk)
{
    leave_memory(self, victim);
    report(self, victim, to_disk);
    if (to_disk) return;
    vk_map_remove(&victim->owner->blocks, victim->partition);
    delete_block(self, victim);
}

/* A dataset never evicts itself: a scan would then push out each block just before its next use. */
static bool make_room(vk_executor *self, const dataset *owner, int64_t size)
{
    if (owner->memory_bytes + size > self->memory.cache_bytes) return false;
    VK_LIST_EACH (oldest, &self->cache.memory_by_use, block, link) {
        if (self->cache.used_bytes + size <= self->memory.cache_bytes) break;
        if (oldest->owner != owner) evict(self, oldest, oldest->may_use_disk);
    }
    return true;
}

static dataset *dataset_for(vk_executor *self, uint32_t id)
{
    dataset *owner = vk_map_get(&self->cache.datasets, id);
    if (owner) return owner;
    owner = VK_NEW(dataset);
    owner->id = id;
    vk_map_put(&self->cache.datasets, id, owner);
    return owner;
}

static bool move_in(const vk_executor *self, const vk_block_state *given)
{
    char *path = vk_executor_path(self, vk_cached_name(given->dataset, given->partition));
    bool moved = rename(given->path, path) == 0;
    free(path);
    return moved;
}

void vk_cache_put(vk_executor *self, const vk_block_state *given)
{
    dataset *owner = dataset_for(self, given->dataset);
    bool is_new = !vk_map_get(&owner->blocks, given->partition);
    bool in_memory = is_new && given->memory && make_room(self, owner, given->size);
    if (!is_new || (!in_memory && !given->disk) || !move_in(self, given)) {
        unlink(given->path);
        return;
    }
    block *added = VK_NEW(block);
    *added = (block){.owner = owner,
                     .partition = given->partition,
                     .size = given->size,
                     .may_use_memory = given->memory,
                     .may_use_disk = given->disk,
                     .in_memory = in_memory};
    vk_map_put(&owner->blocks, added->partition, added);
    if (in_memory) {
        vk_list_append(&self->cache.memory_by_use, &added->link);
        self->cache.used_bytes += added->size;
        owner->memory_bytes += added->size;
    }
    report(self, added, true);
    uint32_t copies = VK_MAX(given->replication, 1U) - 1 + self->life.migrate_cache;
    if (copies && !self->local) offer(self, added, copies);
}

void vk_cache_drop_block(vk_executor *self, uint32_t dataset_id, uint32_t partition)
{
    block *damaged = find(self, dataset_id, partition);
    if (damaged) evict(self, damaged, false);
}

static void free_dataset(dataset *owner)
{
    vk_map_free(&owner->blocks);
    free(owner);
}

void vk_cache_drop_dataset(vk_executor *self, uint32_t id)
{
    dataset *owner = vk_map_remove(&self->cache.datasets, id);
    if (!owner) return;
    VK_MAP_EACH (slot, &owner->blocks) {
        report(self, slot->value, false); /* Corrects a report that crossed the driver's order. */
        delete_block(self, slot->value);
    }
    free_dataset(owner);
}

/* Finding a block for a task */

static void answer(vk_open_call *call, vk_cached_copy found)
{
    vk_buf data = {0};
    if (found.path) vk_cached_copy_put(&data, found);
    vk_call_answer(call, NULL, vk_buf_bytes(&data));
    vk_buf_free(&data);
}

static vk_file_name name_sought(const vk_open_call *call)
{
    return vk_cached_name((uint32_t)call->request.id, call->request.partition);
}

static bool answer_from(vk_open_call *call, const char *folder, uint32_t holder)
{
    char *path = vk_format("%s/%s", folder, name_sought(call).text);
    bool exists = access(path, R_OK) == 0;
    if (exists) answer(call, (vk_cached_copy){path, .holder = holder});
    free(path);
    return exists;
}

bool vk_cache_find(vk_open_call *call)
{
    vk_executor *self = call->executor;
    block *found = find(self, (uint32_t)call->request.id, call->request.partition);
    if (found && found->in_memory) {
        vk_list_remove(&self->cache.memory_by_use, &found->link);
        vk_list_append(&self->cache.memory_by_use, &found->link);
    }
    if (found && answer_from(call, self->store.folder, VK_NO_EXECUTOR)) return true;
    if (found) evict(self, found, false);
    if (self->local) answer(call, (vk_cached_copy){0});
    return self->local;
}

typedef struct search {
    vk_open_call *call;
    char *path;       /* Of the fetch that is under way. */
    vk_holder holder; /* The last that was tried. */
    vk_cursor holders;
    uint8_t encoded[];
} search;

static void try_next_holder(search *state);

static void on_found(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    search *state = user;
    if (!failure && !state->call->runner) unlink(state->path);
    if (!failure) answer(state->call, (vk_cached_copy){state->path, true, state->holder.executor});
    free(state->path);
    try_next_holder(state);
}

static void try_next_holder(search *state)
{
    vk_open_call *call = state->call;
    vk_executor *self = call->executor;
    while (call->runner && vk_holder_next(&state->holders, &state->holder)) {
        vk_location location = state->holder.location;
        if (vk_scratch_is_shared(&self->conf, location.folder)) {
            answer_from(call, location.folder, state->holder.executor);
            continue;
        }
        state->path = vk_call_fetch_path(call);
        vk_fetch_file(self->store.fetcher, location, name_sought(call).text, state->path, on_found,
                      state);
        return;
    }
    answer(call, (vk_cached_copy){0});
    vk_call_release(call);
    free(state);
}

void vk_cache_find_at(vk_open_call *call, vk_bytes holders)
{
    search *state = vk_alloc(sizeof *state + holders.size);
    *state = (search){vk_call_hold(call)};
    if (holders.size) memcpy(state->encoded, holders.data, holders.size);
    state->holders = vk_cursor_over((vk_bytes){state->encoded, holders.size});
    try_next_holder(state);
}

/* Replicas, and blocks that leave a decommissioned executor */

typedef struct arrival {
    vk_executor *executor;
    vk_block_transfer copy;
    char *path;
} arrival;

static void on_copied(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    arrival *state = user;
    vk_executor *self = state->executor;
    vk_block_transfer *copy = &state->copy;
    struct stat status;
    if (!failure && stat(state->path, &status) == 0)
        vk_cache_put(self, &(vk_block_state){copy->id, copy->partition, status.st_size,
                                             copy->memory, copy->disk, 1, state->path});
    copy->count = find(self, copy->id, copy->partition) != NULL;
    vk_send(self->driver, &(vk_message){VK_MSG_COPIED, .copy = *copy});
    free(state->path);
    free(state);
}

void vk_cache_copy(vk_executor *self, const vk_block_transfer *copy)
{
    arrival *state = VK_NEW(arrival);
    *state =
        (arrival){self, *copy, vk_format("%s/copy_%" PRIu64, self->store.folder, ++self->serial)};
    state->copy.from = (vk_location){0};
    vk_fetch_file(self->store.fetcher, copy->from, vk_cached_name(copy->id, copy->partition).text,
                  state->path, on_copied, state);
}

void vk_cache_offer_all(vk_executor *self)
{
    VK_MAP_EACH (owner, &self->cache.datasets)
        VK_MAP_EACH (slot, &((dataset *)owner->value)->blocks) offer(self, slot->value, 1);
}

void vk_cache_free(vk_executor *self)
{
    VK_MAP_EACH (owner, &self->cache.datasets) {
        VK_MAP_EACH (slot, &((dataset *)owner->value)->blocks) free(slot->value);
        free_dataset(owner->value);
    }
    vk_map_free(&self->cache.datasets);
}
