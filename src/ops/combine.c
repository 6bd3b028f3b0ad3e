/* One total for each key. When the table is full, a partial combine hands on what it has. Any
 * other spills it in hash order, and later merges the runs through the same table, a few hashes
 * at a time. */
#include "data/merge.h"
#include "ops/budget.h"
#include "ops/spill_points.h"
#include "ops/table.h"

enum { SEED, ADD, MERGE, FUNCTION_COUNT };
enum { MERGE_BATCH_KEYS = 256, MERGE_BATCH_BYTES = 256 << 10 };

typedef struct combine_stream {
    vk_stream stream;
    vk_stream *input; /* NULL once it has ended. */
    bool partial;
    vk_function *functions[FUNCTION_COUNT];
    vk_batch batch;
    vk_table table;
    size_t given; /* Entries handed on. */
    vk_budget budget;
    vk_spill_points points;
    vk_runs runs;
    vk_record ahead; /* The merge's next record, if `has_ahead`. */
    bool has_ahead;
} combine_stream;

static vk_value *total_of(vk_entry *entry)
{
    return vk_entry_payload(entry);
}

static void clear_table(combine_stream *self)
{
    if (self->budget.has_live_values)
        VK_EACH (entry, &self->table.entries)
            if (vk_value_is_live(*total_of(*entry)))
                self->stream.task->lang->release(*total_of(*entry));
    vk_table_clear(&self->table);
    self->given = 0;
}

static inline bool absorb(combine_stream *self, const vk_record *record, vk_function *seed,
                          vk_function *fold)
{
    vk_task *task = self->stream.task;
    bool added;
    vk_entry *entry = vk_table_find(&self->table, record, &added);
    if (!entry) return false;
    vk_value *total = total_of(entry);
    bool ok = added ? task->lang->seed(task, seed, record, &self->table.arena, total)
                    : task->lang->fold(task, fold, record, &self->table.arena, total);
    self->budget.has_live_values |= vk_value_is_live(*total) || self->table.has_live_keys;
    return ok;
}

static bool spill(combine_stream *self)
{
    vk_task *task = self->stream.task;
    int64_t before = self->runs.bytes_written;
    vk_encoder encoder = {0};
    bool ok = true;
    vk_table_sort(&self->table);
    for (size_t i = 0; ok && i < self->table.entries.count; i++) {
        vk_entry *entry = self->table.entries.items[i];
        vk_record record = {entry->key, *total_of(entry), entry->hash, true, true};
        ok = vk_encode(task, &record.key, &encoder.key) &&
             vk_encode(task, &record.value, &encoder.value) && vk_runs_add(&self->runs, &record);
    }
    vk_encoder_free(&encoder);
    ok = ok && vk_runs_end(&self->runs);
    clear_table(self);
    vk_budget_spilled(&self->budget, self->runs.bytes_written - before);
    return ok;
}

static bool fill_from_runs(combine_stream *self)
{
    /* Bytes are counted as they are read, since a total that has been decoded cannot be. */
    for (size_t bytes = 0;; bytes += self->ahead.key.size + self->ahead.value.size) {
        int more = self->has_ahead ? 1 : vk_runs_next(&self->runs, &self->ahead);
        if (more <= 0) return more == 0;
        const vk_table *table = &self->table;
        bool full = table->entries.count >= MERGE_BATCH_KEYS || bytes >= MERGE_BATCH_BYTES;
        self->has_ahead = full && VK_LAST(&table->entries)->hash != self->ahead.hash;
        if (self->has_ahead) return true;
        if (!absorb(self, &self->ahead, NULL, self->functions[MERGE])) return false;
    }
}

static bool fill_from_input(combine_stream *self)
{
    vk_batch *batch = &self->batch;
    for (int more = 1; more;) {
        more = vk_batch_pull(batch, self->input, &self->table, vk_spill_points_room(&self->points));
        if (more < 0) return false;
        for (const vk_record *record = batch->records; record < batch->end; record++)
            if (!absorb(self, record, self->functions[SEED], self->functions[ADD])) return false;
        bool full = more && vk_budget_exceeded(&self->budget, vk_table_bytes(&self->table));
        if (!vk_spill_is_due(&self->points, vk_batch_size(batch), full)) continue;
        if (self->partial) return true;
        if (!spill(self)) return false;
    }
    vk_spill_points_end(&self->points);
    vk_close(self->input);
    self->input = NULL;
    return !self->runs.ended.count ||
           (spill(self) && vk_runs_merge(&self->runs) && fill_from_runs(self));
}

static bool refill(combine_stream *self)
{
    bool was_full = self->input && self->given;
    clear_table(self);
    if (was_full) vk_budget_spilled(&self->budget, 0);
    if (self->input) return fill_from_input(self);
    vk_budget_release(&self->budget);
    return fill_from_runs(self);
}

static int combine_next(vk_stream *stream, vk_record *out)
{
    combine_stream *self = (combine_stream *)stream;
    if (vk_is_cancelled(stream->task)) return -1;
    if (self->given == self->table.entries.count) {
        if (!refill(self)) return vk_end_unless(stream, -1);
        if (self->table.entries.count == 0) return vk_end_unless(stream, 0);
    }
    vk_entry *entry = self->table.entries.items[self->given++];
    /* A key that comes back from a spill may be one whose hash holds only in this process. */
    bool hashed = !self->runs.ended.count && !self->table.quick_hashes;
    *out = (vk_record){entry->key, *total_of(entry), entry->hash, true, hashed};
    return 1;
}

static void combine_close(vk_stream *stream)
{
    combine_stream *self = (combine_stream *)stream;
    clear_table(self);
    vk_budget_release(&self->budget);
    vk_spill_points_free(&self->points);
    vk_runs_free(&self->runs);
    vk_batch_free(stream->task, &self->batch);
    vk_unload(stream->task, self->functions, FUNCTION_COUNT);
    vk_close(self->input);
    free(self);
}

vk_stream *vk_open_combine(vk_task *task, const vk_node *node, uint32_t partition)
{
    /* Only a partial combine never spills, which needs the language's hash. */
    bool quick_hashes = node->params.mode && task->lang->keyed_quickly;
    combine_stream *self = vk_alloc(sizeof *self);
    *self = (combine_stream){{combine_next, combine_close, task},
                             .partial = node->params.mode,
                             .table = {task, sizeof(vk_value), quick_hashes},
                             .budget = {task},
                             .points = vk_spill_points_of(task, node, partition),
                             .runs = vk_task_runs(task, &vk_order_by_hash, NULL)};
    if (task->lang->load(task, node->params.functions, partition, self->functions, FUNCTION_COUNT))
        self->input = vk_open_input(task, node, partition, 0);
    if (self->input) return &self->stream;
    combine_close(&self->stream);
    return NULL;
}
