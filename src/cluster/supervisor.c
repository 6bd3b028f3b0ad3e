#include "cluster/supervisor.h"

#include "base/os/clock.h"
#include "cluster/remote.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TIDYING_MS = 20000,
    FIRST_PAUSE_MS = 1000,
    LONGEST_PAUSE_MS = 300000,
    GOOD_RUN_MS = 5000, /* After one this long the pauses start again from the first (DRV-4). */
};

int64_t vk_restart_delay_ms(const vk_conf *conf, vk_backoff *restarts, int64_t ran_ms)
{
    if (!vk_conf_bool(conf, VK_SET_SUPERVISE)) return -1;
    if (!restarts->tries || ran_ms > GOOD_RUN_MS)
        *restarts = (vk_backoff){FIRST_PAUSE_MS, LONGEST_PAUSE_MS};
    return vk_backoff_next(restarts);
}

typedef struct supervisor {
    sigset_t signals; /* Blocked, and taken one by one. */
    pid_t driver;     /* 0 once it has ended. */
    int status;
    bool stopping;
} supervisor;

static void await_signal(supervisor *self, int64_t until_ms)
{
    int64_t ms = VK_MAX(until_ms - vk_steady_ms(), 0);
    int taken =
        sigtimedwait(&self->signals, NULL, &(struct timespec){ms / 1000, ms % 1000 * 1000000});
    if (taken < 0 || taken == SIGCHLD) return;
    self->stopping = true;
    if (self->driver) kill(self->driver, taken);
}

/* Returns whether any child is left. */
static bool reap(supervisor *self)
{
    pid_t pid;
    for (int status; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != self->driver) continue;
        self->driver = 0;
        self->status =
            WIFSIGNALED(status) ? VK_SHELL_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return pid == 0;
}

static void await_driver_and_exit_hooks(supervisor *self)
{
    while (reap(self) && self->driver) await_signal(self, vk_steady_ms() + TIDYING_MS);
    for (int64_t until_ms = vk_steady_ms() + TIDYING_MS; reap(self) && vk_steady_ms() < until_ms;)
        await_signal(self, until_ms);
}

static void pause_before_restart(supervisor *self, int64_t pause_ms)
{
    fprintf(stderr, "vonk submit: the driver %s; starting it again in %s\n",
            vk_exit_describe(vk_remote_exit(self->status)).text, vk_show_time(pause_ms).text);
    for (int64_t until_ms = vk_steady_ms() + pause_ms;
         !self->stopping && vk_steady_ms() < until_ms;)
        await_signal(self, until_ms);
}

bool vk_supervise_driver(const vk_conf *conf, vk_error *err)
{
    static const int signals[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    supervisor self = {0};
    sigset_t before;
    sigemptyset(&self.signals);
    for (size_t i = 0; i < VK_COUNT(signals); i++) sigaddset(&self.signals, signals[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &self.signals, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    for (vk_backoff restarts = {0}; !self.stopping;) {
        int64_t began_ms = vk_steady_ms();
        if ((self.driver = fork()) < 0) return vk_fail_errno(err, "cannot start the driver");
        if (self.driver == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            sigprocmask(SIG_SETMASK, &before, NULL);
            return true;
        }
        await_driver_and_exit_hooks(&self);
        int64_t pause_ms = vk_restart_delay_ms(conf, &restarts, vk_steady_ms() - began_ms);
        if (!self.status || self.stopping || pause_ms < 0) break;
        pause_before_restart(&self, pause_ms);
    }
    _exit(self.status);
}
