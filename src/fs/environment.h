/* What the stores take from a process's environment rather than from settings. An executor that
 * has none of its own uses the driver's, which vk_fs_conf_for_executors put into its conf.
 * Any thread. An empty value counts as none, which is NULL. */
#pragma once

#include "base/conf/conf.h"

#define VK_DRIVERS_HDFS_TOKEN "HDFS_TOKEN" /* No real variable: it is from the driver's file. */

const char *vk_env(const char *name);
const char *vk_driver_env(const vk_conf *conf, const char *name);
const char *vk_env_or_drivers(const vk_conf *conf,
                              const char *name); /* The first, else the second. */

/* Who we are to Hadoop: $HADOOP_USER_NAME, or the user of the driver. The caller frees it. */
char *vk_hadoop_user(const vk_conf *conf);
