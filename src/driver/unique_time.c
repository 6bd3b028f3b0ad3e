/* The claim is a name in the kernel's abstract namespace of sockets, which one socket has at a time
 * and which needs no cleaning up. Nothing listens on it. It is taken before its millisecond ends
 * and kept until after that, so nobody can have it later either. */
#include "driver/unique_time.h"

#include "base/os/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LONGEST_WAIT_MS = 100 }; /* The clock may have been set back. */

static bool is_taken(vk_unique_time time)
{
    struct sockaddr_un name = {AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "vonk-application-%" PRId64, time.ms);
    return bind(time.claim, (struct sockaddr *)&name, sizeof name) != 0 && errno == EADDRINUSE;
}

vk_unique_time vk_unique_time_take(void)
{
    for (;;) {
        vk_unique_time time = {.claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
        time.ms = vk_wall_ms();
        if (time.claim < 0) return time;
        while (is_taken(time)) time.ms++;
        if (vk_wall_ms() <= time.ms) return time;
        close(time.claim);
    }
}

void vk_unique_time_release(vk_unique_time *time)
{
    if (!time->ms || time->claim < 0) return;
    for (int waited_ms = 0; vk_wall_ms() <= time->ms && waited_ms < LONGEST_WAIT_MS; waited_ms++)
        poll(NULL, 0, 1);
    close(time->claim);
    *time = (vk_unique_time){0};
}
