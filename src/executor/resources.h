/* Custom resources, such as GPUs: their addresses, and how a process finds its own (RES-3).
 * Any thread; discovery blocks.
 * Spark: ResourceUtils. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"

enum { VK_DISCOVERY_TIMEOUT_MS = 60000 }; /* For each script. */

typedef struct vk_resource {
    char *name;
    vk_strings addresses;
} vk_resource;

typedef VK_VEC(vk_resource) vk_resources;

/* The text form is "gpu=0,1;fpga=a". Both append. */
void vk_resources_parse(const char *text, vk_resources *out);
void vk_resources_format(const vk_resources *resources, vk_buf *out);
void vk_resources_free(vk_resources *resources);

/* Sees to it that `resources` has at least `amount` addresses of `name`. One that is not there yet
 * is sought, for each of the `roles` ("executor", "worker"; ending in NULL) in turn, in
 * spark.ROLE.resourcesFile and then by spark.ROLE.resource.NAME.discoveryScript. */
bool vk_resources_discover(vk_resources *resources, const vk_conf *conf, const char *const *roles,
                           const char *name, uint32_t amount, vk_error *err);
/* The same for each spark.ROLE.resource.NAME.amount. */
bool vk_resources_discover_all(vk_resources *resources, const vk_conf *conf, const char *role,
                               vk_error *err);
