/* The pods and Secrets that Vonk makes, as JSON, and what a pod's status says. No I/O but for
 * reading a template. Any thread. */
#pragma once

#include "base/text/json.h"
#include "cluster/allocator.h"

#define VK_KUBE_APP_LABEL "spark-app-selector"
#define VK_KUBE_EXECUTOR_LABEL "spark-exec-id"
#define VK_KUBE_CONTAINER_NOTE \
    "kubectl.kubernetes.io/default-container" /* The one that runs Vonk. */
#define VK_KUBE_SECRET_FOLDER "/etc/vonk"

typedef enum vk_kube_role { VK_KUBE_DRIVER, VK_KUBE_EXECUTOR } vk_kube_role;

/* A setting whose key has "{driver,executor}" in it, for that role. The caller frees the key. */
char *vk_kube_role_key(vk_setting_id id, vk_kube_role role);

/* The role's template, which is a JSON null if there is none. It ends with `arena`. */
const vk_json *vk_kube_template(const vk_conf *conf, vk_kube_role role, vk_arena *arena,
                                vk_error *err);

/* What is deleted with its owner. Zeroed is no owner. */
typedef struct vk_kube_owner {
    const char *kind;
    char name[256], uid[64];
} vk_kube_owner;

vk_kube_owner vk_kube_owner_of(const char *kind, const vk_json *object);
const char *vk_kube_name_of(const vk_json *object);
/* Whether a member is that text. An absent one is empty. */
bool vk_kube_says(const vk_json *object, const char *key, const char *text);

typedef struct vk_kube_pod {
    vk_kube_role role;
    const vk_json *template;
    const char *name, *app_id;
    const char *executor_id; /* NULL for a driver. */
    const vk_kube_owner *owner;
    const vk_executor_demand *shape;
    int64_t memory_mib;
    const vk_strings *command;
    const vk_strings *excluded_nodes; /* Or NULL. */
    /* An executor takes the application's key from it, and a driver mounts it. */
    const char *secret;
} vk_kube_pod;

/* The template with our fields over it. */
bool vk_kube_write_pod(const vk_conf *conf, const vk_kube_pod *pod, vk_buf *out, vk_error *err);

/* `files` maps names to contents in base64. */
void vk_kube_write_secret(const char *name, const char *app_id, const vk_kube_owner *owner,
                          const vk_conf *files, vk_buf *out);
#define VK_KUBE_KEY_NAME "key"

/* "my-job-1a2b3c4d5e6f": the application's name as far as it fits a pod's, and `token`. */
char *vk_kube_name_prefix(const vk_conf *conf, const char *token);

typedef struct vk_kube_state {
    enum { VK_POD_WAITING, VK_POD_RUNNING, VK_POD_ENDED } phase;
    vk_pending pending; /* While it waits. */
    /* The scheduler says only that room is lacking. The nodes' sizes tell whether it can come. */
    enum { VK_CAPACITY_NO_MATTER, VK_CAPACITY_LACKING, VK_CAPACITY_AWAITED } capacity;
    bool in_queue; /* Of a batch scheduler, where waiting for a turn is the usual thing. */
    bool failed;   /* It ended by itself, and was not taken away. */
    bool succeeded;
    char reason[600];
} vk_kube_state;

vk_kube_state vk_kube_state_of(const vk_json *pod, bool deleted);
/* Only a waiting pod's events tell that an autoscaler is adding a node for it, or that its volumes
 * or its network cannot be set up. */
void vk_kube_weigh_events(vk_kube_state *state, const char *pod, const vk_json *events);
