/* Users' files, wherever they are: local paths, file:, s3://, s3a://, webhdfs:// and hdfs://.
 * Any thread; every call blocks. A path is taken as typed: no globs, and no %-decoding.
 * `conf` gives a store its settings; it may be NULL, and is borrowed for the call only. */
#pragma once

#include "base/conf/conf.h"
#include "base/io/stream.h"
#include "base/memory/vec.h"

#define VK_TO_END INT64_MAX

/* What tells a file from one that has taken its place. Zeroed if the store cannot tell. */
typedef struct vk_file_version {
    uint64_t id; /* From S3's entity tag, HDFS's file id or the inode. */
    /* Only local files have these: see fs/local_version.h. */
    int64_t modified_ns, listed_ns;
    uint64_t sample;
} vk_file_version;

void vk_file_version_encode(const vk_file_version *version, vk_buf *out);
vk_file_version vk_file_version_decode(vk_cursor *in);

typedef struct vk_file_info {
    char *path; /* Qualified, as vk_fs_qualify gives it. */
    int64_t size;
    int64_t modified_ms;
    int64_t block_size;
    bool is_folder;
    vk_file_version version;
} vk_file_info;

typedef VK_VEC(vk_file_info) vk_file_infos;
void vk_file_infos_free(vk_file_infos *files);

/* The path in full, as Hadoop prints it ("file:/data/in", "s3a://bucket/in"), so that it means
 * the same in every process. The caller frees it. An unknown scheme is VK_UNSUPPORTED. */
char *vk_fs_qualify(const vk_conf *conf, const char *path, vk_error *err);
/* The same for output and checkpoints, where a path without a scheme is in fs.defaultFS. */
char *vk_fs_qualify_data(const vk_conf *conf, const char *path, vk_error *err);

/* The part of a plain path or file: URI that open() takes; NULL for any other scheme. */
const char *vk_fs_local_path(const char *path);
const char *vk_fs_name(const char *path); /* What follows the last slash. */
char *vk_fs_join(const char *folder, const char *name);
/* False on S3, where a folder is no more than the start of its files' names. */
bool vk_fs_has_folders(const char *path);

/* A missing path is VK_NOT_FOUND. On success the caller frees `info->path`. */
bool vk_fs_stat(const vk_conf *conf, const char *path, vk_file_info *info, vk_error *err);
/* Appends a folder's entries, hidden ones too, sorted by name. */
bool vk_fs_list(const vk_conf *conf, const char *folder, vk_file_infos *out, vk_error *err);
/* Appends the files and folders that match a Hadoop glob (* ? [a-z] [^a] {a,b} \), sorted. */
bool vk_fs_glob(const vk_conf *conf, const char *pattern, vk_file_infos *out, vk_error *err);

/* For a job's input, right after it is listed: notes enough of a local file to tell later whether
 * it has only grown, or has been written anew. */
void vk_fs_sample(vk_file_info *file);

/* Reads `length` bytes from `offset`, or fewer where the file ends. Not buffered. */
vk_source *vk_fs_open(const vk_conf *conf, const char *path, int64_t offset, int64_t length,
                      vk_error *err);
/* The same, but a file that has been replaced or cut since `file` was found is an error. It goes by
 * the path, the size and the version. */
vk_source *vk_fs_open_listed(const vk_conf *conf, const vk_file_info *file, int64_t offset,
                             int64_t length, vk_error *err);
/* Creates or replaces a file, and any missing folders above it. Not buffered for local files.
 * On S3 the file appears at `finish`, and `flush` does nothing. */
vk_sink *vk_fs_create(const vk_conf *conf, const char *path, vk_error *err);
/* The same with exactly this mode, whatever the umask. S3 has no modes. */
vk_sink *vk_fs_create_with_mode(const vk_conf *conf, const char *path, mode_t mode, vk_error *err);

/* Appends a whole file of at most `limit` bytes to `out`. */
bool vk_fs_read(const vk_conf *conf, const char *path, size_t limit, vk_buf *out, vk_error *err);
bool vk_fs_write(const vk_conf *conf, const char *path, vk_bytes bytes, vk_error *err);

/* Within one store. A file replaces a file; a folder replaces nothing (VK_EXISTS). S3 copies
 * and then deletes, one object at a time. */
bool vk_fs_rename(const vk_conf *conf, const char *from, const char *to, vk_error *err);
/* A file or a whole folder. A path that is already gone is a success. */
bool vk_fs_delete(const vk_conf *conf, const char *path, vk_error *err);
bool vk_fs_make_folders(const vk_conf *conf, const char *path, vk_error *err);
/* The same, but if the last folder is new it has exactly this mode. */
bool vk_fs_make_folders_with_mode(const vk_conf *conf, const char *path, mode_t mode,
                                  vk_error *err);

/* Copies a file or a folder to the local path `to`. Each file appears whole or not at all.
 * This call also takes http:// and https:// URLs. */
bool vk_fs_download(const vk_conf *conf, const char *path, const char *to, vk_error *err);
/* Copies one file between any two stores. */
bool vk_fs_copy(const vk_conf *conf, const char *from, const char *to, vk_error *err);

/* True for a key that says how to reach a store. */
bool vk_fs_reads_setting(const char *key);
/* Fills the empty `out` with `conf` and with what else another host needs to reach the stores as
 * this process does: keys of the site files, AWS variables, the HDFS user and token. So `out`
 * holds secrets, and is for sending only. */
void vk_fs_conf_for_executors(const vk_conf *conf, vk_conf *out);
