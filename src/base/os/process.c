#include "base/os/process.h"

#include "base/os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 64 << 20, QUOTED_BYTES = 400, READ_STEP = 16 << 10, EXIT_POLL_MS = 20 };

/* glibc 2.28, which the wheel is built for, has neither these numbers nor sigabbrev_np. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef CLOSE_RANGE_CLOEXEC
#define CLOSE_RANGE_CLOEXEC (1U << 2)
#endif

/* The signals that end a process. NULL for any other. */
static const char *signal_name(int number)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const names[NSIG] = {
        NAMED(HUP),  NAMED(INT),  NAMED(QUIT), NAMED(ILL),  NAMED(TRAP),   NAMED(ABRT), NAMED(BUS),
        NAMED(FPE),  NAMED(KILL), NAMED(USR1), NAMED(SEGV), NAMED(USR2),   NAMED(PIPE), NAMED(ALRM),
        NAMED(TERM), NAMED(XCPU), NAMED(XFSZ), NAMED(PROF), NAMED(VTALRM), NAMED(PWR),  NAMED(SYS),
    };
#undef NAMED
    return number > 0 && number < NSIG ? names[number] : NULL;
}

vk_exit_text vk_exit_describe(vk_exit status)
{
    vk_exit_text out = {"ended"};
    const char *name = signal_name(status.signal);
    if (name)
        snprintf(out.text, sizeof out.text, "was killed by signal %d (SIG%s)", status.signal, name);
    else if (status.signal)
        snprintf(out.text, sizeof out.text, "was killed by signal %d", status.signal);
    else if (status.code >= 0)
        snprintf(out.text, sizeof out.text, "exited with code %d", status.code);
    return out;
}

/* Starting */

typedef VK_VEC(const char *) words;

static bool same_variable(const char *a, const char *b)
{
    size_t length = strcspn(a, "=");
    return length == strcspn(b, "=") && memcmp(a, b, length) == 0;
}

static bool is_overridden(const char *variable, const char *const *changes)
{
    for (; changes && *changes; changes++)
        if (same_variable(variable, *changes)) return true;
    return false;
}

static words environment_with(const char *const *changes)
{
    words all = {0};
    for (char **variable = environ; variable && *variable; variable++)
        if (!is_overridden(*variable, changes)) VK_PUSH(&all, *variable);
    for (; changes && *changes; changes++)
        if (strchr(*changes, '=') && !is_overridden(*changes, changes + 1)) VK_PUSH(&all, *changes);
    VK_PUSH(&all, NULL);
    return all;
}

/* Gives the name itself if the search fails, so that exec reports it. */
static char *find_program(const char *name, const char *const *environment)
{
    const char *search = "/usr/local/bin:/usr/bin:/bin";
    for (; *environment; environment++)
        if (vk_starts_with(*environment, "PATH=")) search = *environment + strlen("PATH=");

    vk_strings folders = {0};
    if (!strchr(name, '/')) vk_split(search, ':', &folders);
    char *found = NULL;
    for (size_t i = 0; !found && i < folders.count; i++) {
        char *path = vk_format("%s/%s", folders.items[i], name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            found = path;
        else
            free(path);
    }
    vk_strings_free(&folders);
    return found ? found : vk_strdup(name);
}

typedef struct launch {
    const vk_process_options *options;
    const char *program;
    const char *const *environment;
    pid_t parent;
    int report_fd; /* Gets a `refusal` if the program does not start. */
} launch;

typedef struct refusal {
    int cause;
    bool in_folder;
} refusal;

/* The child shares the parent's memory until it execs: only system calls may be made there. */

static void reset_signals(void)
{
    struct sigaction usual = {.sa_handler = SIG_DFL};
    for (int signal = 1; signal < NSIG; signal++) sigaction(signal, &usual, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void close_on_exec_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, CLOSE_RANGE_CLOEXEC) == 0) return;
    for (int fd = first; fd < FD_SETSIZE; fd++) fcntl(fd, F_SETFD, FD_CLOEXEC);
}

static void arrange_descriptors(const vk_process_options *options)
{
    int given[] = {options->stdin_fd, options->stdout_fd, options->stderr_fd, options->passed_fd};
    int count = (int)VK_COUNT(given);
    /* Out of the way first, since one may sit where another belongs. */
    for (int fd = 0; fd < count; fd++)
        given[fd] = given[fd] ? fcntl(given[fd], F_DUPFD_CLOEXEC, count) : -1;
    if (given[0] < 0) given[0] = fcntl(open("/dev/null", O_RDONLY | O_CLOEXEC), F_DUPFD, count);
    close_on_exec_from(VK_PASSED_FD);
    for (int fd = 0; fd < count; fd++)
        if (given[fd] >= 0) dup2(given[fd], fd);
}

static _Noreturn void become_program(const launch *plan)
{
    const vk_process_options *options = plan->options;
    int report_fd = fcntl(plan->report_fd, F_DUPFD_CLOEXEC, VK_PASSED_FD + 1);
    if (!options->in_our_group) setpgid(0, 0);
    if (!options->outlives_parent) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != plan->parent) _exit(1);
    }
    arrange_descriptors(options);
    refusal why = {.in_folder = options->folder && chdir(options->folder) != 0};
    if (!why.in_folder) {
        reset_signals();
        execve(plan->program, (char *const *)options->argv, (char *const *)plan->environment);
    }
    why.cause = errno;
    _exit(write(report_fd, &why, sizeof why) < 0 ? 126 : 127);
}

/* vfork, because copying a large driver's page tables takes many milliseconds. */
__attribute__((noinline)) static pid_t start_child(const launch *plan)
{
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = vfork();
    if (pid == 0) become_program(plan);
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    return pid;
}

pid_t vk_spawn(const vk_process_options *options, vk_error *err)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        vk_fail_errno(err, "cannot run %s", options->argv[0]);
        return -1;
    }
    words environment = environment_with(options->env);
    char *program = find_program(options->argv[0], environment.items);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = start_child(&(launch){options, program, environment.items, getpid(), report[1]});
    refusal why = {.cause = errno};
    close(report[1]);
    if (pid > 0 && read(report[0], &why, sizeof why) == sizeof why) {
        vk_reap(pid);
        pid = -1;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(report[0]);
    free(program);
    VK_VEC_FREE(&environment);

    errno = why.cause;
    if (pid < 0 && why.in_folder)
        vk_fail_errno(err, "cannot run %s in %s", options->argv[0], options->folder);
    else if (pid < 0)
        vk_fail_errno(err, "cannot run %s", options->argv[0]);
    errno = why.cause;
    return pid;
}

/* Ending */

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT | WNOHANG) != 0 || info.si_pid != 0;
}

vk_exit vk_reap(pid_t pid)
{
    /* The group is killed while its leader is a zombie, which keeps the id from being reused. */
    siginfo_t info = {0};
    while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) != 0)
        if (errno != EINTR) return (vk_exit){.code = -1};
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
    if (info.si_code == CLD_EXITED) return (vk_exit){.code = info.si_status};
    return (vk_exit){.code = -1, .signal = info.si_status};
}

int vk_pidfd_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* Running to the end */

static void read_some(struct pollfd *pipe_end, vk_buf *into)
{
    if (pipe_end->fd < 0 || !pipe_end->revents) return;
    ssize_t got = read(pipe_end->fd, vk_buf_reserve(into, READ_STEP), READ_STEP);
    if (got > 0) into->size += (size_t)got;
    if (got == 0 || (got < 0 && errno != EINTR)) pipe_end->fd = -1;
}

/* Its children may keep the pipes open, so the end is the process's and not theirs. */
static bool gather_output(pid_t pid, const int fds[2], int64_t timeout_ms, vk_buf *out,
                          vk_buf *errors, vk_error *err)
{
    int pidfd = vk_pidfd_open(pid);
    struct pollfd watched[] = {{fds[0], POLLIN, 0}, {fds[1], POLLIN, 0}, {pidfd, POLLIN, 0}};
    int64_t deadline_ms = vk_steady_ms() + timeout_ms;
    size_t start = out->size;
    bool ok = true;
    for (bool done = false; ok && !done;) {
        bool ended = has_ended(pid);
        int ready = poll(watched, ended ? 2 : 3, ended ? 0 : EXIT_POLL_MS);
        if (ready > 0) {
            read_some(&watched[0], out);
            read_some(&watched[1], errors);
        }
        done = ended && ready == 0;
        if (out->size - start + errors->size > OUTPUT_LIMIT)
            ok = vk_fail(err, VK_LIMIT, "wrote more than %s", vk_show_size(OUTPUT_LIMIT).text);
        else if (!done && vk_steady_ms() > deadline_ms)
            ok = vk_fail(err, VK_TIMEOUT, "did not end within %s", vk_show_time(timeout_ms).text);
    }
    if (pidfd >= 0) close(pidfd);
    return ok;
}

static bool see_through(pid_t pid, const char *name, const int fds[2], int64_t timeout_ms,
                        vk_buf *out, vk_error *err)
{
    vk_buf errors = {0};
    vk_error cause;
    bool ok = gather_output(pid, fds, timeout_ms, out, &errors, &cause);
    if (!ok) kill(pid, SIGKILL);
    vk_exit status = vk_reap(pid);
    if (ok && (status.signal || status.code > 0))
        ok = vk_fail(&cause, VK_IO, "%s", vk_exit_describe(status).text);
    if (!ok) {
        vk_buf_drop_front(&errors, errors.size - VK_MIN(errors.size, (size_t)QUOTED_BYTES));
        vk_bytes said = vk_trim(vk_bytes_of(vk_buf_text(&errors)));
        vk_fail(err, cause.code, "%s %s%s%.*s", name, cause.message, said.size ? ": " : "",
                (int)said.size, (const char *)said.data);
    }
    vk_buf_free(&errors);
    return ok;
}

/* As shells and Java do with a file that lacks a "#!" line. */
static pid_t spawn_as_script(vk_process_options options, vk_error *err)
{
    words argv = {0};
    VK_PUSH(&argv, "/bin/sh");
    VK_PUSH(&argv, "-c");
    VK_PUSH(&argv, "exec \"$0\" \"$@\"");
    for (const char *const *word = options.argv; *word; word++) VK_PUSH(&argv, *word);
    VK_PUSH(&argv, NULL);
    options.argv = argv.items;
    pid_t pid = vk_spawn(&options, err);
    VK_VEC_FREE(&argv);
    return pid;
}

bool vk_process_run(const vk_process_options *options, int64_t timeout_ms, vk_buf *out,
                    vk_error *err)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    pid_t pid = -1;
    if (pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0) {
        vk_process_options piped = *options;
        piped.stdout_fd = output[1];
        if (!piped.stderr_fd) piped.stderr_fd = errors[1];
        pid = vk_spawn(&piped, err);
        if (pid < 0 && errno == ENOEXEC) pid = spawn_as_script(piped, err);
    } else {
        vk_fail_errno(err, "cannot run %s", options->argv[0]);
    }
    if (output[1] >= 0) close(output[1]);
    if (errors[1] >= 0) close(errors[1]);
    bool ok = pid > 0 && see_through(pid, options->argv[0], (int[]){output[0], errors[0]},
                                     timeout_ms, out, err);
    if (output[0] >= 0) close(output[0]);
    if (errors[0] >= 0) close(errors[0]);
    return ok;
}

/* On a loop */

struct vk_process {
    uv_poll_t poll;
    uv_timer_t timer; /* Ends the grace period, and stands in for a pidfd on old kernels. */
    int open_handles;
    pid_t pid;
    int pidfd;
    uint64_t kill_at_ms;
    vk_exit_handler *on_exit;
    void *user;
};

static void on_handle_closed(uv_handle_t *handle)
{
    vk_process *process = handle->data;
    if (--process->open_handles) return;
    if (process->pidfd >= 0) close(process->pidfd);
    free(process);
}

static void finish(vk_process *process)
{
    vk_exit status = vk_reap(process->pid);
    process->pid = 0;
    if (process->pidfd >= 0) uv_close((uv_handle_t *)&process->poll, on_handle_closed);
    uv_close((uv_handle_t *)&process->timer, on_handle_closed);
    process->on_exit(process->user, status);
}

static void on_pidfd(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    finish(poll->data);
}

static void on_timer(uv_timer_t *timer)
{
    vk_process *process = timer->data;
    if (has_ended(process->pid))
        finish(process);
    else if (uv_now(timer->loop) >= process->kill_at_ms)
        vk_process_kill(process);
}

vk_process *vk_process_watch(uv_loop_t *loop, pid_t pid, vk_exit_handler *on_exit, void *user)
{
    vk_process *process = VK_NEW(vk_process);
    *process = (vk_process){.open_handles = 1,
                            .pid = pid,
                            .pidfd = vk_pidfd_open(pid),
                            .kill_at_ms = UINT64_MAX,
                            .on_exit = on_exit,
                            .user = user};
    uv_timer_init(loop, &process->timer);
    process->timer.data = process;
    if (process->pidfd < 0) {
        uv_timer_start(&process->timer, on_timer, 1, EXIT_POLL_MS);
        return process;
    }
    VK_ASSERT(uv_poll_init(loop, &process->poll, process->pidfd) == 0);
    process->poll.data = process;
    process->open_handles++;
    uv_poll_start(&process->poll, UV_READABLE, on_pidfd);
    return process;
}

vk_process *vk_process_start(uv_loop_t *loop, const vk_process_options *options,
                             vk_exit_handler *on_exit, void *user, vk_error *err)
{
    pid_t pid = vk_spawn(options, err);
    return pid < 0 ? NULL : vk_process_watch(loop, pid, on_exit, user);
}

pid_t vk_process_id(const vk_process *process)
{
    return process->pid;
}

static void signal_alone(vk_process *process, int signal)
{
    if (process->pid) kill(process->pid, signal);
}

void vk_process_kill(vk_process *process)
{
    if (process->pid) kill(-process->pid, SIGKILL);
    signal_alone(process, SIGKILL); /* It may have left its group. */
}

void vk_process_terminate(vk_process *process, int64_t grace_ms)
{
    if (!process->pid) return;
    signal_alone(process, SIGTERM);
    signal_alone(process, SIGCONT);
    uint64_t due_ms = uv_now(process->timer.loop) + (uint64_t)grace_ms;
    process->kill_at_ms = VK_MIN(process->kill_at_ms, due_ms);
    uv_timer_start(&process->timer, on_timer, EXIT_POLL_MS, EXIT_POLL_MS);
}
