/* Values stay encoded. They are logged as they come, and counted for their key and side; one pass
 * then moves each to its place, which makes every side of every key one run of bytes. A spill
 * writes those runs in hash order, in pieces, and the merge joins the pieces of each key. */
#include "ops/grouper.h"

#include "data/merge.h"
#include "ops/budget.h"
#include "ops/spill_points.h"
#include "ops/table.h"

/* An entry's payload has one for each side. */
typedef struct tally {
    uint64_t count;
    size_t end; /* The size of its values; once they are arranged, where they end. */
} tally;

/* A key that the merge is putting together. Several can share a hash. */
typedef struct gathered {
    vk_buf key;
    vk_pile *sides;
} gathered;

struct vk_grouper {
    vk_task *task;
    uint32_t side_count;
    vk_table table;
    vk_buf log; /* For each value: its tally's address, and itself as a pile holds it. */
    vk_buf arranged;
    vk_budget budget;
    vk_spill_points points;
    vk_batch batch;
    vk_buf scratch;

    size_t given;
    size_t given_bytes;
    vk_pile *views; /* Their tails borrow `arranged`. */

    vk_runs runs;
    vk_spool *spool;
    vk_record ahead; /* The merge's next record, if `has_ahead`. */
    bool has_ahead;
    VK_VEC(gathered) keys; /* Kept for reuse; the first `key_count` are in use. */
    size_t key_count;
};

vk_grouper *vk_grouper_create(vk_task *task, const vk_node *node, uint32_t partition)
{
    uint32_t sides = node->shape.parent_count;
    vk_grouper *self = vk_alloc(sizeof *self);
    *self = (vk_grouper){task,
                         sides,
                         .table = {task, sides * sizeof(tally)},
                         .budget = {task},
                         .points = vk_spill_points_of(task, node, partition),
                         .batch = {.encode_values = true},
                         .views = VK_NEW_ARRAY(vk_pile, sides),
                         .runs = vk_task_runs(task, &vk_order_by_hash, NULL)};
    return self;
}

static void log_value(vk_grouper *self, tally *side, vk_value value)
{
    uint8_t *start = vk_buf_reserve(&self->log, sizeof side + VK_VARINT_MAX + value.size);
    memcpy(start, &side, sizeof side);
    uint8_t *end =
        vk_copy(vk_store_varint(start + sizeof side, value.size), value.data, value.size);
    self->log.size += (size_t)(end - start);
    side->end += (size_t)(end - start) - sizeof side;
    side->count++;
}

/* Lays the values out in the order of the table's entries. */
static void arrange(vk_grouper *self)
{
    size_t total = 0;
    VK_EACH (entry, &self->table.entries) {
        tally *sides = vk_entry_payload(*entry);
        for (uint32_t i = 0; i < self->side_count; i++) {
            size_t size = sides[i].end;
            sides[i].end = total;
            total += size;
        }
    }
    uint8_t *values = vk_buf_reserve(&self->arranged, total);
    for (vk_cursor log = vk_cursor_over(vk_buf_bytes(&self->log)); log.left;) {
        tally *side;
        vk_read_into(&log, &side, sizeof side);
        const uint8_t *item = log.at;
        vk_read_bytes(&log);
        vk_copy(values + side->end, item, (size_t)(log.at - item));
        side->end += (size_t)(log.at - item);
    }
    vk_buf_free(&self->log);
    self->given = self->given_bytes = 0;
}

static vk_entry *view_next_entry(vk_grouper *self)
{
    vk_entry *entry = self->table.entries.items[self->given++];
    const tally *sides = vk_entry_payload(entry);
    for (uint32_t i = 0; i < self->side_count; i++) {
        self->views[i].count = sides[i].count;
        self->views[i].tail =
            (vk_buf){self->arranged.data + self->given_bytes, sides[i].end - self->given_bytes};
        self->given_bytes = sides[i].end;
    }
    return entry;
}

/* A piece is a record whose value is a side's number, a count, and that many values. */
static bool spill_side(vk_grouper *self, vk_record piece, uint32_t side)
{
    for (vk_cursor values = vk_cursor_over(vk_buf_bytes(&self->views[side].tail)); values.left;) {
        const uint8_t *start = values.at;
        uint64_t count = 0;
        for (; values.left && values.at - start < VK_BLOCK_TARGET; count++) vk_read_bytes(&values);
        self->scratch.size = 0;
        vk_buf_put_varint(&self->scratch, side);
        vk_buf_put_varint(&self->scratch, count);
        vk_buf_put(&self->scratch, start, (size_t)(values.at - start));
        piece.value = vk_value_of(vk_buf_bytes(&self->scratch));
        if (!vk_runs_add(&self->runs, &piece)) return false;
    }
    return true;
}

static bool spill(vk_grouper *self)
{
    int64_t before = self->runs.bytes_written;
    vk_buf key = {0};
    bool ok = true;
    vk_table_sort(&self->table);
    arrange(self);
    while (ok && self->given < self->table.entries.count) {
        const vk_entry *entry = view_next_entry(self);
        vk_record piece = {entry->key, .hash = entry->hash, .paired = true, .hashed = true};
        ok = vk_encode(self->task, &piece.key, &key);
        for (uint32_t side = 0; ok && side < self->side_count; side++)
            ok = spill_side(self, piece, side);
    }
    ok = ok && vk_runs_end(&self->runs);
    vk_buf_free(&key);
    vk_buf_free(&self->arranged);
    vk_table_clear(&self->table);
    self->given = 0;
    vk_budget_spilled(&self->budget, self->runs.bytes_written - before);
    return ok;
}

bool vk_grouper_add(vk_grouper *self, uint32_t side, vk_stream *pairs)
{
    vk_batch *batch = &self->batch;
    for (int more = 1; more;) {
        more = vk_batch_pull(batch, pairs, &self->table, vk_spill_points_room(&self->points));
        if (more < 0) return false;
        for (const vk_record *record = batch->records; record < batch->end; record++) {
            bool added;
            vk_entry *entry = vk_table_find(&self->table, record, &added);
            if (!entry) return false;
            log_value(self, (tally *)vk_entry_payload(entry) + side, record->value);
        }
        /* Arranging needs the values a second time. */
        self->budget.has_live_values = self->table.has_live_keys;
        size_t held = vk_table_bytes(&self->table) + 2 * self->log.size;
        bool full = vk_budget_exceeded(&self->budget, held);
        if (vk_spill_is_due(&self->points, vk_batch_size(batch), full) && !spill(self))
            return false;
    }
    return true;
}

bool vk_grouper_finish(vk_grouper *self)
{
    vk_spill_points_end(&self->points);
    if (self->runs.ended.count) return spill(self) && vk_runs_merge(&self->runs);
    arrange(self);
    return true;
}

static gathered *find_key(vk_grouper *self, vk_value key)
{
    for (size_t i = 0; i < self->key_count; i++) {
        gathered *known = &self->keys.items[i];
        int equal = vk_keys_equal(self->task, vk_value_of(vk_buf_bytes(&known->key)), key);
        if (equal) return equal > 0 ? known : NULL;
    }
    if (self->key_count == self->keys.count)
        VK_PUSH(&self->keys, (gathered){.sides = VK_NEW_ARRAY(vk_pile, self->side_count)});
    gathered *added = &self->keys.items[self->key_count++];
    added->key.size = 0;
    vk_buf_put(&added->key, key.data, key.size);
    for (uint32_t i = 0; i < self->side_count; i++) vk_pile_clear(&added->sides[i]);
    return added;
}

static bool add_piece(vk_grouper *self, gathered *to, vk_value value)
{
    vk_cursor piece = vk_cursor_over(vk_value_bytes(value));
    vk_pile *pile = &to->sides[vk_read_at_most(&piece, self->side_count - 1)];
    pile->count += vk_read_varint(&piece);
    vk_buf_put(&pile->tail, piece.at, piece.left);
    if (!pile->spool && pile->tail.size <= vk_pile_limit(self->task)) return true;
    return vk_pile_flush(pile, &self->spool, self->task->scratch, &self->task->err);
}

/* Gathers every key of the next hash. */
static bool gather(vk_grouper *self)
{
    self->given = self->key_count = 0;
    for (uint64_t hash = 0;; hash = self->ahead.hash) {
        int more = self->has_ahead ? 1 : vk_runs_next(&self->runs, &self->ahead);
        if (more <= 0) return more == 0;
        self->has_ahead = self->key_count && self->ahead.hash != hash;
        if (self->has_ahead) return true;
        gathered *key = find_key(self, self->ahead.key);
        if (!key || !add_piece(self, key, self->ahead.value)) return false;
    }
}

static int next_merged(vk_grouper *self, vk_group *out)
{
    if (self->given == self->key_count && !gather(self)) return -1;
    if (self->key_count == 0) return 0;
    const gathered *next = &self->keys.items[self->given++];
    *out = (vk_group){{.key = vk_value_of(vk_buf_bytes(&next->key)), .paired = true}, next->sides};
    return 1;
}

/* A side that fits the budget may still be too large to decode, so it goes to disk as well. */
static bool store_large_views(vk_grouper *self)
{
    vk_task *task = self->task;
    for (vk_pile *view = self->views; view < self->views + self->side_count; view++) {
        if (VK_UNLIKELY(view->spool)) {
            vk_spool_release(view->spool);
            view->spool = NULL;
            view->extents.count = 0;
        }
        if (VK_LIKELY(view->tail.size <= vk_pile_limit(task))) continue;
        for (vk_cursor values = vk_cursor_over(vk_buf_bytes(&view->tail)); values.left;) {
            const uint8_t *start = values.at;
            while (values.left && values.at - start < VK_BLOCK_TARGET) vk_read_bytes(&values);
            vk_bytes block = {start, (size_t)(values.at - start)};
            if (!vk_pile_store(view, block, &self->spool, task->scratch, &task->err)) return false;
        }
        view->tail.size = 0;
    }
    return true;
}

int vk_grouper_next(vk_grouper *self, vk_group *out)
{
    if (self->runs.ended.count) return next_merged(self, out);
    if (self->given == self->table.entries.count) return 0;
    const vk_entry *entry = view_next_entry(self);
    *out =
        (vk_group){{entry->key, .hash = entry->hash, .paired = true, .hashed = true}, self->views};
    return store_large_views(self) ? 1 : -1;
}

void vk_grouper_free(vk_grouper *self)
{
    if (!self) return;
    for (uint32_t i = 0; i < self->side_count; i++) {
        self->views[i].tail = (vk_buf){0};
        vk_pile_free(&self->views[i]);
        VK_EACH (key, &self->keys) vk_pile_free(&key->sides[i]);
    }
    VK_EACH (key, &self->keys) {
        vk_buf_free(&key->key);
        free(key->sides);
    }
    VK_VEC_FREE(&self->keys);
    free(self->views);
    vk_spool_release(self->spool);
    vk_runs_free(&self->runs);
    vk_table_clear(&self->table);
    vk_budget_release(&self->budget);
    vk_spill_points_free(&self->points);
    vk_batch_free(self->task, &self->batch);
    vk_buf_free(&self->log);
    vk_buf_free(&self->arranged);
    vk_buf_free(&self->scratch);
    free(self);
}
