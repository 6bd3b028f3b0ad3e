/* Executors as Mesos tasks, named by the executor's id. A second thread holds the subscription and
 * posts its events to the allocator's. An instance's `handle` is its agent, once an offer has
 * suited it.
 */
#include "base/log.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "cluster/mesos/mesos.h"
#include "cluster/mesos/offer.h"
#include "cluster/remote.h"

#include <stdio.h>

enum { LEAST_PATIENCE_MS = 30000, RECONCILE_MS = 60000 };

typedef struct framework {
    vk_allocator *allocator;
    vk_mesos *calls;
    vk_mesos_link link;
    bool suppressed; /* The master has been told to hold its offers. */
    int64_t next_reconcile_ms, next_review_ms;
    vk_error refusal; /* Why the last offer did not suit. */

    vk_mesos *events; /* The listening thread's. */
    pthread_t listener;
    bool listening;
} framework;

/* A lost call is made good by the next subscription, so none of these failures is fatal. */
static bool noted(bool ok, const vk_error *err)
{
    if (!ok) vk_log(VK_LOG_WARN, "%s", err->message);
    return ok;
}

static void put_task(vk_json_writer *json, const char *task, const char *agent)
{
    vk_json_begin_object(json, NULL);
    vk_mesos_put_id(json, "task_id", task);
    vk_mesos_put_id(json, "agent_id", agent);
    vk_json_end_object(json);
}

/* Asks for each task's state, since a launch or an update may have been lost on the way. */
static void reconcile(framework *self)
{
    vk_buf details = {0};
    vk_json_writer json = {&details};
    vk_error err;
    vk_json_begin_object(&json, NULL);
    vk_json_begin_array(&json, "tasks");
    VK_LIST_EACH (instance, &self->allocator->instances, vk_instance, link)
        if (instance->handle) put_task(&json, instance->id, instance->handle);
    vk_json_end_array(&json);
    vk_json_end_object(&json);
    noted(vk_mesos_call(self->calls, &self->link, "RECONCILE", vk_buf_bytes(&details), &err), &err);
    vk_buf_free(&details);
    self->next_reconcile_ms = vk_steady_ms() + RECONCILE_MS;
}

static void on_subscribed(vk_allocator *allocator, vk_bytes message)
{
    framework *self = allocator->state;
    bool again = *self->link.framework_id;
    memcpy(&self->link, message.data, sizeof self->link);
    self->suppressed = false;
    self->next_reconcile_ms = vk_steady_ms() + (again ? 0 : RECONCILE_MS);
    snprintf(allocator->app_id, sizeof allocator->app_id, "%s", self->link.framework_id);
    vk_error err;
    if (!again) noted(vk_allocator_add_exit_hook(allocator, &err), &err);
    vk_allocator_ready(allocator);
}

static bool awaits_offer(const vk_instance *instance)
{
    return instance->launched_ms && !instance->handle && !instance->released;
}

static vk_mesos_task task_of(const vk_allocator *allocator, const vk_instance *instance)
{
    return (vk_mesos_task){
        .id = instance->id,
        .shape = instance->shape,
        .memory_mib = vk_executor_total_mib(allocator->conf, instance->shape->memory_bytes,
                                            instance->shape->cores),
        .beside_driver = vk_conf_int(allocator->conf, VK_SET_DEPLOY_MODE) != 0,
        .variable = VK_ENV_APP_KEY,
        .value = allocator->host->app_key,
    };
}

static void launch_on(vk_allocator *allocator, vk_instance *instance, vk_mesos_offer *offer)
{
    framework *self = allocator->state;
    vk_strings command = {0};
    char *name = vk_format("%s %s", allocator->host->app_name, instance->id);
    vk_mesos_task task = task_of(allocator, instance);
    task.name = name;
    task.command = &command;
    if (vk_mesos_offer_suits(offer, allocator->conf, &task, &self->refusal)) {
        instance->handle = vk_strdup(vk_mesos_id(offer->tree, "agent_id"));
        instance->host = vk_strdup(vk_json_text(offer->tree, "hostname", NULL));
        vk_allocator_command(allocator, instance, allocator->host->vonk_path, &command);
        vk_mesos_offer_take(offer, &task);
        vk_allocator_pending(allocator, instance, VK_PENDING_QUEUED, "Mesos is starting its task");
    }
    vk_strings_free(&command);
    free(name);
}

static void take_offers(framework *self, const vk_json *offers)
{
    vk_error err;
    bool wants_more = false;
    VK_JSON_EACH (tree, offers) {
        vk_mesos_offer offer = {tree};
        VK_LIST_EACH (instance, &self->allocator->instances, vk_instance, link)
            if (awaits_offer(instance)) launch_on(self->allocator, instance, &offer);
        if (!noted(vk_mesos_offer_answer(&offer, self->calls, &self->link, &err), &err))
            self->next_reconcile_ms = 0;
    }
    VK_LIST_EACH (instance, &self->allocator->instances, vk_instance, link)
        wants_more |= awaits_offer(instance);
    if (!wants_more && !self->suppressed) {
        self->suppressed = true; /* Even if the call seems to fail, it may have arrived. */
        noted(vk_mesos_call(self->calls, &self->link, "SUPPRESS", (vk_bytes){0}, &err), &err);
    }
}

static bool kill_task(framework *self, const char *task, const char *agent, vk_error *err)
{
    vk_buf details = {0};
    put_task(&(vk_json_writer){&details}, task, agent);
    bool ok = vk_mesos_call(self->calls, &self->link, "KILL", vk_buf_bytes(&details), err);
    vk_buf_free(&details);
    return ok;
}

static void take_update(framework *self, const vk_json *status)
{
    vk_error err;
    const char *task = vk_mesos_id(status, "task_id"), *agent = vk_mesos_id(status, "agent_id");
    vk_instance *instance = vk_allocator_find(self->allocator, task);
    vk_mesos_state state = vk_mesos_state_of(status);
    if (!*agent && instance && instance->handle) agent = instance->handle;
    noted(vk_mesos_acknowledge(self->calls, &self->link, status, agent, &err), &err);
    if (!instance) { /* It was given up as lost, or its kill was. */
        if (state.phase != VK_MESOS_ENDED) noted(kill_task(self, task, agent, &err), &err);
        return;
    }
    char *reason = vk_format("its Mesos task is %s", state.reason);
    if (state.phase == VK_MESOS_RUNNING) vk_allocator_running(self->allocator, instance);
    if (state.phase == VK_MESOS_ENDED)
        vk_allocator_ended(self->allocator, instance, state.failed, reason);
    free(reason);
}

static void on_event(vk_allocator *allocator, vk_bytes message)
{
    vk_arena arena = {0};
    vk_error err;
    const vk_json *event = vk_json_parse(message, &arena, &err);
    const char *type = vk_json_text(event, "type", "");
    if (strcmp(type, "OFFERS") == 0) take_offers(allocator->state, vk_mesos_offers_in(event));
    if (strcmp(type, "UPDATE") == 0)
        take_update(allocator->state, vk_json_path(event, "update.status"));
    vk_arena_free(&arena);
}

static void relay_events(framework *self, vk_error *err)
{
    vk_buf text = {0};
    for (const vk_json *event; (event = vk_mesos_next(self->events, err)); text.size = 0) {
        vk_json_put_tree(&(vk_json_writer){&text}, NULL, event);
        vk_allocator_post(self->allocator, on_event, vk_buf_bytes(&text));
    }
    vk_buf_free(&text);
}

/* After a drop it subscribes again, for as long as the master could still be keeping the tasks. */
static void *listen_to_master(void *user)
{
    framework *self = user;
    vk_mesos_framework info = {
        .name = self->allocator->host->app_name,
        .failover_seconds = vk_conf_real(self->allocator->conf, VK_SET_MESOS_FAILOVER),
    };
    vk_mesos_link link = {0};
    vk_error err;
    double give_up_ms = 0;
    do {
        if (!vk_mesos_subscribe(self->events, &info, &link, &err)) continue;
        vk_allocator_post(self->allocator, on_subscribed,
                          (vk_bytes){(const uint8_t *)&link, sizeof link});
        relay_events(self, &err);
        give_up_ms =
            (double)vk_steady_ms() + VK_MAX(info.failover_seconds * 1000, LEAST_PATIENCE_MS);
    } while ((err.code == VK_IO || err.code == VK_TIMEOUT) && (double)vk_steady_ms() < give_up_ms &&
             vk_mesos_back_off(self->events, 1));
    vk_allocator_post_failure(self->allocator, &err);
    return NULL;
}

static bool open_framework(vk_allocator *allocator, vk_error *err)
{
    framework *self = allocator->state = VK_NEW(framework);
    self->allocator = allocator;
    if (!(self->calls = vk_mesos_new(allocator->conf, allocator->host->master, err)) ||
        !(self->events = vk_mesos_new(allocator->conf, allocator->host->master, err)))
        return false;
    self->listening = vk_thread_start(&self->listener, listen_to_master, self, err);
    return self->listening;
}

/* The task itself is launched when an offer suits it. */
static bool launch(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    (void)instance;
    framework *self = allocator->state;
    if (self->suppressed && !vk_mesos_call(self->calls, &self->link, "REVIVE", (vk_bytes){0}, err))
        return false;
    self->suppressed = false;
    vk_fail(&self->refusal, VK_LIMIT, "Mesos has made no offer");
    return true;
}

static bool release(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    if (instance->handle && !kill_task(allocator->state, instance->id, instance->handle, err))
        return false;
    vk_allocator_ended(allocator, instance, false,
                       "its Mesos task was killed at the driver's request");
    return true;
}

/* Tells a full cluster from a refusal, for the instances that no offer has suited. */
static void review(framework *self)
{
    vk_allocator *allocator = self->allocator;
    vk_arena arena = {0};
    const vk_json *agents = vk_mesos_agents(self->calls, &self->link, &arena);
    const vk_executor_demand *judged = NULL;
    vk_error why = {0};
    bool full = false;
    VK_LIST_EACH (instance, &allocator->instances, vk_instance, link) {
        if (!awaits_offer(instance)) continue;
        if (instance->shape != judged) {
            vk_mesos_task task = task_of(allocator, instance);
            why = self->refusal;
            full = vk_mesos_is_full(agents, allocator->conf, &task, &why);
            judged = instance->shape;
        }
        if (full)
            vk_allocator_awaits_capacity(allocator, instance, why.message);
        else
            vk_allocator_pending(allocator, instance, VK_PENDING_REFUSED, why.message);
    }
    vk_arena_free(&arena);
    self->next_review_ms = vk_steady_ms() + VK_MESOS_REVIEW_MS;
}

static void tick(vk_allocator *allocator)
{
    framework *self = allocator->state;
    if (vk_steady_ms() >= self->next_reconcile_ms) reconcile(self);
    if (vk_allocator_any_runs(allocator)) return;
    VK_LIST_EACH (instance, &allocator->instances, vk_instance, link)
        if (awaits_offer(instance) &&
            vk_steady_ms() >=
                VK_MAX(self->next_review_ms, instance->launched_ms + VK_MESOS_FIRST_REVIEW_MS))
            review(self);
}

static void close_framework(vk_allocator *allocator)
{
    framework *self = allocator->state;
    vk_error err;
    if (*self->link.framework_id)
        noted(vk_mesos_call(self->calls, &self->link, "TEARDOWN", (vk_bytes){0}, &err), &err);
    if (self->listening) {
        vk_mesos_cancel(self->events);
        pthread_join(self->listener, NULL);
    }
    vk_mesos_free(self->events);
    vk_mesos_free(self->calls);
    free(self);
}

const vk_provider vk_mesos_executors = {open_framework, launch, release, tick, close_framework};
