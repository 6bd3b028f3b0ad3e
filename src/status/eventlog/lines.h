/* Turns the text of an event log into events, a line at a time. For reader.c. */
#pragma once

#include "status/eventlog/parser.h"
#include "status/eventlog/reader.h"
#include "status/redact.h"

typedef struct vk_log_lines {
    const vk_log_reading *reading;
    vk_log_notes *notes;
    vk_redactor *redactor;
    size_t line_limit;
    int64_t size_limit; /* Of the whole log. */
    int64_t size, events;
    bool app_started;
    int64_t next_part; /* Of a Databricks log. */
    vk_error refusal;  /* A sound line showed that events would get mixed up or counted twice. */
    vk_buf text;
    vk_log_parser parser;
    vk_arena arena;

    /* The file being read. */
    const char *name;
    int64_t line;
    int64_t file_size, file_limit;
    bool is_packed;
    bool stop_at_app_start;
    bool discarding;      /* The bytes to come belong to a line that was too long. */
    size_t lasting_notes; /* Later ones are about its end, and more of it would make them untrue. */
} vk_log_lines;

/* Borrows both. `reading->conf` is not NULL. */
vk_log_lines vk_log_lines_new(const vk_log_reading *reading, vk_log_notes *notes);
void vk_log_lines_free(vk_log_lines *lines);

/* Before each file, or a jump within one. */
void vk_log_lines_begin(vk_log_lines *lines);
/* Reads to the end of the file, whose fields above the caller has set. It may be called again once
 * the file has grown. */
bool vk_log_lines_read(vk_log_lines *lines, vk_source *source, vk_error *err);
