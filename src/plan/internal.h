/* What plans and programs share. */
#pragma once

#include "plan/plan.h"
#include "plan/spill_history.h"

/* A source's payload, which programs hold on to after a checkpoint has cut the source off. */
typedef struct vk_shared_payload {
    _Atomic uint32_t references;
    vk_payload payload;
} vk_shared_payload;

void vk_shared_payload_release(vk_shared_payload *shared);
