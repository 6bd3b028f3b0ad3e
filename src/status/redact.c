#include "status/redact.h"

#include "base/log.h"
#include "base/os/dynlib.h"
#include "base/text/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <strings.h>

#define PCRE_FUNCTIONS(X) \
    X(pcre2_compile_8)    \
    X(pcre2_code_free_8)  \
    X(pcre2_match_8)      \
    X(pcre2_match_data_create_8) X(pcre2_match_data_free_8) X(pcre2_get_error_message_8)
VK_DYNLIB(pcre, "libpcre2-8.so.0", PCRE_FUNCTIONS);

#define HIDDEN "*********(redacted)"

struct vk_redactor {
    enum { DEFAULT_PATTERN, OWN_PATTERN, EVERYTHING } mode;
    pcre2_code *pattern;
    pcre2_match_data *match;
};

static bool compile(vk_redactor *redactor, const char *pattern, vk_error *err)
{
    if (!pcre_load(err)) return false;
    int fault;
    size_t offset;
    redactor->pattern =
        pcre.pcre2_compile_8((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                             PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &fault, &offset, NULL);
    if (redactor->pattern) {
        redactor->match = pcre.pcre2_match_data_create_8(1, NULL);
        return true;
    }
    PCRE2_UCHAR cause[128];
    pcre.pcre2_get_error_message_8(fault, cause, sizeof cause);
    return vk_fail(err, VK_INVALID, "%s at offset %zu", cause, offset);
}

vk_redactor *vk_redactor_new(const vk_conf *conf)
{
    vk_redactor *redactor = VK_NEW(vk_redactor);
    if (!conf || !vk_conf_has(conf, VK_SET_REDACTION_REGEX)) return redactor;
    vk_error err;
    bool usable = compile(redactor, vk_conf_text(conf, VK_SET_REDACTION_REGEX), &err);
    redactor->mode = usable ? OWN_PATTERN : EVERYTHING;
    if (!usable)
        vk_log(VK_LOG_WARN, "spark.redaction.regex cannot be used (%s), so every value is hidden",
               err.message);
    return redactor;
}

void vk_redactor_free(vk_redactor *redactor)
{
    if (redactor && redactor->mode == OWN_PATTERN) {
        pcre.pcre2_match_data_free_8(redactor->match);
        pcre.pcre2_code_free_8(redactor->pattern);
    }
    free(redactor);
}

/* The default pattern, without the cost of loading a library at every start. */
static bool matches_default(const char *text)
{
    static const char *const words[] = {"secret", "password", "token", "accesskey", "access.key"};
    for (size_t i = 0; i < VK_COUNT(words); i++)
        if (strcasestr(text, words[i])) return true;
    return false;
}

/* A match that fails, as at PCRE2's limits, hides the value too. */
static bool matches(const vk_redactor *redactor, const char *text)
{
    if (redactor->mode == DEFAULT_PATTERN) return matches_default(text);
    return redactor->mode == EVERYTHING ||
           pcre.pcre2_match_8(redactor->pattern, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
                              redactor->match, NULL) != PCRE2_ERROR_NOMATCH;
}

/* Whether the name that ends at `end` ends in such a word: API_KEY, apiKey and db.pass do, but
 * keyFile and bypass do not. A number may follow, as in API_KEY_2. */
static bool ends_in_secret_word(const char *start, const char *end)
{
    static const char *const words[] = {
        "key",        "keys",   "apikey", "privatekey",    "pass",       "passwd",      "pwd",
        "passphrase", "pat",    "auth",   "authorization", "credential", "credentials", "sig",
        "signature",  "cookie", "pw",     "jwt",           "creds",      "webhook"};
    while (end > start && (isdigit((uint8_t)end[-1]) || end[-1] == '_')) end--;
    for (size_t i = 0; i < VK_COUNT(words); i++) {
        size_t size = strlen(words[i]);
        if ((size_t)(end - start) < size || strncasecmp(end - size, words[i], size) != 0) continue;
        const char *word = end - size;
        if (word == start || !isalpha((uint8_t)word[-1]) ||
            (islower((uint8_t)word[-1]) && isupper((uint8_t)*word)))
            return true;
    }
    return false;
}

/* What is hidden whatever the pattern: a secret's own setting, or one inside a value, as in
 * "-Dapi.key=..." or "...;PWD=...". */
static bool holds_secret(vk_pair pair)
{
    const char *key = pair.key, *value = pair.value;
    if (vk_starts_with(key, "vonk.") && matches_default(key)) return true;
    if (strcmp(key, "spark.authenticate.secret") == 0) return true;
    if (strcasecmp(value, "true") == 0 || strcasecmp(value, "false") == 0) return false;
    if (ends_in_secret_word(key, key + strlen(key)) || strstr(key, ".account.key.") ||
        strncasecmp(value, "Bearer ", strlen("Bearer ")) == 0)
        return true;
    /* A variable's name often goes on, as in API_KEY_PROD. */
    for (const char *gap = key; (gap = strchr(gap, '_')); gap++)
        if (ends_in_secret_word(key, gap)) return true;
    for (const char *sign = value; (sign = strchr(sign, '=')); sign++)
        if (ends_in_secret_word(value, sign)) return true;
    return false;
}

/* The password in the `size` bytes that follow a URL's "://". People do not escape theirs, so it
 * may hold "/" and "@". In a web address, a user without a password is a token. */
static vk_bytes password_in(const char *rest, size_t size, bool is_web)
{
    const char *at = memrchr(rest, '@', size);
    if (!at) return (vk_bytes){0};
    const char *stop = rest + strcspn(rest, ":/@[");
    bool is_port = *stop == ':' && isdigit((uint8_t)stop[1]) &&
                   strchr("/,;?", stop[1 + strspn(stop + 1, "0123456789")]);
    if (*stop == ':' && !is_port)
        return (vk_bytes){(const uint8_t *)stop + 1, (size_t)(at - stop - 1)};
    if (*stop == '@' && is_web) return (vk_bytes){(const uint8_t *)rest, (size_t)(stop - rest)};
    return (vk_bytes){0};
}

const char *vk_redact_urls(const char *text, vk_arena *arena)
{
    if (!text || !strchr(text, '@')) return text;
    vk_buf out = {0};
    const char *copied = text;
    for (const char *mark = strstr(text, "://"), *next; mark; mark = next) {
        const char *rest = mark + strlen("://");
        next = strstr(rest, "://");
        size_t size = 0;
        while (rest[size] && rest + size != next && !isspace((uint8_t)rest[size])) size++;
        bool is_web = (mark - text >= 4 && strncasecmp(mark - 4, "http", 4) == 0) ||
                      (mark - text >= 5 && strncasecmp(mark - 5, "https", 5) == 0);
        vk_bytes password = password_in(rest, size, is_web);
        if (!password.size) continue;
        vk_buf_put(&out, copied, (size_t)((const char *)password.data - copied));
        vk_buf_puts(&out, HIDDEN);
        copied = (const char *)password.data + password.size;
    }
    if (copied == text) return text;
    vk_buf_puts(&out, copied);
    const char *redacted = vk_arena_text(arena, (const char *)out.data, out.size);
    vk_buf_free(&out);
    return redacted;
}

/* Connection strings without "://": "ann:word@tcp(db)/shop", "jdbc:oracle:thin:ann/word@db". */
static bool is_bare_login(const char *value)
{
    return !strstr(value, "://") && !strstr(value, "@sha256:") &&
           password_in(value, strcspn(value, " \t\n"), false).size;
}

/* Spark leaves these alone: they are how users find a job. */
static bool names_a_job(const char *key)
{
    return vk_starts_with(key, "callSite.") || strcmp(key, "spark.job.description") == 0 ||
           strcmp(key, "spark.jobGroup.id") == 0 || strcmp(key, "spark.job.tags") == 0 ||
           strcmp(key, "spark.scheduler.pool") == 0;
}

vk_pairs vk_redact(const vk_redactor *redactor, vk_pairs pairs, vk_arena *arena)
{
    vk_pair *items = vk_arena_alloc(arena, pairs.count * sizeof *items);
    for (size_t i = 0; i < pairs.count; i++) {
        vk_pair pair = pairs.items[i];
        bool hidden = !names_a_job(pair.key) &&
                      (holds_secret(pair) || is_bare_login(pair.value) ||
                       matches(redactor, pair.key) || matches(redactor, pair.value));
        pair.value = hidden ? HIDDEN : vk_redact_urls(pair.value, arena);
        items[i] = pair;
    }
    return (vk_pairs){items, pairs.count};
}

void vk_redact_event(const vk_redactor *redactor, vk_status_event *event, vk_arena *arena)
{
    if (event->properties.count) event->properties = vk_redact(redactor, event->properties, arena);
    if (event->kind >= VK_STATUS_QUERY_START) {
        event->query.description = vk_redact_urls(event->query.description, arena);
        event->query.plan = vk_redact_urls(event->query.plan, arena);
    }
    if (event->kind != VK_STATUS_ENVIRONMENT) return;
    for (size_t i = VK_SECTION_SPARK; i <= VK_SECTION_METRICS; i++)
        event->environment[i] = vk_redact(redactor, event->environment[i], arena);
}
