/* UTF-16 and UTF-32 as UTF-8, through iconv. One thread at a time for each source. */
#pragma once

#include "base/io/stream.h"

/* "UTF-16" or "UTF-32", if text that begins so has the byte order mark of either; or NULL. */
const char *vk_charset_of_bom(vk_bytes start);

/* `charset` is iconv's name for a form of UTF-16 or UTF-32. A name without a byte order consumes
 * the mark. An invalid code unit becomes U+FFFD, and an end within a character is VK_CORRUPT.
 * Takes `encoded`. */
vk_source *vk_charset_source(const char *charset, vk_source *encoded);
/* The same in memory. Appends to `out`. */
bool vk_charset_decode(const char *charset, vk_bytes encoded, vk_buf *out, vk_error *err);
