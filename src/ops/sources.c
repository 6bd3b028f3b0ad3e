/* Where records begin: the driver's data, ranges, users' files and checkpoints. */
#include "ops/operators.h"

#include "base/text/utf8.h"
#include "fs/fs.h"
#include "fs/input.h"

static vk_bytes payload_of(const vk_task *task, const vk_node *node, uint32_t partition)
{
    const vk_bytes *payload = vk_map_get(&task->payloads, vk_map_key(node->shape.id, partition));
    return payload ? *payload : (vk_bytes){0};
}

typedef struct block_stream {
    vk_stream stream;
    vk_block_reader reader;
    char *path; /* NULL for blocks in memory. */
} block_stream;

static int blocks_next(vk_stream *stream, vk_record *out)
{
    block_stream *self = (block_stream *)stream;
    if (vk_is_cancelled(stream->task)) return -1;
    int more = vk_block_reader_next(&self->reader, out, &stream->task->err);
    if (more < 0 && self->path) vk_error_wrap(&stream->task->err, "checkpoint %s", self->path);
    return more;
}

static void blocks_close(vk_stream *stream)
{
    block_stream *self = (block_stream *)stream;
    if (self->reader.source) self->reader.source->close(self->reader.source);
    vk_block_reader_free(&self->reader);
    free(self->path);
    free(self);
}

static vk_stream *open_blocks(vk_task *task, vk_block_reader reader, char *path)
{
    block_stream *self = vk_alloc(sizeof *self);
    *self = (block_stream){{blocks_next, blocks_close, task}, reader, path};
    return &self->stream;
}

vk_stream *vk_open_collection(vk_task *task, const vk_node *node, uint32_t partition)
{
    return open_blocks(task, (vk_block_reader){vk_cursor_over(payload_of(task, node, partition))},
                       NULL);
}

vk_stream *vk_open_checkpoint(vk_task *task, const vk_node *node, uint32_t partition)
{
    vk_bytes folder = node->params.data;
    if (folder.size == 0) {
        vk_fail(
            &task->err, VK_NOT_FOUND,
            "partition %u of the local checkpoint of RDD %u is gone: it was unpersisted, or its "
            "executor was lost. checkpoint() would survive that",
            partition, node->shape.id);
        return NULL;
    }
    char *path = vk_format("%.*s/part-%05u", (int)folder.size, folder.data, partition);
    vk_source *source = vk_fs_open(task->conf, path, 0, VK_TO_END, &task->err);
    if (source) return open_blocks(task, (vk_block_reader){.source = source}, path);
    free(path);
    return NULL;
}

/* Its block is not in the cache, so the scheduler must send the lineage after all. */
vk_stream *vk_open_truncated(vk_task *task, const vk_node *node, uint32_t partition)
{
    vk_fail(&task->err, VK_FETCH,
            "cached partition %u of RDD %u is gone, and will be computed from its lineage",
            partition, node->shape.id);
    task->failed_fetch.shuffle_id = VK_NO_SHUFFLE;
    task->failed_fetch.map = task->failed_fetch.reducer = partition;
    return NULL;
}

typedef struct range_stream {
    vk_stream stream;
    uint64_t next, step, left; /* Unsigned, because the step past the end may wrap. */
    vk_slot slot;
} range_stream;

static int range_next(vk_stream *stream, vk_record *out)
{
    range_stream *self = (range_stream *)stream;
    if (self->left == 0) return 0;
    if (vk_is_cancelled(stream->task)) return -1;
    *out = (vk_record){.value = stream->task->lang->from_integer((int64_t)self->next, &self->slot)};
    self->next += self->step;
    self->left--;
    return 1;
}

static void range_close(vk_stream *stream)
{
    vk_slot_free(stream->task, &((range_stream *)stream)->slot);
    free(stream);
}

/* floor(count * index / parts), without overflow. */
static uint64_t cut(uint64_t count, uint64_t index, uint64_t parts)
{
    return count / parts * index + count % parts * index / parts;
}

vk_stream *vk_open_range(vk_task *task, const vk_node *node, uint32_t partition)
{
    const vk_params *range = &node->params;
    uint64_t first = cut(range->count, partition, node->shape.partitions);
    uint64_t end = cut(range->count, partition + 1, node->shape.partitions);
    uint64_t step = (uint64_t)range->step;
    range_stream *self = vk_alloc(sizeof *self);
    *self = (range_stream){
        {range_next, range_close, task}, (uint64_t)range->start + first * step, step, end - first};
    return &self->stream;
}

typedef struct file_stream {
    vk_stream stream;
    vk_input *input;
    vk_entry_form form;
    vk_slot key, value;
    vk_buf name; /* A file's, if that is not valid UTF-8. */
} file_stream;

static bool make_record(file_stream *self, const vk_input_entry *entry, vk_record *out)
{
    vk_task *task = self->stream.task;
    const vk_lang *lang = task->lang;
    vk_entry_form form = self->form;
    out->paired = form != VK_ENTRY_TEXT && form != VK_ENTRY_BYTES;
    out->hashed = false;

    if (form == VK_ENTRY_WRITABLES) {
        vk_writable key, value;
        return vk_input_decode(self->input, entry, &key, &value, &task->err) &&
               lang->from_writable(task, &key, &self->key, &out->key) &&
               lang->from_writable(task, &value, &self->value, &out->value);
    }
    if (form == VK_ENTRY_OFFSET_TEXT)
        out->key = lang->from_integer(entry->offset, &self->key);
    else if (out->paired && !lang->from_bytes(task, vk_utf8_repaired(entry->key, &self->name),
                                              VK_CONTENT_UTF8, &self->key, &out->key))
        return false;
    bool is_text = form != VK_ENTRY_BYTES && form != VK_ENTRY_NAMED_BYTES;
    vk_content content = !is_text       ? VK_CONTENT_BINARY
                         : entry->ascii ? VK_CONTENT_ASCII
                                        : VK_CONTENT_UTF8;
    return lang->from_bytes(task, entry->value, content, &self->value, &out->value);
}

static int files_next(vk_stream *stream, vk_record *out)
{
    file_stream *self = (file_stream *)stream;
    if (vk_is_cancelled(stream->task)) return -1;
    vk_input_entry entry;
    int more = vk_input_next(self->input, &entry, &stream->task->err);
    if (more <= 0) return vk_end_unless(stream, more);
    stream->task->metrics.input_records++;
    return make_record(self, &entry, out) ? 1 : -1;
}

bool vk_count_file_entries(vk_stream *stream, uint64_t *count, int *more)
{
    file_stream *self = (file_stream *)stream;
    /* Decoding a Writable can fail, and a count must fail with it. */
    if (stream->next != files_next || self->form == VK_ENTRY_WRITABLES) return false;
    vk_task *task = stream->task;
    vk_input_entry entry;
    while ((*more = vk_is_cancelled(task) ? -1 : vk_input_next(self->input, &entry, &task->err)) >
           0)
        *count += 1 + vk_input_pass(self->input);
    task->metrics.input_records += (int64_t)*count;
    return true;
}

static void note_last_read(const file_stream *self)
{
    vk_buf *notes = &self->stream.task->last_read;
    size_t before = notes->size;
    vk_buf_puts(notes, "\nThe task had last read ");
    if (!vk_input_describe_entry(self->input, notes)) notes->size = before;
}

static void files_close(vk_stream *stream)
{
    file_stream *self = (file_stream *)stream;
    if (stream->task->err.code == VK_USER) note_last_read(self);
    stream->task->metrics.input_bytes += vk_input_bytes_read(self->input);
    vk_input_close(self->input);
    vk_slot_free(stream->task, &self->key);
    vk_slot_free(stream->task, &self->value);
    vk_buf_free(&self->name);
    free(self);
}

vk_stream *vk_open_files(vk_task *task, const vk_node *node, uint32_t partition)
{
    vk_input *input = vk_input_open(task->conf, payload_of(task, node, partition), &task->err);
    if (!input) return NULL;
    file_stream *self = vk_alloc(sizeof *self);
    *self = (file_stream){{files_next, files_close, task}, input, (vk_entry_form)node->params.mode};
    return &self->stream;
}
