/* The history server's route for the what-if page: vonk/whatif below an application's address.
 * It never reads a file that a request or a log names. */
#pragma once

#include "status/api/api.h"

vk_api_extension vk_sim_route;
