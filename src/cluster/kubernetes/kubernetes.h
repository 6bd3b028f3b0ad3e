/* Kubernetes, through its API server. */
#pragma once

#include "cluster/fleet.h"

extern const vk_manager vk_kubernetes_manager;

/* For this folder: executors as pods. */
extern const vk_provider vk_kube_executors;
