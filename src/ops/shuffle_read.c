/* A shuffle's reduce side: the records that each map left for one reducer, in map order.
 * Whatever goes wrong with a map's blocks is a fetch failure, so that the map runs again. */
#include "ops/operators.h"

#include "base/io/file.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct shuffle_stream {
    vk_stream stream;
    uint32_t shuffle_id, reducer;
    const vk_segment *current, *next, *end;
    int fd;
    vk_block_reader reader;
} shuffle_stream;

static void close_source(shuffle_stream *self)
{
    if (self->reader.source) self->reader.source->close(self->reader.source);
    self->reader.source = NULL;
}

static bool open_next_segment(shuffle_stream *self)
{
    vk_task *task = self->stream.task;
    const vk_segment *previous = self->current, *segment = self->current = self->next++;
    bool same_map = previous && previous->map == segment->map;
    vk_task_metrics *metrics = &task->metrics;
    *(segment->remote ? &metrics->shuffle_remote_blocks : &metrics->shuffle_local_blocks) +=
        !same_map;
    *(segment->remote ? &metrics->shuffle_remote_bytes : &metrics->shuffle_local_bytes) +=
        segment->extent.size;

    close_source(self);
    if (segment->data) {
        self->reader.blocks =
            vk_cursor_over((vk_bytes){segment->data, (size_t)segment->extent.size});
        return true;
    }
    if (!previous || !previous->path || strcmp(previous->path, segment->path) != 0) {
        if (self->fd >= 0) close(self->fd);
        self->fd = open(segment->path, O_RDONLY | O_CLOEXEC);
    }
    if (self->fd < 0) return vk_fail_errno(&task->err, "cannot open %s", segment->path);
    self->reader.source = vk_extent_source(self->fd, segment->path, &segment->extent, 1);
    return true;
}

static int fail_fetch(shuffle_stream *self)
{
    vk_task *task = self->stream.task;
    vk_error_wrap(&task->err, "the output of map %u of shuffle %u", self->current->map,
                  self->shuffle_id);
    task->err.code = VK_FETCH;
    task->failed_fetch.shuffle_id = self->shuffle_id;
    task->failed_fetch.map = self->current->map;
    task->failed_fetch.reducer = self->reducer;
    return vk_end_unless(&self->stream, -1);
}

static int shuffle_next(vk_stream *stream, vk_record *out)
{
    shuffle_stream *self = (shuffle_stream *)stream;
    vk_task *task = stream->task;
    if (vk_is_cancelled(task)) return -1;
    int more;
    while ((more = vk_block_reader_next(&self->reader, out, &task->err)) == 0) {
        if (self->next == self->end) return 0;
        if (!open_next_segment(self)) return fail_fetch(self);
    }
    if (more < 0) return fail_fetch(self);
    task->metrics.shuffle_read_records++;
    return 1;
}

static void shuffle_close(vk_stream *stream)
{
    shuffle_stream *self = (shuffle_stream *)stream;
    close_source(self);
    if (self->fd >= 0) close(self->fd);
    vk_block_reader_free(&self->reader);
    free(self);
}

vk_stream *vk_open_shuffle(vk_task *task, const vk_node *node, uint32_t partition)
{
    const vk_segment *segments = NULL;
    size_t count = 0;
    if (!task->host->shuffle_input(task, node->shape.shuffle_id, partition, &segments, &count))
        return NULL;
    shuffle_stream *self = vk_alloc(sizeof *self);
    *self = (shuffle_stream){{shuffle_next, shuffle_close, task},
                             node->shape.shuffle_id,
                             partition,
                             .next = segments,
                             .end = count ? segments + count : segments,
                             .fd = -1};
    return &self->stream;
}
