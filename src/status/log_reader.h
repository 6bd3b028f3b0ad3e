/* Reads the event logs of Spark 1.0 to 4.1 and of Vonk: one file, plain or compressed, or a
 * rolling folder. Blocks; any thread. */
#pragma once

#include "fs/fs.h"
#include "status/store.h"

/* What was wrong with a log that could be read all the same. Zeroed is empty. */
typedef struct vk_log_notes {
    vk_strings warnings; /* Sentences that name the file and line; the first 20. */
    int64_t lines, malformed_lines, unknown_events;
    bool cut_short; /* It ends in mid-line or mid-block, or damage hides the rest. */
} vk_log_notes;

void vk_log_note(vk_log_notes *notes, const char *format, ...) VK_PRINTF(2, 3);
void vk_log_notes_free(vk_log_notes *notes);

typedef struct vk_log_reading {
    const vk_conf *conf; /* For remote stores and the limits. May be NULL. */
    vk_status_listener *listener;
    void *user;
    /* Delivers only LOG_START, APP_START and APP_END, at a fraction of the cost, and looks for
     * malformed lines only up to APP_START. */
    bool outline_only;
} vk_log_reading;

/* Appends the files that make up a log, in order. False for a folder that is not a log. */
bool vk_log_files(const vk_conf *conf, const vk_file_info *log, vk_file_infos *files,
                  vk_error *err);

/* Delivers each event in order, with its environment redacted. Malformed lines and a damaged end
 * are skipped and noted. It fails if the log cannot be opened, holds no event, or passes a limit.
 */
bool vk_log_read(const char *path, const vk_log_reading *reading, vk_log_notes *notes,
                 vk_error *err);

/* The same for text that is already unpacked. Takes `source`. */
bool vk_log_read_source(vk_source *source, const char *name, const vk_log_reading *reading,
                        vk_log_notes *notes, vk_error *err);

/* Reads a whole log into a new store, which keeps everything unless `conf` sets spark.ui.retained*.
 * Also notes an application that never ended, and missing task events. */
vk_store *vk_log_load(const vk_conf *conf, const char *path, vk_log_notes *notes, vk_error *err);
