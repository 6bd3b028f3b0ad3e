#include "status/eventlog/growing_file.h"

#include "fs/fs.h"

enum { OVERLAP = 4096 }; /* Read again, to tell a file that has grown from one that was replaced. */

typedef struct growing_file {
    vk_source source;
    const vk_conf *conf;
    char *path;
    vk_source *open; /* NULL at the end. */
    int64_t offset;
    size_t last_size;
    uint8_t last[OVERLAP];
} growing_file;

static void remember(growing_file *self, const uint8_t *bytes, size_t size)
{
    size_t added = VK_MIN(size, OVERLAP), kept = VK_MIN(self->last_size, OVERLAP - added);
    memmove(self->last, self->last + self->last_size - kept, kept);
    memcpy(self->last + kept, bytes + size - added, added);
    self->last_size = kept + added;
    self->offset += (int64_t)size;
}

static ssize_t read_some(vk_source *source, void *into, size_t size, vk_error *err)
{
    growing_file *self = (growing_file *)source;
    ssize_t got = self->open ? self->open->read(self->open, into, size, err) : 0;
    if (got > 0) {
        remember(self, into, (size_t)got);
    } else {
        vk_source_close(self->open);
        self->open = NULL;
    }
    return got;
}

static void close_file(vk_source *source)
{
    growing_file *self = (growing_file *)source;
    vk_source_close(self->open);
    free(self->path);
    free(self);
}

vk_source *vk_growing_file_open(const vk_conf *conf, const char *path, int64_t offset,
                                vk_error *err)
{
    vk_source *open = vk_fs_open(conf, path, offset, VK_TO_END, err);
    if (!open) return NULL;
    growing_file *self = VK_NEW(growing_file);
    *self = (growing_file){{read_some, close_file}, conf, vk_strdup(path), open, offset};
    return &self->source;
}

bool vk_growing_file_resume(vk_source *file, vk_error *err)
{
    growing_file *self = (growing_file *)file;
    vk_source_close(self->open);
    self->open =
        vk_fs_open(self->conf, self->path, self->offset - (int64_t)self->last_size, VK_TO_END, err);
    uint8_t again[OVERLAP];
    ssize_t got = self->open ? vk_source_fill(self->open, again, self->last_size, err) : -1;
    if (got < 0) return false;
    return vk_bytes_equal((vk_bytes){again, (size_t)got},
                          (vk_bytes){self->last, self->last_size}) ||
           vk_fail(err, VK_INVALID, "%s has been replaced", vk_fs_name(self->path));
}
