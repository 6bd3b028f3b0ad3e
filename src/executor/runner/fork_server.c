/* The inside of a template: see template.h. */
#include "executor/runner/state.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct child {
    uint32_t number;
    pid_t pid;
} child;

typedef struct server {
    const vk_runner_hooks *hooks;
    int parent_fd;
    sigset_t usual_mask;
    struct sigaction usual_on_child, usual_on_term;
    VK_VEC(child) children;
    /* Ends that found no room. To wait for it would be a deadlock with an executor that is sending.
     */
    VK_VEC(vk_note) unsent;
} server;

static volatile sig_atomic_t terminated;

static void on_signal(int signal)
{
    if (signal == SIGTERM) terminated = 1;
}

bool vk_runner_requested(void)
{
    int type = 0;
    socklen_t size = sizeof type;
    return getenv(VK_ENV_TEMPLATE) &&
           getsockopt(VK_PASSED_FD, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
           type == SOCK_SEQPACKET;
}

static void report_end(server *self, uint32_t number, vk_exit status)
{
    VK_PUSH(&self->unsent, ((vk_note){VK_NOTE_ENDED, number, status}));
}

static void report_no_fork(server *self, uint32_t number, int cause)
{
    VK_PUSH(&self->unsent, ((vk_note){VK_NOTE_NOT_FORKED, number, {.code = cause}}));
}

static void send_ends(server *self)
{
    while (self->unsent.count && vk_note_send(VK_PASSED_FD, &VK_LAST(&self->unsent), NULL))
        self->unsent.count--;
}

static _Noreturn void become_runner(server *self, pid_t parent, uint32_t number,
                                    const vk_note_fds *fds)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    if (self->parent_fd >= 0) close(self->parent_fd);
    sigaction(SIGCHLD, &self->usual_on_child, NULL);
    sigaction(SIGTERM, &self->usual_on_term, NULL);
    sigprocmask(SIG_SETMASK, &self->usual_mask, NULL);
    if (self->hooks->after_fork) self->hooks->after_fork(true);
    vk_runner_serve(self->hooks, number,
                    &(vk_runner_fds){fds->items[0], fds->items[1], fds->items[2]});
}

static void fork_runner(server *self, uint32_t number, const vk_note_fds *fds)
{
    pid_t parent = getpid();
    if (self->hooks->before_fork) self->hooks->before_fork();
    pid_t pid = fork();
    if (pid == 0) become_runner(self, parent, number, fds);
    int cause = errno;
    if (self->hooks->after_fork) self->hooks->after_fork(false);
    if (pid > 0)
        VK_PUSH(&self->children, (child){number, pid});
    else
        report_no_fork(self, number, cause);
}

/* Only the main thread runs tasks, so it is the one to be interrupted or to show its stack. */
static void signal_runner(pid_t pid, uint32_t kind)
{
    if (kind == VK_NOTE_KILL)
        kill(pid, SIGKILL);
    else
        syscall(SYS_tgkill, pid, pid,
                kind == VK_NOTE_STACK ? VK_STACK_SIGNAL : VK_INTERRUPT_SIGNAL);
}

static void handle_note(server *self, const vk_note *note, vk_note_fds *fds)
{
    if (note->kind != VK_NOTE_FORK) {
        VK_EACH (each, &self->children)
            if (each->number == note->number) signal_runner(each->pid, note->kind);
    } else if (fds->count == VK_NOTE_FDS) {
        fork_runner(self, note->number, fds);
    } else {
        report_no_fork(self, note->number, EMFILE);
    }
    vk_note_fds_close(fds);
}

static void reap_ended(server *self)
{
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid) return;
        vk_exit status = vk_reap(info.si_pid);
        VK_EACH (each, &self->children) {
            if (each->pid != info.si_pid) continue;
            report_end(self, each->number, status);
            *each = VK_POP(&self->children);
            break;
        }
    }
}

/* Both signals are blocked except during the wait, so neither can be missed. */
static void catch_signals(server *self)
{
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGTERM);
    sigprocmask(SIG_BLOCK, &caught, &self->usual_mask);
    struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGCHLD, &action, &self->usual_on_child);
    sigaction(SIGTERM, &action, &self->usual_on_term);
}

static void serve(server *self)
{
    /* The socket alone would not do: a forked copy of the parent can keep it open. */
    struct pollfd watched[] = {{VK_PASSED_FD, POLLIN, 0}, {self->parent_fd, POLLIN, 0}};
    while (!terminated && !watched[1].revents) {
        vk_note note;
        vk_note_fds fds;
        int got = vk_note_receive(VK_PASSED_FD, &note, &fds);
        if (got < 0) return;
        if (got)
            handle_note(self, &note, &fds);
        else
            ppoll(watched, VK_COUNT(watched), NULL, &self->usual_mask);
        reap_ended(self);
        send_ends(self);
        watched[0].events = self->unsent.count ? POLLIN | POLLOUT : POLLIN;
    }
}

void vk_runner_main(const vk_runner_hooks *hooks)
{
    server self = {.hooks = hooks, .parent_fd = vk_pidfd_open(getppid())};
    unsetenv(VK_ENV_TEMPLATE);
    fcntl(VK_PASSED_FD, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGCONT); /* Even if it is frozen then, it gets to clean up. */
    vk_log_set_sink(vk_log_to_stderr, NULL);
    vk_stack_prepare();
    catch_signals(&self);

    vk_note ready = {VK_NOTE_READY, VK_PROTOCOL};
    snprintf(ready.identity, sizeof ready.identity, "%s", hooks->identity ? hooks->identity : "");
    if (vk_note_send(VK_PASSED_FD, &ready, NULL) > 0) serve(&self);

    VK_EACH (each, &self.children) kill(each->pid, SIGKILL);
    VK_EACH (each, &self.children) vk_reap(each->pid);
    _exit(0);
}
