/* The REST routes: Spark's /api/v1, Prometheus's, and the compact ones under vonk/ that the pages
 * use. The caller keeps the stores from changing during a call. */
#pragma once

#include "net/http_server.h"
#include "status/eventlog/reader.h"
#include "status/live.h"

/* What the list of applications shows of one attempt. Only `attempt` may be NULL. */
typedef struct vk_app_outline {
    const char *id, *attempt, *name, *user, *version;
    int64_t start_ms, updated_ms;
    int64_t end_ms; /* Until it is completed: the present for a driver, and 0 for a log. */
    bool completed;
    void *owner; /* For the site's own use. */
} vk_app_outline;

typedef struct vk_api_app {
    const vk_store *store;
    const vk_app_outline *outline;
    const vk_log_notes *notes; /* NULL for a running application. */
    const vk_live_view *view;  /* NULL for a log. */
    int64_t now_ms;            /* When what is still running is measured. */
    const char *log_folder;    /* See vk_live_options. */
    bool may_kill;
} vk_api_app;

/* Answers routes of a later layer. `route` follows the application's address: "vonk/what-if".
 * Returns false for one that it does not know. */
typedef bool vk_api_extension(const vk_api_app *app, const char *route, vk_http_call *call);

typedef struct vk_api_site {
    /* In the order to list them, with each application's attempts together, the newest first. */
    const vk_app_outline *apps;
    size_t app_count;
    /* Fills in all of `app` but its outline. */
    bool (*open)(void *user, vk_api_app *app, vk_error *err);
    void *user;
    vk_api_extension *extension; /* May be NULL. */
} vk_api_site;

/* An `open` for a site of one application, which is `user`. */
bool vk_api_open_given(void *user, vk_api_app *app, vk_error *err);

/* Answers any request: with 404 unless its path is under /api/v1. */
void vk_api_serve(const vk_api_site *site, vk_http_call *call);

/* The same for a driver's one application, with its Prometheus routes. */
void vk_api_serve_driver(const vk_api_app *app, vk_http_call *call);

bool vk_api_is_prometheus(const char *path);
#define VK_PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"
