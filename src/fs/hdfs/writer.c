/* Writes a file to HDFS. A small one is held whole, so that it can be written anew after any
 * failure. A large one is streamed. A flush closes the file, and later bytes are appended. */
#include "fs/hdfs/webhdfs.h"

#include "fs/hadoop_conf.h"

#include <stdio.h>

enum { HOLD_BYTES = 16 << 20 };

typedef struct writer {
    vk_sink sink;
    vk_webhdfs hdfs;
    char *path, *replication, *block_size;
    vk_hdfs_permission permission;
    bool make_folders, created, outgrown, broken;
    vk_buf held;
    size_t stored;        /* How much of `held` the file has. */
    vk_http_reply upload; /* While streaming, it has a stream. */
} writer;

static vk_webhdfs_request creation(const writer *self)
{
    return (vk_webhdfs_request){"PUT",
                                self->path,
                                "CREATE",
                                {"overwrite", "true", "createparent",
                                 self->make_folders ? "true" : "false", "replication",
                                 self->replication, "blocksize", self->block_size,
                                 VK_HDFS_PERMISSION_QUERY(self->permission)},
                                vk_buf_bytes(&self->held)};
}

/* Nobody knows how much of a failed one arrived. */
static vk_webhdfs_request addition(const writer *self, vk_bytes bytes)
{
    return (vk_webhdfs_request){"POST", self->path, "APPEND", .body = bytes, .once = bytes.size};
}

static bool store_held(writer *self, vk_error *err)
{
    if (self->created && self->stored == self->held.size) return true;
    vk_cursor news = vk_cursor_over(vk_buf_bytes(&self->held));
    vk_read_raw(&news, self->stored);
    vk_webhdfs_request append = addition(self, (vk_bytes){news.at, news.left});
    vk_webhdfs_request create = creation(self);
    self->stored = self->held.size;
    self->created = (self->created && vk_webhdfs_write(&self->hdfs, &append, &(vk_error){0})) ||
                    vk_webhdfs_write(&self->hdfs, &create, err);
    return self->created;
}

static bool stream(writer *self, vk_bytes bytes, vk_error *err)
{
    if (!self->upload.stream) {
        vk_webhdfs_request request =
            self->outgrown ? addition(self, (vk_bytes){0}) : creation(self);
        if (!vk_webhdfs_begin(&self->hdfs, &request, &self->upload, err)) return false;
        self->outgrown = true;
        vk_buf_free(&self->held);
    }
    return vk_webhdfs_send(&self->hdfs, bytes, &self->upload, err) ||
           vk_error_wrap(err, "%s", self->path);
}

static bool end_stream(writer *self, vk_error *err)
{
    bool ok = !self->upload.stream || vk_webhdfs_end(&self->hdfs, &self->upload, err);
    vk_http_reply_free(&self->upload);
    return ok || vk_error_wrap(err, "%s", self->path);
}

static bool check_sound(const writer *self, vk_error *err)
{
    return !self->broken || vk_fail(err, VK_IO, "an earlier write to %s failed", self->path);
}

static bool writer_write(vk_sink *sink, vk_bytes bytes, vk_error *err)
{
    writer *self = (writer *)sink;
    if (!check_sound(self, err)) return false;
    if (self->outgrown || self->held.size + bytes.size > HOLD_BYTES)
        self->broken = !stream(self, bytes, err);
    else
        vk_buf_put(&self->held, bytes.data, bytes.size);
    return !self->broken;
}

static bool writer_flush(vk_sink *sink, vk_error *err)
{
    writer *self = (writer *)sink;
    self->broken =
        !check_sound(self, err) || !(self->outgrown ? end_stream : store_held)(self, err);
    return !self->broken;
}

static void writer_close(vk_sink *sink)
{
    writer *self = (writer *)sink;
    vk_http_reply_free(&self->upload);
    vk_webhdfs_close(&self->hdfs);
    vk_buf_free(&self->held);
    free(self->path);
    free(self->replication);
    free(self->block_size);
    free(self);
}

static char *number_if_set(const vk_conf *conf, vk_setting_id id)
{
    return vk_conf_has(conf, id) ? vk_format("%lld", (long long)vk_conf_int(conf, id)) : NULL;
}

bool vk_hdfs_permission_of(const vk_conf *conf, mode_t mode, mode_t widest, vk_hdfs_permission *out,
                           vk_error *err)
{
    mode_t mask = 0;
    if (mode == VK_DEFAULT_MODE) {
        mode = widest;
        if (!vk_hadoop_umask(conf, &mask, err)) return false;
    }
    snprintf(out->masked, sizeof out->masked, "%o", mode & ~mask);
    snprintf(out->unmasked, sizeof out->unmasked, "%o", mode);
    return true;
}

vk_sink *vk_hdfs_create(const vk_conf *conf, const char *path, bool make_folders, mode_t mode,
                        vk_error *err)
{
    writer *self = VK_NEW(writer);
    self->sink = (vk_sink){writer_write, writer_flush, writer_flush, writer_close};
    self->path = vk_strdup(path);
    self->replication = number_if_set(conf, VK_SET_HDFS_REPLICATION);
    self->block_size = number_if_set(conf, VK_SET_HDFS_BLOCK_SIZE);
    self->make_folders = make_folders;
    if (vk_webhdfs_open(&self->hdfs, conf, path, err) &&
        vk_hdfs_permission_of(conf, mode, 0666, &self->permission, err))
        return &self->sink;
    writer_close(&self->sink);
    return NULL;
}
