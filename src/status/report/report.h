/* Where an application's time went. A report borrows its store, which must not change. */
#pragma once

#include "status/eventlog/reader.h"
#include "status/report/phrases.h"
#include "status/store/totals.h"

typedef struct vk_finding {
    const char *kind; /* docs/monitoring.md lists them. */
    int64_t cost_ms;  /* Roughly the wall-clock time that it cost. Costs overlap. */
    int32_t stage_id; /* -1 if it is not about one stage. */
    char *text;
} vk_finding;

/* One stage of the chain that decided when the application could end. */
typedef struct vk_path_step {
    const vk_stage_record *stage;
    int64_t start_ms, end_ms;
} vk_path_step;

/* Slots, and idle ones, summed over the time that jobs ran up to `at_ms`. */
typedef struct vk_slot_use {
    int64_t at_ms;
    double slot_ms, idle_ms;
} vk_slot_use;

typedef struct vk_report {
    const vk_store *store;
    const vk_log_notes *notes; /* May be NULL. */
    vk_totals totals;
    int64_t start_ms, end_ms;
    bool is_partial; /* Earlier jobs are unknown, so it starts later than the application. */

    /* These three divide the whole duration. */
    int64_t driver_ms;  /* No job ran. */
    int64_t waiting_ms; /* A job ran, but no task. */
    int64_t working_ms; /* Some task ran. */

    int64_t before_jobs_ms, after_jobs_ms; /* Parts of driver_ms. */
    int64_t longest_gap_ms, longest_gap_end_ms;
    int64_t no_slots_ms;     /* A part of waiting_ms. */
    double slot_ms, busy_ms; /* Slots, and tasks in them, summed over the time that jobs ran. */
    VK_VEC(vk_slot_use) slot_use; /* At each change. */
    int64_t peak_slots;
    int64_t dropped_tasks;

    VK_VEC(vk_path_step) path; /* In order of time. */
    int64_t path_ms;
    bool omits_plans;            /* The caller may set this before writing it. */
    VK_VEC(vk_finding) findings; /* The costliest first. */
} vk_report;

/* What has not ended is measured up to `now_ms`. */
vk_report vk_report_make(const vk_store *store, const vk_log_notes *notes, int64_t now_ms);
void vk_report_free(vk_report *report);

void vk_report_write_json(const vk_report *report, vk_buf *out);
void vk_report_write_text(const vk_report *report, vk_buf *out);
