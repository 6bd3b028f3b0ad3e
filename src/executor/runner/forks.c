/* Processes that a task forks. Each is a copy of the runner, but must never act as it.
 *
 * A copy loses the runner's sockets, and makes each call over a new one that it passes to the
 * executor. It also loses the mailbox, and with it the task, which the operators touch at every
 * step. So a copy that returns into them faults before it can write or remove its parent's files,
 * and is ended here. That costs the parent nothing for each record. */
#include "executor/runner/state.h"

#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static vk_runner_state *const runner = &vk_this_runner;

static void leave_runner(void)
{
    static const _Atomic uint32_t never; /* It is killed with the runner instead. */
    if (runner->forked) return;
    runner->forked = true;
    runner->context.cancelled = &never;
    close(runner->fds.tasks);
    close(runner->fds.calls);
    vk_stack_after_fork();
    void *unusable = mmap(runner->mailbox, sizeof *runner->mailbox, PROT_NONE,
                          MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    VK_ASSERT(unusable != MAP_FAILED);
}

void vk_fork_watch(void)
{
    pthread_atfork(NULL, NULL, leave_runner);
}

bool vk_runner_is_forked(void)
{
    return runner->forked;
}

void vk_runner_end_fork(const char *why)
{
    dprintf(STDERR_FILENO, "vonk: a process that task %lld forked was ended: %s\n",
            (long long)runner->context.id, why);
    _exit(1);
}

void vk_fork_check_fault(const void *address)
{
    if (!runner->forked || (uintptr_t)address - (uintptr_t)runner->mailbox >= sizeof(vk_mailbox))
        return;
    if (runner->hooks->end_fork) runner->hooks->end_fork();
    vk_runner_end_fork("only the task's own process can read its input, give its output or return "
                       "from its function");
}

/* Over the template's socket, which runners keep for this. Its notes cannot interleave. */
static bool pass_to_executor(int fd)
{
    vk_note note = {VK_NOTE_CALL, runner->number};
    int sent;
    while (!(sent = vk_note_send(VK_PASSED_FD, &note, &(vk_note_fds){1, {fd}})))
        poll(&(struct pollfd){VK_PASSED_FD, POLLOUT, 0}, 1, -1);
    return sent > 0;
}

vk_wire *vk_fork_connect(vk_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        vk_fail_errno(err, "cannot create a socket");
        return NULL;
    }
    bool ok = pass_to_executor(ends[1]) ||
              vk_fail_errno(err, "a process that a task forked cannot reach the executor");
    close(ends[1]);
    if (!ok) close(ends[0]);
    return ok ? vk_wire_adopt(ends[0]) : NULL;
}
