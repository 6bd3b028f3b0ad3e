#pragma once

#include "status/store/store.h"

/* What was wrong with a log that could be read all the same. Zeroed is empty. */
typedef struct vk_log_notes {
    vk_strings warnings; /* Sentences that name the file and line; the first 20. */
    int64_t malformed_lines, unknown_events;
    bool is_compacted;
} vk_log_notes;

void vk_log_note(vk_log_notes *notes, const char *format, ...) VK_PRINTF(2, 3);
/* Notes an application that has not ended, and missing events, until its reader's next advance. */
void vk_log_note_gaps(const vk_store *store, vk_log_notes *notes);
void vk_log_notes_free(vk_log_notes *notes);
