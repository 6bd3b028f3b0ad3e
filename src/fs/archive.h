/* Unpacking local archives: zip (and so jar and whl), and tar, plain or under gzip, bzip2 or zstd.
 * The format is told by the contents, never by the name. Any thread; it blocks. */
#pragma once

#include "base/error.h"

/* Creates `folder` and fills it, keeping modes and links. A member whose name, or whose way through
 * a link, would leave the folder is VK_INVALID. After a failure some members may be there. */
bool vk_archive_unpack(const char *archive, const char *folder, vk_error *err);
