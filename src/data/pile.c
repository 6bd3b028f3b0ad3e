#include "data/pile.h"

#include "base/io/file.h"

#include <fcntl.h>
#include <unistd.h>

struct vk_spool {
    size_t references;
    int fd;
    int64_t size;
    char *name;
};

static vk_spool *spool_create(const char *folder, vk_error *err)
{
    char *name = vk_format("%s/spill-XXXXXX", folder);
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0) {
        vk_fail_errno(err, "cannot create a spill file in %s", folder);
        free(name);
        return NULL;
    }
    unlink(name);
    vk_spool *spool = vk_alloc(sizeof *spool);
    *spool = (vk_spool){1, fd, 0, name};
    return spool;
}

static vk_spool *spool_hold(vk_spool *spool)
{
    if (spool) spool->references++;
    return spool;
}

void vk_spool_release(vk_spool *spool)
{
    if (!spool || --spool->references) return;
    close(spool->fd);
    free(spool->name);
    free(spool);
}

bool vk_pile_store(vk_pile *pile, vk_bytes items, vk_spool **spool, const char *folder,
                   vk_error *err)
{
    if (items.size == 0) return true;
    if (!*spool) *spool = spool_create(folder, err);
    if (!*spool) return false;
    if (!pile->spool) pile->spool = spool_hold(*spool);

    vk_spool *file = pile->spool;
    uint8_t header[VK_BLOCK_HEADER];
    vk_block_header(items, VK_BLOCK_PLAIN, header);
    if (!vk_fd_write(file->fd, (vk_bytes){header, sizeof header}, file->name, err) ||
        !vk_fd_write(file->fd, items, file->name, err))
        return false;

    vk_extent *last = pile->extents.count ? &VK_LAST(&pile->extents) : NULL;
    if (!last || last->offset + last->size != file->size)
        VK_PUSH(&pile->extents, (vk_extent){file->size, 0});
    int64_t written = (int64_t)(sizeof header + items.size);
    VK_LAST(&pile->extents).size += written;
    file->size += written;
    return true;
}

bool vk_pile_flush(vk_pile *pile, vk_spool **spool, const char *folder, vk_error *err)
{
    vk_bytes items = vk_buf_bytes(&pile->tail);
    pile->tail.size = 0;
    return vk_pile_store(pile, items, spool, folder, err);
}

vk_pile vk_pile_copy(const vk_pile *pile)
{
    vk_pile copy = {pile->count, spool_hold(pile->spool)};
    VK_EACH (extent, &pile->extents) VK_PUSH(&copy.extents, *extent);
    vk_buf_put(&copy.tail, pile->tail.data, pile->tail.size);
    return copy;
}

void vk_pile_clear(vk_pile *pile)
{
    vk_spool_release(pile->spool);
    pile->spool = NULL;
    pile->count = pile->extents.count = pile->tail.size = 0;
}

void vk_pile_free(vk_pile *pile)
{
    vk_pile_clear(pile);
    VK_VEC_FREE(&pile->extents);
    vk_buf_free(&pile->tail);
}

void vk_pile_reader_start(vk_pile_reader *reader, const vk_pile *pile)
{
    vk_block_reader *blocks = &reader->blocks;
    if (VK_UNLIKELY(blocks->source)) vk_pile_reader_free(reader);
    if (VK_LIKELY(!pile->spool)) {
        blocks->records = vk_cursor_over(vk_buf_bytes(&pile->tail));
        reader->tail.size = 0;
        return;
    }
    *blocks =
        (vk_block_reader){.source = vk_extent_source(pile->spool->fd, pile->spool->name,
                                                     pile->extents.items, pile->extents.count)};
    reader->tail = vk_buf_bytes(&pile->tail);
}

int vk_pile_reader_refill(vk_pile_reader *reader, vk_error *err)
{
    int more = reader->blocks.source ? vk_block_reader_refill(&reader->blocks, err) : 0;
    if (more < 0) vk_error_wrap(err, "a spill file");
    if (more != 0 || reader->tail.size == 0) return more;
    reader->blocks.records = vk_cursor_over(reader->tail);
    reader->tail.size = 0;
    return 1;
}

void vk_pile_reader_free(vk_pile_reader *reader)
{
    if (reader->blocks.source) reader->blocks.source->close(reader->blocks.source);
    vk_block_reader_free(&reader->blocks);
    *reader = (vk_pile_reader){0};
}
