/* The formats whose libraries do their own framing: gzip, deflate, bzip2 and zstd. */
#include "base/io/codec_format.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <zlib.h>
#include <zstd.h>

enum { STEP = 64 << 10, GZIP_WINDOW = MAX_WBITS + 16, ZLIB_MEMORY = 8, BZIP2_BLOCK = 9 };

/* Brings input into view. A library may still hold output when the input has ended, so in
 * mid-stream the end counts only once `advance` finds that nothing moved. */
static int await_input(vk_unpacker *self, vk_error *err)
{
    int found = vk_window_need(&self->in, 1, err);
    return found == 0 && self->in_stream ? 1 : found;
}

static int advance(vk_unpacker *self, size_t consumed, size_t made, bool ended, vk_error *err)
{
    self->in.used += consumed;
    self->out.size += made;
    self->started = true;
    self->in_stream = !ended;
    return consumed || made || ended ? 1 : vk_unpacker_cut_short(self, err);
}

static int window_bits(vk_codec codec)
{
    return codec == VK_CODEC_GZIP ? GZIP_WINDOW : MAX_WBITS;
}

static int zlib_unpack(vk_unpacker *self, vk_error *err)
{
    int found = await_input(self, err);
    if (found <= 0) return found;
    vk_bytes in = vk_window_view(&self->in);
    if (self->started && !self->in_stream && in.data[0] == 0) {
        self->in.used++; /* Tapes and some archivers pad a file with zeros. */
        return 1;
    }
    if (!self->state) {
        self->state = VK_NEW(z_stream);
        VK_ASSERT(inflateInit2((z_stream *)self->state, window_bits(self->codec)) == Z_OK);
    }
    z_stream *stream = self->state;
    stream->next_in = in.data;
    stream->avail_in = (uInt)in.size;
    stream->next_out = vk_buf_reserve(&self->out, STEP);
    stream->avail_out = STEP;
    int status = inflate(stream, Z_NO_FLUSH);
    found = advance(self, in.size - stream->avail_in, STEP - stream->avail_out,
                    status == Z_STREAM_END, err);
    if (status == Z_STREAM_END) inflateReset(stream);
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR) return found;
    self->cut_short = false;
    return vk_unpacker_damaged(self, stream->msg ? stream->msg : "needs a dictionary", err);
}

static void zlib_free_unpacker(void *state)
{
    inflateEnd(state);
    free(state);
}

static bool zlib_pack(vk_packer *self, vk_bytes plain, vk_pack_mode mode, vk_error *err)
{
    (void)err;
    static const int flushes[] = {Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH};
    if (!self->state) {
        self->state = VK_NEW(z_stream);
        VK_ASSERT(deflateInit2((z_stream *)self->state, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                               window_bits(self->codec), ZLIB_MEMORY, Z_DEFAULT_STRATEGY) == Z_OK);
    }
    z_stream *stream = self->state;
    stream->next_in = plain.data;
    stream->avail_in = (uInt)plain.size;
    do {
        stream->next_out = vk_buf_reserve(&self->out, STEP);
        stream->avail_out = STEP;
        VK_ASSERT(deflate(stream, flushes[mode]) != Z_STREAM_ERROR);
        self->out.size += STEP - stream->avail_out;
    } while (stream->avail_out == 0);
    return true;
}

static void zlib_free_packer(void *state)
{
    deflateEnd(state);
    free(state);
}

const vk_codec_format vk_zlib_format = {zlib_unpack, zlib_free_unpacker, zlib_pack,
                                        zlib_free_packer};

static void bzip2_free_unpacker(void *state)
{
    BZ2_bzDecompressEnd(state);
    free(state);
}

static int bzip2_unpack(vk_unpacker *self, vk_error *err)
{
    int found = await_input(self, err);
    if (found <= 0) return found;
    if (!self->state) {
        self->state = VK_NEW(bz_stream);
        VK_ASSERT(BZ2_bzDecompressInit(self->state, 0, 0) == BZ_OK);
    }
    bz_stream *stream = self->state;
    vk_bytes in = vk_window_view(&self->in);
    stream->next_in = (char *)in.data;
    stream->avail_in = (unsigned)in.size;
    stream->next_out = (char *)vk_buf_reserve(&self->out, STEP);
    stream->avail_out = STEP;
    int status = BZ2_bzDecompress(stream);
    if (status != BZ_OK && status != BZ_STREAM_END)
        return vk_unpacker_damaged(
            self, status == BZ_DATA_ERROR_MAGIC ? "incorrect header" : "a block is damaged", err);
    found = advance(self, in.size - stream->avail_in, STEP - stream->avail_out,
                    status == BZ_STREAM_END, err);
    if (status == BZ_STREAM_END) {
        bzip2_free_unpacker(stream);
        self->state = NULL;
    }
    return found;
}

static void bzip2_free_packer(void *state)
{
    BZ2_bzCompressEnd(state);
    free(state);
}

static bool bzip2_pack(vk_packer *self, vk_bytes plain, vk_pack_mode mode, vk_error *err)
{
    (void)err;
    if (!self->state && self->started && !plain.size) return true;
    if (!self->state) {
        self->state = VK_NEW(bz_stream);
        VK_ASSERT(BZ2_bzCompressInit(self->state, BZIP2_BLOCK, 0, 0) == BZ_OK);
    }
    bz_stream *stream = self->state;
    stream->next_in = (char *)plain.data;
    stream->avail_in = (unsigned)plain.size;
    int status;
    do {
        stream->next_out = (char *)vk_buf_reserve(&self->out, STEP);
        stream->avail_out = STEP;
        status = BZ2_bzCompress(stream, mode == VK_PACK_MORE ? BZ_RUN : BZ_FINISH);
        VK_ASSERT(status >= 0);
        self->out.size += STEP - stream->avail_out;
    } while (stream->avail_in || status == BZ_FINISH_OK);
    if (status == BZ_STREAM_END) {
        bzip2_free_packer(stream);
        self->state = NULL;
    }
    return true;
}

const vk_codec_format vk_bzip2_format = {bzip2_unpack, bzip2_free_unpacker, bzip2_pack,
                                         bzip2_free_packer};

static int zstd_unpack(vk_unpacker *self, vk_error *err)
{
    int found = await_input(self, err);
    if (found <= 0) return found;
    if (!self->state) self->state = ZSTD_createDCtx();
    VK_ASSERT(self->state);
    vk_bytes view = vk_window_view(&self->in);
    ZSTD_inBuffer in = {view.data, view.size, 0};
    size_t room = ZSTD_DStreamOutSize();
    ZSTD_outBuffer out = {vk_buf_reserve(&self->out, room), room, 0};
    size_t status = ZSTD_decompressStream(self->state, &out, &in);
    if (ZSTD_isError(status)) return vk_unpacker_damaged(self, ZSTD_getErrorName(status), err);
    return advance(self, in.pos, out.pos, status == 0, err);
}

static void zstd_free_unpacker(void *state)
{
    ZSTD_freeDCtx(state);
}

static bool zstd_pack(vk_packer *self, vk_bytes plain, vk_pack_mode mode, vk_error *err)
{
    if (!self->state) {
        self->state = ZSTD_createCCtx();
        VK_ASSERT(self->state);
        ZSTD_CCtx_setParameter(self->state, ZSTD_c_checksumFlag, 1);
    }
    ZSTD_inBuffer in = {plain.data, plain.size, 0};
    size_t pending;
    do {
        ZSTD_outBuffer out = {vk_buf_reserve(&self->out, STEP), STEP, 0};
        pending = ZSTD_compressStream2(self->state, &out, &in,
                                       mode == VK_PACK_MORE ? ZSTD_e_continue : ZSTD_e_end);
        if (ZSTD_isError(pending))
            return vk_fail(err, VK_IO, "zstd failed: %s", ZSTD_getErrorName(pending));
        self->out.size += out.pos;
    } while (in.pos < in.size || (mode != VK_PACK_MORE && pending));
    return true;
}

static void zstd_free_packer(void *state)
{
    ZSTD_freeCCtx(state);
}

const vk_codec_format vk_zstd_format = {zstd_unpack, zstd_free_unpacker, zstd_pack,
                                        zstd_free_packer};
