/* Reads a pod's status. */
#include "cluster/kubernetes/pod.h"
#include "cluster/remote.h"

#include <stdio.h>

#define USUAL_SCHEDULER "default-scheduler"

const char *vk_kube_name_of(const vk_json *object)
{
    return vk_json_as_text(vk_json_path(object, "metadata.name"), "");
}

bool vk_kube_says(const vk_json *object, const char *key, const char *text)
{
    return strcmp(vk_json_text(object, key, ""), text) == 0;
}

static const vk_json *find_item(const vk_json *list, const char *key, const char *text)
{
    VK_JSON_EACH (item, list)
        if (vk_kube_says(item, key, text)) return item;
    return NULL;
}

/* `cause` has the usual "reason" and "message". */
static void explain(vk_kube_state *state, const char *pod, const char *what, const vk_json *cause)
{
    const char *reason = vk_json_text(cause, "reason", "");
    vk_bytes message = vk_trim(vk_bytes_of(vk_json_text(cause, "message", "")));
    if (strcmp(reason, "Error") == 0) reason = "";
    snprintf(state->reason, sizeof state->reason, "pod %s %s%s%s%s%.*s", pod, what,
             *reason ? ": " : "", reason, message.size ? ": " : "",
             (int)VK_MIN(message.size, sizeof state->reason), (const char *)message.data);
}

/* A pull that failed may have met a registry's bad moment, unless the registry said otherwise.
 * The kubelet says ImagePullBackOff after the first failure already. */
static vk_pending judge_wait(const vk_json *waiting)
{
    static const char *const answers[] = {"not found", "manifest unknown", "denied",
                                          "unauthorized"};
    const char *reason = vk_json_text(waiting, "reason", "");
    if (!*reason || vk_kube_says(waiting, "reason", "ContainerCreating") ||
        vk_kube_says(waiting, "reason", "PodInitializing"))
        return VK_PENDING_QUEUED;
    bool is_permanent =
        strcmp(reason, "ErrImageNeverPull") == 0 || strcmp(reason, "InvalidImageName") == 0;
    bool pull_failed =
        strcmp(reason, "ErrImagePull") == 0 || strcmp(reason, "ImagePullBackOff") == 0;
    for (size_t i = 0; i < VK_COUNT(answers) && pull_failed; i++)
        is_permanent |= strcasestr(vk_json_text(waiting, "message", ""), answers[i]) != NULL;
    return is_permanent ? VK_PENDING_FATAL : VK_PENDING_REFUSED;
}

static vk_kube_state waiting_state(const vk_json *pod, const vk_json *status)
{
    static const char *const lists[] = {"initContainerStatuses", "containerStatuses"};
    vk_kube_state state = {VK_POD_WAITING, VK_PENDING_QUEUED};
    const vk_json *placing = find_item(vk_json_get(status, "conditions"), "type", "PodScheduled");
    const vk_json *cause = vk_kube_says(placing, "status", "False") ? placing : NULL;
    if (vk_kube_says(cause, "reason", "Unschedulable")) state.pending = VK_PENDING_REFUSED;
    const char *said = vk_json_text(cause, "message", "");
    /* YuniKorn and Volcano call a pod that awaits its turn unschedulable, in words of their own. */
    const char *scheduler =
        vk_json_as_text(vk_json_path(pod, "spec.schedulerName"), USUAL_SCHEDULER);
    state.in_queue = state.pending == VK_PENDING_REFUSED && strcmp(scheduler, USUAL_SCHEDULER) != 0;
    if (state.in_queue || strstr(said, "Insufficient ") || strstr(said, "Too many pods"))
        state.capacity = VK_CAPACITY_LACKING;
    for (size_t i = 0; i < VK_COUNT(lists); i++)
        VK_JSON_EACH (container, vk_json_get(status, lists[i])) {
            const vk_json *waiting = vk_json_path(container, "state.waiting");
            vk_pending kind = judge_wait(waiting);
            if (!waiting || (cause && kind <= state.pending)) continue;
            state.pending = kind;
            cause = waiting;
        }
    explain(&state, vk_kube_name_of(pod), "is pending", cause);
    return state;
}

static vk_kube_state exit_state(const vk_json *pod, const vk_json *ending)
{
    int code = (int)vk_json_int(ending, "exitCode", -1);
    vk_kube_state state = {VK_POD_ENDED, .failed = true, .succeeded = code == 0};
    explain(&state, vk_kube_name_of(pod), vk_exit_describe(vk_remote_exit(code)).text, ending);
    return state;
}

vk_kube_state vk_kube_state_of(const vk_json *pod, bool deleted)
{
    const vk_json *status = vk_json_get(pod, "status");
    const char *name =
        vk_json_text(vk_json_path(pod, "metadata.annotations"), VK_KUBE_CONTAINER_NOTE, "");
    const vk_json *own = find_item(vk_json_get(status, "containerStatuses"), "name", name);
    const vk_json *ending = vk_json_path(own, "state.terminated");
    const vk_json *disruption =
        find_item(vk_json_get(status, "conditions"), "type", "DisruptionTarget");
    bool over =
        vk_kube_says(status, "phase", "Failed") || vk_kube_says(status, "phase", "Succeeded");
    bool leaving = vk_json_path(pod, "metadata.deletionTimestamp");

    vk_kube_state state = {VK_POD_ENDED};
    if ((deleted || ending || over) && (leaving || vk_kube_says(disruption, "status", "True"))) {
        explain(&state, vk_kube_name_of(pod), leaving ? "was deleted" : "was evicted", disruption);
    } else if (ending && !vk_json_get(status, "reason")) {
        state = exit_state(pod, ending);
    } else if (deleted || over) {
        state.failed = !deleted;
        explain(&state, vk_kube_name_of(pod), deleted ? "was deleted" : "failed", status);
    } else if (vk_json_path(own, "state.running")) {
        state.phase = VK_POD_RUNNING;
        explain(&state, vk_kube_name_of(pod), "is running", NULL);
    } else {
        state = waiting_state(pod, status);
    }
    return state;
}

static const char *time_of(const vk_json *event)
{
    return vk_json_text(event, "lastTimestamp", vk_json_text(event, "eventTime", ""));
}

/* A busy kubelet's first tries at a volume time out on its own cache, which says nothing yet. */
static bool is_telling(const vk_json *event)
{
    enum { FIRST_TRIES = 5 };
    if (strstr(vk_json_text(event, "message", ""), "cache: timed out"))
        return vk_json_int(event, "count", 1) > FIRST_TRIES;
    return !vk_kube_says(event, "reason", "FailedScheduling");
}

void vk_kube_weigh_events(vk_kube_state *state, const char *pod, const vk_json *events)
{
    const vk_json *latest = NULL;
    VK_JSON_EACH (event, events)
        if (is_telling(event) && strcmp(time_of(event), time_of(latest)) >= 0) latest = event;
    bool under_way = vk_kube_says(latest, "reason", "TriggeredScaleUp") ||
                     vk_kube_says(latest, "reason", "Nominated") ||
                     vk_kube_says(latest, "reason", "Pulling");
    bool stuck = vk_kube_says(latest, "type", "Warning") &&
                 vk_starts_with(vk_json_text(latest, "reason", ""), "Failed");
    if (state->pending == VK_PENDING_REFUSED && under_way)
        state->pending = VK_PENDING_QUEUED;
    else if (state->pending == VK_PENDING_QUEUED && stuck)
        state->pending = VK_PENDING_REFUSED;
    else
        return;
    explain(state, pod, "is pending", latest);
}
