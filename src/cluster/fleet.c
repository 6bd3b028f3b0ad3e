#include "cluster/fleet.h"

#include "base/conf/properties.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/os/clock.h"
#include "base/text/text.h"
#include "cluster/demand.h"
#include "cluster/postbox.h"
#include "cluster/remote.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { TICK_MS = 200, RETRY_MS = 2000, LAUNCHES_A_TURN = 32, LEAST_FAILURES = 3 };

/* The demand for one resource profile, with its own copies of what the driver lent. */
typedef struct profile {
    vk_executor_demand demand;
    vk_arena arena;
    size_t wanted, held;
} profile;

typedef struct tracked_member {
    vk_member member;
    profile *profile;
    bool release_sent;
    vk_hold_up hold_up;
    char *reason;       /* For that, or NULL. */
    int64_t refused_ms; /* Since when it has been worse than queued. */
} tracked_member;

typedef struct fleet_backend {
    vk_fleet fleet;
    vk_backend backend;
    vk_backend_host *host;
    const vk_provider *provider;
    pthread_t thread;
    vk_postbox to_fleet, to_driver;
    atomic_bool stopping; /* Set early, so that a run of slow calls ends soon. */

    /* The fleet's thread only. */
    uv_loop_t loop;
    uv_timer_t timer;
    VK_VEC(profile *) profiles;
    vk_strmap by_id;
    VK_VEC(int64_t) failure_times;
    char *shown_reason;
    int64_t next_call_ms;
    int64_t hopeful_ms; /* When an executor last ran or was on its way. */
    uint32_t last_id;
    bool ready, failed, closed, any_ran;
    bool said_full; /* Since an executor last started. */
} fleet_backend;

static fleet_backend *backend_of(vk_fleet *fleet)
{
    return VK_CONTAINER(fleet, fleet_backend, fleet);
}

static tracked_member *tracked(vk_member *member)
{
    return VK_CONTAINER(member, tracked_member, member);
}

/* To the driver. */

typedef struct notice {
    enum { READY, FAILED, ENDED, WAITING, KILL, STOPPED } kind;
    char id[16];
    bool blame;
    uint32_t planned_cores, default_cores;
    vk_error text;
} notice;

static void notify(fleet_backend *self, notice news, const char *text)
{
    snprintf(news.text.message, sizeof news.text.message, "%s", text ? text : "");
    vk_postbox_post(&self->to_driver, vk_memdup(&news, sizeof news));
}

static void on_closed(uv_handle_t *handle)
{
    fleet_backend *self = VK_CONTAINER(handle, fleet_backend, to_driver);
    vk_backend_host *host = self->host;
    free(self);
    host->stopped(host);
}

static vk_fleet_handler handle_kill;

static void deliver_notice(vk_postbox *postbox, void *letter)
{
    fleet_backend *self = VK_CONTAINER(postbox, fleet_backend, to_driver);
    vk_backend_host *host = self->host;
    const notice *news = letter;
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
            vk_fleet_post(&self->fleet, handle_kill,
                          (vk_bytes){(const uint8_t *)news->id, sizeof news->id});
            break;
        case STOPPED:
            pthread_join(self->thread, NULL);
            vk_postbox_close(postbox, on_closed);
            break;
        }
    free(letter);
}

void vk_fleet_fail(vk_fleet *fleet, const vk_error *why)
{
    fleet_backend *self = backend_of(fleet);
    if (!self->failed) notify(self, (notice){FAILED, .text.code = why->code}, why->message);
    self->failed = true;
}

/* Keeping to the demand. */

static void on_tick(uv_timer_t *timer);

static void tick_soon(fleet_backend *self)
{
    if (!self->closed) uv_timer_start(&self->timer, on_tick, 1, TICK_MS);
}

static size_t default_count(const vk_fleet *fleet, uint32_t cores)
{
    if (vk_conf_has(fleet->conf, VK_SET_EXECUTOR_INSTANCES))
        return (size_t)vk_conf_int(fleet->conf, VK_SET_EXECUTOR_INSTANCES);
    if (vk_conf_has(fleet->conf, VK_SET_CORES_MAX))
        return (size_t)VK_MAX(vk_conf_int(fleet->conf, VK_SET_CORES_MAX) / cores, 1);
    return fleet->default_count;
}

static uint32_t planned_cores(const vk_fleet *fleet)
{
    if (vk_conf_bool(fleet->conf, VK_SET_DYNAMIC)) return 0;
    uint32_t cores = (uint32_t)vk_conf_int(fleet->conf, VK_SET_EXECUTOR_CORES);
    if (!cores) cores = fleet->default_cores;
    return (uint32_t)VK_MIN(VK_MIN(default_count(fleet, cores), VK_FLEET_LIMIT) * cores, INT32_MAX);
}

void vk_fleet_ready(vk_fleet *fleet)
{
    fleet_backend *self = backend_of(fleet);
    if (!self->ready)
        notify(self,
               (notice){READY, .planned_cores = planned_cores(fleet),
                        .default_cores = fleet->default_cores},
               fleet->app_id);
    self->ready = true;
    tick_soon(self);
}

static void forget(fleet_backend *self, tracked_member *each)
{
    each->profile->held -= !each->member.released;
    vk_list_remove(&self->fleet.members, &each->member.link);
    vk_strmap_remove(&self->by_id, each->member.id);
    free(each->member.handle);
    free(each->member.place);
    free(each->reason);
    free(each);
}

static void mark_released(tracked_member *each)
{
    each->profile->held -= !each->member.released;
    each->member.released = true;
}

/* Of a surplus only those that have not started are given up, the newest first. */
static void match_demand(fleet_backend *self, profile *group)
{
    for (; group->held < group->wanted; group->held++) {
        tracked_member *added = VK_NEW(tracked_member);
        snprintf(added->member.id, sizeof added->member.id, "%u", ++self->last_id);
        added->member.shape = &group->demand;
        added->profile = group;
        vk_list_append(&self->fleet.members, &added->member.link);
        vk_strmap_put(&self->by_id, added->member.id, added);
    }
    for (vk_link *link = self->fleet.members.last; link && group->held > group->wanted;
         link = link->previous) {
        tracked_member *each = VK_CONTAINER(link, tracked_member, member.link);
        if (each->profile == group && !each->member.running) mark_released(each);
    }
}

static bool launch(fleet_backend *self, vk_member *member)
{
    vk_error err;
    if (self->provider->launch(&self->fleet, member, &err)) {
        member->launched_ms = vk_steady_ms();
        if (tracked(member)->hold_up != VK_HOLD_QUEUED) /* An earlier try was refused. */
            vk_fleet_held_up(&self->fleet, member, VK_HOLD_QUEUED, NULL);
        return true;
    }
    bool may_pass = err.code == VK_IO || err.code == VK_TIMEOUT || err.code == VK_LIMIT;
    vk_fleet_held_up(&self->fleet, member, may_pass ? VK_HOLD_REFUSED : VK_HOLD_HOPELESS,
                     err.message);
    return false;
}

static void send_releases(fleet_backend *self)
{
    VK_LIST_EACH (each, &self->fleet.members, tracked_member, member.link) {
        vk_error err;
        if (!each->member.released || each->release_sent || self->stopping) continue;
        each->release_sent = true;
        if (!each->member.launched_ms) {
            forget(self, each);
        } else if (!self->provider->release(&self->fleet, &each->member, &err)) {
            vk_log(VK_LOG_WARN, "cannot stop executor %s yet: %s", each->member.id, err.message);
            each->release_sent = false;
            self->next_call_ms = vk_steady_ms() + RETRY_MS;
            return;
        }
    }
}

static size_t launches_allowed(const fleet_backend *self, const profile *group)
{
    size_t room = self->fleet.most_pending;
    VK_LIST_EACH (each, &self->fleet.members, tracked_member, member.link)
        room -= room && each->profile == group && each->member.launched_ms && !each->member.running;
    return VK_MIN(room, self->fleet.batch_size);
}

/* One profile's refusal must not hold up the others, so each gets its own try. */
static void send_launches(fleet_backend *self, const profile *group)
{
    size_t left = launches_allowed(self, group);
    VK_LIST_EACH (each, &self->fleet.members, tracked_member, member.link) {
        if (each->profile != group || each->member.launched_ms || each->member.released) continue;
        if (self->stopping || left-- == 0) return;
        bool ok = launch(self, &each->member);
        int64_t pause_ms = ok ? self->fleet.batch_pause_ms : RETRY_MS;
        self->next_call_ms = VK_MAX(self->next_call_ms, vk_steady_ms() + pause_ms);
        if (!ok) return;
        tick_soon(self);
    }
}

static void give_up_if_due(fleet_backend *self, const tracked_member *refused, bool any_admitted)
{
    int64_t limit = vk_conf_int(self->fleet.conf, VK_SET_REFUSAL_TIMEOUT);
    vk_error err = {0};
    /* A quota that refuses one executor may have been used up by another, which may yet start. */
    bool crowded_out = any_admitted && !refused->member.launched_ms;
    if (refused->hold_up == VK_HOLD_HOPELESS && !self->any_ran && !crowded_out)
        vk_fail(&err, VK_INVALID, "no executor can start: %s", refused->reason);
    else if (vk_steady_ms() - VK_MAX(refused->refused_ms, self->hopeful_ms) >= limit)
        vk_fail(&err, VK_TIMEOUT, "no executor could start within %s (%s): %s",
                vk_show_time(limit).text, vk_settings[VK_SET_REFUSAL_TIMEOUT].key, refused->reason);
    if (err.code != VK_OK) vk_fleet_fail(&self->fleet, &err);
}

static void review_hold_ups(fleet_backend *self)
{
    const tracked_member *worst = NULL;
    bool any_hope = false; /* Some executor runs, or is on its way. */
    bool any_admitted = false;
    VK_LIST_EACH (each, &self->fleet.members, tracked_member, member.link) {
        if (each->member.released) continue;
        any_admitted |= each->member.launched_ms && each->hold_up != VK_HOLD_HOPELESS;
        any_hope |= each->member.launched_ms && each->hold_up == VK_HOLD_QUEUED;
        if (each->reason && (!worst || each->hold_up > worst->hold_up)) worst = each;
    }
    const char *reason = worst ? worst->reason : "";
    if (strcmp(reason, self->shown_reason ? self->shown_reason : "") != 0) {
        free(self->shown_reason);
        self->shown_reason = vk_strdup(reason);
        notify(self, (notice){WAITING}, reason);
    }
    if (any_hope) self->hopeful_ms = vk_steady_ms();
    if (!any_hope && worst && worst->hold_up != VK_HOLD_QUEUED)
        give_up_if_due(self, worst, any_admitted);
}

static void on_tick(uv_timer_t *timer)
{
    fleet_backend *self = VK_CONTAINER(timer, fleet_backend, timer);
    if (!self->ready || self->failed || self->stopping) return;
    if (self->provider->tick) self->provider->tick(&self->fleet);
    VK_EACH (group, &self->profiles) match_demand(self, *group);
    if (!self->failed && vk_steady_ms() >= self->next_call_ms) {
        send_releases(self);
        VK_EACH (group, &self->profiles) send_launches(self, *group);
    }
    review_hold_ups(self);
}

/* What providers report. */

vk_member *vk_fleet_find(vk_fleet *fleet, const char *id)
{
    tracked_member *found = vk_strmap_get(&backend_of(fleet)->by_id, id);
    return found ? &found->member : NULL;
}

void vk_fleet_command(const vk_fleet *fleet, const vk_member *member, const char *vonk_path,
                      vk_strings *out)
{
    vk_executor_launch executor = {
        .driver_address = fleet->host->driver_address,
        .app_id = fleet->app_id,
        .id = member->id,
        .profile = member->shape->profile,
        .cores = member->shape->cores,
        .memory_bytes = member->shape->memory_bytes,
        .host = member->place,
    };
    VK_PUSH(out, vk_strdup(vk_remote_command(fleet->conf, vonk_path)));
    vk_executor_command(&executor, out);
}

/* The settings may hold credentials, so they reach the command on a descriptor. */
bool vk_fleet_add_exit_hook(vk_fleet *fleet, vk_error *err)
{
    vk_buf settings = {0};
    vk_properties_write(fleet->conf, &settings);
    int fd = vk_memory_file(vk_buf_bytes(&settings), err);
    vk_buf_free(&settings);
    if (fd < 0) return false;
    const char *argv[] = {
        fleet->host->vonk_path, "submit", "--properties-file", VK_SCRIPT_SETTINGS, "--kill",
        fleet->app_id,          NULL};
    bool ok =
        vk_exit_hook_start(&fleet->exit_hook, &(vk_process_options){argv, .passed_fd = fd}, err);
    close(fd);
    return ok;
}

void vk_fleet_held_up(vk_fleet *fleet, vk_member *member, vk_hold_up kind, const char *reason)
{
    tracked_member *each = tracked(member);
    if (member->running || member->released) return;
    if (kind > each->hold_up) tick_soon(backend_of(fleet));
    if (each->hold_up == VK_HOLD_QUEUED) each->refused_ms = vk_steady_ms();
    each->hold_up = kind;
    free(each->reason);
    each->reason = vk_strdup(reason);
}

void vk_fleet_awaits_room(vk_fleet *fleet, vk_member *member, const char *reason)
{
    fleet_backend *self = backend_of(fleet);
    if (!self->said_full) vk_log(VK_LOG_WARN, VK_CLUSTER_IS_FULL ": %s", reason);
    self->said_full = true;
    vk_fleet_held_up(fleet, member, VK_HOLD_QUEUED, reason);
}

bool vk_fleet_any_runs(const vk_fleet *fleet)
{
    VK_LIST_EACH (member, &fleet->members, vk_member, link)
        if (member->running) return true;
    return false;
}

void vk_fleet_running(vk_fleet *fleet, vk_member *member)
{
    backend_of(fleet)->said_full = false;
    vk_fleet_held_up(fleet, member, VK_HOLD_QUEUED, NULL);
    member->running = backend_of(fleet)->any_ran = true;
}

static void count_failure(fleet_backend *self, const char *reason)
{
    const vk_conf *conf = self->fleet.conf;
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
    vk_fleet_fail(&self->fleet, &err);
}

void vk_fleet_ended(vk_fleet *fleet, vk_member *member, bool failed, const char *reason)
{
    fleet_backend *self = backend_of(fleet);
    notice news = {ENDED, .blame = failed && !member->released};
    memcpy(news.id, member->id, sizeof news.id);
    notify(self, news, reason);
    if (news.blame) count_failure(self, reason);
    forget(self, tracked(member));
    tick_soon(self);
}

/* From the driver. */

typedef struct request {
    vk_fleet_handler *handler;
    size_t size;
    uint8_t message[];
} request;

void vk_fleet_post(vk_fleet *fleet, vk_fleet_handler *handler, vk_bytes message)
{
    request *letter = vk_alloc(sizeof *letter + message.size);
    *letter = (request){handler, message.size};
    if (message.size) memcpy(letter->message, message.data, message.size);
    vk_postbox_post(&backend_of(fleet)->to_fleet, letter);
}

static void handle_failure(vk_fleet *fleet, vk_bytes message)
{
    vk_error why;
    memcpy(&why, message.data, sizeof why);
    vk_fleet_fail(fleet, &why);
}

void vk_fleet_post_failure(vk_fleet *fleet, const vk_error *why)
{
    vk_fleet_post(fleet, handle_failure, (vk_bytes){(const uint8_t *)why, sizeof *why});
}

static void deliver_request(vk_postbox *postbox, void *letter)
{
    fleet_backend *self = VK_CONTAINER(postbox, fleet_backend, to_fleet);
    const request *asked = letter;
    if (!self->closed) asked->handler(&self->fleet, (vk_bytes){asked->message, asked->size});
    free(letter);
}

static void handle_demand(vk_fleet *fleet, vk_bytes message)
{
    fleet_backend *self = backend_of(fleet);
    vk_arena arena = {0};
    vk_executor_demand demand = vk_demand_unpack(message, &arena);
    profile *group = NULL;
    VK_EACH (known, &self->profiles)
        if ((*known)->demand.profile == demand.profile) group = *known;
    if (!group) VK_PUSH(&self->profiles, group = VK_NEW(profile));

    if (!demand.cores) demand.cores = fleet->default_cores;
    vk_arena_free(&group->arena);
    group->arena = arena;
    group->demand = demand;
    group->wanted = demand.count < 0 ? default_count(fleet, demand.cores) : (size_t)demand.count;
    group->wanted = VK_MIN(group->wanted, VK_FLEET_LIMIT);
    tick_soon(self);
}

static void handle_kill(vk_fleet *fleet, vk_bytes id)
{
    vk_member *member = vk_fleet_find(fleet, (const char *)id.data);
    if (member) mark_released(tracked(member));
    tick_soon(backend_of(fleet));
}

/* The driver often knows before the manager says so, and a lower demand must then spare it. */
static void handle_joined(vk_fleet *fleet, vk_bytes message)
{
    vk_cursor in = vk_cursor_over(message);
    vk_member *member = vk_fleet_find(fleet, vk_read_string(&in));
    if (!member) return;
    if (!member->place) member->place = vk_strdup(vk_read_string(&in));
    vk_fleet_running(fleet, member);
}

static void handle_stop(vk_fleet *fleet, vk_bytes nothing)
{
    (void)nothing;
    fleet_backend *self = backend_of(fleet);
    self->closed = true;
    self->provider->close(fleet);
    vk_exit_hook_cancel(&fleet->exit_hook);
    uv_close((uv_handle_t *)&self->timer, NULL);
    vk_postbox_close(&self->to_fleet, NULL);
}

static void post_demand(vk_backend *backend, const vk_executor_demand *demand)
{
    vk_buf message = {0};
    vk_demand_pack(demand, &message);
    fleet_backend *self = VK_CONTAINER(backend, fleet_backend, backend);
    vk_fleet_post(&self->fleet, handle_demand, vk_buf_bytes(&message));
    vk_buf_free(&message);
}

/* It goes round the driver's loop first. A demand from the same step, such as one that excludes
 * the executor's host, then arrives before a replacement is launched. */
static void post_kill(vk_backend *backend, const char *id)
{
    notice order = {KILL};
    snprintf(order.id, sizeof order.id, "%s", id);
    notify(VK_CONTAINER(backend, fleet_backend, backend), order, NULL);
}

static void post_joined(vk_backend *backend, const char *id, const char *host)
{
    vk_buf message = {0};
    vk_buf_put_string(&message, id);
    vk_buf_put_string(&message, host);
    fleet_backend *self = VK_CONTAINER(backend, fleet_backend, backend);
    vk_fleet_post(&self->fleet, handle_joined, vk_buf_bytes(&message));
    vk_buf_free(&message);
}

static void post_stop(vk_backend *backend, bool succeeded)
{
    (void)succeeded;
    fleet_backend *self = VK_CONTAINER(backend, fleet_backend, backend);
    self->stopping = true;
    vk_fleet_post(&self->fleet, handle_stop, (vk_bytes){0});
}

static void *run(void *argument)
{
    fleet_backend *self = argument;
    vk_error err;
    if (!self->provider->open(&self->fleet, &err)) vk_fleet_fail(&self->fleet, &err);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);

    VK_LIST_EACH (each, &self->fleet.members, tracked_member, member.link) forget(self, each);
    VK_EACH (group, &self->profiles) {
        vk_arena_free(&(*group)->arena);
        free(*group);
    }
    VK_VEC_FREE(&self->profiles);
    VK_VEC_FREE(&self->failure_times);
    vk_strmap_free(&self->by_id);
    free(self->shown_reason);
    notify(self, (notice){STOPPED}, NULL);
    return NULL;
}

vk_backend *vk_fleet_start(vk_backend_host *host, const vk_provider *provider, vk_error *err)
{
    if (vk_conf_has(host->conf, VK_SET_EXECUTOR_INSTANCES) &&
        !vk_conf_int(host->conf, VK_SET_EXECUTOR_INSTANCES) &&
        !vk_conf_bool(host->conf, VK_SET_DYNAMIC)) {
        vk_fail(err, VK_INVALID, "%s is 0 without dynamic allocation, so no task could ever run",
                vk_settings[VK_SET_EXECUTOR_INSTANCES].key);
        return NULL;
    }
    fleet_backend *self = VK_NEW(fleet_backend);
    int failure = uv_loop_init(&self->loop);
    if (failure) {
        free(self);
        vk_fail(err, VK_IO, "cannot make an event loop: %s", uv_strerror(failure));
        return NULL;
    }
    self->fleet = (vk_fleet){host,
                             host->conf,
                             &self->loop,
                             .default_cores = 1,
                             .default_count = 2,
                             .batch_size = LAUNCHES_A_TURN,
                             .most_pending = VK_FLEET_LIMIT};
    snprintf(self->fleet.app_id, sizeof self->fleet.app_id, "vonk-%s", vk_remote_token().text);
    self->backend = (vk_backend){post_demand, post_kill, post_stop, post_joined};
    self->host = host;
    self->provider = provider;
    uv_timer_init(&self->loop, &self->timer);
    vk_postbox_open(&self->to_fleet, &self->loop, deliver_request);
    vk_postbox_open(&self->to_driver, host->loop, deliver_notice);
    VK_ASSERT(pthread_create(&self->thread, NULL, run, self) == 0);
    return &self->backend;
}
