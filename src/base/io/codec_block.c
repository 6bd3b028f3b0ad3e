/* The framings that Java's libraries put around blocks of lz4, snappy and lzf.
 *
 *     lz4-java     "LZ4Block", method, packed size, plain size, checksum, block; empty at the end
 *     snappy-java  "\x82SNAPPY\0", two versions, then (packed size, block)...
 *     lzf          "ZV", 0, size, bytes; or "ZV", 1, packed size, plain size, block
 *     Hadoop       plain size, then (packed size, block) until that much is there */
#include "base/io/codec_format.h"

#include "base/memory/big_endian.h"
#include "base/os/dynlib.h"

#include <lz4.h>
#include <lz4frame.h>
#include <xxhash.h>

/* Declared here so that the build needs neither library. */
int snappy_compress(const void *plain, size_t size, void *packed, size_t *packed_size);
int snappy_uncompress(const void *packed, size_t size, void *plain, size_t *plain_size);
int snappy_uncompressed_length(const void *packed, size_t size, size_t *plain_size);
unsigned lzf_compress(const void *plain, unsigned size, void *packed, unsigned room);
unsigned lzf_decompress(const void *packed, unsigned size, void *plain, unsigned room);

#define SNAPPY_FUNCTIONS(X) X(snappy_compress) X(snappy_uncompress) X(snappy_uncompressed_length)
VK_DYNLIB(snappy, "libsnappy.so.1", SNAPPY_FUNCTIONS);
#define LZF_FUNCTIONS(X) X(lzf_compress) X(lzf_decompress)
VK_DYNLIB(lzf, "liblzf.so.1", LZF_FUNCTIONS);

enum {
    MAX_BLOCK = 64 << 20,
    PACK_ROOM = 2 * VK_PACK_STEP, /* More than any of the three can make of a step. */
    LZ4_HEADER = 21,
    LZ4_STORED = 0x10,
    LZ4_PACKED = 0x20,
    LZ4_LEVEL = 5, /* Blocks are at most 1 << (10 + level) bytes. */
    LZ4_MAX_RATIO = 255,
};
_Static_assert(VK_PACK_STEP <= 1 << (10 + LZ4_LEVEL), "a step is one block");

static const char lz4_magic[8] = {'L', 'Z', '4', 'B', 'l', 'o', 'c', 'k'};
static const uint8_t lz4_frame_magic[4] = {0x04, 0x22, 0x4d, 0x18};
static const uint8_t snappy_header[16] = {0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0,
                                          0,    0,   0,   1,   0,   0,   0,   1};

/* Appends at most `room` bytes to the unpacker's output. */
typedef int block_reader(vk_unpacker *self, vk_bytes block, size_t room, vk_error *err);
/* Writes at most PACK_ROOM bytes, and returns how many. */
typedef size_t block_writer(vk_bytes plain, uint8_t *into);

static int read_lz4(vk_unpacker *self, vk_bytes block, size_t room, vk_error *err)
{
    room = VK_MIN(room, block.size * LZ4_MAX_RATIO);
    char *into = (char *)vk_buf_reserve(&self->out, room);
    int made = LZ4_decompress_safe((const char *)block.data, into, (int)block.size, (int)room);
    if (made < 0) return vk_unpacker_damaged(self, "a block is damaged", err);
    self->out.size += (size_t)made;
    return 1;
}

static size_t write_lz4(vk_bytes plain, uint8_t *into)
{
    return (size_t)LZ4_compress_default((const char *)plain.data, (char *)into, (int)plain.size,
                                        PACK_ROOM);
}

static int read_snappy(vk_unpacker *self, vk_bytes block, size_t room, vk_error *err)
{
    size_t size;
    if (snappy.snappy_uncompressed_length(block.data, block.size, &size) || size > room ||
        snappy.snappy_uncompress(block.data, block.size, vk_buf_reserve(&self->out, size), &size))
        return vk_unpacker_damaged(self, "a block is damaged", err);
    self->out.size += size;
    return 1;
}

static size_t write_snappy(vk_bytes plain, uint8_t *into)
{
    size_t size = PACK_ROOM;
    VK_ASSERT(snappy.snappy_compress(plain.data, plain.size, into, &size) == 0);
    return size;
}

/* Consumes a header, which is already in view, and the block after it. */
static int take_block(vk_unpacker *self, size_t header, size_t size, vk_bytes *block, vk_error *err)
{
    if (size > MAX_BLOCK) return vk_unpacker_damaged(self, "a block is larger than 64 MiB", err);
    if (vk_unpacker_need(self, header + size, err) <= 0) return -1;
    *block = (vk_bytes){vk_window_view(&self->in).data + header, size};
    self->in.used += header + size;
    return 1;
}

static int unpack_sized(vk_unpacker *self, block_reader *read, size_t room, vk_error *err)
{
    vk_bytes block;
    size_t size = vk_load_be(vk_window_view(&self->in).data, 4);
    return take_block(self, 4, size, &block, err) < 0 ? -1 : read(self, block, room, err);
}

static void pack_sized(vk_buf *out, block_writer *write, vk_bytes plain)
{
    uint8_t *at = vk_buf_reserve(out, 4 + PACK_ROOM);
    size_t size = write(plain, at + 4);
    vk_store_be(at, size, 4);
    out->size += 4 + size;
}

static int unpack_hadoop(vk_unpacker *self, block_reader *read, vk_error *err)
{
    if (self->owed) {
        if (unpack_sized(self, read, VK_MIN(self->owed, MAX_BLOCK), err) < 0) return -1;
        self->owed -= self->out.size;
    } else {
        self->owed = vk_load_be(vk_window_view(&self->in).data, 4);
        self->in.used += 4;
    }
    self->in_stream = self->owed > 0;
    return 1;
}

static bool pack_hadoop(vk_packer *self, block_writer *write, vk_bytes plain)
{
    if (plain.size || !self->started) vk_buf_put_be(&self->out, plain.size, 4);
    if (plain.size) pack_sized(&self->out, write, plain);
    return true;
}

static uint32_t lz4_checksum(const void *data, size_t size)
{
    return size ? XXH32(data, size, 0x9747b28cU) & 0xfffffffU : 0;
}

static int unpack_lz4_java(vk_unpacker *self, vk_error *err)
{
    if (vk_unpacker_need(self, LZ4_HEADER, err) <= 0) return -1;
    vk_cursor in = vk_cursor_over(vk_window_view(&self->in));
    bool known = memcmp(vk_read_raw(&in, sizeof lz4_magic).data, lz4_magic, sizeof lz4_magic) == 0;
    int method = vk_read_u8(&in) & 0xf0;
    uint32_t packed_size = vk_read_u32(&in), size = vk_read_u32(&in), checksum = vk_read_u32(&in);
    if (!known || (method != LZ4_STORED && method != LZ4_PACKED) || size > MAX_BLOCK)
        return vk_unpacker_damaged(self, "incorrect header", err);
    vk_bytes block;
    if (take_block(self, LZ4_HEADER, packed_size, &block, err) < 0) return -1;
    if (method == LZ4_STORED)
        vk_buf_put(&self->out, block.data, block.size);
    else if (read_lz4(self, block, size, err) < 0)
        return -1;
    self->in_stream = size > 0;
    if (self->out.size == size && lz4_checksum(self->out.data, size) == checksum) return 1;
    self->out.size = 0;
    return vk_unpacker_damaged(self, "incorrect checksum", err);
}

/* What the lz4 command writes. */
static int unpack_lz4_frame(vk_unpacker *self, vk_error *err)
{
    int found = vk_window_need(&self->in, 1, err);
    if (found < 0 || (found == 0 && !self->in_stream)) return found;
    vk_bytes in = vk_window_view(&self->in);
    size_t made = PACK_ROOM;
    size_t status = LZ4F_decompress(self->state, vk_buf_reserve(&self->out, made), &made, in.data,
                                    &in.size, NULL);
    if (LZ4F_isError(status)) return vk_unpacker_damaged(self, LZ4F_getErrorName(status), err);
    self->in.used += in.size;
    self->out.size += made;
    self->in_stream = status != 0;
    return in.size || made ? 1 : vk_unpacker_cut_short(self, err);
}

/* Settles the framing by a stream's first four bytes, which in Hadoop's are a modest size. */
static void recognise(vk_unpacker *self, const void *magic, vk_codec spark, vk_codec hadoop)
{
    if (self->started) return;
    self->started = true;
    self->codec = memcmp(vk_window_view(&self->in).data, magic, 4) == 0 ? spark : hadoop;
}

static int lz4_unpack(vk_unpacker *self, vk_error *err)
{
    if (self->state) return unpack_lz4_frame(self, err);
    int found = vk_unpacker_need(self, 4, err);
    if (found <= 0) return found;
    if (!self->started && memcmp(vk_window_view(&self->in).data, lz4_frame_magic, 4) == 0) {
        LZ4F_dctx *context;
        VK_ASSERT(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
        self->state = context;
        return 1;
    }
    recognise(self, lz4_magic, VK_CODEC_LZ4, VK_CODEC_HADOOP_LZ4);
    return self->codec == VK_CODEC_LZ4 ? unpack_lz4_java(self, err)
                                       : unpack_hadoop(self, read_lz4, err);
}

static void lz4_free_unpacker(void *state)
{
    LZ4F_freeDecompressionContext(state);
}

static void pack_lz4_java(vk_buf *out, vk_bytes plain)
{
    uint8_t *block = vk_buf_reserve(out, LZ4_HEADER + PACK_ROOM) + LZ4_HEADER;
    size_t size = plain.size ? write_lz4(plain, block) : 0;
    vk_buf_put(out, lz4_magic, sizeof lz4_magic);
    vk_buf_put_u8(out, (size ? LZ4_PACKED : LZ4_STORED) | LZ4_LEVEL);
    vk_buf_put_u32(out, (uint32_t)size);
    vk_buf_put_u32(out, (uint32_t)plain.size);
    vk_buf_put_u32(out, lz4_checksum(plain.data, plain.size));
    out->size += size;
}

static bool lz4_pack(vk_packer *self, vk_bytes plain, vk_pack_mode mode, vk_error *err)
{
    (void)err;
    if (self->codec == VK_CODEC_HADOOP_LZ4) return pack_hadoop(self, write_lz4, plain);
    if (plain.size) pack_lz4_java(&self->out, plain);
    if (mode == VK_PACK_FINISH) pack_lz4_java(&self->out, (vk_bytes){0});
    return true;
}

const vk_codec_format vk_lz4_format = {lz4_unpack, lz4_free_unpacker, lz4_pack};

static int snappy_unpack(vk_unpacker *self, vk_error *err)
{
    int found = snappy_load(err) ? vk_unpacker_need(self, 4, err) : -1;
    if (found <= 0) return found;
    recognise(self, snappy_header, VK_CODEC_SNAPPY, VK_CODEC_HADOOP_SNAPPY);
    if (self->codec == VK_CODEC_HADOOP_SNAPPY) return unpack_hadoop(self, read_snappy, err);
    if (memcmp(vk_window_view(&self->in).data, snappy_header, 4) != 0)
        return unpack_sized(self, read_snappy, MAX_BLOCK, err);
    vk_bytes nothing;
    return take_block(self, sizeof snappy_header, 0, &nothing, err);
}

static bool snappy_pack(vk_packer *self, vk_bytes plain, vk_pack_mode mode, vk_error *err)
{
    (void)mode;
    if (!snappy_load(err)) return false;
    if (self->codec == VK_CODEC_HADOOP_SNAPPY) return pack_hadoop(self, write_snappy, plain);
    if (!self->started) vk_buf_put(&self->out, snappy_header, sizeof snappy_header);
    if (plain.size) pack_sized(&self->out, write_snappy, plain);
    return true;
}

const vk_codec_format vk_snappy_format = {snappy_unpack, NULL, snappy_pack};

static int lzf_unpack(vk_unpacker *self, vk_error *err)
{
    int found = lzf_load(err) ? vk_unpacker_need(self, 5, err) : -1;
    if (found <= 0) return found;
    const uint8_t *header = vk_window_view(&self->in).data;
    if (memcmp(header, "ZV", 2) != 0 || header[2] > 1)
        return vk_unpacker_damaged(self, "incorrect header", err);
    bool stored = header[2] == 0;
    vk_bytes block;
    if (take_block(self, stored ? 5 : 7, vk_load_be(header + 3, 2), &block, err) < 0) return -1;
    if (stored) {
        vk_buf_put(&self->out, block.data, block.size);
        return 1;
    }
    unsigned size = (unsigned)vk_load_be(block.data - 2, 2);
    uint8_t *into = vk_buf_reserve(&self->out, size);
    if (!block.size || lzf.lzf_decompress(block.data, (unsigned)block.size, into, size) != size)
        return vk_unpacker_damaged(self, "a block is damaged", err);
    self->out.size += size;
    return 1;
}

static bool lzf_pack(vk_packer *self, vk_bytes plain, vk_pack_mode mode, vk_error *err)
{
    (void)mode;
    if (!lzf_load(err)) return false;
    if (!plain.size) return true;
    uint8_t *block = vk_buf_reserve(&self->out, 7 + PACK_ROOM) + 7;
    unsigned size = lzf.lzf_compress(plain.data, (unsigned)plain.size, block, PACK_ROOM);
    VK_ASSERT(size);
    vk_buf_put(&self->out, "ZV\1", 3);
    vk_buf_put_be(&self->out, size, 2);
    vk_buf_put_be(&self->out, plain.size, 2);
    self->out.size += size;
    return true;
}

const vk_codec_format vk_lzf_format = {lzf_unpack, NULL, lzf_pack};
