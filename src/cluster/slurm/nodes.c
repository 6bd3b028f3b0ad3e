/* How Slurm describes an allocation's nodes. */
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

/* Keeps the GPUs of a list such as "gpu:a100:2(IDX:0,3),shard:4(2/8,2/8)". The caller frees it. */
static char *gpus_among(const char *list)
{
    vk_buf gpus = {0};
    for (const char *at = list; *at; at += *at == ',') {
        size_t size = strcspn(at, "(,");
        if (vk_starts_with(at, "gpu:"))
            vk_buf_printf(&gpus, "%s%.*s", gpus.size ? "," : "", (int)size, at);
        at += size;
        if (*at == '(') at += strcspn(at, ")");
        at += strcspn(at, ",");
    }
    /* Slurm 22.05 refuses a type that the job did not name, so only a mixture keeps its types. */
    if (gpus.size && !strchr(vk_buf_text(&gpus), ',')) {
        uint32_t count = vk_slurm_count_gpus(vk_buf_text(&gpus));
        gpus.size = 0;
        vk_buf_printf(&gpus, "gpu:%u", count);
    }
    return vk_buf_take_text(&gpus);
}

/* The line reads like "Nodes=n[08-09] CPU_IDs=0-7 Mem=16384 GRES=gpu:2(IDX:0-1)". */
static void note_gpus(const char *line, vk_conf *by_node)
{
    const char *gres = strstr(line, " GRES="), *list = line + strlen("Nodes=");
    if (!gres) return;
    char *nodes = vk_strndup(list, strcspn(list, " ")), *gpus = gpus_among(gres + strlen(" GRES="));
    vk_strings names = {0};
    if (*gpus && vk_slurm_parse_nodes(nodes, &names))
        VK_EACH (name, &names) vk_conf_set(by_node, *name, gpus);
    vk_strings_free(&names);
    free(gpus);
    free(nodes);
}

/* An array's id stands for all of its jobs too, so there may be others' records. */
void vk_slurm_parse_gpus(const char *details, const char *job_id, vk_conf *by_node)
{
    char *heading = vk_format("JobId=%s ", job_id);
    vk_strings lines = {0};
    vk_split(details, '\n', &lines);
    bool within = false;
    VK_EACH (line, &lines) {
        if (vk_starts_with(*line, "JobId=")) within = vk_starts_with(*line, heading);
        if (within && vk_starts_with(*line, "Nodes=")) note_gpus(*line, by_node);
    }
    vk_strings_free(&lines);
    free(heading);
}

uint32_t vk_slurm_count_gpus(const char *gres)
{
    vk_strings kinds = {0};
    vk_split(gres, ',', &kinds);
    uint32_t total = 0;
    VK_EACH (kind, &kinds) {
        const char *colon = strrchr(*kind, ':');
        if (colon) total += (uint32_t)strtoul(colon + 1, NULL, 10);
    }
    vk_strings_free(&kinds);
    return total;
}
