/* An archived environment that carries Vonk to nodes that lack it. It is the entry of
 * spark.archives that holds the executors' Python or vonk.cluster.command, as in
 * `--archives env.tar.gz#environment` with ./environment/bin/python. Any thread. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"

/* The archive's absolute path or URL, to be freed, or NULL if there is none. */
char *vk_environment_archive(const vk_conf *conf);
/* The executors' Python as the user chose it, or NULL. */
const char *vk_environment_python(const vk_conf *conf);

/* Appends the words that go before a vonk command. If that command is not on the node, they unpack
 * `archive`, which is a path there, and run its bin/vonk instead. */
void vk_environment_bootstrap(const char *archive, vk_strings *out);
