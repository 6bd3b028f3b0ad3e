/* Which rack a host is in: by Hadoop's topology table, or else by its topology script.
 * Spark: SparkRackResolver. */
#pragma once

#include "driver/driver.h"

typedef struct vk_racks {
    vk_strmap by_host;
} vk_racks;

bool vk_racks_load(vk_driver *driver, vk_error *err);           /* On the starting thread. */
const char *vk_racks_find(vk_driver *driver, const char *host); /* NULL if it is unknown. */
void vk_racks_free(vk_racks *racks);
