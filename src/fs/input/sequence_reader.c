/* Reads from the first sync mark in a split to the first one after it. */
#include "fs/input/reader.h"

#include "base/memory/big_endian.h"
#include "fs/sequence.h"

enum { SYNC_ENTRY = 4 + VK_SYNC_SIZE, MAX_NAME = 1 << 20 };

typedef struct sequence_reader {
    vk_reader reader;
    vk_reading *reading;
    vk_window in;
    int64_t offset; /* Of the window's view. */
    bool finished, in_blocks;
    vk_codec codec;
    uint8_t sync_entry[SYNC_ENTRY];
    int64_t block_records;
    vk_buf unpacked[VK_BLOCK_BUFFERS];
    vk_cursor block[VK_BLOCK_BUFFERS];
    vk_cursor pickles; /* What is left of the current byte[][]. */
    uint64_t pickles_left;
} sequence_reader;

static bool damaged(const sequence_reader *self, const char *what, vk_error *err)
{
    return vk_fail(err, VK_CORRUPT, "the SequenceFile %s, near byte %lld", what,
                   (long long)self->offset);
}

static void skip(sequence_reader *self, size_t size)
{
    self->in.used += size;
    self->offset += (int64_t)size;
}

/* The bytes are valid until the next call. */
static bool take(sequence_reader *self, uint64_t size, vk_bytes *out, vk_error *err)
{
    *out = (vk_bytes){0};
    if (size > VK_INPUT_MAX_ENTRY) return damaged(self, "has an impossible size", err);
    int found = vk_window_need(&self->in, size, err);
    if (found <= 0) return found == 0 && damaged(self, "is cut short", err);
    *out = (vk_bytes){vk_window_view(&self->in).data, size};
    skip(self, size);
    return true;
}

static bool take_number(sequence_reader *self, size_t width, uint64_t *out, vk_error *err)
{
    vk_bytes bytes;
    bool ok = take(self, width, &bytes, err);
    *out = vk_load_be(bytes.data, bytes.size);
    return ok;
}

static bool take_vint(sequence_reader *self, int64_t *out, vk_error *err)
{
    int found = vk_window_need(&self->in, 1, err);
    vk_bytes bytes;
    if (found < 0 ||
        !take(self, found ? vk_vint_width(*vk_window_view(&self->in).data) : 1, &bytes, err))
        return false;
    vk_cursor in = vk_cursor_over(bytes);
    *out = vk_read_vint(&in);
    return true;
}

static bool take_sized(sequence_reader *self, vk_bytes *out, vk_error *err)
{
    int64_t size;
    return take_vint(self, &size, err) && take(self, (uint64_t)size, out, err);
}

/* The caller frees it. */
static char *take_name(sequence_reader *self, vk_error *err)
{
    vk_bytes name;
    if (!take_sized(self, &name, err)) return NULL;
    return vk_strndup((const char *)name.data, VK_MIN(name.size, MAX_NAME));
}

static bool take_kind(sequence_reader *self, vk_writable_kind *kind, vk_error *err)
{
    char *name = take_name(self, err);
    bool ok = name && vk_writable_kind_of(name, kind, err);
    free(name);
    return ok;
}

static bool take_codec(sequence_reader *self, vk_error *err)
{
    char *name = take_name(self, err);
    bool ok = name && vk_codec_named(name, &self->codec, err);
    free(name);
    return ok;
}

static bool read_header(sequence_reader *self, vk_error *err)
{
    int found = vk_window_need(&self->in, 4, err);
    if (found < 0) return false;
    vk_bytes bytes = vk_window_view(&self->in);
    if (!found || memcmp(bytes.data, "SEQ", 3) != 0)
        return vk_fail(err, VK_CORRUPT, "it is not a SequenceFile");
    if (bytes.data[3] != VK_SEQUENCE_VERSION)
        return vk_fail(err, VK_UNSUPPORTED, "it is a SequenceFile of version %d; Vonk reads %d",
                       bytes.data[3], VK_SEQUENCE_VERSION);
    skip(self, 4);
    uint64_t packed, in_blocks, metadata;
    if (!take_kind(self, &self->reader.key_kind, err) ||
        !take_kind(self, &self->reader.value_kind, err) || !take_number(self, 1, &packed, err) ||
        !take_number(self, 1, &in_blocks, err) || (packed && !take_codec(self, err)) ||
        !take_number(self, 4, &metadata, err))
        return false;
    self->in_blocks = in_blocks;
    for (uint64_t i = 0; i < 2 * metadata; i++)
        if (!take_sized(self, &bytes, err)) return false;
    if (!take(self, VK_SYNC_SIZE, &bytes, err)) return false;
    memset(self->sync_entry, 0xff, 4);
    memcpy(self->sync_entry + 4, bytes.data, VK_SYNC_SIZE);
    return true;
}

static bool seek_first_sync(sequence_reader *self, vk_error *err)
{
    const vk_file_split *split = &self->reading->split;
    vk_source_close(self->in.source);
    self->in.source = vk_reading_source(self->reading, split->start);
    self->in.used = self->in.held.size = 0;
    for (self->offset = split->start; self->offset < split->end;) {
        int found = vk_window_need(&self->in, SYNC_ENTRY, err);
        if (found < 0) return false;
        if (found == 0) break;
        vk_bytes view = vk_window_view(&self->in);
        const uint8_t *sync = memmem(view.data, view.size, self->sync_entry, SYNC_ENTRY);
        skip(self, sync ? (size_t)(sync - view.data) : view.size - (SYNC_ENTRY - 1));
        if (sync) return true;
    }
    self->finished = true;
    return true;
}

/* Passes any sync marks. 1 if a record or block follows, 0 at the split's end, or -1. */
static int approach_entry(sequence_reader *self, vk_error *err)
{
    while (!self->finished) {
        int found = vk_window_need(&self->in, 4, err);
        vk_bytes view = vk_window_view(&self->in);
        if (found < 0 || view.size == 0) return found;
        if (!found || memcmp(view.data, self->sync_entry, 4) != 0) return 1;
        self->finished = self->offset >= self->reading->split.end;
        if (!take(self, SYNC_ENTRY, &view, err)) return -1;
        if (memcmp(view.data, self->sync_entry, SYNC_ENTRY) != 0) {
            damaged(self, "has a wrong sync mark", err);
            return -1;
        }
    }
    return 0;
}

static bool unpack(sequence_reader *self, vk_bytes packed, size_t buffer, vk_error *err)
{
    vk_buf *plain = &self->unpacked[buffer];
    plain->size = 0;
    bool ok = vk_codec_unpack(self->codec, packed, VK_INPUT_MAX_ENTRY, plain, err);
    self->block[buffer] = vk_cursor_over(vk_buf_bytes(plain));
    return ok;
}

static bool read_record(sequence_reader *self, vk_input_entry *entry, vk_error *err)
{
    uint64_t size, key_size;
    vk_bytes record;
    *entry = (vk_input_entry){.offset = self->offset};
    if (!take_number(self, 4, &size, err) || !take_number(self, 4, &key_size, err)) return false;
    if (key_size > size) return damaged(self, "has an impossible size", err);
    if (!take(self, size, &record, err)) return false;
    entry->key = (vk_bytes){record.data, key_size};
    entry->value = (vk_bytes){record.data + key_size, size - key_size};
    if (self->codec == VK_CODEC_NONE) return true;
    bool ok = unpack(self, entry->value, VK_VALUES, err);
    entry->value = vk_buf_bytes(&self->unpacked[VK_VALUES]);
    return ok;
}

static bool read_block(sequence_reader *self, vk_error *err)
{
    if (!take_vint(self, &self->block_records, err)) return false;
    vk_bytes packed;
    for (size_t i = 0; i < VK_BLOCK_BUFFERS; i++)
        if (!take_sized(self, &packed, err) || !unpack(self, packed, i, err)) return false;
    return true;
}

static vk_bytes block_item(vk_cursor *sizes, vk_cursor *items)
{
    vk_bytes item = vk_read_raw(items, (size_t)vk_read_vint(sizes));
    if (sizes->failed) vk_cursor_fail(items);
    return item;
}

static int next_entry(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    sequence_reader *self = (sequence_reader *)reader;
    while (self->block_records == 0) {
        int found = approach_entry(self, err);
        if (found <= 0) return found;
        if (!self->in_blocks) return read_record(self, entry, err) ? 1 : -1;
        if (!read_block(self, err)) return -1;
    }
    vk_cursor *block = self->block;
    *entry = (vk_input_entry){.key = block_item(&block[VK_KEY_SIZES], &block[VK_KEYS]),
                              .value = block_item(&block[VK_VALUE_SIZES], &block[VK_VALUES]),
                              .offset = self->offset};
    bool sound = self->block_records > 0 && !block[VK_KEYS].failed && !block[VK_VALUES].failed;
    if (sound && (--self->block_records > 0 || !block[VK_KEY_SIZES].left)) return 1;
    damaged(self, "has a damaged block", err);
    return -1;
}

static bool accept_bytes(vk_cursor *in, vk_bytes expected)
{
    bool found = in->left >= expected.size && memcmp(in->at, expected.data, expected.size) == 0;
    if (found) vk_read_raw(in, expected.size);
    return found;
}

static int not_pickles(vk_error *err)
{
    vk_fail(err, VK_UNSUPPORTED, "it is a SequenceFile, but not one that saveAsPickleFile wrote");
    return -1;
}

static int next_pickle(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    sequence_reader *self = (sequence_reader *)reader;
    vk_cursor *in = &self->pickles;
    while (!self->pickles_left) {
        int found = next_entry(reader, entry, err);
        if (found <= 0) return found;
        *in = vk_cursor_over(entry->value);
        vk_read_be(in, 4);
        if (!accept_bytes(in, VK_LITERAL_BYTES(VK_JAVA_OUTER_ARRAY))) return not_pickles(err);
        self->pickles_left = vk_read_be(in, 4);
        if (in->failed) return not_pickles(err);
    }
    self->pickles_left--;
    if (!accept_bytes(in, VK_LITERAL_BYTES(VK_JAVA_FIRST_ARRAY)) &&
        !accept_bytes(in, VK_LITERAL_BYTES(VK_JAVA_LATER_ARRAY)))
        return not_pickles(err);
    *entry = (vk_input_entry){.value = vk_read_raw(in, vk_read_be(in, 4)), .offset = self->offset};
    return in->failed ? not_pickles(err) : 1;
}

static void close_sequence(vk_reader *reader)
{
    sequence_reader *self = (sequence_reader *)reader;
    vk_source_close(self->in.source);
    vk_buf_free(&self->in.held);
    for (size_t i = 0; i < VK_BLOCK_BUFFERS; i++) vk_buf_free(&self->unpacked[i]);
    free(self);
}

vk_reader *vk_sequence_reader(vk_reading *reading, vk_error *err)
{
    sequence_reader *self = VK_NEW(sequence_reader);
    self->reader.next = reading->layout.format == VK_INPUT_PICKLES ? next_pickle : next_entry;
    self->reader.close = close_sequence;
    self->reading = reading;
    self->in.source = vk_reading_source(reading, 0);
    bool ok = read_header(self, err);
    if (ok && reading->split.start > self->offset)
        ok = seek_first_sync(self, err);
    else
        self->finished = self->offset >= reading->split.end;
    if (ok) return &self->reader;
    close_sequence(&self->reader);
    return NULL;
}
