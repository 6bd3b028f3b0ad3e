/* The history server: the API over a folder of logs, and the stores of those read lately.
 * Any number of threads may refresh it and serve requests. Only those about one log take turns. */
#pragma once

#include "status/api/api.h"

typedef struct vk_history vk_history;

/* Reads the folder spark.history.fs.logDirectory, and fails if it cannot be listed. Borrows
 * `conf`. `extension` may be NULL. */
vk_history *vk_history_new(const vk_conf *conf, vk_api_extension *extension, vk_error *err);
void vk_history_free(vk_history *history);

/* Looks for new and changed logs for a moment. Returns true if there is more to do. */
bool vk_history_refresh(vk_history *history);

vk_http_handler vk_history_serve; /* `user` is the history. */
