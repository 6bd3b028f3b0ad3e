/* Persisted partitions: a file of blocks, which the first task to need it writes whole.
 *
 * A partition for which the disk has no room goes uncached. Nothing is computed twice for that: the
 * task reads what was written, then the block that was not, and then the rest as it is computed. */
#include "ops/operators.h"

#include "base/io/file.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { HEADROOM_BYTES = 256 << 20, HEADROOM_SHARE = 4, ROOM_CHECK_BYTES = 1 << 20 };

typedef struct cache_stream {
    vk_stream stream;
    const vk_node *node;
    uint32_t partition;
    const char *path;
    int fd;
    vk_extent whole;
    vk_block_reader reader;
    int64_t next_check; /* The size at which the disk's room is next looked at. */

    /* Where it did not fit. */
    bool overflowed;
    vk_buf unwritten;
    vk_stream *rest;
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

static void close_file(cache_stream *self)
{
    if (self->reader.source) self->reader.source->close(self->reader.source);
    vk_block_reader_free(&self->reader);
    self->reader = (vk_block_reader){0};
    if (self->fd >= 0) close(self->fd);
    self->fd = -1;
}

static int overflow_next(vk_stream *stream, vk_record *out)
{
    cache_stream *self = (cache_stream *)stream;
    if (vk_is_cancelled(stream->task)) return -1;
    int more = vk_block_reader_next(&self->reader, out, &stream->task->err);
    if (more == 0 && self->fd >= 0) {
        close_file(self);
        self->reader.blocks = vk_cursor_over(vk_buf_bytes(&self->unwritten));
        more = vk_block_reader_next(&self->reader, out, &stream->task->err);
    }
    return more ? more : self->rest->next(self->rest, out);
}

static void cache_close(vk_stream *stream)
{
    cache_stream *self = (cache_stream *)stream;
    close_file(self);
    vk_close(self->rest);
    vk_buf_free(&self->unwritten);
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

/* Shuffles and spills cannot do without the disk, so a level that asks only for memory leaves them
 * some of it. */
static bool leaves_headroom(cache_stream *self, size_t more_bytes, vk_error *err)
{
    if (self->node->level.disk || self->whole.size < self->next_check) return true;
    self->next_check = self->whole.size + ROOM_CHECK_BYTES;
    struct statvfs disk;
    if (fstatvfs(self->fd, &disk) != 0 || !disk.f_blocks) return true;
    uint64_t headroom = VK_MIN(disk.f_blocks * disk.f_frsize / HEADROOM_SHARE, HEADROOM_BYTES);
    return disk.f_bavail * disk.f_frsize >= headroom + more_bytes ||
           vk_fail(err, VK_IO, "the disk of %s is nearly full", self->stream.task->scratch);
}

static void warn_uncached(const cache_stream *self, const vk_error *why)
{
    static int64_t warned_of = -1; /* Once for each RDD will do. */
    if (warned_of != self->node->shape.id)
        vk_log(VK_LOG_WARN, "Not enough space to cache rdd_%u_%u: %s", self->node->shape.id,
               self->partition, why->message);
    warned_of = self->node->shape.id;
}

static bool append(vk_task *task, vk_buf *blocks, void *user)
{
    (void)task;
    cache_stream *self = user;
    vk_error why;
    self->overflowed = !leaves_headroom(self, blocks->size, &why) ||
                       !vk_fd_write(self->fd, vk_buf_bytes(blocks), self->path, &why);
    if (self->overflowed) {
        warn_uncached(self, &why);
        return false;
    }
    self->whole.size += (int64_t)blocks->size;
    blocks->size = 0;
    return true;
}

static bool create(cache_stream *self)
{
    self->path = vk_scratch_path(self->stream.task);
    self->fd = open(self->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (self->fd >= 0) return true;
    vk_error why;
    vk_fail_errno(&why, "cannot create %s", self->path);
    warn_uncached(self, &why);
    return false;
}

static bool fill(cache_stream *self)
{
    vk_task *task = self->stream.task;
    self->rest = vk_compute(task, self->node, self->partition);
    bool ok = self->rest && vk_write_blocks(self->rest, 0, &self->unwritten, append, self);
    if (self->overflowed) {
        unlink(self->path);
        self->stream.next = overflow_next;
        return true;
    }
    vk_close(self->rest);
    self->rest = NULL;
    vk_buf_free(&self->unwritten);
    ok = ok &&
         task->host->put_cached(task, self->node, self->partition, self->path, self->whole.size);
    if (!ok) unlink(self->path);
    return ok;
}

vk_stream *vk_open_cached(vk_task *task, const vk_node *node, uint32_t partition)
{
    cache_stream *self = vk_alloc(sizeof *self);
    *self = (cache_stream){{cache_next, cache_close, task}, node, partition, .fd = -1};
    bool ok = find(self), is_missing = ok && self->fd < 0;
    if (is_missing && !create(self)) {
        cache_close(&self->stream);
        return vk_compute(task, node, partition);
    }
    if (!ok || (is_missing && !fill(self))) {
        cache_close(&self->stream);
        return NULL;
    }
    self->reader.source = vk_extent_source(self->fd, self->path, &self->whole, 1);
    return &self->stream;
}
