/* Results on their way from the engine to whoever waits for a job. The engine appends to one
 * buffer, and the taker swaps it for the one that it has emptied. */
#include "driver/context.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Followed by `size` bytes, unless the result is mapped. */
typedef struct header {
    vk_mapped *mapped;
    uint32_t position, size;
} header;

vk_mapped *vk_mapped_open(const char *path, int64_t size, vk_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *data = MAP_FAILED;
    if (fd < 0 || fstat(fd, &status) != 0)
        vk_fail_errno(err, "cannot open %s", path);
    else if (status.st_size != size)
        vk_fail(err, VK_CORRUPT, "%s is cut short", path);
    else if ((data = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED)
        vk_fail_errno(err, "cannot map %s", path);
    if (fd >= 0) close(fd);
    if (data == MAP_FAILED) return NULL;
    vk_mapped *mapped = VK_NEW(vk_mapped);
    mapped->references = 1;
    mapped->bytes = (vk_bytes){data, (size_t)size};
    return mapped;
}

void vk_mapped_release(vk_mapped *mapped)
{
    if (!mapped || atomic_fetch_sub(&mapped->references, 1) > 1) return;
    munmap((void *)mapped->bytes.data, mapped->bytes.size);
    free(mapped);
}

bool vk_results_put(vk_job *job, uint32_t position, vk_bytes bytes, vk_mapped *mapped)
{
    header next = {mapped, position, mapped ? 0 : (uint32_t)bytes.size};
    if (mapped) atomic_fetch_add(&mapped->references, 1);
    pthread_mutex_lock(&job->lock);
    vk_buf_put(&job->arrived, &next, sizeof next);
    vk_buf_put(&job->arrived, bytes.data, next.size);
    bool wanted = job->wants_results;
    pthread_mutex_unlock(&job->lock);
    return wanted;
}

bool vk_job_wait(vk_job *job, vk_job_until until, int64_t timeout_ms)
{
    bool any = until == VK_UNTIL_RESULT;
    bool in_time = timeout_ms != 0 && !(any && job->taken_at < job->taken.size);
    struct timespec deadline = vk_cond_deadline(timeout_ms < 0 ? INT64_MAX : timeout_ms);
    pthread_mutex_lock(&job->lock);
    if (any) job->wants_results = true;
    while (in_time && !job->ended && !(any && job->arrived.size))
        in_time = pthread_cond_timedwait(&job->changed, &job->lock, &deadline) == 0;
    bool ended = job->ended;
    pthread_mutex_unlock(&job->lock);
    return ended;
}

bool vk_job_take(vk_job *job, vk_result *result)
{
    vk_mapped_release(job->lent);
    job->lent = NULL;
    if (job->taken_at == job->taken.size) {
        vk_buf emptied = {job->taken.data, 0, job->taken.capacity};
        pthread_mutex_lock(&job->lock);
        job->taken = job->arrived;
        job->arrived = emptied;
        pthread_mutex_unlock(&job->lock);
        job->taken_at = 0;
        if (!job->taken.size) return false;
    }
    header next;
    memcpy(&next, job->taken.data + job->taken_at, sizeof next);
    vk_bytes bytes = {job->taken.data + job->taken_at + sizeof next, next.size};
    job->taken_at += sizeof next + next.size;
    job->lent = next.mapped;
    *result = (vk_result){next.position, next.mapped ? next.mapped->bytes : bytes};
    return true;
}

void vk_results_free(vk_job *job)
{
    for (vk_result result; vk_job_take(job, &result);) continue;
    vk_buf_free(&job->arrived);
    vk_buf_free(&job->taken);
}
