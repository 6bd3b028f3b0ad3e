#include "fs/writable.h"

#include "base/memory/big_endian.h"
#include "base/text/utf8.h"

#include <math.h>
#include <stdio.h>

#define IO "org.apache.hadoop.io."

static const struct {
    const char *class_name;
    uint8_t width; /* Of the number; a VINT or VLONG may take fewer bytes. */
    int8_t map_id; /* Negative if every MapWritable knows it; otherwise ours, and declared. */
} kinds[VK_WRITABLE_KIND_COUNT] = {
    [VK_WRITABLE_NULL] = {IO "NullWritable", 0, -119},
    [VK_WRITABLE_BOOL] = {IO "BooleanWritable", 1, -126},
    [VK_WRITABLE_BYTE] = {IO "ByteWritable", 1, 1},
    [VK_WRITABLE_SHORT] = {IO "ShortWritable", 2, 1},
    [VK_WRITABLE_INT] = {IO "IntWritable", 4, -123},
    [VK_WRITABLE_LONG] = {IO "LongWritable", 8, -122},
    [VK_WRITABLE_VINT] = {IO "VIntWritable", 4, -114},
    [VK_WRITABLE_VLONG] = {IO "VLongWritable", 8, -113},
    [VK_WRITABLE_FLOAT] = {IO "FloatWritable", 4, -124},
    [VK_WRITABLE_DOUBLE] = {IO "DoubleWritable", 8, 1},
    [VK_WRITABLE_TEXT] = {IO "Text", 0, -116},
    [VK_WRITABLE_BYTES] = {IO "BytesWritable", 0, -125},
    [VK_WRITABLE_MAP] = {IO "MapWritable", 0, -121},
};

const char *vk_writable_class(vk_writable_kind kind)
{
    return kinds[kind].class_name;
}

bool vk_writable_kind_of(const char *class_name, vk_writable_kind *kind, vk_error *err)
{
    for (*kind = 0; *kind < VK_WRITABLE_KIND_COUNT; ++*kind)
        if (strcmp(class_name, kinds[*kind].class_name) == 0) return true;
    *kind = VK_WRITABLE_NULL;
    return vk_fail(err, VK_UNSUPPORTED,
                   "the class %s needs Java, which Vonk does not run: it knows Text and the "
                   "Writables for null, booleans, numbers, bytes and maps",
                   class_name);
}

size_t vk_vint_width(uint8_t first)
{
    int lead = first < 0x80 ? first : first - 0x100;
    return (size_t)(lead >= -112 ? 1 : lead >= -120 ? -111 - lead : -119 - lead);
}

static int64_t extend_sign(uint64_t value, size_t width)
{
    return (int64_t)(value << (64 - 8 * width)) >> (64 - 8 * width);
}

int64_t vk_read_vint(vk_cursor *in)
{
    uint8_t first = vk_read_u8(in);
    size_t width = vk_vint_width(first);
    if (width == 1) return extend_sign(first, 1);
    uint64_t magnitude = vk_read_be(in, width - 1);
    return (int64_t)(extend_sign(first, 1) < -120 ? ~magnitude : magnitude);
}

void vk_buf_put_vint(vk_buf *out, int64_t value)
{
    if (value >= -112 && value <= 127) {
        vk_buf_put_u8(out, (uint8_t)value);
        return;
    }
    uint64_t magnitude = value < 0 ? ~(uint64_t)value : (uint64_t)value;
    int width = 8 - __builtin_clzll(magnitude) / 8;
    vk_buf_put_u8(out, (uint8_t)((value < 0 ? -120 : -112) - width));
    vk_buf_put_be(out, magnitude, (size_t)width);
}

static bool is_integer(vk_writable_kind kind)
{
    return kind >= VK_WRITABLE_BYTE && kind <= VK_WRITABLE_VLONG;
}

static bool is_real(vk_writable_kind kind)
{
    return kind == VK_WRITABLE_FLOAT || kind == VK_WRITABLE_DOUBLE;
}

bool vk_writable_convert(vk_writable *value, vk_writable_kind kind, vk_error *err)
{
    bool exact = value->kind == kind;
    if (is_integer(value->kind) && is_integer(kind)) {
        exact = value->whole == extend_sign((uint64_t)value->whole, kinds[kind].width);
    } else if (is_integer(value->kind) && kind == VK_WRITABLE_DOUBLE) {
        exact = value->whole >= -((int64_t)1 << 53) && value->whole <= (int64_t)1 << 53;
        if (exact) value->real = (double)value->whole;
    } else if (is_real(value->kind) && is_real(kind)) {
        exact = kind == VK_WRITABLE_DOUBLE || isnan(value->real) ||
                (double)(float)value->real == value->real;
    }
    if (!exact)
        return vk_fail(err, VK_INVALID, "this %s cannot be written as a %s without loss",
                       kinds[value->kind].class_name, kinds[kind].class_name);
    value->kind = kind;
    return true;
}

static void encode_map(const vk_writable *map, vk_buf *out)
{
    uint8_t ids[VK_WRITABLE_KIND_COUNT] = {0}, declared = 0;
    size_t declared_at = out->size;
    vk_buf_put_u8(out, 0);
    for (size_t i = 0; i < 2 * map->map.pairs; i++) {
        vk_writable_kind kind = map->map.items[i].kind;
        if (kinds[kind].map_id < 0) ids[kind] = (uint8_t)kinds[kind].map_id;
        if (ids[kind]) continue;
        out->data[declared_at] = ids[kind] = ++declared;
        vk_buf_put_u8(out, declared);
        vk_buf_put_be(out, strlen(kinds[kind].class_name), 2);
        vk_buf_puts(out, kinds[kind].class_name);
    }
    vk_buf_put_be(out, map->map.pairs, 4);
    for (size_t i = 0; i < 2 * map->map.pairs; i++) {
        vk_buf_put_u8(out, ids[map->map.items[i].kind]);
        vk_writable_encode(&map->map.items[i], out);
    }
}

void vk_writable_encode(const vk_writable *value, vk_buf *out)
{
    switch (value->kind) {
    case VK_WRITABLE_NULL: break;
    case VK_WRITABLE_VINT:
    case VK_WRITABLE_VLONG: vk_buf_put_vint(out, value->whole); break;
    case VK_WRITABLE_FLOAT: {
        float narrow = (float)value->real;
        uint32_t bits;
        memcpy(&bits, &narrow, sizeof bits);
        vk_buf_put_be(out, bits, sizeof bits);
        break;
    }
    case VK_WRITABLE_TEXT:
        vk_buf_put_vint(out, (int64_t)value->bytes.size);
        vk_buf_put(out, value->bytes.data, value->bytes.size);
        break;
    case VK_WRITABLE_BYTES:
        vk_buf_put_be(out, value->bytes.size, 4);
        vk_buf_put(out, value->bytes.data, value->bytes.size);
        break;
    case VK_WRITABLE_MAP: encode_map(value, out); break;
    default: /* A DOUBLE's bits are in `whole` too. */
        vk_buf_put_be(out, (uint64_t)value->whole, kinds[value->kind].width);
    }
}

typedef struct decoder {
    vk_cursor in;
    vk_arena *arena;
    int depth;
} decoder;

static bool decode(decoder *self, vk_writable_kind kind, vk_writable *out, vk_error *err);

/* Fills `by_id` with one more than the kind of each id that a map may use. */
static bool decode_map_classes(decoder *self, uint8_t by_id[256], vk_error *err)
{
    for (size_t kind = 0; kind < VK_WRITABLE_KIND_COUNT; kind++)
        if (kinds[kind].map_id < 0) by_id[(uint8_t)kinds[kind].map_id] = (uint8_t)(kind + 1);
    for (int left = vk_read_u8(&self->in); left > 0; left--) {
        uint8_t id = vk_read_u8(&self->in);
        vk_bytes name = vk_read_raw(&self->in, vk_read_be(&self->in, 2));
        if (self->in.failed) break;
        vk_writable_kind kind;
        if (!vk_writable_kind_of(vk_arena_text(self->arena, (const char *)name.data, name.size),
                                 &kind, err))
            return false;
        by_id[id] = (uint8_t)(kind + 1);
    }
    return true;
}

static bool decode_map(decoder *self, vk_writable *out, vk_error *err)
{
    uint8_t by_id[256] = {0};
    if (self->depth == VK_WRITABLE_MAX_DEPTH)
        return vk_fail(err, VK_LIMIT, "maps are nested more than %d deep", VK_WRITABLE_MAX_DEPTH);
    if (!decode_map_classes(self, by_id, err)) return false;
    size_t pairs = vk_read_be(&self->in, 4);
    if (pairs > self->in.left / 2) vk_cursor_fail(&self->in);
    if (self->in.failed) return true;
    vk_writable *items = vk_arena_alloc(self->arena, 2 * pairs * sizeof *items);
    self->depth++;
    for (size_t i = 0; i < 2 * pairs; i++) {
        uint8_t known = by_id[vk_read_u8(&self->in)];
        if (self->in.failed) break;
        if (!known)
            return vk_fail(err, VK_UNSUPPORTED, "a MapWritable holds a class that needs Java");
        if (!decode(self, (vk_writable_kind)(known - 1), &items[i], err)) return false;
    }
    self->depth--;
    out->map.items = items;
    out->map.pairs = pairs;
    return true;
}

static vk_bytes decode_text(decoder *self)
{
    vk_buf room = {0};
    vk_bytes text = vk_read_raw(&self->in, (size_t)vk_read_vint(&self->in));
    text = vk_utf8_repaired(text, &room);
    if (!room.data) return text;
    text.data = (const uint8_t *)vk_arena_text(self->arena, (const char *)text.data, text.size);
    vk_buf_free(&room);
    return text;
}

/* Damage shows in the cursor, rather than in the result. */
static bool decode(decoder *self, vk_writable_kind kind, vk_writable *out, vk_error *err)
{
    vk_cursor *in = &self->in;
    *out = (vk_writable){.kind = kind};
    switch (kind) {
    case VK_WRITABLE_NULL: break;
    case VK_WRITABLE_BOOL: out->whole = vk_read_u8(in) != 0; break;
    case VK_WRITABLE_VINT:
    case VK_WRITABLE_VLONG: out->whole = vk_read_vint(in); break;
    case VK_WRITABLE_FLOAT: {
        uint32_t bits = (uint32_t)vk_read_be(in, sizeof bits);
        float narrow;
        memcpy(&narrow, &bits, sizeof narrow);
        out->real = narrow;
        break;
    }
    case VK_WRITABLE_TEXT: out->bytes = decode_text(self); break;
    case VK_WRITABLE_BYTES: out->bytes = vk_read_raw(in, vk_read_be(in, 4)); break;
    case VK_WRITABLE_MAP: return decode_map(self, out, err);
    default: out->whole = extend_sign(vk_read_be(in, kinds[kind].width), kinds[kind].width);
    }
    return true;
}

bool vk_writable_decode(vk_writable_kind kind, vk_bytes bytes, vk_arena *arena, vk_writable *out,
                        vk_error *err)
{
    decoder self = {vk_cursor_over(bytes), arena, 0};
    if (!decode(&self, kind, out, err)) return false;
    if (!self.in.failed && !self.in.left) return true;
    return vk_fail(err, VK_CORRUPT, "a record is not a valid %s", kinds[kind].class_name);
}

/* The fewest digits that give a finite `value` back. Returns the first one's power of ten. */
static int shortest_digits(double value, bool narrow, char digits[32])
{
    char text[32];
    for (int precision = 1; precision < 17; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, value);
        if (narrow ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value) break;
    }
    size_t count = 0;
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') digits[count++] = *at;
    while (count > 1 && digits[count - 1] == '0') count--;
    digits[count] = '\0';
    return (int)strtol(at + 1, NULL, 10);
}

static void print_real(double value, bool narrow, vk_buf *out)
{
    if (signbit(value) && !isnan(value)) vk_buf_put_u8(out, '-');
    if (!isfinite(value)) {
        vk_buf_puts(out, isnan(value) ? "NaN" : "Infinity");
        return;
    }
    char digits[32];
    int power = shortest_digits(fabs(value), narrow, digits), count = (int)strlen(digits);
    if (power < -3 || power >= 7)
        vk_buf_printf(out, "%c.%sE%d", digits[0], count > 1 ? digits + 1 : "0", power);
    else if (power < 0)
        vk_buf_printf(out, "0.%.*s%s", -power - 1, "00", digits);
    else if (count > power + 1)
        vk_buf_printf(out, "%.*s.%s", power + 1, digits, digits + power + 1);
    else
        vk_buf_printf(out, "%s%.*s.0", digits, power + 1 - count, "000000");
}

void vk_writable_print(const vk_writable *value, vk_buf *out)
{
    switch (value->kind) {
    case VK_WRITABLE_NULL: vk_buf_puts(out, "(null)"); break;
    case VK_WRITABLE_BOOL: vk_buf_puts(out, value->whole ? "true" : "false"); break;
    case VK_WRITABLE_FLOAT:
    case VK_WRITABLE_DOUBLE: print_real(value->real, value->kind == VK_WRITABLE_FLOAT, out); break;
    case VK_WRITABLE_TEXT: vk_buf_put(out, value->bytes.data, value->bytes.size); break;
    case VK_WRITABLE_BYTES:
        for (size_t i = 0; i < value->bytes.size; i++)
            vk_buf_printf(out, i ? " %02x" : "%02x", value->bytes.data[i]);
        break;
    case VK_WRITABLE_MAP:
        vk_buf_put_u8(out, '{');
        for (size_t i = 0; i < 2 * value->map.pairs; i++) {
            if (i) vk_buf_puts(out, i % 2 ? "=" : ", ");
            vk_writable_print(&value->map.items[i], out);
        }
        vk_buf_put_u8(out, '}');
        break;
    default: vk_buf_printf(out, "%lld", (long long)value->whole);
    }
}
