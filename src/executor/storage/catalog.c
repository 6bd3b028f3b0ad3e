#include "executor/storage/catalog.h"

#include "base/io/file.h"
#include "base/os/clock.h"
#include "data/map_output.h"
#include "proto/messages.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    KEPT_CATALOGS = 4096,
    KEPT_BYTES = 128 << 20,
    /* One that was used so lately stays even over that size: a join may take turns with two. */
    IN_USE_MS = 5000,
    MANY_MAPS = 64,
    SMALL_EXTENT_BYTES = 2048,
    /* Reading this much costs about what opening the file does, so a window that is loaded for the
     * sake of a single reducer is no great loss. */
    WINDOW_BYTES_PER_MAP = 32 << 10,
    WINDOW_BYTES = 32 << 20,
};

typedef struct output {
    uint32_t map;
    int64_t writer;
    vk_map_index index; /* Only while the catalog is being built. */
} output;

/* The small extents of the reducers from `first` to `end` - 1. */
typedef struct window {
    uint32_t first, end;
    uint8_t *contents;
    uint32_t *places; /* In `contents`, for each of those reducers' extents; or NOT_HELD. */
} window;

#define NOT_HELD UINT32_MAX

typedef struct catalog {
    vk_link link;
    uint64_t key;
    uint32_t shuffle_id;
    size_t bytes;
    int64_t used_ms;
    VK_VEC(output) outputs;
    uint32_t reducers;
    size_t *starts; /* Reducer r has the extents from starts[r] to starts[r + 1] - 1. */
    vk_extent *extents;
    uint32_t *owners;        /* Each extent's position in `outputs`. */
    uint32_t *window_firsts; /* Of each reducer's window. NULL if there are few maps. */
    window latest, previous; /* Reducers come in order, but not strictly. */
} catalog;

static void free_window(window *self)
{
    free(self->contents);
    free(self->places);
    *self = (window){0};
}

static void free_catalog(catalog *self)
{
    VK_EACH (each, &self->outputs) vk_map_index_free(&each->index);
    free_window(&self->latest);
    free_window(&self->previous);
    free(self->window_firsts);
    VK_VEC_FREE(&self->outputs);
    free(self->starts);
    free(self->extents);
    free(self->owners);
    free(self);
}

static int open_output(const vk_output_set *set, const output *one, char **path, vk_error *err)
{
    *path = vk_format("%s/%s", set->folder,
                      vk_map_output_name(set->shuffle_id, one->map, one->writer).text);
    int fd = open(*path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) vk_fail_errno(err, "cannot open %s", *path);
    return fd;
}

static bool load_index(const vk_output_set *set, output *one, vk_error *err)
{
    char *path;
    int fd = open_output(set, one, &path, err);
    bool ok = fd >= 0 && vk_map_index_load(fd, path, &one->index, err);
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

static size_t small_size(const catalog *self, size_t at)
{
    return self->extents[at].size <= SMALL_EXTENT_BYTES ? (size_t)self->extents[at].size : 0;
}

static void cut_into_windows(catalog *self)
{
    size_t limit = VK_MIN(self->outputs.count * WINDOW_BYTES_PER_MAP, WINDOW_BYTES);
    size_t filled = 0, total = 0;
    self->window_firsts = VK_NEW_ARRAY(uint32_t, self->reducers);
    for (uint32_t reducer = 0, first = 0; reducer < self->reducers; reducer++) {
        size_t size = 0;
        for (size_t at = self->starts[reducer]; at < self->starts[reducer + 1]; at++)
            size += small_size(self, at);
        if (filled + size > limit) first = reducer, filled = 0;
        self->window_firsts[reducer] = first;
        filled += size;
        total += size;
    }
    self->bytes += VK_MIN(total, 2 * limit);
}

static catalog *build(const vk_output_set *set, uint32_t *bad_map, vk_error *err)
{
    catalog *self = VK_NEW(catalog);
    self->shuffle_id = set->shuffle_id;
    vk_cursor in = vk_cursor_over(set->maps);
    for (vk_output_id id; vk_output_id_next(&in, &id);)
        VK_PUSH(&self->outputs, (output){.map = id.map, .writer = id.writer});
    VK_EACH (each, &self->outputs) {
        if (load_index(set, each, err)) continue;
        *bad_map = each->map;
        free_catalog(self);
        return NULL;
    }
    turn_round(self);
    if (self->outputs.count >= MANY_MAPS) cut_into_windows(self);
    return self;
}

/* Extents that follow one another in a map's file, and are read at once. */
typedef struct run {
    uint32_t owner, place;
    vk_extent extent;
} run;

typedef VK_VEC(run) runs;

/* Sets each of the window's places to the number of its run. */
static void find_runs(const catalog *self, window *into, runs *out)
{
    size_t first = self->starts[into->first], end = self->starts[into->end], filled = 0;
    uint32_t *latest = VK_NEW_ARRAY(uint32_t, self->outputs.count); /* Each map's run, plus 1. */
    into->places = vk_resize(NULL, end - first, sizeof *into->places);
    for (size_t at = first; at < end; at++) {
        size_t size = small_size(self, at);
        uint32_t owner = self->owners[at];
        into->places[at - first] = NOT_HELD;
        if (!size || (filled += size) > WINDOW_BYTES) continue;
        vk_extent *before = latest[owner] ? &out->items[latest[owner] - 1].extent : NULL;
        if (before && before->offset + before->size == self->extents[at].offset) {
            before->size += (int64_t)size;
        } else {
            VK_PUSH(out, (run){owner, .extent = self->extents[at]});
            latest[owner] = (uint32_t)out->count;
        }
        into->places[at - first] = latest[owner] - 1;
    }
    free(latest);
}

static bool read_run(const vk_output_set *set, const output *owner, vk_extent extent, uint8_t *into,
                     vk_error *err)
{
    char *path;
    int fd = open_output(set, owner, &path, err);
    bool ok = fd >= 0 && vk_fd_read_at(fd, into, (size_t)extent.size, extent.offset, path, err);
    if (fd >= 0) close(fd);
    free(path);
    return ok;
}

static bool load_window(const catalog *self, const vk_output_set *set, window *into,
                        uint32_t *bad_map, vk_error *err)
{
    runs found = {0};
    uint32_t size = 0;
    find_runs(self, into, &found);
    VK_EACH (each, &found) {
        each->place = size;
        size += (uint32_t)each->extent.size;
    }
    into->contents = vk_alloc(size);
    bool ok = true;
    for (size_t i = 0; ok && i < found.count; i++) {
        const output *owner = &self->outputs.items[found.items[i].owner];
        ok =
            read_run(set, owner, found.items[i].extent, into->contents + found.items[i].place, err);
        if (!ok) *bad_map = owner->map;
    }
    size_t first = self->starts[into->first];
    for (size_t at = first; found.count && at < self->starts[into->end]; at++) {
        uint32_t *place = &into->places[at - first];
        if (*place == NOT_HELD) continue;
        const run *within = &found.items[*place];
        *place = within->place + (uint32_t)(self->extents[at].offset - within->extent.offset);
    }
    VK_VEC_FREE(&found);
    return ok;
}

/* Makes the reducer's window the latest. */
static bool turn_to(catalog *self, const vk_output_set *set, uint32_t reducer, uint32_t *bad_map,
                    vk_error *err)
{
    uint32_t first = self->window_firsts[reducer], end = reducer + 1;
    if (self->latest.end && self->latest.first == first) return true;
    window older = self->previous;
    self->previous = self->latest;
    self->latest = older;
    if (older.end && older.first == first) return true;

    free_window(&self->latest);
    while (end < self->reducers && self->window_firsts[end] == first) end++;
    self->latest = (window){first, end};
    if (load_window(self, set, &self->latest, bad_map, err)) return true;
    free_window(&self->latest);
    return false;
}

static const uint8_t *held_contents(const catalog *self, size_t at)
{
    if (!self->window_firsts) return NULL;
    uint32_t place = self->latest.places[at - self->starts[self->latest.first]];
    return place == NOT_HELD ? NULL : self->latest.contents + place;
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
    int64_t idle_since = vk_steady_ms() - IN_USE_MS;
    VK_LIST_EACH (oldest, &catalogs->by_use, catalog, link) {
        if (catalogs->by_use.count < KEPT_CATALOGS &&
            (catalogs->bytes <= KEPT_BYTES || oldest->used_ms > idle_since))
            break;
        drop(catalogs, oldest);
    }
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
    self->used_ms = vk_steady_ms();

    if (reducer >= self->reducers) return true;
    if (self->window_firsts && !turn_to(self, outputs, reducer, bad_map, err)) return false;
    for (size_t at = self->starts[reducer]; at < self->starts[reducer + 1]; at++) {
        const output *owner = &self->outputs.items[self->owners[at]];
        VK_PUSH(out,
                (vk_share){owner->map, owner->writer, self->extents[at], held_contents(self, at)});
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
