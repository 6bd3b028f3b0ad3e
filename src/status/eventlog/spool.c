#include "status/eventlog/spool.h"

#include "base/memory/list.h"
#include "base/os/thread.h"
#include "base/text/text.h"
#include "fs/fs.h"

/* What to do next, in this order. Calls that arrive while storage is busy merge into one. */
typedef struct request {
    vk_link link;
    char *create; /* A path, or NULL. */
    vk_buf bytes;
    bool flush, finish;
} request;

struct vk_spool {
    vk_sink sink;
    const vk_conf *conf;
    pthread_t thread;
    vk_sink *file; /* The thread's own. */

    pthread_mutex_t lock; /* Of the rest. */
    pthread_cond_t changed;
    vk_list requests;
    size_t waiting_bytes;
    bool busy, stopping;
    vk_error failure;
};

static bool carry_out(vk_spool *spool, const request *next, vk_error *err)
{
    if (next->create) {
        vk_sink_close(spool->file);
        spool->file = vk_fs_create_with_mode(spool->conf, next->create, VK_LOG_FILE_MODE, err);
    }
    vk_sink *file = spool->file;
    if (!file || (next->bytes.size && !file->write(file, vk_buf_bytes(&next->bytes), err)))
        return false;
    if (next->finish) return file->finish(file, err);
    return !next->flush || file->flush(file, err);
}

static void *run(void *user)
{
    vk_spool *spool = user;
    vk_error err = {VK_OK};
    bool ok = true;
    pthread_mutex_lock(&spool->lock);
    while (spool->requests.count || !spool->stopping) {
        if (!spool->requests.count) {
            pthread_cond_wait(&spool->changed, &spool->lock);
            continue;
        }
        request *next = VK_LIST_ITEM(spool->requests.first, request, link);
        vk_list_remove(&spool->requests, &next->link);
        spool->busy = true;
        pthread_mutex_unlock(&spool->lock);
        ok = ok && carry_out(spool, next, &err);
        pthread_mutex_lock(&spool->lock);
        spool->busy = false;
        spool->waiting_bytes -= next->bytes.size;
        if (!ok) spool->failure = err;
        pthread_cond_broadcast(&spool->changed);
        vk_buf_free(&next->bytes);
        free(next->create);
        free(next);
    }
    pthread_mutex_unlock(&spool->lock);
    vk_sink_close(spool->file);
    return NULL;
}

/* Locks the spool, and gives the request to add to. */
static request *begin_request(vk_spool *spool, bool is_new_file)
{
    pthread_mutex_lock(&spool->lock);
    if (is_new_file || !spool->requests.count)
        vk_list_append(&spool->requests, &VK_NEW(request)->link);
    return VK_LIST_ITEM(spool->requests.last, request, link);
}

static bool end_request(vk_spool *spool, vk_error *err)
{
    bool ok = vk_error_unless(spool->failure.code == VK_OK, &spool->failure, err);
    if (ok && spool->waiting_bytes > VK_SPOOL_LIMIT)
        ok = vk_fail(err, VK_LIMIT, "the storage of spark.eventLog.dir is more than %s behind",
                     vk_show_size(VK_SPOOL_LIMIT).text);
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
    return ok;
}

static bool queue_write(vk_sink *sink, vk_bytes bytes, vk_error *err)
{
    vk_spool *spool = (vk_spool *)sink;
    vk_buf_put(&begin_request(spool, false)->bytes, bytes.data, bytes.size);
    spool->waiting_bytes += bytes.size;
    return end_request(spool, err);
}

static bool queue_flush(vk_sink *sink, vk_error *err)
{
    begin_request((vk_spool *)sink, false)->flush = true;
    return end_request((vk_spool *)sink, err);
}

static bool queue_finish(vk_sink *sink, vk_error *err)
{
    begin_request((vk_spool *)sink, false)->finish = true;
    return end_request((vk_spool *)sink, err);
}

/* The thread closes each file when the next one is created, or at its own end. */
static void leave_open(vk_sink *sink)
{
    (void)sink;
}

vk_sink *vk_spool_create(vk_spool *spool, const char *path)
{
    begin_request(spool, true)->create = vk_strdup(path);
    end_request(spool, &(vk_error){0});
    return &spool->sink;
}

static void free_spool(vk_spool *spool)
{
    pthread_cond_destroy(&spool->changed);
    pthread_mutex_destroy(&spool->lock);
    free(spool);
}

vk_spool *vk_spool_start(const vk_conf *conf, vk_error *err)
{
    vk_spool *spool = VK_NEW(vk_spool);
    *spool = (vk_spool){{queue_write, queue_flush, queue_finish, leave_open}, conf};
    pthread_mutex_init(&spool->lock, NULL);
    vk_cond_init(&spool->changed);
    if (vk_thread_start(&spool->thread, run, spool, err)) return spool;
    free_spool(spool);
    return NULL;
}

bool vk_spool_drain(vk_spool *spool, vk_error *err)
{
    pthread_mutex_lock(&spool->lock);
    while (spool->requests.count || spool->busy) pthread_cond_wait(&spool->changed, &spool->lock);
    return end_request(spool, err);
}

void vk_spool_stop(vk_spool *spool)
{
    if (!spool) return;
    pthread_mutex_lock(&spool->lock);
    spool->stopping = true;
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
    pthread_join(spool->thread, NULL);
    free_spool(spool);
}
