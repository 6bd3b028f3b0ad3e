/* How far the active stages are, as a snapshot and as a bar on the terminal.
 * Spark: SparkStatusTracker and ConsoleProgressBar. */
#pragma once

#include "driver/driver.h"

#include <uv.h>

typedef struct vk_progress_bar {
    uv_timer_t timer;
    bool enabled, shown;
} vk_progress_bar;

void vk_progress_open(vk_driver *driver);
void vk_progress_watch(vk_driver *driver); /* A job has started. */
void vk_progress_clear(vk_driver *driver);
void vk_progress_close(vk_driver *driver);
