/* Requests to one HDFS, over its REST interface: authenticated, retried and failed over.
 * One thread at a time. */
#pragma once

#include "base/json.h"
#include "fs/remote.h"
#include "fs/store.h"

typedef struct vk_webhdfs {
    vk_strings servers; /* Such as "http://host:9870"; more than one with high availability. */
    size_t active;
    vk_buf identity; /* The end of every query. */
    int64_t retries;
    vk_lease lease;
    vk_arena arena; /* Holds the latest reply's JSON. */
} vk_webhdfs;

/* The file system of a qualified path. Makes no request. Close it also after a failure. */
bool vk_webhdfs_open(vk_webhdfs *hdfs, const vk_conf *conf, const char *path, vk_error *err);
void vk_webhdfs_close(vk_webhdfs *hdfs);

typedef struct vk_webhdfs_request {
    const char *method, *path, *operation;
    const char *query[9]; /* Name, value... NULL values are left out. */
} vk_webhdfs_request;

/* An operation that the NameNode answers. `json` may be NULL; the tree lasts until the next call.
 * A refusal gives Hadoop's own exception. */
bool vk_webhdfs_call(vk_webhdfs *hdfs, const vk_webhdfs_request *request, const vk_json **json,
                     vk_error *err);

/* OPEN, followed to a DataNode. The bytes are in `reply->stream`. */
bool vk_webhdfs_read(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_http_reply *reply,
                     vk_error *err);

/* CREATE or APPEND: the URL at which a DataNode takes the bytes. The caller frees it. */
char *vk_webhdfs_write_url(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_error *err);

/* Turns a reply whose status is not 2xx into an error. VK_IO means that it may pass. */
bool vk_webhdfs_judge(vk_webhdfs *hdfs, const vk_http_reply *reply, vk_error *err);

/* Appends, as WebHDFS spells it, the HDFS token in a file of Hadoop's credentials. If there are
 * several, the one whose service mentions `host` wins. False if there is none. */
bool vk_webhdfs_find_token(vk_bytes credentials, const char *host, vk_buf *out);

vk_sink *vk_hdfs_create(const vk_conf *conf, const char *path, bool make_folders, vk_error *err);
