/* Compressed streams, as wrappers around a source or a sink. One thread at a time for each. */
#pragma once

#include "base/io/stream.h"

typedef enum vk_codec {
    VK_CODEC_NONE,
    VK_CODEC_GZIP,
    VK_CODEC_DEFLATE, /* zlib framing: Hadoop's DefaultCodec. */
    VK_CODEC_BZIP2,
    VK_CODEC_ZSTD,
    VK_CODEC_LZ4, /* These three are the framings of Spark's event logs. */
    VK_CODEC_SNAPPY,
    VK_CODEC_LZF,
    VK_CODEC_HADOOP_LZ4,
    VK_CODEC_HADOOP_SNAPPY,
    VK_CODEC_COUNT
} vk_codec;

/* By the end of a name, in any letter case: .gz, .deflate, .bz2, .zst, .zstd, .lz4, .snappy, .lzf.
 * The last three give Spark's framings; a reader of lz4 or snappy accepts Hadoop's as well. */
vk_codec vk_codec_of_path(const char *path);

/* By Spark's short name ("zstd", "gzip", "none"), or by a class name of Spark or Hadoop. */
bool vk_codec_named(const char *name, vk_codec *codec, vk_error *err);

const char *vk_codec_name(vk_codec codec);         /* The short name, as event logs end in. */
const char *vk_codec_extension(vk_codec codec);    /* As Hadoop names files: ".gz", or "". */
const char *vk_codec_hadoop_class(vk_codec codec); /* NULL if Hadoop has no such codec. */

/* Takes `packed`, and returns it unchanged for VK_CODEC_NONE. Streams written one after another
 * read as one. Damage is VK_CORRUPT, reported after the bytes that came before it. */
vk_source *vk_codec_source(vk_codec codec, vk_source *packed);

/* After a failed read from what vk_codec_source returned: true if the input was sound but stopped
 * in mid-stream, as a file does that is still being written. */
bool vk_codec_cut_short(const vk_source *source);
/* After such a failure, or the end, lets reading go on with what `packed` has gained since. */
void vk_codec_resume(vk_source *source);

/* Takes `packed`, and returns it unchanged for VK_CODEC_NONE. After a flush, all that was written
 * can be read; bzip2 and zstd end a stream there, as Spark does. */
vk_sink *vk_codec_sink(vk_codec codec, vk_sink *packed);

/* Whole streams in memory. Both append to `out`; unpacking more than `limit` is VK_LIMIT. */
bool vk_codec_pack(vk_codec codec, vk_bytes plain, vk_buf *out, vk_error *err);
bool vk_codec_unpack(vk_codec codec, vk_bytes packed, size_t limit, vk_buf *out, vk_error *err);
