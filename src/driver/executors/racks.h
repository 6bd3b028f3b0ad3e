/* Which rack a host is in: by Hadoop's topology table, or else by its topology script.
 * The script runs beside the engine, once for each host, and stages wait for its answers.
 * Spark: SparkRackResolver. */
#pragma once

#include "base/memory/list.h"
#include "driver/driver.h"

typedef struct vk_racks {
    vk_strmap by_host; /* "" where the script knew none. */
    vk_list lookups;   /* Those that run come first. */
    size_t running;
} vk_racks;

bool vk_racks_load(vk_driver *driver, vk_error *err); /* On the starting thread. */
/* NULL if it is unknown, or not known yet. */
const char *vk_racks_find(const vk_driver *driver, const char *host);
/* Tells the scheduler the host's rack, now or once the script has answered. */
void vk_racks_resolve(vk_driver *driver, const char *host);
bool vk_racks_are_resolved(const vk_racks *racks);
void vk_racks_stop(vk_racks *racks);
void vk_racks_free(vk_racks *racks);
