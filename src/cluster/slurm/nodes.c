/* How Slurm describes an allocation's nodes in the environment. */
#include "cluster/slurm/slurm.h"

enum { LONGEST_NAME = 255, MOST_DIGITS = 9 };

bool vk_slurm_parse_cpus(const char *text, vk_slurm_cpus *out, vk_error *err)
{
    const char *at = text;
    for (bool more = true; more; more = *at == ',' && *++at) {
        char *end;
        unsigned long cpus = strtoul(at, &end, 10), nodes = 1;
        if (vk_starts_with(end, "(x")) {
            nodes = strtoul(end + 2, &end, 10);
            end += *end == ')';
        }
        if (!cpus || cpus > UINT16_MAX || !nodes || nodes > VK_ALLOCATOR_LIMIT - out->count) break;
        while (nodes--) VK_PUSH(out, (uint32_t)cpus);
        at = end;
    }
    if (!*at && out->count) return true;
    return vk_fail(err, VK_INVALID,
                   "SLURM_JOB_CPUS_PER_NODE is \"%s\"; expected the like of 8(x2),4", text);
}

static bool read_number(const char **at, long *number)
{
    size_t digits = strspn(*at, "0123456789");
    *number = strtol(*at, NULL, 10);
    *at += digits;
    return digits && digits <= MOST_DIGITS;
}

/* Appends each name that is `name` followed by an expansion of `pattern`, up to its first comma
 * outside brackets. Returns where that is, or NULL. */
static const char *expand(vk_buf *name, const char *pattern, vk_strings *out)
{
    size_t plain = strcspn(pattern, "[,");
    vk_buf_put(name, pattern, plain);
    if (name->size > LONGEST_NAME || out->count >= VK_ALLOCATOR_LIMIT) return NULL;
    const char *at = pattern + plain, *close = *at == '[' ? strchr(at, ']') : NULL, *end = NULL;
    if (*at != '[') {
        VK_PUSH(out, vk_strdup(vk_buf_text(name)));
        return at;
    }
    for (size_t stem = name->size; close && at != close;) {
        const char *digits = ++at;
        long low, high;
        if (!read_number(&at, &low)) return NULL;
        int width = (int)(at - digits);
        high = low;
        if (*at == '-' && (at++, !read_number(&at, &high))) return NULL;
        if (high < low || (*at != ',' && at != close)) return NULL;
        for (; low <= high; low++) {
            name->size = stem;
            vk_buf_printf(name, "%0*ld", width, low);
            if (!(end = expand(name, close + 1, out))) return NULL;
        }
    }
    return end;
}

bool vk_slurm_parse_nodes(const char *text, vk_strings *out)
{
    vk_buf name = {0};
    for (; text && *text; name.size = 0) text = expand(&name, text + (*text == ','), out);
    vk_buf_free(&name);
    return text != NULL;
}
