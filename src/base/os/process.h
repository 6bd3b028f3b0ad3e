/* Child processes, each in a process group of its own and with default signal handling.
 * They are watched by pidfd, so the host program's SIGCHLD is left alone.
 *
 * A child is killed when the thread that started it ends, so start it from a permanent one. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"
#include "base/text/text.h"

#include <sys/types.h>
#include <uv.h>

enum { VK_PASSED_FD = 3 };

/* Zeroed members give the usual. Descriptors are borrowed, and 0 means "not given". */
typedef struct vk_process_options {
    const char *const *argv; /* Ends in NULL. A first word without a slash is sought in PATH. */
    const char *const *env;  /* Ends in NULL. "KEY=VALUE" is added to ours; "KEY" is removed. */
    const char *folder;      /* Where it runs. */
    int stdin_fd;            /* Otherwise /dev/null. */
    int stdout_fd;           /* Otherwise ours. */
    int stderr_fd;
    int passed_fd;        /* Becomes VK_PASSED_FD. All other descriptors are closed. */
    bool in_our_group;    /* So that it may read the terminal. What it starts is then not killed. */
    bool outlives_parent; /* It sees to its own end. */
} vk_process_options;

typedef struct vk_exit {
    int code;   /* -1 if a signal ended it, or if someone else reaped it. */
    int signal; /* Or 0. */
} vk_exit;

/* "exited with code 3", or "was killed by signal 11 (SIGSEGV)". */
typedef struct vk_exit_text {
    char text[64];
} vk_exit_text;

vk_exit_text vk_exit_describe(vk_exit status);

/* Without a loop, on any thread. Starting gives -1 if the program cannot be run. Reaping waits for
 * the child's end, and kills what is left of its group. */
pid_t vk_spawn(const vk_process_options *options, vk_error *err);
vk_exit vk_reap(pid_t pid);
int vk_pidfd_open(pid_t pid); /* Readable once the process has ended; -1 before Linux 5.3. */

/* Runs a program to its end and appends its standard output to `out`. A failure, over 64 MiB of
 * output or a time-out is an error, which quotes the end of its standard error unless that was
 * given. */
bool vk_process_run(const vk_process_options *options, int64_t timeout_ms, vk_buf *out,
                    vk_error *err);

/* On a loop; its thread only. */
typedef struct vk_process vk_process;

/* Called once, after the rest of the group has been killed. The process is freed afterwards. */
typedef void vk_exit_handler(void *user, vk_exit status);

vk_process *vk_process_start(uv_loop_t *loop, const vk_process_options *options,
                             vk_exit_handler *on_exit, void *user, vk_error *err);
vk_process *vk_process_watch(uv_loop_t *loop, pid_t pid, vk_exit_handler *on_exit, void *user);
pid_t vk_process_id(const vk_process *process);
void vk_process_kill(vk_process *process); /* SIGKILL to the whole group. */
/* Sends SIGTERM (and SIGCONT, in case it is frozen), and kills it after `grace_ms`. */
void vk_process_terminate(vk_process *process, int64_t grace_ms);
