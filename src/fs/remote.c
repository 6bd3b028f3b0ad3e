#include "fs/remote.h"

#include "base/log.h"

#include <pthread.h>
#include <unistd.h>

enum { MAX_IDLE = 16, MAX_TIMEOUTS = 3, MAX_REFUSAL_BYTES = 1 << 20 };

static struct {
    pthread_mutex_t lock;
    pid_t owner;
    vk_lease idle[MAX_IDLE];
    size_t count;
} pool = {PTHREAD_MUTEX_INITIALIZER};

static void lock_pool(void)
{
    pthread_mutex_lock(&pool.lock);
    /* After a fork the connections are the parent's: neither to be used nor to be shut down. */
    if (pool.owner != getpid()) pool.count = 0;
    pool.owner = getpid();
}

bool vk_lease_take(vk_lease *lease, bool negotiate, const char *ca_file, vk_error *err)
{
    if (!ca_file || !*ca_file) ca_file = getenv("SSL_CERT_FILE");
    if (ca_file && !*ca_file) ca_file = NULL;
    *lease = (vk_lease){.kind = vk_format("%d%s", negotiate, ca_file ? ca_file : "")};
    lock_pool();
    for (size_t i = pool.count; i-- > 0 && !lease->client;) {
        if (strcmp(pool.idle[i].kind, lease->kind) != 0) continue;
        lease->client = pool.idle[i].client;
        free(pool.idle[i].kind);
        pool.idle[i] = pool.idle[--pool.count];
    }
    pthread_mutex_unlock(&pool.lock);
    vk_http_client_options options = {.negotiate = negotiate, .ca_file = ca_file};
    if (!lease->client) lease->client = vk_http_client_new(&options, err);
    return lease->client != NULL;
}

void vk_lease_return(vk_lease *lease)
{
    lock_pool();
    bool kept = lease->client && pool.count < MAX_IDLE;
    if (kept) pool.idle[pool.count++] = *lease;
    pthread_mutex_unlock(&pool.lock);
    if (!kept) {
        vk_http_client_free(lease->client);
        free(lease->kind);
    }
    *lease = (vk_lease){0};
}

bool vk_try_again(vk_retries *retries, vk_http_client *client, vk_error *err)
{
    /* Each timeout has already been a long wait. */
    retries->timeouts += err->code == VK_TIMEOUT;
    if (retries->failures >= retries->limit || retries->timeouts >= MAX_TIMEOUTS) return false;
    vk_log(VK_LOG_INFO, "trying again after: %s", err->message);
    return vk_http_back_off(client, retries->failures++, err);
}

bool vk_remote_open(vk_http_client *client, const vk_http_request *request, vk_http_reply *reply,
                    vk_error *err)
{
    if (!vk_http_open(client, request, reply, err)) return false;
    if (reply->status / 100 == 2) return true;
    bool ok = vk_source_drain(reply->stream, MAX_REFUSAL_BYTES, &reply->body, err);
    vk_source_close(reply->stream);
    reply->stream = NULL;
    return ok;
}

static ssize_t read_reply(vk_remote_source *self, void *into, size_t size, vk_error *err)
{
    vk_source *body = self->reply.stream;
    while (self->unwanted) {
        ssize_t got = body->read(body, into, VK_MIN(size, (size_t)self->unwanted), err);
        if (got <= 0) return got;
        self->unwanted -= got;
    }
    return body->read(body, into, VK_MIN(size, (size_t)(self->end - self->offset)), err);
}

static ssize_t read_or_resume(vk_remote_source *self, void *into, size_t size, vk_error *err)
{
    for (vk_retries retries = {self->retries}; self->offset < self->end;) {
        if (!self->reply.stream) {
            if (!self->request(self, err)) return -1;
            continue;
        }
        ssize_t got = read_reply(self, into, size, err);
        if (got > 0) {
            self->offset += got;
            return got;
        }
        if (got == 0) vk_fail(err, VK_IO, "the reply ended early");
        vk_http_reply_free(&self->reply);
        if (!vk_is_transient(err) || !vk_try_again(&retries, self->lease->client, err)) {
            vk_error_wrap(err, "cannot read %s at byte %lld", self->file.path,
                          (long long)self->offset);
            return -1;
        }
    }
    return 0;
}

static ssize_t remote_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    vk_error own;
    ssize_t got = read_or_resume((vk_remote_source *)source, into, size, &own);
    return vk_error_unless(got >= 0, &own, err) ? got : -1;
}

static void remote_close(vk_source *source)
{
    vk_remote_source *self = (vk_remote_source *)source;
    vk_http_reply_free(&self->reply);
    free(self->file.path);
    self->free(self);
}

vk_source *vk_remote_source_start(vk_remote_source *self, const vk_file_info *file, int64_t offset,
                                  int64_t length, vk_error *err)
{
    self->source = (vk_source){remote_read, remote_close};
    self->file = *file;
    self->file.path = vk_strdup(file->path);
    self->offset = offset;
    self->end = offset + length;
    if (!length || self->request(self, err)) return &self->source;
    remote_close(&self->source);
    return NULL;
}
