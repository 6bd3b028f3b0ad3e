/* Parses a series of JSON texts that mostly differ only in their values, such as the task events
 * of a log. A text with the keys and layout of the one before is matched against it, and its values
 * are read into the same tree, several times faster than parsing. One thread at a time. */
#pragma once

#include "base/memory/vec.h"
#include "base/text/json.h"

typedef struct vk_template_slot {
    size_t offset; /* In `frame`. */
    vk_json *value;
} vk_template_slot;

/* Zeroed is ready. */
typedef struct vk_json_template {
    const vk_json *tree;
    vk_arena memory;
    vk_buf frame; /* The tree as compact JSON, without its texts, whole numbers and booleans. */
    VK_VEC(vk_template_slot) slots;
} vk_json_template;

/* As vk_json_parse, but the tree also ends at the next call. */
const vk_json *vk_json_template_parse(vk_json_template *template, vk_bytes text, vk_arena *arena,
                                      vk_error *err);
void vk_json_template_free(vk_json_template *template);
