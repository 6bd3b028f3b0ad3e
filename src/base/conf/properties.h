/* Files of settings in the syntax of Java's Properties, as spark-defaults.conf is. Any thread. */
#pragma once

#include "base/conf/conf.h"

#define VK_PROPERTIES_LIMIT (16 * VK_MIB)

/* Adds every pair, with its value trimmed. Takes UTF-8, UTF-16, UTF-32 and Latin-1, a byte-order
 * mark, and any line ends. An error names the line. */
bool vk_properties_parse(vk_bytes file, vk_conf *conf, vk_error *err);
/* Such a file's text as UTF-8, with \n for every line end and no mark, for readers of other
 * syntaxes. The caller frees it. */
char *vk_properties_decode(vk_bytes file, vk_error *err);
/* Writes text that vk_properties_parse reads back exactly. */
void vk_properties_write(const vk_conf *conf, vk_buf *out);

/* True for a key under spark. or vonk.; warns about any other, which the caller drops. */
bool vk_properties_admit(const char *key, const char *origin);
/* Adds the admitted pairs of a file. */
bool vk_properties_load(const char *path, vk_conf *conf, vk_error *err);
/* The same for spark-defaults.conf in $SPARK_CONF_DIR or else $SPARK_HOME/conf, if it exists. */
bool vk_properties_load_defaults(vk_conf *conf, vk_error *err);
