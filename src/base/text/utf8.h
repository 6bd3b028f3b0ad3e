/* UTF-8 as Java reads it: every run of bytes that it rejects becomes one U+FFFD. Any thread. */
#pragma once

#include "base/memory/buf.h"

#include <locale.h>

#define VK_UTF8_BOM "\xef\xbb\xbf"
#define VK_UTF8_REPLACEMENT "\xef\xbf\xbd"

/* How many bytes at the front are ASCII, and how many are valid UTF-8. */
size_t vk_ascii_prefix(vk_bytes text);
size_t vk_utf8_prefix(vk_bytes text);

/* A quick look, without a branch for each character, that settles most lines: true if the text is
 * valid and has no character of more than two bytes. False says nothing. `*ascii` is exact. */
bool vk_is_alphabetic_utf8(vk_bytes text, bool *ascii);

/* The length of the character that starts `text`, or 0 if it is malformed. */
size_t vk_utf8_length(vk_bytes text);

/* `text` itself if it is valid. Otherwise a repaired copy, which replaces what `room` held. */
vk_bytes vk_utf8_repaired(vk_bytes text, vk_buf *room);

/* For uselocale, around libraries that take their character set from the locale. If the system has
 * no such locale it is 0, which leaves the program's own. */
locale_t vk_utf8_locale(void);
