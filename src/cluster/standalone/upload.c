#include "cluster/standalone/upload.h"

#include "base/io/file.h"
#include "base/text/text.h"
#include "cluster/file_lists.h"
#include "fs/fs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct uploader {
    vk_session *session;
    vk_conf sources; /* By the name that each has in the driver's folder. */
    vk_buf data, encoded;
} uploader;

static bool send_file(uploader *up, int fd, const struct stat *status, const char *path,
                      const char *name, vk_error *err)
{
    if (status->st_size > VK_GIB)
        return vk_fail(err, VK_LIMIT, "%s is over 1 GiB; name it by a URL that workers can read",
                       path);
    vk_upload_piece piece = {name, (status->st_mode & S_IXUSR) != 0};
    do {
        size_t size = (size_t)VK_MIN(status->st_size - piece.offset, VK_PIECE_BYTES);
        uint8_t *data = vk_buf_reserve(&up->data, size);
        if (!vk_fd_read_at(fd, data, size, piece.offset, path, err)) return false;
        piece.data = (vk_bytes){data, size};
        up->encoded.size = 0;
        vk_upload_piece_encode(&piece, &up->encoded);
        vk_cluster_message message = {VK_CLUSTER_UPLOAD, .bytes = vk_buf_bytes(&up->encoded)};
        if (!vk_session_send(up->session, &message, err)) return false;
        piece.offset += (int64_t)size;
    } while (piece.offset < status->st_size);
    return true;
}

static bool send_tree(uploader *up, const char *path, const char *name, vk_error *err);

static bool send_folder(uploader *up, const char *path, const char *name, vk_error *err)
{
    DIR *listing = opendir(path);
    if (!listing) return vk_fail_errno(err, "cannot list %s", path);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        char *inner_path = vk_fs_join(path, entry->d_name),
             *inner_name = vk_fs_join(name, entry->d_name);
        ok = send_tree(up, inner_path, inner_name, err);
        free(inner_path);
        free(inner_name);
    }
    closedir(listing);
    return ok;
}

/* Links are followed; a loop of them ends in the system's error. */
static bool send_tree(uploader *up, const char *path, const char *name, vk_error *err)
{
    if (!vk_upload_name_check(name, err)) return vk_error_wrap(err, "cannot take %s along", path);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    bool ok;
    if (fd < 0 || fstat(fd, &status) != 0)
        ok = vk_fail_errno(err, "cannot read %s", path);
    else if (S_ISDIR(status.st_mode))
        ok = send_folder(up, path, name, err);
    else if (S_ISREG(status.st_mode))
        ok = send_file(up, fd, &status, path, name, err);
    else
        ok = vk_fail(err, VK_INVALID, "%s is neither a file nor a folder", path);
    if (fd >= 0) close(fd);
    return ok;
}

/* Appends its name in the driver's folder to `out`. */
static bool send_once(uploader *up, const char *source, vk_buf *out, vk_error *err)
{
    size_t size = strlen(source);
    while (size > 1 && source[size - 1] == '/') size--;
    char *path = vk_strndup(source, size), *real = realpath(path, NULL);
    const char *name = vk_fs_name(path), *earlier = vk_conf_get(&up->sources, name);
    bool ok;
    if (!real)
        ok = vk_fail_errno(err, "cannot read %s", path);
    else if (earlier)
        ok = strcmp(earlier, real) == 0 ||
             vk_fail(err, VK_INVALID, "%s and %s have the same name", earlier, real);
    else
        ok = send_tree(up, path, name, err);
    vk_conf_set(&up->sources, name, real);
    vk_buf_puts(out, name);
    free(real);
    free(path);
    return ok;
}

static bool send_entry(void *up, const char *entry, vk_buf *list, vk_error *err)
{
    const char *local = vk_fs_local_path(entry), *alias;
    if (!local) {
        vk_buf_puts(list, entry);
        return true;
    }
    char *path = vk_split_alias(local, &alias);
    vk_buf_puts(list, "./"); /* Or a colon in the name would read as a scheme. */
    bool ok = send_once(up, path, list, err);
    vk_buf_puts(list, alias);
    free(path);
    return ok;
}

bool vk_upload_files(vk_session *session, vk_driver_plan *plan, vk_error *err)
{
    uploader up = {session};
    const char *program = vk_fs_local_path(plan->program);
    bool ok = true;
    if (program) {
        vk_buf name = {0};
        ok = send_once(&up, program, &name, err);
        free(plan->program);
        plan->program = vk_buf_take_text(&name);
        plan->uploaded = true;
    }
    ok = ok && vk_rewrite_file_lists(&plan->conf, send_entry, &up, err);
    vk_conf_free(&up.sources);
    vk_buf_free(&up.data);
    vk_buf_free(&up.encoded);
    return ok;
}
