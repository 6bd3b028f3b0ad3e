#include "driver/status/decisions.h"

#include "base/log.h"
#include "driver/context.h"

void vk_decisions_follow_level(vk_driver *driver)
{
    vk_sched_log_level level = VK_SCHED_WARN;
    if (vk_log_enabled(VK_LOG_INFO))
        level = vk_log_enabled(VK_LOG_DEBUG) ? VK_SCHED_DEBUG : VK_SCHED_INFO;
    vk_sched_set_log_level(driver->sched, level);
}

void vk_decisions_log(const vk_driver *driver, const vk_action *line)
{
    static const vk_log_level levels[] = {[VK_SCHED_DEBUG] = VK_LOG_DEBUG,
                                          [VK_SCHED_INFO] = VK_LOG_INFO,
                                          [VK_SCHED_WARN] = VK_LOG_WARN};
    /* The scheduler knows only that it has no executor. The cluster manager knows why. */
    const char *why = driver->cluster.why_waiting;
    bool starved =
        line->log.level == VK_SCHED_WARN && why && !vk_sched_count(driver->sched).executors;
    vk_log(levels[line->log.level], "%s: %s%s%s", line->log.source, line->text,
           starved ? "; the cluster manager says: " : "", starved ? why : "");
}
