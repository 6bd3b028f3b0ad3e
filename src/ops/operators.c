#include "ops/operators.h"

#include "base/text/text.h"

#include <inttypes.h>

vk_stream *vk_compute(vk_task *task, const vk_node *node, uint32_t partition)
{
    static vk_opener *const openers[] = {
        [VK_OP_COLLECTION] = vk_open_collection,
        [VK_OP_RANGE] = vk_open_range,
        [VK_OP_FILES] = vk_open_files,
        [VK_OP_CHECKPOINT] = vk_open_checkpoint,
        [VK_OP_TRUNCATED] = vk_open_truncated,
        [VK_OP_CHAIN] = vk_open_chain,
        [VK_OP_CONCAT] = vk_open_concat,
        [VK_OP_ZIP] = vk_open_zip,
        [VK_OP_CARTESIAN] = vk_open_cartesian,
        [VK_OP_SHUFFLE] = vk_open_shuffle,
        [VK_OP_COMBINE] = vk_open_combine,
        [VK_OP_GROUP] = vk_open_group,
        [VK_OP_SORT] = vk_open_sort,
    };
    return openers[node->params.op](task, node, partition);
}

vk_stream *vk_open(vk_task *task, const vk_node *node, uint32_t partition)
{
    const vk_pile *staged = vk_map_get(&task->staged, vk_map_key(node->shape.id, partition));
    if (staged) return vk_open_stash(task, staged);
    return (node->shape.persisted ? vk_open_cached : vk_compute)(task, node, partition);
}

vk_stream *vk_open_input(vk_task *task, const vk_node *node, uint32_t partition, uint32_t index)
{
    vk_partition_ref input = vk_dataset_input(&node->shape, partition, index);
    return vk_open(task, (const vk_node *)input.dataset, input.partition);
}

const char *vk_scratch_path(vk_task *task)
{
    char *path = vk_format("%s/task-%" PRIu64 "-%u", task->scratch, task->id, task->files_made++);
    const char *kept = vk_arena_text(&task->arena, path, strlen(path));
    free(path);
    return kept;
}

int vk_stream_ended(vk_stream *stream, vk_record *out)
{
    (void)stream, (void)out;
    return 0;
}

void vk_unload(const vk_task *task, vk_function **functions, size_t count)
{
    while (count-- > 0)
        if (functions[count]) task->lang->unload(functions[count]);
}

void vk_slot_free(const vk_task *task, vk_slot *slot)
{
    task->lang->clear(slot);
    vk_buf_free(&slot->bytes);
}

bool vk_encode_live(vk_task *task, vk_value *value, vk_buf *storage)
{
    storage->size = 0;
    if (!task->lang->encode(task, *value, storage)) return false;
    *value = vk_value_of(vk_buf_bytes(storage));
    return storage->size <= VK_RECORD_LIMIT ||
           vk_fail(&task->err, VK_LIMIT, "a record takes %s; the limit is %s",
                   vk_show_size((int64_t)storage->size).text, vk_show_size(VK_RECORD_LIMIT).text);
}

void vk_encoder_free(vk_encoder *encoder)
{
    vk_buf_free(&encoder->key);
    vk_buf_free(&encoder->value);
}
