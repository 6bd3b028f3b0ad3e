/* A queue of events, and the thread that delivers them in order. Any thread may post.
 * Events are handed over in batches: the thread wakes when a batch is large, a few hundredths of a
 * second old, or asked for, so a poster pays for a copy and little else. */
#pragma once

#include "base/error.h"
#include "status/event.h"

typedef struct vk_bus vk_bus;

typedef struct vk_bus_options {
    size_t capacity; /* Events that may wait. A poster that finds the queue full waits for room. */
    /* If set, a poster waits only a second, and then events are dropped and counted until there
     * is room. For receivers that may themselves be waiting for the poster. */
    bool may_drop;
    void (*receive)(void *user, const vk_status_event *events, size_t count);
    void *user;
} vk_bus_options;

vk_bus *vk_bus_start(const vk_bus_options *options, vk_error *err);
void vk_bus_post(vk_bus *bus, const vk_status_event *event);
/* Waits until what was posted before has been received. From `receive`, returns at once. */
void vk_bus_drain(vk_bus *bus);
/* Delivers what is queued, and frees the bus. Accepts NULL. */
void vk_bus_stop(vk_bus *bus);
