#include "status/report/phrases.h"

#include "base/text/utf8.h"
#include "fs/fs.h"
#include "status/store/totals.h"

#include <stdio.h>

/* Cuts between characters. */
vk_phrase vk_shorten(const char *text, size_t limit)
{
    size_t whole = strcspn(text, "\r\n"), size = VK_MIN(whole, limit);
    while (size && size < whole && (text[size] & 0xc0) == 0x80) size--;
    vk_phrase cut;
    snprintf(cut.text, sizeof cut.text, "%.*s%s", (int)size, text, size < whole ? "..." : "");
    return cut;
}

/* "count at /a/long/path/job.py:12" loses its folders rather than its end. */
vk_phrase vk_short_name(const char *name)
{
    const char *path = strstr(name, " at /");
    if (!path) return vk_shorten(name, 60);
    char *brief = vk_format("%.*s at %s", (int)(path - name), name, vk_fs_name(path));
    vk_phrase cut = vk_shorten(brief, 60);
    free(brief);
    return cut;
}

/* The first line after a traceback's frames. Those of an exception group have a margin. */
static const char *raised_in(const char *traceback)
{
    for (const char *line = traceback; (line = strchr(line, '\n'));) {
        line++;
        const char *margin = line + strspn(line, " ");
        if (vk_starts_with(margin, "| ")) line = margin + 2;
        if (!strchr(" \t\r\n", *line)) return line;
    }
    return NULL;
}

/* "... most recent failure: Lost task 0.3 in stage 0.0 (TID 3) (node1 executor 1): CAUSE" */
static const char *cause_of_abort(const char *error)
{
    const char *failure = strstr(error, "most recent failure: Lost task");
    const char *end = failure ? strstr(strstr(failure, "Lost"), ": ") : NULL;
    return end ? end + strlen(": ") : NULL;
}

/* Of a chain of Python's tracebacks, the last is that of the exception which was raised. */
vk_phrase vk_error_summary(const char *error)
{
    const char *traceback = NULL;
    for (const char *at = error; (at = strstr(at, "Traceback (most recent call last)")); at++)
        traceback = at;
    const char *line = traceback ? raised_in(traceback) : NULL;
    if (!line) line = cause_of_abort(error);
    if (!line) line = error;
    return vk_shorten(line + strspn(line, " \t\r\n"), 160);
}

vk_phrase vk_stage_title(const vk_stage_record *stage)
{
    vk_phrase title;
    if (stage->attempt)
        snprintf(title.text, sizeof title.text, "Stage %d.%d (%s)", stage->id, stage->attempt,
                 vk_short_name(stage->name).text);
    else
        snprintf(title.text, sizeof title.text, "Stage %d (%s)", stage->id,
                 vk_short_name(stage->name).text);
    return title;
}

int vk_percent(double part, double whole)
{
    return (int)(100 * vk_share_of(part, whole) + 0.5);
}

/* C0 and C1 controls, and the marks that reorder a line (U+202A to 202E, U+2066 to 2069). */
static bool is_control(const uint8_t *at, size_t size)
{
    if (size == 3 && at[0] == 0xe2)
        return (at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
               (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9);
    return at[0] < 0x20 || at[0] == 0x7f || (size == 2 && at[0] == 0xc2 && at[1] < 0xa0);
}

void vk_put_printable(vk_buf *out, const char *text)
{
    for (vk_bytes rest = vk_bytes_of(text); rest.size;) {
        size_t size = vk_utf8_length(rest);
        if (size && !is_control(rest.data, size)) {
            vk_buf_put(out, rest.data, size);
        } else {
            size = 1;
            vk_buf_printf(out, "\\x%02x", *rest.data);
        }
        rest = (vk_bytes){rest.data + size, rest.size - size};
    }
}
