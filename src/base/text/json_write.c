#include "base/text/json.h"

#include <math.h>
#include <stdio.h>

static inline bool is_plain(uint8_t byte)
{
    return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
}

/* Writes the character that starts `text`, and returns its length. */
static size_t put_special(vk_buf *out, vk_bytes text)
{
    uint8_t byte = text.data[0];
    size_t length = vk_utf8_length(text);
    const char *named = byte ? strchr("\"\"\\\\\nn\rr\tt", byte) : NULL;
    if (length == 0)
        vk_buf_puts(out, "\xef\xbf\xbd");
    else if (length == 2 && byte == 0xc2 && text.data[1] < 0xa0) /* Terminals obey these. */
        vk_buf_printf(out, "\\u%04x", text.data[1]);
    else if (length > 1)
        vk_buf_put(out, text.data, length);
    else if (named)
        vk_buf_put(out, (char[]){'\\', named[1]}, 2);
    else
        vk_buf_printf(out, "\\u%04x", byte);
    return length ? length : 1;
}

static void put_quoted(vk_buf *out, vk_bytes text)
{
    vk_buf_put_u8(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t start = at;
        while (at < text.size && is_plain(text.data[at])) at++;
        vk_buf_put(out, text.data + start, at - start);
        if (at < text.size) at += put_special(out, (vk_bytes){text.data + at, text.size - at});
    }
    vk_buf_put_u8(out, '"');
}

static vk_buf *start_value(vk_json_writer *json, const char *key)
{
    if (json->after_value) vk_buf_put_u8(json->out, ',');
    json->after_value = true;
    if (key) {
        put_quoted(json->out, vk_bytes_of(key));
        vk_buf_put_u8(json->out, ':');
    }
    return json->out;
}

void vk_json_begin_object(vk_json_writer *json, const char *key)
{
    vk_buf_put_u8(start_value(json, key), '{');
    json->after_value = false;
}

void vk_json_end_object(vk_json_writer *json)
{
    vk_buf_put_u8(json->out, '}');
    json->after_value = true;
}

void vk_json_begin_array(vk_json_writer *json, const char *key)
{
    vk_buf_put_u8(start_value(json, key), '[');
    json->after_value = false;
}

void vk_json_end_array(vk_json_writer *json)
{
    vk_buf_put_u8(json->out, ']');
    json->after_value = true;
}

void vk_json_put_raw(vk_json_writer *json, const char *key, vk_bytes valid)
{
    vk_buf_put(start_value(json, key), valid.data, valid.size);
}

void vk_json_put_null(vk_json_writer *json, const char *key)
{
    vk_buf_puts(start_value(json, key), "null");
}

void vk_json_put_bool(vk_json_writer *json, const char *key, bool value)
{
    vk_buf_puts(start_value(json, key), value ? "true" : "false");
}

void vk_json_put_int(vk_json_writer *json, const char *key, int64_t value)
{
    char digits[20];
    char *end = digits + sizeof digits, *at = end;
    uint64_t left = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        *--at = (char)('0' + left % 10);
        left /= 10;
    } while (left);
    if (value < 0) *--at = '-';
    vk_buf_put(start_value(json, key), at, (size_t)(end - at));
}

void vk_json_put_real(vk_json_writer *json, const char *key, double value)
{
    if (!isfinite(value)) {
        vk_json_put_null(json, key);
        return;
    }
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value) break;
    }
    char *comma = strchr(text, ','); /* The host program's locale may write 1,5. */
    if (comma) *comma = '.';
    vk_buf *out = start_value(json, key);
    vk_buf_puts(out, text);
    if (!strpbrk(text, ".e")) vk_buf_puts(out, ".0");
}

void vk_json_put_bytes(vk_json_writer *json, const char *key, vk_bytes text)
{
    put_quoted(start_value(json, key), text);
}

void vk_json_put_text(vk_json_writer *json, const char *key, const char *text)
{
    if (text)
        vk_json_put_bytes(json, key, vk_bytes_of(text));
    else
        vk_json_put_null(json, key);
}

void vk_json_put_optional(vk_json_writer *json, const char *key, const char *text)
{
    if (text) vk_json_put_text(json, key, text);
}

void vk_json_put_format(vk_json_writer *json, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vk_vformat(format, arguments);
    va_end(arguments);
    vk_json_put_text(json, key, text);
    free(text);
}

void vk_json_put_tree(vk_json_writer *json, const char *key, const vk_json *value)
{
    switch (value ? value->type : VK_JSON_NULL) {
    case VK_JSON_NULL: vk_json_put_null(json, key); break;
    case VK_JSON_BOOL: vk_json_put_bool(json, key, value->boolean); break;
    case VK_JSON_INT: vk_json_put_int(json, key, value->whole); break;
    case VK_JSON_REAL: vk_json_put_real(json, key, value->real); break;
    case VK_JSON_TEXT:
        vk_json_put_bytes(json, key, (vk_bytes){(const uint8_t *)value->text, value->size});
        break;
    case VK_JSON_ARRAY:
        vk_json_begin_array(json, key);
        VK_JSON_EACH (item, value) vk_json_put_tree(json, NULL, item);
        vk_json_end_array(json);
        break;
    case VK_JSON_OBJECT:
        vk_json_begin_object(json, key);
        VK_JSON_EACH (member, value) vk_json_put_tree(json, member->key, member);
        vk_json_end_object(json);
        break;
    }
}
