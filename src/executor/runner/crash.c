/* A runner's last words: where its native code crashed. */
#include "executor/runner/state.h"

#include <execinfo.h>
#include <unistd.h>

enum { FRAMES = 32, OWN_FRAMES = 2, STACK_BYTES = 128 << 10 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier[VK_COUNT(fatal_signals)];
static int text_fd;

static void on_fatal_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    for (size_t i = 0; i < VK_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &earlier[i], NULL);

    void *frames[FRAMES];
    int count = backtrace(frames, FRAMES);
    if (count > OWN_FRAMES && lseek(text_fd, offsetof(vk_mailbox, crash_text), SEEK_SET) >= 0)
        backtrace_symbols_fd(frames + OWN_FRAMES, count - OWN_FRAMES, text_fd);
    /* A fault happens again on return, and then meets the earlier handler. */
    if (info->si_code <= 0) raise(signal);
}

void vk_runner_trace_crashes(int mailbox_fd)
{
    static char stack[STACK_BYTES]; /* The usual one may be what overflowed. */
    text_fd = mailbox_fd;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < VK_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &earlier[i]);
}
