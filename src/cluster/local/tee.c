#include "cluster/local/tee.h"

#include "base/io/file.h"
#include "base/os/thread.h"
#include "base/os/work.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 64 << 10, /* One read empties a pipe. */
    LOG_LIMIT = 64 << 20,  /* The log shares the scratch folder with the job's data. */
};

struct vk_tee {
    pthread_t thread;
    int from, finish, terminal, log;
    size_t logged;
};

/* A failure to write loses output, but must not block its writer. */
static void copy(vk_tee *self, vk_bytes bytes)
{
    vk_error ignored;
    vk_fd_write(self->terminal, bytes, "standard error", &ignored);
    if (self->logged > LOG_LIMIT && ftruncate(self->log, 0) == 0) {
        self->logged = 0;
        vk_fd_write(self->log, vk_bytes_of("[earlier output was dropped]\n"), "a log", &ignored);
    }
    vk_fd_write(self->log, bytes, "a log", &ignored);
    self->logged += bytes.size;
}

/* The pipe's end is not awaited, since a process that a task left behind may keep it open. */
static void *run(void *user)
{
    vk_tee *self = user;
    uint8_t bytes[PIPE_BYTES];
    struct pollfd watched[] = {{self->finish, POLLIN, 0}, {self->from, POLLIN, 0}};
    while (!watched[0].revents) {
        if (poll(watched, VK_COUNT(watched), -1) < 0 || !watched[1].revents) continue;
        ssize_t got = read(self->from, bytes, sizeof bytes);
        if (got <= 0) break;
        copy(self, (vk_bytes){bytes, (size_t)got});
    }
    return NULL;
}

static void free_tee(void *user)
{
    vk_tee *self = user;
    const int fds[] = {self->from, self->finish, self->terminal, self->log};
    for (size_t i = 0; i < VK_COUNT(fds); i++)
        if (fds[i] >= 0) close(fds[i]);
    free(self);
}

vk_tee *vk_tee_start(const char *folder, int *input_fd, vk_error *err)
{
    if (!vk_make_folders(folder, 0700, err)) return NULL;
    char *path = vk_format("%s/stderr", folder);
    int ends[2] = {-1, -1};
    bool ok = pipe2(ends, O_CLOEXEC) == 0;
    vk_tee *self = VK_NEW(vk_tee);
    *self = (vk_tee){.from = ends[0],
                     .finish = eventfd(0, EFD_CLOEXEC),
                     .terminal = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0),
                     .log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
    ok =
        (ok && self->finish >= 0 && self->log >= 0) || vk_fail_errno(err, "cannot log to %s", path);
    free(path);
    if (ok && vk_thread_start(&self->thread, run, self, err)) {
        *input_fd = ends[1];
        return self;
    }
    if (ends[1] >= 0) close(ends[1]);
    free_tee(self);
    return NULL;
}

static void await_thread(void *user)
{
    const vk_tee *self = user;
    pthread_join(self->thread, NULL);
}

void vk_tee_finish(vk_tee *tee, uv_loop_t *loop)
{
    if (!tee) return;
    eventfd_write(tee->finish, 1);
    vk_work_start(loop, await_thread, free_tee, tee);
}
