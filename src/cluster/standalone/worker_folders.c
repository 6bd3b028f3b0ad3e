/* The work folder's upkeep. Removing can be slow, so it happens on other threads. */
#include "cluster/standalone/worker.h"

#include "base/io/file.h"
#include "base/log.h"
#include "base/os/clock.h"
#include "base/os/work.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STAMP_DIGITS = 14 };

typedef struct cleanup {
    vk_scratch folder; /* The one to remove, or the unlocked one to sweep. */
    int64_t age_ms;
} cleanup;

int vk_worker_lock_folder(const char *folder, vk_error *err)
{
    if (!vk_make_folders(folder, 0700, err)) return -1;
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        vk_fail_errno(err, "cannot open %s", folder);
    else
        flock(lock, LOCK_SH);
    return lock;
}

void vk_worker_unlock_folder(int lock)
{
    if (lock < 0) return;
    futimens(lock, NULL);
    close(lock);
}

/* Only names that a master gives: the work folder may hold other things. */
static bool is_ours(const char *name)
{
    if (!vk_starts_with(name, "app-") && !vk_starts_with(name, "driver-")) return false;
    const char *stamp = strchr(name, '-') + 1;
    return strspn(stamp, "0123456789") == STAMP_DIGITS && stamp[STAMP_DIGITS] == '-';
}

static void remove_if_old(const char *folder, int64_t age_ms)
{
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0) return;
    struct stat status;
    if (fstat(lock, &status) == 0 &&
        vk_wall_ms() - status.st_mtim.tv_sec * 1000 - status.st_mtim.tv_nsec / 1000000 > age_ms &&
        flock(lock, LOCK_EX | LOCK_NB) == 0) {
        vk_log(VK_LOG_INFO, "removing the old folder %s", folder);
        vk_error err;
        if (!vk_remove_tree(folder, &err)) vk_log(VK_LOG_WARN, "%s", err.message);
    }
    close(lock);
}

static void remove_old_folders(void *work)
{
    const cleanup *sweep = work;
    DIR *listing = opendir(sweep->folder.path);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!is_ours(entry->d_name)) continue;
        char *folder = vk_format("%s/%s", sweep->folder.path, entry->d_name);
        remove_if_old(folder, sweep->age_ms);
        free(folder);
    }
    closedir(listing);
}

static void on_cleanup_done(void *work)
{
    free(((cleanup *)work)->folder.path);
    free(work);
}

static void remove_scratch(void *work)
{
    vk_scratch_remove(&((cleanup *)work)->folder);
}

static void queue(vk_worker *worker, void (*task)(void *work), cleanup job)
{
    vk_work_start(&worker->daemon.loop, task, on_cleanup_done, vk_memdup(&job, sizeof job));
}

void vk_worker_remove_later(vk_worker *worker, vk_scratch scratch)
{
    queue(worker, remove_scratch, (cleanup){.folder = scratch});
}

void vk_worker_sweep(vk_worker *worker)
{
    queue(worker, remove_old_folders,
          (cleanup){.folder = {vk_strdup(worker->work_dir), -1},
                    .age_ms = vk_conf_int(worker->options->conf, VK_SET_WORKER_CLEANUP_AGE)});
}
