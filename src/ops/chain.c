/* Narrow steps. Neighbouring per-record steps are fused into one loop, however many there are;
 * each per-partition step is a stream of its own between such loops. */
#include "ops/operators.h"

typedef struct step {
    vk_step kind;
    vk_function *function;
    vk_slot slot;
    vk_record expanding;
    struct step *outer; /* The expansion that was open when this one began. */
} step;

/* Some neighbouring steps of a chain. A link owns its input, so closing the
 * last closes each in turn, and every function is unloaded before the stream that it reads. */
typedef struct chain_link {
    vk_stream stream;
    vk_stream *input;
    step *innermost; /* The open expansion whose records come next. */
    step *end;
    step steps[];
} chain_link;

static void put_value(vk_record *record, const vk_record *pair)
{
    vk_value value = record->value;
    *record = *pair;
    record->value = value;
}

static bool map_value(vk_task *task, step *at, vk_record *record)
{
    if (!vk_as_pair(task, record, VK_NEED_BOTH, &at->slot)) return false;
    if (!at->function) return true;
    vk_record result = {.value = record->value};
    if (!task->lang->map(task, at->function, &result)) return false;
    record->value = result.value;
    return true;
}

static bool key_by(vk_task *task, step *at, vk_record *record)
{
    if (!task->lang->whole(task, record, &at->slot)) return false;
    vk_record key = *record;
    if (!task->lang->map(task, at->function, &key)) return false;
    *record = (vk_record){.key = key.value, .value = record->value, .paired = true};
    return true;
}

static bool begin_expansion(chain_link *self, step *at, vk_record *record)
{
    vk_task *task = self->stream.task;
    if (at->kind == VK_STEP_FLAT_MAP_VALUES) {
        if (!vk_as_pair(task, record, VK_NEED_BOTH, &at->slot)) return false;
        at->expanding = *record;
        record->paired = record->hashed = false;
    }
    if (!task->lang->expand(task, at->function, record)) return false;
    at->outer = self->innermost;
    self->innermost = at;
    return true;
}

/* Returns 1 if the record goes on, 0 if it does not, or -1. */
static inline int apply(chain_link *self, step *at, vk_record *record)
{
    vk_task *task = self->stream.task;
    switch (at->kind) {
    case VK_STEP_MAP: return task->lang->map(task, at->function, record) ? 1 : -1;
    case VK_STEP_FILTER: return task->lang->test(task, at->function, record);
    case VK_STEP_FLAT_MAP:
    case VK_STEP_FLAT_MAP_VALUES: return begin_expansion(self, at, record) ? 0 : -1;
    case VK_STEP_MAP_VALUES: return map_value(task, at, record) ? 1 : -1;
    case VK_STEP_KEY_BY: return key_by(task, at, record) ? 1 : -1;
    case VK_STEP_AS_KEY:
        if (record->paired && !task->lang->whole(task, record, &at->slot)) return -1;
        *record = (vk_record){.key = record->value, .value = task->lang->nothing, .paired = true};
        return 1;
    case VK_STEP_KEYS:
        if (!vk_as_pair(task, record, VK_NEED_KEY, &at->slot)) return -1;
        record->value = record->key;
        break;
    case VK_STEP_VALUES:
        if (!vk_as_pair(task, record, VK_NEED_VALUE, &at->slot)) return -1;
        break;
    case VK_STEP_PARTITION:
    case VK_STEP_INDEXED_PARTITION: VK_ASSERT(false);
    }
    record->paired = record->hashed = false;
    return 1;
}

static int fused_next(vk_stream *stream, vk_record *out)
{
    chain_link *self = (chain_link *)stream;
    vk_task *task = stream->task;
    for (;;) {
        step *at = self->innermost;
        int more;
        if (at) {
            more = task->lang->next(task, at->function, out);
            if (more == 0) self->innermost = at->outer;
            if (more > 0 && at->kind == VK_STEP_FLAT_MAP_VALUES) put_value(out, &at->expanding);
            if (vk_is_cancelled(task)) return -1; /* An expansion may be endless. */
            at++;
        } else {
            more = self->input->next(self->input, out);
            if (more == 0) return 0;
            at = self->steps;
        }
        while (more > 0 && at != self->end) more = apply(self, at++, out);
        if (more != 0) return more;
    }
}

static int partition_next(vk_stream *stream, vk_record *out)
{
    if (vk_is_cancelled(stream->task)) return -1;
    return stream->task->lang->next(stream->task, ((chain_link *)stream)->steps[0].function, out);
}

static void link_close(vk_stream *stream)
{
    chain_link *self = (chain_link *)stream;
    for (step *at = self->end; at-- != self->steps;) {
        vk_unload(stream->task, &at->function, 1);
        vk_slot_free(stream->task, &at->slot);
    }
    vk_close(self->input);
    free(self);
}

static bool is_per_partition(uint8_t kind)
{
    return kind == VK_STEP_PARTITION || kind == VK_STEP_INDEXED_PARTITION;
}

/* Takes the input and the functions, even when it fails. */
static vk_stream *add_link(vk_stream *input, const uint8_t *kinds, vk_function **functions,
                           size_t count)
{
    vk_task *task = input->task;
    chain_link *self = vk_zalloc(1, sizeof *self + count * sizeof(step));
    self->stream = (vk_stream){fused_next, link_close, task};
    self->input = input;
    self->end = self->steps + count;
    for (size_t i = 0; i < count; i++) self->steps[i] = (step){(vk_step)kinds[i], functions[i]};
    if (!is_per_partition(kinds[0])) return &self->stream;

    self->stream.next = partition_next;
    if (task->lang->enter(task, functions[0], input, kinds[0] == VK_STEP_INDEXED_PARTITION))
        return &self->stream;
    link_close(&self->stream);
    return NULL;
}

vk_stream *vk_open_chain(vk_task *task, const vk_node *node, uint32_t partition)
{
    const uint8_t *kinds = node->params.data.data;
    size_t count = node->params.data.size, done = 0;
    vk_function **functions = VK_NEW_ARRAY(vk_function *, count);
    vk_stream *stream = NULL;
    if (task->lang->load(task, node->params.functions, partition, functions, count))
        stream = vk_open_input(task, node, partition, 0);

    for (size_t end; stream && done < count; done = end) {
        end = done + 1;
        while (!is_per_partition(kinds[done]) && end < count && !is_per_partition(kinds[end]))
            end++;
        stream = add_link(stream, kinds + done, functions + done, end - done);
    }
    vk_unload(task, functions + done, count - done);
    free(functions);
    return stream;
}
