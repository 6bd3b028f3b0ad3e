#include "base/conf/properties.h"

#include "base/io/charset.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

#include <errno.h>
#include <unistd.h>

#define NO_BREAK_SPACE "\xc2\xa0"

/* Without a mark, the zeros of the first character, which is ASCII, give a wide form away. */
static const char *charset_of(vk_bytes file)
{
    const char *marked = vk_charset_of_bom(file);
    const uint8_t *at = file.data;
    if (marked || file.size < 4 || (at[0] && at[1])) return marked;
    if (at[0]) return at[2] ? "UTF-16LE" : "UTF-32LE";
    return at[1] ? "UTF-16BE" : "UTF-32BE";
}

/* A byte that is not UTF-8 is Latin-1, which is what Java long read these files as. */
static void put_utf8(vk_bytes text, vk_buf *out)
{
    for (vk_cursor rest = vk_cursor_over(text); rest.left;) {
        vk_bytes valid = vk_read_raw(&rest, vk_utf8_prefix((vk_bytes){rest.at, rest.left}));
        vk_buf_put(out, valid.data, valid.size);
        uint8_t byte = vk_read_u8(&rest);
        if (byte) vk_buf_put(out, (uint8_t[]){0xc0 | byte >> 6, 0x80 | (byte & 0x3f)}, 2);
    }
}

char *vk_properties_decode(vk_bytes file, vk_error *err)
{
    const char *charset = charset_of(file);
    vk_buf text = {0};
    bool ok = !charset || vk_charset_decode(charset, file, &text, err);
    if (!charset) put_utf8(file, &text);
    size_t size = 0, line = 1;
    const char *from = vk_buf_text(&text);
    for (size_t i = vk_starts_with(from, VK_UTF8_BOM) ? 3 : 0; ok && i < text.size; i++) {
        if (from[i] == '\r' && from[i + 1] == '\n') continue;
        ok = from[i] ||
             vk_fail(err, VK_INVALID, "line %zu: a NUL character; is this a text file?", line);
        text.data[size] = from[i] == '\r' ? '\n' : (uint8_t)from[i];
        line += text.data[size++] == '\n';
    }
    text.size = size;
    if (ok) return vk_buf_take_text(&text);
    vk_buf_free(&text);
    return NULL;
}

/* 0 if the text does not begin with one. Pasting from a web page brings the last two. */
static size_t blank_size(const char *text)
{
    if (*text == ' ' || *text == '\t' || *text == '\f') return 1;
    return vk_starts_with(text, NO_BREAK_SPACE) ? 2 : vk_starts_with(text, VK_UTF8_BOM) ? 3 : 0;
}

static const char *skip_blanks(const char *text)
{
    for (size_t size; (size = blank_size(text));) text += size;
    return text;
}

/* Takes a run of \uXXXX together, since two may be a surrogate pair. */
static bool take_code_units(const char **at, vk_buf *out, vk_error *err)
{
    vk_buf units = {0};
    bool ok = true;
    for (; ok && vk_starts_with(*at, "\\u"); *at += ok ? 6 : 0) {
        char digits[5] = {0};
        memcpy(digits, *at + 2, strnlen(*at + 2, 4));
        uint16_t unit = (uint16_t)strtoul(digits, NULL, 16);
        vk_buf_put(&units, &unit, sizeof unit);
        ok =
            strspn(digits, "0123456789abcdefABCDEF") == 4
                ? unit || vk_fail(err, VK_INVALID, "a value cannot hold \\u0000")
                : vk_fail(err, VK_INVALID, "\\u needs four hex digits; write \\\\ for a backslash");
    }
    ok = ok && vk_charset_decode("UTF-16LE", vk_buf_bytes(&units), out, err);
    vk_buf_free(&units);
    return ok;
}

static bool take_escape(const char **at, vk_buf *out, vk_error *err)
{
    static const char letters[] = "tnrf", meanings[] = "\t\n\r\f";
    char escaped = (*at)[1];
    if (escaped == 'u') return take_code_units(at, out, err);
    const char *letter = strchr(letters, escaped);
    vk_buf_put_u8(out, (uint8_t)(letter ? meanings[letter - letters] : escaped));
    *at += 2;
    return true;
}

/* Reads a key up to its separator, or a value up to the line's end. */
static bool take_text(const char **at, bool is_key, vk_buf *out, vk_error *err)
{
    /* Blanks at the end are dropped, unless they were escaped. */
    for (const char *word; *(word = skip_blanks(*at));) {
        if (is_key && (word > *at || *word == '=' || *word == ':')) break;
        bool escapes = *word == '\\';
        vk_buf_put(out, *at, (size_t)(word - *at) + !escapes);
        *at = word + !escapes;
        if (escapes && !take_escape(at, out, err)) return false;
    }
    return true;
}

static bool add_pair(const char *at, vk_conf *conf, vk_error *err)
{
    vk_buf key = {0}, value = {0};
    bool ok = take_text(&at, true, &key, err);
    at = skip_blanks(at);
    at = skip_blanks(at + (*at == '=' || *at == ':'));
    ok = ok && take_text(&at, false, &value, err);
    if (ok) vk_conf_set(conf, vk_buf_text(&key), vk_buf_text(&value));
    vk_buf_free(&key);
    vk_buf_free(&value);
    return ok;
}

/* Appends a line. True if it ends in a backslash of its own, which is left out. */
static bool append_line(const char *line, vk_buf *logical)
{
    size_t size = strlen(line), backslashes = 0;
    while (backslashes < size && line[size - 1 - backslashes] == '\\') backslashes++;
    vk_buf_put(logical, line, size - backslashes % 2);
    return backslashes % 2;
}

bool vk_properties_parse(vk_bytes file, vk_conf *conf, vk_error *err)
{
    char *text = vk_properties_decode(file, err), *rest = text;
    vk_buf logical = {0};
    bool ok = text != NULL;
    for (size_t number = 1; ok && rest; number++) {
        const char *line = skip_blanks(strsep(&rest, "\n"));
        if (!logical.size && (*line == '#' || *line == '!')) continue;
        if (append_line(line, &logical) && rest) continue;
        ok = !logical.size || add_pair(vk_buf_text(&logical), conf, err) ||
             vk_error_wrap(err, "line %zu", number);
        logical.size = 0;
    }
    vk_buf_free(&logical);
    free(text);
    return ok;
}

static void write_escaped(const char *text, bool is_key, vk_buf *out)
{
    for (const char *at = text; *at; at++) {
        bool at_edge = is_key || at == text || !at[1];
        if (*at == '\n' || *at == '\r') {
            vk_buf_puts(out, *at == '\n' ? "\\n" : "\\r");
            continue;
        }
        if (*at == '\\' || (at_edge && strchr(" =:#!", *at)) || (*at != ' ' && blank_size(at)))
            vk_buf_puts(out, "\\");
        vk_buf_put_u8(out, (uint8_t)*at);
    }
}

void vk_properties_write(const vk_conf *conf, vk_buf *out)
{
    VK_STRMAP_EACH (entry, &conf->entries) {
        write_escaped(entry->key, true, out);
        vk_buf_puts(out, "=");
        write_escaped(entry->value, false, out);
        vk_buf_puts(out, "\n");
    }
}

bool vk_properties_admit(const char *key, const char *origin)
{
    if (vk_starts_with(key, "spark.") || vk_starts_with(key, "vonk.")) return true;
    vk_log(VK_LOG_WARN, "%s: ignoring %s, because settings start with \"spark.\" or \"vonk.\"",
           origin, key);
    return false;
}

/* Java's syntax has neither quotes nor comments after a value, but people write both. */
static void warn_of_likely_mistakes(const char *path, const char *key, const char *value)
{
    size_t size = strlen(value);
    if (strstr(value, " # ") || strstr(value, "\t# "))
        vk_log(VK_LOG_WARN,
               "%s: the # in %s is part of its value; a comment needs a line of its own", path,
               key);
    else if (size > 1 && strchr("\"'", value[0]) && strchr(value + 1, value[0]) == value + size - 1)
        vk_log(VK_LOG_WARN, "%s: the quotes around the value of %s are part of it", path, key);
}

bool vk_properties_load(const char *path, vk_conf *conf, vk_error *err)
{
    vk_buf text = {0};
    vk_conf pairs = {0};
    bool ok =
        vk_file_read(path, VK_PROPERTIES_LIMIT, &text, err) &&
        (vk_properties_parse(vk_buf_bytes(&text), &pairs, err) || vk_error_wrap(err, "%s", path));
    VK_STRMAP_EACH (entry, &pairs.entries) {
        if (!ok || !vk_properties_admit(entry->key, path)) continue;
        warn_of_likely_mistakes(path, entry->key, entry->value);
        vk_conf_set(conf, entry->key, entry->value);
    }
    vk_conf_free(&pairs);
    vk_buf_free(&text);
    return ok;
}

bool vk_properties_load_defaults(vk_conf *conf, vk_error *err)
{
    const char *folder = getenv("SPARK_CONF_DIR"), *home = getenv("SPARK_HOME");
    char *path = folder && *folder ? vk_format("%s/spark-defaults.conf", folder)
                 : home && *home   ? vk_format("%s/conf/spark-defaults.conf", home)
                                   : NULL;
    bool absent = !path || (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR));
    bool ok = absent || vk_properties_load(path, conf, err);
    free(path);
    return ok;
}
