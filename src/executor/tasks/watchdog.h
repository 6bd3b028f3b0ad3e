/* The watchdog: kills runners that ignore a cancel, are frozen or hold too much memory, and a
 * template that never gets ready. It looks ten times a second, and only while tasks run.
 * Spark: TaskReaper and PythonRunner's MonitorThread; for memory, the container's own limit. */
#pragma once

#include "executor/executor.h"

typedef struct vk_watchdog {
    uv_timer_t timer;
    int64_t template_frozen_ms;
    int64_t shared_bytes; /* What resident sizes counted more than once, when last measured. */
    uint64_t measured_ms;
} vk_watchdog;

void vk_watchdog_start(vk_executor *self); /* A task has started. */
