/* What is made of each key's values: groups, joins, and the set operations. */
#include "ops/grouper.h"
#include "ops/pairer.h"

typedef struct group_stream {
    vk_stream stream;
    const vk_node *node;
    uint32_t partition;
    vk_grouping grouping;
    vk_grouper *grouper;
    vk_group group;
    vk_slot *slots; /* One for each side, and one for their tuple. */
    vk_value *items;
    vk_pile_reader left;
    vk_pairer pairer; /* Of a join. */
} group_stream;

static int next_group(group_stream *self)
{
    if (vk_is_cancelled(self->stream.task)) return -1;
    return vk_end_unless(&self->stream, vk_grouper_next(self->grouper, &self->group));
}

static int groups_next(vk_stream *stream, vk_record *out)
{
    group_stream *self = (group_stream *)stream;
    vk_task *task = stream->task;
    uint32_t sides = self->node->shape.parent_count;
    int more = next_group(self);
    if (more <= 0) return more;
    for (uint32_t i = 0; i < sides; i++)
        if (!task->lang->group(task, &self->group.sides[i], &self->slots[i], &self->items[i]))
            return -1;
    *out = self->group.record;
    out->value = self->items[0];
    if (self->grouping == VK_GROUP_VALUES) return 1;
    return task->lang->tuple(task, self->items, sides, &self->slots[sides], &out->value) ? 1 : -1;
}

static bool is_wanted(vk_grouping grouping, bool has_left, bool has_right)
{
    switch (grouping) {
    case VK_JOIN_INNER:
    case VK_JOIN_INTERSECT: return has_left && has_right;
    case VK_JOIN_LEFT: return has_left;
    case VK_JOIN_RIGHT: return has_right;
    case VK_JOIN_SUBTRACT: return !has_right;
    case VK_JOIN_FULL:
    case VK_GROUP_VALUES:
    case VK_GROUP_SIDES: break;
    }
    return true;
}

static int next_wanted_group(group_stream *self)
{
    int more;
    while ((more = next_group(self)) > 0)
        if (is_wanted(self->grouping, self->group.sides[0].count, self->group.sides[1].count))
            break;
    return more;
}

/* The next left value, of this key or a later one; `nothing` stands for an empty side. */
static int next_left(group_stream *self, vk_value *out)
{
    vk_task *task = self->stream.task;
    int more = vk_pile_next_value(&self->left, out, &task->err);
    if (more != 0) return more;
    more = next_wanted_group(self);
    if (more <= 0) return more;
    const vk_pile *sides = self->group.sides;
    if (!vk_pairer_set_right(&self->pairer, &sides[1], sides[0].count > 1)) return -1;
    *out = task->lang->nothing;
    vk_pile_reader_start(&self->left, &sides[0]);
    return vk_pile_next_value(&self->left, out, &task->err) < 0 ? -1 : 1;
}

static int join_next(vk_stream *stream, vk_record *out)
{
    group_stream *self = (group_stream *)stream;
    vk_task *task = stream->task;
    vk_value *pair = self->items;
    if (vk_is_cancelled(task)) return -1;
    int more = vk_pairer_next(&self->pairer, &pair[1]);
    if (more == 0) {
        more = next_left(self, &pair[0]);
        if (more <= 0) return more;
        if (!vk_pairer_set_left(&self->pairer, pair[0])) return -1;
        pair[0] = self->pairer.left;
        pair[1] = task->lang->nothing;
        more = vk_pairer_next(&self->pairer, &pair[1]);
    }
    *out = self->group.record;
    return more >= 0 && task->lang->tuple(task, pair, 2, self->slots, &out->value) ? 1 : -1;
}

static int subtract_next(vk_stream *stream, vk_record *out)
{
    group_stream *self = (group_stream *)stream;
    int more = next_left(self, self->items);
    *out = self->group.record;
    out->value = self->items[0];
    return more;
}

static int intersect_next(vk_stream *stream, vk_record *out)
{
    group_stream *self = (group_stream *)stream;
    int more = next_wanted_group(self);
    *out = self->group.record;
    out->value = stream->task->lang->nothing;
    return more;
}

static int first_next(vk_stream *stream, vk_record *out)
{
    group_stream *self = (group_stream *)stream;
    for (uint32_t side = 0; side < self->node->shape.parent_count; side++) {
        vk_stream *pairs = vk_open_input(stream->task, self->node, self->partition, side);
        bool added = pairs && vk_grouper_add(self->grouper, side, pairs);
        vk_close(pairs);
        if (!added) return vk_end_unless(stream, -1);
    }
    if (!vk_grouper_finish(self->grouper)) return vk_end_unless(stream, -1);

    stream->next = join_next;
    if (self->grouping <= VK_GROUP_SIDES) stream->next = groups_next;
    if (self->grouping == VK_JOIN_SUBTRACT) stream->next = subtract_next;
    if (self->grouping == VK_JOIN_INTERSECT) stream->next = intersect_next;
    return stream->next(stream, out);
}

static void group_close(vk_stream *stream)
{
    group_stream *self = (group_stream *)stream;
    for (uint32_t i = 0; i <= self->node->shape.parent_count; i++)
        vk_slot_free(stream->task, &self->slots[i]);
    vk_pile_reader_free(&self->left);
    vk_pairer_free(&self->pairer);
    vk_grouper_free(self->grouper);
    free(self->slots);
    free(self->items);
    free(self);
}

vk_stream *vk_open_group(vk_task *task, const vk_node *node, uint32_t partition)
{
    uint32_t sides = node->shape.parent_count;
    group_stream *self = vk_alloc(sizeof *self);
    *self = (group_stream){{first_next, group_close, task},
                           node,
                           partition,
                           (vk_grouping)node->params.mode,
                           vk_grouper_create(task, node, partition),
                           .slots = VK_NEW_ARRAY(vk_slot, (size_t)sides + 1),
                           .items = VK_NEW_ARRAY(vk_value, sides),
                           .pairer = {task, .spares_slight = true}};
    return &self->stream;
}
