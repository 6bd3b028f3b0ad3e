/* Writes an event log with the names and layout that Spark's History Server expects.
 * One thread at a time; only the opening and the close wait for storage. */
#pragma once

#include "base/conf/conf.h"
#include "status/event.h"

typedef struct vk_log_writer vk_log_writer;

/* Follows spark.eventLog.*. Borrows `conf` until the close. `attempt` may be NULL. */
vk_log_writer *vk_log_writer_open(const vk_conf *conf, const char *app_id, const char *attempt,
                                  vk_error *err);

/* The first failure is logged, stops the writing, and is returned by the close. */
void vk_log_writer_add(vk_log_writer *writer, const vk_status_event *events, size_t count);

/* Marks the log as complete, unless writing failed, and frees the writer. Accepts NULL. */
bool vk_log_writer_close(vk_log_writer *writer, vk_error *err);
