/* The machine's own file systems. */
#include "fs/store.h"

#include "base/io/file.h"
#include "fs/hadoop_conf.h"
#include "fs/local_version.h"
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
    vk_file_info listed; /* Its path has no scheme. */
    struct stat checked; /* As it was at the latest check. */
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
        .version = vk_local_version(status),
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

static bool check_unchanged(file_source *self, bool opening, vk_error *err)
{
    struct stat now;
    const struct stat *before = &self->checked;
    if (!self->listed.size) return true;
    if (fstat(self->fd, &now) != 0) return vk_fail_errno(err, "cannot read %s", self->listed.path);
    if (!opening && now.st_size == before->st_size &&
        memcmp(&now.st_mtim, &before->st_mtim, sizeof now.st_mtim) == 0)
        return true;
    self->checked = now;
    return vk_local_check_version(&self->listed, self->fd, &now, opening, err) ||
           vk_error_wrap(err, "%s", self->listed.path);
}

/* The check follows the read, so that it vouches for these very bytes. */
static ssize_t file_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    file_source *self = (file_source *)source;
    size = VK_MIN(size, (size_t)self->left);
    ssize_t got = size ? TEMP_FAILURE_RETRY(pread(self->fd, into, size, self->offset)) : 0;
    if (got < 0) {
        vk_fail_errno(err, "cannot read %s", self->listed.path);
        return -1;
    }
    if (!check_unchanged(self, false, err)) return -1;
    self->offset += got;
    self->left -= got;
    return got;
}

static void file_source_close(vk_source *source)
{
    file_source *self = (file_source *)source;
    close(self->fd);
    free(self->listed.path);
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
    *self = (file_source){{file_read, file_source_close}, fd, offset, length, *file};
    self->listed.path = vk_strdup(vk_path_within(path));
    if (check_unchanged(self, true, err)) return &self->source;
    file_source_close(&self->source);
    return NULL;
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

/* Hadoop's umask, if it is set, narrows `*mode` further than the process's own will. */
static bool apply_umask(const vk_conf *conf, mode_t *mode, vk_error *err)
{
    mode_t mask = 0;
    bool ok = !vk_conf_has(conf, VK_SET_UMASK) || vk_hadoop_umask(conf, &mask, err);
    *mode &= ~mask;
    return ok;
}

/* A file system without modes refuses chmod, and a folder keeps the group bit that it inherits. */
static bool local_make_folders(const vk_conf *conf, const char *path, mode_t mode, vk_error *err)
{
    const char *name = vk_path_within(path);
    mode_t usual = 0777;
    if (!apply_umask(conf, &usual, err)) return false;
    if (mode == VK_DEFAULT_MODE) return vk_make_folders(name, usual, err);
    char *parent = vk_path_parent(path);
    bool ok = vk_make_folders(vk_path_within(parent), usual, err);
    free(parent);
    struct stat made;
    if (ok && mkdir(name, mode) == 0 && stat(name, &made) == 0)
        chmod(name, mode | (made.st_mode & S_ISGID));
    return ok && vk_make_folders(name, mode, err);
}

static vk_sink *local_create(const vk_conf *conf, const char *path, bool make_folders, mode_t mode,
                             vk_error *err)
{
    const char *name = vk_path_within(path);
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    mode_t widest = mode == VK_DEFAULT_MODE ? 0666 : mode;
    if (!apply_umask(conf, &widest, err)) return NULL;
    int fd = open(name, flags, widest);
    if (fd < 0 && errno == ENOENT && make_folders) {
        char *parent = vk_path_parent(path);
        bool made = local_make_folders(conf, parent, VK_DEFAULT_MODE, err);
        free(parent);
        if (!made) return NULL;
        fd = open(name, flags, widest);
    }
    if (fd < 0) {
        vk_fail_errno(err, "cannot create %s", name);
        return NULL;
    }
    /* A device or a pipe that the path leads to is not ours to change. */
    struct stat status;
    if (mode != VK_DEFAULT_MODE && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        fchmod(fd, mode);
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
