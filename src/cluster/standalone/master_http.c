/* The master's page, its state at /json/ with Spark's field names, and the routes beside them. */
#include "cluster/standalone/master_server.h"

#include "base/os/clock.h"
#include "base/text/text.h"
#include "status/api/pages.h"
#include "status/redact.h"

#include <strings.h>
#include <time.h>

static void put_custom(vk_json_writer *json, const char *key, const vk_amounts *amounts)
{
    vk_json_begin_object(json, key);
    for (size_t i = 0; i < amounts->custom_count; i++) {
        vk_json_begin_object(json, amounts->custom[i].name);
        vk_json_put_text(json, "name", amounts->custom[i].name);
        vk_json_put_int(json, "amount", amounts->custom[i].count);
        vk_json_end_object(json);
    }
    vk_json_end_object(json);
}

static void put_date(vk_json_writer *json, const char *key, int64_t wall_ms)
{
    char text[64];
    struct tm local;
    localtime_r(&(time_t){wall_ms / 1000}, &local);
    strftime(text, sizeof text, "%a %b %d %H:%M:%S %Z %Y", &local);
    vk_json_put_text(json, key, text);
}

static void put_redacted(vk_json_writer *json, const char *key, const char *text)
{
    vk_arena arena = {0};
    vk_json_put_optional(json, key, vk_redact_urls(text, &arena));
    vk_arena_free(&arena);
}

static vk_amounts used_on(const vk_master_worker *worker)
{
    vk_amounts used = worker->total;
    vk_amounts_add(&used, &worker->free, -1);
    return used;
}

/* An item for each live worker. */
static void put_all_custom(vk_json_writer *json, const vk_master *master, bool only_used)
{
    vk_json_begin_array(json, only_used ? "resourcesused" : "resources");
    VK_STRMAP_EACH (entry, &master->workers) {
        const vk_master_worker *worker = entry->value;
        vk_amounts amounts = only_used ? used_on(worker) : worker->total;
        if (worker->state == VK_STATE_ALIVE) put_custom(json, NULL, &amounts);
    }
    vk_json_end_array(json);
}

static void put_worker(vk_json_writer *json, const vk_master_worker *worker)
{
    vk_amounts used = used_on(worker);
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "id", worker->id);
    vk_json_put_text(json, "host", worker->host);
    vk_json_put_int(json, "port", worker->port);
    vk_json_put_text(json, "webuiaddress", worker->url);
    vk_json_put_int(json, "cores", worker->total.cores);
    vk_json_put_int(json, "coresused", used.cores);
    vk_json_put_int(json, "coresfree", worker->free.cores);
    vk_json_put_int(json, "memory", worker->total.memory_mib);
    vk_json_put_int(json, "memoryused", used.memory_mib);
    vk_json_put_int(json, "memoryfree", worker->free.memory_mib);
    put_custom(json, "resources", &worker->total);
    put_custom(json, "resourcesused", &used);
    put_custom(json, "resourcesfree", &worker->free);
    vk_json_put_text(json, "state", vk_run_state_name(worker->state));
    vk_json_put_int(json, "lastheartbeat", worker->heard_wall_ms);
    vk_json_end_object(json);
}

static void put_executors(vk_json_writer *json, const vk_list *executors)
{
    VK_LIST_EACH (executor, executors, vk_master_process, in_app) {
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "id", executor->number);
        vk_json_put_text(json, "worker", executor->worker_id);
        vk_json_put_int(json, "cores", executor->share.cores);
        vk_json_put_int(json, "memory", executor->share.memory_mib);
        vk_json_put_text(json, "state", vk_run_state_name(executor->state));
        vk_json_end_object(json);
    }
}

static void put_apps(vk_json_writer *json, const char *key, const vk_list *apps)
{
    vk_json_begin_array(json, key);
    VK_LIST_EACH (app, apps, vk_master_app, link) {
        const vk_amounts *each =
            app->demands.count ? &app->demands.items[0].each : &(vk_amounts){0};
        int64_t end_ms = vk_run_state_is_over(app->state) ? app->ended_wall_ms : vk_wall_ms();
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, "id", app->id);
        vk_json_put_int(json, "starttime", app->started_wall_ms);
        vk_json_put_text(json, "name", app->name);
        vk_json_put_int(json, "cores", vk_master_app_cores(app));
        vk_json_put_text(json, "user", app->user);
        vk_json_put_int(json, "memoryperexecutor", each->memory_mib);
        vk_json_put_int(json, "memoryperslave", each->memory_mib);
        put_custom(json, "resourcesperexecutor", each);
        put_custom(json, "resourcesperslave", each);
        put_date(json, "submitdate", app->started_wall_ms);
        vk_json_put_text(json, "state", vk_run_state_name(app->state));
        vk_json_put_int(json, "duration", end_ms - app->started_wall_ms);
        if (!vk_run_state_is_over(app->state)) vk_json_put_optional(json, "uiurl", app->ui_url);
        vk_json_put_optional(json, "waiting", app->waiting);
        put_redacted(json, "reason", app->reason);
        vk_json_put_optional(json, "driverid", app->driver_id);
        vk_json_begin_array(json, "executors");
        put_executors(json, &app->executors);
        put_executors(json, &app->ended_executors);
        vk_json_end_array(json);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void put_drivers(vk_json_writer *json, const vk_master *master, const vk_list *drivers)
{
    vk_buf why = {0};
    VK_LIST_EACH (driver, drivers, vk_master_driver, link) {
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, "id", driver->id);
        vk_json_put_text(json, "name", driver->name);
        vk_json_put_format(json, "starttime", "%lld", (long long)driver->submitted_wall_ms);
        vk_json_put_text(json, "state", vk_run_state_name(driver->state));
        vk_json_put_int(json, "cores", driver->need.cores);
        vk_json_put_int(json, "memory", driver->need.memory_mib);
        put_custom(json, "resources", &driver->need);
        put_date(json, "submitdate", driver->submitted_wall_ms);
        vk_json_put_text(json, "worker", driver->worker_id ? driver->worker_id : "None");
        put_redacted(json, "mainclass", driver->program);
        vk_json_put_bool(json, "supervised", driver->supervised);
        put_redacted(json, "error", driver->error);
        vk_json_put_int(json, "restarts", driver->restarts);
        vk_json_put_optional(json, "relaunchedas", driver->successor);
        if (driver->state == VK_STATE_SUBMITTED) {
            why.size = 0;
            vk_master_explain_driver(master, driver, &why);
            vk_json_put_bytes(json, "waiting", vk_buf_bytes(&why));
        }
        vk_json_end_object(json);
    }
    vk_buf_free(&why);
}

void vk_master_server_json(const vk_master_server *server, vk_buf *out)
{
    const vk_master *master = server->master;
    vk_json_writer *json = &(vk_json_writer){out};
    vk_amounts total = {0}, unused = {0};
    int64_t alive = 0;
    vk_json_begin_object(json, NULL);
    vk_json_put_format(json, "url", "spark://%s", server->address.text);
    vk_json_begin_array(json, "workers");
    VK_STRMAP_EACH (entry, &master->workers) {
        const vk_master_worker *worker = entry->value;
        put_worker(json, worker);
        if (worker->state != VK_STATE_ALIVE) continue;
        alive++;
        vk_amounts_add(&total, &worker->total, 1);
        vk_amounts_add(&unused, &worker->free, 1);
    }
    vk_json_end_array(json);
    vk_json_put_int(json, "aliveworkers", alive);
    vk_json_put_int(json, "cores", total.cores);
    vk_json_put_int(json, "coresused", total.cores - unused.cores);
    vk_json_put_int(json, "memory", total.memory_mib);
    vk_json_put_int(json, "memoryused", total.memory_mib - unused.memory_mib);
    put_all_custom(json, master, false);
    put_all_custom(json, master, true);
    put_apps(json, "activeapps", &master->active_apps);
    put_apps(json, "completedapps", &master->ended_apps);
    vk_json_begin_array(json, "activedrivers");
    put_drivers(json, master, &master->placed_drivers);
    put_drivers(json, master, &master->waiting_drivers);
    vk_json_end_array(json);
    vk_json_begin_array(json, "completeddrivers");
    put_drivers(json, master, &master->ended_drivers);
    vk_json_end_array(json);
    vk_json_put_bool(json, "killenabled", server->may_kill);
    vk_json_put_text(json, "status", vk_master_status_name(master->status));
    vk_json_end_object(json);
}

/* Routes */

static const char *query(const vk_http_call *call, const char *name)
{
    const char *value = vk_http_call_field(call, name);
    return value ? value : "";
}

static const char *worker_in(const vk_list *executors, int64_t number)
{
    VK_LIST_EACH (executor, executors, vk_master_process, in_app)
        if (executor->number == number) return executor->worker_id;
    return NULL;
}

/* Logs stay on workers. Only checked values go into the address. */
static void redirect_to_log(const vk_master *master, vk_http_call *call)
{
    const vk_master_driver *driver = vk_strmap_get(&master->drivers, query(call, "driverId"));
    const vk_master_app *app = vk_strmap_get(&master->apps, query(call, "appId"));
    const char *worker_id = driver ? driver->worker_id : NULL;
    int64_t number = 0, size;
    if (!driver && app && vk_parse_int(query(call, "executorId"), &number)) {
        worker_id = worker_in(&app->executors, number);
        if (!worker_id) worker_id = worker_in(&app->ended_executors, number);
    }
    const vk_master_worker *worker = worker_id ? vk_strmap_get(&master->workers, worker_id) : NULL;
    if (!worker || !worker->url) {
        vk_http_call_fail(call, 404, "no known worker has that log");
        return;
    }
    vk_buf url = {0};
    if (driver)
        vk_buf_printf(&url, "%s/log/?driverId=%s", worker->url, driver->id);
    else
        vk_buf_printf(&url, "%s/log/?appId=%s&executorId=%d", worker->url, app->id, (int)number);
    vk_buf_printf(&url, "&logType=%s",
                  strcmp(query(call, "logType"), "stdout") == 0 ? "stdout" : "stderr");
    if (vk_parse_int(query(call, "offset"), &size))
        vk_buf_printf(&url, "&offset=%lld", (long long)size);
    if (vk_parse_int(query(call, "byteLength"), &size))
        vk_buf_printf(&url, "&byteLength=%lld", (long long)size);
    vk_http_call_add_header(call, "Location", vk_buf_text(&url));
    call->status = 302;
    vk_buf_free(&url);
}

static void serve_field(const vk_master_server *server, vk_http_call *call, const char *name)
{
    vk_buf whole = {0};
    vk_arena arena = {0};
    vk_error err;
    vk_master_server_json(server, &whole);
    const vk_json *field = vk_json_get(vk_json_parse(vk_buf_bytes(&whole), &arena, &err), name);
    if (field) {
        vk_json_writer json = {&call->reply};
        vk_json_begin_object(&json, NULL);
        vk_json_put_tree(&json, name, field);
        vk_json_end_object(&json);
        call->status = 200;
    }
    vk_arena_free(&arena);
    vk_buf_free(&whole);
}

static void answer(vk_http_call *call, const char *refusal)
{
    if (refusal) {
        vk_http_call_fail(call, 404, "%s", refusal);
        return;
    }
    call->status = 200;
    vk_buf_puts(&call->reply, "{}");
}

static void decommission_hosts(vk_master_server *server, vk_http_call *call)
{
    const char *host, *refusal = "no live worker is on such a host";
    for (size_t i = 0; (host = vk_http_call_query_nth(call, "host", i)); i++) {
        VK_STRMAP_EACH (entry, &server->master->workers) {
            vk_master_event event = {VK_MASTER_WORKER_DECOMMISSIONS, .id = entry->key};
            if (strcmp(((vk_master_worker *)entry->value)->host, host) == 0 &&
                !vk_master_server_step(server, event))
                refusal = NULL;
        }
    }
    answer(call, refusal);
}

static void serve_kill(vk_master_server *server, vk_http_call *call, vk_master_event_kind kind)
{
    const char *terminate = vk_http_call_field(call, "terminate"); /* A field of Spark's form. */
    if (!server->may_kill)
        vk_http_call_fail(call, 403, "spark.ui.killEnabled is false");
    else if (terminate && strcasecmp(terminate, "true") != 0)
        vk_http_call_fail(call, 400, "nothing was killed, since \"terminate\" is not true");
    else
        answer(call,
               vk_master_server_step(server, (vk_master_event){kind, .id = query(call, "id")}));
}

void vk_master_server_page(void *user, vk_http_call *call)
{
    vk_master_server *server = user;
    if (vk_is_route(call, "GET", "/json")) {
        call->status = 200;
        vk_master_server_json(server, &call->reply);
    } else if (strcmp(call->method, "GET") == 0 && vk_starts_with(call->path, "/json/")) {
        serve_field(server, call, call->path + strlen("/json/"));
    } else if (vk_is_route(call, "GET", "/log")) {
        redirect_to_log(server->master, call);
    } else if (vk_is_route(call, "POST", "/workers/kill")) {
        decommission_hosts(server, call);
    } else if (vk_is_route(call, "POST", "/app/kill")) {
        serve_kill(server, call, VK_MASTER_KILL_APP);
    } else if (vk_is_route(call, "POST", "/driver/kill")) {
        serve_kill(server, call, VK_MASTER_KILL_DRIVER);
    } else {
        vk_pages_serve(VK_SITE_MASTER, call);
    }
}
