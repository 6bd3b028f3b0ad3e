/* Partitions that a task computes once and keeps for its own use. Among them are the staged
 * nodes of a very deep lineage: each is computed when those below it are at hand, so that no
 * stack grows with the lineage. */
#include "ops/budget.h"
#include "ops/operators.h"

bool vk_stash_added(vk_task *task, vk_spool **spool, vk_pile *pile)
{
    pile->count++;
    size_t limit = pile->spool ? VK_BLOCK_TARGET : vk_pile_limit(task);
    return pile->tail.size <= limit || vk_pile_flush(pile, spool, task->scratch, &task->err);
}

static bool stash(vk_stream *records, vk_spool **spool, vk_pile *pile)
{
    vk_task *task = records->task;
    vk_encoder encoder = {0};
    vk_record record;
    int more;
    while ((more = records->next(records, &record)) > 0 &&
           vk_encode_record(task, &record, &encoder)) {
        vk_record_put(&pile->tail, &record);
        if (!vk_stash_added(task, spool, pile)) break;
    }
    vk_encoder_free(&encoder);
    return more == 0;
}

typedef struct stash_stream {
    vk_stream stream;
    vk_pile_reader reader;
} stash_stream;

static int stash_next(vk_stream *stream, vk_record *out)
{
    if (vk_is_cancelled(stream->task)) return -1;
    return vk_pile_next_record(&((stash_stream *)stream)->reader, out, &stream->task->err);
}

static void stash_close(vk_stream *stream)
{
    vk_pile_reader_free(&((stash_stream *)stream)->reader);
    free(stream);
}

vk_stream *vk_open_stash(vk_task *task, const vk_pile *pile)
{
    stash_stream *self = VK_NEW(stash_stream);
    self->stream = (vk_stream){stash_next, stash_close, task};
    vk_pile_reader_start(&self->reader, pile);
    return &self->stream;
}

/* There can be hundreds, so only the smallest stay in memory. */
static bool stage(vk_task *task, vk_partition_ref at, vk_spool **spool)
{
    vk_pile *pile = VK_NEW(vk_pile);
    vk_stream *records = vk_open(task, (const vk_node *)at.dataset, at.partition);
    bool ok = records && stash(records, spool, pile);
    vk_close(records);
    if (ok && pile->tail.capacity > VK_BLOCK_TARGET) {
        ok = vk_pile_flush(pile, spool, task->scratch, &task->err);
        vk_buf_free(&pile->tail);
    }
    vk_map_put(&task->staged, vk_map_key(at.dataset->id, at.partition), pile);
    return ok;
}

typedef struct visit {
    vk_partition_ref at;
    uint32_t next_input, inputs;
} visit;

/* What lies behind a cached partition is not needed. */
static bool begin_visit(vk_task *task, vk_partition_ref at, visit *out)
{
    const char *cached = NULL;
    if (at.dataset->persisted &&
        !task->host->find_cached(task, (const vk_node *)at.dataset, at.partition, &cached))
        return false;
    *out = (visit){at, 0, cached ? 0 : vk_dataset_input_count(at.dataset, at.partition)};
    return true;
}

bool vk_stage_ahead(vk_task *task)
{
    VK_VEC(visit) path = {0};
    vk_map seen = {0};
    vk_spool *spool = NULL;
    VK_PUSH(&path, (visit){0});
    bool ok = begin_visit(task, (vk_partition_ref){&task->program->last->shape, task->partition},
                          path.items);
    while (ok && path.count) {
        visit *top = &VK_LAST(&path);
        if (top->next_input == top->inputs) {
            if (((const vk_node *)top->at.dataset)->staged) ok = stage(task, top->at, &spool);
            path.count--;
            continue;
        }
        vk_partition_ref input =
            vk_dataset_input(top->at.dataset, top->at.partition, top->next_input++);
        if (vk_map_put(&seen, vk_map_key(input.dataset->id, input.partition), &seen)) continue;
        VK_PUSH(&path, (visit){0});
        ok = begin_visit(task, input, &VK_LAST(&path));
    }
    vk_spool_release(spool);
    vk_map_free(&seen);
    VK_VEC_FREE(&path);
    return ok;
}

void vk_unstage(vk_task *task)
{
    VK_MAP_EACH (slot, &task->staged) {
        vk_pile_free(slot->value);
        free(slot->value);
    }
    vk_map_free(&task->staged);
}
