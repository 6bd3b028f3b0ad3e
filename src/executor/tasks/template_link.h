/* The executor's end of its template: starts it, checks that it fits the driver, and exchanges
 * notes with it without ever waiting. It tells the pool of runners' ends, and start-up when it is
 * ready. Spark: PythonWorkerFactory's startDaemon. */
#pragma once

#include "executor/tasks/pool.h"

bool vk_template_link_start(vk_executor *self, vk_error *err);
bool vk_template_link_is_ready(const vk_executor *self);
bool vk_template_link_is_behind(const vk_executor *self); /* Notes are waiting for room. */
/* Takes the descriptors. */
void vk_template_link_send(const vk_runner *runner, vk_note_kind kind, vk_note_fds fds);
/* Counts time for which tasks have waited on the template, and kills one that takes too long. */
void vk_template_link_await(vk_executor *self, int64_t waited_ms);
void vk_template_link_stop(vk_executor *self);
