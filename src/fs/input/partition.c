/* Reads a partition: one split after another, each with the reader of the format. */
#include "fs/input/reader.h"

#include "base/log.h"
#include "fs/fs.h"

enum {
    ENCODING_VERSION = 4,
    FIRST_OVERRUN = 4 << 10, /* Past the split's end, for its last record. */
    MAX_OVERRUN = 64 << 20,
};

struct vk_input {
    vk_reader *reader; /* Between splits, `idle`. */
    vk_reading reading;
    uint8_t *encoded;
    vk_cursor splits;
    int64_t entries, offset; /* How many of this split were given, and where the latest is. */
    vk_arena decoded;
    vk_error failure; /* The caller hears of it only if it is not ignored. */
};

void vk_layout_encode(const vk_input_layout *layout, vk_buf *out)
{
    vk_buf_put_u8(out, ENCODING_VERSION);
    vk_buf_put_varint(out, layout->format);
    vk_buf_put_bytes(out, layout->delimiter);
    vk_buf_put_u8(out, layout->key_separator);
    vk_buf_put_varint(out, (uint64_t)layout->record_length);
    vk_buf_put_varint(out, (uint64_t)layout->line_limit);
    vk_buf_put_u8(out, layout->key_is_index);
    vk_buf_put_u8(out, layout->ignore_missing);
    vk_buf_put_u8(out, layout->ignore_corrupt);
    vk_buf_put_u8(out, layout->allows_binary);
}

static void decode_layout(vk_cursor *in, vk_input_layout *layout)
{
    if (vk_read_u8(in) != ENCODING_VERSION) vk_cursor_fail(in);
    layout->format = (vk_input_format)vk_read_at_most(in, VK_INPUT_FORMAT_COUNT - 1);
    layout->delimiter = vk_read_bytes(in);
    layout->key_separator = vk_read_u8(in);
    layout->record_length = (int64_t)vk_read_at_most(in, VK_INPUT_MAX_ENTRY);
    layout->line_limit = (int64_t)vk_read_at_most(in, INT64_MAX);
    layout->key_is_index = vk_read_u8(in);
    layout->ignore_missing = vk_read_u8(in);
    layout->ignore_corrupt = vk_read_u8(in);
    layout->allows_binary = vk_read_u8(in);
    if (layout->format == VK_INPUT_FIXED_RECORDS && !layout->record_length) vk_cursor_fail(in);
}

void vk_file_split_encode(const vk_file_split *split, vk_buf *out)
{
    vk_buf_put_string(out, split->path);
    vk_buf_put_varint(out, (uint64_t)split->file_size);
    vk_buf_put_varint(out, (uint64_t)split->end);
    vk_buf_put_varint(out, (uint64_t)split->start);
    vk_file_version_encode(&split->file_version, out);
}

static void decode_split(vk_cursor *in, vk_file_split *split)
{
    split->path = vk_read_string(in);
    split->file_size = (int64_t)vk_read_at_most(in, INT64_MAX / 16);
    split->end = (int64_t)vk_read_at_most(in, (uint64_t)split->file_size);
    split->start = (int64_t)vk_read_at_most(in, (uint64_t)split->end);
    split->file_version = vk_file_version_decode(in);
}

/* Reads a file as a series of ranges. A remote store would otherwise send the whole rest of the
 * file after a reader that wants a few more bytes, and the connection could not be used again. */
typedef struct split_source {
    vk_source source;
    vk_reading *reading;
    vk_source *range;
    int64_t offset, range_end, overrun;
} split_source;

static bool open_range(split_source *self, vk_error *err)
{
    const vk_file_split *split = &self->reading->split;
    /* A reader that starts before its split is after the file's header. */
    self->range_end =
        (self->offset < split->start ? self->offset : VK_MAX(self->offset, split->end)) +
        self->overrun;
    self->overrun = VK_MIN(self->overrun * 16, MAX_OVERRUN);
    vk_source_close(self->range);
    vk_file_info file = {(char *)split->path, split->file_size, .version = split->file_version};
    self->range = vk_fs_open_listed(self->reading->conf, &file, self->offset,
                                    self->range_end - self->offset, err);
    return self->range != NULL;
}

static ssize_t split_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    split_source *self = (split_source *)source;
    bool open = (self->range && self->offset < self->range_end) || open_range(self, err);
    ssize_t got = open ? self->range->read(self->range, into, size, err) : -1;
    self->reading->storage_failed = got < 0;
    if (got > 0) {
        self->offset += got;
        self->reading->bytes_read += got;
    }
    return got;
}

static void split_close(vk_source *source)
{
    vk_source_close(((split_source *)source)->range);
    free(source);
}

vk_source *vk_reading_source(vk_reading *reading, int64_t offset)
{
    split_source *self = VK_NEW(split_source);
    *self = (split_source){{split_read, split_close}, reading, NULL, offset, 0, FIRST_OVERRUN};
    return &self->source;
}

vk_source *vk_reading_unpacked(vk_reading *reading, vk_codec codec, int64_t offset, int64_t *end)
{
    vk_source *packed = vk_reading_source(reading, offset);
    *end = codec == VK_CODEC_NONE ? reading->split.end : INT64_MAX;
    return codec == VK_CODEC_BZIP2 ? vk_bzip2_split_source(packed, &reading->split, end)
                                   : vk_codec_source(codec, packed);
}

static int idle_next(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    (void)reader, (void)entry, (void)err;
    return 0;
}

static void idle_close(vk_reader *reader)
{
    (void)reader;
}

static vk_reader idle = {idle_next, idle_close};

static vk_reader *open_reader(vk_reading *reading, vk_error *err)
{
    switch (reading->layout.format) {
    case VK_INPUT_WHOLE_TEXT:
    case VK_INPUT_WHOLE_BINARY: return vk_whole_file_reader(reading, err);
    case VK_INPUT_FIXED_RECORDS: return vk_fixed_record_reader(reading, err);
    case VK_INPUT_SEQUENCE:
    case VK_INPUT_PICKLES: return vk_sequence_reader(reading, err);
    default: return vk_line_reader(reading, err);
    }
}

vk_input *vk_input_open(const vk_conf *conf, vk_bytes partition, vk_error *err)
{
    vk_input *input = VK_NEW(vk_input);
    input->reader = &idle;
    input->reading.conf = conf;
    input->encoded = vk_memdup(partition.data, partition.size);
    input->splits = vk_cursor_over((vk_bytes){input->encoded, partition.size});
    decode_layout(&input->splits, &input->reading.layout);
    vk_cursor check = input->splits;
    while (check.left) decode_split(&check, &input->reading.split);
    if (!check.failed) return input;
    vk_input_close(input);
    vk_fail(err, VK_CORRUPT, "the description of an input partition is damaged");
    return NULL;
}

/* Names the file in the error. True if the settings say to carry on with the next split. */
static bool is_ignored(const vk_reading *reading, vk_error *err)
{
    if (!reading->storage_failed) vk_error_wrap(err, "cannot read %s", reading->split.path);
    bool ignored = (err->code == VK_NOT_FOUND && reading->layout.ignore_missing) ||
                   (err->code == VK_CORRUPT && reading->layout.ignore_corrupt);
    if (ignored) vk_log(VK_LOG_WARN, "skipping the rest of a file: %s", err->message);
    return ignored;
}

static __attribute__((noinline)) int next_split(vk_input *input, int found, vk_input_entry *entry,
                                                vk_error *err)
{
    vk_error *own = &input->failure;
    while (found <= 0) {
        input->reader->close(input->reader);
        input->reader = &idle;
        if (found < 0 && !vk_error_unless(is_ignored(&input->reading, own), own, err)) return -1;
        if (!input->splits.left) return 0;
        decode_split(&input->splits, &input->reading.split);
        input->reading.storage_failed = false;
        input->entries = 0;
        vk_reader *reader = open_reader(&input->reading, own);
        if (reader) input->reader = reader;
        found = reader ? reader->next(reader, entry, own) : -1;
    }
    return 1;
}

int vk_input_next(vk_input *input, vk_input_entry *entry, vk_error *err)
{
    int found = input->reader->next(input->reader, entry, &input->failure);
    if (VK_UNLIKELY(found <= 0) && (found = next_split(input, found, entry, err)) <= 0)
        return found;
    input->entries++;
    input->offset = entry->offset;
    return 1;
}

bool vk_input_describe_entry(const vk_input *input, vk_buf *out)
{
    if (input->reader == &idle) return false;
    const vk_input_layout *layout = &input->reading.layout;
    const vk_file_split *split = &input->reading.split;
    bool is_line = layout->format <= VK_INPUT_SQL_LINES && !layout->delimiter.size;
    /* A later split does not know how many lines came before it. */
    if (is_line && split->start == 0 && !layout->line_limit)
        vk_buf_printf(out, "line %lld of ", (long long)input->entries);
    else if (layout->format == VK_INPUT_SEQUENCE || layout->format == VK_INPUT_PICKLES)
        vk_buf_printf(out, "a record near byte %lld of ", (long long)input->offset);
    else if (layout->format != VK_INPUT_WHOLE_TEXT && layout->format != VK_INPUT_WHOLE_BINARY)
        vk_buf_printf(out, "the %s at byte %lld of ", is_line ? "line" : "record",
                      (long long)input->offset);
    vk_buf_puts(out, split->path);
    return true;
}

size_t vk_input_pass(vk_input *input)
{
    return input->reader->pass ? input->reader->pass(input->reader) : 0;
}

bool vk_input_decode(vk_input *input, const vk_input_entry *entry, vk_writable *key,
                     vk_writable *value, vk_error *err)
{
    const vk_input_layout *layout = &input->reading.layout;
    *key = (vk_writable){VK_WRITABLE_TEXT, .bytes = entry->key};
    *value = (vk_writable){VK_WRITABLE_TEXT, .bytes = entry->value};
    switch (layout->format) {
    case VK_INPUT_LINES:
    case VK_INPUT_SQL_LINES: *key = (vk_writable){VK_WRITABLE_LONG, .whole = entry->offset}; break;
    case VK_INPUT_FIXED_RECORDS:
        key->kind = VK_WRITABLE_LONG;
        key->whole = entry->offset / (layout->key_is_index ? layout->record_length : 1);
        value->kind = VK_WRITABLE_BYTES;
        break;
    case VK_INPUT_PICKLES:
        key->kind = VK_WRITABLE_NULL;
        value->kind = VK_WRITABLE_BYTES;
        break;
    case VK_INPUT_WHOLE_BINARY: value->kind = VK_WRITABLE_BYTES; break;
    case VK_INPUT_SEQUENCE:
        vk_arena_reset(&input->decoded);
        if (vk_writable_decode(input->reader->key_kind, entry->key, &input->decoded, key, err) &&
            vk_writable_decode(input->reader->value_kind, entry->value, &input->decoded, value,
                               err))
            break;
        return vk_error_wrap(err, "cannot read %s", input->reading.split.path);
    default: break;
    }
    return true;
}

int64_t vk_input_bytes_read(const vk_input *input)
{
    return input->reading.bytes_read;
}

void vk_input_close(vk_input *input)
{
    if (!input) return;
    input->reader->close(input->reader);
    vk_arena_free(&input->decoded);
    free(input->encoded);
    free(input);
}
