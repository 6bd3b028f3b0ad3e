/* The history server's state: the logs in a folder, and the stores of those read lately.
 * It has a lock of its own, so one thread may refresh it while another serves requests. */
#pragma once

#include "status/api.h"

typedef struct vk_history vk_history;

/* Reads the folder spark.history.fs.logDirectory, and fails if it cannot be listed. Borrows
 * `conf`. `extension` may be NULL. */
vk_history *vk_history_new(const vk_conf *conf, vk_api_extension *extension, vk_error *err);
void vk_history_free(vk_history *history);

/* Looks for new and changed logs for a moment. Returns true if there is more to do. */
bool vk_history_refresh(vk_history *history);

vk_http_handler vk_history_serve; /* `user` is the history. */
