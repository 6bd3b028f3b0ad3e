/* The engine thread: its loop, the calls that other threads post to it, and its start and end.
 * Spark: DAGSchedulerEventProcessLoop and the driver's RPC dispatcher, in one thread. */
#pragma once

#include "base/os/inbox.h"
#include "base/os/thread.h"
#include "driver/driver.h"

#include <pthread.h>
#include <uv.h>

/* A call for the engine thread. Embed it first in whatever the call needs. */
typedef struct vk_engine_call vk_engine_call;
struct vk_engine_call {
    vk_link link;
    void (*run)(vk_driver *driver, vk_engine_call *call);
};

typedef struct vk_engine {
    /* Any thread. */
    pthread_t thread;
    vk_inbox inbox; /* Of vk_engine_call. */
    _Atomic bool stop_asked;
    pthread_mutex_t call_lock; /* Stands in for the engine thread once that has closed. */
    pthread_mutex_t stop_lock; /* Of the next. */
    bool running;              /* The thread is there to be joined. */

    pthread_mutex_t lock; /* Of this group. */
    pthread_cond_t changed;
    bool started;
    char *failure; /* Why the application cannot go on. Set once. */
    vk_code failure_code;

    /* The engine thread's. */
    uv_loop_t loop;
    uv_prepare_t before_sleep;
    uv_timer_t sched_timer;
    int64_t clock_offset_ms, timer_due_ms;
    bool stopping, succeeded;
    vk_buf encoded; /* For whoever needs a buffer for a moment. */
} vk_engine;

void vk_engine_init(vk_engine *engine);
void vk_engine_free(vk_engine *engine);

/* These three are for any thread, and are false once the engine has closed. */
bool vk_engine_post(vk_driver *driver, vk_engine_call *call); /* The call frees itself. */
/* Waits for it. */
bool vk_engine_run(vk_driver *driver, void (*function)(vk_driver *, void *), void *user);
bool vk_engine_is_usable(vk_driver *driver, vk_error *err);

bool vk_engine_launch(vk_driver *driver, vk_error *err);
void vk_engine_note_started(vk_driver *driver);
void vk_engine_abandon(vk_driver *driver, const vk_error *why); /* Fails all jobs, now and later. */
void vk_engine_stop(vk_driver *driver);
void vk_engine_close(vk_driver *driver); /* Once the executors are gone. */

/* Milliseconds since 1970 at the start, and steady from then on. */
int64_t vk_engine_now(const vk_driver *driver);
