/* Byte streams: files, objects and codecs all look like this. One thread at a time.
 * An implementation embeds the struct as its first member. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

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

vk_source *vk_source_over(vk_bytes bytes); /* Borrows the bytes. */
vk_sink *vk_sink_into(vk_buf *buf);        /* Borrows the buffer, and appends to it. */

/* Reads until `size` bytes or the end have come. Returns how many, or -1. */
ssize_t vk_source_fill(vk_source *source, void *into, size_t size, vk_error *err);
/* Appends all that is left to `out`; more than `limit` is VK_LIMIT. */
bool vk_source_drain(vk_source *source, size_t limit, vk_buf *out, vk_error *err);

/* Both accept NULL. */
void vk_source_close(vk_source *source);
void vk_sink_close(vk_sink *sink);

/* Looks ahead in a source, for parsers. Set `source`, which it borrows, and free `held`. */
typedef struct vk_window {
    vk_source *source;
    vk_buf held;
    size_t used; /* The parser adds what it has consumed. */
} vk_window;

/* 1 once `size` bytes are in view, 0 if the source ends first, or -1. Memory grows only as bytes
 * arrive, so `size` may come from outside. Earlier views become invalid. */
int vk_window_need(vk_window *window, size_t size, vk_error *err);

static inline vk_bytes vk_window_view(const vk_window *window)
{
    const vk_buf *held = &window->held;
    return (vk_bytes){held->data ? held->data + window->used : NULL, held->size - window->used};
}
