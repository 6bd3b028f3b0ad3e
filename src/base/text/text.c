#include "base/text/text.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

typedef struct scale {
    const char *suffix;
    int64_t times;
    int64_t over;
} scale;

static const scale time_units[] = {
    {"us", 1, 1000},   {"ms", 1, 1},      {"s", 1000, 1},     {"m", 60000, 1},
    {"min", 60000, 1}, {"h", 3600000, 1}, {"d", 86400000, 1}, {NULL, 0, 0},
};

static const scale size_units[] = {
    {"b", 1, 1},
    {"k", VK_KIB, 1},
    {"kb", VK_KIB, 1},
    {"m", VK_MIB, 1},
    {"mb", VK_MIB, 1},
    {"g", VK_GIB, 1},
    {"gb", VK_GIB, 1},
    {"t", VK_GIB << 10, 1},
    {"tb", VK_GIB << 10, 1},
    {"p", VK_GIB << 20, 1},
    {"pb", VK_GIB << 20, 1},
    {NULL, 0, 0},
};

bool vk_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool vk_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

vk_bytes vk_trim(vk_bytes text)
{
    while (text.size && is_space(text.data[0])) text.data++, text.size--;
    while (text.size && is_space(text.data[text.size - 1])) text.size--;
    return text;
}

char *vk_text_of(vk_bytes bytes)
{
    return vk_strndup((const char *)bytes.data, bytes.size);
}

void vk_split(const char *text, char separator, vk_strings *out)
{
    for (;;) {
        const char *end = strchrnul(text, separator);
        vk_bytes piece = vk_trim((vk_bytes){(const uint8_t *)text, (size_t)(end - text)});
        if (piece.size) VK_PUSH(out, vk_strndup((const char *)piece.data, piece.size));
        if (!*end) return;
        text = end + 1;
    }
}

static bool parse_scaled(const char *text, const scale *units, int64_t bare, int64_t *out)
{
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno || end == text) return false;

    vk_bytes suffix = vk_trim(vk_bytes_of(end));
    if (suffix.size == 0) return !__builtin_mul_overflow(number, bare, out);
    for (; units && units->suffix; units++) {
        if (strlen(units->suffix) == suffix.size &&
            strncasecmp(units->suffix, (const char *)suffix.data, suffix.size) == 0)
            return !__builtin_mul_overflow(number / units->over, units->times, out);
    }
    return false;
}

bool vk_parse_int(const char *text, int64_t *out)
{
    return parse_scaled(text, NULL, 1, out);
}

bool vk_parse_time(const char *text, int64_t unit, int64_t *out)
{
    return parse_scaled(text, time_units, unit, out);
}

bool vk_parse_size(const char *text, int64_t unit, int64_t *out)
{
    return parse_scaled(text, size_units, unit, out) && *out >= 0;
}

bool vk_parse_real(const char *text, double *out)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* glibc allocates nothing. */
    char *end;
    *out = strtod_l(text, &end, plain);
    freelocale(plain);
    return end != text && vk_trim(vk_bytes_of(end)).size == 0 && isfinite(*out);
}

vk_label vk_show_size(int64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t step = 0;
    for (; fabs(amount) >= 1024; step++) amount /= 1024;
    vk_label label;
    snprintf(label.text, sizeof label.text, "%.*f %s", step ? 1 : 0, amount, names[step]);
    return label;
}

vk_label vk_show_time(int64_t ms)
{
    vk_label label;
    if (ms < 1000)
        snprintf(label.text, sizeof label.text, "%" PRId64 " ms", ms);
    else if (ms < 120000)
        snprintf(label.text, sizeof label.text, "%.1f s", (double)ms / 1e3);
    else if (ms < 7200000)
        snprintf(label.text, sizeof label.text, "%.1f min", (double)ms / 6e4);
    else
        snprintf(label.text, sizeof label.text, "%.1f h", (double)ms / 3.6e6);
    return label;
}
