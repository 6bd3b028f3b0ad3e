/* What a file's first bytes say that it is. Any thread. */
#pragma once

#include "base/io/codec.h"

enum { VK_MAGIC_SIZE = 8 }; /* Enough to tell a codec. Other marks are in the first 512 bytes. */

typedef struct vk_magic {
    const char *name; /* Such as "gzip". NULL for text, or anything unknown. */
    vk_codec codec;   /* VK_CODEC_NONE unless it can be unpacked as a stream. */
} vk_magic;

vk_magic vk_magic_of(vk_bytes start);
