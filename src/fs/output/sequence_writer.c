#include "fs/sequence.h"

#include "base/memory/big_endian.h"

#include <sys/random.h>

enum { BLOCK_SIZE = 1000000 };

static void put_name(vk_buf *out, const char *name)
{
    vk_writable_encode(&(vk_writable){VK_WRITABLE_TEXT, .bytes = vk_bytes_of(name)}, out);
}

void vk_sequence_begin(vk_sequence_writer *writer, vk_buf *out)
{
    bool packed = writer->codec != VK_CODEC_NONE;
    vk_buf_puts(out, "SEQ");
    vk_buf_put_u8(out, VK_SEQUENCE_VERSION);
    put_name(out, vk_writable_class(writer->key_kind));
    put_name(out, vk_writable_class(writer->value_kind));
    vk_buf_put_u8(out, packed);
    vk_buf_put_u8(out, packed);
    if (packed) put_name(out, vk_codec_hadoop_class(writer->codec));
    vk_buf_put_be(out, 0, 4);
    VK_ASSERT(getentropy(writer->sync, VK_SYNC_SIZE) == 0);
    vk_buf_put(out, writer->sync, VK_SYNC_SIZE);
}

static void put_sync(vk_sequence_writer *writer, vk_buf *out)
{
    vk_buf_put_be(out, UINT32_MAX, 4);
    vk_buf_put(out, writer->sync, VK_SYNC_SIZE);
    writer->since_sync = 0;
}

static bool check_size(size_t size, vk_error *err)
{
    return size <= INT32_MAX ||
           vk_fail(err, VK_LIMIT, "a record of a SequenceFile may be at most 2 GiB");
}

static bool put_record(vk_sequence_writer *writer, const vk_writable *key, const vk_writable *value,
                       vk_buf *out, vk_error *err)
{
    if (writer->since_sync >= VK_SYNC_INTERVAL) put_sync(writer, out);
    vk_buf_put_be(out, 0, 8);
    size_t start = out->size;
    vk_writable_encode(key, out);
    vk_store_be(out->data + start - 4, out->size - start, 4);
    vk_writable_encode(value, out);
    vk_store_be(out->data + start - 8, out->size - start, 4);
    writer->since_sync += 8 + out->size - start;
    return check_size(out->size - start, err);
}

bool vk_sequence_end(vk_sequence_writer *writer, vk_buf *out, vk_error *err)
{
    if (!writer->block_records) return true;
    put_sync(writer, out);
    vk_buf_put_vint(out, (int64_t)writer->block_records);
    writer->block_records = 0;
    for (size_t i = 0; i < VK_BLOCK_BUFFERS; i++) {
        vk_buf *packed = &writer->scratch;
        packed->size = 0;
        if (!check_size(writer->block[i].size, err) ||
            !vk_codec_pack(writer->codec, vk_buf_bytes(&writer->block[i]), packed, err))
            return false;
        vk_buf_put_vint(out, (int64_t)packed->size);
        vk_buf_put(out, packed->data, packed->size);
        writer->block[i].size = 0;
    }
    return true;
}

static void add_to_block(const vk_writable *item, vk_buf *sizes, vk_buf *items)
{
    size_t start = items->size;
    vk_writable_encode(item, items);
    vk_buf_put_vint(sizes, (int64_t)(items->size - start));
}

bool vk_sequence_put(vk_sequence_writer *writer, vk_writable key, vk_writable value, vk_buf *out,
                     vk_error *err)
{
    if (key.kind != writer->key_kind && !vk_writable_convert(&key, writer->key_kind, err))
        return vk_error_wrap(err, "all keys of a SequenceFile have one class");
    if (value.kind != writer->value_kind && !vk_writable_convert(&value, writer->value_kind, err))
        return vk_error_wrap(err, "all values of a SequenceFile have one class");
    if (writer->codec == VK_CODEC_NONE) return put_record(writer, &key, &value, out, err);
    vk_buf *block = writer->block;
    add_to_block(&key, &block[VK_KEY_SIZES], &block[VK_KEYS]);
    add_to_block(&value, &block[VK_VALUE_SIZES], &block[VK_VALUES]);
    size_t held = ++writer->block_records + block[VK_KEYS].size + block[VK_VALUES].size;
    return held < BLOCK_SIZE || vk_sequence_end(writer, out, err);
}

bool vk_sequence_put_pickle(vk_sequence_writer *writer, vk_bytes batch, vk_buf *out, vk_error *err)
{
    vk_buf *array = &writer->scratch;
    array->size = 0;
    vk_buf_put(array, VK_JAVA_OUTER_ARRAY, sizeof VK_JAVA_OUTER_ARRAY - 1);
    vk_buf_put_be(array, 1, 4);
    vk_buf_put(array, VK_JAVA_FIRST_ARRAY, sizeof VK_JAVA_FIRST_ARRAY - 1);
    vk_buf_put_be(array, batch.size, 4);
    vk_buf_put(array, batch.data, batch.size);
    return vk_sequence_put(writer, (vk_writable){VK_WRITABLE_NULL},
                           (vk_writable){VK_WRITABLE_BYTES, .bytes = vk_buf_bytes(array)}, out,
                           err);
}

void vk_sequence_writer_free(vk_sequence_writer *writer)
{
    for (size_t i = 0; i < VK_BLOCK_BUFFERS; i++) vk_buf_free(&writer->block[i]);
    vk_buf_free(&writer->scratch);
}
