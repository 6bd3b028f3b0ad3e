/* A reducer gets one answer for a whole shuffle. Outputs in a folder within reach are read in
 * place; from each other holder its share is fetched, with one request, into one file. */
#include "executor/storage/shuffles.h"

#include "base/os/work.h"
#include "executor/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { QUICK_DELETE_BYTES = 4 << 20, QUICK_DELETE_FILES = 32 };

typedef struct holder {
    uint32_t executor;
    char *address, *folder;
    bool is_self, in_reach;
    vk_buf maps; /* As in vk_output_set. */
} holder;

typedef struct table {
    uint32_t references;
    VK_VEC(holder) holders;
    VK_VEC(int64_t) writers; /* By map. */
    uint32_t missing_map;    /* The first without an output, or UINT32_MAX. */
} table;

typedef struct kept_output {
    uint32_t map;
    int64_t writer;
} kept_output;

typedef struct shuffle {
    int64_t kept_bytes;
    VK_VEC(kept_output) kept;
    table *table;
} shuffle;

static shuffle *shuffle_for(vk_executor *self, uint32_t id)
{
    shuffle *known = vk_map_get(&self->shuffles.by_id, id);
    if (!known) vk_map_put(&self->shuffles.by_id, id, known = VK_NEW(shuffle));
    return known;
}

/* Tables */

static void release_table(table *self)
{
    if (!self || --self->references) return;
    VK_EACH (each, &self->holders) {
        free(each->address);
        free(each->folder);
        vk_buf_free(&each->maps);
    }
    VK_VEC_FREE(&self->holders);
    VK_VEC_FREE(&self->writers);
    free(self);
}

static bool read_holders(const vk_executor *self, table *into, vk_cursor in)
{
    for (vk_holder given; vk_holder_next(&in, &given);) {
        holder one = {given.executor, vk_strdup(given.location.address),
                      vk_strdup(given.location.folder)};
        one.is_self = strcmp(one.folder, self->store.folder) == 0;
        one.in_reach = one.is_self || vk_scratch_is_shared(&self->conf, one.folder);
        VK_PUSH(&into->holders, one);
    }
    return !in.failed;
}

static bool read_outputs(table *into, vk_cursor in)
{
    for (vk_map_status status; vk_map_status_next(&in, &status);) {
        uint32_t map = (uint32_t)into->writers.count;
        VK_PUSH(&into->writers, status.writer);
        if (status.writer == VK_NO_TASK) {
            into->missing_map = VK_MIN(into->missing_map, map);
            continue;
        }
        if (status.holder >= into->holders.count) return false;
        vk_output_id_put(&into->holders.items[status.holder].maps,
                         (vk_output_id){map, status.writer});
    }
    return !in.failed;
}

bool vk_shuffles_set_table(vk_executor *self, uint32_t id, vk_bytes holders, vk_bytes outputs)
{
    shuffle *known = shuffle_for(self, id);
    release_table(known->table);
    known->table = VK_NEW(table);
    *known->table = (table){.references = 1, .missing_map = UINT32_MAX};
    return read_holders(self, known->table, vk_cursor_over(holders)) &&
           read_outputs(known->table, vk_cursor_over(outputs));
}

/* Gathering a reducer's input */

typedef struct gathering gathering;

typedef struct source {
    gathering *owner;
    char *fetched; /* The file, if its holder is out of reach. */
} source;

typedef struct segment {
    uint32_t source, map;
    vk_extent extent;
    bool enclosed;
} segment;

struct gathering {
    vk_open_call *call;
    table *table;
    uint32_t awaited;
    VK_VEC(segment) segments;
    vk_buf enclosed;
    source sources[]; /* One for each of the table's holders. */
};

static void refuse(vk_open_call *call, const vk_error *why, vk_missing_output missing)
{
    vk_buf data = {0};
    vk_missing_output_put(&data, missing);
    vk_call_answer(call, why, vk_buf_bytes(&data));
    vk_buf_free(&data);
}

/* Where no single map is known to be at fault, the holder's first stands for them all. */
static void blame(gathering *self, size_t position, uint32_t map, const vk_error *why)
{
    const holder *failed_holder = &self->table->holders.items[position];
    vk_cursor maps = vk_cursor_over(vk_buf_bytes(&failed_holder->maps));
    vk_output_id output = {map, VK_NO_TASK};
    if (map < self->table->writers.count)
        output.writer = self->table->writers.items[map];
    else
        vk_output_id_next(&maps, &output);
    refuse(self->call, why, (vk_missing_output){output, failed_holder->executor});
}

static int by_map_and_offset(const void *one, const void *other)
{
    const segment *a = one, *b = other;
    if (a->map != b->map) return a->map < b->map ? -1 : 1;
    return (a->extent.offset > b->extent.offset) - (a->extent.offset < b->extent.offset);
}

static void deliver(gathering *self)
{
    const table *known = self->table;
    if (known->holders.count > 1) VK_SORT(&self->segments, by_map_and_offset);
    vk_buf sources = {0}, segments = {0}, data = {0};
    for (size_t i = 0; i < known->holders.count; i++) {
        const holder *from = &known->holders.items[i];
        const char *fetched = self->sources[i].fetched;
        vk_shuffle_source_put(&sources,
                              (vk_shuffle_source){from->executor, !from->is_self, fetched != NULL,
                                                  fetched ? fetched : from->folder});
    }
    VK_EACH (each, &self->segments) {
        vk_output_id output = {each->map, known->writers.items[each->map]};
        vk_shuffle_segment_put(&segments,
                               (vk_shuffle_segment){each->source, each->enclosed, output,
                                                    each->extent.offset, each->extent.size});
    }
    vk_reducer_input_put(&data, (vk_reducer_input){(uint32_t)known->holders.count,
                                                   (uint32_t)self->segments.count,
                                                   vk_buf_bytes(&sources), vk_buf_bytes(&segments),
                                                   vk_buf_bytes(&self->enclosed)});
    vk_call_answer(self->call, NULL, vk_buf_bytes(&data));
    vk_buf_free(&sources);
    vk_buf_free(&segments);
    vk_buf_free(&data);
}

static void await_one_less(gathering *self)
{
    if (--self->awaited) return;
    bool wanted = self->call->runner != NULL;
    if (wanted) deliver(self);
    for (size_t i = 0; i < self->table->holders.count; i++) {
        if (self->sources[i].fetched && !wanted) unlink(self->sources[i].fetched);
        free(self->sources[i].fetched);
    }
    VK_VEC_FREE(&self->segments);
    vk_buf_free(&self->enclosed);
    release_table(self->table);
    vk_call_release(self->call);
    free(self);
}

static void on_share_fetched(void *user, const vk_error *failure, vk_bytes data)
{
    source *from = user;
    gathering *self = from->owner;
    uint32_t position = (uint32_t)(from - self->sources);
    vk_cursor in = vk_cursor_over(data);
    vk_block_size size;
    if (failure)
        blame(self, position, vk_block_size_next(&in, &size) ? size.partition : UINT32_MAX,
              failure);
    for (uint64_t offset = 0; !failure && vk_block_size_next(&in, &size); offset += size.bytes) {
        if (size.partition >= self->table->writers.count) vk_cursor_fail(&in);
        if (in.failed) break;
        VK_PUSH(&self->segments,
                (segment){position, size.partition, {(int64_t)offset, (int64_t)size.bytes}});
    }
    if (in.failed) {
        vk_error err;
        vk_fail(&err, VK_FETCH, "a block server's answer is malformed");
        blame(self, position, UINT32_MAX, &err);
    }
    await_one_less(self);
}

static void fetch_share(gathering *self, uint32_t position)
{
    vk_open_call *call = self->call;
    const holder *from = &self->table->holders.items[position];
    source *into = &self->sources[position];
    *into = (source){self, vk_call_fetch_path(call)};
    vk_get get = {from->folder, NULL, (uint32_t)call->request.id, call->request.partition,
                  vk_buf_bytes(&from->maps)};
    self->awaited++;
    vk_fetch(call->executor->store.fetcher, from->address,
             &(vk_message){VK_MSG_GET_SHUFFLE, .get = get}, into->fetched, on_share_fetched, into);
}

static void look_up_share(gathering *self, uint32_t position)
{
    vk_open_call *call = self->call;
    const holder *from = &self->table->holders.items[position];
    vk_output_set outputs = {from->folder, (uint32_t)call->request.id, vk_buf_bytes(&from->maps)};
    vk_shares shares = {0};
    uint32_t bad_map;
    vk_error err;
    if (!vk_catalogs_find(&call->executor->shuffles.catalogs, &outputs, call->request.partition,
                          &shares, &bad_map, &err)) {
        err.code = VK_FETCH;
        blame(self, position, bad_map, &err);
    }
    VK_RESERVE(&self->segments, shares.count);
    VK_EACH (share, &shares) {
        segment found = {position, share->map, share->extent, share->data != NULL};
        if (found.enclosed) {
            found.extent.offset = (int64_t)self->enclosed.size;
            vk_buf_put(&self->enclosed, share->data, (size_t)share->extent.size);
        }
        VK_PUSH(&self->segments, found);
    }
    VK_VEC_FREE(&shares);
}

void vk_shuffles_gather(vk_open_call *call)
{
    const shuffle *known = vk_map_get(&call->executor->shuffles.by_id, call->request.id);
    table *current = known ? known->table : NULL;
    if (!current || current->missing_map != UINT32_MAX) {
        vk_error err;
        vk_fail(&err, VK_FETCH, "shuffle %" PRIu64 " is missing a map output", call->request.id);
        refuse(call, &err, (vk_missing_output){{UINT32_MAX, VK_NO_TASK}, VK_NO_EXECUTOR});
        return;
    }
    gathering *self = vk_zalloc(1, sizeof *self + current->holders.count * sizeof(source));
    *self = (gathering){vk_call_hold(call), current, .awaited = 1};
    current->references++;
    for (uint32_t i = 0; i < current->holders.count && call->runner; i++)
        (current->holders.items[i].in_reach ? look_up_share : fetch_share)(self, i);
    await_one_less(self);
}

/* This executor's own outputs */

void vk_shuffles_expect(vk_executor *self, uint32_t id)
{
    shuffle_for(self, id);
}

static void offer(vk_executor *self, uint32_t id, kept_output output)
{
    vk_block_transfer copy = {true, id, output.map, output.writer, .count = 1};
    vk_send(self->driver, &(vk_message){VK_MSG_OFFER, .copy = copy});
}

void vk_shuffles_keep(vk_executor *self, uint32_t id, uint32_t map, int64_t writer, int64_t size)
{
    shuffle *known = vk_map_get(&self->shuffles.by_id, id);
    if (!known) { /* Its task outlived the shuffle. */
        vk_executor_remove_file(self, vk_map_output_name(id, map, writer));
        return;
    }
    VK_PUSH(&known->kept, (kept_output){map, writer});
    known->kept_bytes += size;
    if (self->life.migrate_shuffles) offer(self, id, VK_LAST(&known->kept));
}

void vk_shuffles_offer_all(vk_executor *self)
{
    VK_MAP_EACH (slot, &self->shuffles.by_id)
        VK_EACH (output, &((shuffle *)slot->value)->kept) offer(self, (uint32_t)slot->key, *output);
}

typedef struct arrival {
    vk_executor *executor;
    vk_block_transfer copy;
} arrival;

static void on_copied(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    arrival *state = user;
    vk_block_transfer *copy = &state->copy;
    copy->count = !failure;
    vk_send(state->executor->driver, &(vk_message){VK_MSG_COPIED, .copy = *copy});
    if (!failure) vk_shuffles_keep(state->executor, copy->id, copy->partition, copy->writer, 0);
    free(state);
}

void vk_shuffles_copy(vk_executor *self, const vk_block_transfer *copy)
{
    vk_shuffles_expect(self, copy->id);
    arrival *state = VK_NEW(arrival);
    *state = (arrival){self, *copy};
    state->copy.from = (vk_location){0};
    vk_file_name name = vk_map_output_name(copy->id, copy->partition, copy->writer);
    char *path = vk_executor_path(self, name);
    vk_fetch_file(self->store.fetcher, copy->from, name.text, path, on_copied, state);
    free(path);
}

static void free_shuffle(shuffle *known)
{
    VK_VEC_FREE(&known->kept);
    release_table(known->table);
    free(known);
}

typedef struct deletion {
    vk_executor *executor;
    uint32_t id;
    shuffle *dropped;
} deletion;

static void delete_outputs(void *user)
{
    const deletion *job = user;
    VK_EACH (output, &job->dropped->kept)
        vk_executor_remove_file(job->executor,
                                vk_map_output_name(job->id, output->map, output->writer));
}

static void on_deleted(void *user)
{
    deletion *job = user;
    free_shuffle(job->dropped);
    vk_executor_release(job->executor);
    free(job);
}

/* Deleting a large shuffle takes long enough to hold up the next job's tasks. */
void vk_shuffles_drop(vk_executor *self, uint32_t id)
{
    shuffle *dropped = vk_map_remove(&self->shuffles.by_id, id);
    if (!dropped) return;
    vk_catalogs_forget(&self->shuffles.catalogs, id);
    vk_block_server_forget(self->store.server, id);
    deletion *job = VK_NEW(deletion);
    *job = (deletion){self, id, dropped};
    vk_executor_hold(self);
    if (dropped->kept_bytes > QUICK_DELETE_BYTES || dropped->kept.count > QUICK_DELETE_FILES) {
        vk_work_start(self->loop, delete_outputs, on_deleted, job);
    } else {
        delete_outputs(job);
        on_deleted(job);
    }
}

void vk_shuffles_free(vk_executor *self)
{
    VK_MAP_EACH (slot, &self->shuffles.by_id) free_shuffle(slot->value);
    vk_map_free(&self->shuffles.by_id);
    vk_catalogs_free(&self->shuffles.catalogs);
}
