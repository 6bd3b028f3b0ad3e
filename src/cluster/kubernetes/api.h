/* Calls to one namespace of a Kubernetes API server. They block, and are tried again when the
 * server throttles or a connection drops. One thread at a time. */
#pragma once

#include "cluster/kubernetes/pod.h"

typedef struct vk_kube vk_kube;

/* Borrows both arguments. Contacts nothing yet. */
vk_kube *vk_kube_new(const vk_conf *conf, const char *master, vk_error *err);
/* A client for another thread, which shares the login. Free it first. */
vk_kube *vk_kube_new_sibling(vk_kube *first, vk_error *err);
void vk_kube_free(vk_kube *kube);   /* Accepts NULL. */
void vk_kube_cancel(vk_kube *kube); /* From any thread: this call and all later ones fail. */
const char *vk_kube_namespace(const vk_kube *kube);

/* `kind` is "pods" or "secrets". Replies are borrowed until the next call. A refusal quotes the
 * server: VK_NOT_FOUND, VK_DENIED or VK_INVALID, and VK_IO where a later try may succeed. */

/* The object must have a name that nobody else uses: if it exists, an earlier try made it.
 * VK_LIMIT means that others are using a quota that could admit it. */
const vk_json *vk_kube_create(vk_kube *kube, const char *kind, const char *name, vk_bytes object,
                              vk_error *err);
const vk_json *vk_kube_get(vk_kube *kube, const char *kind, const char *name, vk_error *err);
bool vk_kube_delete(vk_kube *kube, const char *kind, const char *name, vk_error *err);

/* Appends the names of the pods that have the labels. */
bool vk_kube_find_pods(vk_kube *kube, const char *labels, vk_strings *names, vk_error *err);
bool vk_kube_delete_pods(vk_kube *kube, const char *labels, vk_error *err);
/* A pod's state. For one that waits, its events and the nodes are weighed too, if we may read them.
 */
bool vk_kube_inspect(vk_kube *kube, const char *name, vk_kube_state *state, vk_error *err);
/* Queues a pod that lacks room if some node could hold it. `spec` is the pod's, as JSON. */
void vk_kube_weigh_nodes(vk_kube *kube, vk_bytes spec, vk_kube_state *state);

typedef struct vk_kube_watcher {
    const char *labels;
    void *user;
    void (*pod)(void *user, const vk_json *pod, bool deleted);
    /* Around each full listing, which passes every pod to `pod`. */
    void (*listing)(void *user, bool complete);
} vk_kube_watcher;

/* Lists the pods and then follows their changes, listing again whenever the server has forgotten
 * our place (410 Gone). It returns only with an error. */
void vk_kube_watch(vk_kube *kube, const vk_kube_watcher *watcher, vk_error *err);
/* Waits before try number `attempt` + 1. False once cancelled. */
bool vk_kube_back_off(vk_kube *kube, int attempt);
