/* Mesos, coarse-grained: each executor is one long task. */
#pragma once

#include "cluster/allocator.h"

extern const vk_provider vk_mesos_executors;
