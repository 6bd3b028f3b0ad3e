/* What the report's own files share: recording a finding. */
#pragma once

#include "status/report/report.h"

enum { VK_NOTICEABLE_MS = 100 };

/* Takes `text`. `stage` may be NULL. */
void vk_finding_add(vk_report *report, const char *kind, double cost_ms,
                    const vk_stage_record *stage, char *text);
/* The wall-clock time of work that `tasks` tasks shared. */
double vk_spread_over(const vk_report *report, int64_t task_ms, int64_t tasks);
/* The slots, and the idle ones, summed over the part of that time in which jobs ran. */
vk_slot_use vk_slot_use_between(const vk_report *report, int64_t from_ms, int64_t to_ms);

void vk_find_all(vk_report *report); /* Once the times are measured. */
void vk_find_in_stage(vk_report *report, const vk_stage_record *stage);
