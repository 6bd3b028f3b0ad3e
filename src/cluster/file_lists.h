/* The settings that list an application's files: spark.files, spark.archives and
 * spark.submit.pyFiles. Any thread. */
#pragma once

#include "base/conf/conf.h"

/* Appends to `out` what is to stand in the list for `entry`. */
typedef bool vk_entry_rewriter(void *user, const char *entry, vk_buf *out, vk_error *err);

/* Stops at the first failure, and names its setting. */
bool vk_rewrite_file_lists(vk_conf *conf, vk_entry_rewriter *rewrite, void *user, vk_error *err);

/* An entry may end in "#name", unless a local file is really called that. Gives the path before it,
 * which the caller frees, and points `alias` at that ending, or at an empty one. */
char *vk_split_alias(const char *entry, const char **alias);

typedef struct vk_file_entry {
    char *source; /* A web address or a qualified path, without the "#name". */
    char *name;   /* That the file goes by: one plain name. */
} vk_file_entry;

/* The caller frees `out`, also after a failure. */
bool vk_file_entry_read(const vk_conf *conf, const char *entry, vk_file_entry *out, vk_error *err);
void vk_file_entry_free(vk_file_entry *entry);
