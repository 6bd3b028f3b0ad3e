/* What listens to an application: its status store, event log and web UI, and the events that
 * they are sent (BUS-1). Spark: LiveListenerBus, and the places that post to it. */
#pragma once

#include "driver/executors/peers.h"

typedef struct vk_listeners {
    struct vk_live *_Atomic live; /* Any thread. */
    char *ui_url;                 /* Fixed once the driver has started. */
    vk_arena arena;               /* For the event being made. */
} vk_listeners;

/* listeners.c */
bool vk_listeners_start(vk_driver *driver, const char *attempt_id, vk_error *err);
void vk_listeners_stop(vk_driver *driver, bool succeeded); /* Once the engine has ended. */
void vk_listeners_free(vk_listeners *listeners);

/* events.c: the scheduler's actions and the driver's own news, as listener events. */
void vk_report_action(vk_driver *driver, const vk_action *action);
void vk_report_profile(vk_driver *driver, const vk_profile *profile);
void vk_report_block(vk_peer *peer, const vk_block_state *block);
void vk_report_unpersist(vk_driver *driver, uint32_t dataset);
void vk_report_stage_names(const vk_stage_info *stage, const vk_job_info *job, const char **name,
                           const char **details);
const char *vk_report_node_name(const vk_node *node);
