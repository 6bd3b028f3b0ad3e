/* The process's log. Any thread. Nothing is written until a sink is set, because the library
 * does not print on its own. */
#pragma once

#include "base/core.h"

typedef enum vk_log_level {
    VK_LOG_DEBUG,
    VK_LOG_INFO,
    VK_LOG_WARN,
    VK_LOG_ERROR,
    VK_LOG_OFF,
} vk_log_level;

/* Called for one message at a time. It must not log. */
typedef void vk_log_sink(void *user, vk_log_level level, const char *message);

void vk_log_set_sink(vk_log_sink *sink, void *user);
void vk_log_set_level(vk_log_level level); /* VK_LOG_WARN at first. */
bool vk_log_enabled(vk_log_level level);
/* Takes log4j's names, in any case. */
bool vk_log_level_named(const char *name, vk_log_level *level);
void vk_log(vk_log_level level, const char *format, ...) VK_PRINTF(2, 3);

/* The usual sink: the time, the level and the message on standard error. */
vk_log_sink vk_log_to_stderr;
