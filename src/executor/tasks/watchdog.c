#include "executor/tasks/watchdog.h"

#include "base/io/file.h"
#include "executor/state.h"

#include <stdio.h>
#include <unistd.h>

enum { PERIOD_MS = 100 };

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

/* Its anonymous pages; what it reads and caches through files does not count. */
static int64_t private_bytes(pid_t pid)
{
    vk_buf text = {0};
    vk_strings pages = {0};
    vk_split(read_proc(pid, "statm", &text), ' ', &pages);
    int64_t resident = 0, shared = 0;
    if (pages.count > 2 && vk_parse_int(pages.items[1], &resident))
        vk_parse_int(pages.items[2], &shared);
    vk_strings_free(&pages);
    vk_buf_free(&text);
    return (resident - shared) * sysconf(_SC_PAGESIZE);
}

static void enforce_memory(vk_executor *self, pid_t template)
{
    int64_t inherited = private_bytes(template), total = inherited, most = 0;
    vk_runner *largest = NULL;
    VK_EACH (each, &self->pool.runners) {
        if ((*each)->retiring) continue;
        int64_t own = VK_MAX(private_bytes(pid_of(*each)) - inherited, 0);
        total += own;
        if (own > most) largest = *each;
        most = VK_MAX(most, own);
    }
    if (total <= self->watchdog.memory_limit_bytes || !largest) return;
    kill_runner(
        largest,
        vk_format(
            "the task was killed for exceeding the executor's memory limit: it held %s and all "
            "runners %s, but the limit is %s; raise spark.executor.memory or "
            "spark.executor.memoryOverhead",
            vk_show_size(most).text, vk_show_size(total).text,
            vk_show_size(self->watchdog.memory_limit_bytes).text));
}

static void on_tick(uv_timer_t *timer)
{
    vk_executor *self = timer->data;
    if (!self->slots.busy_cpus) uv_timer_stop(timer);
    if (!self->pool.template_process) return;
    VK_EACH (runner, &self->pool.runners) check_runner(self, *runner);
    pid_t template = vk_process_id(self->pool.template_process);
    if (self->watchdog.memory_limit_bytes) enforce_memory(self, template);
    if (stays_frozen(self, template, &self->watchdog.template_frozen_ms))
        vk_process_kill(self->pool.template_process);
    else
        vk_pool_await_template(self, PERIOD_MS);
}

void vk_watchdog_start(vk_executor *self)
{
    if (!uv_is_active((uv_handle_t *)&self->watchdog.timer))
        uv_timer_start(&self->watchdog.timer, on_tick, PERIOD_MS, PERIOD_MS);
}
