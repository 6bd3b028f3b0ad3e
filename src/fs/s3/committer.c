/* S3 cannot rename, but an upload in parts stays invisible until it is completed. So attempts
 * upload to the final keys, and the driver completes the uploads that won and aborts the rest. */
#include "fs/output/committer.h"

#include "base/os/thread.h"
#include "base/text/text.h"
#include "fs/s3/bucket.h"

#include <stdatomic.h>

enum { COMMIT_THREADS = 12 }; /* A completion is mostly waiting. */

typedef struct completion {
    const vk_output_job *job;
    const vk_pending_part *parts;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
    vk_error failure; /* The first. */
} completion;

static bool begin(const vk_output_job *job, vk_error *err)
{
    (void)job, (void)err;
    return true;
}

static vk_sink *open_part(const vk_output_job *job, vk_pending_part *part, vk_error *err)
{
    char *path = vk_fs_join(job->folder, part->name);
    vk_sink *sink = vk_s3_upload(job->conf, path, &part->commit_data, err);
    free(path);
    return sink;
}

static void *complete_some(void *user)
{
    completion *self = user;
    vk_bucket bucket;
    vk_error err;
    bool ok = vk_bucket_open(&bucket, self->job->conf, self->job->folder, &err);
    for (size_t i; ok && !self->failed && (i = self->next++) < self->count;) {
        char *path = vk_fs_join(self->job->folder, self->parts[i].name);
        ok = vk_s3_complete(&bucket, vk_s3_key(path), vk_buf_bytes(&self->parts[i].commit_data),
                            self->job->merges, &err);
        free(path);
    }
    if (!ok && !atomic_exchange(&self->failed, true)) self->failure = err;
    vk_bucket_close(&bucket);
    return NULL;
}

static bool complete_all(completion *self, vk_error *err)
{
    vk_run_on_threads(VK_MIN(self->count, COMMIT_THREADS), complete_some, self);
    if (self->failed) *err = self->failure;
    return !self->failed;
}

static void revert_all(const completion *self)
{
    vk_error unreachable;
    vk_bucket bucket;
    bool ok = vk_bucket_open(&bucket, self->job->conf, self->job->folder, &unreachable);
    for (size_t i = 0; ok && i < VK_MIN(self->next, self->count); i++) {
        char *path = vk_fs_join(self->job->folder, self->parts[i].name);
        ok = vk_s3_revert(&bucket, vk_s3_key(path), vk_buf_bytes(&self->parts[i].commit_data),
                          &unreachable);
        free(path);
    }
    vk_bucket_close(&bucket);
}

static bool is_still_free(const vk_output_job *job, vk_error *err)
{
    vk_file_info found;
    if (!vk_s3_store.stat(job->conf, job->folder, &found, err)) return err->code == VK_NOT_FOUND;
    free(found.path);
    return vk_fail(err, VK_EXISTS, "something else has written there since the job began");
}

static bool commit(const vk_output_job *job, const vk_pending_part *parts, size_t count,
                   vk_error *err)
{
    if (!job->merges && !is_still_free(job, err)) return false;
    completion self = {job, parts, count};
    bool ok = vk_output_unmark_success(job, err) && complete_all(&self, err) &&
              vk_output_mark_success(job, job->folder, err);
    if (!ok && !job->merges)
        revert_all(&self); /* Merged parts have replaced older ones for good. */
    return ok;
}

static bool is_of_job(const vk_output_job *job, const char *key, const char *prefix)
{
    if (!vk_starts_with(key, prefix)) return false;
    const char *rest = key + strlen(prefix);
    return job->tag ? strstr(rest, job->tag) != NULL : !strchr(rest, '/');
}

static bool abort_page(const vk_output_job *job, vk_bucket *bucket, const vk_xml *page,
                       const char *prefix, vk_error *err)
{
    bool ok = true;
    VK_XML_EACH (upload, page, "Upload") {
        char *key = vk_s3_listed_key(page, vk_xml_child(upload, "Key"));
        const char *id = vk_xml_child_text(upload, "UploadId");
        if (ok && id && *id && is_of_job(job, key, prefix)) ok = vk_s3_abort(bucket, key, id, err);
        free(key);
    }
    return ok;
}

static bool abort_uploads(const vk_output_job *job, vk_bucket *bucket, const char *prefix,
                          vk_error *err)
{
    const char *filter = prefix;
    char *key = NULL, *id = NULL;
    bool ok = true;
    for (bool more = true; ok && more;) {
        vk_s3_request request = {"GET", "",
                                 .query = {"encoding-type", "url", "key-marker", key, "prefix",
                                           filter, "upload-id-marker", id, "uploads", ""},
                                 .answer = "ListMultipartUploadsResult"};
        vk_s3_reply reply;
        ok = vk_s3_call(bucket, &request, &reply, err) &&
             abort_page(job, bucket, reply.xml, prefix, err);
        const char *truncated = vk_xml_child_text(reply.xml, "IsTruncated");
        const char *next = vk_xml_child_text(reply.xml, "NextUploadIdMarker");
        const char *server = vk_http_reply_header(&reply.http, "Server");
        more =
            truncated && strcmp(truncated, "true") == 0 && next && (!id || strcmp(next, id) != 0);
        if (more) {
            free(key);
            free(id);
            key = vk_s3_listed_key(reply.xml, vk_xml_child(reply.xml, "NextKeyMarker"));
            id = vk_strdup(next);
        } else if (filter && server && vk_starts_with(server, "MinIO")) {
            filter = NULL; /* MinIO takes the prefix for a whole key. */
            more = true;
        }
        vk_s3_reply_free(&reply);
    }
    free(key);
    free(id);
    return ok;
}

static bool clean_up(const vk_output_job *job, bool committed, vk_error *err)
{
    vk_bucket bucket;
    char *parts = vk_fs_join(job->folder, job->tag ? "" : job->prefix);
    /* Many roles may write but not list uploads; after a success that is not worth a warning. */
    bool ok = (vk_bucket_open(&bucket, job->conf, job->folder, err) &&
               abort_uploads(job, &bucket, vk_s3_key(parts), err)) ||
              (committed && err->code == VK_DENIED);
    vk_bucket_close(&bucket);
    free(parts);
    return ok;
}

const vk_committer vk_s3_committer = {begin, open_part, NULL, commit, clean_up};
