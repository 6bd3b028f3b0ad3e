#include "executor/catalog.h"

#include "base/file.h"
#include "data/map_output.h"
#include "proto/messages.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    KEPT_CATALOGS = 4096,
    KEPT_BYTES = 128 << 20,
    MANY_MAPS = 64,
    SMALL_EXTENT_BYTES = 2048,
    HELD_BYTES = 128 << 20, /* Of contents, in one catalog. */
};

typedef struct output {
    uint32_t map;
    int64_t writer;
    vk_map_index index; /* Only while the catalog is being built. */
    uint8_t *contents;  /* Of its file, or NULL. */
} output;

typedef struct catalog {
    vk_link link;
    uint64_t key;
    uint32_t shuffle_id;
    size_t bytes;
    VK_VEC(output) outputs;
    uint32_t reducers;
    size_t *starts; /* Reducer r has the extents from starts[r] to starts[r + 1] - 1. */
    vk_extent *extents;
    uint32_t *owners; /* Each extent's position in `outputs`. */
} catalog;

static void free_catalog(catalog *self)
{
    VK_EACH (each, &self->outputs) {
        vk_map_index_free(&each->index);
        free(each->contents);
    }
    VK_VEC_FREE(&self->outputs);
    free(self->starts);
    free(self->extents);
    free(self->owners);
    free(self);
}

static bool hold_if_small(catalog *self, output *one, int fd, const char *path, vk_error *err)
{
    const vk_map_index *index = &one->index;
    int64_t size = 0;
    for (uint32_t i = 0; i < index->count; i++)
        size = VK_MAX(size, index->extents[i].offset + index->extents[i].size);
    if (!size || size > (int64_t)index->count * SMALL_EXTENT_BYTES ||
        self->bytes + (size_t)size > HELD_BYTES)
        return true;
    self->bytes += (size_t)size;
    one->contents = vk_alloc((size_t)size);
    return vk_fd_read_at(fd, one->contents, (size_t)size, 0, path, err);
}

static bool load(catalog *self, const vk_output_set *set, output *one, vk_error *err)
{
    char *path = vk_format("%s/%s", set->folder,
                           vk_map_output_name(set->shuffle_id, one->map, one->writer).text);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 ? vk_map_index_load(fd, path, &one->index, err)
                      : vk_fail_errno(err, "cannot open %s", path);
    ok = ok && (self->outputs.count < MANY_MAPS || hold_if_small(self, one, fd, path, err));
    if (fd >= 0) close(fd);
    free(path);
    return ok;
}

/* A counting sort by reducer, which keeps the order of maps and of each map's extents. */
static void turn_round(catalog *self)
{
    size_t total = 0;
    VK_EACH (each, &self->outputs) {
        const vk_map_index *index = &each->index;
        total += index->count;
        if (index->count)
            self->reducers = VK_MAX(self->reducers, index->reducers[index->count - 1] + 1);
    }
    size_t *starts = VK_NEW_ARRAY(size_t, (size_t)self->reducers + 2);
    VK_EACH (each, &self->outputs)
        for (uint32_t i = 0; i < each->index.count; i++) starts[each->index.reducers[i] + 2]++;
    for (uint32_t reducer = 0; reducer < self->reducers; reducer++)
        starts[reducer + 2] += starts[reducer + 1];

    self->starts = starts;
    self->extents = VK_NEW_ARRAY(vk_extent, total);
    self->owners = VK_NEW_ARRAY(uint32_t, total);
    VK_EACH (each, &self->outputs) {
        for (uint32_t i = 0; i < each->index.count; i++) {
            size_t at = starts[each->index.reducers[i] + 1]++;
            self->extents[at] = each->index.extents[i];
            self->owners[at] = (uint32_t)(each - self->outputs.items);
        }
        vk_map_index_free(&each->index);
        each->index = (vk_map_index){0};
    }
    self->bytes += total * (sizeof(vk_extent) + sizeof(uint32_t)) +
                   self->reducers * sizeof(size_t) + self->outputs.count * sizeof(output);
}

static catalog *build(const vk_output_set *set, uint32_t *bad_map, vk_error *err)
{
    catalog *self = VK_NEW(catalog);
    self->shuffle_id = set->shuffle_id;
    for (vk_cursor in = vk_cursor_over(set->maps); in.left;) {
        output one = {.map = (uint32_t)vk_read_varint(&in)};
        one.writer = (int64_t)vk_read_varint(&in);
        VK_PUSH(&self->outputs, one);
    }
    VK_EACH (each, &self->outputs) {
        if (load(self, set, each, err)) continue;
        *bad_map = each->map;
        free_catalog(self);
        return NULL;
    }
    turn_round(self);
    return self;
}

static void drop(vk_catalogs *catalogs, catalog *self)
{
    vk_list_remove(&catalogs->by_use, &self->link);
    vk_map_remove(&catalogs->by_key, self->key);
    catalogs->bytes -= self->bytes;
    free_catalog(self);
}

static void keep(vk_catalogs *catalogs, catalog *self)
{
    while (catalogs->by_use.count >= KEPT_CATALOGS || catalogs->bytes > KEPT_BYTES)
        drop(catalogs, VK_LIST_ITEM(catalogs->by_use.first, catalog, link));
    vk_map_put(&catalogs->by_key, self->key, self);
    catalogs->bytes += self->bytes;
}

bool vk_catalogs_find(vk_catalogs *catalogs, const vk_output_set *outputs, uint32_t reducer,
                      vk_shares *out, uint32_t *bad_map, vk_error *err)
{
    /* A writer's output never changes, so a catalog is never stale. */
    uint64_t key = vk_mix(vk_hash_bytes(vk_bytes_of(outputs->folder)) + outputs->shuffle_id) ^
                   vk_hash_bytes(outputs->maps);
    catalog *self = vk_map_get(&catalogs->by_key, key);
    if (self) {
        vk_list_remove(&catalogs->by_use, &self->link);
    } else {
        self = build(outputs, bad_map, err);
        if (!self) return false;
        self->key = key;
        keep(catalogs, self);
    }
    vk_list_append(&catalogs->by_use, &self->link);

    if (reducer >= self->reducers) return true;
    for (size_t at = self->starts[reducer]; at < self->starts[reducer + 1]; at++) {
        const output *owner = &self->outputs.items[self->owners[at]];
        vk_extent extent = self->extents[at];
        VK_PUSH(out, (vk_share){owner->map, owner->writer, extent,
                                owner->contents ? owner->contents + extent.offset : NULL});
    }
    return true;
}

void vk_catalogs_forget(vk_catalogs *catalogs, uint32_t shuffle_id)
{
    VK_LIST_EACH (each, &catalogs->by_use, catalog, link)
        if (each->shuffle_id == shuffle_id) drop(catalogs, each);
}

void vk_catalogs_free(vk_catalogs *catalogs)
{
    VK_LIST_EACH (each, &catalogs->by_use, catalog, link) drop(catalogs, each);
    vk_map_free(&catalogs->by_key);
}
