/* Writes an event log's files on a thread of its own, so that stalled storage holds nobody up.
 * What storage has not taken yet waits in memory. One thread at a time may call these. */
#pragma once

#include "base/conf/conf.h"
#include "base/io/stream.h"

#define VK_SPOOL_LIMIT (256 * VK_MIB) /* A write that finds more than this waiting fails. */

enum { VK_LOG_FILE_MODE = 0660, VK_LOG_FOLDER_MODE = 0770 };

typedef struct vk_spool vk_spool;

vk_spool *vk_spool_start(const vk_conf *conf, vk_error *err); /* Borrows `conf`. */

/* The next file; the one before must be closed. The sink never waits, and reports a failure of
 * storage at some later call. */
vk_sink *vk_spool_create(vk_spool *spool, const char *path);

/* Waits until storage has taken everything, or has failed. */
bool vk_spool_drain(vk_spool *spool, vk_error *err);
void vk_spool_stop(vk_spool *spool); /* Drains and frees it. Accepts NULL. */
