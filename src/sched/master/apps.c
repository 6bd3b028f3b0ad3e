/* Applications and their executors (MST-7, MST-9, MST-10). */
#include "sched/master/internal.h"

#include <inttypes.h>

enum {
    RETAINED_EXECUTORS = 100,
    PROFILE_LIMIT = 1024,
    /* Executors fail in milliseconds, so endless retries would keep a worker busy. */
    FAILURES_BEFORE_BACKOFF = 10,
    REST_MS = 1000,
};

vk_master_app *vk_master_active_app(const vk_master *master, const char *id)
{
    vk_master_app *app = vk_strmap_get(&master->apps, id);
    return app && !vk_run_state_is_over(app->state) ? app : NULL;
}

int64_t vk_master_app_cores(const vk_master_app *app)
{
    int64_t cores = 0;
    VK_LIST_EACH (executor, &app->executors, vk_master_process, in_app)
        cores += executor->share.cores;
    return cores;
}

/* An id that we do not know comes from a master that kept no state. Its application may go on,
 * but must not reuse the ids of its old executors, which are being killed. */
static vk_master_app *add_app(vk_master *master, const char *id, const vk_app_request *request)
{
    vk_master_app *app = VK_NEW(vk_master_app);
    app->id =
        id ? vk_strdup(id) : vk_master_new_id(master, "app", &master->apps, &master->next_app);
    app->name = vk_strdup(request->name);
    app->user = vk_strdup(request->user);
    app->started_wall_ms = master->event->wall_ms;
    VK_STRMAP_EACH (entry, &master->workers)
        VK_LIST_EACH (orphan, &((vk_master_worker *)entry->value)->processes, vk_master_process,
                      in_worker)
            if (strcmp(orphan->owner, app->id) == 0)
                app->next_executor = VK_MAX(app->next_executor, orphan->number + 1);
    vk_strmap_put(&master->apps, app->id, app);
    vk_list_append(&master->active_apps, &app->link);
    vk_master_save_app(master, app);
    vk_master_log(master, VK_MASTER_LOG, "%s (%s) registered", app->id, app->name);
    return app;
}

static void forget(vk_master *master, vk_master_app *ended)
{
    vk_list_remove(&master->ended_apps, &ended->link);
    vk_strmap_remove(&master->apps, ended->id);
    vk_master_free_app(ended);
}

void vk_master_register_app(vk_master *master, const char *id, const vk_app_request *request)
{
    vk_master_app *app = id ? vk_strmap_get(&master->apps, id) : NULL;
    if (app && app->state == VK_STATE_LOST) { /* Only its connection had ended. */
        forget(master, app);
        app = NULL;
    } else if (app && vk_run_state_is_over(app->state)) {
        vk_master_refuse(master, "%s is %s", id, vk_run_state_name(app->state));
        return;
    }
    bool is_new = !app;
    if (is_new) app = add_app(master, id, request);
    if (app->state == VK_STATE_UNKNOWN)
        app->state = app->executors.count ? VK_STATE_RUNNING : VK_STATE_WAITING;
    vk_replace_text(&app->waiting, NULL);
    vk_replace_text(&app->driver_id, request->driver_id);
    app->max_cores = request->max_cores;
    app->next_executor = VK_MAX(app->next_executor, request->next_executor);
    app->launch.size = 0;
    vk_buf_put(&app->launch, request->launch.data, request->launch.size);

    master->outcome->id = vk_master_text(master, "%s", app->id);
    master->changed = true;
    /* Until recovery is over we cannot say which of its executors are left. */
    if (is_new || master->status == VK_MASTER_ALIVE)
        vk_master_emit(master, (vk_master_action){VK_MASTER_ACCEPT_APP, .owner = app->id});
}

void vk_master_set_demand(vk_master *master, vk_master_app *app, const vk_demand_request *request)
{
    size_t at = 0;
    while (at < app->demands.count && app->demands.items[at].profile != request->profile) at++;
    if (at == PROFILE_LIMIT) {
        vk_master_end_app(
            master, app, VK_STATE_FAILED,
            vk_master_text(master, "it has over %d resource profiles", PROFILE_LIMIT));
        return;
    }
    if (at == app->demands.count) VK_PUSH(&app->demands, (vk_master_demand){0});
    vk_master_demand *demand = &app->demands.items[at];
    vk_strings_free(&demand->excluded_hosts);
    *demand = (vk_master_demand){request->profile, request->count, request->each};
    for (size_t i = 0; i < request->excluded_host_count; i++)
        VK_PUSH(&demand->excluded_hosts, vk_strdup(request->excluded_hosts[i]));
    master->changed = true;
}

static vk_master_process *find_executor(const vk_master_app *app, int32_t number)
{
    VK_LIST_EACH (executor, &app->executors, vk_master_process, in_app)
        if (executor->number == number) return executor;
    return NULL;
}

void vk_master_gain_executor(vk_master *master, vk_master_app *app, int32_t number)
{
    vk_master_process *executor = find_executor(app, number);
    if (!executor || executor->state != VK_STATE_LAUNCHING) return;
    executor->state = VK_STATE_RUNNING;
    app->failures = 0;
    master->changed |= app->backoff_until_ms != 0;
    app->backoff_until_ms = 0;
}

void vk_master_kill_executor(vk_master *master, vk_master_app *app, int32_t number)
{
    vk_master_process *executor = find_executor(app, number);
    if (executor) vk_master_kill_process(master, executor);
}

void vk_master_attach_executor(vk_master_app *app, vk_master_process *executor, vk_run_state state)
{
    executor->app = app;
    executor->state = state;
    vk_list_append(&app->executors, &executor->in_app);
    if (app->state == VK_STATE_WAITING) app->state = VK_STATE_RUNNING;
}

void vk_master_tell_executor(vk_master *master, const vk_master_process *executor, const char *text)
{
    vk_master_emit(master, (vk_master_action){
                               VK_MASTER_EXECUTOR_CHANGED, executor->worker_id, executor->owner,
                               .text = text, .number = executor->number, .state = executor->state});
}

static void remember(vk_master_app *app, vk_master_process *executor)
{
    vk_list_append(&app->ended_executors, &executor->in_app);
    if (app->ended_executors.count <= RETAINED_EXECUTORS) return;
    vk_master_process *oldest = VK_LIST_ITEM(app->ended_executors.first, vk_master_process, in_app);
    vk_list_remove(&app->ended_executors, &oldest->in_app);
    vk_master_free_process(oldest);
}

static void count_failure(vk_master *master, vk_master_app *app, const char *text)
{
    if (++app->failures >= FAILURES_BEFORE_BACKOFF)
        app->backoff_until_ms = master->event->now_ms + REST_MS;
    int64_t limit = master->config.max_executor_retries;
    if (limit < 0 || app->failures < limit) return;
    VK_LIST_EACH (executor, &app->executors, vk_master_process, in_app)
        if (executor->state == VK_STATE_RUNNING) return;
    vk_master_end_app(master, app, VK_STATE_FAILED,
                      vk_master_text(master,
                                     "%" PRId64 " executors failed in a row "
                                     "(spark.deploy.maxExecutorRetries); the last one %s",
                                     app->failures, text));
}

void vk_master_end_executor(vk_master *master, vk_master_process *executor, vk_run_state state,
                            const char *text)
{
    vk_master_app *app = executor->app;
    if (executor->kill_sent && state != VK_STATE_LOST) state = VK_STATE_KILLED;
    bool counts = state == VK_STATE_FAILED && executor->state != VK_STATE_DECOMMISSIONED;
    executor->state = state;
    vk_master_tell_executor(master, executor, text);
    if (counts)
        vk_master_log(master, VK_MASTER_WARN, "executor %d of %s %s", executor->number, app->id,
                      text);
    vk_list_remove(&app->executors, &executor->in_app);
    remember(app, executor);
    if (counts) count_failure(master, app, text);
}

void vk_master_end_app(vk_master *master, vk_master_app *app, vk_run_state state,
                       const char *reason)
{
    app->state = state;
    vk_replace_text(&app->reason, reason);
    app->ended_wall_ms = master->event->wall_ms;
    vk_list_remove(&master->active_apps, &app->link);
    vk_list_append(&master->ended_apps, &app->link);
    vk_master_erase(master, "app", app->id);
    vk_master_log(master, VK_MASTER_LOG, "%s is %s: %s", app->id, vk_run_state_name(state), reason);
    vk_master_emit(master, (vk_master_action){VK_MASTER_REMOVE_APP, .owner = app->id,
                                              .text = reason, .state = state});

    /* Each process stays with its worker as an orphan, and the history gets a copy. */
    VK_LIST_EACH (executor, &app->executors, vk_master_process, in_app) {
        vk_list_remove(&app->executors, &executor->in_app);
        executor->app = NULL;
        vk_master_kill_process(master, executor);
        vk_master_process *copy = VK_NEW(vk_master_process);
        *copy = (vk_master_process){.number = executor->number,
                                    .share = executor->share,
                                    .state = VK_STATE_KILLED,
                                    .worker_id = vk_strdup(executor->worker_id)};
        remember(app, copy);
    }
    vk_master_emit(master, (vk_master_action){VK_MASTER_RELEASE_APP, .owner = app->id});
    vk_buf_free(&app->launch);
    vk_replace_text(&app->waiting, NULL);
    master->changed = true;
}

void vk_master_trim_apps(vk_master *master, int64_t keep)
{
    while ((int64_t)master->ended_apps.count > keep)
        forget(master, VK_LIST_ITEM(master->ended_apps.first, vk_master_app, link));
}

void vk_master_free_app(vk_master_app *app)
{
    VK_LIST_EACH (executor, &app->ended_executors, vk_master_process, in_app)
        vk_master_free_process(executor);
    VK_EACH (demand, &app->demands) vk_strings_free(&demand->excluded_hosts);
    VK_VEC_FREE(&app->demands);
    vk_buf_free(&app->launch);
    free(app->id);
    free(app->name);
    free(app->user);
    free(app->ui_url);
    free(app->waiting);
    free(app->reason);
    free(app->driver_id);
    free(app);
}
