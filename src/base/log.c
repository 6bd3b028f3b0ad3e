#include "base/log.h"

#include "base/memory/mem.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

static const struct {
    const char *name;
    vk_log_level level;
} levels[] = {
    /* The first rows are in the enum's order, and give the printed names. */
    {"DEBUG", VK_LOG_DEBUG}, {"INFO", VK_LOG_INFO}, {"WARN", VK_LOG_WARN},
    {"ERROR", VK_LOG_ERROR}, {"OFF", VK_LOG_OFF},   {"ALL", VK_LOG_DEBUG},
    {"TRACE", VK_LOG_DEBUG}, {"FATAL", VK_LOG_OFF},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static vk_log_sink *current_sink;
static void *sink_user;
static _Atomic vk_log_level threshold = VK_LOG_WARN;

void vk_log_set_sink(vk_log_sink *sink, void *user)
{
    pthread_mutex_lock(&lock);
    current_sink = sink;
    sink_user = user;
    pthread_mutex_unlock(&lock);
}

void vk_log_set_level(vk_log_level level)
{
    threshold = level;
}

bool vk_log_enabled(vk_log_level level)
{
    return level >= threshold;
}

bool vk_log_level_named(const char *name, vk_log_level *level)
{
    for (size_t i = 0; i < VK_COUNT(levels); i++) {
        if (strcasecmp(name, levels[i].name) != 0) continue;
        *level = levels[i].level;
        return true;
    }
    return false;
}

void vk_log(vk_log_level level, const char *format, ...)
{
    if (!vk_log_enabled(level)) return;
    va_list arguments;
    va_start(arguments, format);
    char *message = vk_vformat(format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    if (current_sink) current_sink(sink_user, level, message);
    pthread_mutex_unlock(&lock);
    free(message);
}

void vk_log_to_stderr(void *user, vk_log_level level, const char *message)
{
    (void)user;
    time_t now = time(NULL);
    struct tm local;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S", localtime_r(&now, &local));
    fprintf(stderr, "%s %s %s\n", stamp, levels[level].name, message);
}
