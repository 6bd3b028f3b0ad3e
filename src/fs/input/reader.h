/* The readers behind fs/input.h, one for each format, and the splits of files that they read. */
#pragma once

#include "base/io/codec.h"
#include "fs/fs.h"
#include "fs/input.h"

/* What all splits of a partition have in common. */
typedef struct vk_input_layout {
    vk_input_format format;
    vk_bytes delimiter;
    uint8_t key_separator;
    int64_t record_length;
    int64_t line_limit; /* Lines of this size, with their end, are skipped. 0: none are. */
    bool key_is_index;  /* Of a fixed-length record, rather than its offset. */
    bool ignore_missing, ignore_corrupt, allows_binary;
} vk_input_layout;

/* A range of one file. A record belongs to the split in which its predecessor's end lies. */
typedef struct vk_file_split {
    const char *path;
    int64_t start, end;
    int64_t file_size;
    vk_file_version file_version;
} vk_file_split;

/* A partition is the layout and then its splits. What is decoded borrows from the cursor. */
void vk_layout_encode(const vk_input_layout *layout, vk_buf *out);
void vk_file_split_encode(const vk_file_split *split, vk_buf *out);

/* A split that is being read. It outlives its reader. */
typedef struct vk_reading {
    const vk_conf *conf;
    vk_input_layout layout;
    vk_file_split split;
    int64_t bytes_read;
    bool storage_failed; /* Then the error already names the file. */
} vk_reading;

/* The file from `offset` to its end. It asks the store for little more than the split. */
vk_source *vk_reading_source(vk_reading *reading, int64_t offset);

typedef struct vk_reader vk_reader;
struct vk_reader {
    int (*next)(vk_reader *reader, vk_input_entry *entry, vk_error *err);
    void (*close)(vk_reader *reader);
    size_t (*pass)(vk_reader *reader);     /* Optional; see vk_input_pass. */
    vk_writable_kind key_kind, value_kind; /* Of a SequenceFile. */
};

vk_reader *vk_line_reader(vk_reading *reading, vk_error *err);
vk_reader *vk_whole_file_reader(vk_reading *reading, vk_error *err);
vk_reader *vk_fixed_record_reader(vk_reading *reading, vk_error *err);
vk_reader *vk_sequence_reader(vk_reading *reading, vk_error *err);

/* The file from `offset`, unpacked by `codec`. Only a bzip2 file can be unpacked from a split in
 * its middle.
 * `*end` gets the offset at which the split ends, as soon as that is known. */
vk_source *vk_reading_unpacked(vk_reading *reading, vk_codec codec, int64_t offset, int64_t *end);

/* Unpacks a bzip2 file from the first block that begins in the split, to the file's end. Before it
 * gives a byte of a block that begins after the split, it sets `*end` to the split's start plus
 * the bytes given so far. Takes `packed`, which begins at the split's start. */
vk_source *vk_bzip2_split_source(vk_source *packed, const vk_file_split *split, int64_t *end);
