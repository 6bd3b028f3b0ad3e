/* What a compression format gives codec.c, which owns the buffers and the streams around it. */
#pragma once

#include "base/io/codec.h"

enum { VK_PACK_STEP = 32 << 10 }; /* The most that `pack` is given at once. */

typedef struct vk_unpacker {
    vk_codec codec;
    vk_window in;
    vk_buf out;
    void *state;
    bool started;   /* Some input has been understood. */
    bool in_stream; /* The input may not end here. */
    bool cut_short;
    size_t owed; /* Of a block that comes in chunks. */
} vk_unpacker;

typedef enum vk_pack_mode { VK_PACK_MORE, VK_PACK_FLUSH, VK_PACK_FINISH } vk_pack_mode;

typedef struct vk_packer {
    vk_codec codec;
    vk_buf out;
    void *state;
    bool started; /* `pack` has been called before. */
} vk_packer;

typedef struct vk_codec_format {
    /* Consumes input or appends to `out`, and returns 1; or returns 0 at the end, or -1. */
    int (*unpack)(vk_unpacker *unpacker, vk_error *err);
    void (*free_unpacker)(void *state); /* May be NULL, like the last. */
    bool (*pack)(vk_packer *packer, vk_bytes plain, vk_pack_mode mode, vk_error *err);
    void (*free_packer)(void *state);
} vk_codec_format;

extern const vk_codec_format vk_zlib_format, vk_bzip2_format, vk_zstd_format;
extern const vk_codec_format vk_lz4_format, vk_snappy_format, vk_lzf_format;

/* As vk_window_need, but an end in mid-stream or in mid-header is the "cut short" error. */
int vk_unpacker_need(vk_unpacker *unpacker, size_t size, vk_error *err);
/* The error for an input that has ended too soon, and the one for damage. Both return -1. */
int vk_unpacker_cut_short(vk_unpacker *unpacker, vk_error *err);
int vk_unpacker_damaged(const vk_unpacker *unpacker, const char *detail, vk_error *err);
