#include "status/redact.h"

#include "base/log.h"
#include "base/text/text.h"

#include <ctype.h>
#include <regex.h>

struct vk_redactor {
    enum { USUAL_WORDS, OWN_PATTERN, EVERYTHING } mode;
    regex_t pattern;
};

/* Copies the inside of a [class], where POSIX has no escapes. NULL if it cannot be expressed. */
static const char *translate_class(const char *java, vk_buf *out)
{
    bool has_dash = false;
    for (; *java && *java != ']'; java++) {
        if (*java == '[') return NULL;
        if (*java != '\\') {
            vk_buf_put_u8(out, (uint8_t)*java);
            continue;
        }
        switch (*++java) {
        case 'd': vk_buf_puts(out, "0-9"); break;
        case 'w': vk_buf_puts(out, "[:alnum:]_"); break;
        case 's': vk_buf_puts(out, "[:space:]"); break;
        case '-': has_dash = true; break;
        default:
            if (!*java || isalnum((uint8_t)*java) || strchr("[]^", *java)) return NULL;
            vk_buf_put_u8(out, (uint8_t)*java);
        }
    }
    vk_buf_puts(out, has_dash ? "-]" : "]");
    return *java ? java + 1 : NULL;
}

/* Java's syntax as POSIX's. (?i) anywhere covers the whole pattern, which only hides more. */
static bool translate(const char *java, vk_buf *out, int *flags)
{
    while (java && *java) {
        if (vk_starts_with(java, "(?i)")) {
            *flags |= REG_ICASE;
            java += 4;
        } else if (vk_starts_with(java, "(?:") || vk_starts_with(java, "(?i:")) {
            if (java[2] == 'i') *flags |= REG_ICASE;
            vk_buf_put_u8(out, '(');
            java = strchr(java, ':') + 1;
        } else if (vk_starts_with(java, "(?")) {
            return false;
        } else if (vk_starts_with(java, "\\d")) {
            vk_buf_puts(out, "[0-9]");
            java += 2;
        } else if (*java == '\\') {
            if (!java[1] || (isalnum((uint8_t)java[1]) && !strchr("wWsSbB", java[1]))) return false;
            vk_buf_put(out, java, 2);
            java += 2;
        } else {
            vk_buf_put_u8(out, (uint8_t)*java);
            java = *java == '[' ? translate_class(java + 1, out) : java + 1;
        }
    }
    return java != NULL;
}

vk_redactor *vk_redactor_new(const vk_conf *conf)
{
    vk_redactor *redactor = VK_NEW(vk_redactor);
    if (!conf || !vk_conf_has(conf, VK_SET_REDACTION_REGEX)) return redactor;
    vk_buf posix = {0};
    int flags = REG_EXTENDED | REG_NOSUB;
    bool usable = translate(vk_conf_text(conf, VK_SET_REDACTION_REGEX), &posix, &flags) &&
                  regcomp(&redactor->pattern, vk_buf_text(&posix), flags) == 0;
    redactor->mode = usable ? OWN_PATTERN : EVERYTHING;
    if (!usable)
        vk_log(VK_LOG_WARN, "spark.redaction.regex is malformed or uses syntax that Vonk lacks, "
                            "so every value is hidden");
    vk_buf_free(&posix);
    return redactor;
}

void vk_redactor_free(vk_redactor *redactor)
{
    if (redactor && redactor->mode == OWN_PATTERN) regfree(&redactor->pattern);
    free(redactor);
}

/* The default pattern, without the cost of compiling it at every start. */
static bool has_usual_word(const char *text)
{
    static const char *const words[] = {"secret", "password", "token", "accesskey", "access.key"};
    for (size_t i = 0; i < VK_COUNT(words); i++)
        if (strcasestr(text, words[i])) return true;
    return false;
}

/* These are hidden whatever the pattern, since they open a cluster. */
static bool is_own_secret(const char *key)
{
    if (vk_starts_with(key, "vonk.")) return has_usual_word(key) || vk_ends_with(key, ".key");
    return strcmp(key, "spark.authenticate.secret") == 0;
}

/* Spark leaves these alone: they are how users find a job. */
static bool names_a_job(const char *key)
{
    return vk_starts_with(key, "callSite.") || strcmp(key, "spark.job.description") == 0 ||
           strcmp(key, "spark.jobGroup.id") == 0 || strcmp(key, "spark.job.tags") == 0 ||
           strcmp(key, "spark.scheduler.pool") == 0;
}

static bool matches(const vk_redactor *redactor, const char *text)
{
    if (redactor->mode == USUAL_WORDS) return has_usual_word(text);
    return redactor->mode == EVERYTHING || regexec(&redactor->pattern, text, 0, NULL, 0) == 0;
}

vk_pairs vk_redact(const vk_redactor *redactor, vk_pairs pairs, vk_arena *arena)
{
    vk_pair *items = vk_arena_alloc(arena, pairs.count * sizeof *items);
    for (size_t i = 0; i < pairs.count; i++) {
        vk_pair pair = pairs.items[i];
        if (!names_a_job(pair.key) && (is_own_secret(pair.key) || matches(redactor, pair.key) ||
                                       matches(redactor, pair.value)))
            pair.value = "*********(redacted)";
        items[i] = pair;
    }
    return (vk_pairs){items, pairs.count};
}

void vk_redact_event(const vk_redactor *redactor, vk_status_event *event, vk_arena *arena)
{
    if (event->properties.count) event->properties = vk_redact(redactor, event->properties, arena);
    if (event->kind != VK_STATUS_ENVIRONMENT) return;
    for (size_t i = VK_SECTION_SPARK; i <= VK_SECTION_METRICS; i++)
        event->environment[i] = vk_redact(redactor, event->environment[i], arena);
}
