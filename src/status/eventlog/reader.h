/* Reads the event logs of Spark 1.0 to 4.1 and of Vonk: one file, plain or compressed, a
 * rolling folder, or either in an archive. Blocks; any thread. */
#pragma once

#include "fs/fs.h"
#include "status/eventlog/notes.h"

typedef struct vk_log_reading {
    const vk_conf *conf; /* For remote stores and the limits. May be NULL. */
    vk_status_listener *listener;
    void *user;
    /* Delivers only LOG_START, APP_START and APP_END, at a fraction of the cost, and looks for
     * malformed lines only up to APP_START. */
    bool outline_only;
} vk_log_reading;

/* The most that a packed file of that size may hold. */
int64_t vk_log_unpacked_limit(const vk_conf *conf, int64_t size);

typedef struct vk_log_reader vk_log_reader;

/* Borrows `reading.conf` and `notes`. */
vk_log_reader *vk_log_reader_new(const char *path, vk_log_reading reading, vk_log_notes *notes);
void vk_log_reader_free(vk_log_reader *reader); /* Accepts NULL. */

/* Delivers in order each event that earlier calls have not, with its environment redacted.
 * Malformed lines and a damaged end are skipped and noted. It fails if the log cannot be opened,
 * holds no event, passes a limit, or has changed other than by growing; the reader is then spent.
 */
bool vk_log_reader_advance(vk_log_reader *reader, vk_error *err);

/* A store for a log, which keeps everything unless `conf` sets spark.ui.retained*. */
vk_store *vk_log_store_new(const vk_conf *conf);
/* Reads a whole log into such a store, and notes its gaps. */
vk_store *vk_log_load(const vk_conf *conf, const char *path, vk_log_notes *notes, vk_error *err);
