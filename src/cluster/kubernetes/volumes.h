/* A pod's volumes and mounts, gathered from the settings. Any thread. */
#pragma once

#include "cluster/kubernetes/pod.h"

typedef struct vk_kube_volume {
    char *name;
    char *type;             /* Kubernetes's own word, such as hostPath. */
    vk_conf options, mount; /* The fields of the volume and of its mount. */
} vk_kube_volume;

/* Zeroed is empty. */
typedef VK_VEC(vk_kube_volume) vk_kube_volumes;

/* Free `volumes` whatever the outcome. */
bool vk_kube_collect_volumes(const vk_conf *conf, const vk_kube_pod *pod, vk_kube_volumes *volumes,
                             vk_error *err);
void vk_kube_volumes_free(vk_kube_volumes *volumes);

/* Where the volumes named spark-local-dir-* are, with commas between. The caller frees it. */
char *vk_kube_scratch_folders(const vk_kube_volumes *volumes);

void vk_kube_put_volumes(vk_json_writer *json, const vk_kube_volumes *volumes);
void vk_kube_put_mounts(vk_json_writer *json, const vk_kube_volumes *volumes);
