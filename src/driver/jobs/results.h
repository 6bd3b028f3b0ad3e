/* Results on their way from the engine to whoever waits for a job. Spark: JobWaiter's handler. */
#pragma once

#include "driver/job.h"

/* A large result, mapped from its file. Any thread. */
typedef struct vk_mapped {
    _Atomic uint32_t references;
    vk_bytes bytes;
} vk_mapped;

vk_mapped *vk_mapped_open(const char *path, int64_t size, vk_error *err);
void vk_mapped_release(vk_mapped *mapped);
/* True if a waiter should be woken. */
bool vk_results_put(vk_job *job, uint32_t position, vk_bytes bytes, vk_mapped *mapped);
void vk_results_free(vk_job *job);
