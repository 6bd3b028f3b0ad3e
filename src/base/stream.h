/* Byte streams: files, objects and codecs all look like this. One thread at a time.
 * An implementation embeds the struct as its first member. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sys/types.h>

typedef struct vk_source vk_source;
struct vk_source {
    /* Some bytes, 0 at the true end, or -1. Input that is cut short is an error, never an end. */
    ssize_t (*read)(vk_source *source, void *into, size_t size, vk_error *err);
    void (*close)(vk_source *source); /* Frees it, and any source that it wraps. */
};

typedef struct vk_sink vk_sink;
struct vk_sink {
    bool (*write)(vk_sink *sink, vk_bytes bytes, vk_error *err);
    bool (*flush)(vk_sink *sink, vk_error *err);  /* Lets readers see it, where storage can. */
    bool (*finish)(vk_sink *sink, vk_error *err); /* Completes the stream; no writes follow. */
    void (*close)(vk_sink *sink); /* Frees it and what it wraps, abandoning an unfinished stream. */
};
