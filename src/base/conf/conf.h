/* String properties, and typed access to the settings among them.
 * A vk_conf is not locked: share one between threads only while nobody changes it. */
#pragma once

#include "base/conf/settings.h"
#include "base/error.h"
#include "base/memory/map.h"

/* Owns its keys and values, and keeps insertion order. Zeroed is empty. */
typedef struct vk_conf {
    vk_strmap entries;
    vk_strmap expanded; /* The settings whose values hold references: see references.h. */
} vk_conf;

void vk_conf_set(vk_conf *conf, const char *key, const char *value); /* NULL removes the key. */
const char *vk_conf_get(const vk_conf *conf, const char *key);       /* As given, or NULL. */
void vk_conf_merge(vk_conf *conf, const vk_conf *overrides);
void vk_conf_free(vk_conf *conf);

/* For another process, which gets references as they are expanded here. */
void vk_conf_encode(const vk_conf *conf, vk_buf *out);
void vk_conf_decode(vk_conf *conf, vk_cursor *in);

/* Checks every known setting against its type and rule, naming the first that is wrong. */
bool vk_conf_validate(const vk_conf *conf, vk_error *err);

/* True if the setting was given, rather than left to its default. */
bool vk_conf_has(const vk_conf *conf, vk_setting_id id);

/* The value, with its references expanded, or its default; NULL, 0 or false if there is neither.
 * These parse on every call, so keep them off hot paths, and they expect a validated conf.
 * vk_conf_int gives times in milliseconds, sizes in bytes, and a choice as its position in the
 * rule.
 */
const char *vk_conf_text(const vk_conf *conf, vk_setting_id id);
const char *vk_conf_filled(const vk_conf *conf,
                           vk_setting_id id); /* NULL if empty, as to Hadoop. */
int64_t vk_conf_int(const vk_conf *conf, vk_setting_id id);
double vk_conf_real(const vk_conf *conf, vk_setting_id id);
bool vk_conf_bool(const vk_conf *conf, vk_setting_id id);
