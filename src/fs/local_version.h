/* Whether a local file is still the one that was listed. Any thread.
 *
 * It may grow, and another host may hold a copy of it at the same path, with its own inode and
 * times. So where the inode, the size or the time differs, a sample decides: the hash of the first
 * and last 4 KiB that the file had. */
#pragma once

#include "fs/fs.h"

#include <sys/stat.h>

vk_file_version vk_local_version(const struct stat *status); /* Without a sample. */

/* `opening` is false once the descriptor has passed a check. The error does not name the file. */
bool vk_local_check_version(const vk_file_info *listed, int fd, const struct stat *status,
                            bool opening, vk_error *err);
