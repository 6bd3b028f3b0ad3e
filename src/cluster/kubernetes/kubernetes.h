/* Kubernetes, through its API server. */
#pragma once

#include "cluster/allocator.h"

/* Executors as pods. */
extern const vk_provider vk_kube_executors;
