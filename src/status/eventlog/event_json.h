/* Events as the lines of Spark's event log. No state, so any thread. */
#pragma once

#include "base/text/json.h"
#include "status/event.h"

/* Appends one line. The kinds that Vonk never posts append nothing. */
void vk_event_write(const vk_status_event *event, vk_buf *out);

/* The kind for the value of a line's "Event". False if the store has no use for such events. */
bool vk_event_kind_named(vk_bytes name, vk_status_kind *kind);

/* Fills `event`, whose kind is set, borrowing from `line` and `arena`. What older releases leave
 * out gets a default; it fails only if a field is missing that says what the event is about. */
bool vk_event_parse(const vk_json *line, vk_arena *arena, vk_status_event *event, vk_error *err);

/* The value of "Event" for each kind but EXCLUSION, which has several. */
extern const char *const vk_event_names[VK_STATUS_QUERY_END + 1];
extern const char *const vk_section_names[VK_SECTION_COUNT];
extern const char *const vk_usage_group_names[VK_USAGE_GROUP_COUNT];
extern const char *const vk_determinism_names[3];
#define VK_QUERY_EVENTS "org.apache.spark.sql.execution.ui.SparkListenerSQL"
#define VK_EXCLUSION_EVENTS "org.apache.spark.scheduler.SparkListener"

/* These look the same in a log and in the API. */
void vk_pairs_write(vk_json_writer *json, const char *key, vk_pairs pairs);
void vk_ids_write(vk_json_writer *json, const char *key, vk_ids ids);
void vk_resources_write(vk_json_writer *json, const char *key, vk_pairs resources);
/* `keys` are those of its name, amount, script and vendor. */
void vk_request_write(vk_json_writer *json, const vk_status_request *request,
                      const char *const keys[4]);
