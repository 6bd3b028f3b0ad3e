/* All that watches a running application: its event bus, status store, event log and web UI.
 * The driver starts one, posts events to it and stops it. Any thread may make the calls between. */
#pragma once

#include "base/conf/conf.h"
#include "status/store/store.h"

typedef struct vk_live vk_live;

typedef struct vk_live_wait {
    int32_t stage, attempt;
    int32_t pending;    /* Tasks that are not running yet. */
    const char *kind;   /* One word for programs: "slots", "locality", "parents". */
    const char *reason; /* A sentence for people. */
} vk_live_wait;

typedef struct vk_live_pool {
    const char *name;
    const char *mode; /* "FIFO" or "FAIR" */
    int32_t min_share, weight, running_tasks;
} vk_live_pool;

/* What only the scheduler knows. Texts are constants, or copied into `texts`. */
typedef struct vk_live_view {
    VK_VEC(vk_live_wait) waits;
    VK_VEC(vk_live_pool) pools;
    vk_arena texts;
} vk_live_view;

/* How the UI reaches the engine. These are called on the UI's threads with no lock held, so they
 * may wait for the engine thread, and never once vk_live_stop has returned. Each may be NULL. */
typedef struct vk_live_engine {
    void (*inspect)(void *user, vk_live_view *view);
    void (*cancel)(void *user, bool is_stage, int32_t id);
    /* Appends a frame a line, the innermost first. VK_NOT_FOUND if the task is not running. */
    bool (*task_stack)(void *user, int64_t task_id, vk_buf *out, vk_error *err);
    void *user;
} vk_live_engine;

typedef struct vk_live_options {
    const vk_conf *conf;                                /* Validated. Copied. */
    const char *app_id, *app_attempt, *app_name, *user; /* Copied. The attempt may be NULL. */
    int64_t start_ms;
    vk_live_engine engine;
    const char *log_folder; /* Holds ID/stderr for executors that no worker serves. May be NULL. */
} vk_live_options;

/* Posts LOG_START, ENVIRONMENT and APP_START itself. It fails if the event log or a thread
 * cannot be made, but a UI that finds no port is a warning. */
vk_live *vk_live_start(const vk_live_options *options, vk_error *err);

/* Copies the event and returns, as a rule without a system call or an allocation. It waits only
 * while a whole queue of events is being rendered (see bus.h), and never for storage. */
void vk_live_post(vk_live *live, const vk_status_event *event);

const char *vk_live_ui_url(const vk_live *live); /* NULL if there is no UI. */

/* Locks the store once it reflects all that was posted before the call. Unlock soon, and do not
 * wait for the engine thread meanwhile. */
const vk_store *vk_live_lock(vk_live *live);
void vk_live_unlock(vk_live *live);

/* Listeners share one thread of their own, and get the events that follow, in order. They may
 * call the engine. */
bool vk_live_add_listener(vk_live *live, vk_status_listener *listener, void *user, vk_error *err);
/* Returns when the listeners have had all that was posted before the call. */
void vk_live_wait_for_listeners(vk_live *live);

/* Posts APP_END, delivers what is queued, completes the event log and frees everything. False if
 * the log could not be written in full. Accepts NULL. */
bool vk_live_stop(vk_live *live, int exit_code, vk_error *err);
