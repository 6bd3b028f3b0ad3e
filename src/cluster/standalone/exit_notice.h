/* A program usually stops its context before it exits, so the master would call an application
 * finished whose program then fails. This tells the master of such an exit. Any thread. */
#pragma once

#include "cluster/standalone/access.h"

/* If this process exits with a status other than 0, that is reported for `app_id`, in place of any
 * application that was named before. NULL reports nothing. Copies what it needs. */
void vk_exit_notice_set(const vk_conf *conf, const vk_access *access, const char *app_id);
