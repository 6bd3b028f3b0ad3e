/* A folder of part files as a job's output.
 *
 *     driver:  vk_output_begin, and vk_output_ticket travels with the tasks
 *     runner:  vk_part_open, writes, vk_part_finish, and the receipt is the task's result
 *     driver:  vk_output_add for one receipt of each partition, then vk_output_commit
 *
 * An attempt writes where nobody looks, and only the driver publishes, only what it was handed.
 * So attempts need no permission, and nothing of a failed or duplicate one ever shows.
 * Every call blocks; one thread at a time for each object. Both borrow `conf`, which may be NULL,
 * until they are freed. */
#pragma once

#include "base/conf/conf.h"
#include "base/io/codec.h"
#include "fs/writable.h"

typedef enum vk_output_format {
    VK_OUTPUT_TEXT,     /* vk_part_write, vk_part_write_line, or vk_part_write_pair. */
    VK_OUTPUT_SEQUENCE, /* vk_part_write_pair. */
    VK_OUTPUT_PICKLES,  /* vk_part_write_pickle. */
    VK_OUTPUT_FORMAT_COUNT
} vk_output_format;

typedef struct vk_output_spec {
    vk_output_format format;
    const char *path;
    const char *codec; /* A class or short name. NULL: as Hadoop's settings say, usually none. */
    bool new_api;      /* Parts are named part-r-00000 rather than part-00000. */
    vk_writable_kind key_kind, value_kind; /* SEQUENCE. */
    /* For vk_part_open_named: a text that is in each name of this job's, and of no other job's. */
    const char *tag;
} vk_output_spec;

/* Sets `format` and `new_api` from the name of a Hadoop OutputFormat. Any class but those for text
 * and SequenceFiles is VK_UNSUPPORTED. */
bool vk_output_spec_of_class(const char *class_name, vk_output_spec *spec, vk_error *err);

typedef struct vk_output vk_output;

/* A path that exists is VK_EXISTS, unless spark.hadoop.validateOutputSpecs is false. */
vk_output *vk_output_begin(const vk_conf *conf, const vk_output_spec *spec, vk_error *err);
vk_bytes vk_output_ticket(const vk_output *output);
void vk_output_add(vk_output *output, vk_bytes receipt); /* Copies it. */
/* Publishes the parts and _SUCCESS: locally and on HDFS, by a single rename. */
bool vk_output_commit(vk_output *output, vk_error *err);
/* Unless it was committed, this aborts the job and removes all that it wrote. Accepts NULL. */
void vk_output_free(vk_output *output);

typedef struct vk_part vk_part;

/* `attempt` is any number that differs between attempts at one partition, such as the task id. */
vk_part *vk_part_open(const vk_conf *conf, vk_bytes ticket, uint32_t partition, uint64_t attempt,
                      vk_error *err);
/* For tasks that write several files. `name` is relative to the output, and may have folders;
 * what follows them must be unique in the job. */
vk_part *vk_part_open_named(const vk_conf *conf, vk_bytes ticket, const char *name,
                            uint64_t attempt, vk_error *err);

/* All writes are buffered, so small ones are cheap. */
bool vk_part_write(vk_part *part, vk_bytes bytes, vk_error *err);
/* Adds a newline, and repairs bytes that are not UTF-8, as Spark does. */
bool vk_part_write_line(vk_part *part, vk_bytes line, vk_error *err);
/* Converts to the spec's kinds where nothing is lost. As text: key, tab, value. */
bool vk_part_write_pair(vk_part *part, const vk_writable *key, const vk_writable *value,
                        vk_error *err);
bool vk_part_write_pickle(vk_part *part, vk_bytes batch, vk_error *err);

/* Completes the file and appends its receipt to `receipt`. */
bool vk_part_finish(vk_part *part, vk_buf *receipt, vk_error *err);
int64_t vk_part_bytes_written(const vk_part *part); /* To storage, so far. */
/* Unless it was finished, this aborts the attempt. Accepts NULL. */
void vk_part_close(vk_part *part);
