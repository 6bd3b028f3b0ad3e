/* Hides secrets. As in Spark, a value goes if spark.redaction.regex matches it or its key. Names
 * such as API_KEY and passwords in URLs go whatever the pattern.
 * One thread at a time for each redactor. */
#pragma once

#include "base/conf/conf.h"
#include "status/event.h"

typedef struct vk_redactor vk_redactor;

/* `conf` may be NULL. A malformed pattern hides every value, with a warning. */
vk_redactor *vk_redactor_new(const vk_conf *conf);
void vk_redactor_free(vk_redactor *redactor);

/* The result borrows from `pairs` and `arena`. */
vk_pairs vk_redact(const vk_redactor *redactor, vk_pairs pairs, vk_arena *arena);
/* `text`, which may be NULL, or a copy of it in `arena` without the passwords of its URLs. */
const char *vk_redact_urls(const char *text, vk_arena *arena);
/* Points the event's properties, environment and query at redacted copies in `arena`. */
void vk_redact_event(const vk_redactor *redactor, vk_status_event *event, vk_arena *arena);
