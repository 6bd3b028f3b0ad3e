/* What the report's own files share: recording a finding, and the phrases in its text. */
#pragma once

#include "base/text/text.h"
#include "status/report/report.h"

enum { VK_NOTICEABLE_MS = 100 };

#define VK_TIME(ms) vk_show_time(ms).text
#define VK_SIZE(bytes) vk_show_size(bytes).text

typedef struct vk_phrase {
    char text[256];
} vk_phrase;

vk_phrase vk_shorten(const char *text, size_t limit); /* The start of its first line. */
vk_phrase vk_short_name(const char *name);
vk_phrase vk_stage_title(const vk_stage_record *stage);
vk_phrase vk_error_summary(const char *error);
int vk_percent(double part, double whole);

/* Takes `text`. `stage` may be NULL. */
void vk_finding_add(vk_report *report, const char *kind, double cost_ms,
                    const vk_stage_record *stage, char *text);
/* The wall-clock time of work that `tasks` tasks shared. */
double vk_spread_over(const vk_report *report, int64_t task_ms, int64_t tasks);
/* The slots, and the idle ones, summed over the part of that time in which jobs ran. */
vk_slot_use vk_slot_use_between(const vk_report *report, int64_t from_ms, int64_t to_ms);

void vk_find_all(vk_report *report); /* Once the times are measured. */
void vk_find_in_stage(vk_report *report, const vk_stage_record *stage);
