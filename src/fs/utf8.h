/* UTF-8 as Java reads it: every run of bytes that it rejects becomes one U+FFFD. Any thread. */
#pragma once

#include "base/memory/buf.h"

size_t vk_ascii_prefix(vk_bytes text); /* How many bytes at the front are ASCII. */

/* `text` itself if it is valid. Otherwise a repaired copy, which replaces what `room` held. */
vk_bytes vk_utf8_repaired(vk_bytes text, vk_buf *room);

/* The same for a file's text, with a warning the first time that `room` is needed. */
vk_bytes vk_utf8_of_file(vk_bytes text, const char *path, vk_buf *room);

/* Warns if a file that begins with these bytes is UTF-16, UTF-32 or a known binary format. */
void vk_warn_unless_text(vk_bytes start, const char *path);
