/* The machine's own file systems. */
#include "fs/store.h"

#include "base/io/file.h"
#include "fs/output/committer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct file_source {
    vk_source source;
    int fd;
    int64_t offset, left;
    char *name;
} file_source;

typedef struct file_sink {
    vk_sink sink;
    int fd;
    char *name;
} file_sink;

/* Takes `path`. */
static vk_file_info info_of(char *path, const struct stat *status)
{
    return (vk_file_info){
        .path = path,
        .size = S_ISDIR(status->st_mode) ? 0 : status->st_size,
        .modified_ms = status->st_mtim.tv_sec * 1000 + status->st_mtim.tv_nsec / 1000000,
        .block_size = 32 * VK_MIB,
        .is_folder = S_ISDIR(status->st_mode),
    };
}

static bool cannot_read(const char *path, vk_error *err)
{
    bool below_a_file = errno == ENOTDIR;
    vk_fail_errno(err, "cannot read %s", vk_path_within(path));
    if (below_a_file) err->code = VK_NOT_FOUND;
    return false;
}

static bool local_stat(const vk_conf *conf, const char *path, vk_file_info *info, vk_error *err)
{
    (void)conf;
    struct stat status;
    if (stat(vk_path_within(path), &status) != 0) return cannot_read(path, err);
    /* A pipe has no size to cut into partitions, so it would pass for an empty file. */
    if (S_ISFIFO(status.st_mode))
        return vk_fail(err, VK_INVALID, "%s is a pipe: neither a file nor a folder",
                       vk_path_within(path));
    *info = info_of(vk_strdup(path), &status);
    return true;
}

static bool add_entry(DIR *listing, const char *folder, const char *name, vk_file_infos *out,
                      vk_error *err)
{
    struct stat status;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) return true;
    /* A link that leads nowhere is listed, so that reading it fails rather than finds nothing. */
    if (fstatat(dirfd(listing), name, &status, 0) != 0 &&
        fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || cannot_read(folder, err);
    VK_PUSH(out, info_of(vk_fs_join(folder, name), &status));
    return true;
}

static bool local_list(const vk_conf *conf, const char *folder, const char *prefix,
                       vk_file_infos *out, vk_error *err)
{
    (void)conf;
    DIR *listing = opendir(vk_path_within(folder));
    if (!listing) return cannot_read(folder, err);
    bool ok = true;
    while (ok) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            ok = errno == 0 || cannot_read(folder, err);
            break;
        }
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
            ok = add_entry(listing, folder, entry->d_name, out, err);
    }
    closedir(listing);
    return ok;
}

static ssize_t file_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    file_source *self = (file_source *)source;
    size = VK_MIN(size, (size_t)self->left);
    ssize_t got = size ? TEMP_FAILURE_RETRY(pread(self->fd, into, size, self->offset)) : 0;
    if (got < 0) {
        vk_fail_errno(err, "cannot read %s", self->name);
        return -1;
    }
    self->offset += got;
    self->left -= got;
    return got;
}

static void file_source_close(vk_source *source)
{
    file_source *self = (file_source *)source;
    close(self->fd);
    free(self->name);
    free(self);
}

static vk_source *local_open(const vk_conf *conf, const vk_file_info *file, int64_t offset,
                             int64_t length, vk_error *err)
{
    (void)conf;
    const char *path = file->path;
    /* Without O_NONBLOCK, a named pipe would hang here rather than fail at the first read. */
    int fd = open(vk_path_within(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        cannot_read(path, err);
        return NULL;
    }
    file_source *self = VK_NEW(file_source);
    *self = (file_source){
        {file_read, file_source_close}, fd, offset, length, vk_strdup(vk_path_within(path))};
    return &self->source;
}

static bool file_write(vk_sink *sink, vk_bytes bytes, vk_error *err)
{
    const file_sink *self = (file_sink *)sink;
    return vk_fd_write(self->fd, bytes, self->name, err);
}

static bool file_flush(vk_sink *sink, vk_error *err)
{
    (void)sink, (void)err;
    return true;
}

/* A network file system may report a full disk only here. */
static bool file_finish(vk_sink *sink, vk_error *err)
{
    file_sink *self = (file_sink *)sink;
    int fd = self->fd;
    self->fd = -1;
    return close(fd) == 0 || vk_fail_errno(err, "cannot write %s", self->name);
}

static void file_sink_close(vk_sink *sink)
{
    file_sink *self = (file_sink *)sink;
    if (self->fd >= 0) close(self->fd);
    free(self->name);
    free(self);
}

static bool local_make_folders(const vk_conf *conf, const char *path, vk_error *err)
{
    (void)conf;
    return vk_make_folders(vk_path_within(path), 0777, err);
}

static vk_sink *local_create(const vk_conf *conf, const char *path, bool make_folders,
                             vk_error *err)
{
    const char *name = vk_path_within(path);
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    int fd = open(name, flags, 0666);
    if (fd < 0 && errno == ENOENT && make_folders) {
        char *parent = vk_path_parent(path);
        bool made = local_make_folders(conf, parent, err);
        free(parent);
        if (!made) return NULL;
        fd = open(name, flags, 0666);
    }
    if (fd < 0) {
        vk_fail_errno(err, "cannot create %s", name);
        return NULL;
    }
    file_sink *self = VK_NEW(file_sink);
    *self =
        (file_sink){{file_write, file_flush, file_finish, file_sink_close}, fd, vk_strdup(name)};
    return &self->sink;
}

static bool local_rename(const vk_conf *conf, const char *from, const char *to, vk_error *err)
{
    (void)conf;
    from = vk_path_within(from);
    to = vk_path_within(to);
    struct stat status;
    if (lstat(to, &status) == 0 && S_ISDIR(status.st_mode))
        return vk_fail(err, VK_EXISTS, "%s already exists", to);
    return rename(from, to) == 0 || vk_fail_errno(err, "cannot rename %s to %s", from, to);
}

static bool local_remove(const vk_conf *conf, const char *path, bool recursive, vk_error *err)
{
    (void)conf;
    path = vk_path_within(path);
    if (recursive) return vk_remove_tree(path, err);
    return remove(path) == 0 || errno == ENOENT || vk_fail_errno(err, "cannot remove %s", path);
}

const vk_store vk_local_store = {
    .stat = local_stat,
    .list = local_list,
    .open = local_open,
    .create = local_create,
    .rename = local_rename,
    .remove = local_remove,
    .make_folders = local_make_folders,
    .committer = &vk_rename_committer,
};
