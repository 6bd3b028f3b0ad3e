/* The standalone cluster as a driver's manager. It keeps all that it has told the master, so that
 * it can tell a new one, and running tasks never depend on either. */
#include "cluster/backend.h"

#include "base/log.h"
#include "base/os/user.h"
#include "base/text/text.h"
#include "cluster/standalone/client.h"
#include "cluster/standalone/exit_notice.h"
#include "cluster/standalone/master_link.h"

#include <stdio.h>

enum { REGISTRATION_PATIENCE_MS = 3 * 20 * 1000 }; /* REC-4 */
enum { UNREGISTRATION_PATIENCE_MS = 2000 };

typedef struct executor {
    int32_t number;
    bool joined, leaving, kill_sent, listed;
} executor;

typedef struct standalone {
    vk_backend base;
    vk_backend_host *host;
    vk_access access;
    vk_master_link *master_link;
    vk_buf plan;
    char *app_id; /* NULL until a master has accepted it. */
    int32_t next_executor;
    vk_map demands;   /* By profile: an encoded message, as a vk_buf. */
    vk_map executors; /* By number. */
    bool stopping;
    uv_timer_t closer;
} standalone;

static vk_label id_of(int32_t number)
{
    vk_label id;
    snprintf(id.text, sizeof id.text, "%d", number);
    return id;
}

static void tell_master(standalone *self, vk_cluster_type type, int32_t number)
{
    vk_cluster_send(vk_master_link_channel(self->master_link),
                    &(vk_cluster_message){type, .number = number});
}

static void send_demand(standalone *self, const vk_buf *encoded)
{
    vk_channel *channel = vk_master_link_channel(self->master_link);
    if (channel) vk_channel_send(channel, VK_CLUSTER_DEMAND, vk_buf_bytes(encoded));
}

static void close_now(uv_timer_t *closer);

static void fail(void *user, const vk_error *why)
{
    standalone *self = user;
    if (self->stopping) {
        close_now(&self->closer);
        return;
    }
    vk_exit_notice_set(self->host->conf, &self->access,
                       NULL); /* The master has a better reason, or is gone. */
    vk_error kept = *why;
    vk_master_link_close(self->master_link);
    self->master_link = NULL;
    self->host->failed(self->host, &kept);
}

/* Executors */

static executor *executor_numbered(standalone *self, int32_t number)
{
    executor *found = vk_map_get(&self->executors, (uint64_t)number);
    if (found) return found;
    found = VK_NEW(executor);
    found->number = number;
    vk_map_put(&self->executors, (uint64_t)number, found);
    self->next_executor = VK_MAX(self->next_executor, number + 1);
    return found;
}

static void on_executor_changed(standalone *self, int32_t number, vk_run_state state,
                                const char *text)
{
    executor *known = executor_numbered(self, number);
    if (state == VK_STATE_DECOMMISSIONED && !known->leaving) {
        known->leaving = true;
        self->host->executor_leaving(self->host, id_of(number).text,
                                     "its worker is decommissioned");
    }
    if (!vk_run_state_is_over(state)) return;
    bool blamed = state == VK_STATE_FAILED && !known->leaving && !known->kill_sent;
    if (blamed && !known->joined) vk_log(VK_LOG_WARN, "executor %d %s", number, text);
    free(vk_map_remove(&self->executors, (uint64_t)number));
    self->host->executor_ended(self->host, id_of(number).text, text, blamed);
}

/* Catches up on what happened while we had no master. */
static void on_accepted(standalone *self, const vk_cluster_message *message)
{
    if (!self->app_id) {
        self->app_id = vk_strdup(message->id);
        vk_exit_notice_set(self->host->conf, &self->access, self->app_id);
        self->host->ready(self->host, self->app_id, NULL);
    }
    if (self->host->ui_url)
        vk_cluster_send(vk_master_link_channel(self->master_link),
                        &(vk_cluster_message){VK_CLUSTER_UI_URL, .text = self->host->ui_url});
    VK_MAP_EACH (slot, &self->executors) ((executor *)slot->value)->listed = false;
    for (size_t i = 0; i < message->executors.count; i++) {
        vk_executor_state listed = message->executors.items[i];
        executor *known = executor_numbered(self, listed.number);
        known->listed = true;
        if (known->joined) tell_master(self, VK_CLUSTER_EXECUTOR_JOINED, listed.number);
        if (known->kill_sent) tell_master(self, VK_CLUSTER_KILL_EXECUTOR, listed.number);
        if (self->master_link) on_executor_changed(self, listed.number, listed.state, "");
    }
    VK_VEC(int32_t) gone = {0};
    VK_MAP_EACH (slot, &self->executors)
        if (!((executor *)slot->value)->listed) VK_PUSH(&gone, (int32_t)slot->key);
    VK_EACH (number, &gone)
        if (self->master_link)
            on_executor_changed(self, *number, VK_STATE_LOST, "the new master does not have it");
    VK_VEC_FREE(&gone);
}

/* The master */

static void on_message(void *user, const vk_cluster_message *message)
{
    standalone *self = user;
    const char *text = message->text ? message->text : "";
    vk_error err;
    if (self->stopping && message->type != VK_CLUSTER_APP_REMOVED) return;
    switch (message->type) {
    case VK_CLUSTER_APP_ACCEPTED: on_accepted(self, message); break;
    case VK_CLUSTER_EXECUTOR_CHANGED:
        on_executor_changed(self, message->number, message->state, text);
        break;
    case VK_CLUSTER_WORKER_LOST:
        if (message->flag) self->host->host_lost(self->host, message->id, text);
        break;
    case VK_CLUSTER_APP_WAITS:
        if (message->flag) vk_log(VK_LOG_WARN, "the application waits: %s", text);
        self->host->waiting(self->host, message->text);
        break;
    case VK_CLUSTER_APP_REMOVED:
    case VK_CLUSTER_REFUSED:
        vk_fail(&err, VK_JOB, "the master %s the application: %s",
                message->type == VK_CLUSTER_REFUSED ? "refused" : "removed", text);
        fail(self, &err);
        break;
    default: vk_master_link_restart(self->master_link, "it sent a message out of turn"); break;
    }
}

static void on_linked(void *user)
{
    standalone *self = user;
    if (self->stopping) return;
    const vk_backend_host *host = self->host;
    char *name = vk_user_name();
    vk_app_request app = {host->app_name,
                          name,
                          vk_conf_int(host->conf, VK_SET_CORES_MAX),
                          self->next_executor,
                          vk_buf_bytes(&self->plan),
                          getenv(VK_ENV_DRIVER_ID)};
    vk_cluster_send(vk_master_link_channel(self->master_link),
                    &(vk_cluster_message){VK_CLUSTER_REGISTER_APP, self->app_id, .app = app});
    free(name);
    VK_MAP_EACH (slot, &self->demands) send_demand(self, slot->value);
}

/* The driver */

static void set_demand(vk_backend *backend, const vk_executor_demand *demand)
{
    standalone *self = (standalone *)backend;
    vk_cluster_message message = {
        VK_CLUSTER_DEMAND, .demand = {demand->profile,
                                      demand->count,
                                      {demand->cores, (demand->memory_bytes + VK_MIB - 1) / VK_MIB},
                                      demand->excluded_hosts,
                                      demand->excluded_host_count}};
    for (size_t i = 0; i < demand->resource_count; i++) {
        const vk_resource_amount *need = &demand->resources[i];
        vk_error err;
        if (vk_amounts_set(&message.demand.each, need->name, need->amount, &err)) continue;
        fail(self, &err);
        return;
    }
    vk_buf *encoded = vk_map_get(&self->demands, demand->profile);
    if (!encoded) vk_map_put(&self->demands, demand->profile, encoded = VK_NEW(vk_buf));
    encoded->size = 0;
    vk_cluster_encode(&message, encoded);
    send_demand(self, encoded);
}

static executor *executor_named(standalone *self, const char *id)
{
    int64_t number;
    return vk_parse_int(id, &number) ? vk_map_get(&self->executors, (uint64_t)number) : NULL;
}

static void kill_executor(vk_backend *backend, const char *id)
{
    executor *known = executor_named((standalone *)backend, id);
    if (!known) return;
    known->kill_sent = true;
    tell_master((standalone *)backend, VK_CLUSTER_KILL_EXECUTOR, known->number);
}

/* It may get here before the master's word of its launch does. */
static void note_joined(vk_backend *backend, const char *id, const char *host)
{
    (void)host;
    standalone *self = (standalone *)backend;
    int64_t number;
    if (!vk_parse_int(id, &number) || number < 0 || number >= INT32_MAX) return;
    executor *known = number < self->next_executor ? executor_named(self, id)
                                                   : executor_numbered(self, (int32_t)number);
    if (known) known->joined = true;
    tell_master(self, VK_CLUSTER_EXECUTOR_JOINED, (int32_t)number);
}

static void on_closed(uv_handle_t *closer)
{
    standalone *self = closer->data;
    vk_backend_host *host = self->host;
    VK_MAP_EACH (slot, &self->demands) {
        vk_buf_free(slot->value);
        free(slot->value);
    }
    VK_MAP_EACH (slot, &self->executors) free(slot->value);
    vk_map_free(&self->demands);
    vk_map_free(&self->executors);
    vk_buf_free(&self->plan);
    vk_access_free(&self->access);
    free(self->app_id);
    free(self);
    host->stopped(host);
}

static void close_now(uv_timer_t *closer)
{
    standalone *self = closer->data;
    vk_master_link_close(self->master_link);
    self->master_link = NULL;
    uv_close((uv_handle_t *)closer, on_closed);
}

/* Waits for the master's answer, since closing may discard what is still on its way. */
static void stop(vk_backend *backend, bool succeeded)
{
    standalone *self = (standalone *)backend;
    vk_channel *master = vk_master_link_channel(self->master_link);
    self->stopping = true;
    if (!master || !self->app_id) {
        close_now(&self->closer);
        return;
    }
    vk_cluster_send(
        master, &(vk_cluster_message){VK_CLUSTER_UNREGISTER_APP, self->app_id,
                                      succeeded ? "its driver stopped it" : "its program failed",
                                      .state = succeeded ? VK_STATE_FINISHED : VK_STATE_FAILED});
    uv_timer_start(&self->closer, close_now, UNREGISTRATION_PATIENCE_MS, 0);
}

static vk_backend *start(vk_backend_host *host, vk_error *err)
{
    static const vk_master_link_handlers handlers = {on_linked, on_message, fail};
    standalone *self = VK_NEW(standalone);
    vk_executor_plan plan = {host->driver_address, .uses_shuffle_service = vk_conf_bool(
                                                       host->conf, VK_SET_SHUFFLE_SERVICE)};
    if (!vk_key_from_hex(host->app_key, &plan.key, err) ||
        !vk_access_load(&self->access, host->conf, host->master, err)) {
        vk_access_free(&self->access);
        free(self);
        return NULL;
    }
    self->base = (vk_backend){
        .demand = set_demand, .kill = kill_executor, .stop = stop, .executor_joined = note_joined};
    self->host = host;
    vk_executor_plan_encode(&plan, &self->plan);
    uv_timer_init(host->loop, &self->closer);
    self->closer.data = self;
    self->master_link = vk_master_link_open(host->loop, &self->access, REGISTRATION_PATIENCE_MS,
                                            VK_MASTER_LINK_FOREVER, &handlers, self);
    return &self->base;
}

const vk_manager vk_manager_standalone = {
    .master = "spark://",
    .start = start,
    .submit = vk_standalone_submit,
    .kill = vk_standalone_kill,
    .status = vk_standalone_status,
};
