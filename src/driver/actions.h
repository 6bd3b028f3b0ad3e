/* Where the pure scheduler meets the world: gives it events, and carries out its actions.
 * Spark: the calls from DAGScheduler and TaskSchedulerImpl into SchedulerBackend. */
#pragma once

#include "driver/engine.h"

typedef struct vk_action_loop {
    bool running;     /* The scheduler's actions are being carried out. */
    vk_list deferred; /* Calls to run once they are done. */
} vk_action_loop;

/* Carries out what follows too, unless it is called while that is being done. */
void vk_engine_step(vk_driver *driver, vk_event *event);
void vk_engine_tell(vk_driver *driver, vk_event_kind kind, uint32_t id);
/* From an action, to after the last. */
void vk_engine_defer(vk_driver *driver, vk_engine_call *call);
