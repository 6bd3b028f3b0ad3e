/* Cuts text into lines, or at a delimiter. Lines are handed out from the buffer that they were
 * read into; only one that needs repair is copied.
 *
 * A reader whose split starts in mid-file drops everything up to its first line end, and every
 * reader goes on until it has passed a line end at or after its split's end. So each line is read
 * exactly once, wherever the cuts fall. */
#include "fs/input/reader.h"

#include "base/text/utf8.h"
#include "fs/input/line_scan.h"
#include "fs/input/text.h"

enum { READ_SIZE = 128 << 10 };

static const uint8_t byte_order_mark[] = {0xef, 0xbb, 0xbf};

typedef struct line_reader {
    vk_reader reader;
    vk_buf text;
    size_t cursor;      /* Where the next line starts in `text`. */
    size_t window;      /* What `marks` count from. */
    size_t scanned;     /* The search for line ends has come this far. */
    size_t ascii_from;  /* From here to `scanned` there is only ASCII. */
    size_t mark, marks; /* The next of the window's marks, and their number. */
    int64_t origin;     /* The offset of `text` in the file. */
    int64_t end;        /* Of the split. */
    bool finished, drained, skipping;
    vk_bytes delimiter;
    size_t overlap; /* How far an earlier delimiter can reach into a later one. */
    vk_line_scanner *scan;
    vk_source *source;
    const vk_reading *reading;
    vk_buf repaired;
    uint16_t positions[VK_SCAN_WINDOW + VK_SCAN_STRIDE];
} line_reader;

/* Keeps a little before the cursor, to recognise CRLF and overlapping delimiters by. A stride more
 * moves the next read off the start of a page: AMD's Zen 3 copies up to eighteen times slower to a
 * place that is 1 to 31 bytes further into its page than the source is. */
static void drop_consumed(line_reader *self)
{
    size_t dropped = self->cursor - VK_MIN(self->cursor, self->overlap + VK_SCAN_STRIDE);
    vk_buf_drop_front(&self->text, dropped);
    self->origin += (int64_t)dropped;
    self->cursor -= dropped;
    self->scanned -= dropped;
    self->ascii_from -= VK_MIN(self->ascii_from, dropped);
}

static bool read_more(line_reader *self, vk_error *err)
{
    uint8_t *into = vk_buf_reserve(&self->text, READ_SIZE + VK_SCAN_STRIDE);
    ssize_t got = self->source->read(self->source, into, READ_SIZE, err);
    if (got < 0) return false;
    memset(into + got, 0, VK_SCAN_STRIDE);
    self->text.size += (size_t)got;
    self->drained = got == 0;
    return true;
}

/* Reads more text, or sets `drained` or `finished`. */
static bool refill(line_reader *self, vk_error *err)
{
    /* A reader that has skipped its whole split would stop at the very line end that it seeks. */
    int64_t searched = self->origin + (int64_t)self->scanned - (int64_t)self->overlap;
    self->finished = self->skipping && searched >= self->end;
    if (self->finished) return true;
    drop_consumed(self);
    if (self->text.size > VK_INPUT_MAX_ENTRY)
        return vk_fail(err, VK_LIMIT, "the line at byte %lld is longer than 2 GiB",
                       (long long)self->origin + (long long)self->cursor);
    return read_more(self, err);
}

static bool opens_with_mark(vk_bytes text)
{
    size_t size = sizeof byte_order_mark;
    return text.size >= size && memcmp(text.data, byte_order_mark, size) == 0;
}

static __attribute__((noinline)) void check_text(line_reader *self, vk_input_entry *entry)
{
    vk_bytes *line = &entry->value;
    size_t marked = sizeof byte_order_mark;
    if (entry->offset == 0 && opens_with_mark(*line))
        *line = (vk_bytes){line->data + marked, line->size - marked};
    if (!vk_is_alphabetic_utf8(*line, &entry->ascii) && !self->skipping)
        *line = vk_utf8_of_file(*line, self->reading->split.path, &self->repaired);
}

static inline int give(line_reader *self, size_t from, size_t to, vk_input_entry *entry)
{
    *entry = (vk_input_entry){.value = {self->text.data + from, to - from},
                              .offset = self->origin + (int64_t)from,
                              .ascii = true};
    if (VK_UNLIKELY(from < self->ascii_from)) check_text(self, entry);
    return 1;
}

/* What follows the last line end, unless that is nothing. */
static int give_rest(line_reader *self, vk_input_entry *entry)
{
    self->finished = true;
    give(self, self->cursor, self->text.size, entry);
    self->cursor = self->text.size;
    return entry->value.size > 0;
}

/* 1 once there are marks, 0 if no more line ends will come, or -1. */
static __attribute__((noinline)) int find_marks(line_reader *self, vk_error *err)
{
    while (!self->finished && !self->drained) {
        if (self->scanned == self->text.size) {
            if (!refill(self, err)) return -1;
            continue;
        }
        size_t size = VK_MIN(self->text.size - self->scanned, VK_SCAN_WINDOW);
        bool ascii;
        self->window = self->scanned;
        self->scanned += size;
        self->mark = 0;
        self->marks = self->scan(self->text.data + self->window, size, self->positions, &ascii);
        if (!ascii) self->ascii_from = self->scanned;
        if (self->marks) return 1;
    }
    return 0;
}

/* Whether what lies between these line ends is only the middle of a CRLF. */
static inline bool is_within_crlf(const uint8_t *text, size_t from, size_t to)
{
    return from == to && to > 0 && text[to] == '\n' && text[to - 1] == '\r';
}

static int next_line(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    line_reader *self = (line_reader *)reader;
    for (;;) {
        if (VK_UNLIKELY(self->mark >= self->marks)) {
            int found = find_marks(self, err);
            if (found <= 0) return found < 0 || self->finished ? found : give_rest(self, entry);
        }
        size_t from = self->cursor, to = self->window + self->positions[self->mark++];
        self->cursor = to + 1;
        if (VK_UNLIKELY(self->origin + (int64_t)to >= self->end)) {
            self->finished = true;
            self->marks = 0;
        }
        if (!is_within_crlf(self->text.data, from, to)) return give(self, from, to, entry);
    }
}

/* The rest of the window's lines, unless they need checking or the split ends among them. */
static size_t pass_lines(vk_reader *reader)
{
    line_reader *self = (line_reader *)reader;
    size_t count = 0, from = self->cursor;
    if (from < self->ascii_from || self->origin + (int64_t)self->scanned > self->end) return 0;
    for (size_t mark = self->mark; mark < self->marks; mark++) {
        size_t to = self->window + self->positions[mark];
        count += !is_within_crlf(self->text.data, from, to);
        from = to + 1;
    }
    self->cursor = from;
    self->mark = self->marks;
    return count;
}

/* True if the delimiter at `at` is the kind at which the splits on both sides of `cut` meet.
 * One that overlaps an earlier one (the middle of "\n\n\n" for "\n\n") will not do, because
 * whether it counts depends on where the reading began. */
static bool is_meeting_point(const line_reader *self, size_t at, int64_t cut)
{
    if (self->origin + (int64_t)at - (int64_t)self->overlap < cut) return false;
    for (size_t back = 1; back <= self->overlap; back++)
        if (memcmp(self->text.data + at - back, self->delimiter.data, self->delimiter.size) == 0)
            return false;
    return true;
}

static int next_delimited(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    line_reader *self = (line_reader *)reader;
    size_t width = self->delimiter.size;
    while (!self->finished) {
        size_t left = self->text.size - self->scanned;
        const uint8_t *found =
            left ? memmem(self->text.data + self->scanned, left, self->delimiter.data, width)
                 : NULL;
        self->ascii_from = SIZE_MAX;
        if (!found) {
            if (self->drained) return give_rest(self, entry);
            self->scanned += left - VK_MIN(left, width - 1);
            if (!refill(self, err)) return -1;
            continue;
        }
        size_t from = self->cursor, to = (size_t)(found - self->text.data);
        self->cursor = self->scanned = to + width;
        self->finished = is_meeting_point(self, to, self->end);
        if (!self->skipping || is_meeting_point(self, to, self->reading->split.start))
            return give(self, from, to, entry);
    }
    return 0;
}

/* The bytes that the latest line takes in the file, as Hadoop counts them; or -1. */
static int64_t measure(line_reader *self, vk_input_entry *entry, vk_error *err)
{
    size_t from = (size_t)(entry->offset - self->origin), to = self->cursor;
    int64_t size = (int64_t)(to - from);
    if (entry->offset == 0 && opens_with_mark((vk_bytes){self->text.data, to}))
        size -= (int64_t)sizeof byte_order_mark;
    if (self->delimiter.size || self->text.data[to - 1] != '\r') return size;
    if (to == self->text.size && !self->drained) {
        if (!read_more(self, err)) return -1;
        give(self, from, to - 1, entry); /* The text may have moved. */
    }
    return size + (to < self->text.size && self->text.data[to] == '\n');
}

static int next_within_limit(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    line_reader *self = (line_reader *)reader;
    int64_t limit = self->reading->layout.line_limit;
    for (;;) {
        int found = (self->delimiter.size ? next_delimited : next_line)(reader, entry, err);
        if (found <= 0 || !limit) return found;
        int64_t size = measure(self, entry, err);
        if (size < limit) return size < 0 ? -1 : 1;
    }
}

static int next_key_and_value(vk_reader *reader, vk_input_entry *entry, vk_error *err)
{
    const line_reader *self = (line_reader *)reader;
    int found = next_within_limit(reader, entry, err);
    if (found <= 0) return found;
    vk_bytes line = entry->value;
    const uint8_t *cut = memchr(line.data, self->reading->layout.key_separator, line.size);
    entry->key = (vk_bytes){line.data, cut ? (size_t)(cut - line.data) : line.size};
    size_t taken = entry->key.size + (cut != NULL);
    entry->value = (vk_bytes){line.data + taken, line.size - taken};
    return 1;
}

static void close_lines(vk_reader *reader)
{
    line_reader *self = (line_reader *)reader;
    vk_source_close(self->source);
    vk_buf_free(&self->text);
    vk_buf_free(&self->repaired);
    free(self);
}

static size_t overlap_of(vk_bytes delimiter)
{
    for (size_t shift = 1; shift < delimiter.size; shift++)
        if (memcmp(delimiter.data, delimiter.data + shift, delimiter.size - shift) == 0)
            return delimiter.size - 1;
    return 0;
}

vk_reader *vk_line_reader(vk_reading *reading, vk_error *err)
{
    line_reader *self = VK_NEW(line_reader);
    self->reading = reading;
    const vk_file_split *split = &reading->split;
    self->source = vk_reading_text(reading, &self->end, err);
    if (!self->source) {
        free(self);
        return NULL;
    }
    self->origin = split->start;
    self->scan = vk_line_scanner_at(0);
    self->delimiter = reading->layout.delimiter;
    self->overlap = overlap_of(self->delimiter);
    self->reader = self->delimiter.size ? (vk_reader){next_delimited, close_lines}
                                        : (vk_reader){next_line, close_lines, pass_lines};

    vk_input_entry skipped;
    self->skipping = split->start > 0;
    if (self->skipping && self->reader.next(&self->reader, &skipped, err) < 0) {
        close_lines(&self->reader);
        return NULL;
    }
    self->skipping = false;
    if (reading->layout.line_limit) self->reader = (vk_reader){next_within_limit, close_lines};
    if (reading->layout.format == VK_INPUT_KEY_VALUE_LINES) self->reader.next = next_key_and_value;
    return &self->reader;
}
