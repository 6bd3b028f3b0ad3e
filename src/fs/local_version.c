#include "fs/local_version.h"

#include "fs/store.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

enum { SAMPLE_SIZE = 8 << 10 };

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

vk_file_version vk_local_version(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* No later change has an earlier time than this. */
    return (vk_file_version){status->st_ino, nanoseconds(status->st_mtim), nanoseconds(now)};
}

/* 0 if it cannot be read. */
static uint64_t sample_of(int fd, int64_t size)
{
    uint8_t bytes[SAMPLE_SIZE];
    ssize_t head = size > SAMPLE_SIZE ? SAMPLE_SIZE / 2 : size, tail = size > head ? head : 0;
    bool whole = pread(fd, bytes, (size_t)head, 0) == head &&
                 (!tail || pread(fd, bytes + head, (size_t)tail, size - tail) == tail);
    return whole ? vk_hash_bytes((vk_bytes){bytes, (size_t)(head + tail)}) | 1 : 0;
}

void vk_fs_sample(vk_file_info *file)
{
    const char *path = vk_fs_local_path(file->path);
    int fd = path && file->size ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0) return; /* Reading it will say why. */
    file->version.sample = sample_of(fd, file->size);
    close(fd);
}

bool vk_local_check_version(const vk_file_info *listed, int fd, const struct stat *status,
                            bool opening, vk_error *err)
{
    const vk_file_version *was = &listed->version;
    if (status->st_size < listed->size)
        return vk_fail(err, VK_INVALID,
                       "the file was replaced or cut while it was being read: it had %lld bytes, "
                       "and has %lld",
                       (long long)listed->size, (long long)status->st_size);
    /* What was empty has only grown. The files of /proc are so too. */
    if (!was->listed_ns || !listed->size) return true;

    bool same_inode = status->st_ino == was->id, grown = status->st_size > listed->size;
    bool untouched = same_inode && nanoseconds(status->st_mtim) == was->modified_ns;
    if (untouched && !grown) return true;
    if (was->sample && sample_of(fd, listed->size) != was->sample) return vk_fail_replaced(err);
    /* A copy was there before the listing. On cloned hosts it may even have the same inode. */
    bool written = !untouched && nanoseconds(status->st_ctim) >= was->listed_ns;
    bool all_compared = was->sample && listed->size <= SAMPLE_SIZE;
    bool appended = grown && (same_inode || !opening);
    return all_compared || !written || appended || vk_fail_replaced(err);
}
