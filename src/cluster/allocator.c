#include "cluster/allocator.h"

#include "base/backoff.h"
#include "base/conf/properties.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/os/clock.h"
#include "base/os/inbox.h"
#include "base/os/thread.h"
#include "base/text/text.h"
#include "cluster/remote.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    TICK_MS = 200,
    RETRY_MS = 2000,
    LONGEST_RETRY_MS = 60000,
    LAUNCHES_A_TURN = 32,
    LEAST_FAILURES = 3
};

/* The demand for one resource profile, with its own copies of what the driver lent. */
typedef struct profile {
    vk_executor_demand demand;
    vk_arena arena;
    size_t wanted, held;
    vk_backoff backoff; /* After a refused launch. */
    int64_t next_launch_ms;
} profile;

typedef struct tracked_instance {
    vk_instance instance;
    profile *profile;
    bool release_sent;
    bool awaits_capacity; /* By the last word of it. */
    vk_pending pending;
    char *reason;       /* For that, or NULL. */
    int64_t refused_ms; /* Since when it has been worse than queued. */
} tracked_instance;

typedef struct allocator_backend {
    vk_allocator allocator;
    vk_backend backend;
    vk_backend_host *host;
    const vk_provider *provider;
    pthread_t thread;
    bool has_thread;
    vk_inbox to_allocator, to_driver;
    atomic_bool stopping; /* Set early, so that a run of slow calls ends soon. */

    /* The allocator's thread only. */
    uv_loop_t loop;
    uv_timer_t timer;
    VK_VEC(profile *) profiles;
    vk_strmap by_id;
    VK_VEC(int64_t) failure_times;
    char *shown_reason;
    int64_t next_call_ms;
    int64_t progress_ms; /* When an executor last ran or was on its way. */
    uint32_t last_id;
    bool ready, failed, closed, any_ran;
    bool said_full; /* Since an executor last started. */
} allocator_backend;

static allocator_backend *backend_of(vk_allocator *allocator)
{
    return VK_CONTAINER(allocator, allocator_backend, allocator);
}

static tracked_instance *tracked(vk_instance *instance)
{
    return VK_CONTAINER(instance, tracked_instance, instance);
}

/* To the driver. */

typedef struct notice {
    vk_link link;
    enum { READY, FAILED, ENDED, WAITING, KILL, STOPPED } kind;
    char id[16];
    bool blame;
    uint32_t planned_cores, default_cores;
    vk_error text;
} notice;

static void notify(allocator_backend *self, notice news, const char *text)
{
    snprintf(news.text.message, sizeof news.text.message, "%s", text ? text : "");
    notice *copy = vk_memdup(&news, sizeof news);
    if (!vk_inbox_post(&self->to_driver, &copy->link)) free(copy);
}

static void on_closed(uv_handle_t *handle)
{
    allocator_backend *self = VK_CONTAINER(handle, allocator_backend, to_driver);
    vk_backend_host *host = self->host;
    bool started = self->has_thread;
    vk_inbox_free(&self->to_allocator);
    vk_inbox_free(&self->to_driver);
    free(self);
    if (started) host->stopped(host);
}

static vk_allocator_handler handle_kill;

static void deliver_notice(vk_inbox *inbox, vk_link *item)
{
    allocator_backend *self = VK_CONTAINER(inbox, allocator_backend, to_driver);
    vk_backend_host *host = self->host;
    notice *news = VK_CONTAINER(item, notice, link);
    const char *text = news->text.message;
    if (news->kind == STOPPED || !self->stopping) switch (news->kind) {
        case READY:
            host->planned_cores = news->planned_cores;
            host->default_cores = news->default_cores;
            host->ready(host, text, NULL);
            break;
        case FAILED: host->failed(host, &news->text); break;
        case ENDED: host->executor_ended(host, news->id, text, news->blame); break;
        case WAITING: host->waiting(host, *text ? text : NULL); break;
        case KILL:
            vk_allocator_post(&self->allocator, handle_kill,
                              (vk_bytes){(const uint8_t *)news->id, sizeof news->id});
            break;
        case STOPPED:
            pthread_join(self->thread, NULL);
            vk_inbox_close(inbox, on_closed);
            break;
        }
    free(news);
}

void vk_allocator_fail(vk_allocator *allocator, const vk_error *why)
{
    allocator_backend *self = backend_of(allocator);
    if (!self->failed) notify(self, (notice){.kind = FAILED, .text.code = why->code}, why->message);
    self->failed = true;
}

/* Keeping to the demand. */

static void on_tick(uv_timer_t *timer);

static void tick_soon(allocator_backend *self)
{
    if (!self->closed) uv_timer_start(&self->timer, on_tick, 1, TICK_MS);
}

static size_t default_count(const vk_allocator *allocator, uint32_t cores)
{
    if (vk_conf_has(allocator->conf, VK_SET_EXECUTOR_INSTANCES))
        return (size_t)vk_conf_int(allocator->conf, VK_SET_EXECUTOR_INSTANCES);
    if (vk_conf_has(allocator->conf, VK_SET_CORES_MAX))
        return (size_t)VK_MAX(vk_conf_int(allocator->conf, VK_SET_CORES_MAX) / cores, 1);
    return allocator->default_count;
}

static uint32_t planned_cores(const vk_allocator *allocator)
{
    if (vk_conf_bool(allocator->conf, VK_SET_DYNAMIC)) return 0;
    uint32_t cores = (uint32_t)vk_conf_int(allocator->conf, VK_SET_EXECUTOR_CORES);
    if (!cores) cores = allocator->default_cores;
    return (uint32_t)VK_MIN(VK_MIN(default_count(allocator, cores), VK_ALLOCATOR_LIMIT) * cores,
                            INT32_MAX);
}

void vk_allocator_ready(vk_allocator *allocator)
{
    allocator_backend *self = backend_of(allocator);
    if (!self->ready)
        notify(self,
               (notice){.kind = READY,
                        .planned_cores = planned_cores(allocator),
                        .default_cores = allocator->default_cores},
               allocator->app_id);
    self->ready = true;
    tick_soon(self);
}

static void forget(allocator_backend *self, tracked_instance *each)
{
    each->profile->held -= !each->instance.released;
    vk_list_remove(&self->allocator.instances, &each->instance.link);
    vk_strmap_remove(&self->by_id, each->instance.id);
    free(each->instance.handle);
    free(each->instance.host);
    free(each->reason);
    free(each);
}

static void mark_released(tracked_instance *each)
{
    each->profile->held -= !each->instance.released;
    each->instance.released = true;
}

/* Of a surplus only those that have not started are given up, the newest first. */
static void match_demand(allocator_backend *self, profile *group)
{
    for (; group->held < group->wanted; group->held++) {
        tracked_instance *added = VK_NEW(tracked_instance);
        snprintf(added->instance.id, sizeof added->instance.id, "%u", ++self->last_id);
        added->instance.shape = &group->demand;
        added->profile = group;
        vk_list_append(&self->allocator.instances, &added->instance.link);
        vk_strmap_put(&self->by_id, added->instance.id, added);
    }
    for (vk_link *link = self->allocator.instances.last; link && group->held > group->wanted;
         link = link->previous) {
        tracked_instance *each = VK_CONTAINER(link, tracked_instance, instance.link);
        if (each->profile == group && !each->instance.running) mark_released(each);
    }
}

static bool launch(allocator_backend *self, vk_instance *instance)
{
    vk_error err;
    tracked(instance)->awaits_capacity = false;
    if (self->provider->launch(&self->allocator, instance, &err)) {
        instance->launched_ms = vk_steady_ms();
        if (tracked(instance)->pending != VK_PENDING_QUEUED) /* An earlier try was refused. */
            vk_allocator_pending(&self->allocator, instance, VK_PENDING_QUEUED, NULL);
        return true;
    }
    if (tracked(instance)->awaits_capacity) return false;
    bool may_pass = err.code == VK_IO || err.code == VK_TIMEOUT || err.code == VK_LIMIT;
    vk_allocator_pending(&self->allocator, instance,
                         may_pass ? VK_PENDING_REFUSED : VK_PENDING_FATAL, err.message);
    return false;
}

static void send_releases(allocator_backend *self)
{
    VK_LIST_EACH (each, &self->allocator.instances, tracked_instance, instance.link) {
        vk_error err;
        if (!each->instance.released || each->release_sent || self->stopping) continue;
        each->release_sent = true;
        if (!each->instance.launched_ms) {
            forget(self, each);
        } else if (!self->provider->release(&self->allocator, &each->instance, &err)) {
            vk_log(VK_LOG_WARN, "cannot stop executor %s yet: %s", each->instance.id, err.message);
            each->release_sent = false;
            self->next_call_ms = vk_steady_ms() + RETRY_MS;
            return;
        }
    }
}

static size_t launches_allowed(const allocator_backend *self, const profile *group)
{
    size_t left = self->allocator.most_pending;
    VK_LIST_EACH (each, &self->allocator.instances, tracked_instance, instance.link)
        left -=
            left && each->profile == group && each->instance.launched_ms && !each->instance.running;
    return VK_MIN(left, self->allocator.batch_size);
}

/* A refusal that counts towards the time limit gets several more tries within it. */
static int64_t pause_after_refusal(const allocator_backend *self, tracked_instance *refused)
{
    int64_t pause_ms = vk_backoff_next(&refused->profile->backoff);
    int64_t limit_ms = vk_conf_int(self->allocator.conf, VK_SET_REFUSAL_TIMEOUT);
    return refused->awaits_capacity ? pause_ms : VK_MIN(pause_ms, VK_MAX(limit_ms / 4, RETRY_MS));
}

/* One profile's refusal must not hold up the others, so each gets its own try. */
static void send_launches(allocator_backend *self, profile *group)
{
    if (vk_steady_ms() < group->next_launch_ms) return;
    size_t left = launches_allowed(self, group);
    VK_LIST_EACH (each, &self->allocator.instances, tracked_instance, instance.link) {
        if (each->profile != group || each->instance.launched_ms || each->instance.released)
            continue;
        if (self->stopping || left-- == 0) return;
        if (!launch(self, &each->instance)) {
            group->next_launch_ms = vk_steady_ms() + pause_after_refusal(self, each);
            return;
        }
        group->backoff.tries = 0;
        self->next_call_ms =
            VK_MAX(self->next_call_ms, vk_steady_ms() + self->allocator.batch_pause_ms);
        tick_soon(self);
    }
}

static void give_up_if_due(allocator_backend *self, const tracked_instance *refused,
                           bool any_admitted)
{
    int64_t limit = vk_conf_int(self->allocator.conf, VK_SET_REFUSAL_TIMEOUT);
    vk_error err = {0};
    /* A quota that refuses one executor may have been used up by another, which may yet start. */
    bool crowded_out = any_admitted && !refused->instance.launched_ms;
    if (refused->pending == VK_PENDING_FATAL && !self->any_ran && !crowded_out)
        vk_fail(&err, VK_INVALID, "no executor can start: %s", refused->reason);
    else if (vk_steady_ms() - VK_MAX(refused->refused_ms, self->progress_ms) >= limit)
        vk_fail(&err, VK_TIMEOUT, "no executor could start within %s (%s): %s",
                vk_show_time(limit).text, vk_settings[VK_SET_REFUSAL_TIMEOUT].key, refused->reason);
    if (err.code != VK_OK) vk_allocator_fail(&self->allocator, &err);
}

static void review_pending(allocator_backend *self)
{
    const tracked_instance *worst = NULL;
    bool any_progress = false; /* Some executor runs, or is on its way. */
    bool any_admitted = false, any_launched = false, any_awaits_capacity = false;
    VK_LIST_EACH (each, &self->allocator.instances, tracked_instance, instance.link) {
        if (each->instance.released) continue;
        any_admitted |= each->instance.launched_ms && each->pending != VK_PENDING_FATAL;
        any_progress |= each->instance.launched_ms && each->pending == VK_PENDING_QUEUED;
        any_launched |= each->instance.launched_ms != 0;
        any_awaits_capacity |= each->awaits_capacity;
        if (each->reason && (!worst || each->pending > worst->pending)) worst = each;
    }
    /* A quota frees up only if it is not held by a stuck executor of our own. */
    any_progress |= any_awaits_capacity && !any_launched;
    const char *reason = worst ? worst->reason : "";
    if (strcmp(reason, self->shown_reason ? self->shown_reason : "") != 0) {
        free(self->shown_reason);
        self->shown_reason = vk_strdup(reason);
        notify(self, (notice){.kind = WAITING}, reason);
    }
    if (any_progress) self->progress_ms = vk_steady_ms();
    if (!any_progress && worst && worst->pending != VK_PENDING_QUEUED)
        give_up_if_due(self, worst, any_admitted);
}

static void on_tick(uv_timer_t *timer)
{
    allocator_backend *self = VK_CONTAINER(timer, allocator_backend, timer);
    if (!self->ready || self->failed || self->stopping) return;
    if (self->provider->tick) self->provider->tick(&self->allocator);
    VK_EACH (group, &self->profiles) match_demand(self, *group);
    if (!self->failed && vk_steady_ms() >= self->next_call_ms) {
        send_releases(self);
        VK_EACH (group, &self->profiles) send_launches(self, *group);
    }
    review_pending(self);
}

/* What providers report. */

vk_instance *vk_allocator_find(vk_allocator *allocator, const char *id)
{
    tracked_instance *found = vk_strmap_get(&backend_of(allocator)->by_id, id);
    return found ? &found->instance : NULL;
}

void vk_allocator_command(const vk_allocator *allocator, const vk_instance *instance,
                          const char *vonk_path, vk_strings *out)
{
    vk_executor_launch executor = {
        .driver_address = allocator->host->driver_address,
        .app_id = allocator->app_id,
        .id = instance->id,
        .profile = instance->shape->profile,
        .cores = instance->shape->cores,
        .memory_bytes = instance->shape->memory_bytes,
        .host = instance->host,
    };
    VK_PUSH(out, vk_strdup(vk_remote_command(allocator->conf, vonk_path)));
    vk_executor_command(&executor, out);
}

/* The settings may hold credentials, so they reach the command on a descriptor. */
bool vk_allocator_add_exit_hook(vk_allocator *allocator, vk_error *err)
{
    vk_buf settings = {0};
    vk_properties_write(allocator->conf, &settings);
    int fd = vk_memory_file(vk_buf_bytes(&settings), err);
    vk_buf_free(&settings);
    if (fd < 0) return false;
    const char *argv[] = {
        allocator->host->vonk_path, "submit", "--properties-file", VK_SCRIPT_SETTINGS, "--kill",
        allocator->app_id,          NULL};
    bool ok = vk_exit_hook_start(&allocator->exit_hook,
                                 &(vk_process_options){argv, .passed_fd = fd}, err);
    close(fd);
    return ok;
}

void vk_allocator_pending(vk_allocator *allocator, vk_instance *instance, vk_pending kind,
                          const char *reason)
{
    tracked_instance *each = tracked(instance);
    if (instance->running || instance->released) return;
    if (kind > each->pending) tick_soon(backend_of(allocator));
    if (each->pending == VK_PENDING_QUEUED) each->refused_ms = vk_steady_ms();
    each->pending = kind;
    free(each->reason);
    each->reason = vk_strdup(reason);
}

void vk_allocator_awaits_capacity(vk_allocator *allocator, vk_instance *instance,
                                  const char *reason)
{
    allocator_backend *self = backend_of(allocator);
    if (!self->said_full) vk_log(VK_LOG_WARN, VK_CLUSTER_IS_FULL ": %s", reason);
    self->said_full = tracked(instance)->awaits_capacity = true;
    vk_allocator_pending(allocator, instance, VK_PENDING_QUEUED, reason);
}

bool vk_allocator_any_runs(const vk_allocator *allocator)
{
    VK_LIST_EACH (instance, &allocator->instances, vk_instance, link)
        if (instance->running) return true;
    return false;
}

void vk_allocator_running(vk_allocator *allocator, vk_instance *instance)
{
    backend_of(allocator)->said_full = false;
    vk_allocator_pending(allocator, instance, VK_PENDING_QUEUED, NULL);
    instance->running = backend_of(allocator)->any_ran = true;
}

static void count_failure(allocator_backend *self, const char *reason)
{
    const vk_conf *conf = self->allocator.conf;
    int64_t now = vk_steady_ms(), memory = vk_conf_int(conf, VK_SET_EXECUTOR_FAILURE_MEMORY);
    VK_PUSH(&self->failure_times, now);
    while (memory > 0 && self->failure_times.items[0] < now - memory)
        VK_REMOVE(&self->failure_times, 0);

    size_t wanted = 0;
    VK_EACH (group, &self->profiles) wanted += (*group)->wanted;
    size_t limit = vk_conf_has(conf, VK_SET_EXECUTOR_MAX_FAILURES)
                       ? (size_t)vk_conf_int(conf, VK_SET_EXECUTOR_MAX_FAILURES)
                       : VK_MAX(2 * wanted, LEAST_FAILURES);
    if (self->failure_times.count <= limit) return;
    vk_error err;
    vk_fail(&err, VK_IO, "%zu executors have failed, which is more than %s allows; the last: %s",
            self->failure_times.count, vk_settings[VK_SET_EXECUTOR_MAX_FAILURES].key, reason);
    vk_allocator_fail(&self->allocator, &err);
}

void vk_allocator_ended(vk_allocator *allocator, vk_instance *instance, bool failed,
                        const char *reason)
{
    allocator_backend *self = backend_of(allocator);
    notice news = {.kind = ENDED, .blame = failed && !instance->released};
    memcpy(news.id, instance->id, sizeof news.id);
    notify(self, news, reason);
    if (news.blame) count_failure(self, reason);
    if (instance->running) self->progress_ms = vk_steady_ms();
    /* What it held may be what a refused launch lacked. */
    VK_EACH (group, &self->profiles)
        (*group)->next_launch_ms = VK_MIN((*group)->next_launch_ms, vk_steady_ms() + RETRY_MS);
    forget(self, tracked(instance));
    tick_soon(self);
}

/* From the driver. */

typedef struct request {
    vk_link link;
    vk_allocator_handler *handler;
    size_t size;
    uint8_t message[];
} request;

void vk_allocator_post(vk_allocator *allocator, vk_allocator_handler *handler, vk_bytes message)
{
    request *posted = vk_alloc(sizeof *posted + message.size);
    *posted = (request){.handler = handler, .size = message.size};
    if (message.size) memcpy(posted->message, message.data, message.size);
    if (!vk_inbox_post(&backend_of(allocator)->to_allocator, &posted->link)) free(posted);
}

static void handle_failure(vk_allocator *allocator, vk_bytes message)
{
    vk_error why;
    memcpy(&why, message.data, sizeof why);
    vk_allocator_fail(allocator, &why);
}

void vk_allocator_post_failure(vk_allocator *allocator, const vk_error *why)
{
    vk_allocator_post(allocator, handle_failure, (vk_bytes){(const uint8_t *)why, sizeof *why});
}

static void deliver_request(vk_inbox *inbox, vk_link *item)
{
    allocator_backend *self = VK_CONTAINER(inbox, allocator_backend, to_allocator);
    request *asked = VK_CONTAINER(item, request, link);
    if (!self->closed) asked->handler(&self->allocator, (vk_bytes){asked->message, asked->size});
    free(asked);
}

static void handle_demand(vk_allocator *allocator, vk_bytes message)
{
    allocator_backend *self = backend_of(allocator);
    profile given; /* Its arena is taken over. */
    memcpy(&given, message.data, sizeof given);
    vk_executor_demand demand = given.demand;
    profile *group = NULL;
    VK_EACH (known, &self->profiles)
        if ((*known)->demand.profile == demand.profile) group = *known;
    if (!group) {
        VK_PUSH(&self->profiles, group = VK_NEW(profile));
        group->backoff = (vk_backoff){RETRY_MS, LONGEST_RETRY_MS};
    }

    if (!demand.cores) demand.cores = allocator->default_cores;
    vk_arena_free(&group->arena);
    group->arena = given.arena;
    group->demand = demand;
    group->wanted =
        demand.count < 0 ? default_count(allocator, demand.cores) : (size_t)demand.count;
    group->wanted = VK_MIN(group->wanted, VK_ALLOCATOR_LIMIT);
    tick_soon(self);
}

static void handle_kill(vk_allocator *allocator, vk_bytes id)
{
    vk_instance *instance = vk_allocator_find(allocator, (const char *)id.data);
    if (instance) mark_released(tracked(instance));
    tick_soon(backend_of(allocator));
}

/* The driver often knows before the manager says so, and a lower demand must then spare it. */
static void handle_joined(vk_allocator *allocator, vk_bytes message)
{
    vk_cursor in = vk_cursor_over(message);
    vk_instance *instance = vk_allocator_find(allocator, vk_read_string(&in));
    if (!instance) return;
    if (!instance->host) instance->host = vk_strdup(vk_read_string(&in));
    vk_allocator_running(allocator, instance);
}

static void handle_stop(vk_allocator *allocator, vk_bytes nothing)
{
    (void)nothing;
    allocator_backend *self = backend_of(allocator);
    self->closed = true;
    self->provider->close(allocator);
    vk_exit_hook_cancel(&allocator->exit_hook);
    uv_close((uv_handle_t *)&self->timer, NULL);
    vk_inbox_close(&self->to_allocator, NULL);
}

/* None follows the stop, so the allocator's thread is sure to take the copy. */
static void post_demand(vk_backend *backend, const vk_executor_demand *demand)
{
    profile copy = {0};
    copy.demand = vk_demand_copy(demand, &copy.arena);
    allocator_backend *self = VK_CONTAINER(backend, allocator_backend, backend);
    vk_allocator_post(&self->allocator, handle_demand,
                      (vk_bytes){(const uint8_t *)&copy, sizeof copy});
}

/* It goes round the driver's loop first. A demand from the same step, such as one that excludes
 * the executor's host, then arrives before a replacement is launched. */
static void post_kill(vk_backend *backend, const char *id)
{
    notice order = {.kind = KILL};
    snprintf(order.id, sizeof order.id, "%s", id);
    notify(VK_CONTAINER(backend, allocator_backend, backend), order, NULL);
}

static void post_joined(vk_backend *backend, const char *id, const char *host)
{
    vk_buf message = {0};
    vk_buf_put_string(&message, id);
    vk_buf_put_string(&message, host);
    allocator_backend *self = VK_CONTAINER(backend, allocator_backend, backend);
    vk_allocator_post(&self->allocator, handle_joined, vk_buf_bytes(&message));
    vk_buf_free(&message);
}

static void post_stop(vk_backend *backend, bool succeeded)
{
    (void)succeeded;
    allocator_backend *self = VK_CONTAINER(backend, allocator_backend, backend);
    self->stopping = true;
    vk_allocator_post(&self->allocator, handle_stop, (vk_bytes){0});
}

static void *run(void *argument)
{
    allocator_backend *self = argument;
    vk_error err;
    if (!self->provider->open(&self->allocator, &err)) vk_allocator_fail(&self->allocator, &err);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);

    VK_LIST_EACH (each, &self->allocator.instances, tracked_instance, instance.link)
        forget(self, each);
    VK_EACH (group, &self->profiles) {
        vk_arena_free(&(*group)->arena);
        free(*group);
    }
    VK_VEC_FREE(&self->profiles);
    VK_VEC_FREE(&self->failure_times);
    vk_strmap_free(&self->by_id);
    free(self->shown_reason);
    notify(self, (notice){.kind = STOPPED}, NULL);
    return NULL;
}

/* A failure frees the backend. */
static bool start_thread(allocator_backend *self, vk_error *err)
{
    uv_timer_init(&self->loop, &self->timer);
    bool hears = vk_inbox_open(&self->to_allocator, &self->loop, deliver_request, err);
    bool tells = hears && vk_inbox_open(&self->to_driver, self->host->loop, deliver_notice, err);
    self->has_thread = tells && vk_thread_start(&self->thread, run, self, err);
    if (self->has_thread) return true;

    uv_close((uv_handle_t *)&self->timer, NULL);
    if (hears) vk_inbox_close(&self->to_allocator, NULL);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);
    if (tells)
        vk_inbox_close(&self->to_driver, on_closed);
    else
        on_closed((uv_handle_t *)&self->to_driver);
    return false;
}

vk_backend *vk_allocator_start(vk_backend_host *host, const vk_provider *provider, vk_error *err)
{
    if (vk_conf_has(host->conf, VK_SET_EXECUTOR_INSTANCES) &&
        !vk_conf_int(host->conf, VK_SET_EXECUTOR_INSTANCES) &&
        !vk_conf_bool(host->conf, VK_SET_DYNAMIC)) {
        vk_fail(err, VK_INVALID, "%s is 0 without dynamic allocation, so no task could ever run",
                vk_settings[VK_SET_EXECUTOR_INSTANCES].key);
        return NULL;
    }
    allocator_backend *self = VK_NEW(allocator_backend);
    int failure = uv_loop_init(&self->loop);
    if (failure) {
        free(self);
        vk_fail(err, VK_IO, "cannot make an event loop: %s", uv_strerror(failure));
        return NULL;
    }
    self->allocator = (vk_allocator){host,
                                     host->conf,
                                     &self->loop,
                                     .default_cores = 1,
                                     .default_count = 2,
                                     .batch_size = LAUNCHES_A_TURN,
                                     .most_pending = VK_ALLOCATOR_LIMIT};
    snprintf(self->allocator.app_id, sizeof self->allocator.app_id, "vonk-%s",
             vk_remote_token().text);
    self->backend = (vk_backend){post_demand, post_kill, post_stop, post_joined};
    self->host = host;
    self->provider = provider;
    return start_thread(self, err) ? &self->backend : NULL;
}
