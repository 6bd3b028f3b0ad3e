/* Threads that live inside a user's program, and waiting by the steady clock. Any thread. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* With every signal blocked: those are for the host program's own threads. */
bool vk_thread_start(pthread_t *thread, void *(*run)(void *user), void *user, vk_error *err);
/* Runs `run` on this thread and on others, `count` in all or as many as can be started, and waits
 * for them. They share out the work among themselves. */
void vk_run_on_threads(size_t count, void *(*run)(void *user), void *user);

void vk_cond_init(pthread_cond_t *cond);
struct timespec vk_cond_deadline(int64_t timeout_ms); /* For a condition made by vk_cond_init. */
