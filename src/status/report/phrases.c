/* Users' names and errors, short enough for a sentence. */
#include "status/report/findings.h"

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

/* A Python traceback names its error after its frames, and the last of a chain is the one that was
 * raised. Anything else names its error first. */
vk_phrase vk_error_summary(const char *error)
{
    const char *line = NULL;
    for (const char *at = error; (at = strstr(at, "Traceback (most recent call last)")); at++)
        line = at;
    while (line && (line = strchr(line, '\n')) && strchr(" \t\n", *++line) && *line) continue;
    return vk_shorten(line && *line ? line : error, 160);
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
    return whole > 0 ? (int)(100 * VK_MIN(part / whole, 1) + 0.5) : 0;
}
