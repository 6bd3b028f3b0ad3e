/* The body of a REST submission (REST-2), both ways. Any thread. */
#pragma once

#include "cluster/standalone/protocol.h"

/* Free `plan` and `unknown_fields` whatever the outcome. */
bool vk_rest_read_request(vk_bytes body, vk_driver_plan *plan, vk_strings *unknown_fields,
                          vk_error *err);
void vk_rest_write_request(const vk_driver_plan *plan, vk_buf *out);
