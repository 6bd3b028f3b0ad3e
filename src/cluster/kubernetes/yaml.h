/* YAML as kubeconfigs and pod templates use it, read into a JSON tree. libyaml is loaded at first
 * use. Any thread. */
#pragma once

#include "base/text/json.h"

enum { VK_YAML_MAX_DEPTH = 100 };
#define VK_YAML_MAX_BYTES (16 * VK_MIB) /* Of the text, and again once aliases are expanded. */

/* One document; an empty text gives a JSON null. Plain scalars get the types that kubectl gives
 * them. Errors name the line. The tree ends with `arena`. */
const vk_json *vk_yaml_parse(vk_bytes text, vk_arena *arena, vk_error *err);
