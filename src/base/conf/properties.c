#include "base/conf/properties.h"

#include "base/io/file.h"
#include "base/log.h"
#include "base/text/text.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

enum { END = -1, BYTE_ORDER_MARK = 0xfeff, NO_BREAK_SPACE = 0xa0, REPLACEMENT = 0xfffd };

/* Gives code points, with every kind of line end as '\n'. */
typedef struct reader {
    vk_bytes rest;
    size_t unit; /* Bytes in a code unit: 1, 2 or 4. */
    bool big_endian;
    size_t line;
    int32_t next;
} reader;

/* A settings file starts with an ASCII character or a mark, so its first bytes tell the form. */
static void detect_encoding(reader *in)
{
    uint8_t b[4] = {1, 1, 1, 1};
    if (in->rest.size) memcpy(b, in->rest.data, VK_MIN(in->rest.size, sizeof b));
    bool little = (b[0] == 0xff && b[1] == 0xfe) || (b[0] && !b[1]);
    in->big_endian = (b[0] == 0xfe && b[1] == 0xff) || !b[0];
    bool wide = little ? !b[2] && !b[3] : !b[0] && !b[1];
    in->unit = wide ? 4 : little || in->big_endian ? 2 : 1;
}

static void drop(reader *in, size_t size)
{
    in->rest.data += size;
    in->rest.size -= size;
}

/* A byte that starts no valid sequence is Latin-1, which is what Java long read these files as. */
static int32_t decode_utf8(reader *in)
{
    static const int32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *at = in->rest.data;
    size_t size = at[0] >= 0xf8 ? 1 : at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : at[0] >= 0xc0 ? 2 : 1;
    int32_t point = at[0] & 0x7f >> size;
    bool valid = size > 1 && size <= in->rest.size;
    for (size_t i = 1; valid && i < size; i++) {
        valid = (at[i] & 0xc0) == 0x80;
        point = point << 6 | (at[i] & 0x3f);
    }
    valid = valid && point >= smallest[size] && point <= 0x10ffff;
    drop(in, valid ? size : 1);
    return valid ? point : at[0];
}

static int32_t decode(reader *in)
{
    if (in->rest.size == 0) return END;
    if (in->unit == 1) return decode_utf8(in);
    size_t size = VK_MIN(in->unit, in->rest.size);
    uint32_t point = 0;
    for (size_t i = 0; i < size; i++)
        point = point << 8 | in->rest.data[in->big_endian ? i : size - 1 - i];
    drop(in, size);
    return size < in->unit || point > 0x10ffff ? 0 : (int32_t)point; /* 0 is refused as no text. */
}

static int32_t take(reader *in)
{
    int32_t taken = in->next;
    in->line += taken == '\n';
    in->next = decode(in);
    if (in->next == '\r') {
        reader ahead = *in;
        if (decode(&ahead) == '\n') in->rest = ahead.rest;
        in->next = '\n';
    }
    return taken;
}

static bool is_blank(int32_t point)
{
    return point == ' ' || point == '\t' || point == '\f' || point == NO_BREAK_SPACE ||
           point == BYTE_ORDER_MARK;
}

static bool at_line_end(const reader *in)
{
    return in->next == '\n' || in->next == END;
}

/* Passes a backslash that ends its line, and the next line's indent. */
static void skip_continuations(reader *in)
{
    while (in->next == '\\') {
        reader ahead = *in;
        take(&ahead);
        if (!at_line_end(&ahead)) return;
        take(&ahead);
        while (is_blank(ahead.next)) take(&ahead);
        *in = ahead;
    }
}

static void skip_blanks(reader *in)
{
    for (skip_continuations(in); is_blank(in->next); skip_continuations(in)) take(in);
}

static bool take_escape(reader *in, int32_t *point, vk_error *err)
{
    switch (*point = take(in)) {
    case 't': *point = '\t'; break;
    case 'n': *point = '\n'; break;
    case 'r': *point = '\r'; break;
    case 'f': *point = '\f'; break;
    case 'u':
        *point = 0;
        for (int i = 0; i < 4; i++) {
            skip_continuations(in);
            if (in->next < 0 || in->next > 'z' || !isxdigit(in->next))
                return vk_fail(err, VK_INVALID,
                               "\\u needs four hex digits; write \\\\ for a backslash");
            int32_t digit = take(in);
            *point = *point * 16 + (digit <= '9' ? digit - '0' : tolower(digit) - 'a' + 10);
        }
        break;
    default: break;
    }
    return true;
}

typedef VK_VEC(int32_t) code_points;

/* The caller frees the result. Joins the surrogate pairs of UTF-16 and of \u escapes. */
static char *to_utf8(const code_points *points)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    vk_buf text = {0};
    for (size_t i = 0; i < points->count; i++) {
        int32_t point = points->items[i];
        if (point >> 10 == 0x36 && i + 1 < points->count && points->items[i + 1] >> 10 == 0x37)
            point = 0x10000 + ((point & 0x3ff) << 10 | (points->items[++i] & 0x3ff));
        else if (point >> 11 == 0x1b)
            point = REPLACEMENT;
        int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        vk_buf_put_u8(&text, (uint8_t)(lead[trailing] | point >> 6 * trailing));
        while (trailing--) vk_buf_put_u8(&text, (uint8_t)(0x80 | (point >> 6 * trailing & 0x3f)));
    }
    return vk_buf_take_text(&text);
}

/* Reads a key up to its separator, or a value up to the line's end. NULL on failure. */
static char *take_text(reader *in, bool is_key, vk_error *err)
{
    code_points points = {0};
    size_t kept = 0; /* Blanks at the end are dropped, unless they were escaped. */
    bool ok = true;
    for (skip_continuations(in); ok && !at_line_end(in); skip_continuations(in)) {
        if (is_key && (is_blank(in->next) || in->next == '=' || in->next == ':')) break;
        int32_t point = take(in);
        if (!is_blank(point)) kept = points.count + 1;
        if (point == '\\') ok = take_escape(in, &point, err);
        if (ok && point == 0)
            ok = vk_fail(err, VK_INVALID, "a NUL character; is this a text file?");
        VK_PUSH(&points, point);
    }
    points.count = kept;
    char *text = ok ? to_utf8(&points) : NULL;
    VK_VEC_FREE(&points);
    return text;
}

static bool take_pair(reader *in, vk_conf *conf, vk_error *err)
{
    char *key = take_text(in, true, err);
    if (!key) return false;
    skip_blanks(in);
    if (in->next == '=' || in->next == ':') take(in);
    skip_blanks(in);
    char *value = take_text(in, false, err);
    bool ok = value != NULL;
    if (ok) vk_conf_set(conf, key, value);
    free(value);
    free(key);
    return ok;
}

bool vk_properties_parse(vk_bytes text, vk_conf *conf, vk_error *err)
{
    reader in = {.rest = text, .line = 1};
    detect_encoding(&in);
    for (take(&in); in.next != END; take(&in)) {
        skip_blanks(&in);
        if (in.next == '#' || in.next == '!')
            while (!at_line_end(&in)) take(&in);
        else if (!at_line_end(&in) && !take_pair(&in, conf, err))
            return vk_error_wrap(err, "line %zu", in.line);
    }
    return true;
}

char *vk_properties_decode(vk_bytes text)
{
    reader in = {.rest = text};
    code_points points = {0};
    detect_encoding(&in);
    for (take(&in); in.next != END;) {
        int32_t point = take(&in);
        if (point != BYTE_ORDER_MARK) VK_PUSH(&points, point == NO_BREAK_SPACE ? ' ' : point);
    }
    char *decoded = to_utf8(&points);
    VK_VEC_FREE(&points);
    return decoded;
}

static void write_escaped(const char *text, bool is_key, vk_buf *out)
{
    for (const char *at = text; *at; at++) {
        bool at_edge = is_key || at == text || !at[1];
        bool wide_blank = vk_starts_with(at, "\xc2\xa0") || vk_starts_with(at, "\xef\xbb\xbf");
        if ((uint8_t)*at < ' ') {
            vk_buf_printf(out, "\\u%04x", *at);
            continue;
        }
        if (*at == '\\' || wide_blank || (at_edge && strchr(" =:#!", *at))) vk_buf_puts(out, "\\");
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
static void warn_of_likely_slips(const char *path, const char *key, const char *value)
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
        warn_of_likely_slips(path, entry->key, entry->value);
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
