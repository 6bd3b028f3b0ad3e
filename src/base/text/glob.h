/* Glob patterns as Hadoop has them: * ? [a-z] [^a] {a,b}, and a backslash to make the next
 * character plain. Whatever the program's locale, a character is one of UTF-8. Any thread. */
#pragma once

#include "base/error.h"
#include "base/memory/vec.h"

#define VK_GLOB_WILDCARDS "*?[\\" /* What is special once the braces are gone. */

/* A slash or a dot in `text` is a character like any other. */
bool vk_glob_matches(const char *pattern, const char *text);

/* Appends a pattern without braces for each alternative. Too many are VK_LIMIT. */
bool vk_glob_expand_braces(const char *pattern, vk_strings *out, vk_error *err);

/* The first of `stops` that is neither escaped nor within braces; or the pattern's end. */
const char *vk_glob_find(const char *pattern, const char *stops);
