#include "executor/scratch.h"

#include "base/io/file.h"
#include "base/log.h"
#include "base/text/text.h"
#include "net/key.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SWEPT_PREFIX "vonk-scratch-"
#define LASTING_PREFIX "vonk-shuffle-"

enum { NAME_DIGITS = 16, TRIES = 3 };

static bool is_scratch_name(const char *name)
{
    if (!vk_starts_with(name, SWEPT_PREFIX)) return false;
    name += strlen(SWEPT_PREFIX);
    return strspn(name, "0123456789abcdef") == NAME_DIGITS && !name[NAME_DIGITS];
}

static void remove_tree(const char *path)
{
    /* A process that is being killed may still add a file. */
    vk_error err;
    for (int i = 0; i < TRIES; i++)
        if (vk_remove_tree(path, &err)) return;
    vk_log(VK_LOG_WARN, "%s", err.message);
}

static void sweep(const char *parent)
{
    DIR *listing = opendir(parent);
    if (!listing) return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (!is_scratch_name(entry->d_name)) continue;
        int fd = openat(dirfd(listing), entry->d_name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0) continue;
        struct stat status;
        if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            flock(fd, LOCK_EX | LOCK_NB) == 0) {
            char *path = vk_format("%s/%s", parent, entry->d_name);
            remove_tree(path);
            free(path);
        }
        close(fd);
    }
    closedir(listing);
}

/* Gives -1 if someone else's sweep took the folder before it was locked. */
static int lock_folder(const char *path)
{
    int fd = open(path, O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return -1;
    while (flock(fd, LOCK_EX) != 0 && errno == EINTR) continue;
    if (access(path, F_OK) == 0) return fd;
    close(fd);
    errno = ENOENT;
    return -1;
}

static bool make_in(vk_scratch *scratch, const char *given, bool outlast, vk_error *err)
{
    if (access(given, F_OK) != 0 && !vk_make_folders(given, 0777, err)) return false;
    char *parent = realpath(given, NULL);
    if (!parent) return vk_fail_errno(err, "cannot use %s", given);
    sweep(parent);
    for (int i = 0; i < TRIES && !scratch->path; i++) {
        vk_key random = vk_key_random();
        char *path = vk_format("%s/%s%.*s", parent, outlast ? LASTING_PREFIX : SWEPT_PREFIX,
                               NAME_DIGITS, vk_key_to_hex(&random).text);
        if (mkdir(path, 0700) == 0 && (scratch->lock_fd = lock_folder(path)) >= 0) {
            scratch->path = path;
        } else {
            vk_fail_errno(err, "cannot create a folder in %s", given);
            free(path);
        }
    }
    free(parent);
    return scratch->path != NULL;
}

bool vk_scratch_make(vk_scratch *scratch, const vk_conf *conf, const char *parent, bool outlast,
                     vk_error *err)
{
    *scratch = (vk_scratch){.lock_fd = -1};
    if (parent) return make_in(scratch, parent, outlast, err);

    const char *const choices[][2] = {{"SPARK_LOCAL_DIRS", getenv("SPARK_LOCAL_DIRS")},
                                      {"spark.local.dir", vk_conf_text(conf, VK_SET_LOCAL_DIR)},
                                      {"TMPDIR", getenv("TMPDIR")},
                                      {"spark.local.dir", "/tmp"}};
    vk_strings parents = {0};
    const char *origin = NULL;
    for (size_t i = 0; !parents.count; i++) {
        origin = choices[i][0];
        if (choices[i][1]) vk_split(choices[i][1], ',', &parents);
    }
    /* Processes start at different entries, which spreads them over the disks. */
    bool ok = false;
    for (size_t i = 0; !ok && i < parents.count; i++)
        ok = make_in(scratch, parents.items[((size_t)getpid() + i) % parents.count], outlast, err);
    vk_strings_free(&parents);
    return ok || vk_error_wrap(err, "no room for scratch files (%s)", origin);
}

void vk_scratch_remove(vk_scratch *scratch)
{
    if (!scratch->path || scratch->lock_fd < 0) return;
    remove_tree(scratch->path);
    close(scratch->lock_fd);
    scratch->lock_fd = -1;
}

void vk_scratch_keep_only(const vk_scratch *scratch, const char *prefix)
{
    DIR *listing = scratch->path ? opendir(scratch->path) : NULL;
    if (!listing) return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (vk_starts_with(name, prefix) || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        char *path = vk_format("%s/%s", scratch->path, name);
        remove_tree(path);
        free(path);
    }
    closedir(listing);
}

bool vk_scratch_is_shared(const vk_conf *conf, const char *folder)
{
    return vk_conf_bool(conf, VK_SET_READ_HOST_LOCAL) && access(folder, R_OK | X_OK) == 0;
}
