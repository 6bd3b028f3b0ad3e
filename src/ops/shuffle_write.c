/* A shuffle's map side: choosing each record's reducer, and writing the map output. */
#include "ops/ordering.h"

#include "base/os/clock.h"

typedef struct bound {
    vk_value key;
    bool is_normal;
    vk_bytes normal;
    uint64_t kind;
} bound;

typedef struct placer {
    vk_ordering ordering; /* It holds the function of every placement. */
    const vk_params *params;
    uint32_t partitions;
    uint32_t turn;
    vk_slot slot, bound_slot;
    /* NULL until a search meets it, so that a small task's cost does not grow with the bounds. */
    bound **bounds;
    VK_VEC(vk_value) revived;
} placer;

static bound *prepare_bound(placer *self, size_t index)
{
    vk_task *task = self->ordering.task;
    bound *at = vk_arena_alloc(&task->arena, sizeof *at);
    *at = (bound){vk_value_of(task->program->bounds.items[index])};
    int normal = task->lang->normalise(task, at->key, &self->bound_slot, &at->normal, &at->kind);
    if (normal < 0) return NULL;
    at->is_normal = normal;
    if (normal)
        at->normal.data = (const uint8_t *)vk_arena_text(
            &task->arena, (const char *)at->normal.data, at->normal.size);
    return self->bounds[index] = at;
}

static int is_below(placer *self, bound *at, vk_value key)
{
    vk_task *task = self->ordering.task;
    if (!vk_value_is_live(at->key)) {
        vk_value owned;
        if (!task->lang->revive(task, at->key, &owned)) return -1;
        VK_PUSH(&self->revived, at->key = owned);
    }
    return task->lang->less(task, at->key, key);
}

static bool place_in_range(placer *self, const vk_record *record, uint32_t *out)
{
    vk_value key;
    vk_bytes normal = {0};
    uint64_t kind = 0;
    if (!vk_ordering_key(&self->ordering, record, &key)) return false;
    int is_normal = vk_ordering_normalise(&self->ordering, key, &normal, &kind);
    if (is_normal < 0) return false;

    size_t low = 0, high = self->ordering.task->program->bounds.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        bound *at =
            VK_LIKELY(self->bounds[middle]) ? self->bounds[middle] : prepare_bound(self, middle);
        if (!at) return false;
        int below = is_normal && at->is_normal && at->kind == kind
                        ? vk_bytes_compare(at->normal, normal) < 0
                        : is_below(self, at, key);
        if (below < 0) return false;
        low = below ? middle + 1 : low;
        high = below ? high : middle;
    }
    *out = self->params->descending ? self->partitions - 1 - (uint32_t)low : (uint32_t)low;
    return true;
}

static inline bool place(placer *self, vk_record *record, uint32_t *out)
{
    vk_task *task = self->ordering.task;
    vk_placement placement = (vk_placement)self->params->mode;
    if (placement == VK_PLACE_HASH) {
        if (!vk_keyed(task, record, &self->slot)) return false;
        int64_t remainder = (int64_t)record->hash % self->partitions;
        *out = (uint32_t)(remainder < 0 ? remainder + self->partitions : remainder);
        return true;
    }
    if (placement == VK_PLACE_EVENLY) {
        *out = self->turn;
        self->turn = self->turn + 1 == self->partitions ? 0 : self->turn + 1;
        return true;
    }
    if (!vk_as_pair(task, record, VK_NEED_EXACTLY, &self->slot)) return false;
    if (placement == VK_PLACE_RANGE) return place_in_range(self, record, out);
    return task->lang->place(task, self->ordering.function, record->key, self->partitions, out);
}

static bool write_records(vk_stream *records, placer *places, vk_map_writer *writer)
{
    vk_task *task = records->task;
    vk_encoder encoder = {0};
    vk_record record;
    uint32_t reducer;
    int more;
    while ((more = records->next(records, &record)) > 0 && place(places, &record, &reducer) &&
           vk_encode_record(task, &record, &encoder) &&
           vk_map_writer_add(writer, reducer, &record, &task->err))
        task->metrics.shuffle_write_records++;
    vk_encoder_free(&encoder);
    return more == 0 && vk_is_sound(task);
}

static bool write_output(vk_stream *records, placer *places)
{
    vk_task *task = records->task;
    vk_block_writer blocks = {task->lang->find_parts,
                              vk_conf_bool(task->conf, VK_SET_SHUFFLE_COMPRESS)};
    vk_map_writer *writer = vk_map_writer_open(vk_scratch_path(task), places->partitions,
                                               task->memory_budget / 8, blocks, &task->err);
    bool ok = writer && write_records(records, places, writer);
    int64_t start = vk_steady_ns();
    ok = ok && vk_map_writer_finish(writer, task->map_output_path, &task->map_summary, &task->err);
    vk_map_writer_close(writer);
    task->metrics.shuffle_write_ns = vk_steady_ns() - start;
    VK_EACH (size, &task->map_summary.sizes) task->metrics.shuffle_write_bytes += size->bytes;
    return ok;
}

bool vk_write_shuffle(vk_stream *records)
{
    vk_task *task = records->task;
    const vk_node *shuffle = task->program->shuffle;
    uint32_t partitions = shuffle->shape.partitions;
    /* Maps begin their turns at evenly spread reducers, so that small ones fill them all. */
    uint64_t first_turn =
        (uint64_t)task->partition * partitions / task->program->last->shape.partitions;
    placer places = {{task},
                     &shuffle->params,
                     partitions,
                     (uint32_t)first_turn,
                     .bounds = VK_NEW_ARRAY(bound *, task->program->bounds.count)};

    bool ok = task->lang->load(task, shuffle->params.functions, task->partition,
                               &places.ordering.function, 1) &&
              write_output(records, &places);
    VK_EACH (key, &places.revived) task->lang->release(*key);
    VK_VEC_FREE(&places.revived);
    free(places.bounds);
    vk_slot_free(task, &places.bound_slot);
    vk_slot_free(task, &places.slot);
    vk_ordering_free(&places.ordering);
    return ok;
}
