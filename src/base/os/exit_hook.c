#include "base/os/exit_hook.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* It outlasts the signals that end a terminal's session or a batch job. */
static const char script[] = "trap '' HUP INT TERM; read -r _; exec \"$@\" >/dev/null 2>&1";

bool vk_exit_hook_start(vk_exit_hook *hook, const vk_process_options *command, vk_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return vk_fail_errno(err, "cannot make a pipe");
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

    VK_VEC(const char *) argv = {0};
    const char *shell[] = {"/bin/sh", "-c", script, "vonk-exit-hook"};
    for (size_t i = 0; i < VK_COUNT(shell); i++) VK_PUSH(&argv, shell[i]);
    for (const char *const *word = command->argv; *word; word++) VK_PUSH(&argv, *word);
    VK_PUSH(&argv, NULL);
    vk_process_options options = {
        .argv = argv.items,
        .env = command->env,
        .stdin_fd = ends[0],
        .stdout_fd = nowhere,
        .stderr_fd = nowhere,
        .passed_fd = command->passed_fd,
        .outlives_parent = true,
    };
    pid_t pid = vk_spawn(&options, err);
    VK_VEC_FREE(&argv);
    close(nowhere);
    close(ends[0]);
    if (pid < 0) close(ends[1]);
    *hook = pid < 0 ? (vk_exit_hook){0} : (vk_exit_hook){pid, ends[1]};
    return pid >= 0;
}

void vk_exit_hook_cancel(vk_exit_hook *hook)
{
    if (!hook->pid) return;
    kill(hook->pid, SIGKILL);
    vk_reap(hook->pid);
    close(hook->pipe);
    *hook = (vk_exit_hook){0};
}
