/* Workers, and the processes that they hold (MST-3, MST-4, DEC-1). */
#include "sched/master/internal.h"

#include "base/text/text.h"

vk_master_process *vk_master_book_process(vk_master_worker *worker, const char *owner,
                                          int32_t number, const vk_amounts *share)
{
    vk_master_process *process = VK_NEW(vk_master_process);
    process->owner = vk_strdup(owner);
    process->number = number;
    process->share = *share;
    process->state = VK_STATE_RUNNING;
    process->worker = worker;
    process->worker_id = vk_strdup(worker->id);
    vk_list_append(&worker->processes, &process->in_worker);
    vk_amounts_add(&worker->free, share, -1);
    return process;
}

void vk_master_kill_process(vk_master *master, vk_master_process *process)
{
    process->kill_sent = true;
    vk_master_emit(master, (vk_master_action){VK_MASTER_KILL, process->worker_id, process->owner,
                                              .number = process->number});
}

void vk_master_free_process(vk_master_process *process)
{
    free(process->owner);
    free(process->worker_id);
    free(process);
}

static vk_master_process *find_process(const vk_master_worker *worker,
                                       const vk_process_report *report)
{
    VK_LIST_EACH (process, &worker->processes, vk_master_process, in_worker)
        if (process->number == report->number && strcmp(process->owner, report->owner) == 0)
            return process;
    return NULL;
}

/* Gives the share back. Returns the driver that it was, whose fate the caller decides. */
static vk_master_driver *evict(vk_master *master, vk_master_process *process, vk_run_state state,
                               const char *text)
{
    vk_list_remove(&process->worker->processes, &process->in_worker);
    vk_amounts_add(&process->worker->free, &process->share, 1);
    process->worker = NULL;
    master->changed = true;

    vk_master_driver *driver = process->driver;
    if (driver) driver->process = NULL;
    if (process->app)
        vk_master_end_executor(master, process, state, text);
    else
        vk_master_free_process(process);
    return driver;
}

void vk_master_take_report(vk_master *master, vk_master_worker *worker,
                           const vk_process_report *report)
{
    vk_master_process *process = find_process(worker, report);
    if (process && process->driver && report->restarts) {
        process->driver->restarts = report->restarts;
        vk_replace_text(&process->driver->error, report->message);
    }
    if (!process || !vk_run_state_is_over(report->state)) return;
    vk_master_driver *driver = evict(master, process, report->state, report->message);
    if (driver) vk_master_end_driver(master, driver, report->state, report->message);
}

/* Books a process that we did not know the worker had. Unless we are rebuilding our state from
 * that worker's word, it is an orphan. */
static void adopt(vk_master *master, vk_master_worker *worker, const vk_process_report *report)
{
    vk_master_process *process =
        vk_master_book_process(worker, report->owner, report->number, &report->share);
    process->profile = report->profile;
    vk_master_app *app =
        report->number == VK_DRIVER_NUMBER ? NULL : vk_master_active_app(master, report->owner);
    if (app) app->next_executor = VK_MAX(app->next_executor, report->number + 1);
    if (app && worker->state == VK_STATE_UNKNOWN)
        vk_master_attach_executor(app, process, VK_STATE_RUNNING);
    else
        process->kill_sent = true;
    process->confirmed = true;
}

static void book_stored_drivers(vk_master *master, vk_master_worker *worker)
{
    VK_LIST_EACH (driver, &master->placed_drivers, vk_master_driver, link) {
        if (driver->state != VK_STATE_UNKNOWN || strcmp(driver->worker_id, worker->id) != 0)
            continue;
        driver->state = VK_STATE_RUNNING;
        driver->process =
            vk_master_book_process(worker, driver->id, VK_DRIVER_NUMBER, &driver->need);
        driver->process->driver = driver;
        driver->process->kill_sent = driver->kill_asked;
    }
}

/* Makes our list of the worker's processes agree with its own. */
static void reconcile(vk_master *master, vk_master_worker *worker, const vk_worker_offer *offer)
{
    if (worker->state == VK_STATE_UNKNOWN) book_stored_drivers(master, worker);
    VK_LIST_EACH (process, &worker->processes, vk_master_process, in_worker)
        process->confirmed = false;
    for (size_t i = 0; i < offer->process_count; i++) {
        const vk_process_report *report = &offer->processes[i];
        vk_master_process *process = find_process(worker, report);
        if (process)
            process->confirmed = true;
        else if (!vk_run_state_is_over(report->state))
            adopt(master, worker, report);
        vk_master_take_report(master, worker, report);
    }
    VK_LIST_EACH (process, &worker->processes, vk_master_process, in_worker) {
        if (process->confirmed) {
            if (process->kill_sent) vk_master_kill_process(master, process);
            continue;
        }
        /* A worker remembers the drivers that ended, so it never heard of this one. */
        vk_master_driver *driver =
            evict(master, process, VK_STATE_LOST, "its worker no longer has it");
        if (driver) vk_master_requeue_driver(master, driver);
    }
    for (size_t i = 0; i < offer->app_count; i++)
        if (!vk_master_active_app(master, offer->apps[i]))
            vk_master_emit(master,
                           (vk_master_action){VK_MASTER_RELEASE_APP, worker->id, offer->apps[i]});
}

void vk_master_free_worker(vk_master_worker *worker)
{
    VK_LIST_EACH (process, &worker->processes, vk_master_process, in_worker)
        vk_master_free_process(process);
    free(worker->id);
    free(worker->host);
    free(worker->url);
    free(worker);
}

static void forget(vk_master *master, vk_master_worker *worker)
{
    vk_strmap_remove(&master->workers, worker->id);
    vk_master_free_worker(worker);
}

/* False if another live worker has the address. A dead or silent one gives way. */
static bool claim_address(vk_master *master, const char *id, const vk_worker_offer *offer)
{
    VK_STRMAP_EACH (entry, &master->workers) {
        vk_master_worker *other = entry->value;
        if (other->port != offer->port || strcmp(other->host, offer->host) != 0) continue;
        if (other->state == VK_STATE_UNKNOWN)
            vk_master_lose_worker(master, other, "a new worker took its address");
        if (other->state != VK_STATE_DEAD) {
            vk_master_refuse(master, "%s cannot register at the address of the live worker %s", id,
                             other->id);
            return false;
        }
        vk_master_emit(master, (vk_master_action){VK_MASTER_FORGET_WORKER, other->id});
        forget(master, other);
        break;
    }
    return true;
}

void vk_master_register_worker(vk_master *master, const char *id, const vk_worker_offer *offer)
{
    vk_master_worker *worker = vk_strmap_get(&master->workers, id);
    if (worker && worker->state == VK_STATE_DEAD) {
        forget(master, worker);
        worker = NULL;
    }
    if (!worker) {
        if (!claim_address(master, id, offer)) return;
        worker = VK_NEW(vk_master_worker);
        *worker = (vk_master_worker){vk_strdup(id), vk_strdup(offer->host), .port = offer->port,
                                     .state = VK_STATE_ALIVE};
        vk_strmap_put(&master->workers, id, worker);
        vk_master_save_worker(master, worker);
    }
    if (!worker->processes.count) worker->total = worker->free = offer->total;
    vk_replace_text(&worker->url, offer->url);
    vk_master_emit(master, (vk_master_action){VK_MASTER_ACCEPT_WORKER, id});
    vk_buf has = {0};
    vk_amounts_describe(&worker->total, &has);
    vk_master_log(master, VK_MASTER_LOG, "%s registered with %s", id, vk_buf_text(&has));
    vk_buf_free(&has);

    reconcile(master, worker, offer);
    if (worker->state == VK_STATE_UNKNOWN) worker->state = VK_STATE_ALIVE;
    if (offer->decommissioned) vk_master_decommission(master, worker);
    vk_master_take_heartbeat(master, worker);
    master->changed = true;
}

void vk_master_take_heartbeat(vk_master *master, vk_master_worker *worker)
{
    if (worker->state == VK_STATE_DEAD) {
        vk_master_emit(master, (vk_master_action){VK_MASTER_ASK_TO_REGISTER, worker->id});
        return;
    }
    worker->heard_ms = master->event->now_ms;
    worker->heard_wall_ms = master->event->wall_ms;
}

void vk_master_decommission(vk_master *master, vk_master_worker *worker)
{
    if (worker->state == VK_STATE_DECOMMISSIONED) return;
    worker->state = VK_STATE_DECOMMISSIONED;
    master->changed = true;
    vk_master_log(master, VK_MASTER_LOG, "%s is decommissioned", worker->id);
    vk_master_emit(master, (vk_master_action){VK_MASTER_DECOMMISSION_WORKER, worker->id});
    VK_LIST_EACH (process, &worker->processes, vk_master_process, in_worker) {
        if (!process->app) continue;
        process->state = VK_STATE_DECOMMISSIONED;
        vk_master_tell_executor(master, process, "its worker is decommissioned");
    }
}

static bool host_has_a_worker(const vk_master *master, const char *host)
{
    VK_STRMAP_EACH (entry, &master->workers) {
        const vk_master_worker *worker = entry->value;
        if (worker->state != VK_STATE_DEAD && strcmp(worker->host, host) == 0) return true;
    }
    return false;
}

void vk_master_lose_worker(vk_master *master, vk_master_worker *worker, const char *reason)
{
    const char *text = vk_master_text(master, "%s was lost: %s", worker->id, reason);
    vk_master_emit(master, (vk_master_action){VK_MASTER_WARN, .text = text});
    if (worker->state == VK_STATE_UNKNOWN) worker->heard_ms = master->event->now_ms;
    worker->state = VK_STATE_DEAD;
    master->changed = true;
    vk_master_erase(master, "worker", worker->id);
    VK_LIST_EACH (process, &worker->processes, vk_master_process, in_worker) {
        vk_master_driver *driver = evict(master, process, VK_STATE_LOST, text);
        if (driver) vk_master_lose_driver(master, driver, text);
    }
    bool was_last = !host_has_a_worker(master, worker->host);
    VK_LIST_EACH (app, &master->active_apps, vk_master_app, link)
        vk_master_emit(master, (vk_master_action){VK_MASTER_WORKER_LOST, worker->id, app->id,
                                                  worker->host, text, .last_on_host = was_last});
}

void vk_master_check_workers(vk_master *master)
{
    int64_t timeout_ms = master->config.worker_timeout_ms;
    for (vk_strmap_entry *entry = master->workers.first, *next; entry; entry = next) {
        next = entry->next;
        vk_master_worker *worker = entry->value;
        int64_t silence_ms = master->event->now_ms - worker->heard_ms;
        if (worker->state == VK_STATE_UNKNOWN || silence_ms <= timeout_ms) continue;
        if (worker->state != VK_STATE_DEAD) {
            vk_master_lose_worker(
                master, worker,
                vk_master_text(master, "no heartbeat for %s", vk_show_time(timeout_ms).text));
        } else if (silence_ms / timeout_ms > master->config.dead_worker_persistence) {
            vk_master_emit(master, (vk_master_action){VK_MASTER_FORGET_WORKER, worker->id});
            forget(master, worker);
        }
    }
}
