#include "base/os/thread.h"

#include "base/memory/vec.h"
#include "base/os/clock.h"

#include <errno.h>
#include <signal.h>

bool vk_thread_start(pthread_t *thread, void *(*run)(void *user), void *user, vk_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, user);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return !failure || vk_fail_errno(err, "cannot start a thread");
}

void vk_run_on_threads(size_t count, void *(*run)(void *user), void *user)
{
    VK_VEC(pthread_t) others = {0};
    pthread_t thread;
    while (others.count + 1 < count && vk_thread_start(&thread, run, user, &(vk_error){0}))
        VK_PUSH(&others, thread);
    run(user);
    VK_EACH (other, &others) pthread_join(*other, NULL);
    VK_VEC_FREE(&others);
}

void vk_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &steady);
    pthread_condattr_destroy(&steady);
}

struct timespec vk_cond_deadline(int64_t timeout_ms)
{
    int64_t ns = vk_steady_ns() + VK_MIN(timeout_ms, INT64_MAX / 2000000) * 1000000;
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}
