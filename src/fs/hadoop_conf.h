/* Hadoop's settings, which come from the site files in $HADOOP_CONF_DIR and from the
 * `spark.hadoop.` keys. Any thread. */
#pragma once

#include "base/conf/conf.h"

#include <sys/types.h>

#define VK_HADOOP_PREFIX "spark.hadoop."
/* Where relative local paths start, for input that is listed long after the program named it. */
#define VK_WORKING_FOLDER_KEY VK_HADOOP_PREFIX "vonk.working.dir"

/* Fills the empty `out` with the site files' properties, as `spark.hadoop.` keys, and then with
 * `conf`, which may be NULL. Old names of keys become the new ones, and the result is validated.
 * The caller frees `out`, also after a failure. */
bool vk_hadoop_conf(const vk_conf *conf, vk_conf *out, vk_error *err);

/* The same for work on `path`. A local one needs nothing from the site files. */
bool vk_hadoop_conf_for(const char *path, const vk_conf *conf, vk_conf *out, vk_error *err);

/* fs.permissions.umask-mode of such a conf, in octal or as in "u=rwx,g=rx,o=". */
bool vk_hadoop_umask(const vk_conf *hadoop, mode_t *mask, vk_error *err);

/* A key of such a conf, given without the prefix. NULL if it is missing or empty. */
const char *vk_hadoop_get(const vk_conf *hadoop, const char *format, ...) VK_PRINTF(2, 3);

/* $HADOOP_CONF_DIR or $YARN_CONF_DIR; or NULL. */
const char *vk_hadoop_conf_folder(void);
