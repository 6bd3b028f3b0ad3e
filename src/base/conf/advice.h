/* Tells users which of their settings do nothing, and why. Any thread. */
#pragma once

#include "base/conf/conf.h"

/* Who reads the settings. spark-defaults.conf serves them all, so each is warned of its own. */
typedef enum vk_audience {
    VK_FOR_COMMAND = 0, /* Only of misspellings. */
    VK_FOR_APPLICATION = 1,
    VK_FOR_DAEMON = 2,
    VK_FOR_HISTORY = 4,
} vk_audience;

/* A setting of Spark's that Vonk lacks, and whose absence a user would otherwise discover late. */
typedef struct vk_lacking_setting {
    const char *key;    /* A pattern, as in the table of settings. */
    unsigned audiences; /* Those who are warned. */
    const char *reason;
} vk_lacking_setting;

extern const vk_lacking_setting vk_lacking_settings[]; /* Ends in {0}. */

/* Why `key`, which `conf` has, does nothing; or NULL. The caller frees it. */
char *vk_advice_on(const vk_conf *conf, const char *key, vk_audience audience);

/* Call this on the final settings, once the log has a sink. It gives each setting the value of
 * its former name, validates them, refuses an encryption that Vonk lacks, applies spark.log.level,
 * and logs those that do nothing: as warnings if they look like mistakes, and otherwise, like the
 * JVM's, at the level INFO. */
bool vk_conf_settle(vk_conf *conf, vk_audience audience, vk_error *err);

/* Whether the settings ask for pages over TLS, which Vonk lacks. `server` is Spark's name for their
 * kind: ui, standalone or historyServer. */
bool vk_conf_wants_https(const vk_conf *conf, const char *server);

void vk_apply_log_level(const vk_conf *conf);
