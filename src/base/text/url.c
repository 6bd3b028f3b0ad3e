#include "base/text/url.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

static vk_bytes between(const char *from, const char *to)
{
    return (vk_bytes){(const uint8_t *)from, (size_t)(to - from)};
}

static size_t scheme_length(const char *text)
{
    size_t length = 0;
    if (!isalpha((unsigned char)*text)) return 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("+-.", text[length])))
        length++;
    return text[length] == ':' && text[length + 1] == '/' ? length : 0;
}

vk_url vk_url_parse(const char *text)
{
    size_t scheme = scheme_length(text);
    const char *start = scheme ? text + scheme + 1 : text;
    if (scheme && start[1] == '/') start += 2;
    const char *path = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(path - start)), *host = at ? at + 1 : start;
    const char *host_end = memchr(host, *host == '[' ? ']' : ':', (size_t)(path - host));
    return (vk_url){
        .scheme = between(text, text + scheme),
        .authority = between(start, path),
        .address = between(host, path),
        .host = between(host, host_end ? host_end + (*host == '[') : path),
        .path = path,
    };
}

bool vk_url_has_scheme(const char *text, const char *scheme)
{
    size_t length = scheme_length(text);
    return length == strlen(scheme) && strncasecmp(text, scheme, length) == 0;
}

bool vk_url_is_http(const char *text)
{
    return vk_url_has_scheme(text, "http") || vk_url_has_scheme(text, "https");
}

void vk_url_escape(vk_buf *out, const char *text, const char *keep)
{
    for (; *text; text++) {
        uint8_t byte = (uint8_t)*text;
        if (byte < 0x80 && (isalnum(byte) || strchr("-._~", byte) || (keep && strchr(keep, byte))))
            vk_buf_put_u8(out, byte);
        else
            vk_buf_printf(out, "%%%02X", byte);
    }
}

void vk_url_add_query(vk_buf *out, const char *const *pairs)
{
    for (; *pairs; pairs += 2) {
        if (!pairs[1]) continue;
        vk_buf_printf(out, "%s%s=", out->size ? "&" : "", pairs[0]);
        vk_url_escape(out, pairs[1], NULL);
    }
}

vk_url_label vk_url_show(const char *url)
{
    vk_url parts = vk_url_parse(url);
    const char *shown = (const char *)parts.address.data;
    vk_url_label label;
    snprintf(label.text, sizeof label.text, "%.*s%.*s",
             (int)((const char *)parts.authority.data - url), url, (int)strcspn(shown, "?#"),
             shown);
    return label;
}
