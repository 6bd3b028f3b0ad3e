/* References in the values of settings, as Spark's ConfigReader has them: ${env:NAME},
 * ${spark.other.key} and a few ${system:NAME}. One that leads nowhere stays as it is. Any thread.
 */
#pragma once

#include "base/conf/conf.h"

/* True if `value` may hold references that count. They do in the settings that Vonk itself reads;
 * the application's name, its own keys and Hadoop's are left alone. */
bool vk_has_references(const char *key, const char *value);

/* The caller frees the result. References that lead in a circle are an error, which names `key`. */
char *vk_expand_references(const vk_conf *conf, const char *key, vk_error *err);
