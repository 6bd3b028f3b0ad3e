/* The scheduler's decisions and warnings, in the process's log. */
#pragma once

#include "driver/driver.h"

/* Has the scheduler tell as much as the log's level, which any thread may change, lets through. */
void vk_decisions_follow_level(vk_driver *driver);
void vk_decisions_log(const vk_driver *driver, const vk_action *line);
