/* A runner's stack, written to its mailbox when it crashes and when the executor asks for it.
 * All but the set-up runs in signal handlers. */
#include "executor/runner/state.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>

enum { FRAMES = 64, OWN_FRAMES = 3, SIGNAL_STACK_BYTES = 128 << 10 };

typedef void terminate_handler(void);

static vk_runner_state *const runner = &vk_this_runner;
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier[VK_COUNT(fatal_signals)];
static void (*write_language_stack)(int signal);
static terminate_handler *earlier_terminate;
static int text_fd;
static void *start_frames[FRAMES]; /* How the runner came to its loop, which tells nobody much. */
static int start_count;

static void put_text(const char *text, size_t size)
{
    if (write(text_fd, text, size) < 0) return; /* Nobody could be told. */
}

static void begin_text(void)
{
    if (!runner->forked) lseek(text_fd, offsetof(vk_mailbox, stack_text), SEEK_SET);
}

__attribute__((noinline)) static void write_stack(void)
{
    static const char heading[] = "Backtrace:\n";
    if (write_language_stack) write_language_stack(VK_STACK_SIGNAL);
    void *frames[FRAMES];
    int count = backtrace(frames, FRAMES);
    for (int i = start_count; i && count && frames[count - 1] == start_frames[i - 1]; i--) count--;
    put_text(heading, sizeof heading - 1);
    if (count > OWN_FRAMES) backtrace_symbols_fd(frames + OWN_FRAMES, count - OWN_FRAMES, text_fd);
    if (!runner->forked) put_text("", 1);
}

static void on_stack_request(int signal)
{
    (void)signal;
    if (runner->forked || runner->mailbox->crashed) return;
    int saved_errno = errno;
    begin_text();
    write_stack();
    atomic_store(&runner->mailbox->stack_written, 1);
    errno = saved_errno;
}

/* What came before in the same crash stays. */
static void begin_crash(void)
{
    if (!runner->forked && !atomic_exchange(&runner->mailbox->crashed, 1)) begin_text();
}

static void on_fatal_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    for (size_t i = 0; i < VK_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &earlier[i], NULL);
    if (signal == SIGSEGV) vk_fork_check_fault(info->si_addr);
    begin_crash();
    write_stack();
    /* A fault happens again on return, and then meets the earlier handler. */
    if (info->si_code <= 0) raise(signal);
}

/* C++'s own handler prints the uncaught exception's type and what(), and then aborts. */
static void on_terminate(void)
{
    begin_crash();
    dup2(text_fd, STDERR_FILENO);
    earlier_terminate();
}

void vk_stack_prepare(void)
{
    /* The first backtrace loads a library, which a signal handler must not do. */
    backtrace(&(void *){NULL}, 1);
}

static void catch_cpp_exceptions(void)
{
    terminate_handler *(*set_terminate)(terminate_handler *);
    *(void **)&set_terminate = dlsym(RTLD_DEFAULT, "_ZSt13set_terminatePFvvE");
    if (set_terminate) earlier_terminate = set_terminate(on_terminate);
}

void vk_stack_watch(int mailbox_fd)
{
    static char signal_stack[SIGNAL_STACK_BYTES]; /* The usual one may be what overflowed. */
    text_fd = mailbox_fd;
    start_count = backtrace(start_frames, FRAMES);
    const vk_runner_hooks *hooks = runner->hooks;
    bool has_stack = hooks->trace_on_signal && hooks->trace_on_signal(VK_STACK_SIGNAL, text_fd);
    struct sigaction language;
    sigaction(VK_STACK_SIGNAL,
              &(struct sigaction){.sa_handler = on_stack_request, .sa_flags = SA_RESTART},
              &language);
    if (has_stack) write_language_stack = language.sa_handler;

    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaddset(&action.sa_mask, VK_STACK_SIGNAL);
    for (size_t i = 0; i < VK_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &earlier[i]);
    catch_cpp_exceptions();
}

void vk_stack_after_fork(void)
{
    dup3(STDERR_FILENO, text_fd, O_CLOEXEC);
}
