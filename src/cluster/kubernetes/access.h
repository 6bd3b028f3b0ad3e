/* Where the API server is and how to prove who we are. Highest first: the settings, the
 * kubeconfig ($KUBECONFIG or ~/.kube/config), the service account of the pod that we run in. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"
#include "base/text/json.h"
#include "net/http_client.h"

#define VK_KUBE_AUTHENTICATE "spark.kubernetes.authenticate."

/* Its texts are in `arena`, or are borrowed from the settings. */
typedef struct vk_kube_access {
    vk_arena arena;
    const char *server; /* With a scheme and no final slash. */
    const char *namespace;
    const char *token;    /* Or NULL. */
    vk_strings headers;   /* Those that say whom to act as. */
    const char *tls_name; /* In the server's certificate, if that is not its host. */
    vk_http_client_options tls;
} vk_kube_access;

/* If the kubeconfig names a credential plug-in, `credential` keeps its answer, and an empty one
 * makes it run. Load again for a fresh token. Free the access whatever the outcome. */
bool vk_kube_access_load(const vk_conf *conf, const char *master, vk_buf *credential,
                         vk_kube_access *access, vk_error *err);
void vk_kube_access_free(vk_kube_access *access);
