/* See sock_diag(7). */
#include "net/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} socket_address;

/* Returns the family. An IPv4 client of an IPv6 listener is found under its own. */
static uint8_t copy_host(const socket_address *address, uint32_t host[4])
{
    const struct in6_addr *six = &address->six.sin6_addr;
    if (address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(six)) {
        memcpy(host, six, sizeof *six);
        return AF_INET6;
    }
    host[0] = address->any.sa_family == AF_INET ? address->four.sin_addr.s_addr : six->s6_addr32[3];
    return AF_INET;
}

static bool look_up(const struct inet_diag_req_v2 *wanted, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST}, *wanted};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    struct sockaddr_nl sender = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0) return false;
    /* The kernel has answered by the time that send returns. */
    bool ok = send(fd, &request, sizeof request, 0) == sizeof request &&
              recvfrom(fd, &reply, sizeof reply, MSG_DONTWAIT, (struct sockaddr *)&sender,
                       &(socklen_t){sizeof sender}) == sizeof reply &&
              sender.nl_pid == 0 && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(fd);
    if (ok) *found = reply.body;
    return ok;
}

bool vk_peer_user(int fd, uid_t *user)
{
    socket_address ours = {0}, theirs = {0};
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) != 0 ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}) != 0)
        return false;
    struct inet_diag_req_v2 wanted = {
        .sdiag_protocol = IPPROTO_TCP,
        .id = {.idiag_sport = theirs.four.sin_port, /* Both families keep it in one place. */
               .idiag_dport = ours.four.sin_port,
               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    wanted.sdiag_family = copy_host(&theirs, wanted.id.idiag_src);
    copy_host(&ours, wanted.id.idiag_dst);

    /* Lacking the connection, the kernel describes any listener on the peer's port. A socket that
     * its process has closed has no inode, and passes for root's. */
    struct inet_diag_msg found;
    if (!look_up(&wanted, &found) || found.id.idiag_dport != wanted.id.idiag_dport ||
        !found.idiag_inode)
        return false;
    *user = found.idiag_uid;
    return true;
}
