/* Hadoop's SequenceFile, version 6, and the pickle files that PySpark builds on it.
 *
 *     header  "SEQ", 6, key class, value class, two flags, [codec class], metadata, sync mark
 *     record  total size, key size, key, value (packed alone, if the file is record-compressed)
 *     sync    -1, then the header's mark: a reader can start here
 *     block   sync, count, then four packed buffers: key sizes, keys, value sizes, values
 *
 * A pickle file has no keys, and each value is a byte[][] of pickles, as Java serialises it. */
#pragma once

#include "base/io/codec.h"
#include "fs/writable.h"

enum {
    VK_SEQUENCE_VERSION = 6,
    VK_SYNC_SIZE = 16,
    VK_SYNC_INTERVAL = 100 << 10, /* Also the smallest split. */
};

enum { VK_KEY_SIZES, VK_KEYS, VK_VALUE_SIZES, VK_VALUES, VK_BLOCK_BUFFERS };

/* What Java writes before the length of the outer array, the first inner one, and later ones. */
#define VK_JAVA_OUTER_ARRAY "\xac\xed\0\5ur\0\3[[B\x4b\xfd\x19\x15\x67\x67\xdb\x37\2\0\0xp"
#define VK_JAVA_FIRST_ARRAY "ur\0\2[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\2\0\0xp"
#define VK_JAVA_LATER_ARRAY "uq\0\x7e\0\2"
#define VK_LITERAL_BYTES(literal) ((vk_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

/* Set the first three, then begin. With a codec, it writes blocks. Each call appends to `out`. */
typedef struct vk_sequence_writer {
    vk_writable_kind key_kind, value_kind;
    vk_codec codec;
    uint8_t sync[VK_SYNC_SIZE];
    size_t since_sync, block_records;
    vk_buf block[VK_BLOCK_BUFFERS];
    vk_buf scratch;
} vk_sequence_writer;

void vk_sequence_begin(vk_sequence_writer *writer, vk_buf *out);
bool vk_sequence_put(vk_sequence_writer *writer, vk_writable key, vk_writable value, vk_buf *out,
                     vk_error *err);
bool vk_sequence_put_pickle(vk_sequence_writer *writer, vk_bytes batch, vk_buf *out, vk_error *err);
bool vk_sequence_end(vk_sequence_writer *writer, vk_buf *out, vk_error *err);
void vk_sequence_writer_free(vk_sequence_writer *writer);
