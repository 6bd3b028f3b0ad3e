/* Reads a pod's status. */
#include "base/process.h"
#include "cluster/kubernetes/pod.h"

#include <signal.h>
#include <stdio.h>

enum { SIGNAL_BASE = 128 };

static bool text_is(const vk_json *object, const char *key, const char *text)
{
    return strcmp(vk_json_text(object, key, ""), text) == 0;
}

static const vk_json *find_item(const vk_json *list, const char *key, const char *text)
{
    VK_JSON_EACH (item, list)
        if (text_is(item, key, text)) return item;
    return NULL;
}

/* `cause` has the usual "reason" and "message". */
static void explain(vk_kube_state *state, const vk_json *pod, const char *what,
                    const vk_json *cause)
{
    const char *reason = vk_json_text(cause, "reason", "");
    vk_bytes message = vk_trim(vk_bytes_of(vk_json_text(cause, "message", "")));
    if (strcmp(reason, "Error") == 0) reason = "";
    snprintf(state->reason, sizeof state->reason, "pod %s %s%s%s%s%.*s",
             vk_json_as_text(vk_json_path(pod, "metadata.name"), ""), what, *reason ? ": " : "",
             reason, message.size ? ": " : "", (int)VK_MIN(message.size, sizeof state->reason),
             (const char *)message.data);
}

static vk_hold_up judge_wait(const char *reason)
{
    static const char *const hopeless[] = {"ImagePullBackOff", "ErrImageNeverPull",
                                           "InvalidImageName"};
    for (size_t i = 0; i < VK_COUNT(hopeless); i++)
        if (strcmp(reason, hopeless[i]) == 0) return VK_HOLD_HOPELESS;
    bool under_way = !*reason || strcmp(reason, "ContainerCreating") == 0 ||
                     strcmp(reason, "PodInitializing") == 0;
    return under_way ? VK_HOLD_QUEUED : VK_HOLD_REFUSED;
}

static vk_kube_state waiting_state(const vk_json *pod, const vk_json *status)
{
    static const char *const lists[] = {"initContainerStatuses", "containerStatuses"};
    vk_kube_state state = {VK_POD_WAITING, VK_HOLD_QUEUED};
    const vk_json *placing = find_item(vk_json_get(status, "conditions"), "type", "PodScheduled");
    const vk_json *cause = text_is(placing, "status", "False") ? placing : NULL;
    if (text_is(cause, "reason", "Unschedulable")) state.hold_up = VK_HOLD_REFUSED;
    for (size_t i = 0; i < VK_COUNT(lists); i++)
        VK_JSON_EACH (container, vk_json_get(status, lists[i])) {
            const vk_json *waiting = vk_json_path(container, "state.waiting");
            vk_hold_up kind = judge_wait(vk_json_text(waiting, "reason", ""));
            if (!waiting || (cause && kind <= state.hold_up)) continue;
            state.hold_up = kind;
            cause = waiting;
        }
    explain(&state, pod, "is pending", cause);
    return state;
}

static vk_kube_state exit_state(const vk_json *pod, const vk_json *ending)
{
    int code = (int)vk_json_int(ending, "exitCode", -1);
    bool by_signal = code > SIGNAL_BASE && code < SIGNAL_BASE + NSIG;
    vk_exit how = by_signal ? (vk_exit){-1, code - SIGNAL_BASE} : (vk_exit){code, 0};
    vk_kube_state state = {VK_POD_ENDED, .failed = true, .succeeded = code == 0};
    explain(&state, pod, vk_exit_describe(how).text, ending);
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
    bool over = text_is(status, "phase", "Failed") || text_is(status, "phase", "Succeeded");
    bool leaving = vk_json_path(pod, "metadata.deletionTimestamp");

    vk_kube_state state = {VK_POD_ENDED};
    if ((deleted || ending || over) && (leaving || text_is(disruption, "status", "True"))) {
        explain(&state, pod, leaving ? "was deleted" : "was evicted", disruption);
    } else if (ending && !vk_json_get(status, "reason")) {
        state = exit_state(pod, ending);
    } else if (deleted || over) {
        state.failed = !deleted;
        explain(&state, pod, deleted ? "was deleted" : "failed", status);
    } else if (vk_json_path(own, "state.running")) {
        state.phase = VK_POD_RUNNING;
        explain(&state, pod, "is running", NULL);
    } else {
        state = waiting_state(pod, status);
    }
    return state;
}
