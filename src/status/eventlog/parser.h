/* Parses the JSON of an event log's lines, skipping what is of no use and what it has seen before.
 * Most of a Spark log is one or the other. One thread at a time. */
#pragma once

#include "base/memory/map.h"
#include "status/eventlog/json_template.h"

/* Zeroed is ready. */
typedef struct vk_log_parser {
    vk_buf shorter;                 /* The line without those parts. */
    vk_map known;                   /* Parts that tend to repeat, with their trees, by hash. */
    vk_arena memory;                /* Of `known`. */
    VK_VEC(const vk_json *) cached; /* The trees that belong in the current line. */
    vk_json_template task_start, task_end;
} vk_log_parser;

/* As vk_json_parse, but Spark's own accumulators and plan trees may be missing from the tree, and
 * it lasts only until the next call. */
const vk_json *vk_log_parse(vk_log_parser *parser, vk_bytes line, vk_arena *arena, vk_error *err);
void vk_log_parser_free(vk_log_parser *parser);
