#include "driver/context.h"

#include "base/io/file.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { REDRAW_MS = 200, QUIET_MS = 500, STAGES_SHOWN = 3, USUAL_COLUMNS = 80 };

static void explain(const vk_driver *driver, const vk_waits *waits, vk_stage_progress *stage)
{
    VK_EACH (wait, waits) {
        if (wait->stage != stage->stage || stage->running) continue;
        const char *more = wait->cause == VK_WAIT_EXECUTORS ? driver->cluster.why_waiting : NULL;
        snprintf(stage->waiting, sizeof stage->waiting, "%s%s%s", wait->text, more ? "; " : "",
                 more ? more : "");
    }
}

static void take_snapshot(vk_driver *driver, void *user)
{
    vk_progress *out = user;
    int64_t now_ms = vk_engine_now(driver);
    vk_waits waits = {0};
    vk_sched_waits(driver->sched, now_ms, &waits);
    for (const vk_attempt_info *attempt = NULL;
         (attempt = vk_sched_next_attempt(driver->sched, attempt));) {
        vk_stage_progress stage = {
            attempt->job->id, attempt->stage->id, attempt->number, attempt->tasks,
            attempt->running, attempt->succeeded, attempt->failed, now_ms - attempt->submitted_ms};
        const vk_stage_run *run = attempt->user;
        if (run) snprintf(stage.name, sizeof stage.name, "%s", run->name);
        explain(driver, &waits, &stage);
        VK_PUSH(out, stage);
    }
    VK_VEC_FREE(&waits);
}

void vk_driver_progress(vk_driver *driver, vk_progress *out)
{
    out->count = 0;
    vk_engine_run(driver, take_snapshot, out);
}

/* "[Stage 3:=====>     (5 + 2) / 10]", or "[Stage 3: why it waits]" */
static void draw_stage(const vk_stage_progress *stage, int width, vk_buf *line)
{
    char head[32], tail[48];
    int room = width - snprintf(head, sizeof head, "[Stage %u:", stage->stage);
    vk_buf_puts(line, head);
    if (*stage->waiting) {
        vk_buf_printf(line, " %-*.*s]", VK_MAX(room - 2, 0), VK_MAX(room - 2, 0), stage->waiting);
        return;
    }
    room -= snprintf(tail, sizeof tail, "(%u + %u) / %u]", stage->succeeded, stage->running,
                     stage->tasks);
    int64_t filled = (int64_t)room * stage->succeeded / VK_MAX(stage->tasks, 1U);
    for (int i = 0; i < room; i++) vk_buf_put_u8(line, i < filled ? '=' : i == filled ? '>' : ' ');
    vk_buf_puts(line, tail);
}

static void show(const char *line)
{
    /* The cursor stays at the start, so whatever else is printed overwrites the bar. */
    char *text = vk_format("\r\033[K%s\r", line);
    vk_fd_write(STDERR_FILENO, vk_bytes_of(text), "the terminal", &(vk_error){0});
    free(text);
}

static void redraw(uv_timer_t *ticker)
{
    vk_driver *driver = ticker->data;
    if (!driver->jobs.active.count || driver->engine.stopping) uv_timer_stop(ticker);
    vk_progress stages = {0};
    take_snapshot(driver, &stages);
    size_t count = 0;
    while (count < VK_MIN(stages.count, (size_t)STAGES_SHOWN) &&
           stages.items[count].age_ms >= QUIET_MS)
        count++;

    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int columns = (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1;
    vk_buf line = {0};
    for (size_t i = 0; i < count; i++) draw_stage(&stages.items[i], columns / (int)count, &line);
    line.size = VK_MIN(line.size, (size_t)columns);
    if (count) show(vk_buf_text(&line));
    driver->bar.shown |= count > 0;
    vk_buf_free(&line);
    VK_VEC_FREE(&stages);
}

void vk_progress_open(vk_driver *driver)
{
    driver->bar.enabled =
        vk_conf_bool(&driver->app.given, VK_SET_CONSOLE_PROGRESS) && isatty(STDERR_FILENO);
    uv_timer_init(&driver->engine.loop, &driver->bar.timer);
    driver->bar.timer.data = driver;
}

void vk_progress_watch(vk_driver *driver)
{
    if (driver->bar.enabled && !driver->engine.stopping &&
        !uv_is_active((uv_handle_t *)&driver->bar.timer))
        uv_timer_start(&driver->bar.timer, redraw, REDRAW_MS, REDRAW_MS);
}

void vk_progress_clear(vk_driver *driver)
{
    if (driver->bar.shown) show("");
    driver->bar.shown = false;
}

void vk_progress_close(vk_driver *driver)
{
    vk_progress_clear(driver);
    uv_close((uv_handle_t *)&driver->bar.timer, NULL);
}
