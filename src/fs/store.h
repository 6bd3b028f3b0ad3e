/* What a kind of storage implements. The calls mean what their namesakes in fs.h do, but every
 * path is qualified and `conf` has been through vk_hadoop_conf_for. */
#pragma once

#include "fs/fs.h"

typedef struct vk_block_location {
    int64_t offset;
    vk_strings hosts;
} vk_block_location;

typedef VK_VEC(vk_block_location) vk_block_locations;

/* In place of an exact mode: all that the umask allows. */
enum { VK_DEFAULT_MODE = 0 };

typedef struct vk_store {
    bool (*stat)(const vk_conf *conf, const char *path, vk_file_info *info, vk_error *err);
    /* In any order. It may leave out names that do not begin with `prefix`. */
    bool (*list)(const vk_conf *conf, const char *folder, const char *prefix, vk_file_infos *out,
                 vk_error *err);
    /* The size and the version are 0 if they are not known. */
    vk_source *(*open)(const vk_conf *conf, const vk_file_info *file, int64_t offset,
                       int64_t length, vk_error *err);
    vk_sink *(*create)(const vk_conf *conf, const char *path, bool make_folders, mode_t mode,
                       vk_error *err);
    bool (*rename)(const vk_conf *conf, const char *from, const char *to, vk_error *err);
    /* Unless `recursive`, a folder that holds anything stays, and that is an error. */
    bool (*remove)(const vk_conf *conf, const char *path, bool recursive, vk_error *err);
    bool (*make_folders)(const vk_conf *conf, const char *path, mode_t mode, vk_error *err);
    /* Appends a file's blocks in order. NULL if the bytes are equally near to every host. */
    bool (*locate)(const vk_conf *conf, const char *path, vk_block_locations *out, vk_error *err);
    const struct vk_committer *committer;
} vk_store;

extern const vk_store vk_local_store, vk_s3_store, vk_hdfs_store;

/* NULL unless the path is qualified, with a known scheme. */
const vk_store *vk_store_of(const char *path);

/* Fails, for a file that is no longer the one that was listed. It does not name the file. */
bool vk_fail_replaced(vk_error *err);

char *vk_path_qualify(const vk_conf *hadoop, const char *path, vk_error *err);

/* The parts of a qualified path: "s3a://bucket/a/b" has the authority "bucket", which the caller
 * frees, and "/a/b" within it. */
char *vk_path_authority(const char *path);
const char *vk_path_within(const char *path);
char *vk_path_parent(const char *path);

/* Puts fs.defaultFS before a path without a scheme. For input, output and checkpoints only:
 * Spark takes programs, --files and event logs to be local. The caller frees the result. */
char *vk_path_with_default_fs(const vk_conf *hadoop, const char *path);

/* vk_fs_list, for a qualified folder of a known store. */
bool vk_store_list(const vk_conf *hadoop, const char *folder, const char *prefix,
                   vk_file_infos *out, vk_error *err);
/* Sorts the entries from `first` on, and drops those that repeat a path. */
void vk_file_infos_sort(vk_file_infos *files, size_t first);
