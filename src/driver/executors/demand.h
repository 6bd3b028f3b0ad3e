/* How many executors of each resource profile the application wants, and on which hosts.
 * Spark: ExecutorAllocationClient and ResourceProfileManager. */
#pragma once

#include "driver/driver.h"

typedef struct vk_profile_state {
    vk_profile profile;
    bool demanded;
    int32_t target;
} vk_profile_state;

typedef struct vk_demand {
    VK_VEC(vk_profile_state) profiles;
    uint32_t next_profile;
    vk_strings excluded_hosts;
} vk_demand;

/* Any thread. */
bool vk_demand_check_profile(const vk_driver *driver, const vk_profile *profile, vk_error *err);
void vk_demand_add_profile(vk_driver *driver, const vk_profile *profile);
const vk_profile *vk_demand_profile(const vk_driver *driver, uint32_t id);
void vk_demand_start(vk_driver *driver); /* Asks for the first executors. */
void vk_demand_set_target(vk_driver *driver, uint32_t profile, int32_t count);
void vk_demand_exclude_host(vk_driver *driver, const char *host, bool excluded);
void vk_demand_free(vk_demand *demand);
