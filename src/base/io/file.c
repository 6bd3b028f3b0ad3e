#include "base/io/file.h"

#include "base/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_STEP = 64 << 10, OPEN_FOLDERS = 32 };

bool vk_fd_write(int fd, vk_bytes bytes, const char *name, vk_error *err)
{
    while (bytes.size) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return vk_fail_errno(err, "cannot write %s", name);
        bytes.data += written;
        bytes.size -= (size_t)written;
    }
    return true;
}

bool vk_fd_read_at(int fd, void *into, size_t size, int64_t offset, const char *name, vk_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (uint8_t *)into + done, size - done, offset + (int64_t)done);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return vk_fail_errno(err, "cannot read %s", name);
        if (got == 0) return vk_fail(err, VK_CORRUPT, "%s is cut short", name);
        done += (size_t)got;
    }
    return true;
}

bool vk_file_read(const char *path, size_t limit, vk_buf *out, vk_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return vk_fail_errno(err, "cannot open %s", path);
    size_t start = out->size;
    bool ok = true;
    for (ssize_t got = 1; ok && got;) {
        got = read(fd, vk_buf_reserve(out, READ_STEP), READ_STEP);
        if (got >= 0)
            out->size += (size_t)got;
        else if (errno != EINTR)
            ok = vk_fail_errno(err, "cannot read %s", path);
        if (out->size - start > limit)
            ok = vk_fail(err, VK_LIMIT, "%s is larger than %s", path,
                         vk_show_size((int64_t)limit).text);
    }
    close(fd);
    return ok;
}

bool vk_file_replace(const char *path, vk_bytes bytes, mode_t mode, vk_error *err)
{
    char *draft = vk_format("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool ok =
        fd >= 0 ? vk_fd_write(fd, bytes, path, err) : vk_fail_errno(err, "cannot create %s", path);
    if (ok && (fchmod(fd, mode) != 0 || rename(draft, path) != 0))
        ok = vk_fail_errno(err, "cannot write %s", path);
    if (fd >= 0) close(fd);
    if (fd >= 0 && !ok) unlink(draft);
    free(draft);
    return ok;
}

static bool make_folder(const char *path, mode_t mode, vk_error *err)
{
    if (mkdir(path, mode) == 0) return true;
    int cause = errno;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) return true;
    errno = cause;
    return vk_fail_errno(err, "cannot create the folder %s", path);
}

int vk_memory_file(vk_bytes bytes, vk_error *err)
{
    int fd = memfd_create("vonk", MFD_CLOEXEC);
    bool ok =
        (fd >= 0 && fchmod(fd, 0600) == 0) || vk_fail_errno(err, "cannot make a file in memory");
    if (ok && vk_fd_write(fd, bytes, "a file in memory", err) && lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    if (fd >= 0) close(fd);
    return -1;
}

bool vk_make_folders(const char *path, mode_t mode, vk_error *err)
{
    char *prefix = vk_strdup(path);
    bool ok = true;
    for (char *slash = prefix; ok && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        ok = make_folder(prefix, mode, err);
        *slash = '/';
    }
    free(prefix);
    return ok && make_folder(path, mode, err);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool vk_remove_tree(const char *path, vk_error *err)
{
    if (nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT)
        return true;
    return vk_fail_errno(err, "cannot remove %s", path);
}
