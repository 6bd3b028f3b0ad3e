/* A folder of event logs: which there are, and what each one's first and last lines say.
 * Any thread. One at a time looks through the folder, and the others need not wait for it. */
#pragma once

#include "status/api/api.h"

typedef struct vk_log_folder vk_log_folder;

/* A log as it was last seen. */
typedef struct vk_log_version {
    const char *path;
    int64_t size;
    uint64_t serial; /* Rises with each change. */
} vk_log_version;

/* The folder at one moment. It never changes, and owns all that it points to. */
typedef struct vk_log_listing {
    VK_VEC(vk_app_outline) apps; /* In vk_api_site's order. Each `owner` is a vk_log_version. */
    vk_strmap listed;            /* The paths of those. */
    VK_VEC(vk_pair) problems;    /* A path, and why it is not listed. */
    size_t pending;              /* Logs that have changed, and have not been looked into yet. */
    vk_arena memory;
    _Atomic uint32_t references;
} vk_log_listing;

/* Fails if spark.history.fs.logDirectory cannot be listed. Borrows `conf`. */
vk_log_folder *vk_log_folder_open(const vk_conf *conf, vk_error *err);
void vk_log_folder_close(vk_log_folder *folder);

/* Looks for new and changed logs for about `budget_ms`. If another thread is doing so and does not
 * finish within `wait_ms`, what was known before has to do. */
vk_log_listing *vk_log_folder_list(vk_log_folder *folder, int64_t wait_ms, int64_t budget_ms);
void vk_log_listing_release(vk_log_listing *listing);
/* The next look lists the folder again, however recent the last was. */
void vk_log_folder_mark_outdated(vk_log_folder *folder);

/* Replaces `*problem` with a copy of `message`, which may be NULL, and logs it if it is new. */
void vk_log_set_problem(char **problem, const char *message);
