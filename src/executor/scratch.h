/* Scratch folders. Each is locked while its owner lives, so a later start can tell what a killed
 * process left behind and sweep it. Any thread.
 * Spark: DiskBlockManager's local directories. */
#pragma once

#include "base/conf/conf.h"

typedef struct vk_scratch {
    char *path; /* Absolute, with a name that no other folder anywhere has. NULL if not made. */
    int lock_fd;
} vk_scratch;

/* Makes one in `parent`, or with NULL in one of SPARK_LOCAL_DIRS, spark.local.dir, TMPDIR or /tmp.
 * One that is to `outlast` its owner is never swept. */
bool vk_scratch_make(vk_scratch *scratch, const vk_conf *conf, const char *parent, bool outlast,
                     vk_error *err);
void vk_scratch_remove(vk_scratch *scratch); /* Leaves `path` for the caller to free. */
/* Removes the entries whose names do not start with `prefix`. */
void vk_scratch_keep_only(const vk_scratch *scratch, const char *prefix);

/* True if another process's folder can be read here without asking that process. */
bool vk_scratch_is_shared(const vk_conf *conf, const char *folder);
