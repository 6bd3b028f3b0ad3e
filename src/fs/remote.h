/* What the stores behind HTTP share: connections, retries and reads that resume. */
#pragma once

#include "fs/fs.h"
#include "net/http_client.h"

/* A client from the process's pool, with the connections that it last used. Any thread. */
typedef struct vk_lease {
    vk_http_client *client;
    char *kind;
} vk_lease;

bool vk_lease_take(vk_lease *lease, bool negotiate, const char *ca_file, vk_error *err);
void vk_lease_return(vk_lease *lease); /* Accepts a zeroed one. */

/* Counts the tries of one request. */
typedef struct vk_retries {
    int64_t limit;
    int failures, timeouts;
} vk_retries;

/* After a transient failure, described in `err`: true, after a wait, if a try is left. */
bool vk_try_again(vk_retries *retries, vk_http_client *client, vk_error *err);

static inline bool vk_is_transient(const vk_error *err)
{
    return err->code == VK_IO || err->code == VK_TIMEOUT;
}

/* vk_http_open for a body that may be long. A refusal's body is read whole, as by vk_http_fetch. */
bool vk_remote_open(vk_http_client *client, const vk_http_request *request, vk_http_reply *reply,
                    vk_error *err);

/* A range of a remote file. If the connection drops, the rest is asked for again.
 * A store embeds this as its first member and fills what comes before `file`. */
typedef struct vk_remote_source vk_remote_source;
struct vk_remote_source {
    vk_source source;
    /* Opens `reply` for the bytes from `offset` to `end`, which it lowers to the file's size. */
    bool (*request)(vk_remote_source *self, vk_error *err);
    void (*free)(vk_remote_source *self);
    const vk_lease *lease;
    int64_t retries;

    vk_file_info file; /* What is known of it: a size or version of 0 is not. */
    int64_t offset, end;
    vk_http_reply reply;
    int64_t unwanted; /* The reply's bytes before `offset`, from a server that ignores ranges. */
};

/* Makes the first request. Takes `self`, also when it fails. */
vk_source *vk_remote_source_start(vk_remote_source *self, const vk_file_info *file, int64_t offset,
                                  int64_t length, vk_error *err);
