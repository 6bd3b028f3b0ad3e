#include "fs/input/text.h"

#include "base/io/charset.h"
#include "base/log.h"
#include "base/text/utf8.h"
#include "fs/magic.h"

enum { HEAD_SIZE = 512, LONGEST_CHARACTER = 4 };

/* A source whose first bytes have been looked at. */
typedef struct peeked_source {
    vk_source source;
    vk_window in;
    vk_error failure; /* Of the look, held back until the bytes before it have been read. */
} peeked_source;

static ssize_t peeked_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    peeked_source *self = (peeked_source *)source;
    vk_bytes view = vk_window_view(&self->in);
    if (view.size) {
        size = VK_MIN(size, view.size);
        memcpy(into, view.data, size);
        self->in.used += size;
        return (ssize_t)size;
    }
    if (!vk_error_unless(!self->failure.code, &self->failure, err)) return -1;
    return self->in.source->read(self->in.source, into, size, err);
}

static void peeked_close(vk_source *source)
{
    peeked_source *self = (peeked_source *)source;
    vk_source_close(self->in.source);
    vk_buf_free(&self->in.held);
    free(self);
}

static peeked_source *peek(vk_source *source)
{
    peeked_source *self = VK_NEW(peeked_source);
    *self = (peeked_source){{peeked_read, peeked_close}, {source}};
    vk_window_need(&self->in, HEAD_SIZE, &self->failure);
    return self;
}

static bool has_control_byte(vk_bytes head)
{
    for (size_t at = 0; at < head.size; at++)
        if (head.data[at] < ' ' && !strchr("\t\n\f\r", head.data[at])) return true;
    return false;
}

/* Some formats begin with plain letters, as a text may too, even one in Latin-1 or with Hive's
 * separators. The head may end in mid-character. */
static bool is_binary(vk_bytes head)
{
    size_t cut = head.size == HEAD_SIZE ? LONGEST_CHARACTER - 1 : 0;
    return memchr(head.data, 0, head.size) ||
           (vk_utf8_prefix(head) + cut < head.size && has_control_byte(head));
}

/* Latin text shows by a zero in every second byte, or in three of four. */
static const char *unmarked_charset(vk_bytes head)
{
    static const struct {
        const char *zeros, *charset;
    } forms[] = {
        {"x0x0", "UTF-16LE"}, {"0x0x", "UTF-16BE"}, {"x000", "UTF-32LE"}, {"000x", "UTF-32BE"}};
    for (size_t i = 0; head.size >= 4 && i < VK_COUNT(forms); i++) {
        bool fits = true;
        for (size_t at = 0; at < VK_MIN(head.size, 16); at++)
            fits = fits && !head.data[at] == (forms[i].zeros[at % 4] == '0');
        if (fits) return forms[i].charset;
    }
    return NULL;
}

static bool check_is_text(vk_bytes head, vk_bytes delimiter, vk_error *err)
{
    vk_magic magic = vk_magic_of(head);
    if (magic.name && is_binary(head)) {
        if (magic.codec)
            return vk_fail(err, VK_CORRUPT,
                           "it is %s data, not text: input is unpacked only if its name ends in %s",
                           magic.name, vk_codec_extension(magic.codec));
        return vk_fail(err, VK_CORRUPT, "it is %s data, not text; binaryFiles gives its bytes",
                       magic.name);
    }
    const char *charset = unmarked_charset(head);
    return !charset || (delimiter.size && memchr(delimiter.data, 0, delimiter.size)) ||
           vk_fail(err, VK_CORRUPT,
                   "it looks like %s text, but has no byte order mark to say so: convert it with "
                   "`iconv -f %s -t UTF-8`, or read it with binaryFiles",
                   charset, charset);
}

static vk_source *whole_file(vk_reading *reading, vk_codec codec)
{
    return vk_codec_source(codec, vk_reading_source(reading, 0));
}

vk_source *vk_reading_text(vk_reading *reading, int64_t *end, vk_error *err)
{
    vk_file_split *split = &reading->split;
    vk_codec codec = vk_codec_of_path(split->path);
    bool first = split->start == 0;
    int64_t counted = reading->bytes_read;
    peeked_source *start =
        peek(first ? vk_reading_unpacked(reading, codec, 0, end) : whole_file(reading, codec));
    vk_bytes head = vk_window_view(&start->in);
    head.size = VK_MIN(head.size, HEAD_SIZE);
    const char *charset = vk_charset_of_bom(head);
    /* Damage at the start of a file is for its first split to report. */
    bool ok = vk_error_unless(first || !reading->storage_failed, &start->failure, err) &&
              (charset || reading->layout.allows_binary ||
               check_is_text(head, reading->layout.delimiter, err));
    if (ok && first && !charset) return &start->source;

    peeked_close(&start->source);
    reading->bytes_read = counted;
    if (!ok) return NULL;
    if (!charset) return vk_reading_unpacked(reading, codec, split->start, end);
    *end = INT64_MAX;
    if (!first) return vk_source_over((vk_bytes){0});
    split->end = split->file_size;
    return vk_charset_source(charset, whole_file(reading, codec));
}

vk_bytes vk_utf8_of_file(vk_bytes text, const char *path, vk_buf *room)
{
    bool warned = room->size != 0;
    vk_bytes valid = vk_utf8_repaired(text, room);
    if (valid.data != text.data && !warned)
        vk_log(VK_LOG_WARN,
               "%s has bytes that are not UTF-8, which are read as U+FFFD: if it is in another "
               "encoding, convert it with iconv, or read it with binaryFiles",
               path);
    return valid;
}
