/* An event log inside a zip, as Spark's Download button gives it, or inside a tar. Blocks. */
#pragma once

#include "status/eventlog/reader.h"

bool vk_log_is_archived(const vk_conf *conf, const char *path);

typedef struct vk_unpacked_log {
    char *folder; /* Temporary, and private to this user. */
    char *path;   /* Of the log in there. */
} vk_unpacked_log;

/* Of several logs it takes the last by name, as an application's last attempt is, and notes that.
 * Remove `unpacked` even after a failure. */
bool vk_log_unpack(const vk_conf *conf, const vk_file_info *archive, vk_unpacked_log *unpacked,
                   vk_log_notes *notes, vk_error *err);
void vk_unpacked_log_remove(vk_unpacked_log *unpacked);
