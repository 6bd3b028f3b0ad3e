/* Workers, and the processes that they hold (MST-3, MST-4, DEC-1). */
#include "sched/master/internal.h"

#include "base/text/text.h"

vk_tenant *vk_tenant_book(vk_master_worker *worker, const char *owner, int32_t number,
                          const vk_amounts *share)
{
    vk_tenant *tenant = VK_NEW(vk_tenant);
    tenant->owner = vk_strdup(owner);
    tenant->number = number;
    tenant->share = *share;
    tenant->life = VK_LIFE_RUNNING;
    tenant->worker = worker;
    tenant->worker_id = vk_strdup(worker->id);
    vk_list_append(&worker->tenants, &tenant->in_worker);
    vk_amounts_add(&worker->free, share, -1);
    return tenant;
}

void vk_tenant_doom(vk_master *master, vk_tenant *tenant)
{
    tenant->doomed = true;
    vk_master_emit(master, (vk_master_action){VK_MASTER_KILL, tenant->worker_id, tenant->owner,
                                              .number = tenant->number});
}

void vk_tenant_free(vk_tenant *tenant)
{
    free(tenant->owner);
    free(tenant->worker_id);
    free(tenant);
}

static vk_tenant *find_tenant(const vk_master_worker *worker, const vk_tenant_report *report)
{
    VK_LIST_EACH (tenant, &worker->tenants, vk_tenant, in_worker)
        if (tenant->number == report->number && strcmp(tenant->owner, report->owner) == 0)
            return tenant;
    return NULL;
}

/* Gives the share back. Returns the driver that it was, whose fate the caller decides. */
static vk_master_driver *evict(vk_master *master, vk_tenant *tenant, vk_life life, const char *text)
{
    vk_list_remove(&tenant->worker->tenants, &tenant->in_worker);
    vk_amounts_add(&tenant->worker->free, &tenant->share, 1);
    tenant->worker = NULL;
    master->changed = true;

    vk_master_driver *driver = tenant->driver;
    if (driver) driver->tenant = NULL;
    if (tenant->app)
        vk_master_end_executor(master, tenant, life, text);
    else
        vk_tenant_free(tenant);
    return driver;
}

void vk_master_take_report(vk_master *master, vk_master_worker *worker,
                           const vk_tenant_report *report)
{
    vk_tenant *tenant = find_tenant(worker, report);
    if (tenant && tenant->driver && report->restarts) {
        tenant->driver->restarts = report->restarts;
        vk_replace_text(&tenant->driver->error, report->message);
    }
    if (!tenant || !vk_life_is_over(report->life)) return;
    vk_master_driver *driver = evict(master, tenant, report->life, report->message);
    if (driver) vk_master_end_driver(master, driver, report->life, report->message);
}

/* Books a process that we did not know the worker had. Unless we are rebuilding our state from
 * that worker's word, it is a stray. */
static void adopt(vk_master *master, vk_master_worker *worker, const vk_tenant_report *report)
{
    vk_tenant *tenant = vk_tenant_book(worker, report->owner, report->number, &report->share);
    tenant->profile = report->profile;
    vk_master_app *app =
        report->number == VK_DRIVER_NUMBER ? NULL : vk_master_active_app(master, report->owner);
    if (app) app->next_executor = VK_MAX(app->next_executor, report->number + 1);
    if (app && worker->life == VK_LIFE_UNKNOWN)
        vk_master_attach_executor(app, tenant, VK_LIFE_RUNNING);
    else
        tenant->doomed = true;
    tenant->confirmed = true;
}

static void book_stored_drivers(vk_master *master, vk_master_worker *worker)
{
    VK_LIST_EACH (driver, &master->placed_drivers, vk_master_driver, link) {
        if (driver->life != VK_LIFE_UNKNOWN || strcmp(driver->worker_id, worker->id) != 0) continue;
        driver->life = VK_LIFE_RUNNING;
        driver->tenant = vk_tenant_book(worker, driver->id, VK_DRIVER_NUMBER, &driver->need);
        driver->tenant->driver = driver;
        driver->tenant->doomed = driver->kill_asked;
    }
}

/* Makes our list of the worker's processes agree with its own. */
static void reconcile(vk_master *master, vk_master_worker *worker, const vk_worker_offer *offer)
{
    if (worker->life == VK_LIFE_UNKNOWN) book_stored_drivers(master, worker);
    VK_LIST_EACH (tenant, &worker->tenants, vk_tenant, in_worker) tenant->confirmed = false;
    for (size_t i = 0; i < offer->tenant_count; i++) {
        const vk_tenant_report *report = &offer->tenants[i];
        vk_tenant *tenant = find_tenant(worker, report);
        if (tenant)
            tenant->confirmed = true;
        else if (!vk_life_is_over(report->life))
            adopt(master, worker, report);
        vk_master_take_report(master, worker, report);
    }
    VK_LIST_EACH (tenant, &worker->tenants, vk_tenant, in_worker) {
        if (tenant->confirmed) {
            if (tenant->doomed) vk_tenant_doom(master, tenant);
            continue;
        }
        /* A worker remembers the drivers that ended, so it never heard of this one. */
        vk_master_driver *driver =
            evict(master, tenant, VK_LIFE_LOST, "its worker no longer has it");
        if (driver) vk_master_requeue_driver(master, driver);
    }
    for (size_t i = 0; i < offer->app_count; i++)
        if (!vk_master_active_app(master, offer->apps[i]))
            vk_master_emit(master,
                           (vk_master_action){VK_MASTER_RELEASE_APP, worker->id, offer->apps[i]});
}

void vk_master_free_worker(vk_master_worker *worker)
{
    VK_LIST_EACH (tenant, &worker->tenants, vk_tenant, in_worker) vk_tenant_free(tenant);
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
        if (other->life == VK_LIFE_UNKNOWN)
            vk_master_lose_worker(master, other, "a new worker took its address");
        if (other->life != VK_LIFE_DEAD) {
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
    if (worker && worker->life == VK_LIFE_DEAD) {
        forget(master, worker);
        worker = NULL;
    }
    if (!worker) {
        if (!claim_address(master, id, offer)) return;
        worker = VK_NEW(vk_master_worker);
        *worker = (vk_master_worker){vk_strdup(id), vk_strdup(offer->host), .port = offer->port,
                                     .life = VK_LIFE_ALIVE};
        vk_strmap_put(&master->workers, id, worker);
        vk_master_save_worker(master, worker);
    }
    if (!worker->tenants.count) worker->total = worker->free = offer->total;
    vk_replace_text(&worker->url, offer->url);
    vk_master_emit(master, (vk_master_action){VK_MASTER_ACCEPT_WORKER, id});
    vk_buf has = {0};
    vk_amounts_describe(&worker->total, &has);
    vk_master_say(master, VK_MASTER_LOG, "%s registered with %s", id, vk_buf_text(&has));
    vk_buf_free(&has);

    reconcile(master, worker, offer);
    if (worker->life == VK_LIFE_UNKNOWN) worker->life = VK_LIFE_ALIVE;
    if (offer->decommissioned) vk_master_decommission(master, worker);
    vk_master_hear_worker(master, worker);
    master->changed = true;
}

void vk_master_hear_worker(vk_master *master, vk_master_worker *worker)
{
    if (worker->life == VK_LIFE_DEAD) {
        vk_master_emit(master, (vk_master_action){VK_MASTER_ASK_TO_REGISTER, worker->id});
        return;
    }
    worker->heard_ms = master->event->now_ms;
    worker->heard_wall_ms = master->event->wall_ms;
}

void vk_master_decommission(vk_master *master, vk_master_worker *worker)
{
    if (worker->life == VK_LIFE_DECOMMISSIONED) return;
    worker->life = VK_LIFE_DECOMMISSIONED;
    master->changed = true;
    vk_master_say(master, VK_MASTER_LOG, "%s is decommissioned", worker->id);
    vk_master_emit(master, (vk_master_action){VK_MASTER_DECOMMISSION_WORKER, worker->id});
    VK_LIST_EACH (tenant, &worker->tenants, vk_tenant, in_worker) {
        if (!tenant->app) continue;
        tenant->life = VK_LIFE_DECOMMISSIONED;
        vk_master_tell_executor(master, tenant, "its worker is decommissioned");
    }
}

static bool host_has_a_worker(const vk_master *master, const char *host)
{
    VK_STRMAP_EACH (entry, &master->workers) {
        const vk_master_worker *worker = entry->value;
        if (worker->life != VK_LIFE_DEAD && strcmp(worker->host, host) == 0) return true;
    }
    return false;
}

void vk_master_lose_worker(vk_master *master, vk_master_worker *worker, const char *reason)
{
    const char *text = vk_master_text(master, "%s was lost: %s", worker->id, reason);
    vk_master_emit(master, (vk_master_action){VK_MASTER_WARN, .text = text});
    if (worker->life == VK_LIFE_UNKNOWN) worker->heard_ms = master->event->now_ms;
    worker->life = VK_LIFE_DEAD;
    master->changed = true;
    vk_master_erase(master, "worker", worker->id);
    VK_LIST_EACH (tenant, &worker->tenants, vk_tenant, in_worker) {
        vk_master_driver *driver = evict(master, tenant, VK_LIFE_LOST, text);
        if (driver) vk_master_lose_driver(master, driver, text);
    }
    bool was_last = !host_has_a_worker(master, worker->host);
    VK_LIST_EACH (app, &master->active_apps, vk_master_app, link)
        vk_master_emit(master, (vk_master_action){VK_MASTER_WORKER_LOST, worker->id, app->id,
                                                  worker->host, text, .hopeless = was_last});
}

void vk_master_check_workers(vk_master *master)
{
    int64_t timeout_ms = master->config.worker_timeout_ms;
    for (vk_strmap_entry *entry = master->workers.first, *next; entry; entry = next) {
        next = entry->next;
        vk_master_worker *worker = entry->value;
        int64_t silence_ms = master->event->now_ms - worker->heard_ms;
        if (worker->life == VK_LIFE_UNKNOWN || silence_ms <= timeout_ms) continue;
        if (worker->life != VK_LIFE_DEAD) {
            vk_master_lose_worker(
                master, worker,
                vk_master_text(master, "no heartbeat for %s", vk_show_time(timeout_ms).text));
        } else if (silence_ms / timeout_ms > master->config.dead_worker_persistence) {
            vk_master_emit(master, (vk_master_action){VK_MASTER_FORGET_WORKER, worker->id});
            forget(master, worker);
        }
    }
}
