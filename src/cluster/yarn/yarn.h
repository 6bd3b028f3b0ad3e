/* What the files of the YARN backend share. */
#pragma once

#include "cluster/fleet.h"
#include "cluster/yarn/link.h"

#define VK_YARN_OVERHEAD_FACTOR 0.1

extern const vk_provider vk_yarn_containers;
