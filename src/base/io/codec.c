#include "base/io/codec_format.h"

#include <strings.h>

#define HADOOP "org.apache.hadoop.io.compress."
#define SPARK "org.apache.spark.io."

enum { WRITE_STEP = 128 << 10 };

static const struct {
    const char *name, *extension, *hadoop_class, *spark_class;
    const vk_codec_format *format;
} codecs[VK_CODEC_COUNT] = {
    [VK_CODEC_NONE] = {"none", ""},
    [VK_CODEC_GZIP] = {"gzip", ".gz", HADOOP "GzipCodec", NULL, &vk_zlib_format},
    [VK_CODEC_DEFLATE] = {"deflate", ".deflate", HADOOP "DefaultCodec", NULL, &vk_zlib_format},
    [VK_CODEC_BZIP2] = {"bzip2", ".bz2", HADOOP "BZip2Codec", NULL, &vk_bzip2_format},
    [VK_CODEC_ZSTD] = {"zstd", ".zst", HADOOP "ZStandardCodec", SPARK "ZStdCompressionCodec",
                       &vk_zstd_format},
    [VK_CODEC_LZ4] = {"lz4", ".lz4", NULL, SPARK "LZ4CompressionCodec", &vk_lz4_format},
    [VK_CODEC_SNAPPY] = {"snappy", ".snappy", NULL, SPARK "SnappyCompressionCodec",
                         &vk_snappy_format},
    [VK_CODEC_LZF] = {"lzf", ".lzf", NULL, SPARK "LZFCompressionCodec", &vk_lzf_format},
    [VK_CODEC_HADOOP_LZ4] = {"lz4", ".lz4", HADOOP "Lz4Codec", NULL, &vk_lz4_format},
    [VK_CODEC_HADOOP_SNAPPY] = {"snappy", ".snappy", HADOOP "SnappyCodec", NULL, &vk_snappy_format},
};

vk_codec vk_codec_of_path(const char *path)
{
    const char *extension = strrchr(path, '.');
    if (!extension) return VK_CODEC_NONE;
    if (strcasecmp(extension, ".zstd") == 0) return VK_CODEC_ZSTD;
    for (vk_codec codec = 0; codec < VK_CODEC_COUNT; codec++)
        if (strcasecmp(extension, codecs[codec].extension) == 0) return codec;
    return VK_CODEC_NONE;
}

static bool is_named(const char *name, const char *known)
{
    return known && strcasecmp(name, known) == 0;
}

bool vk_codec_named(const char *name, vk_codec *codec, vk_error *err)
{
    const char *wanted = is_named(name, HADOOP "DeflateCodec") ? "deflate"
                         : is_named(name, "uncompressed")      ? "none"
                                                               : name;
    for (*codec = 0; *codec < VK_CODEC_COUNT; ++*codec)
        if (is_named(wanted, codecs[*codec].name) ||
            is_named(wanted, codecs[*codec].hadoop_class) ||
            is_named(wanted, codecs[*codec].spark_class))
            return true;
    *codec = VK_CODEC_NONE;
    return vk_fail(err, VK_UNSUPPORTED,
                   "unknown compression codec '%s': Vonk runs no Java classes, and has gzip, "
                   "deflate, bzip2, zstd, lz4, snappy and lzf",
                   name);
}

const char *vk_codec_name(vk_codec codec)
{
    return codecs[codec].name;
}

const char *vk_codec_extension(vk_codec codec)
{
    return codecs[codec].extension;
}

const char *vk_codec_hadoop_class(vk_codec codec)
{
    return codecs[codec].hadoop_class;
}

int vk_unpacker_cut_short(vk_unpacker *unpacker, vk_error *err)
{
    unpacker->cut_short = true;
    vk_fail(err, VK_CORRUPT, "the %s data is cut short", vk_codec_name(unpacker->codec));
    return -1;
}

int vk_unpacker_damaged(const vk_unpacker *unpacker, const char *detail, vk_error *err)
{
    vk_fail(err, VK_CORRUPT, "the %s data is corrupt (%s)", vk_codec_name(unpacker->codec), detail);
    return -1;
}

int vk_unpacker_need(vk_unpacker *unpacker, size_t size, vk_error *err)
{
    int found = vk_window_need(&unpacker->in, size, err);
    if (found == 0 && (unpacker->in_stream || vk_window_view(&unpacker->in).size))
        return vk_unpacker_cut_short(unpacker, err);
    return found;
}

typedef struct codec_source {
    vk_source source;
    vk_unpacker unpacker;
    size_t given;     /* Of unpacker.out. */
    int state;        /* What `unpack` last returned. */
    vk_error failure; /* Held back until the bytes before it have been read. */
} codec_source;

static ssize_t codec_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    codec_source *self = (codec_source *)source;
    vk_buf *out = &self->unpacker.out;
    while (self->given == out->size) {
        if (self->state < 0) *err = self->failure;
        if (self->state <= 0) return self->state;
        self->given = out->size = 0;
        self->state = codecs[self->unpacker.codec].format->unpack(&self->unpacker, &self->failure);
    }
    size = VK_MIN(size, out->size - self->given);
    memcpy(into, out->data + self->given, size);
    self->given += size;
    return (ssize_t)size;
}

static void codec_source_close(vk_source *source)
{
    vk_unpacker *unpacker = &((codec_source *)source)->unpacker;
    if (unpacker->state) codecs[unpacker->codec].format->free_unpacker(unpacker->state);
    vk_source_close(unpacker->in.source);
    vk_buf_free(&unpacker->in.held);
    vk_buf_free(&unpacker->out);
    free(source);
}

vk_source *vk_codec_source(vk_codec codec, vk_source *packed)
{
    if (codec == VK_CODEC_NONE) return packed;
    codec_source *self = VK_NEW(codec_source);
    self->source = (vk_source){codec_read, codec_source_close};
    self->unpacker = (vk_unpacker){.codec = codec, .in.source = packed};
    self->state = 1;
    return &self->source;
}

bool vk_codec_cut_short(const vk_source *source)
{
    return source->read == codec_read && ((const codec_source *)source)->unpacker.cut_short;
}

void vk_codec_resume(vk_source *source)
{
    codec_source *self = (codec_source *)source;
    if (source->read != codec_read || (self->state < 0 && !self->unpacker.cut_short)) return;
    self->state = 1;
    self->unpacker.cut_short = false;
}

typedef struct codec_sink {
    vk_sink sink;
    vk_sink *packed;
    vk_packer packer;
    vk_buf plain; /* Less than a step. */
    bool unflushed;
} codec_sink;

static bool pack(codec_sink *self, vk_pack_mode mode, vk_error *err)
{
    vk_packer *packer = &self->packer;
    if (!codecs[packer->codec].format->pack(packer, vk_buf_bytes(&self->plain), mode, err))
        return false;
    packer->started = true;
    self->plain.size = 0;
    if (mode == VK_PACK_MORE && packer->out.size < WRITE_STEP) return true;
    bool ok = self->packed->write(self->packed, vk_buf_bytes(&packer->out), err);
    packer->out.size = 0;
    return ok;
}

static bool codec_write(vk_sink *sink, vk_bytes bytes, vk_error *err)
{
    codec_sink *self = (codec_sink *)sink;
    for (vk_cursor rest = vk_cursor_over(bytes); rest.left;) {
        vk_bytes piece = vk_read_raw(&rest, VK_MIN(rest.left, VK_PACK_STEP - self->plain.size));
        vk_buf_put(&self->plain, piece.data, piece.size);
        self->unflushed = true;
        if (self->plain.size == VK_PACK_STEP && !pack(self, VK_PACK_MORE, err)) return false;
    }
    return true;
}

static bool codec_flush(vk_sink *sink, vk_error *err)
{
    codec_sink *self = (codec_sink *)sink;
    if (self->unflushed && !pack(self, VK_PACK_FLUSH, err)) return false;
    self->unflushed = false;
    return self->packed->flush(self->packed, err);
}

static bool codec_finish(vk_sink *sink, vk_error *err)
{
    codec_sink *self = (codec_sink *)sink;
    return pack(self, VK_PACK_FINISH, err) && self->packed->finish(self->packed, err);
}

static void codec_sink_close(vk_sink *sink)
{
    codec_sink *self = (codec_sink *)sink;
    if (self->packer.state) codecs[self->packer.codec].format->free_packer(self->packer.state);
    vk_sink_close(self->packed);
    vk_buf_free(&self->packer.out);
    vk_buf_free(&self->plain);
    free(self);
}

vk_sink *vk_codec_sink(vk_codec codec, vk_sink *packed)
{
    if (codec == VK_CODEC_NONE) return packed;
    codec_sink *self = VK_NEW(codec_sink);
    self->sink = (vk_sink){codec_write, codec_flush, codec_finish, codec_sink_close};
    self->packed = packed;
    self->packer.codec = codec;
    return &self->sink;
}

bool vk_codec_pack(vk_codec codec, vk_bytes plain, vk_buf *out, vk_error *err)
{
    vk_sink *sink = vk_codec_sink(codec, vk_sink_into(out));
    bool ok = sink->write(sink, plain, err) && sink->finish(sink, err);
    vk_sink_close(sink);
    return ok;
}

bool vk_codec_unpack(vk_codec codec, vk_bytes packed, size_t limit, vk_buf *out, vk_error *err)
{
    vk_source *source = vk_codec_source(codec, vk_source_over(packed));
    bool ok = vk_source_drain(source, limit, out, err);
    vk_source_close(source);
    return ok;
}
