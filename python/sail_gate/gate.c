/* Preloaded into Sail's process, so that its server never has a port.
 *
 * Sail can listen only on TCP, asks for no credentials, and runs the code that it is sent. So its
 * listener is exchanged, in the very call that would open it, for a Unix socket that the driver
 * made in a private folder. Sail expects IP addresses, and is told of loopback ones. */
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { WATCH_PERIOD_US = 100000 };

/* Returns 0 or an error number. From then on the process also ends when `parent` does. */
EXPORT int vk_gate_arm(int unix_listener, int parent);
/* The labels keep these apart from libc's declarations, whose types differ between libcs. */
EXPORT int gate_listen(int fd, int backlog) __asm__("listen");
EXPORT int gate_getsockname(int fd, void *address, socklen_t *size) __asm__("getsockname");
EXPORT int gate_accept4(int fd, void *address, socklen_t *size, int flags) __asm__("accept4");

static atomic_int substitute = -1, exchanged = -1;
static pid_t driver;

/* A thread, because a function of the user's may hold the interpreter for ever. */
static void *follow_driver(void *unused)
{
    (void)unused;
    while (getppid() == driver) usleep(WATCH_PERIOD_US);
    _exit(0);
}

int vk_gate_arm(int unix_listener, int parent)
{
    substitute = unix_listener;
    driver = parent;
    pthread_t thread;
    return pthread_create(&thread, NULL, follow_driver, NULL);
}

int gate_listen(int fd, int backlog)
{
    int unix_listener = atomic_exchange(&substitute, -1);
    if (unix_listener < 0) return (int)syscall(SYS_listen, fd, backlog);
    exchanged = fd;
    if (syscall(SYS_dup3, unix_listener, fd, SOCK_CLOEXEC) < 0) return -1;
    return close(unix_listener);
}

static void claim_loopback(void *address, socklen_t *size)
{
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (!address) return;
    memcpy(address, &loopback, *size < sizeof loopback ? *size : sizeof loopback);
    *size = sizeof loopback;
}

int gate_getsockname(int fd, void *address, socklen_t *size)
{
    if (fd != exchanged) return (int)syscall(SYS_getsockname, fd, address, size);
    claim_loopback(address, size);
    return 0;
}

int gate_accept4(int fd, void *address, socklen_t *size, int flags)
{
    if (fd != exchanged) return (int)syscall(SYS_accept4, fd, address, size, flags);
    int connection = (int)syscall(SYS_accept4, fd, NULL, NULL, flags);
    if (connection >= 0) claim_loopback(address, size);
    return connection;
}
