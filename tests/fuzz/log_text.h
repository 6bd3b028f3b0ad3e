/* Feeds a store from the text of an event log. */
#pragma once

#include "status/eventlog/lines.h"

/* False unless there was an event in it. */
static inline bool read_log_text(vk_bytes text, vk_store *store, vk_log_notes *notes)
{
    vk_log_reading reading = {&(vk_conf){0}, vk_store_apply, store};
    vk_log_lines lines = vk_log_lines_new(&reading, notes);
    lines.name = "log";
    vk_source *source = vk_source_over(text);
    bool ok = vk_log_lines_read(&lines, source, &(vk_error){0}) && lines.events;
    vk_source_close(source);
    vk_log_lines_free(&lines);
    return ok;
}
