/* The working folder of a driver in cluster mode, where Spark's programs look for their files. */
#pragma once

#include "base/conf/conf.h"

/* Makes each of spark.files appear there under its name, and each of spark.archives unpacked. It
 * may be repeated, and replaces nothing. A failure is only a warning: the program may not need the
 * file there, and the folder of an image may be read-only. */
void vk_driver_folder_fill(const vk_conf *conf);
