/* Persisted partitions: a file of blocks, which the first task to need it writes whole. */
#include "ops/operators.h"

#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct cache_stream {
    vk_stream stream;
    const vk_node *node;
    uint32_t partition;
    const char *path;
    int fd;
    vk_extent whole;
    vk_block_reader reader;
} cache_stream;

static int cache_next(vk_stream *stream, vk_record *out)
{
    cache_stream *self = (cache_stream *)stream;
    vk_task *task = stream->task;
    if (vk_is_cancelled(task)) return -1;
    int more = vk_block_reader_next(&self->reader, out, &task->err);
    task->metrics.input_records += more > 0;
    if (more >= 0) return more;
    vk_error_wrap(&task->err, "cached partition %u of RDD %u", self->partition,
                  self->node->shape.id);
    task->host->drop_cached(task, self->node, self->partition);
    return -1;
}

static void cache_close(vk_stream *stream)
{
    cache_stream *self = (cache_stream *)stream;
    if (self->reader.source) self->reader.source->close(self->reader.source);
    vk_block_reader_free(&self->reader);
    if (self->fd >= 0) close(self->fd);
    free(self);
}

/* Leaves `fd` negative if there is no such block, which includes one evicted a moment ago. */
static bool find(cache_stream *self)
{
    vk_task *task = self->stream.task;
    if (!task->host->find_cached(task, self->node, self->partition, &self->path)) return false;
    if (!self->path) return true;
    self->fd = open(self->path, O_RDONLY | O_CLOEXEC);
    if (self->fd < 0 && errno == ENOENT) {
        task->host->drop_cached(task, self->node, self->partition);
        return true;
    }
    struct stat status;
    if (self->fd < 0 || fstat(self->fd, &status) != 0)
        return vk_fail_errno(&task->err, "cannot open %s", self->path);
    self->whole.size = status.st_size;
    task->metrics.input_bytes += status.st_size;
    return true;
}

static bool append(vk_task *task, vk_buf *blocks, void *user)
{
    cache_stream *self = user;
    vk_bytes bytes = vk_buf_bytes(blocks);
    self->whole.size += (int64_t)bytes.size;
    blocks->size = 0;
    return vk_fd_write(self->fd, bytes, self->path, &task->err);
}

static bool fill(cache_stream *self)
{
    vk_task *task = self->stream.task;
    self->path = vk_scratch_path(task);
    self->fd = open(self->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (self->fd < 0) return vk_fail_errno(&task->err, "cannot create %s", self->path);

    vk_buf blocks = {0};
    vk_stream *records = vk_compute(task, self->node, self->partition);
    bool ok = records && vk_write_blocks(records, 0, &blocks, append, self);
    vk_close(records);
    vk_buf_free(&blocks);
    ok = ok &&
         task->host->put_cached(task, self->node, self->partition, self->path, self->whole.size);
    if (!ok) unlink(self->path);
    return ok;
}

vk_stream *vk_open_cached(vk_task *task, const vk_node *node, uint32_t partition)
{
    cache_stream *self = vk_alloc(sizeof *self);
    *self = (cache_stream){{cache_next, cache_close, task}, node, partition, .fd = -1};
    if (!find(self) || (self->fd < 0 && !fill(self))) {
        cache_close(&self->stream);
        return NULL;
    }
    self->reader.source = vk_extent_source(self->fd, self->path, &self->whole, 1);
    return &self->stream;
}
