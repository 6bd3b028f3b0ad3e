/* --master k8s://, and its cluster mode, where the driver is a pod. A submission's id is
 * NAMESPACE:POD. */
#include "base/backoff.h"
#include "base/os/clock.h"
#include "base/text/glob.h"
#include "cluster/kubernetes/api.h"
#include "cluster/kubernetes/dependencies.h"
#include "cluster/kubernetes/kubernetes.h"
#include "cluster/remote.h"

#include <stdio.h>

enum { POLL_MS = 500, LONGEST_PAUSE_MS = 30000 };

static vk_backend *start(vk_backend_host *host, vk_error *err)
{
    return vk_allocator_start(host, &vk_kube_executors, err);
}

/* Waits for as long as others use up a quota. */
static const vk_json *create_when_admitted(vk_kube *api, const char *kind, const char *name,
                                           vk_bytes object, vk_error *err)
{
    for (vk_backoff backoff = {POLL_MS, LONGEST_PAUSE_MS};;) {
        const vk_json *made = vk_kube_create(api, kind, name, object, err);
        if (made || err->code != VK_LIMIT) return made;
        if (!backoff.tries) printf(VK_CLUSTER_IS_FULL ": %s\n", err->message);
        fflush(stdout);
        uv_sleep((unsigned)vk_backoff_next(&backoff));
    }
}

static bool create_pod(vk_kube *api, const vk_submission *submission, vk_kube_pod pod,
                       const char *program, vk_kube_owner *made, vk_error *err)
{
    const vk_conf *conf = submission->conf;
    vk_arena arena = {0};
    vk_strings command = {0};
    vk_buf object = {0};
    vk_executor_demand shape = vk_remote_driver_shape(conf);
    vk_remote_driver_command(submission, "vonk", VK_KUBE_SECRET_FOLDER "/" VK_KUBE_SETTINGS_NAME,
                             program, &command);
    pod.shape = &shape;
    pod.memory_mib = vk_driver_total_mib(conf);
    pod.command = &command;
    pod.template = vk_kube_template(conf, VK_KUBE_DRIVER, &arena, err);
    const vk_json *reply =
        pod.template && vk_kube_write_pod(conf, &pod, &object, err)
            ? create_when_admitted(api, "pods", pod.name, vk_buf_bytes(&object), err)
            : NULL;
    *made = vk_kube_owner_of("Pod", reply);
    const char *app = vk_json_text(vk_json_path(reply, "metadata.labels"), VK_KUBE_APP_LABEL, "");
    vk_buf_free(&object);
    vk_strings_free(&command);
    vk_arena_free(&arena);
    return reply && (strcmp(app, pod.app_id) == 0 ||
                     vk_fail(err, VK_EXISTS, "there is a pod named %s already", pod.name));
}

/* The pod comes first, so that the Secret never lacks an owner. It waits for its Secret. */
static bool create_driver(vk_kube *api, const vk_submission *submission, const char *name,
                          const char *token, vk_error *err)
{
    char *id = vk_format("vonk-%s", token);
    vk_kube_pod pod = {VK_KUBE_DRIVER, .name = name, .app_id = id, .secret = id};
    vk_kube_dependencies dependencies = {0};
    vk_kube_owner owner;
    vk_buf secret = {0};
    bool ok = vk_kube_pack(submission, name, vk_kube_namespace(api), &dependencies, err) &&
              create_pod(api, submission, pod, dependencies.program, &owner, err);
    if (ok) {
        vk_error ignored;
        vk_kube_write_secret(id, id, &owner, &dependencies.files, &secret);
        ok = create_when_admitted(api, "secrets", id, vk_buf_bytes(&secret), err) != NULL;
        if (!ok) vk_kube_delete(api, "pods", name, &ignored);
    }
    vk_buf_free(&secret);
    vk_kube_dependencies_free(&dependencies);
    free(id);
    return ok;
}

/* A driver that cannot start is deleted, so that it does not run later, when nobody expects it. */
static bool await_end(vk_kube *api, const vk_conf *conf, const char *name, vk_error *err)
{
    vk_kube_state state = {0}, shown = {0};
    int64_t limit = vk_conf_int(conf, VK_SET_REFUSAL_TIMEOUT), well_ms = vk_steady_ms();
    for (; state.phase != VK_POD_ENDED; shown = state) {
        uv_sleep(POLL_MS);
        bool found = vk_kube_inspect(api, name, &state, err);
        bool overdue = vk_steady_ms() - well_ms > limit;
        if (!found && (overdue || (err->code != VK_IO && err->code != VK_TIMEOUT))) return false;
        if (!found) continue;
        if (strcmp(state.reason, shown.reason) != 0) printf("The driver's %s\n", state.reason);
        if (state.capacity == VK_CAPACITY_AWAITED && shown.capacity != state.capacity)
            puts(VK_CLUSTER_IS_FULL);
        fflush(stdout);
        if (state.pending == VK_PENDING_QUEUED) {
            well_ms = vk_steady_ms();
        } else if (state.pending == VK_PENDING_FATAL || overdue) {
            vk_kube_delete(api, "pods", name, err);
            return vk_fail(err, VK_INVALID, "the driver cannot start: %s", state.reason);
        }
    }
    return state.succeeded || vk_fail(err, VK_JOB, "the driver failed; see `kubectl logs -n %s %s`",
                                      vk_kube_namespace(api), name);
}

static bool submit(const vk_submission *submission, vk_error *err)
{
    if (!vk_remote_check_unicode(submission, err)) return false;
    const vk_conf *conf = submission->conf;
    vk_kube *api = vk_kube_new(conf, submission->master, err);
    if (!api) return false;
    vk_label token = vk_remote_token();
    char *prefix = vk_kube_name_prefix(conf, token.text), *usual = vk_format("%s-driver", prefix);
    const char *name = vk_conf_has(conf, VK_SET_K8S_DRIVER_POD)
                           ? vk_conf_text(conf, VK_SET_K8S_DRIVER_POD)
                           : usual;
    bool ok = create_driver(api, submission, name, token.text, err);
    if (ok) printf("Submitted as %s:%s\n", vk_kube_namespace(api), name);
    fflush(stdout);
    ok = ok && (!vk_conf_bool(conf, VK_SET_K8S_WAIT) || await_end(api, conf, name, err));
    free(usual);
    free(prefix);
    vk_kube_free(api);
    return ok;
}

typedef bool action(vk_kube *api, const char *name, vk_error *err);

static bool act_on_matches(vk_kube *api, const char *pattern, action *act, vk_error *err)
{
    vk_strings names = {0};
    bool ok = vk_kube_find_pods(api, "spark-role=driver", &names, err), any = false;
    VK_EACH (name, &names) {
        if (!ok || !vk_glob_matches(pattern, *name)) continue;
        ok = act(api, *name, err);
        any = true;
    }
    vk_strings_free(&names);
    return ok &&
           (any || vk_fail(err, VK_NOT_FOUND, "no driver's pod in the namespace %s matches %s",
                           vk_kube_namespace(api), pattern));
}

static bool act_on(const vk_conf *given, const char *master, const char *id, action *act,
                   vk_error *err)
{
    vk_conf conf = {0};
    vk_conf_merge(&conf, given);
    const char *colon = strchr(id, ':'), *name = colon ? colon + 1 : id;
    char *namespace = colon ? vk_strndup(id, (size_t)(colon - id)) : NULL;
    if (namespace) vk_conf_set(&conf, vk_settings[VK_SET_K8S_NAMESPACE].key, namespace);
    bool named = *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.*")];
    vk_kube *api = named ? vk_kube_new(&conf, master, err) : NULL;
    if (!named) vk_fail(err, VK_INVALID, "the id is \"%s\"; expected NAMESPACE:POD", id);
    bool ok =
        api && (strchr(name, '*') ? act_on_matches(api, name, act, err) : act(api, name, err));
    vk_kube_free(api);
    free(namespace);
    vk_conf_free(&conf);
    return ok;
}

/* A driver's pod owns all the rest. An application's id names the same for a driver that ran
 * outside the cluster: its Secret, and the pods with its label. */
static bool delete_application(vk_kube *api, const char *name, vk_error *err)
{
    bool ok = vk_kube_delete(api, "pods", name, err);
    if (!ok && err->code == VK_NOT_FOUND && vk_starts_with(name, "vonk-")) {
        vk_error ignored; /* The collector would get to the pods too, only later. */
        char *labels = vk_format(VK_KUBE_APP_LABEL "=%s", name);
        vk_kube_delete_pods(api, labels, &ignored);
        ok = vk_kube_delete(api, "secrets", name, err);
        free(labels);
    }
    if (ok) printf("Killed %s:%s\n", vk_kube_namespace(api), name);
    return ok;
}

static bool print_status(vk_kube *api, const char *name, vk_error *err)
{
    const vk_json *pod = vk_kube_get(api, "pods", name, err);
    if (!pod) return false;
    printf("Driver %s:%s is %s: %s\n", vk_kube_namespace(api), name,
           vk_json_as_text(vk_json_path(pod, "status.phase"), "Pending"),
           vk_kube_state_of(pod, false).reason);
    return true;
}

static bool kill_driver(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    return act_on(conf, master, id, delete_application, err);
}

static bool show_status(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    return act_on(conf, master, id, print_status, err);
}

const vk_manager vk_manager_kubernetes = {"k8s://",
                                          start,
                                          submit,
                                          kill_driver,
                                          show_status,
                                          .own_networks = true,
                                          .needs_supervisor = true};
