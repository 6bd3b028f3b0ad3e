/* Operators that put partitions together: one after another, side by side, or each with each. */
#include "ops/operators.h"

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

typedef struct pairing_stream {
    vk_stream stream;
    vk_stream *left, *right;
    vk_slot left_slot, right_slot;
    vk_value current; /* The left record. */
    vk_pile stash;    /* A product's right side. */
} pairing_stream;

static int next_whole(vk_stream *input, vk_slot *slot, vk_value *out)
{
    vk_record record;
    int more = input->next(input, &record);
    if (more <= 0) return more;
    if (record.paired && !input->task->lang->whole(input->task, &record, slot)) return -1;
    *out = record.value;
    return 1;
}

static int zip_next(vk_stream *stream, vk_record *out)
{
    pairing_stream *self = (pairing_stream *)stream;
    *out = (vk_record){.paired = true};
    int left = next_whole(self->left, &self->left_slot, &out->key);
    int right = left < 0 ? -1 : next_whole(self->right, &self->right_slot, &out->value);
    if (right < 0 || left == right) return right;
    vk_fail(&stream->task->err, VK_INVALID,
            "zip needs equally many records in each partition, but the %s RDD ran out first",
            left ? "second" : "first");
    return -1;
}

static int product_next(vk_stream *stream, vk_record *out)
{
    pairing_stream *self = (pairing_stream *)stream;
    for (;;) {
        *out = (vk_record){.key = self->current, .paired = true};
        int more = self->right ? next_whole(self->right, &self->right_slot, &out->value) : 0;
        if (more != 0) return more;
        vk_close(self->right);
        self->right = NULL;
        more = next_whole(self->left, &self->left_slot, &self->current);
        if (more <= 0) return more;
        self->right = vk_open_stash(stream->task, &self->stash);
    }
}

static void pairing_close(vk_stream *stream)
{
    pairing_stream *self = (pairing_stream *)stream;
    vk_slot_free(stream->task, &self->left_slot);
    vk_slot_free(stream->task, &self->right_slot);
    vk_close(self->left);
    vk_close(self->right);
    vk_pile_free(&self->stash);
    free(self);
}

vk_stream *vk_open_zip(vk_task *task, const vk_node *node, uint32_t partition)
{
    pairing_stream *self = VK_NEW(pairing_stream);
    self->stream = (vk_stream){zip_next, pairing_close, task};
    self->left = vk_open_input(task, node, partition, 0);
    if (self->left) self->right = vk_open_input(task, node, partition, 1);
    if (self->right) return &self->stream;
    pairing_close(&self->stream);
    return NULL;
}

vk_stream *vk_open_cartesian(vk_task *task, const vk_node *node, uint32_t partition)
{
    pairing_stream *self = VK_NEW(pairing_stream);
    self->stream = (vk_stream){product_next, pairing_close, task};
    vk_spool *spool = NULL;
    vk_stream *right = vk_open_input(task, node, partition, 1);
    bool stashed = right && vk_stash(right, &spool, &self->stash);
    vk_close(right);
    vk_spool_release(spool);
    if (stashed) self->left = vk_open_input(task, node, partition, 0);
    if (self->left) return &self->stream;
    pairing_close(&self->stream);
    return NULL;
}
