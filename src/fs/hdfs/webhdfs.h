/* Requests to one HDFS, over its REST interface: authenticated, retried and failed over.
 * One thread at a time. */
#pragma once

#include "base/text/json.h"
#include "fs/remote.h"
#include "fs/store.h"

typedef struct vk_webhdfs {
    vk_strings servers; /* Such as "http://host:9870"; more than one with high availability. */
    size_t active;
    char *token, *user; /* At most one. With neither, the login is by SPNEGO. */
    vk_buf excluded;    /* The addresses of DataNodes that have failed, between commas. */
    int64_t retries, timeout_ms;
    vk_lease lease;
    vk_arena arena;
    const vk_json *json; /* The latest reply's, or NULL. */
} vk_webhdfs;

/* The file system of a qualified path. Makes no request. Close it also after a failure. */
bool vk_webhdfs_open(vk_webhdfs *hdfs, const vk_conf *conf, const char *path, vk_error *err);
void vk_webhdfs_close(vk_webhdfs *hdfs);

typedef struct vk_webhdfs_request {
    const char *method, *path, *operation;
    const char *query[13]; /* Name, value... NULL values are left out. */
    vk_bytes body;         /* For a DataNode. */
    bool may_be_silent;    /* A success need not bring JSON. */
    bool once;             /* It must not arrive twice. */
} vk_webhdfs_request;

/* These give Hadoop's own exception for a refusal. An operation that the server lacks is
 * VK_UNSUPPORTED. The first is for what a NameNode answers, in `hdfs->json`. */
bool vk_webhdfs_call(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_error *err);
/* OPEN. The bytes are in `reply->stream`. */
bool vk_webhdfs_read(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_http_reply *reply,
                     vk_error *err);
/* CREATE or APPEND, of the request's body. */
bool vk_webhdfs_write(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_error *err);

/* The same, but the body is only the first piece. Only that piece is ever sent again. Free `reply`
 * in any case. */
bool vk_webhdfs_begin(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_http_reply *reply,
                      vk_error *err);
bool vk_webhdfs_send(vk_webhdfs *hdfs, vk_bytes bytes, vk_http_reply *reply, vk_error *err);
bool vk_webhdfs_end(vk_webhdfs *hdfs, vk_http_reply *reply, vk_error *err);

/* Appends at least one server. */
void vk_webhdfs_find_namenodes(const vk_conf *conf, const char *path, vk_strings *servers);

/* In octal. The second counts below a folder with a default ACL, where no umask applies. */
typedef struct vk_hdfs_permission {
    char masked[8], unmasked[8];
} vk_hdfs_permission;

#define VK_HDFS_PERMISSION_QUERY(of) "permission", (of).masked, "unmaskedpermission", (of).unmasked

/* Exactly `mode`, or for VK_DEFAULT_MODE what the umask leaves of `widest`. A NameNode applies no
 * umask to what WebHDFS creates. */
bool vk_hdfs_permission_of(const vk_conf *conf, mode_t mode, mode_t widest, vk_hdfs_permission *out,
                           vk_error *err);

vk_sink *vk_hdfs_create(const vk_conf *conf, const char *path, bool make_folders, mode_t mode,
                        vk_error *err);
