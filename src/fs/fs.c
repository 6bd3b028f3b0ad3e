#include "fs/store.h"

#include "fs/hadoop_conf.h"

/* A path, and what is needed to work on it. */
typedef struct target {
    const vk_store *store;
    vk_conf hadoop;
    char *path;
    vk_error err;
} target;

static bool resolve(target *self, const vk_conf *conf, const char *path)
{
    vk_error *err = &self->err;
    *self = (target){0};
    if (!vk_hadoop_conf_for(path, conf, &self->hadoop, err)) return false;
    self->path = vk_path_qualify(&self->hadoop, path, err);
    if (self->path) self->store = vk_store_of(self->path);
    return self->path != NULL;
}

/* Passes `ok` through. */
static bool release(target *self, bool ok, vk_error *err)
{
    vk_conf_free(&self->hadoop);
    free(self->path);
    return vk_error_unless(ok, &self->err, err);
}

char *vk_fs_qualify(const vk_conf *conf, const char *path, vk_error *err)
{
    target at;
    char *qualified = resolve(&at, conf, path) ? vk_strdup(at.path) : NULL;
    release(&at, qualified != NULL, err);
    return qualified;
}

char *vk_fs_qualify_data(const vk_conf *conf, const char *path, vk_error *err)
{
    vk_conf hadoop = {0};
    char *whole =
        vk_hadoop_conf(conf, &hadoop, err) ? vk_path_with_default_fs(&hadoop, path) : NULL;
    char *qualified = whole ? vk_path_qualify(&hadoop, whole, err) : NULL;
    free(whole);
    vk_conf_free(&hadoop);
    return qualified;
}

void vk_file_version_encode(const vk_file_version *version, vk_buf *out)
{
    vk_buf_put(out, version, sizeof *version);
}

vk_file_version vk_file_version_decode(vk_cursor *in)
{
    vk_file_version version;
    vk_read_into(in, &version, sizeof version);
    return version;
}

/* Not VK_CORRUPT, which a setting can turn into a warning. */
bool vk_fail_replaced(vk_error *err)
{
    return vk_fail(err, VK_INVALID, "the file was replaced while it was being read");
}

void vk_file_infos_free(vk_file_infos *files)
{
    VK_EACH (file, files) free(file->path);
    VK_VEC_FREE(files);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const vk_file_info *)a)->path, ((const vk_file_info *)b)->path);
}

void vk_file_infos_sort(vk_file_infos *files, size_t first)
{
    if (files->count <= first) return;
    qsort(files->items + first, files->count - first, sizeof *files->items, by_path);
    size_t kept = first + 1;
    for (size_t i = kept; i < files->count; i++) {
        vk_file_info *last = &files->items[kept - 1], *file = &files->items[i];
        if (by_path(last, file) == 0 && last->is_folder == file->is_folder)
            free(file->path);
        else
            files->items[kept++] = *file;
    }
    files->count = kept;
}

bool vk_store_list(const vk_conf *hadoop, const char *folder, const char *prefix,
                   vk_file_infos *out, vk_error *err)
{
    size_t first = out->count;
    if (!vk_store_of(folder)->list(hadoop, folder, prefix, out, err)) return false;
    vk_file_infos_sort(out, first);
    return true;
}

bool vk_fs_stat(const vk_conf *conf, const char *path, vk_file_info *info, vk_error *err)
{
    target at;
    return release(
        &at, resolve(&at, conf, path) && at.store->stat(&at.hadoop, at.path, info, &at.err), err);
}

bool vk_fs_list(const vk_conf *conf, const char *folder, vk_file_infos *out, vk_error *err)
{
    target at;
    bool ok = resolve(&at, conf, folder) && vk_store_list(&at.hadoop, at.path, "", out, &at.err);
    return release(&at, ok, err);
}

vk_source *vk_fs_open(const vk_conf *conf, const char *path, int64_t offset, int64_t length,
                      vk_error *err)
{
    return vk_fs_open_listed(conf, &(vk_file_info){(char *)path}, offset, length, err);
}

vk_source *vk_fs_open_listed(const vk_conf *conf, const vk_file_info *file, int64_t offset,
                             int64_t length, vk_error *err)
{
    VK_ASSERT(offset >= 0 && length >= 0);
    target at;
    vk_source *source = NULL;
    if (resolve(&at, conf, file->path)) {
        vk_file_info qualified = *file;
        qualified.path = at.path;
        source = at.store->open(&at.hadoop, &qualified, offset, VK_MIN(length, VK_TO_END - offset),
                                &at.err);
    }
    release(&at, source != NULL, err);
    return source;
}

vk_sink *vk_fs_create(const vk_conf *conf, const char *path, vk_error *err)
{
    return vk_fs_create_with_mode(conf, path, VK_DEFAULT_MODE, err);
}

vk_sink *vk_fs_create_with_mode(const vk_conf *conf, const char *path, mode_t mode, vk_error *err)
{
    target at;
    vk_sink *sink = NULL;
    if (resolve(&at, conf, path)) sink = at.store->create(&at.hadoop, at.path, true, mode, &at.err);
    release(&at, sink != NULL, err);
    return sink;
}

bool vk_fs_read(const vk_conf *conf, const char *path, size_t limit, vk_buf *out, vk_error *err)
{
    vk_source *source = vk_fs_open(conf, path, 0, VK_TO_END, err);
    bool ok = source && vk_source_drain(source, limit, out, err);
    if (!ok && err->code == VK_LIMIT) vk_error_wrap(err, "cannot read %s", path);
    vk_source_close(source);
    return ok;
}

bool vk_fs_write(const vk_conf *conf, const char *path, vk_bytes bytes, vk_error *err)
{
    vk_sink *sink = vk_fs_create(conf, path, err);
    bool ok = sink && sink->write(sink, bytes, err) && sink->finish(sink, err);
    vk_sink_close(sink);
    return ok;
}

static bool same_store(const char *a, const char *b)
{
    size_t root = (size_t)(vk_path_within(a) - a);
    return strncmp(a, b, root + 1) == 0;
}

bool vk_fs_rename(const vk_conf *conf, const char *from, const char *to, vk_error *err)
{
    target at;
    char *goal = resolve(&at, conf, from) ? vk_path_qualify(&at.hadoop, to, &at.err) : NULL;
    bool ok = goal && (same_store(at.path, goal)
                           ? at.store->rename(&at.hadoop, at.path, goal, &at.err)
                           : vk_fail(&at.err, VK_INVALID,
                                     "cannot move %s to %s, which is another store", from, to));
    free(goal);
    return release(&at, ok, err);
}

bool vk_fs_delete(const vk_conf *conf, const char *path, vk_error *err)
{
    target at;
    bool ok = resolve(&at, conf, path);
    if (ok && !*vk_fs_name(at.path))
        ok = vk_fail(&at.err, VK_INVALID, "refusing to remove the whole of %s", at.path);
    return release(&at, ok && at.store->remove(&at.hadoop, at.path, true, &at.err), err);
}

bool vk_fs_make_folders(const vk_conf *conf, const char *path, vk_error *err)
{
    return vk_fs_make_folders_with_mode(conf, path, VK_DEFAULT_MODE, err);
}

bool vk_fs_make_folders_with_mode(const vk_conf *conf, const char *path, mode_t mode, vk_error *err)
{
    target at;
    bool ok =
        resolve(&at, conf, path) && at.store->make_folders(&at.hadoop, at.path, mode, &at.err);
    return release(&at, ok, err);
}
