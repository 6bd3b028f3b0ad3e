/* Figures, and users' names and errors, as they appear in a sentence. */
#pragma once

#include "base/text/text.h"
#include "status/store/store.h"

#define VK_TIME(ms) vk_show_time(ms).text
#define VK_SIZE(bytes) vk_show_size(bytes).text

typedef struct vk_phrase {
    char text[256];
} vk_phrase;

vk_phrase vk_shorten(const char *text, size_t limit); /* The start of its first line. */
vk_phrase vk_short_name(const char *name);
vk_phrase vk_stage_title(const vk_stage_record *stage);
vk_phrase vk_error_summary(const char *error);
int vk_percent(double part, double whole);

/* Appends text for a terminal: control characters and invalid bytes become escapes such as \x1b. */
void vk_put_printable(vk_buf *out, const char *text);

/* For printf: "1 task", "2 tasks". */
#define VK_COUNTED_FORMAT "%lld %s%s"
#define VK_COUNTED(count, word) (long long)(count), word, (count) == 1 ? "" : "s"
