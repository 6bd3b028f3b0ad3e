/* Operators that put partitions together: one after another, side by side, or each with each. */
#include "ops/pairer.h"

typedef struct concat_stream {
    vk_stream stream;
    const vk_node *node;
    uint32_t partition, opened, count;
    vk_stream *current;
} concat_stream;

static int concat_next(vk_stream *stream, vk_record *out)
{
    concat_stream *self = (concat_stream *)stream;
    for (;;) {
        int more = self->current ? self->current->next(self->current, out) : 0;
        if (more != 0 || self->opened == self->count) return more;
        vk_close(self->current);
        self->current = vk_open_input(stream->task, self->node, self->partition, self->opened++);
        if (!self->current) return -1;
    }
}

static void concat_close(vk_stream *stream)
{
    vk_close(((concat_stream *)stream)->current);
    free(stream);
}

vk_stream *vk_open_concat(vk_task *task, const vk_node *node, uint32_t partition)
{
    uint32_t count = vk_dataset_input_count(&node->shape, partition);
    if (count == 1) return vk_open_input(task, node, partition, 0);
    concat_stream *self = vk_alloc(sizeof *self);
    *self = (concat_stream){{concat_next, concat_close, task}, node, partition, 0, count};
    return &self->stream;
}

static int next_whole(vk_stream *input, vk_slot *slot, vk_value *out)
{
    vk_record record;
    int more = input->next(input, &record);
    if (more <= 0) return more;
    if (record.paired && !input->task->lang->whole(input->task, &record, slot)) return -1;
    *out = record.value;
    return 1;
}

typedef struct zip_stream {
    vk_stream stream;
    vk_stream *left, *right;
    vk_slot left_slot, right_slot;
} zip_stream;

static int zip_next(vk_stream *stream, vk_record *out)
{
    zip_stream *self = (zip_stream *)stream;
    *out = (vk_record){.paired = true};
    int left = next_whole(self->left, &self->left_slot, &out->key);
    int right = left < 0 ? -1 : next_whole(self->right, &self->right_slot, &out->value);
    if (right < 0 || left == right) return right;
    vk_fail(&stream->task->err, VK_INVALID,
            "zip needs equally many records in each partition, but the %s RDD ran out first",
            left ? "second" : "first");
    return -1;
}

static void zip_close(vk_stream *stream)
{
    zip_stream *self = (zip_stream *)stream;
    vk_slot_free(stream->task, &self->left_slot);
    vk_slot_free(stream->task, &self->right_slot);
    vk_close(self->left);
    vk_close(self->right);
    free(self);
}

vk_stream *vk_open_zip(vk_task *task, const vk_node *node, uint32_t partition)
{
    zip_stream *self = VK_NEW(zip_stream);
    self->stream = (vk_stream){zip_next, zip_close, task};
    self->left = vk_open_input(task, node, partition, 0);
    if (self->left) self->right = vk_open_input(task, node, partition, 1);
    if (self->right) return &self->stream;
    zip_close(&self->stream);
    return NULL;
}

typedef struct product_stream {
    vk_stream stream;
    vk_stream *left;
    vk_pile right;
    vk_slot slot;
    vk_pairer pairer;
} product_stream;

static int product_next(vk_stream *stream, vk_record *out)
{
    product_stream *self = (product_stream *)stream;
    vk_pairer *pairer = &self->pairer;
    if (vk_is_cancelled(stream->task)) return -1;
    vk_value left, right;
    int more;
    while ((more = vk_pairer_next(pairer, &right)) == 0) {
        more = next_whole(self->left, &self->slot, &left);
        if (more <= 0) return more;
        if (!pairer->right && !vk_pairer_set_right(pairer, &self->right, true)) return -1;
        if (!vk_pairer_set_left(pairer, left)) return -1;
    }
    if (more > 0) *out = (vk_record){pairer->left, right, .paired = true};
    return more;
}

static void product_close(vk_stream *stream)
{
    product_stream *self = (product_stream *)stream;
    vk_pairer_free(&self->pairer);
    vk_slot_free(stream->task, &self->slot);
    vk_close(self->left);
    vk_pile_free(&self->right);
    free(self);
}

static bool gather_right(product_stream *self, vk_stream *records)
{
    vk_task *task = records->task;
    vk_spool *spool = NULL;
    vk_buf encoded = {0};
    vk_value value;
    int more;
    while ((more = next_whole(records, &self->slot, &value)) > 0 &&
           vk_encode(task, &value, &encoded)) {
        vk_buf_put_bytes(&self->right.tail, vk_value_bytes(value));
        if (!vk_stash_added(task, &spool, &self->right)) break;
    }
    vk_buf_free(&encoded);
    vk_spool_release(spool);
    return more == 0;
}

vk_stream *vk_open_cartesian(vk_task *task, const vk_node *node, uint32_t partition)
{
    product_stream *self = vk_alloc(sizeof *self);
    *self = (product_stream){{product_next, product_close, task}, .pairer = {task}};
    vk_stream *right = vk_open_input(task, node, partition, 1);
    bool gathered = right && gather_right(self, right);
    vk_close(right);
    if (gathered) self->left = vk_open_input(task, node, partition, 0);
    if (self->left) return &self->stream;
    product_close(&self->stream);
    return NULL;
}
