/* Lays one Kubernetes object over another, as a strategic merge patch does. Any thread. */
#pragma once

#include "base/text/json.h"

/* Objects are merged member by member. In lists, objects with the same "name" are merged and the
 * others are added; a list of texts, like any other value, is replaced. So are a variable and a
 * volume, which have one source each. A first container with no name stands for the first of
 * `over`. Either may be NULL. */
void vk_kube_merge(vk_json_writer *json, const char *key, const vk_json *under,
                   const vk_json *over);
