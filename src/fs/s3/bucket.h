/* Requests to one S3 bucket: addressed, signed and retried. One thread at a time. */
#pragma once

#include "base/text/xml.h"
#include "fs/remote.h"
#include "fs/store.h"

typedef struct vk_bucket {
    vk_conf conf; /* With the bucket's own fs.s3a.bucket.NAME settings applied. */
    char *name;
    char *root; /* Such as "s3a://name". */
    char *region;
    vk_conf profile;
    int64_t skew_ms; /* How far the server's clock is ahead. */
    vk_lease lease;
} vk_bucket;

/* The bucket of a qualified path. Makes no request. Close it also after a failure. */
bool vk_bucket_open(vk_bucket *bucket, const vk_conf *conf, const char *path, vk_error *err);
void vk_bucket_close(vk_bucket *bucket);

static inline const char *vk_s3_key(const char *path)
{
    return vk_path_within(path) + 1;
}

typedef struct vk_s3_request {
    const char *method, *key;
    const char *query[13];  /* Name, value..., in the names' order. NULL values are left out. */
    const char *headers[3]; /* "lower-case-name:value" */
    vk_bytes body;
    const char *answer; /* The root element that a success must have, or NULL. */
    bool creates;       /* It makes an object, so the settings for new objects apply. */
    /* If set, this checks a success, whose body is left in the reply's stream. */
    bool (*accept)(void *user, const vk_http_reply *reply, vk_error *err);
    void *user;
} vk_s3_request;

typedef struct vk_s3_reply {
    vk_http_reply http;
    vk_xml *xml; /* The body, if it is XML and was not streamed. */
} vk_s3_reply;

/* False for any status but 2xx, with S3's own reason; a missing key is VK_NOT_FOUND.
 * Free the reply in either case, or pass NULL. The reply to HEAD may be that to a GET of the
 * first byte, since only that can give a reason. */
bool vk_s3_call(vk_bucket *bucket, const vk_s3_request *request, vk_s3_reply *reply, vk_error *err);
void vk_s3_reply_free(vk_s3_reply *reply);

/* The text of a listing's element that holds a key, unescaped if need be. The caller frees it. */
char *vk_s3_listed_key(const vk_xml *listing, const vk_xml *element);

/* An upload. With `commit_data`, finishing it does not make the object: it appends to `commit_data`
 * what vk_s3_complete needs to do so. */
vk_sink *vk_s3_upload(const vk_conf *conf, const char *path, vk_buf *commit_data, vk_error *err);
/* Unless it `replaces`, an object that is there already is VK_EXISTS. */
bool vk_s3_complete(vk_bucket *bucket, const char *key, vk_bytes commit_data, bool replaces,
                    vk_error *err);
/* Deletes the object, unless it came from another upload. */
bool vk_s3_revert(vk_bucket *bucket, const char *key, vk_bytes commit_data, vk_error *err);
bool vk_s3_abort(vk_bucket *bucket, const char *key, const char *upload_id, vk_error *err);

extern const struct vk_committer vk_s3_committer;
