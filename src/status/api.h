/* One application's REST routes: Spark's /api/v1/applications/ID/..., and the compact ones under
 * vonk/ that the pages use. The caller keeps the store from changing meanwhile. */
#pragma once

#include "net/http_server.h"
#include "status/live.h"
#include "status/log_reader.h"

typedef struct vk_api_app {
    const vk_store *store;
    const vk_log_notes *notes; /* NULL for a running application. */
    const vk_live_view *view;  /* NULL for a log. */
    int64_t now_ms;            /* When what is still running is measured. */
} vk_api_app;

/* `route` is what follows the application's address: "jobs/3". */
void vk_api_serve(const vk_api_app *app, const char *route, vk_http_call *call);
