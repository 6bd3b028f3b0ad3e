#include "cluster/kubernetes/node_fit.h"

#include "base/text/text.h"
#include "cluster/kubernetes/pod.h"

#include <math.h>

static bool same(const vk_json *one, const vk_json *other, const char *key)
{
    return strcmp(vk_json_text(one, key, ""), vk_json_text(other, key, "")) == 0;
}

static double thousandths(const char *text)
{
    static const char units[] = "numkMGTPE";
    static const double decimal[] = {1e-6, 1e-3, 1, 1e6, 1e9, 1e12, 1e15, 1e18, 1e21};
    static const char binary[] = "KMGTPE";
    size_t size = strlen(text);
    const char *unit;
    double scale = 1000, number;
    if (size > 1 && text[size - 1] == 'i' && (unit = strchr(binary, text[size - 2]))) {
        scale = ldexp(scale, 10 * (int)(unit - binary + 1));
        size -= 2;
    } else if (size && (unit = strchr(units, text[size - 1]))) {
        scale = decimal[unit - units];
        size--;
    }
    char *digits = vk_strndup(text, size);
    bool ok = vk_parse_real(digits, &number);
    free(digits);
    return ok ? round(number * scale) : 0;
}

double vk_kube_thousandths(const vk_json *quantity)
{
    return thousandths(vk_json_as_text(quantity, ""));
}

static const vk_json *requests_of(const vk_json *container)
{
    return vk_json_path(container, "resources.requests");
}

/* Init containers run one by one, each beside the sidecars that came before it. */
static double need_of(const vk_json *spec, const char *resource)
{
    double lasting = 0, peak = vk_kube_thousandths(vk_json_get(requests_of(spec), resource));
    VK_JSON_EACH (container, vk_json_get(spec, "initContainers")) {
        double own = vk_kube_thousandths(vk_json_get(requests_of(container), resource));
        peak = VK_MAX(peak, lasting + own);
        if (vk_kube_says(container, "restartPolicy", "Always")) lasting += own;
    }
    VK_JSON_EACH (container, vk_json_get(spec, "containers"))
        lasting += vk_kube_thousandths(vk_json_get(requests_of(container), resource));
    return VK_MAX(peak, lasting) +
           vk_kube_thousandths(vk_json_get(vk_json_get(spec, "overhead"), resource));
}

static bool is_large_enough(const vk_json *node, const vk_json *spec, const vk_json *neighbour)
{
    static const char *const lists[] = {"initContainers", "containers"};
    const vk_json *allocatable = vk_json_path(node, "status.allocatable");
    for (size_t i = 0; i < VK_COUNT(lists); i++)
        VK_JSON_EACH (container, vk_json_get(spec, lists[i]))
            VK_JSON_EACH (request, requests_of(container))
                if (request->key && need_of(spec, request->key) + need_of(neighbour, request->key) >
                                        vk_kube_thousandths(vk_json_get(allocatable, request->key)))
                    return false;
    return true;
}

static bool tolerates(const vk_json *spec, const vk_json *taint)
{
    VK_JSON_EACH (rule, vk_json_get(spec, "tolerations"))
        if ((vk_kube_says(rule, "key", "") || same(rule, taint, "key")) &&
            (vk_kube_says(rule, "effect", "") || same(rule, taint, "effect")) &&
            (vk_kube_says(rule, "operator", "Exists") || same(rule, taint, "value")))
            return true;
    return vk_kube_says(taint, "effect", "PreferNoSchedule");
}

static bool meets_rule(const vk_json *labels, const vk_json *rule)
{
    const char *label = vk_json_text(labels, vk_json_text(rule, "key", ""), NULL);
    bool listed = false;
    VK_JSON_EACH (value, vk_json_get(rule, "values"))
        listed |= label && strcmp(vk_json_as_text(value, ""), label) == 0;
    return vk_kube_says(rule, "operator", listed ? "In" : "NotIn") ||
           vk_kube_says(rule, "operator", label ? "Exists" : "DoesNotExist");
}

static bool is_selected(const vk_json *labels, const vk_json *spec)
{
    VK_JSON_EACH (wanted, vk_json_get(spec, "nodeSelector"))
        if (!wanted->key || !vk_json_get(labels, wanted->key) ||
            !vk_kube_says(labels, wanted->key, vk_json_as_text(wanted, "")))
            return false;
    const vk_json *required =
        vk_json_path(spec, "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution");
    VK_JSON_EACH (term, vk_json_get(required, "nodeSelectorTerms")) {
        bool met = vk_json_get(term, "matchExpressions") && !vk_json_get(term, "matchFields");
        VK_JSON_EACH (rule, vk_json_get(term, "matchExpressions")) met &= meets_rule(labels, rule);
        if (met) return true;
    }
    return !required;
}

bool vk_kube_could_hold(const vk_json *node, const vk_json *spec, const vk_json *driver)
{
    VK_JSON_EACH (taint, vk_json_path(node, "spec.taints"))
        if (!tolerates(spec, taint)) return false;
    bool has_driver =
        vk_kube_says(vk_json_get(node, "metadata"), "name", vk_json_text(driver, "nodeName", ""));
    return !vk_json_as_bool(vk_json_path(node, "spec.unschedulable"), false) &&
           is_selected(vk_json_path(node, "metadata.labels"), spec) &&
           is_large_enough(node, spec, has_driver ? driver : NULL);
}

/* Quotas */

/* What the driver's own pod and Secret take of a quota's resource. */
static double share_of_driver(const vk_json *driver, const char *resource)
{
    if (!driver) return 0;
    if (vk_ends_with(resource, "pods") || vk_ends_with(resource, "secrets"))
        return thousandths("1");
    if (vk_starts_with(resource, "requests."))
        return need_of(driver, resource + strlen("requests."));
    if (!vk_starts_with(resource, "limits.")) return need_of(driver, resource);
    double sum = 0;
    VK_JSON_EACH (container, vk_json_get(driver, "containers"))
        sum += vk_kube_thousandths(
            vk_json_get(vk_json_path(container, "resources.limits"), resource + strlen("limits.")));
    return sum;
}

/* Reads the "a=1,b=2Gi" after `label`. */
static void read_amounts(const char *refusal, const char *label, vk_conf *out)
{
    const char *at = strstr(refusal, label);
    if (!at) return;
    at += strlen(label);
    char *list = vk_strndup(at, strcspn(at, " "));
    for (char *rest = list, *amount; (amount = strsep(&rest, ","));) {
        const char *resource = strsep(&amount, "=");
        vk_conf_set(out, resource, amount);
    }
    free(list);
}

bool vk_kube_quota_could_admit(const char *refusal, const vk_json *driver)
{
    vk_conf requested = {0}, limited = {0};
    read_amounts(refusal, ", requested: ", &requested);
    read_amounts(refusal, ", limited: ", &limited);
    bool fits = requested.entries.count > 0;
    VK_STRMAP_EACH (entry, &requested.entries) {
        const char *limit = vk_conf_get(&limited, entry->key);
        fits &= limit && thousandths(entry->value) + share_of_driver(driver, entry->key) <=
                             thousandths(limit);
    }
    vk_conf_free(&requested);
    vk_conf_free(&limited);
    return fits;
}
