/* What this process may really use of its machine. Any thread. */
#pragma once

#include "base/core.h"

uint32_t vk_usable_cores(void); /* By the affinity mask and the control groups' quotas. */
int64_t vk_usable_memory(void); /* In bytes: the machine's, or less by a control group's limit. */

/* Raises the soft limit on descriptors towards `wanted`, and gives the limit that then holds. */
int64_t vk_allow_descriptors(int64_t wanted);

/* The tightest limits of a control group and its ancestors, in version 1 or 2. */
typedef struct vk_cgroup_limits {
    int64_t memory_bytes, cores; /* INT64_MAX where there is none. */
} vk_cgroup_limits;

/* `membership` is the path of a /proc/PID/cgroup, and `mount` that of /sys/fs/cgroup. */
vk_cgroup_limits vk_cgroup_read(const char *membership, const char *mount);
