#include "ops/budget.h"

#include "base/io/file.h"
#include "base/os/clock.h"

#include <malloc.h>
#include <unistd.h>

enum {
    BYTES_PER_REPORT = 16 << 10,
    LOOK_INTERVAL_NS = 4000000,
    /* An operator with less than this part of the budget would gain too little by spilling. */
    SMALLEST_SHARE = 8,
    /* A task that used more than this part of the budget gives its memory back. */
    TRIMMED_SHARE = 4,
};

/* 0 where the system does not say. */
static int64_t resident_bytes(void)
{
    vk_buf text = {0};
    vk_error unused;
    int64_t pages = 0;
    if (vk_file_read("/proc/self/statm", 256, &text, &unused)) {
        const char *second = strchr(vk_buf_text(&text), ' ');
        if (second) pages = strtoll(second, NULL, 10);
    }
    vk_buf_free(&text);
    return pages * sysconf(_SC_PAGESIZE);
}

static bool process_outgrew_budget(vk_budget *budget)
{
    /* The first look waits as well, so that a short task makes none. */
    int64_t now = vk_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (!budget->looked_at_ns) budget->looked_at_ns = now;
    if (now - budget->looked_at_ns < LOOK_INTERVAL_NS) return false;
    budget->looked_at_ns = now;

    vk_task *task = budget->task;
    int64_t resident = resident_bytes();
    /* By the first look, the operators may already hold much that is encoded. */
    if (!task->resident_limit)
        task->resident_limit = VK_MAX(resident - task->memory_held, 0) + task->memory_budget;
    int64_t grown = resident - (task->resident_limit - task->memory_budget);
    task->metrics.peak_memory_bytes = VK_MAX(task->metrics.peak_memory_bytes, grown);

    /* A later operator that holds only encoded records never looks, yet must leave this room. */
    task->memory_held -= budget->uncounted;
    budget->uncounted = VK_MAX(grown - task->memory_held, 0);
    task->memory_held += budget->uncounted;
    return resident > task->resident_limit;
}

bool vk_budget_report(vk_budget *budget, int64_t held)
{
    vk_task *task = budget->task;
    task->memory_held += held - budget->held;
    task->metrics.peak_memory_bytes = VK_MAX(task->metrics.peak_memory_bytes, task->memory_held);
    budget->held = held;
    budget->next_report = held + BYTES_PER_REPORT;

    if (task->memory_held > task->memory_budget && held >= task->memory_budget / SMALLEST_SHARE)
        return true;
    return budget->has_live_values && process_outgrew_budget(budget);
}

void vk_budget_spilled(vk_budget *budget, int64_t disk_bytes)
{
    vk_task *task = budget->task;
    task->metrics.spill_memory_bytes += disk_bytes ? budget->held : 0;
    task->metrics.spill_disk_bytes += disk_bytes;
    vk_budget_release(budget);
    malloc_trim(0);
    if (!task->resident_limit) return;

    /* What a spill does not give back is the user's own, and spilling again would not help. */
    int64_t room = task->memory_budget / 16;
    task->resident_limit = VK_MAX(task->resident_limit, resident_bytes() + room);
}

void vk_budget_release(vk_budget *budget)
{
    budget->task->memory_held -= budget->held + budget->uncounted;
    budget->held = budget->uncounted = budget->next_report = 0;
}

void vk_budget_end_task(const vk_task *task)
{
    if (task->metrics.peak_memory_bytes > task->memory_budget / TRIMMED_SHARE) malloc_trim(0);
}
