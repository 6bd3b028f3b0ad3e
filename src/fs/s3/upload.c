/* Writes an object: a small one with one request, a large or deferred one in parts. */
#include "fs/s3/bucket.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

/* Metadata by which an object is known to have come from a certain upload. */
#define MARK_HEADER "x-amz-meta-vonk-upload"

enum {
    MIN_PART = 5 << 20,
    MAX_PART = 1 << 30,
    /* S3 takes 10,000 parts. Growing them fits its largest object without using much memory. */
    PARTS_PER_DOUBLING = 1000,
};

typedef struct upload {
    vk_sink sink;
    vk_bucket bucket;
    char *key, *id;
    char mark[17];
    vk_buf *commit_data;
    vk_buf part;
    size_t part_size;
    int parts;
    vk_buf manifest; /* The XML that lists the parts. */
    bool finished;
} upload;

static bool start_parts(upload *self, vk_error *err)
{
    uint64_t random;
    VK_ASSERT(getentropy(&random, sizeof random) == 0);
    snprintf(self->mark, sizeof self->mark, "%016" PRIx64, random);
    char header[64];
    snprintf(header, sizeof header, MARK_HEADER ":%s", self->mark);
    vk_s3_request request = {"POST",
                             self->key,
                             .query = {"uploads", ""},
                             .headers = {header},
                             .answer = "InitiateMultipartUploadResult",
                             .creates = true};
    vk_s3_reply reply;
    bool ok = vk_s3_call(&self->bucket, &request, &reply, err);
    if (ok) self->id = vk_strdup(vk_xml_child_text(reply.xml, "UploadId"));
    vk_s3_reply_free(&reply);
    vk_buf_puts(&self->manifest, "<CompleteMultipartUpload>");
    return ok && (self->id || vk_fail(err, VK_IO, "%s: the server gave no upload id", self->key));
}

static bool send_part(upload *self, vk_error *err)
{
    if (!self->id && !start_parts(self, err)) return false;
    char number[16];
    snprintf(number, sizeof number, "%d", ++self->parts);
    vk_s3_request request = {"PUT", self->key,
                             .query = {"partNumber", number, "uploadId", self->id},
                             .body = vk_buf_bytes(&self->part)};
    vk_s3_reply reply;
    bool ok = vk_s3_call(&self->bucket, &request, &reply, err);
    const char *tag = vk_http_reply_header(&reply.http, "ETag");
    vk_buf_printf(&self->manifest, "<Part><PartNumber>%s</PartNumber><ETag>", number);
    vk_xml_escape(&self->manifest, tag ? tag : "");
    vk_buf_puts(&self->manifest, "</ETag></Part>");
    vk_s3_reply_free(&reply);
    self->part.size = 0;
    if (self->parts % PARTS_PER_DOUBLING == 0)
        self->part_size = VK_MIN(self->part_size * 2, MAX_PART);
    return ok;
}

static bool upload_write(vk_sink *sink, vk_bytes bytes, vk_error *err)
{
    upload *self = (upload *)sink;
    for (vk_cursor rest = vk_cursor_over(bytes); rest.left;) {
        if (self->part.size == self->part_size && !send_part(self, err)) return false;
        vk_bytes piece = vk_read_raw(&rest, VK_MIN(rest.left, self->part_size - self->part.size));
        vk_buf_put(&self->part, piece.data, piece.size);
    }
    return true;
}

static bool upload_flush(vk_sink *sink, vk_error *err)
{
    (void)sink, (void)err;
    return true;
}

static bool finish_parts(upload *self, vk_buf *commit_data, vk_error *err)
{
    if (!send_part(self, err)) return false;
    vk_buf_puts(&self->manifest, "</CompleteMultipartUpload>");
    vk_buf_put_string(commit_data, self->id);
    vk_buf_put_string(commit_data, self->mark);
    vk_buf_put_bytes(commit_data, vk_buf_bytes(&self->manifest));
    return true;
}

static bool upload_finish(vk_sink *sink, vk_error *err)
{
    upload *self = (upload *)sink;
    vk_buf commit_data = {0};
    vk_s3_request whole = {"PUT", self->key, .body = vk_buf_bytes(&self->part), .creates = true};
    if (self->commit_data)
        self->finished = finish_parts(self, self->commit_data, err);
    else if (self->id)
        self->finished =
            finish_parts(self, &commit_data, err) &&
            vk_s3_complete(&self->bucket, self->key, vk_buf_bytes(&commit_data), true, err);
    else
        self->finished = vk_s3_call(&self->bucket, &whole, NULL, err);
    vk_buf_free(&commit_data);
    return self->finished;
}

static void upload_close(vk_sink *sink)
{
    upload *self = (upload *)sink;
    if (self->id && !self->finished) {
        vk_error stays_invisible;
        vk_conf_set(&self->bucket.conf, vk_settings[VK_SET_S3_RETRIES].key, "1");
        vk_conf_set(&self->bucket.conf, vk_settings[VK_SET_S3_THROTTLE_RETRIES].key, "1");
        vk_s3_abort(&self->bucket, self->key, self->id, &stays_invisible);
    }
    vk_bucket_close(&self->bucket);
    vk_buf_free(&self->part);
    vk_buf_free(&self->manifest);
    free(self->key);
    free(self->id);
    free(self);
}

vk_sink *vk_s3_upload(const vk_conf *conf, const char *path, vk_buf *commit_data, vk_error *err)
{
    upload *self = VK_NEW(upload);
    self->sink = (vk_sink){upload_write, upload_flush, upload_finish, upload_close};
    self->key = vk_strdup(vk_s3_key(path));
    self->commit_data = commit_data;
    bool ok = vk_bucket_open(&self->bucket, conf, path, err) &&
              (*self->key || vk_fail(err, VK_INVALID, "%s is a bucket, not a file", path));
    int64_t part_size = vk_conf_int(&self->bucket.conf, VK_SET_S3_PART_SIZE);
    self->part_size = (size_t)VK_MAX(VK_MIN(part_size, MAX_PART), MIN_PART);
    if (ok) return &self->sink;
    upload_close(&self->sink);
    return NULL;
}

typedef enum origin { UNKNOWN, OURS, FOREIGN } origin;

static origin origin_of(vk_bucket *bucket, const char *key, const char *mark)
{
    vk_s3_reply reply;
    bool found = vk_s3_call(bucket, &(vk_s3_request){"HEAD", key}, &reply, &(vk_error){0});
    const char *its = vk_http_reply_header(&reply.http, MARK_HEADER);
    origin result = !found ? UNKNOWN : its && strcmp(its, mark) == 0 ? OURS : FOREIGN;
    vk_s3_reply_free(&reply);
    return result;
}

bool vk_s3_complete(vk_bucket *bucket, const char *key, vk_bytes commit_data, bool replaces,
                    vk_error *err)
{
    vk_error own;
    vk_cursor in = vk_cursor_over(commit_data);
    const char *id = vk_read_string(&in);
    const char *mark = vk_read_string(&in);
    vk_s3_request request = {"POST",
                             key,
                             {"uploadId", id},
                             {"content-type:application/xml", replaces ? NULL : "if-none-match:*"},
                             vk_read_bytes(&in),
                             "CompleteMultipartUploadResult"};
    vk_s3_reply reply;
    bool ok = vk_s3_call(bucket, &request, &reply, &own);
    int status = reply.http.status;
    vk_s3_reply_free(&reply);
    if (status == 501 && !replaces) /* The server has no conditional writes. */
        return vk_s3_complete(bucket, key, commit_data, true, err);
    if (status == 412)
        vk_fail(&own, VK_EXISTS, "something else has written %s since the job began", key);
    /* If an earlier try worked but its reply was lost, the upload has become the object. */
    bool perhaps_done = !ok && (own.code == VK_NOT_FOUND || own.code == VK_EXISTS);
    return vk_error_unless(ok || (perhaps_done && origin_of(bucket, key, mark) == OURS), &own, err);
}

bool vk_s3_revert(vk_bucket *bucket, const char *key, vk_bytes commit_data, vk_error *err)
{
    vk_cursor in = vk_cursor_over(commit_data);
    vk_read_string(&in);
    return origin_of(bucket, key, vk_read_string(&in)) == FOREIGN ||
           vk_s3_call(bucket, &(vk_s3_request){"DELETE", key}, NULL, err) ||
           err->code == VK_NOT_FOUND;
}

bool vk_s3_abort(vk_bucket *bucket, const char *key, const char *upload_id, vk_error *err)
{
    vk_s3_request request = {"DELETE", key, .query = {"uploadId", upload_id}};
    return vk_s3_call(bucket, &request, NULL, err) || err->code == VK_NOT_FOUND;
}
