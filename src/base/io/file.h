/* Local files and folders, with errors that name the path. Descriptors are close-on-exec.
 * Users' data, which may be remote, goes through fs/ instead. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

#include <sys/types.h>

/* `name` is for the error message. A read that meets the end early is VK_CORRUPT. */
bool vk_fd_write(int fd, vk_bytes bytes, const char *name, vk_error *err);
bool vk_fd_read_at(int fd, void *into, size_t size, int64_t offset, const char *name,
                   vk_error *err);

/* Appends the whole file to `out`; one larger than `limit` is refused. */
bool vk_file_read(const char *path, size_t limit, vk_buf *out, vk_error *err);
/* Readers see the old content or the new, never a part. */
bool vk_file_replace(const char *path, vk_bytes bytes, mode_t mode, vk_error *err);

/* A descriptor, open at the start, of a file that is only in memory and holds `bytes`; or -1. */
int vk_memory_file(vk_bytes bytes, vk_error *err);

bool vk_make_folders(const char *path, mode_t mode, vk_error *err);
/* Follows no links. A path that is already gone is a success. */
bool vk_remove_tree(const char *path, vk_error *err);
