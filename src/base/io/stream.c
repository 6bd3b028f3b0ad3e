#include "base/io/stream.h"

#include "base/text/text.h"

enum { DRAIN_STEP = 64 << 10 };

typedef struct memory_source {
    vk_source source;
    vk_cursor rest;
} memory_source;

typedef struct memory_sink {
    vk_sink sink;
    vk_buf *buf;
} memory_sink;

static ssize_t memory_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    (void)err;
    vk_cursor *rest = &((memory_source *)source)->rest;
    size = VK_MIN(size, rest->left);
    vk_read_into(rest, into, size);
    return (ssize_t)size;
}

static void memory_source_close(vk_source *source)
{
    free(source);
}

vk_source *vk_source_over(vk_bytes bytes)
{
    memory_source *self = VK_NEW(memory_source);
    *self = (memory_source){{memory_read, memory_source_close}, vk_cursor_over(bytes)};
    return &self->source;
}

static bool memory_write(vk_sink *sink, vk_bytes bytes, vk_error *err)
{
    (void)err;
    vk_buf_put(((memory_sink *)sink)->buf, bytes.data, bytes.size);
    return true;
}

static bool memory_flush(vk_sink *sink, vk_error *err)
{
    (void)sink, (void)err;
    return true;
}

static void memory_sink_close(vk_sink *sink)
{
    free(sink);
}

vk_sink *vk_sink_into(vk_buf *buf)
{
    memory_sink *self = VK_NEW(memory_sink);
    *self = (memory_sink){{memory_write, memory_flush, memory_flush, memory_sink_close}, buf};
    return &self->sink;
}

ssize_t vk_source_fill(vk_source *source, void *into, size_t size, vk_error *err)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = source->read(source, (uint8_t *)into + done, size - done, err);
        if (got < 0) return -1;
        if (got == 0) break;
        done += (size_t)got;
    }
    return (ssize_t)done;
}

bool vk_source_drain(vk_source *source, size_t limit, vk_buf *out, vk_error *err)
{
    for (size_t start = out->size; out->size - start <= limit;) {
        ssize_t got = source->read(source, vk_buf_reserve(out, DRAIN_STEP), DRAIN_STEP, err);
        if (got <= 0) return got == 0;
        out->size += (size_t)got;
    }
    return vk_fail(err, VK_LIMIT, "it is larger than %s", vk_show_size((int64_t)limit).text);
}

void vk_source_close(vk_source *source)
{
    if (source) source->close(source);
}

void vk_sink_close(vk_sink *sink)
{
    if (sink) sink->close(sink);
}

int vk_window_need(vk_window *window, size_t size, vk_error *err)
{
    vk_buf *held = &window->held;
    if (VK_LIKELY(held->size - window->used >= size)) return 1;
    vk_buf_drop_front(held, window->used);
    window->used = 0;
    while (held->size < size) {
        uint8_t *into = vk_buf_reserve(held, DRAIN_STEP);
        ssize_t got = window->source->read(window->source, into, DRAIN_STEP, err);
        if (got <= 0) return (int)got;
        held->size += (size_t)got;
    }
    return 1;
}
