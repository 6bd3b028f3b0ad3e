/* Files as a job's input. The driver cuts them into partitions, as Spark would; a runner opens one
 * partition and pulls its entries. Every call blocks; one thread at a time for each reader.
 * Hadoop's settings are the `spark.hadoop.` keys of `conf`, which may be NULL. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"
#include "fs/writable.h"

/* A line, a whole file or a SequenceFile's block may be this large, as in Java. */
#define VK_INPUT_MAX_ENTRY ((size_t)INT32_MAX)

typedef enum vk_input_format {
    VK_INPUT_LINES,           /* textFile: the value is a line, and `offset` its position. */
    VK_INPUT_KEY_VALUE_LINES, /* KeyValueTextInputFormat: a line, cut at its first tab. */
    VK_INPUT_SQL_LINES,       /* read.text: lines, listed and packed as Spark SQL does. */
    VK_INPUT_WHOLE_TEXT,      /* wholeTextFiles: the key is the path, the value the text. */
    VK_INPUT_WHOLE_BINARY,    /* binaryFiles: the same, neither unpacked nor repaired. */
    VK_INPUT_FIXED_RECORDS,   /* binaryRecords: the value has `record_length` bytes. */
    VK_INPUT_SEQUENCE,        /* sequenceFile: encoded Writables; see vk_input_decode. */
    VK_INPUT_PICKLES,         /* pickleFile: the value is one pickled batch of records. */
    VK_INPUT_FORMAT_COUNT
} vk_input_format;

typedef struct vk_input_spec {
    vk_input_format format;
    const char *paths; /* Files, folders and globs, with commas between them. */
    int64_t min_partitions;
    int64_t parallelism;   /* The context's default: SQL_LINES and WHOLE_BINARY go by it. */
    int64_t record_length; /* FIXED_RECORDS. */
    vk_bytes delimiter;    /* Lines. Empty: textinputformat.record.delimiter, or any line end. */
    bool new_api;          /* Split as mapreduce's formats do, which ignore `min_partitions`. */
    bool allows_binary;    /* The caller wants bytes, so a file that is not text is no error. */
} vk_input_spec;

/* Sets `format` and `new_api` from the name of a Hadoop InputFormat. Any class but those for text,
 * key-value text, fixed-length records and SequenceFiles is VK_UNSUPPORTED. */
bool vk_input_spec_of_class(const char *class_name, vk_input_spec *spec, vk_error *err);

typedef struct vk_input_partition {
    vk_buf encoded;   /* All that vk_input_open needs, the format included. */
    vk_strings hosts; /* Where the bytes are; empty for local files and S3. */
    int64_t size;
} vk_input_partition;

typedef VK_VEC(vk_input_partition) vk_input_partitions;

/* Lists the files and fills `out`, which must be empty. */
bool vk_input_plan(const vk_conf *conf, const vk_input_spec *spec, vk_input_partitions *out,
                   vk_error *err);
void vk_input_partitions_free(vk_input_partitions *partitions);

/* Borrowed until the reader's next call. Text is valid UTF-8, repaired as Java would. */
typedef struct vk_input_entry {
    vk_bytes key;
    vk_bytes value;
    int64_t offset; /* Of the line or record in its file, after unpacking. */
    bool ascii;     /* True promises that a text value is all ASCII; false promises nothing. */
} vk_input_entry;

typedef struct vk_input vk_input;

/* Borrows `conf` until the reader is closed. */
vk_input *vk_input_open(const vk_conf *conf, vk_bytes partition, vk_error *err);
/* 1 for an entry, 0 at the end, -1 for an error, which names the file. */
int vk_input_next(vk_input *input, vk_input_entry *entry, vk_error *err);
/* Passes over the next entries, if it can without looking at each, and says how many. */
size_t vk_input_pass(vk_input *input);
/* The latest entry as Hadoop's key and value, for every format; borrowed like the entry. */
bool vk_input_decode(vk_input *input, const vk_input_entry *entry, vk_writable *key,
                     vk_writable *value, vk_error *err);
/* Appends where the latest entry is, such as "line 2 of PATH". False if no file is being read. */
bool vk_input_describe_entry(const vk_input *input, vk_buf *out);
int64_t vk_input_bytes_read(const vk_input *input); /* From storage, so far. */
void vk_input_close(vk_input *input);
