#include "status/eventlog/notes.h"

#include <inttypes.h>

enum { WARNING_LIMIT = 20 };

static void add_note(vk_log_notes *notes, char *sentence)
{
    VK_PUSH(&notes->warnings, sentence);
}

void vk_log_note(vk_log_notes *notes, const char *format, ...)
{
    if (notes->warnings.count >= WARNING_LIMIT) return;
    va_list arguments;
    va_start(arguments, format);
    add_note(notes, vk_vformat(format, arguments));
    va_end(arguments);
}

void vk_log_notes_free(vk_log_notes *notes)
{
    vk_strings_free(&notes->warnings);
    *notes = (vk_log_notes){0};
}

static void note_gap(vk_log_notes *notes, const char *kind, int64_t count, const char *one,
                     const char *many)
{
    if (count)
        add_note(notes, vk_format("%s events are missing: %" PRId64 " %s.", kind, count,
                                  count == 1 ? one : many));
}

void vk_log_note_gaps(const vk_store *store, vk_log_notes *notes)
{
    if (notes->malformed_lines > WARNING_LIMIT)
        add_note(notes, vk_format("In all, %" PRId64 " malformed lines were skipped.",
                                  notes->malformed_lines));
    if (!store->name)
        add_note(notes, vk_strdup("The log is incomplete: it lacks the application's start."));
    if (!store->completed)
        add_note(notes, vk_strdup("The log is incomplete: the application is still running, or "
                                  "stopped without recording its end."));
    vk_gaps gaps = vk_store_gaps(store);
    note_gap(notes, "Task", gaps.absent_tasks, "task of a completed stage has no successful end",
             "tasks of completed stages have no successful end");
    note_gap(notes, "Task", gaps.unstarted_tasks, "task ends but never starts",
             "tasks end but never start");
    note_gap(notes, "Task", gaps.stray_tasks, "task is left out because its stage is unknown",
             "tasks are left out because their stages are unknown");
    note_gap(notes, "Stage", gaps.unended_stages, "stage of a finished job has no end",
             "stages of finished jobs have no end");
    note_gap(notes, "Job", gaps.unended_jobs, "job has no end, though its last stage has",
             "jobs have no end, though their last stages have");
    note_gap(notes, "Job", gaps.stray_stages, "stage belongs to no job", "stages belong to no job");
    note_gap(notes, "Executor", gaps.unadded_executors,
             "executor runs tasks but is never added, so its slots are left out",
             "executors run tasks but are never added, so their slots are left out");
}
