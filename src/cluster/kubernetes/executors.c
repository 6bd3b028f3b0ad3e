/* Executors as pods. A second thread watches them, and posts what it sees to the allocator's.
 *
 * The Secret with the application's key is owned by the driver's pod, if there is one, and so are
 * the executors. Otherwise the Secret owns the executors, and an exit hook deletes it if the driver
 * is killed. */
#include "base/log.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/text/base64.h"
#include "cluster/kubernetes/api.h"
#include "cluster/kubernetes/kubernetes.h"
#include "cluster/kubernetes/pod.h"
#include "cluster/remote.h"

#include <stdio.h>

enum { LONGEST_BACK_OFF = 6, INSPECTION_MS = 3000, INSPECTIONS_A_TURN = 8 };

typedef struct pods {
    vk_allocator *allocator;
    vk_kube *api;
    vk_arena arena;
    const vk_json *template;
    char *prefix, *labels;
    vk_kube_owner owner;
    bool has_secret; /* It is named like the application's id. */
    vk_conf nodes;   /* By executor's id, and by the host of one that has ended. */
    int64_t next_inspection_ms;
    long last_inspected;

    /* The watching thread's. */
    vk_kube *watch_api;
    pthread_t watcher;
    bool watching;
    int watch_failures;
    vk_buf listed; /* When the listing began, then the executors in it. */
    bool listing;
} pods;

/* Posted with the pod's spec after it, if the pod lacks room. */
typedef struct snapshot {
    char id[16], node[256];
    bool deleted;
    vk_kube_state state;
} snapshot;

static void delete_ended(pods *self, const char *name)
{
    vk_error err;
    if (vk_conf_bool(self->allocator->conf, VK_SET_K8S_DELETE_ENDED) &&
        !vk_kube_delete(self->api, "pods", name, &err) && err.code != VK_NOT_FOUND)
        vk_log(VK_LOG_WARN, "%s", err.message);
}

static void end_instance(pods *self, vk_instance *instance, bool failed, const char *reason)
{
    if (instance->host)
        vk_conf_set(&self->nodes, instance->host, vk_conf_get(&self->nodes, instance->id));
    vk_conf_set(&self->nodes, instance->id, NULL);
    vk_allocator_ended(self->allocator, instance, failed, reason);
}

static void report_pending(vk_allocator *allocator, vk_instance *instance,
                           const vk_kube_state *state)
{
    if (state->capacity == VK_CAPACITY_AWAITED)
        vk_allocator_awaits_capacity(allocator, instance, state->reason);
    else
        vk_allocator_pending(allocator, instance, state->pending, state->reason);
}

static void on_snapshot(vk_allocator *allocator, vk_bytes message)
{
    pods *self = allocator->state;
    snapshot seen;
    memcpy(&seen, message.data, sizeof seen);
    vk_bytes spec = {message.data + sizeof seen, message.size - sizeof seen};
    vk_instance *instance = vk_allocator_find(allocator, seen.id);
    if (!instance || !instance->handle) return;
    if (*seen.node) vk_conf_set(&self->nodes, seen.id, seen.node);
    switch (seen.state.phase) {
    case VK_POD_WAITING:
        if (spec.size && !vk_allocator_any_runs(allocator))
            vk_kube_weigh_nodes(self->api, spec, &seen.state);
        report_pending(allocator, instance, &seen.state);
        break;
    case VK_POD_RUNNING: vk_allocator_running(allocator, instance); break;
    case VK_POD_ENDED:
        if (!seen.deleted) delete_ended(self, instance->handle);
        end_instance(self, instance, seen.state.failed, seen.state.reason);
        break;
    }
}

/* A pod that was made before the listing began and is not in it was deleted while nobody watched.
 */
static void on_listing(vk_allocator *allocator, vk_bytes message)
{
    vk_cursor in = vk_cursor_over(message);
    int64_t began_ms = vk_read_signed(&in);
    vk_strmap present = {0};
    while (in.left) vk_strmap_put(&present, vk_read_string(&in), allocator);
    VK_LIST_EACH (instance, &allocator->instances, vk_instance, link) {
        if (!instance->launched_ms || instance->launched_ms >= began_ms ||
            vk_strmap_get(&present, instance->id))
            continue;
        char *reason = vk_format("pod %s was deleted", instance->handle);
        end_instance(allocator->state, instance, false, reason);
        free(reason);
    }
    vk_strmap_free(&present);
}

static void saw_pod(void *user, const vk_json *pod, bool deleted)
{
    pods *self = user;
    snapshot seen = {.deleted = deleted, .state = vk_kube_state_of(pod, deleted)};
    snprintf(seen.id, sizeof seen.id, "%s",
             vk_json_text(vk_json_path(pod, "metadata.labels"), VK_KUBE_EXECUTOR_LABEL, ""));
    snprintf(seen.node, sizeof seen.node, "%s",
             vk_json_as_text(vk_json_path(pod, "spec.nodeName"), ""));
    if (self->listing)
        vk_buf_put_string(&self->listed, seen.id);
    else
        self->watch_failures = 0;
    vk_buf message = {0};
    vk_buf_put(&message, &seen, sizeof seen);
    if (seen.state.capacity == VK_CAPACITY_LACKING)
        vk_json_put_tree(&(vk_json_writer){&message}, NULL, vk_json_get(pod, "spec"));
    vk_allocator_post(self->allocator, on_snapshot, vk_buf_bytes(&message));
    vk_buf_free(&message);
}

static void saw_listing(void *user, bool complete)
{
    pods *self = user;
    self->listing = !complete;
    if (complete) vk_allocator_post(self->allocator, on_listing, vk_buf_bytes(&self->listed));
    self->listed.size = 0;
    vk_buf_put_signed(&self->listed, vk_steady_ms());
}

/* Running executors do not need the API server, so an outage is sat out. */
static void *watch(void *user)
{
    pods *self = user;
    vk_kube_watcher watcher = {self->labels, self, saw_pod, saw_listing};
    vk_error err;
    do {
        vk_kube_watch(self->watch_api, &watcher, &err);
        if (err.code == VK_DENIED) {
            vk_allocator_post_failure(self->allocator, &err);
            break;
        }
        if (err.code != VK_CANCELLED && self->watch_failures == 2)
            vk_log(VK_LOG_WARN, "cannot watch the executors' pods, and will keep trying: %s",
                   err.message);
        self->watch_failures++;
    } while (vk_kube_back_off(self->watch_api, VK_MIN(self->watch_failures, LONGEST_BACK_OFF)));
    return NULL;
}

static bool find_owner(pods *self, vk_error *err)
{
    const char *driver_pod = vk_conf_text(self->allocator->conf, VK_SET_K8S_DRIVER_POD);
    if (driver_pod) {
        const vk_json *driver = vk_kube_get(self->api, "pods", driver_pod, err);
        if (!driver) return vk_error_wrap(err, "%s", vk_settings[VK_SET_K8S_DRIVER_POD].key);
        self->owner = vk_kube_owner_of("Pod", driver);
    }
    return !vk_conf_bool(self->allocator->conf, VK_SET_K8S_DELETE_ENDED) ||
           vk_allocator_add_exit_hook(self->allocator, err);
}

/* If a quota keeps it out at first, each launch tries again. */
static bool make_secret(pods *self, vk_error *err)
{
    const char *name = self->allocator->app_id;
    vk_buf text = {0};
    vk_conf files = {0};
    vk_base64_encode(vk_bytes_of(self->allocator->host->app_key), &text);
    vk_conf_set(&files, VK_KUBE_KEY_NAME, vk_buf_text(&text));
    text.size = 0;
    vk_kube_write_secret(name, name, &self->owner, &files, &text);
    const vk_json *secret = vk_kube_create(self->api, "secrets", name, vk_buf_bytes(&text), err);
    if (secret && !self->owner.kind && vk_conf_bool(self->allocator->conf, VK_SET_K8S_DELETE_ENDED))
        self->owner = vk_kube_owner_of("Secret", secret);
    vk_conf_free(&files);
    vk_buf_free(&text);
    return self->has_secret = secret != NULL;
}

static bool open_pods(vk_allocator *allocator, vk_error *err)
{
    pods *self = allocator->state = VK_NEW(pods);
    const char *prefix = vk_conf_text(allocator->conf, VK_SET_K8S_POD_PREFIX);
    self->allocator = allocator;
    self->next_inspection_ms = vk_steady_ms() + INSPECTION_MS;
    allocator->batch_size = (size_t)vk_conf_int(allocator->conf, VK_SET_K8S_BATCH_SIZE);
    allocator->batch_pause_ms = vk_conf_int(allocator->conf, VK_SET_K8S_BATCH_DELAY);
    if (vk_conf_has(allocator->conf, VK_SET_K8S_MOST_PENDING))
        allocator->most_pending = (size_t)vk_conf_int(allocator->conf, VK_SET_K8S_MOST_PENDING);
    self->prefix = prefix
                       ? vk_strdup(prefix)
                       : vk_kube_name_prefix(allocator->conf, strchr(allocator->app_id, '-') + 1);
    self->labels = vk_format(VK_KUBE_APP_LABEL "=%s", allocator->app_id);
    if (!(self->template =
              vk_kube_template(allocator->conf, VK_KUBE_EXECUTOR, &self->arena, err)) ||
        !(self->api = vk_kube_new(allocator->conf, allocator->host->master, err)) ||
        !(self->watch_api = vk_kube_new_sibling(self->api, err)) || !find_owner(self, err) ||
        (!make_secret(self, err) && err->code != VK_LIMIT) ||
        !vk_thread_start(&self->watcher, watch, self, err))
        return false;
    self->watching = true;
    vk_allocator_ready(allocator);
    return true;
}

static bool is_ours(const vk_allocator *allocator, const vk_json *pod, vk_error *err)
{
    const char *app =
        vk_json_text(vk_json_path(pod, "metadata.labels"), VK_KUBE_APP_LABEL, allocator->app_id);
    return strcmp(app, allocator->app_id) == 0 ||
           vk_fail(err, VK_EXISTS, "pod %s belongs to another application; change %s",
                   vk_kube_name_of(pod), vk_settings[VK_SET_K8S_POD_PREFIX].key);
}

/* An executor's host is its pod's address, which a pod's status may show only late. */
static const char *node_of(const pods *self, const char *host)
{
    VK_LIST_EACH (instance, &self->allocator->instances, vk_instance, link)
        if (instance->host && strcmp(instance->host, host) == 0)
            return vk_conf_get(&self->nodes, instance->id);
    return vk_conf_get(&self->nodes, host);
}

static bool create_pod(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    pods *self = allocator->state;
    vk_strings command = {0}, excluded = {0};
    vk_buf object = {0};
    if (!instance->handle) instance->handle = vk_format("%s-exec-%s", self->prefix, instance->id);
    vk_allocator_command(allocator, instance, NULL, &command);
    for (size_t i = 0; i < instance->shape->excluded_host_count; i++) {
        const char *node = node_of(self, instance->shape->excluded_hosts[i]);
        if (node) VK_PUSH(&excluded, vk_strdup(node));
    }
    vk_kube_pod pod = {
        .role = VK_KUBE_EXECUTOR,
        .template = self->template,
        .name = instance->handle,
        .app_id = allocator->app_id,
        .executor_id = instance->id,
        .owner = &self->owner,
        .shape = instance->shape,
        .memory_mib = vk_executor_total_mib(allocator->conf, instance->shape->memory_bytes,
                                            instance->shape->cores),
        .command = &command,
        .excluded_nodes = &excluded,
        .secret = allocator->app_id,
    };
    const vk_json *made =
        vk_kube_write_pod(allocator->conf, &pod, &object, err)
            ? vk_kube_create(self->api, "pods", pod.name, vk_buf_bytes(&object), err)
            : NULL;
    vk_buf_free(&object);
    vk_strings_free(&excluded);
    vk_strings_free(&command);
    return made && is_ours(allocator, made, err);
}

static bool launch(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    pods *self = allocator->state;
    if ((self->has_secret || make_secret(self, err)) && create_pod(allocator, instance, err))
        return true;
    if (err->code == VK_LIMIT) vk_allocator_awaits_capacity(allocator, instance, err->message);
    return false;
}

static bool release(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    pods *self = allocator->state;
    if (!vk_kube_delete(self->api, "pods", instance->handle, err) && err->code != VK_NOT_FOUND)
        return false;
    end_instance(allocator->state, instance, false, "its pod was deleted at the driver's request");
    return true;
}

/* While nothing runs, the waiting pods are inspected in turn. */
static void inspect_waiting(vk_allocator *allocator)
{
    pods *self = allocator->state;
    if (vk_steady_ms() < self->next_inspection_ms) return;
    self->next_inspection_ms = vk_steady_ms() + INSPECTION_MS;
    if (vk_allocator_any_runs(allocator)) return;
    int left = INSPECTIONS_A_TURN;
    VK_LIST_EACH (instance, &allocator->instances, vk_instance, link) {
        long id = strtol(instance->id, NULL, 10);
        if (!instance->launched_ms || id <= self->last_inspected) continue;
        vk_kube_state state;
        vk_error err;
        self->last_inspected = id;
        if (!vk_kube_inspect(self->api, instance->handle, &state, &err)) return;
        if (state.phase == VK_POD_WAITING) report_pending(allocator, instance, &state);
        if (--left == 0) return;
    }
    self->last_inspected = 0;
}

static void delete_everything(pods *self)
{
    vk_error err;
    bool keeps_pods = !vk_conf_bool(self->allocator->conf, VK_SET_K8S_DELETE_ENDED);
    bool ok = keeps_pods || vk_kube_delete_pods(self->api, self->labels, &err);
    if (ok || err.code != VK_TIMEOUT) /* The collector takes the pods that the Secret owns. */
        ok = (vk_kube_delete(self->api, "secrets", self->allocator->app_id, &err) ||
              err.code == VK_NOT_FOUND) &&
             ok;
    if (!ok) vk_log(VK_LOG_WARN, "objects labelled %s may be left: %s", self->labels, err.message);
}

static void close_pods(vk_allocator *allocator)
{
    pods *self = allocator->state;
    if (self->watching) {
        vk_kube_cancel(self->watch_api);
        pthread_join(self->watcher, NULL);
    }
    if (self->has_secret) delete_everything(self);
    vk_conf_free(&self->nodes);
    vk_kube_free(self->watch_api);
    vk_kube_free(self->api);
    vk_buf_free(&self->listed);
    vk_arena_free(&self->arena);
    free(self->labels);
    free(self->prefix);
    free(self);
}

const vk_provider vk_kube_executors = {open_pods, launch, release, inspect_waiting, close_pods};
