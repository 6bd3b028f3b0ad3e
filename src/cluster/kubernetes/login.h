/* Runs a kubeconfig's credential plug-in, by the protocol of client.authentication.k8s.io. As under
 * kubectl, it writes to our standard error and may read the terminal. Blocks. Any thread. */
#pragma once

#include "base/text/json.h"
#include "net/http_client.h"

typedef struct vk_kube_plug_in {
    const char *command;
    const vk_json *exec, *cluster;     /* Those parts of the kubeconfig. */
    const vk_http_client_options *tls; /* For the cluster's certificate authority. */
} vk_kube_plug_in;

/* Appends the ExecCredential that it prints. */
bool vk_kube_log_in(const vk_kube_plug_in *plug_in, vk_buf *credential, vk_error *err);
