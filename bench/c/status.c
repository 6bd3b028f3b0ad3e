/* What a task's two events cost: on the thread that posts them, and in the whole process.
 * Usage: bench_status [FOLDER], which also writes an event log there. */
#include "base/os/clock.h"
#include "status/live.h"
#include "status/story.h"

#include <stdio.h>
#include <sys/resource.h>

enum { TASKS = 1000000 };

static void post(void *live, const vk_status_event *event)
{
    vk_live_post(live, event);
}

int main(int count, char **arguments)
{
    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.ui.enabled", "false");
    vk_conf_set(&conf, "spark.eventLog.enabled", count > 1 ? "true" : "false");
    vk_conf_set(&conf, "spark.eventLog.dir", count > 1 ? arguments[1] : NULL);
    vk_conf_set(&conf, "spark.eventLog.overwrite", "true");
    vk_error err;
    int64_t start_ms = vk_wall_ms();
    vk_live *live =
        vk_live_start(&(vk_live_options){&conf, "bench", NULL, "Bench", "", start_ms}, &err);
    if (live) story_job(&(story){post, live, start_ms}, 0, TASKS, "0");
    int64_t posting_ns = vk_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!live || !vk_live_stop(live, 0, &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"posting_ns\":%.0f,\"process_ns\":%.0f,\"peak_kib\":%ld}\n",
           (double)posting_ns / TASKS, (double)vk_clock_ns(CLOCK_PROCESS_CPUTIME_ID) / TASKS,
           usage.ru_maxrss);
    vk_conf_free(&conf);
    return 0;
}
