/* The readers that look at no separators: whole files, and records of one length. */
#include "fs/input/reader.h"

#include "base/text/utf8.h"
#include "fs/input/text.h"

typedef struct binary_reader {
    vk_reader reader;
    const vk_reading *reading;
    vk_window in;
    vk_buf path, repaired;
    int64_t offset, end;
} binary_reader;

static void close_binary(vk_reader *reader)
{
    binary_reader *self = (binary_reader *)reader;
    vk_source_close(self->in.source);
    vk_buf_free(&self->in.held);
    vk_buf_free(&self->path);
    vk_buf_free(&self->repaired);
    free(self);
}

static int next_file(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    binary_reader *self = (binary_reader *)reader;
    const vk_file_split *split = &self->reading->split;
    if (self->offset++ > 0) return 0;
    if ((size_t)split->file_size > VK_INPUT_MAX_ENTRY) {
        vk_fail(err, VK_LIMIT, "a file that is read whole may be at most 2 GiB");
        return -1;
    }
    vk_buf_reserve(&self->in.held, (size_t)split->file_size);
    if (!vk_source_drain(self->in.source, VK_INPUT_MAX_ENTRY, &self->in.held, err)) return -1;
    *entry = (vk_input_entry){.key = vk_utf8_repaired(vk_bytes_of(split->path), &self->path),
                              .value = vk_buf_bytes(&self->in.held)};
    if (self->reading->layout.format == VK_INPUT_WHOLE_TEXT) {
        entry->ascii = vk_ascii_prefix(entry->value) == entry->value.size;
        if (!entry->ascii)
            entry->value = vk_utf8_of_file(entry->value, split->path, &self->repaired);
    }
    return 1;
}

vk_reader *vk_whole_file_reader(vk_reading *reading, vk_error *err)
{
    binary_reader *self = VK_NEW(binary_reader);
    *self = (binary_reader){{next_file, close_binary}, reading};
    self->in.source = reading->layout.format == VK_INPUT_WHOLE_TEXT
                          ? vk_reading_text(reading, &self->end, err)
                          : vk_reading_source(reading, 0);
    if (self->in.source) return &self->reader;
    free(self);
    return NULL;
}

static int next_record(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    binary_reader *self = (binary_reader *)reader;
    size_t length = (size_t)self->reading->layout.record_length;
    if (self->offset >= self->end) return 0;
    int found = vk_window_need(&self->in, length, err);
    vk_bytes view = vk_window_view(&self->in);
    if (found == 0 && view.size) {
        vk_fail(err, VK_CORRUPT, "the last record, at byte %lld, has %zu bytes rather than %zu",
                (long long)self->offset, view.size, length);
        return -1;
    }
    if (found <= 0) return found;
    *entry = (vk_input_entry){.value = {view.data, length}, .offset = self->offset};
    self->in.used += length;
    self->offset += (int64_t)length;
    return 1;
}

vk_reader *vk_fixed_record_reader(vk_reading *reading, vk_error *err)
{
    (void)err;
    int64_t length = reading->layout.record_length;
    int64_t first = (reading->split.start + length - 1) / length * length;
    binary_reader *self = VK_NEW(binary_reader);
    *self = (binary_reader){{next_record, close_binary}, reading, .offset = first};
    self->in.source =
        vk_reading_unpacked(reading, vk_codec_of_path(reading->split.path), first, &self->end);
    return &self->reader;
}
