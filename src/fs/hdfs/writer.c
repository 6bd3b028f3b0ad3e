/* Writes a file to HDFS. A small one goes in one request, which can be retried. A large one is
 * streamed to a DataNode. A flush closes the file, and later bytes are appended. */
#include "fs/hdfs/webhdfs.h"

enum { HOLD_BYTES = 4 << 20 };

typedef struct writer {
    vk_sink sink;
    vk_webhdfs hdfs;
    char *path;
    bool make_folders, created, broken;
    vk_buf held;
    vk_http_reply upload; /* While streaming, it has a stream. */
} writer;

static bool begin_upload(writer *self, vk_error *err)
{
    static const char *const headers[] = {"Content-Type: application/octet-stream",
                                          "X-XSRF-HEADER: vonk", NULL};
    vk_webhdfs_request request = {"POST", self->path, "APPEND"};
    if (!self->created)
        request = (vk_webhdfs_request){
            "PUT",
            self->path,
            "CREATE",
            {"overwrite", "true", "createparent", self->make_folders ? "true" : "false"}};
    char *url = vk_webhdfs_write_url(&self->hdfs, &request, err);
    self->broken = !url;
    bool ok =
        url && vk_http_begin(self->hdfs.lease.client,
                             &(vk_http_request){request.method, url, headers}, &self->upload, err);
    free(url);
    return ok;
}

static bool end_upload(writer *self, vk_error *err)
{
    bool ok = vk_http_end(self->hdfs.lease.client, &self->upload, err) &&
              vk_webhdfs_judge(&self->hdfs, &self->upload, err);
    vk_http_reply_free(&self->upload);
    self->created |= ok;
    return ok;
}

static bool send_bytes(writer *self, vk_bytes bytes, vk_error *err)
{
    if (!self->upload.stream && !begin_upload(self, err)) return false;
    if (!vk_http_send(self->hdfs.lease.client, bytes, &self->upload, err)) return false;
    if (!self->upload.status) return true;
    return end_upload(self, err) && vk_fail(err, VK_IO, "the DataNode stopped listening");
}

/* Passes `ok` through. Nobody knows how much of a failed request arrived, so it is final. */
static bool conclude(writer *self, bool ok, vk_error *err)
{
    self->held.size = 0;
    if (!ok && !self->broken) vk_error_wrap(err, "cannot write %s", self->path);
    self->broken = !ok;
    return ok;
}

static bool check_sound(const writer *self, vk_error *err)
{
    return !self->broken || vk_fail(err, VK_IO, "an earlier write to %s failed", self->path);
}

static bool writer_write(vk_sink *sink, vk_bytes bytes, vk_error *err)
{
    writer *self = (writer *)sink;
    if (!check_sound(self, err)) return false;
    if (!self->upload.stream && self->held.size + bytes.size <= HOLD_BYTES) {
        vk_buf_put(&self->held, bytes.data, bytes.size);
        return true;
    }
    return conclude(
        self, send_bytes(self, vk_buf_bytes(&self->held), err) && send_bytes(self, bytes, err),
        err);
}

static bool writer_flush(vk_sink *sink, vk_error *err)
{
    writer *self = (writer *)sink;
    if (!check_sound(self, err)) return false;
    if (self->created && !self->held.size && !self->upload.stream) return true;
    vk_patience patience = {self->created || self->upload.stream ? 0 : self->hdfs.retries};
    vk_error own;
    bool ok;
    do ok = send_bytes(self, vk_buf_bytes(&self->held), &own) && end_upload(self, &own);
    while (!ok && !self->broken && vk_may_pass(&own) &&
           vk_try_again(&patience, self->hdfs.lease.client, &own));
    return conclude(self, vk_error_unless(ok, &own, err), err);
}

static void writer_close(vk_sink *sink)
{
    writer *self = (writer *)sink;
    vk_http_reply_free(&self->upload);
    vk_webhdfs_close(&self->hdfs);
    vk_buf_free(&self->held);
    free(self->path);
    free(self);
}

vk_sink *vk_hdfs_create(const vk_conf *conf, const char *path, bool make_folders, vk_error *err)
{
    writer *self = VK_NEW(writer);
    self->sink = (vk_sink){writer_write, writer_flush, writer_flush, writer_close};
    self->path = vk_strdup(path);
    self->make_folders = make_folders;
    if (vk_webhdfs_open(&self->hdfs, conf, path, err)) return &self->sink;
    writer_close(&self->sink);
    return NULL;
}
