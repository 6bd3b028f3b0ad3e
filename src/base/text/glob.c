#include "base/text/glob.h"

#include "base/text/utf8.h"

#include <fnmatch.h>

enum { MAX_ALTERNATIVES = 100000, MAX_EXPANDED_BYTES = 256 << 20 };

const char *vk_glob_find(const char *pattern, const char *stops)
{
    const char *text = pattern;
    for (int depth = 0; *text; text++) {
        if (depth == 0 && strchr(stops, *text)) break;
        if (*text == '\\' && text[1])
            text++;
        else
            depth += (*text == '{') - (*text == '}' && depth > 0);
    }
    return text;
}

/* Pushes a pattern for each alternative of the first braces. Returns their bytes; 0 if none. */
static size_t expand_first_braces(const char *pattern, vk_strings *out)
{
    const char *open = vk_glob_find(pattern, "{");
    const char *close = *open ? vk_glob_find(open + 1, "}") : open;
    size_t bytes = 0;
    for (const char *at = open; *close && at < close && bytes <= MAX_EXPANDED_BYTES;) {
        const char *end = vk_glob_find(at + 1, ",}");
        VK_PUSH(out, vk_format("%.*s%.*s%s", (int)(open - pattern), pattern, (int)(end - at - 1),
                               at + 1, close + 1));
        bytes += strlen(VK_LAST(out)) + 1;
        at = end;
    }
    return bytes;
}

bool vk_glob_expand_braces(const char *pattern, vk_strings *out, vk_error *err)
{
    vk_strings pending = {0};
    VK_PUSH(&pending, vk_strdup(pattern));
    size_t total = 0;
    while (pending.count && out->count <= MAX_ALTERNATIVES && total <= MAX_EXPANDED_BYTES) {
        char *next = VK_POP(&pending);
        size_t bytes = expand_first_braces(next, &pending);
        total += bytes;
        if (bytes)
            free(next);
        else
            VK_PUSH(out, next);
    }
    bool ok =
        !pending.count || vk_fail(err, VK_LIMIT, "a glob may have at most %d alternatives: %s",
                                  MAX_ALTERNATIVES, pattern);
    vk_strings_free(&pending);
    return ok;
}

static bool is_ascii(const char *text)
{
    return !text[vk_ascii_prefix(vk_bytes_of(text))];
}

bool vk_glob_matches(const char *pattern, const char *text)
{
    /* Every start compares each of its settings with the whole table, so this is the usual end. */
    if (strncmp(pattern, text, strcspn(pattern, VK_GLOB_WILDCARDS "{")) != 0) return false;
    vk_strings alternatives = {0};
    vk_glob_expand_braces(pattern, &alternatives, &(vk_error){0});
    bool plain = is_ascii(text) && is_ascii(pattern) && !strchr(pattern, '['), matches = false;
    locale_t before = uselocale(plain ? 0 : vk_utf8_locale());
    VK_EACH (alternative, &alternatives) matches = matches || fnmatch(*alternative, text, 0) == 0;
    uselocale(before);
    vk_strings_free(&alternatives);
    return matches;
}
