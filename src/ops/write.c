/* Where records end, other than in a shuffle: in blocks, or in a part of the user's output. */
#include "ops/operators.h"

#include "fs/output.h"

bool vk_write_blocks(vk_stream *records, uint64_t limit, vk_buf *out, vk_block_drain *drain,
                     void *user)
{
    vk_task *task = records->task;
    const vk_lang *lang = task->lang;
    /* The rest of a task must share alike whether it fills a cache or finds it full. */
    if (lang->begin_sharing) lang->begin_sharing(task);
    vk_encoder encoder = {0};
    vk_block_writer writer = {lang->find_parts};
    vk_open_block block = vk_block_open(out);
    vk_record record;
    int more;
    while ((more = records->next(records, &record)) > 0 &&
           vk_encode_record(task, &record, &encoder)) {
        vk_record_put(out, &record);
        vk_block_added(&writer, &block, vk_record_content_size(&record));
        if (--limit == 0) {
            more = 0;
            break;
        }
        if (!vk_block_is_full(&block)) continue;
        vk_block_close(&writer, &block);
        bool drained = drain(task, out, user);
        block = vk_block_open(out);
        if (!drained) break;
    }
    vk_block_close(&writer, &block);
    vk_block_writer_free(&writer);
    vk_encoder_free(&encoder);
    if (lang->end_sharing) lang->end_sharing();
    return more == 0 && vk_is_sound(task) && drain(task, out, user);
}

static bool drain_to_part(vk_task *task, vk_buf *blocks, void *part)
{
    vk_bytes bytes = vk_buf_bytes(blocks);
    blocks->size = 0;
    return vk_part_write(part, bytes, &task->err);
}

static bool write_pair(vk_task *task, vk_part *part, vk_record *record, vk_slot *slot,
                       vk_arena *arena)
{
    vk_writable key, value;
    vk_arena_reset(arena);
    return vk_as_pair(task, record, VK_NEED_EXACTLY, slot) &&
           task->lang->to_writable(task, record->key, arena, &key) &&
           task->lang->to_writable(task, record->value, arena, &value) &&
           vk_part_write_pair(part, &key, &value, &task->err);
}

static bool write_entries(vk_stream *records, vk_part *part)
{
    vk_task *task = records->task;
    vk_goal_kind kind = task->program->goal.kind;
    vk_slot slot = {0};
    vk_arena arena = {0};
    vk_record record;
    vk_bytes line;
    int more = 0;
    bool ok = true;
    while (ok && (more = records->next(records, &record)) > 0) {
        task->metrics.output_records++;
        if (kind == VK_GOAL_SAVE_SEQUENCE)
            ok = write_pair(task, part, &record, &slot, &arena);
        else if (!task->lang->to_line(task, &record, &slot, &line))
            ok = false;
        else if (kind == VK_GOAL_SAVE_PICKLES)
            ok = vk_part_write_pickle(part, line, &task->err);
        else
            ok = vk_part_write_line(part, line, &task->err);
    }
    vk_slot_free(task, &slot);
    vk_arena_free(&arena);
    return more == 0 && vk_is_sound(task);
}

bool vk_write_part(vk_stream *records)
{
    vk_task *task = records->task;
    const vk_goal *goal = &task->program->goal;
    vk_part *part = vk_part_open(task->conf, goal->output, task->partition, task->id, &task->err);
    if (!part) return false;

    vk_buf blocks = {0};
    bool ok = goal->kind == VK_GOAL_SAVE_RECORDS
                  ? vk_write_blocks(records, 0, &blocks, drain_to_part, part)
                  : write_entries(records, part);
    ok = ok && vk_part_finish(part, &task->result, &task->err);
    task->metrics.output_bytes = vk_part_bytes_written(part);
    vk_part_close(part);
    vk_buf_free(&blocks);
    return ok;
}
