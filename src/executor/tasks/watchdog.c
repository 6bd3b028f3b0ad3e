#include "executor/tasks/watchdog.h"

#include "base/io/file.h"
#include "executor/state.h"
#include "executor/tasks/stacks.h"

#include <stdio.h>
#include <unistd.h>

enum { PERIOD_MS = 100, REMEASURE_MS = 5000 };

static const char *read_proc(pid_t pid, const char *name, vk_buf *text)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    if (!vk_file_read(path, 4 * VK_KIB, text, &(vk_error){0})) text->size = 0;
    return vk_buf_text(text);
}

static pid_t pid_of(const vk_runner *runner)
{
    return atomic_load(&runner->mailbox->pid);
}

/* Takes `reason`. */
static void kill_runner(vk_runner *runner, char *reason)
{
    runner->kill_reason = reason;
    vk_pool_retire(runner);
}

/* Stopped by a signal, and not by a debugger. Time is counted in looks, so a pause of the whole
 * machine does not count. */
static bool stays_frozen(const vk_executor *self, pid_t pid, int64_t *frozen_ms)
{
    vk_buf text = {0};
    const char *after_name = strrchr(read_proc(pid, "stat", &text), ')');
    *frozen_ms = after_name && vk_starts_with(after_name, ") T") ? *frozen_ms + PERIOD_MS : 0;
    vk_buf_free(&text);
    return *frozen_ms && *frozen_ms > vk_conf_int(&self->conf, VK_SET_HEARTBEAT_INTERVAL);
}

static void check_runner(vk_executor *self, vk_runner *runner)
{
    const vk_executor_task *task = VK_LIST_ITEM(runner->tasks.first, vk_executor_task, link);
    if (!task || runner->retiring) return;
    uint64_t now_ms = uv_now(self->loop);
    if (task->kill_reason && now_ms >= task->kill_at_ms) {
        if (vk_slots_reclaim_queued(runner)) vk_pool_retire(runner);
    } else if (now_ms - task->started_ms >= PERIOD_MS &&
               stays_frozen(self, pid_of(runner), &runner->frozen_ms)) {
        kill_runner(runner,
                    vk_format("the task's process was frozen by a signal for %s, and was killed",
                              vk_show_time(runner->frozen_ms).text));
    }
}

/* Memory. Only anonymous pages count: what a runner reads through files can be dropped. */

typedef int64_t memory_gauge(pid_t pid);

/* Cheap, but a page that a fork left shared counts in full for each process. */
static int64_t resident_bytes(pid_t pid)
{
    vk_buf text = {0};
    vk_strings pages = {0};
    vk_split(read_proc(pid, "statm", &text), ' ', &pages);
    int64_t resident = 0, of_files = 0;
    if (pages.count > 2 && vk_parse_int(pages.items[1], &resident))
        vk_parse_int(pages.items[2], &of_files);
    vk_strings_free(&pages);
    vk_buf_free(&text);
    return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

/* Each page divided among those who share it. The kernel walks the page tables for this. */
static int64_t proportional_bytes(pid_t pid)
{
    vk_buf text = {0};
    const char *rollup = read_proc(pid, "smaps_rollup", &text);
    const char *line = strstr(rollup, "\nPss_Anon:");
    if (!line) line = strstr(rollup, "\nPss:"); /* Before Linux 5.3. */
    int64_t bytes = line ? strtoll(strchr(line, ':') + 1, NULL, 10) * VK_KIB : resident_bytes(pid);
    vk_buf_free(&text);
    return bytes;
}

typedef struct memory_use {
    int64_t total, most;
    vk_runner *largest;
} memory_use;

static memory_use measure(const vk_executor *self, pid_t template, memory_gauge *gauge)
{
    memory_use use = {gauge(template)};
    VK_EACH (each, &self->pool.runners) {
        int64_t bytes = (*each)->retiring ? 0 : gauge(pid_of(*each));
        use.total += bytes;
        if (bytes > use.most) use = (memory_use){use.total, bytes, *each};
    }
    return use;
}

static void enforce_memory(vk_executor *self, pid_t template)
{
    vk_watchdog *watchdog = &self->watchdog;
    int64_t limit = self->memory.runners_bytes;
    int64_t resident = measure(self, template, resident_bytes).total;
    /* Writing to a shared page makes it private without changing any resident size. */
    bool stale = uv_now(self->loop) - watchdog->measured_ms >= REMEASURE_MS;
    if (resident - (stale ? 0 : watchdog->shared_bytes) <= limit) return;

    memory_use use = measure(self, template, proportional_bytes);
    watchdog->shared_bytes = resident - use.total;
    watchdog->measured_ms = uv_now(self->loop);
    if (use.total <= limit || !use.largest) return;
    kill_runner(use.largest,
                vk_format("the task was killed for exceeding the executor's memory limit: it held "
                          "%s and all runners %s, but the limit is %s; %s",
                          vk_show_size(use.most).text, vk_show_size(use.total).text,
                          vk_show_size(limit).text, self->memory.remedy));
}

static void on_tick(uv_timer_t *timer)
{
    vk_executor *self = timer->data;
    if (!self->slots.busy_cpus) uv_timer_stop(timer);
    if (!self->pool.template_process) return;
    VK_EACH (runner, &self->pool.runners) {
        vk_task_stack_poll(*runner);
        check_runner(self, *runner);
    }
    pid_t template = vk_process_id(self->pool.template_process);
    if (self->memory.runners_bytes) enforce_memory(self, template);
    if (stays_frozen(self, template, &self->watchdog.template_frozen_ms))
        vk_process_kill(self->pool.template_process);
    else
        vk_template_link_await(self, PERIOD_MS);
}

void vk_watchdog_start(vk_executor *self)
{
    if (!uv_is_active((uv_handle_t *)&self->watchdog.timer))
        uv_timer_start(&self->watchdog.timer, on_tick, PERIOD_MS, PERIOD_MS);
}
