/* HDFS delegation tokens, from Hadoop's files of credentials. Any thread. */
#pragma once

#include "base/conf/conf.h"

/* Adds a file's HDFS tokens as WebHDFS spells them, each under the name of its service. It reads
 * both of Hadoop's formats, and is false for anything else. */
bool vk_hdfs_tokens_parse(vk_bytes file, vk_conf *tokens);

/* The token for the host in `authority`, or else the first; or NULL. Borrowed from `tokens`. */
const char *vk_hdfs_tokens_choose(const vk_conf *tokens, const char *authority);

/* The same for the files in $HADOOP_TOKEN_FILE_LOCATION. The caller frees `*token`. */
bool vk_hdfs_own_token(const char *authority, char **token, vk_error *err);
