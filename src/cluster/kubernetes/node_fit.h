/* Whether a pod would fit a node, or a quota, that others had left. No I/O. Any thread. */
#pragma once

#include "base/text/json.h"

/* `spec` is the pod's. `driver` is the spec of the driver's pod, which never leaves, or NULL.
 * Rules that it does not know count against the node. */
bool vk_kube_could_hold(const vk_json *node, const vk_json *spec, const vk_json *driver);

/* `refusal` has the server's "exceeded quota: ..., requested: ..., used: ..., limited: ...". */
bool vk_kube_quota_could_admit(const char *refusal, const vk_json *driver);

/* A quantity such as 250m or 2Gi, in thousandths as the scheduler counts. 0 if it is not one. */
double vk_kube_thousandths(const vk_json *quantity);
