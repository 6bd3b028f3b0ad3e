#include "base/io/charset.h"

#include "base/text/utf8.h"

#include <errno.h>
#include <iconv.h>

enum { LONGEST_CHARACTER = 4 };

typedef struct charset_source {
    vk_source source;
    const char *charset;
    iconv_t converter; /* NULL if the system lacks it. */
    vk_window in;
    vk_buf out;
    size_t given; /* Of `out`. */
} charset_source;

const char *vk_charset_of_bom(vk_bytes start)
{
    const uint8_t *at = start.data;
    if (start.size >= 4 &&
        (memcmp(at, "\xff\xfe\0\0", 4) == 0 || memcmp(at, "\0\0\xfe\xff", 4) == 0))
        return "UTF-32";
    if (start.size >= 2 && (memcmp(at, "\xff\xfe", 2) == 0 || memcmp(at, "\xfe\xff", 2) == 0))
        return "UTF-16";
    return NULL;
}

/* Converts what is in view, which is not empty, as far as its first fault. */
static bool convert(charset_source *self, vk_error *err)
{
    if (!self->converter)
        return vk_fail(err, VK_UNSUPPORTED, "this system's iconv cannot read %s", self->charset);
    vk_bytes view = vk_window_view(&self->in);
    size_t left = view.size, room = view.size * 2;
    char *from = (char *)view.data, *to = (char *)vk_buf_reserve(&self->out, room);
    bool invalid =
        iconv(self->converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ;
    self->out.size = (size_t)((uint8_t *)to - self->out.data);
    if (invalid) {
        vk_buf_puts(&self->out, VK_UTF8_REPLACEMENT);
        left -= strstr(self->charset, "32") ? 4 : 2;
    }
    self->in.used += view.size - left;
    return left < view.size || vk_fail(err, VK_CORRUPT, "the %s text is cut short", self->charset);
}

static ssize_t charset_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    charset_source *self = (charset_source *)source;
    while (self->given == self->out.size) {
        self->given = self->out.size = 0;
        if (vk_window_need(&self->in, LONGEST_CHARACTER, err) < 0) return -1;
        if (!vk_window_view(&self->in).size) return 0;
        if (!convert(self, err)) return -1;
    }
    size = VK_MIN(size, self->out.size - self->given);
    memcpy(into, self->out.data + self->given, size);
    self->given += size;
    return (ssize_t)size;
}

static void charset_close(vk_source *source)
{
    charset_source *self = (charset_source *)source;
    if (self->converter) iconv_close(self->converter);
    vk_source_close(self->in.source);
    vk_buf_free(&self->in.held);
    vk_buf_free(&self->out);
    free(self);
}

vk_source *vk_charset_source(const char *charset, vk_source *encoded)
{
    iconv_t converter = iconv_open("UTF-8", charset);
    charset_source *self = VK_NEW(charset_source);
    *self = (charset_source){{charset_read, charset_close},
                             charset,
                             (intptr_t)converter == -1 ? NULL : converter,
                             {encoded}};
    return &self->source;
}

bool vk_charset_decode(const char *charset, vk_bytes encoded, vk_buf *out, vk_error *err)
{
    vk_source *source = vk_charset_source(charset, vk_source_over(encoded));
    bool ok = vk_source_drain(source, encoded.size * 2, out, err);
    vk_source_close(source);
    return ok;
}
