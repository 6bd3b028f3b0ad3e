/* Turns a file into UTF-8 text, or refuses it, for the readers of lines and of whole texts. */
#pragma once

#include "fs/input/reader.h"

/* The text from the split's start, unpacked and converted; `*end` is as for vk_reading_unpacked.
 * UTF-16 and UTF-32 cannot be split, so a file's first split gives all of it and the others none.
 * A file that is not text is VK_CORRUPT, unless the layout allows it. */
vk_source *vk_reading_text(vk_reading *reading, int64_t *end, vk_error *err);

/* vk_utf8_repaired, with a warning the first time that `room` is needed. */
vk_bytes vk_utf8_of_file(vk_bytes text, const char *path, vk_buf *room);
