/* Starts and stops what watches an application: its status store, event log and web UI. */
#include "driver/context.h"

#include "base/log.h"
#include "base/os/user.h"
#include "cluster/local/local_cluster.h"
#include "driver/executors/stacks.h"
#include "status/live.h"

static void fill_view(vk_driver *driver, void *user)
{
    vk_live_view *view = user;
    vk_waits waits = {0};
    vk_sched_waits(driver->sched, vk_engine_now(driver), &waits);
    VK_EACH (wait, &waits) {
        vk_live_wait shown = {(int32_t)wait->stage, 0, (int32_t)wait->pending,
                              vk_wait_cause_name(wait->cause),
                              vk_arena_text(&view->texts, wait->text, strlen(wait->text))};
        for (const vk_attempt_info *attempt = NULL;
             (attempt = vk_sched_next_attempt(driver->sched, attempt));)
            if (attempt->stage->id == wait->stage) shown.attempt = (int32_t)attempt->number;
        VK_PUSH(&view->waits, shown);
    }
    VK_VEC_FREE(&waits);
    vk_pool_info pool;
    for (size_t i = 0; vk_sched_pool(driver->sched, i, &pool); i++)
        VK_PUSH(&view->pools,
                (vk_live_pool){vk_arena_text(&view->texts, pool.name, strlen(pool.name)),
                               pool.mode == VK_FAIR ? "FAIR" : "FIFO", (int32_t)pool.min_share,
                               (int32_t)pool.weight, (int32_t)pool.running});
}

static void inspect(void *driver, vk_live_view *view)
{
    vk_engine_run(driver, fill_view, view);
}

static void cancel(void *driver, bool is_stage, int32_t id)
{
    vk_driver_cancel(driver, &(vk_cancellation){is_stage ? VK_CANCEL_STAGE : VK_CANCEL_JOB,
                                                (uint32_t)id, .reason = "killed via Web UI"});
}

static bool task_stack(void *driver, int64_t task_id, vk_buf *out, vk_error *err)
{
    return vk_stacks_read(driver, task_id, out, err);
}

bool vk_listeners_start(vk_driver *driver, const char *attempt_id, vk_error *err)
{
    char *user = vk_user_name();
    char *log_folder = driver->app.manager == &vk_manager_local_cluster
                           ? vk_format("%s/" VK_LOCAL_CLUSTER_LOGS, driver->app.scratch.path)
                           : NULL;
    vk_live_options options = {.conf = &driver->app.conf,
                               .app_id = driver->app.id,
                               .app_attempt = attempt_id,
                               .app_name = driver->cluster.host.app_name,
                               .user = user,
                               .start_ms = driver->app.start_ms,
                               .engine = {inspect, cancel, task_stack, driver},
                               .log_folder = log_folder};
    vk_live *live = vk_live_start(&options, err);
    free(log_folder);
    free(user);
    if (!live) return false;
    driver->listeners.ui_url = vk_strdup(vk_live_ui_url(live));
    atomic_store(&driver->listeners.live, live);
    if (driver->app.manager)
        vk_live_post(
            live, &(vk_status_event){
                      VK_STATUS_STORAGE_ADDED, vk_engine_now(driver),
                      .executor = {"driver", vk_conf_text(&driver->app.conf, VK_SET_DRIVER_HOST)}});
    return true;
}

void vk_listeners_stop(vk_driver *driver, bool succeeded)
{
    vk_live *live = atomic_exchange(&driver->listeners.live, NULL);
    vk_error err;
    if (!vk_live_stop(live, !succeeded, &err)) vk_log(VK_LOG_ERROR, "%s", err.message);
}

void vk_listeners_free(vk_listeners *listeners)
{
    free(listeners->ui_url);
    vk_arena_free(&listeners->arena);
}
