/* --master mesos://, and its cluster mode.
 *
 * Mesos has nothing that runs a driver, so `vonk submit` becomes a framework with one task and then
 * leaves. The submission's id is the framework's with a prefix. --status and --kill come back as
 * that framework, which the master is asked to keep for good: forgetting it would kill the driver.
 */
#include "base/os/clock.h"
#include "base/text/text.h"
#include "cluster/allocator.h"
#include "cluster/mesos/mesos.h"
#include "cluster/mesos/offer.h"
#include "cluster/remote.h"

#include <stdio.h>

#define TASK_ID "driver"
#define ID_PREFIX "driver-"
#define SCRIPT_VARIABLE "VONK_DRIVER_SCRIPT"
enum { FAILOVER_SECONDS = 50 * 365 * 24 * 3600, ANSWER_TIMEOUT_MS = 60000 };

static vk_backend *start(vk_backend_host *host, vk_error *err)
{
    return vk_allocator_start(host, &vk_mesos_executors, err);
}

typedef struct connection {
    const vk_conf *conf;
    vk_mesos *calls, *events;
    vk_mesos_framework framework;
    vk_mesos_link link;
    const vk_mesos_task *to_launch; /* Until an offer suits it. */
    vk_error pending;
    bool heard; /* `state` is the task's. */
    vk_mesos_state state;
} connection;

static bool subscribe(connection *self, const char *master, const char *user, vk_error *err)
{
    self->framework = (vk_mesos_framework){"vonk driver", user, FAILOVER_SECONDS};
    return (self->calls = vk_mesos_new(self->conf, master, err)) &&
           (self->events = vk_mesos_new(self->conf, master, err)) &&
           vk_mesos_subscribe(self->events, &self->framework, &self->link, err);
}

static void disconnect(connection *self)
{
    vk_mesos_free(self->events);
    vk_mesos_free(self->calls);
}

static bool call(connection *self, const char *type, const char *details, vk_error *err)
{
    return vk_mesos_call(self->calls, &self->link, type, vk_bytes_of(details), err);
}

static bool ask_state(connection *self, vk_error *err)
{
    return call(self, "RECONCILE", "{\"tasks\":[{\"task_id\":{\"value\":\"" TASK_ID "\"}}]}", err);
}

static bool take_offer(connection *self, const vk_json *tree, vk_error *err)
{
    vk_mesos_offer offer = {tree};
    bool suits = self->to_launch &&
                 vk_mesos_offer_suits(&offer, self->conf, self->to_launch, &self->pending);
    if (suits) {
        vk_mesos_offer_take(&offer, self->to_launch);
        self->to_launch = NULL;
    }
    return vk_mesos_offer_answer(&offer, self->calls, &self->link, err) &&
           (!suits || call(self, "SUPPRESS", "", err));
}

/* The last update is never acknowledged, so the master keeps it for a later --status. */
static bool take_event(connection *self, vk_error *err)
{
    const vk_json *event = vk_mesos_next(self->events, err);
    if (!event)
        return (err->code == VK_IO || err->code == VK_TIMEOUT) &&
               vk_mesos_back_off(self->events, 1) &&
               vk_mesos_subscribe(self->events, &self->framework, &self->link, err) &&
               (self->to_launch || ask_state(self, err));
    VK_JSON_EACH (offer, vk_mesos_offers_in(event))
        if (!take_offer(self, offer, err)) return false;
    const vk_json *status = vk_json_path(event, "update.status");
    if (!status) return true;
    self->heard = true;
    self->state = vk_mesos_state_of(status);
    return self->state.phase == VK_MESOS_ENDED ||
           vk_mesos_acknowledge(self->calls, &self->link, status, vk_mesos_id(status, "agent_id"),
                                err);
}

static bool is_full(connection *self, vk_error *why)
{
    vk_arena arena = {0};
    *why = self->pending;
    bool full = vk_mesos_is_full(vk_mesos_agents(self->calls, &self->link, &arena), self->conf,
                                 self->to_launch, why);
    vk_arena_free(&arena);
    return full;
}

/* The master's heartbeats keep each wait for an event short. */
static bool await_start(connection *self, vk_error *err)
{
    int64_t limit = vk_conf_int(self->conf, VK_SET_REFUSAL_TIMEOUT);
    int64_t deadline = vk_steady_ms() + limit,
            review_ms = vk_steady_ms() + VK_MESOS_FIRST_REVIEW_MS;
    vk_fail(&self->pending, VK_LIMIT, "Mesos has made no offer");
    for (bool said_full = false; self->state.phase == VK_MESOS_STARTING;) {
        if (self->to_launch && vk_steady_ms() > VK_MIN(review_ms, deadline)) {
            vk_error why;
            if (is_full(self, &why)) {
                if (!said_full) printf(VK_CLUSTER_IS_FULL ": %s\n", why.message);
                fflush(stdout);
                said_full = true;
                deadline = vk_steady_ms() + limit;
            } else if (vk_steady_ms() > deadline) {
                return vk_fail(err, VK_TIMEOUT, "the driver could not start (%s): %s",
                               vk_settings[VK_SET_REFUSAL_TIMEOUT].key, why.message);
            }
            review_ms = vk_steady_ms() + VK_MESOS_REVIEW_MS;
        }
        if (!take_event(self, err)) return false;
    }
    return true;
}

static bool follow_driver(connection *self, vk_error *err)
{
    vk_error ignored;
    bool waits = vk_conf_bool(self->conf, VK_SET_MESOS_WAIT), ok = await_start(self, err);
    if (ok) printf("Submitted as " ID_PREFIX "%s\n", self->link.framework_id);
    fflush(stdout);
    while (ok && waits && self->state.phase != VK_MESOS_ENDED) ok = take_event(self, err);
    if (!ok || self->state.phase == VK_MESOS_ENDED) call(self, "TEARDOWN", "", &ignored);
    if (!ok || self->state.phase != VK_MESOS_ENDED) return ok;
    printf("Driver " ID_PREFIX "%s is %s\n", self->link.framework_id, self->state.reason);
    return self->state.succeeded ||
           vk_fail(err, VK_JOB, "the driver ended as %s", self->state.reason);
}

/* The settings may be secret, so their script travels in the environment and is run from there. */
static void add_wrapper(vk_strings *command)
{
    static const char *const words[] = {
        "/bin/sh", "-c", "script=$" SCRIPT_VARIABLE "; unset " SCRIPT_VARIABLE "; eval \"$script\"",
        "vonk-driver"};
    for (size_t i = 0; i < VK_COUNT(words); i++) VK_PUSH(command, vk_strdup(words[i]));
}

static bool submit(const vk_submission *submission, vk_error *err)
{
    if (!vk_remote_check_unicode(submission, err)) return false;
    vk_conf conf = {0};
    vk_buf script = {0};
    vk_strings command = {0};
    char *program = realpath(submission->program, NULL); /* The task starts in its sandbox. */
    vk_remote_driver_conf(submission, &conf);
    vk_remote_driver_script(&conf, &script);
    add_wrapper(&command);
    vk_remote_driver_command(submission, NULL, VK_SCRIPT_SETTINGS,
                             program ? program : submission->program, &command);
    vk_executor_demand shape = vk_remote_driver_shape(&conf);
    vk_mesos_task driver = {
        .id = TASK_ID,
        .name = vk_conf_text(&conf, VK_SET_APP_NAME),
        .shape = &shape,
        .memory_mib = vk_driver_total_mib(&conf),
        .command = &command,
        .variable = SCRIPT_VARIABLE,
        .value = vk_buf_text(&script),
    };
    connection self = {submission->conf, .to_launch = &driver};
    bool ok = subscribe(&self, submission->master, submission->proxy_user, err) &&
              follow_driver(&self, err);
    disconnect(&self);
    free(program);
    vk_strings_free(&command);
    vk_buf_free(&script);
    vk_conf_free(&conf);
    return ok;
}

/* The master accepts any id as a framework's, so only its answer about the task tells a wrong one.
 * That framework is then torn down, which is also how an exit hook ends a dead driver's. */
static bool find_driver(connection *self, const char *master, const char *id, vk_error *err)
{
    const char *framework = vk_starts_with(id, ID_PREFIX) ? id + strlen(ID_PREFIX) : id;
    if (!*framework) return vk_fail(err, VK_INVALID, "the submission's id is empty");
    snprintf(self->link.framework_id, sizeof self->link.framework_id, "%s", framework);
    if (!subscribe(self, master, NULL, err) || !ask_state(self, err)) return false;
    for (int64_t deadline = vk_steady_ms() + ANSWER_TIMEOUT_MS; !self->heard;) {
        if (vk_steady_ms() > deadline)
            return vk_fail(err, VK_TIMEOUT, "Mesos does not say how driver %s is", id);
        if (!take_event(self, err)) return false;
    }
    if (!strstr(self->state.reason, "Task is unknown") &&
        !vk_starts_with(self->state.reason, "TASK_UNKNOWN"))
        return true;
    call(self, "TEARDOWN", "", err);
    return vk_fail(err, VK_NOT_FOUND, "Mesos knows no driver %s", id);
}

static bool kill_driver(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    connection self = {conf};
    bool ok = find_driver(&self, master, id, err) && call(&self, "TEARDOWN", "", err);
    if (ok) printf("Killed %s\n", id);
    disconnect(&self);
    return ok;
}

static bool show_status(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    /* Signing in as an application's own framework would cut that application off. */
    if (!vk_starts_with(id, ID_PREFIX))
        return vk_fail(err, VK_NOT_FOUND,
                       "Mesos knows no driver %s: a submission's id begins with " ID_PREFIX, id);
    connection self = {conf};
    bool ok = find_driver(&self, master, id, err);
    if (ok) printf("Driver %s is %s\n", id, self.state.reason);
    disconnect(&self);
    return ok;
}

const vk_manager vk_manager_mesos = {"mesos://",  start,       submit,
                                     kill_driver, show_status, .needs_supervisor = true};
