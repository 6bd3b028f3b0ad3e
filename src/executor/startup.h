/* Start-up: from the driver's welcome to the executor's registration (REG-1). It makes the block
 * store, waits for the first added files, and starts the runners' template.
 * Spark: CoarseGrainedExecutorBackend's onStart and RetrieveSparkAppConfig. */
#pragma once

#include "executor/executor.h"
#include "proto/messages.h"

typedef struct vk_startup {
    bool welcomed, registered;
    vk_welcome welcome; /* Borrows from `payload`. */
    vk_buf payload;
    char *host;
} vk_startup;

bool vk_startup_take_welcome(vk_executor *self, vk_bytes payload, vk_error *err);
/* Added files or the template have become ready: registers, or starts the tasks that waited. */
void vk_startup_advance(vk_executor *self);
