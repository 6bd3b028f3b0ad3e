/* Unpacking local archives: zip (and so jar and whl), and tar, plain or under gzip, bzip2, zstd,
 * lz4 or xz. The format is told by the contents, never by the name. Loads libarchive at first use.
 * Any thread; it blocks. */
#pragma once

#include "base/error.h"

/* Creates `folder` and fills it, keeping modes and links. A member whose name, or whose way through
 * a link, would leave the folder is VK_INVALID. After a failure some members may be there. */
bool vk_archive_unpack(const char *archive, const char *folder, vk_error *err);

/* The same for an archive that is only data. It leaves links out, and unpacking more than `limit`
 * bytes is VK_LIMIT. */
bool vk_archive_unpack_files(const char *archive, const char *folder, int64_t limit, vk_error *err);

/* By the first bytes: true for a zip, and for a tar under any of those codecs. */
bool vk_is_archive(const char *path);
