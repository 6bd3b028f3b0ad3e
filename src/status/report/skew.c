#include "status/report/skew.h"

#include "status/report/findings.h"
#include "status/store/totals.h"

enum { SKEW_FACTOR = 2 };

typedef VK_VEC(int64_t) amounts;

static bool succeeded(const vk_task_record *task)
{
    return task->ended && task->ending == VK_ENDING_SUCCESS;
}

/* As in Spark's task summaries, except that the greater of two is not their median. */
static int64_t median_of(amounts *values)
{
    vk_sort_amounts(values->items, values->count);
    return values->count ? values->items[values->count > 2 ? values->count / 2 : 0] : -1;
}

static bool is_running(const vk_stage_record *stage, const vk_task_record *task)
{
    return !task->ended && stage->status == VK_STAGE_STATUS_ACTIVE;
}

/* A running task says something of the median only once it has outlasted the finished ones'. */
static int64_t median_time(const vk_stage_record *stage, int64_t now_ms)
{
    amounts times = {0};
    VK_EACH (task, &stage->task_rows)
        if (succeeded(task)) VK_PUSH(&times, vk_task_ms(stage, task, now_ms));
    int64_t of_finished = median_of(&times);
    VK_EACH (task, &stage->task_rows) {
        int64_t ms = vk_task_ms(stage, task, now_ms);
        if (is_running(stage, task) && of_finished >= 0 && ms > of_finished) VK_PUSH(&times, ms);
    }
    int64_t median = median_of(&times);
    VK_VEC_FREE(&times);
    return median;
}

vk_skew vk_skew_of(const vk_stage_record *stage, int64_t now_ms)
{
    vk_skew skew = {.median_ms = median_time(stage, now_ms)};
    int64_t end_ms = 0, even_end_ms = 0;
    VK_EACH (task, &stage->task_rows) {
        if (!succeeded(task) && !is_running(stage, task)) continue;
        int64_t ms = vk_task_ms(stage, task, now_ms);
        end_ms = VK_MAX(end_ms, task->launched_ms + ms);
        even_end_ms = VK_MAX(even_end_ms, task->launched_ms + VK_MIN(ms, skew.median_ms * 3 / 2));
        if (skew.slowest && ms <= skew.slowest_ms) continue;
        skew.slowest = task;
        skew.slowest_ms = ms;
    }
    if (skew.median_ms < 0) return skew;
    skew.slow_ms = VK_MAX(SKEW_FACTOR * skew.median_ms, skew.median_ms + VK_NOTICEABLE_MS);
    skew.cost_ms = end_ms - even_end_ms;
    skew.is_skewed = skew.slowest_ms >= skew.slow_ms && skew.cost_ms >= VK_NOTICEABLE_MS;
    return skew;
}

static int64_t bytes_read_by(const vk_stage_record *stage, const vk_task_record *task)
{
    vk_usage usage = vk_task_detail_of(stage, task).usage;
    return usage.input_bytes + usage.local_bytes + usage.remote_bytes;
}

static void explain(vk_buf *text, const vk_stage_record *stage, const vk_task_record *slowest)
{
    amounts sizes = {0};
    VK_EACH (task, &stage->task_rows)
        if (succeeded(task)) VK_PUSH(&sizes, bytes_read_by(stage, task));
    int64_t usual = median_of(&sizes), own = bytes_read_by(stage, slowest);
    VK_VEC_FREE(&sizes);
    if (own / SKEW_FACTOR > usual)
        vk_buf_printf(text, " It read %s against a median of %s, so the data is uneven.",
                      VK_SIZE(own), VK_SIZE(usual));
    else if (own)
        vk_buf_printf(
            text, " It read about as much as the others, so look at its records or at executor %s.",
            vk_shorten(slowest->executor->id, 40).text);
}

char *vk_skew_describe(const vk_stage_record *stage, const vk_skew *skew)
{
    const vk_task_record *slowest = skew->slowest;
    if (skew->median_ms < 0) return vk_strdup("No task has succeeded yet.");
    if (skew->slowest_ms < skew->slow_ms)
        return vk_format("The work is even: no task took both twice the median and %s more.",
                         VK_TIME(VK_NOTICEABLE_MS));
    if (!skew->is_skewed)
        return vk_format("The slowest task took %s against a median of %s, but slow tasks did not "
                         "hold the stage up.",
                         VK_TIME(skew->slowest_ms), VK_TIME(skew->median_ms));
    vk_buf text = {0};
    vk_buf_printf(&text,
                  "%s is skewed: its slowest task (partition %d) %s %s against a median of %s, "
                  "and slow tasks held the stage up for %s.",
                  vk_stage_title(stage).text,
                  slowest->partition < 0 ? slowest->index : slowest->partition,
                  slowest->ended ? "took" : "has run for", VK_TIME(skew->slowest_ms),
                  VK_TIME(skew->median_ms), VK_TIME(skew->cost_ms));
    explain(&text, stage, slowest);
    return vk_buf_take_text(&text);
}
