/* A stable sort of one partition. Records are kept encoded. While every key normalises to one
 * kind, bytes are sorted; from the first that does not, the language compares. Both give the same
 * order, so runs that were spilled before the change stay valid. */
#include "data/sort.h"
#include "data/merge.h"
#include "ops/budget.h"
#include "ops/ordering.h"

enum { PREFETCH_DISTANCE = 8 };

typedef struct sort_stream {
    vk_stream stream;
    vk_stream *input;
    vk_ordering ordering;
    bool descending;
    bool by_bytes, has_kind;
    uint64_t kind;
    vk_buf records; /* For each: its normalised key, or an empty one, and then itself. */
    VK_VEC(vk_sort_item) items;
    VK_VEC(vk_value) keys; /* Unless `by_bytes`: owned, and indexed by the items' ranks. */
    size_t given;
    vk_budget budget;
    vk_runs runs;
} sort_stream;

static void read_item(const sort_stream *self, size_t index, vk_record *out)
{
    const vk_sort_item *items = self->items.items;
    if (index + PREFETCH_DISTANCE < self->items.count) {
        const uint8_t *later = self->records.data + items[index + PREFETCH_DISTANCE].handle;
        __builtin_prefetch(later);
        __builtin_prefetch(later + 64);
    }
    vk_cursor in = {self->records.data + items[index].handle,
                    self->records.size - items[index].handle};
    vk_read_bytes(&in);
    vk_record_read(&in, out);
}

static bool keep_key(sort_stream *self, vk_value key)
{
    vk_task *task = self->stream.task;
    vk_value owned;
    if (!task->lang->revive(task, key, &owned)) return false;
    VK_PUSH(&self->keys, owned);
    return true;
}

/* Keeps `key`, and before it the keys of the records that are here already. */
static bool switch_to_comparing(sort_stream *self, vk_value key)
{
    self->by_bytes = false;
    self->budget.has_live_values = true;
    if (!keep_key(self, key)) return false;
    for (size_t i = 0; i < self->items.count; i++) {
        vk_record record;
        read_item(self, i, &record);
        self->items.items[i].rank = i;
        if (!vk_ordering_key(&self->ordering, &record, &key) || !keep_key(self, key)) return false;
    }
    vk_value *keys = self->keys.items, newest = keys[0];
    memmove(keys, keys + 1, self->items.count * sizeof *keys);
    keys[self->items.count] = newest;
    return true;
}

static bool add(sort_stream *self, vk_record *record, vk_encoder *encoder)
{
    vk_value key;
    vk_bytes normal = {0};
    if (!vk_ordering_key(&self->ordering, record, &key)) return false;
    if (self->by_bytes) {
        uint64_t kind = 0;
        int fits = vk_ordering_normalise(&self->ordering, key, &normal, &kind);
        if (fits < 0) return false;
        if (!fits || (self->has_kind && kind != self->kind)) {
            normal.size = 0;
            if (!switch_to_comparing(self, key)) return false;
        }
        self->kind = kind;
        self->has_kind = true;
    } else if (!keep_key(self, key)) {
        return false;
    }
    if (!vk_encode_record(self->stream.task, record, encoder)) return false;
    vk_sort_item item = {self->items.count, self->records.size};
    VK_PUSH(&self->items, item);
    vk_buf_put_bytes(&self->records, normal);
    vk_record_put(&self->records, record);
    return true;
}

static int item_precedes(void *user, const vk_sort_item *a, const vk_sort_item *b)
{
    sort_stream *self = user;
    vk_task *task = self->stream.task;
    if (vk_is_cancelled(task)) return -1;
    return task->lang->less(task, self->keys.items[a->rank], self->keys.items[b->rank]);
}

static void reverse(vk_sort_item *items, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        vk_sort_item item = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = item;
    }
}

/* Reversing before and after keeps a descending sort stable. */
static bool sort_items(sort_stream *self)
{
    vk_sort_item *items = self->items.items;
    size_t count = self->items.count;
    if (self->descending) reverse(items, count);
    if (self->by_bytes)
        vk_sort_by_bytes(items, count, self->records.data);
    else if (!vk_sort_by_comparison(items, count, item_precedes, self))
        return false;
    if (self->descending) reverse(items, count);
    return true;
}

static void drop_records(sort_stream *self)
{
    VK_EACH (key, &self->keys) self->stream.task->lang->release(*key);
    VK_VEC_FREE(&self->keys);
    VK_VEC_FREE(&self->items);
    vk_buf_free(&self->records);
}

static bool spill(sort_stream *self)
{
    int64_t before = self->runs.bytes_written;
    bool ok = sort_items(self);
    for (size_t i = 0; ok && i < self->items.count; i++) {
        vk_record record;
        read_item(self, i, &record);
        ok = vk_runs_add(&self->runs, &record);
    }
    ok = ok && vk_runs_end(&self->runs);
    drop_records(self);
    vk_budget_spilled(&self->budget, self->runs.bytes_written - before);
    return ok;
}

static bool head_arrives(void *user, vk_run_head *head)
{
    sort_stream *self = user;
    vk_task *task = self->stream.task;
    vk_value key;
    if (!vk_ordering_key(&self->ordering, &head->record, &key)) return false;
    if (!self->by_bytes) return task->lang->revive(task, key, &head->live);

    vk_bytes normal = {0};
    uint64_t kind;
    if (vk_ordering_normalise(&self->ordering, key, &normal, &kind) < 0) return false;
    head->rank.size = 0;
    vk_buf_put(&head->rank, normal.data, normal.size);
    return true;
}

static void head_leaves(void *user, vk_run_head *head)
{
    sort_stream *self = user;
    if (!self->by_bytes) self->stream.task->lang->release(head->live);
}

static int head_precedes(void *user, const vk_run_head *a, const vk_run_head *b)
{
    sort_stream *self = user;
    const vk_run_head *low = self->descending ? b : a, *high = self->descending ? a : b;
    if (self->by_bytes)
        return vk_bytes_compare(vk_buf_bytes(&low->rank), vk_buf_bytes(&high->rank)) < 0;
    return self->stream.task->lang->less(self->stream.task, low->live, high->live);
}

static const vk_run_order run_order = {head_arrives, head_leaves, head_precedes};

static bool read_input(sort_stream *self)
{
    vk_encoder encoder = {0};
    vk_record record;
    int more;
    while ((more = self->input->next(self->input, &record)) > 0 && add(self, &record, &encoder)) {
        size_t held = self->records.size + 2 * self->items.count * sizeof(vk_sort_item);
        if (vk_budget_exceeded(&self->budget, held) && !spill(self)) break;
    }
    vk_encoder_free(&encoder);
    return more == 0;
}

static int sorted_next(vk_stream *stream, vk_record *out)
{
    sort_stream *self = (sort_stream *)stream;
    if (vk_is_cancelled(stream->task)) return -1;
    if (self->runs.ended.count) return vk_end_unless(stream, vk_runs_next(&self->runs, out));
    if (self->given == self->items.count) return 0;
    read_item(self, self->given++, out);
    return 1;
}

static int first_next(vk_stream *stream, vk_record *out)
{
    sort_stream *self = (sort_stream *)stream;
    bool ok = read_input(self);
    vk_close(self->input);
    self->input = NULL;
    ok = ok &&
         (self->runs.ended.count ? spill(self) && vk_runs_merge(&self->runs) : sort_items(self));
    if (!ok) return vk_end_unless(stream, -1);
    stream->next = sorted_next;
    return sorted_next(stream, out);
}

static void sort_close(vk_stream *stream)
{
    sort_stream *self = (sort_stream *)stream;
    drop_records(self);
    vk_budget_release(&self->budget);
    vk_runs_free(&self->runs);
    vk_ordering_free(&self->ordering);
    vk_close(self->input);
    free(self);
}

vk_stream *vk_open_sort(vk_task *task, const vk_node *node, uint32_t partition)
{
    sort_stream *self = vk_alloc(sizeof *self);
    *self = (sort_stream){{first_next, sort_close, task},
                          .ordering = {task},
                          .descending = node->params.descending,
                          .by_bytes = true,
                          .budget = {task},
                          .runs = vk_task_runs(task, &run_order, self)};
    if (task->lang->load(task, node->params.functions, partition, &self->ordering.function, 1))
        self->input = vk_open_input(task, node, partition, 0);
    if (self->input) return &self->stream;
    sort_close(&self->stream);
    return NULL;
}
