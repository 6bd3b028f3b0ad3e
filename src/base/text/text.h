/* Small jobs on strings: reading numbers, sizes and times, and writing them for people. */
#pragma once

#include "base/memory/buf.h"
#include "base/memory/vec.h"

bool vk_starts_with(const char *text, const char *prefix);
bool vk_ends_with(const char *text, const char *suffix);
vk_bytes vk_trim(vk_bytes text);
char *vk_text_of(vk_bytes bytes); /* A terminated copy, which the caller frees. */
/* Appends the trimmed, non-empty pieces. */
void vk_split(const char *text, char separator, vk_strings *out);

/* These allow white space around the value and ignore the locale. `unit` is what a bare number
 * counts; the result is in milliseconds or bytes. */
bool vk_parse_int(const char *text, int64_t *out);
bool vk_parse_real(const char *text, double *out);
bool vk_parse_time(const char *text, int64_t unit, int64_t *out);
bool vk_parse_size(const char *text, int64_t unit, int64_t *out);

/* Returned by value, for use as an argument: `printf("%s", vk_show_size(n).text)`. */
typedef struct vk_label {
    char text[32];
} vk_label;

vk_label vk_show_size(int64_t bytes);
vk_label vk_show_time(int64_t ms);
