#include "sched/master/internal.h"

#include <ctype.h>
#include <inttypes.h>

const char *vk_master_status_name(vk_master_status status)
{
    static const char *const names[] = {"STANDBY", "RECOVERING", "COMPLETING_RECOVERY", "ALIVE"};
    return names[status];
}

const char *vk_run_state_name(vk_run_state state)
{
    static const char *const names[VK_STATE_LAST + 1] = {
        "UNKNOWN",   "ALIVE",     "DEAD",    "DECOMMISSIONED", "WAITING",
        "SUBMITTED", "LAUNCHING", "RUNNING", "FINISHED",       "EXITED",
        "FAILED",    "KILLED",    "LOST",    "ERROR",          "RELAUNCHING",
    };
    return names[state];
}

bool vk_master_id_is_valid(const char *id)
{
    size_t size = strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:");
    return isalpha((unsigned char)id[0]) && !id[size] && size < 320;
}

vk_master_config vk_master_config_from(const vk_conf *conf)
{
    vk_setting_id recovery_timeout = vk_conf_has(conf, VK_SET_RECOVERY_TIMEOUT)
                                         ? VK_SET_RECOVERY_TIMEOUT
                                         : VK_SET_WORKER_TIMEOUT;
    return (vk_master_config){
        .worker_timeout_ms = vk_conf_int(conf, VK_SET_WORKER_TIMEOUT),
        .recovery_timeout_ms = vk_conf_int(conf, recovery_timeout),
        .dead_worker_persistence = vk_conf_int(conf, VK_SET_DEAD_WORKER_PERSISTENCE),
        .default_cores = vk_conf_int(conf, VK_SET_DEFAULT_CORES),
        .max_drivers = vk_conf_int(conf, VK_SET_MAX_DRIVERS),
        .max_executor_retries = vk_conf_int(conf, VK_SET_MAX_EXECUTOR_RETRIES),
        .retained_apps = vk_conf_int(conf, VK_SET_DEPLOY_RETAINED_APPS),
        .retained_drivers = vk_conf_int(conf, VK_SET_DEPLOY_RETAINED_DRIVERS),
        .spread_apps = vk_conf_bool(conf, VK_SET_SPREAD_APPS),
        .spread_drivers = vk_conf_bool(conf, VK_SET_SPREAD_DRIVERS),
        .worker_order = (vk_worker_order)vk_conf_int(conf, VK_SET_WORKER_ORDER),
    };
}

vk_master *vk_master_new(const vk_master_config *config, uint64_t seed)
{
    vk_master *master = VK_NEW(vk_master);
    master->config = *config;
    master->rng.state = seed;
    return master;
}

void vk_master_free(vk_master *master)
{
    if (!master) return;
    VK_STRMAP_EACH (entry, &master->apps) vk_master_free_app(entry->value);
    VK_STRMAP_EACH (entry, &master->drivers) vk_master_free_driver(entry->value);
    VK_STRMAP_EACH (entry, &master->workers) vk_master_free_worker(entry->value);
    vk_strmap_free(&master->apps);
    vk_strmap_free(&master->drivers);
    vk_strmap_free(&master->workers);
    vk_arena_free(&master->texts);
    free(master);
}

static const char *keep_text(vk_master *master, const char *text)
{
    return text ? vk_arena_text(&master->texts, text, strlen(text)) : NULL;
}

static void *keep_bytes(vk_master *master, const void *data, size_t size)
{
    return data && size ? memcpy(vk_arena_alloc(&master->texts, size), data, size) : NULL;
}

void vk_master_emit(vk_master *master, vk_master_action action)
{
    action.worker = keep_text(master, action.worker);
    action.owner = keep_text(master, action.owner);
    action.key = keep_text(master, action.key);
    action.text = keep_text(master, action.text);
    action.share = keep_bytes(master, action.share, sizeof *action.share);
    action.record.data = keep_bytes(master, action.record.data, action.record.size);
    VK_PUSH(&master->outcome->actions, action);
}

const char *vk_master_text(vk_master *master, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vk_vformat(format, arguments);
    va_end(arguments);
    const char *kept = keep_text(master, text);
    free(text);
    return kept;
}

/* A master that restarts within the second counts from 0000 again, so ids may be taken. */
char *vk_master_new_id(vk_master *master, const char *kind, const vk_strmap *taken, int64_t *next)
{
    for (;;) {
        char *id = vk_format("%s-%s-%04" PRId64, kind, master->event->stamp, (*next)++);
        if (!vk_strmap_get(taken, id)) return id;
        free(id);
    }
}

void vk_replace_text(char **text, const char *with)
{
    char *copy = vk_strdup(with);
    free(*text);
    *text = copy;
}

/* Recovery (REC-2, REC-3) */

static void take_the_lead(vk_master *master)
{
    master->status = VK_MASTER_RECOVERING;
    master->recovery_deadline_ms = master->event->now_ms + master->config.recovery_timeout_ms;
    VK_STRMAP_EACH (entry, &master->workers) {
        vk_master_worker *worker = entry->value;
        const char *format = strchr(worker->host, ':') ? "[%s]:%d" : "%s:%d";
        vk_master_emit(master, (vk_master_action){VK_MASTER_NOTIFY_WORKER, worker->id,
                                                  .text = vk_master_text(
                                                      master, format, worker->host, worker->port)});
    }
    if (master->workers.count || master->apps.count)
        vk_master_log(master, VK_MASTER_LOG,
                      "recovering: waiting for %zu workers and %zu applications",
                      master->workers.count, master->apps.count);
}

static bool all_have_answered(const vk_master *master)
{
    VK_STRMAP_EACH (entry, &master->workers)
        if (((vk_master_worker *)entry->value)->state == VK_STATE_UNKNOWN) return false;
    VK_LIST_EACH (app, &master->active_apps, vk_master_app, link)
        if (app->state == VK_STATE_UNKNOWN) return false;
    return true;
}

static void complete_recovery(vk_master *master)
{
    master->status = VK_MASTER_COMPLETING_RECOVERY;
    const char *silent = "it did not answer the new master";
    VK_STRMAP_EACH (entry, &master->workers) {
        vk_master_worker *worker = entry->value;
        if (worker->state == VK_STATE_UNKNOWN) vk_master_lose_worker(master, worker, silent);
    }
    VK_LIST_EACH (app, &master->active_apps, vk_master_app, link) {
        if (app->state == VK_STATE_UNKNOWN) {
            vk_master_end_app(master, app, VK_STATE_LOST, silent);
            continue;
        }
        vk_master_kill_excess(master, app);
        vk_master_emit(master, (vk_master_action){VK_MASTER_ACCEPT_APP, .owner = app->id});
    }
    VK_LIST_EACH (driver, &master->placed_drivers, vk_master_driver, link)
        if (driver->state == VK_STATE_UNKNOWN)
            vk_master_lose_driver(master, driver, "its worker did not answer the new master");
    master->status = VK_MASTER_ALIVE;
    master->changed = true;
    vk_master_log(master, VK_MASTER_LOG, "this master is ALIVE");
}

/* Events */

static void on_tick(vk_master *master)
{
    vk_master_check_workers(master);
    VK_LIST_EACH (app, &master->active_apps, vk_master_app, link) {
        if (!app->backoff_until_ms || app->backoff_until_ms > master->event->now_ms) continue;
        app->backoff_until_ms = 0;
        master->changed = true;
    }
}

static bool is_alive_or_refuses(vk_master *master)
{
    if (master->status == VK_MASTER_ALIVE) return true;
    vk_master_refuse(master, "this master is %s, not ALIVE", vk_master_status_name(master->status));
    return false;
}

static void on_worker_event(vk_master *master, const vk_master_event *event)
{
    vk_master_worker *worker = vk_strmap_get(&master->workers, event->id);
    if (worker && event->kind == VK_MASTER_WORKER_BEATS)
        vk_master_take_heartbeat(master, worker);
    else if (!worker || worker->state == VK_STATE_DEAD || worker->state == VK_STATE_UNKNOWN)
        vk_master_refuse(master, "%s is not a live worker", event->id);
    else if (event->kind == VK_MASTER_WORKER_REPORTS)
        vk_master_take_report(master, worker, &event->report);
    else if (event->kind == VK_MASTER_WORKER_DECOMMISSIONS)
        vk_master_decommission(master, worker);
    else
        vk_master_lose_worker(master, worker, "it disconnected");
}

static void on_app_event(vk_master *master, const vk_master_event *event)
{
    vk_master_app *app = vk_master_active_app(master, event->id);
    if (!app)
        vk_master_refuse(master, "application %s has finished or does not exist", event->id);
    else if (event->kind == VK_MASTER_APP_DEMANDS)
        vk_master_set_demand(master, app, &event->demand);
    else if (event->kind == VK_MASTER_APP_GAINS_EXECUTOR)
        vk_master_gain_executor(master, app, event->executor);
    else if (event->kind == VK_MASTER_APP_KILLS_EXECUTOR)
        vk_master_kill_executor(master, app, event->executor);
    else if (event->kind == VK_MASTER_APP_SHOWS_UI)
        vk_replace_text(&app->ui_url, event->ui_url);
    else if (event->kind == VK_MASTER_KILL_APP)
        vk_master_end_app(master, app, VK_STATE_KILLED, "an operator killed it");
    else
        vk_master_end_app(master, app, VK_STATE_LOST, "its driver went without stopping it");
}

static void on_app_end(vk_master *master, const char *id, vk_app_ending ending)
{
    vk_master_app *app = vk_strmap_get(&master->apps, id);
    if (!app) {
        vk_master_refuse(master, "application %s does not exist", id);
    } else if (!vk_run_state_is_over(app->state)) {
        vk_master_end_app(master, app, ending.state, ending.reason);
    } else if (app->state != VK_STATE_KILLED && ending.state == VK_STATE_FAILED) {
        app->state = VK_STATE_FAILED;
        vk_replace_text(&app->reason, ending.reason);
    }
}

static void dispatch(vk_master *master, const vk_master_event *event)
{
    switch (event->kind) {
    case VK_MASTER_ELECTED: take_the_lead(master); break;
    case VK_MASTER_TICK: on_tick(master); break;
    case VK_MASTER_CLEAR:
        if (!is_alive_or_refuses(master)) break;
        vk_master_trim_apps(master, 0);
        vk_master_trim_drivers(master, 0);
        break;
    case VK_MASTER_WORKER_REGISTERS:
        vk_master_register_worker(master, event->id, &event->offer);
        break;
    case VK_MASTER_WORKER_BEATS:
    case VK_MASTER_WORKER_REPORTS:
    case VK_MASTER_WORKER_DECOMMISSIONS:
    case VK_MASTER_WORKER_DISCONNECTS: on_worker_event(master, event); break;
    case VK_MASTER_APP_REGISTERS: vk_master_register_app(master, event->id, &event->app); break;
    case VK_MASTER_APP_DEMANDS:
    case VK_MASTER_APP_GAINS_EXECUTOR:
    case VK_MASTER_APP_KILLS_EXECUTOR:
    case VK_MASTER_APP_SHOWS_UI:
    case VK_MASTER_APP_LEAVES:
    case VK_MASTER_KILL_APP: on_app_event(master, event); break;
    case VK_MASTER_APP_ENDS: on_app_end(master, event->id, event->ending); break;
    case VK_MASTER_SUBMIT_DRIVER:
        if (is_alive_or_refuses(master)) vk_master_submit_driver(master, &event->driver);
        break;
    case VK_MASTER_KILL_DRIVER:
        if (is_alive_or_refuses(master)) vk_master_kill_driver(master, event->id);
        break;
    }
}

void vk_master_step(vk_master *master, const vk_master_event *event, vk_master_outcome *outcome)
{
    vk_arena_reset(&master->texts);
    outcome->refusal = outcome->id = NULL;
    outcome->actions.count = 0;
    master->event = event;
    master->outcome = outcome;

    if (master->status == VK_MASTER_STANDBY && event->kind != VK_MASTER_ELECTED) {
        is_alive_or_refuses(master);
        return;
    }
    dispatch(master, event);
    if (master->status == VK_MASTER_RECOVERING &&
        (event->now_ms >= master->recovery_deadline_ms || all_have_answered(master)))
        complete_recovery(master);
    if (master->status != VK_MASTER_ALIVE || !master->changed) return;

    master->changed = false;
    vk_master_schedule(master);
    vk_master_trim_apps(master, master->config.retained_apps);
    vk_master_trim_drivers(master, master->config.retained_drivers);
}
