/* A demand as one run of bytes, to take it to another thread of this process. Any thread. */
#pragma once

#include "cluster/backend.h"

void vk_demand_pack(const vk_executor_demand *demand, vk_buf *out);
vk_executor_demand vk_demand_unpack(vk_bytes packed, vk_arena *arena); /* Ends with `arena`. */
