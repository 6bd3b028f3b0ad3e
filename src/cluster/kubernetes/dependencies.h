/* What a driver's pod takes along: its settings, its program and the local files that those name.
 * They travel in a Secret, or through spark.kubernetes.file.upload.path. */
#pragma once

#include "cluster/kubernetes/pod.h"

#define VK_KUBE_SETTINGS_NAME "spark.properties"

/* Zeroed is empty. */
typedef struct vk_kube_dependencies {
    vk_conf files; /* The Secret's: names to contents in base64. */
    char *program; /* As the pod finds it. */
} vk_kube_dependencies;

/* Blocks while it uploads. Free the dependencies whatever the outcome. */
bool vk_kube_pack(const vk_submission *submission, const char *pod_name, const char *namespace,
                  vk_kube_dependencies *dependencies, vk_error *err);
void vk_kube_dependencies_free(vk_kube_dependencies *dependencies);
