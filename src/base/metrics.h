/* What one task attempt measured. The list is the one place that names the fields. */
#pragma once

#include "base/core.h"

#define VK_METRIC_LIST(X)    \
    X(deserialize_ns)        \
    X(run_ns)                \
    X(cpu_ns)                \
    X(result_bytes)          \
    X(peak_memory_bytes)     \
    X(spill_memory_bytes)    \
    X(spill_disk_bytes)      \
    X(input_bytes)           \
    X(input_records)         \
    X(output_bytes)          \
    X(output_records)        \
    X(shuffle_local_blocks)  \
    X(shuffle_local_bytes)   \
    X(shuffle_remote_blocks) \
    X(shuffle_remote_bytes)  \
    X(shuffle_fetch_wait_ns) \
    X(shuffle_read_records)  \
    X(shuffle_write_bytes)   \
    X(shuffle_write_records) \
    X(shuffle_write_ns)

typedef struct vk_task_metrics {
#define VK_METRIC_FIELD(name) int64_t name;
    VK_METRIC_LIST(VK_METRIC_FIELD)
#undef VK_METRIC_FIELD
} vk_task_metrics;
